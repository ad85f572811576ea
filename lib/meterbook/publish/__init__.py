"""Runs a notebook, and turns its outputs into a page, a summary and tables."""
