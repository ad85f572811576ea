"""Blocks, words, charts and the theme. Money is formatted nowhere else."""
