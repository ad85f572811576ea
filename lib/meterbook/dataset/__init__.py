"""The ledger, runs and queries, priced and owned. Nothing above this narrows by team."""
