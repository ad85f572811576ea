"""Bills as one table of daily amounts, each with its owner."""
