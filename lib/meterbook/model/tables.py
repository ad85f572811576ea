"""The canonical tables: their columns and SQL types. Times are UTC, and NULL means unknown."""

from meterbook.model.money import SQL_DECIMAL


def _typed(sql_type: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), sql_type)


CHARGE_LABELS = (
    "currency provider billing_account account account_name service sku unit category commitment "
    "seller discounting invoice_state"
)
# What a bill loses when its lines are summed by day.
SUMMED_AWAY = ("variant",)

TABLES: dict[str, dict[str, str]] = {
    # A line of a bill. `category` and `commitment` take the values of FOCUS; `tags` is a JSON object.
    # `variant` tells apart lines of one resource, SKU and hour, and is the same in every version of an export.
    # `seller` is whose product a marketplace resells. `discounting` is net or bundled where a column's discount is
    # off, and ends in row on a discount's own row. `invoice_state` is open or closed, where the export shows it.
    # Those three are evidence about a line, and no part of its identity.
    "charges": {
        **_typed("TIMESTAMP", "starts ends invoice_month"),
        **_typed("VARCHAR", f"{CHARGE_LABELS} resource variant tags"),
        **_typed(SQL_DECIMAL, "billed effective"),
        "quantity": "DOUBLE",
    },
    # A warehouse's hour. `cloud_credits` is before the daily allowance.
    "metering": {
        **_typed("VARCHAR", "account warehouse"),
        "starts": "TIMESTAMP",
        **_typed(SQL_DECIMAL, "compute_credits cloud_credits attributed_credits"),
    },
    # Databricks usage, with corrections as further rows, and its list prices from `starts` up to `ends`.
    "dbu_usage": {
        **_typed("VARCHAR", "record billing_account account sku cloud unit product resource tags"),
        **_typed("TIMESTAMP", "starts ends"),
        "quantity": SQL_DECIMAL,
    },
    "dbu_prices": {
        **_typed("VARCHAR", "sku cloud unit currency"),
        **_typed("TIMESTAMP", "starts ends"),
        "price": SQL_DECIMAL,
    },
    # A count of something that the business does, for the company, a team or a pipeline.
    "units": {**_typed("VARCHAR", "unit team pipeline"), "day": "DATE", "quantity": "DOUBLE"},
    # An attempt at one task of a run, with a run's statuses. A task that did not run has no status and no times.
    "tasks": {
        **_typed("VARCHAR", "pipeline run_id task status"),
        **_typed("TIMESTAMP", "started_at finished_at"),
        **_typed("DOUBLE", "attempt rows_out bytes_billed slot_ms"),
    },
    # A node of dbt's graph. `kind` is its resource type, and `parents` a JSON array of nodes.
    "models": {**_typed("VARCHAR", "node kind table_name materialized owner parents"), "observed_at": "TIMESTAMP"},
    # A table as it was seen at one time. `columns` and `upstream` are comma-separated lists.
    "snapshots": {
        **_typed("VARCHAR", "table_name team columns upstream metric"),
        **_typed("TIMESTAMP", "observed_at updated_at"),
        **_typed("DOUBLE", "row_count value max_age_hours"),
    },
    "reads": {**_typed("VARCHAR", "table_name"), "read_at": "TIMESTAMP", "reads": "DOUBLE"},
    "alerts": {**_typed("VARCHAR", "rule team"), "fired_at": "TIMESTAMP", **_typed("BOOLEAN", "acknowledged acted_on")},
    # An attempt at a pipeline. `status` is success, failed or running. `trigger` is scheduled, manual or
    # backfill; a run that was cleared and run again counts as a backfill.
    "runs": {
        **_typed("VARCHAR", "pipeline run_id trigger team status currency"),
        **_typed("TIMESTAMP", "scheduled_at started_at finished_at"),
        **_typed("DOUBLE", "peak_rss_mb memory_limit_mb rows_in rows_out nodes node_hours bytes"),
        "cost": SQL_DECIMAL,
    },
    # One execution. `bytes` is billed on BigQuery and scanned elsewhere; `started_at` is after any queueing.
    "queries": {
        **_typed("VARCHAR", "id parent provider project region account statement priority reservation warehouse size"),
        **_typed("VARCHAR", "text vendor_hash tag tables written"),
        **_typed("TIMESTAMP", "created_at started_at finished_at"),
        **_typed("BIGINT", "bytes slot_ms"),
    },
    # The tables that a query read and wrote, as lists with commas.
    "accesses": {**_typed("VARCHAR", "id tables written"), "created_at": "TIMESTAMP"},
    # One reservation in one minute. `most` includes the baseline.
    "reservations": {
        **_typed("VARCHAR", "reservation edition"),
        "minute": "TIMESTAMP",
        **_typed("DOUBLE", "baseline most autoscaled_slot_seconds"),
    },
    # One job in one second. A job without a reservation ran on demand.
    "slot_usage": {
        **_typed("VARCHAR", "reservation project job account tag priority statement"),
        "created_at": "TIMESTAMP",
        **_typed("DOUBLE", "runnable bytes"),
        "second": "TIMESTAMP",
        "slot_ms": "BIGINT",
        "running": "BOOLEAN",
    },
    # The rest are orchestrators' own records, which the engine folds across files into runs, tasks and snapshots.
    "dag_runs": {
        **_typed("VARCHAR", "pipeline run_id run_type status"),
        **_typed("TIMESTAMP", "logical_at scheduled_at started_at finished_at"),
        "clear_number": "DOUBLE",
    },
    "job_slices": {
        **_typed("VARCHAR", "workspace job run_id run_name trigger status"),
        **_typed("TIMESTAMP", "starts ends"),
    },
    "job_names": {**_typed("VARCHAR", "workspace job name"), "changed_at": "TIMESTAMP"},
    "run_events": {
        **_typed("VARCHAR", "run job parent parent_job status dag_run_id run_type"),
        **_typed("TIMESTAMP", "seen_at scheduled_at"),
        **_typed("DOUBLE", "clear_number attempt"),
        "is_start": "BOOLEAN",
    },
    "run_datasets": {
        **_typed("VARCHAR", "run table_name columns"),
        "seen_at": "TIMESTAMP",
        "is_output": "BOOLEAN",
        "row_count": "DOUBLE",
    },
    "freshness": {
        **_typed("VARCHAR", "node table_name"),
        **_typed("TIMESTAMP", "observed_at updated_at"),
        "max_age_hours": "DOUBLE",
    },
}

# The column that dates a row of each table's reduction.
TIME_COLUMNS = {
    **dict.fromkeys(TABLES, "starts"),
    "runs": "coalesce(finished_at, started_at)",
    "slot_usage": "second",
    "units": "day",
    "reservations": "minute",
    "queries": "created_at",
    "accesses": "created_at",
    "tasks": "coalesce(finished_at, started_at)",
    "models": "observed_at",
    "snapshots": "observed_at",
    "reads": "read_at",
    "alerts": "fired_at",
    "dag_runs": "coalesce(finished_at, started_at, scheduled_at, logical_at)",
    "job_names": "changed_at",
    "run_events": "seen_at",
    "run_datasets": "seen_at",
    "freshness": "observed_at",
}
