"""A module or package for each question. Only `overview` may import another."""
