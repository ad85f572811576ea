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
        "account": field("text", "user_email"),
        "tag": field("json", "labels"),
        "priority": field("text", "priority"),
        "created_at": field("time", "job_creation_time"),
        "runnable": field("number", "period_estimated_runnable_units"),
        "bytes": field("number", "total_bytes_billed"),
    },
    mapping={
        "statement": "upper(statement_type)",
        "running": "coalesce(upper(state), 'RUNNING') <> 'PENDING'",
        "reservation": "CASE WHEN has_reservation THEN nullif(reservation, '') ELSE 'reservation' END",
    },
    # A script repeats its children's slots; default-pipeline is the free pool for loads and exports.
    where="upper(statement_type) IS DISTINCT FROM 'SCRIPT' AND reservation IS DISTINCT FROM 'default-pipeline'",
    left_out="rows of scripts, whose statements count instead, or of the free pool for loads",
)

RESERVATIONS_TIMELINE = Source(
    name="bigquery_reservations",
    title="BigQuery RESERVATIONS_TIMELINE",
    table="reservations",
    fields={
        "minute": field("time", "period_start", need="value"),
        "baseline": field("number", "slots_assigned", need="column"),
        "reservation": field("text", "reservation_id", "reservation_name", need="value"),
        "edition": field("text", "edition"),
        "autoscaled": field("number", "autoscale.max_slots"),
        "ceiling": field("number", "max_slots"),
        "autoscaled_slot_seconds": field("number", "period_autoscale_slot_seconds"),
    },
    mapping={"most": "coalesce(nullif(ceiling, 0), baseline + autoscaled, CASE WHEN has_autoscaled THEN baseline END)"},
)
