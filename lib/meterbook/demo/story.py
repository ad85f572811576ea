"""What happens to the example company, and when. Every export takes its dates and prices from here."""

from datetime import date

TEAMS = {
    "bi_dashboards": "analytics",
    "gold_daily": "analytics",
    "clickstream_sessions": "data-eng",
    "inventory_sync": "data-eng",
    "orders_enrich": "data-eng",
    "store_events": "data-eng",
    "supplier_feeds": "data-eng",
    "finance_marts": "finance-data",
    "revenue_ledger": "finance-data",
    "churn_scoring": "ml",
    "demand_forecast": "ml",
    "fraud_features": "ml",
    "product_recs": "ml",
}

USD_PER_NODE_HOUR = 2.40
USD_PER_SLOT_HOUR = 0.054
USD_PER_TIB = 6.25
USD_PER_CREDIT = 2.00

# orders_enrich starts to read ten days of input where it read one, and autoscaling hides it.
REGRESSION_DAY = date(2026, 11, 1)

# Smaller incidents; a pair is the first and the last day.
RETRY_STORM_DAY = date(2026, 3, 12)  # inventory_sync
LARGE_WAREHOUSE_DAYS = (date(2026, 5, 11), date(2026, 5, 20))  # finance_marts
NEW_PIPELINE_DAY = date(2026, 6, 15)  # fraud_features
BACKFILL_DAYS = (date(2026, 7, 14), date(2026, 7, 16))  # clickstream_sessions

# Ordinary events, which a report should explain without raising an alarm.
STORAGE_DISCOUNT_END_DAY = date(2026, 11, 1)
SERVICE_CREDIT_DAY = date(2026, 11, 17)

# The minutes that six decisions take from gold_daily's margin: 281 falls to 41.
LATER_START_MINUTES = {date(2025, 10, 7): 45}
LONGER_RUN_MINUTES = {
    date(2025, 2, 18): 35,
    date(2025, 6, 10): 40,
    date(2026, 1, 27): 30,
    date(2026, 5, 26): 50,
    date(2026, 9, 8): 40,
}

# The Tuesday whose reservation load is exported second by second.
TIMELINE_DAY = date(2026, 11, 10)

# One dashboard of bi_dashboards refreshes each minute, and its query loses partition pruning.
DASHBOARD_REFRESHES_PER_DAY = 1440
DASHBOARD_RAMP_DAYS = (date(2026, 8, 14), date(2026, 9, 24))
PRUNED_SCAN_BYTES = 340_000_000
FULL_SCAN_BYTES = 40_000_000_000


def dashboard_scan_bytes(day: date) -> int:
    """The bytes that one refresh of the runaway dashboard scans on `day`.

    >>> [dashboard_scan_bytes(day) for day in (date(2026, 8, 13), date(2026, 9, 24))]
    [340000000, 40000000000]
    """
    first, last = DASHBOARD_RAMP_DAYS
    ramp_days = (last - first).days + 1
    days_in = min(max((day - first).days + 1, 0), ramp_days)
    return PRUNED_SCAN_BYTES + (FULL_SCAN_BYTES - PRUNED_SCAN_BYTES) * days_in // ramp_days
