"""FinOps reports for data platforms."""
