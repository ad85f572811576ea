"""Airflow 2 and 3: the tables of its metadata database."""

from meterbook.sources.source import Source, field

RUN_ID = ("run_id", "dag_run_id")

STATUS = """CASE
    WHEN lower(trim(state)) = 'success' THEN 'success'
    WHEN lower(trim(state)) IN ('failed', 'up_for_retry', 'shutdown') THEN 'failed'
    WHEN lower(trim(state)) IN ('running', 'queued', 'scheduled', 'restarting', 'deferred', 'up_for_reschedule',
                                'sensing', 'awaiting_input') THEN 'running'
    ELSE error('state is ''' || left(coalesce(state, ''), 60) || '''. Export Airflow''s own states') END"""

# SQL over `run_type` and `clear_number`. Clearing overwrites a run's times, so it says nothing of the schedule.
IS_ON_EVENT = "coalesce(regexp_matches(run_type, '^(dataset|asset)_triggered'), false)"
TRIGGER = f"""CASE WHEN clear_number > 0 OR run_type LIKE 'backfill%' THEN 'backfill'
    WHEN run_type = 'scheduled' OR {IS_ON_EVENT} THEN 'scheduled' WHEN run_type IS NOT NULL THEN 'manual' END"""

DAG_RUNS = Source(
    name="airflow_dag_run",
    title="Airflow dag_run",
    table="dag_runs",
    fields={
        "pipeline": field("text", "dag_id", need="value"),
        "state": field("text", "state", need="column"),
        "logical_at": field("time", "logical_date", "execution_date", "run_after", "data_interval_end", need="column"),
        "started_at": field("time", "start_date"),
        "finished_at": field("time", "end_date", need="column"),
        "run_id": field("text", *RUN_ID),
        "stated_type": field("text", "run_type"),
        "run_after": field("time", "run_after"),
        "interval_end": field("time", "data_interval_end"),
        "clear_number": field("number", "clear_number"),
    },
    mapping={
        "status": STATUS,
        "scheduled_at": "coalesce(run_after, interval_end)",
        # Without the column, a run's id opens with its type, unless a person chose the id.
        "run_type": """lower(coalesce(stated_type, split_part(run_id, '__', 1)))""",
    },
)

# Airflow stamps these with the time at which it passed them over.
DID_NOT_RUN = """(coalesce(lower(trim(state)), '') IN ('', 'none', 'upstream_failed', 'skipped', 'removed')
    OR (lower(trim(state)) IN ('queued', 'scheduled') AND (started_at IS NULL OR finished_at IS NOT NULL)))"""

TASK_INSTANCES = Source(
    name="airflow_task_instance",
    title="Airflow task_instance",
    table="tasks",
    fields={
        "pipeline": field("text", "dag_id", need="value"),
        "task_id": field("text", "task_id", need="value"),
        "run_id": field("text", *RUN_ID, "execution_date", need="value"),
        "state": field("text", "state", need="column"),
        "started_at": field("time", "start_date", need="column"),
        "finished_at": field("time", "end_date"),
        "map_index": field("number", "map_index"),
        "attempt": field("number", "try_number"),
    },
    mapping={
        "task": "task_id || CASE WHEN map_index >= 0 THEN '[' || map_index::BIGINT || ']' ELSE '' END",
        "status": f"CASE WHEN NOT {DID_NOT_RUN} THEN {STATUS} END",
        **{name: f"CASE WHEN NOT {DID_NOT_RUN} THEN {name} END" for name in ("started_at", "finished_at")},
    },
)

DATABASE_TABLES = {"dag_run": DAG_RUNS, "task_instance": TASK_INSTANCES, "task_instance_history": TASK_INSTANCES}
