"""What makes two records the same record, and which of the two is kept."""

from collections.abc import Sequence

from meterbook.engine.database import Database, typed_columns
from meterbook.model.tables import TABLES

IDENTITIES = {
    "metering": "account, warehouse, starts",
    "dbu_usage": "record, CASE WHEN record IS NULL THEN (account, sku, starts, resource, tags, quantity) END",
    "dbu_prices": "sku, cloud, unit, currency, starts",
    "units": "day, lower(unit), team, pipeline",
    "tasks": "pipeline, run_id, task, status IS NULL, attempt, CASE WHEN attempt IS NULL THEN started_at END",
    "models": "node, observed_at",
    "snapshots": "table_name, metric, observed_at",
    "reads": "table_name, read_at",
    "alerts": "rule, fired_at",
    "runs": "pipeline, run_id, CASE WHEN run_id IS NULL THEN (started_at, coalesce(finished_at, scheduled_at)) END",
    "queries": "id",
    "accesses": "id",
    "reservations": "reservation, minute",
    "slot_usage": "project, job, second",
    "dag_runs": "pipeline, run_id, logical_at",
    "job_slices": "workspace, job, run_id, starts",
    "job_names": "workspace, job, changed_at",
    "run_events": "run, seen_at, status, is_start",
    "run_datasets": "run, table_name, seen_at, is_output",
    "freshness": "node, observed_at",
}
# In these, a record that one extract repeats is still one record.
UNIQUE = ("queries", "slot_usage")
_FULLNESS = " + ".join(f"({column} IS NOT NULL)::INT" for column in TABLES["runs"])
# Records that grow: the one that got furthest is kept, whichever came last.
PROGRESS = {
    "metering": ["compute_credits"],
    "tasks": ["finished_at"],
    "runs": ["finished_at", "started_at", _FULLNESS],
    "dag_runs": ["finished_at", "started_at"],
    "job_slices": ["ends"],
}


def canonical(table: str, rows: str) -> str:
    return f"(SELECT {typed_columns(table)} FROM {rows})"


def each_once(db: Database, table: str, extracts: Sequence[str]) -> str:
    """A record counts as often as the extract that it is taken from holds it. Later extracts win ties."""
    rows = " UNION ALL BY NAME ".join(f"SELECT *, {i} AS file FROM {sql}" for i, sql in enumerate(extracts))
    if table not in UNIQUE:
        order = ", ".join(f"{column} DESC NULLS LAST" for column in [*PROGRESS.get(table, []), "file"])
        place = f"rank() OVER (PARTITION BY {IDENTITIES[table]} ORDER BY {order})"
        return f"(SELECT * EXCLUDE (file) FROM ({rows}) QUALIFY {place} = 1)"
    # These are too many to sort, so only their keys are compared, and only true repeats are weeded out.
    key = f"hash({IDENTITIES[table]})"
    if not db.repeats(f"SELECT {key} FROM ({rows})"):
        return f"(SELECT * EXCLUDE (file) FROM ({rows}))"
    db.run(f"""CREATE OR REPLACE TABLE latest AS SELECT key, max(file) AS file, arg_max(copies, file) AS copies
        FROM (SELECT {key} AS key, file, count(*) AS copies FROM ({rows}) GROUP BY ALL) GROUP BY key""")
    latest = f"SELECT line.* EXCLUDE (file) FROM ({rows}) line JOIN latest ON key = {key} AND latest.file = line.file"
    if not db.rows("FROM latest WHERE copies > 1 LIMIT 1"):
        return f"({latest})"
    repeated = f"SELECT DISTINCT ON ({IDENTITIES[table]}) * FROM ({latest} WHERE copies > 1)"
    return f"({latest} WHERE copies = 1 UNION ALL {repeated})"


def not_restated(table: str, stored: str, fresh: Sequence[str]) -> str:
    """Stored records without those that fresh extracts hold. Of records that grow, reports choose for themselves."""
    if table in PROGRESS or not fresh:
        return stored
    identity = f"to_json(row({IDENTITIES[table]}))::VARCHAR"
    restated = " UNION ALL ".join(f"SELECT {identity} FROM {canonical(table, rows)}" for rows in fresh)
    return f"(FROM {stored} WHERE {identity} NOT IN ({restated}))"
