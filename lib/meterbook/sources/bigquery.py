"""BigQuery's INFORMATION_SCHEMA views."""

from meterbook.sources.source import Source, field

JOBS_TIMELINE = Source(
    name="bigquery_timeline",
    title="BigQuery JOBS_TIMELINE",
    table="slot_usage",
    fields={
        "second": field("time", "period_start", need="value"),
        "slot_ms": field("number", "period_slot_ms", need="column"),
        "job": field("text", "job_id", need="value"),
        "project": field("text", "project_id"),
        "reservation": field("text", "reservation_id"),
        "statement_type": field("text", "statement_type"),
        "state": field("text", "state"),
    },
    mapping={
        "running": "coalesce(upper(state), 'RUNNING') <> 'PENDING'",
        "reservation": "CASE WHEN has_reservation THEN reservation ELSE 'reservation' END",
    },
    # A script repeats its children's slots; default-pipeline is the free pool for loads and exports.
    where="upper(statement_type) IS DISTINCT FROM 'SCRIPT' AND reservation IS DISTINCT FROM 'default-pipeline'",
)
