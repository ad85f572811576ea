"""Queries, priced and owned."""
