"""Replaying a reservation's real load under other choices of capacity. See docs/capacity.md."""
