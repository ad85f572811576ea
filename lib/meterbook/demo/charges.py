"""Everything that the company is charged for, day by day."""

import numpy as np
import pandas as pd

from meterbook.demo import catalogue, story
from meterbook.demo.catalogue import Sku
from meterbook.demo.days import DAYS, EVEN_WEEK, OFFICE_WEEK, SHOP_WEEK, Week, during, noise, random_stream, trend
from meterbook.demo.focus import Rows, account_rows, usage_rows
from meterbook.model.querying import BYTES_PER_TIB

DAYS_PER_MONTH = 30
MONTHS = np.unique(DAYS.to_numpy().astype("datetime64[M]"))
PRODUCTION = {"env": "prod"}

SHARED_CLUSTER_PIPELINES = ("gold_daily", "revenue_ledger", "supplier_feeds")
SHARED_CLUSTER_NODE_HOURS = 4 * 6.2
SAVINGS_PLAN_ID = "savingsplan/compute-1y"
SAVINGS_PLAN_USD_PER_DAY = 30.0
SAVINGS_PLAN_PRICE_RATIO = 0.75
SALES_TAX_RATE = 0.05

# A purchase, and a commitment that nothing used, have a price but consume nothing.
NOT_CONSUMED = {"ConsumedQuantity": None, "ConsumedUnit": None}


def all_charges(runs: pd.DataFrame, timeline_slot_hours: float, seed: int) -> list[Rows]:
    """The bill, agreeing with `runs` and with the slot-hours billed on the day of the jobs timeline."""
    warehouse, support = _warehouse(), _support()
    return [
        *_own_clusters(runs),
        _shared_cluster(seed),
        _dashboards(seed),
        _reservation(timeline_slot_hours, seed),
        *warehouse,
        *_store_events(seed),
        *_storage(seed),
        *_networking(seed),
        support,
        # Sales tax falls on software services and support, and not on infrastructure.
        _tax(catalogue.SNOWFLAKE, warehouse),
        _tax(catalogue.AWS_SHARED, [support]),
        _service_credit(),
    ]


def _own_clusters(runs: pd.DataFrame) -> list[Rows]:
    """The clusters that live only for a run, billed for its node-hours, failed attempts included."""
    own = runs[~runs["pipeline"].isin(SHARED_CLUSTER_PIPELINES)]
    node_hours = own.groupby(["pipeline", own["started_at"].dt.normalize()])["node_hours"].sum()
    return [
        usage_rows(
            catalogue.DATAPROC_NODE if story.TEAMS[pipeline] == "ml" else catalogue.EMR_NODE,
            f"{pipeline.replace('_', '-')}-cluster",
            node_hours[pipeline],
            _tags(pipeline),
        )
        for pipeline in node_hours.index.unique("pipeline")
    ]


def _shared_cluster(seed: int) -> Rows:
    """A cluster of four nodes that stay up all night, so that a tenant's longer run costs nothing more."""
    node_hours = SHARED_CLUSTER_NODE_HOURS * noise(random_stream(seed, "bill/shared-etl-cluster"), 0.01)
    return usage_rows(catalogue.EMR_NODE, "shared-etl-cluster", pd.Series(node_hours, DAYS), PRODUCTION)


def _dashboards(seed: int) -> Rows:
    scan_bytes = np.array([story.dashboard_scan_bytes(day) for day in DAYS.date])
    runaway_tib = scan_bytes * story.DASHBOARD_REFRESHES_PER_DAY / BYTES_PER_TIB
    other_tib = _quantity(catalogue.BIGQUERY_SCAN, 4_050, seed, OFFICE_WEEK, spread=0.05)
    return usage_rows(catalogue.BIGQUERY_SCAN, "bi-on-demand", other_tib + runaway_tib, _tags("bi_dashboards"))


def _reservation(timeline_slot_hours: float, seed: int) -> Rows:
    load = trend(OFFICE_WEEK)
    recorded = during(story.TIMELINE_DAY, story.TIMELINE_DAY)
    scatter = np.where(recorded, 1, noise(random_stream(seed, "bill/reservation"), 0.04))
    slot_hours = pd.Series(timeline_slot_hours * load / load[recorded] * scatter, DAYS)
    tags = PRODUCTION | {"team": "analytics"}
    return usage_rows(catalogue.BIGQUERY_SLOTS, "reservations/analytics", slot_hours, tags, story.USD_PER_SLOT_HOUR)


def _warehouse() -> list[Rows]:
    """A warehouse that never suspends: 4 credits an hour at Medium, and 8 while it is left at Large."""
    large = during(*story.LARGE_WAREHOUSE_DAYS)
    tags = _tags("finance_marts")
    return [
        usage_rows(catalogue.WAREHOUSE_MEDIUM, "FINANCE_WH", pd.Series(4 * 24, DAYS[~large]), tags),
        usage_rows(catalogue.WAREHOUSE_LARGE, "FINANCE_WH", pd.Series(8 * 24, DAYS[large]), tags),
    ]


def _store_events(seed: int) -> list[Rows]:
    """A streaming pipeline, whose brokers use most of a savings plan that is prepaid each December."""
    tags = _tags("store_events")
    stream_gb = _quantity(catalogue.KINESIS, 520, seed, SHOP_WEEK)
    covered_usd_per_hour = catalogue.EC2_BROKER.list_usd * SAVINGS_PLAN_PRICE_RATIO
    covered_hours = SAVINGS_PLAN_USD_PER_DAY / covered_usd_per_hour
    scatter = noise(random_stream(seed, "bill/brokers"), 0.006)
    broker_hours = pd.Series(0.86 * covered_hours * scatter, DAYS).round(1)
    used_usd = (broker_hours * covered_usd_per_hour).round(4)
    unused_usd = SAVINGS_PLAN_USD_PER_DAY - used_usd
    return [
        usage_rows(catalogue.KINESIS, "stream/store-events", stream_gb, tags),
        usage_rows(catalogue.EC2_BROKER, "store-events-brokers", broker_hours, tags) | _drawdown("Used", used_usd),
        usage_rows(catalogue.SAVINGS_PLAN, SAVINGS_PLAN_ID, unused_usd, {})
        | _drawdown("Unused", unused_usd)
        | NOT_CONSUMED,
        _savings_plan_purchases(),
    ]


def _savings_plan_purchases() -> Rows:
    starts = MONTHS[::12]
    usd = pd.Series(365 * SAVINGS_PLAN_USD_PER_DAY, starts.astype("datetime64[s]"))
    return (
        usage_rows(catalogue.SAVINGS_PLAN, SAVINGS_PLAN_ID, usd, {})
        | _commitment(usd)
        | _purchase("One-Time", ends=starts + 12)
        | {"EffectiveCost": 0.0}
    )


def _drawdown(status: str, usd: pd.Series) -> Rows:
    """The columns that spread a prepayment as effective cost over the days that it covers, with nothing billed."""
    return _commitment(usd) | {
        "BilledCost": 0.0,
        "EffectiveCost": usd.to_numpy(),
        "CommitmentDiscountStatus": status,
        "PricingCategory": "Committed",
    }


def _commitment(usd: pd.Series) -> Rows:
    return {
        "CommitmentDiscountCategory": "Spend",
        "CommitmentDiscountId": SAVINGS_PLAN_ID,
        "CommitmentDiscountName": "Compute Savings Plan, one year",
        "CommitmentDiscountQuantity": usd.to_numpy(),
        "CommitmentDiscountType": "Savings Plan",
        "CommitmentDiscountUnit": "USD",
    }


def _storage(seed: int) -> list[Rows]:
    lake = _quantity(catalogue.S3_STORAGE, 1_450, seed, spread=0.004)
    models = _quantity(catalogue.GCS_STORAGE, 340, seed, spread=0.004)
    finance = _quantity(catalogue.SNOWFLAKE_STORAGE, 140, seed, spread=0.004)
    at_list = during(story.STORAGE_DISCOUNT_END_DAY)
    return [
        usage_rows(catalogue.S3_STORAGE, "retail-data-lake", lake[~at_list], {}, unit_usd=0.022),
        usage_rows(catalogue.S3_STORAGE, "retail-data-lake", lake[at_list], {}),
        usage_rows(catalogue.GCS_STORAGE, "ml-model-artifacts", models, {}),
        usage_rows(catalogue.SNOWFLAKE_STORAGE, "FINANCE_DB", finance, {}),
    ]


def _networking(seed: int) -> list[Rows]:
    gateway_gb = _quantity(catalogue.NAT_GATEWAY, 430, seed, SHOP_WEEK)
    egress_gb = _quantity(catalogue.DATA_TRANSFER, 310, seed, SHOP_WEEK)
    return [
        usage_rows(catalogue.NAT_GATEWAY, "nat-data-platform", gateway_gb, {}),
        usage_rows(catalogue.DATA_TRANSFER, "egress-to-bigquery", egress_gb, {}),
    ]


def _support() -> Rows:
    months = pd.Series(1, MONTHS.astype("datetime64[s]"))
    return usage_rows(catalogue.SUPPORT, "support-plan", months, {}) | _purchase("Recurring", ends=MONTHS + 1)


def _purchase(frequency: str, ends: np.ndarray) -> Rows:
    return NOT_CONSUMED | {"ChargeCategory": "Purchase", "ChargeFrequency": frequency, "ChargePeriodEnd": ends}


def _tax(account: catalogue.Account, taxable: list[Rows]) -> Rows:
    billed_usd = pd.concat(pd.Series(rows["BilledCost"], rows["BillingPeriodStart"]) for rows in taxable)
    tax_usd = (billed_usd.groupby(level=0).sum() * SALES_TAX_RATE).round(2)
    return account_rows(account, MONTHS, MONTHS + 1, tax_usd.to_numpy()) | {
        "ChargeCategory": "Tax",
        "ChargeDescription": "Sales tax",
        "ChargeFrequency": "Recurring",
        "ServiceCategory": "Other",
        "ServiceName": "Tax",
    }


def _service_credit() -> Rows:
    day = np.array([story.SERVICE_CREDIT_DAY], "datetime64[D]")
    return account_rows(catalogue.AWS_SHARED, day, day + 1, -120.0) | {
        "ChargeCategory": "Credit",
        "ChargeDescription": "Service level credit",
        "ChargeFrequency": "One-Time",
        "ServiceCategory": catalogue.S3_STORAGE.service_category,
        "ServiceName": catalogue.S3_STORAGE.service,
    }


def _quantity(sku: Sku, usd_per_month: float, seed: int, week: Week = EVEN_WEEK, spread: float = 0.04) -> pd.Series:
    """Daily quantities that grow to cost `usd_per_month` at the list price by the end of the two years."""
    scatter = noise(random_stream(seed, f"bill/{sku.sku_id}"), spread)
    return pd.Series(usd_per_month / DAYS_PER_MONTH / sku.list_usd * trend(week) * scatter, DAYS)


def _tags(pipeline: str) -> dict[str, str]:
    return PRODUCTION | {"pipeline": pipeline, "team": story.TEAMS[pipeline]}
