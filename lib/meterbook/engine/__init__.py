"""Runs the sources' mappings in DuckDB, and keeps what they reduce to in a cache."""
