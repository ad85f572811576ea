"""The tables of runs and tasks, and the orchestrators' own records that are folded into them."""

from meterbook.model.tables.spec import EVERY_LINE, Identity, TableSpec, WallClock, fullness, typed

RUN_COLUMNS = typed(
    text="pipeline run_id trigger team status currency",
    time="scheduled_at started_at finished_at",
    number="peak_rss_mb memory_limit_mb rows_in rows_out nodes node_hours bytes",
    exact="cost",
)
TASK_COLUMNS = typed(
    text="pipeline run_id task status", time="started_at finished_at", number="attempt rows_out bytes_billed slot_ms"
)
DAG_RUN_COLUMNS = typed(
    text="pipeline run_id run_type status", time="logical_at scheduled_at started_at finished_at", number="clear_number"
)

# Records of one run id are one attempt where their times overlap, since two tools never quite agree on them.
WITH_ATTEMPTS = """WITH timed AS (
        SELECT *, lower(pipeline) AS _name,
            coalesce(finished_at, CASE WHEN status <> 'running' THEN started_at END) AS _ends FROM {rows}),
    latest AS (
        FROM timed QUALIFY _ends IS NOT NULL OR NOT coalesce(
            run_id IS NOT NULL AND max(_ends) OVER (PARTITION BY _name, run_id) > coalesce(started_at, '-infinity')
            OR started_at IS NOT NULL AND count(_ends) OVER (PARTITION BY _name, started_at, run_id) > 0
            OR started_at IS NOT NULL AND run_id IS NULL AND count(_ends) OVER (PARTITION BY _name, started_at) > 0,
            false)),
    placed AS (
        SELECT *, (_ends, CASE WHEN _ends IS NULL OR status = 'failed' THEN coalesce(started_at, scheduled_at) END)
            AS _moment FROM latest),
    named AS (
        SELECT * REPLACE (coalesce(run_id, max(run_id) OVER (PARTITION BY _name, _moment, started_at, cost),
            max(run_id) OVER (PARTITION BY _name, _moment)) AS run_id) FROM placed),
    ordered AS (
        SELECT *, max(_ends) OVER (PARTITION BY _name, run_id ORDER BY coalesce(started_at, _ends), _ends
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS _before FROM named)
    SELECT *, CASE WHEN _ends IS NOT NULL THEN
        count(*) FILTER (coalesce(started_at, _ends) >= _before AND _ends > _before + INTERVAL 1 SECOND)
            OVER (PARTITION BY _name, run_id ORDER BY coalesce(started_at, _ends), _ends) END AS _attempt
    FROM ordered"""

TABLES = {
    # An attempt at a pipeline. `status` is success, failed or running. `trigger` is scheduled, manual or
    # backfill; a run that was cleared and run again counts as a backfill.
    "runs": TableSpec(
        columns=RUN_COLUMNS,
        time="coalesce(finished_at, started_at)",
        identity=Identity(
            key="_name, run_id, CASE WHEN run_id IS NULL THEN _moment END, "
            "CASE WHEN run_id IS NOT NULL THEN _attempt END",
            progress=("cost IS NOT NULL", "finished_at", "started_at", fullness(RUN_COLUMNS), "cost", "node_hours"),
            apart="CASE WHEN run_id IS NULL AND _ends IS NOT NULL THEN (started_at, status, cost, node_hours) END",
            amounts=("cost", "node_hours"),
            has_grown="other._ends IS NULL",
            prepare=WITH_ATTEMPTS,
            title="concat('the run ', run_id || ' ', 'of ', pipeline, ' that ended at ', _ends, ' UTC')",
            remedy="If these are two runs, give each a run_id of its own.",
        ),
        wall_clock=WallClock(
            "lower(pipeline)", "coalesce(started_at, finished_at, scheduled_at)", ends="finished_at", label="run_id"
        ),
    ),
    # An attempt at one task of a run, with a run's statuses. A task that did not run has no status and no times.
    "tasks": TableSpec(
        columns=TASK_COLUMNS,
        time="coalesce(finished_at, started_at)",
        identity=Identity(
            key="lower(pipeline), run_id, task, "
            "CASE WHEN status IS NOT NULL THEN coalesce(attempt, epoch(started_at), 0) END",
            progress=("finished_at", fullness(TASK_COLUMNS)),
            amounts=("bytes_billed", "slot_ms"),
            has_grown="other.finished_at IS DISTINCT FROM kept.finished_at",
            # A task that ran loses its records from before it did.
            prepare="""FROM {rows}
                QUALIFY status IS NOT NULL OR count(status) OVER (PARTITION BY lower(pipeline), run_id, task) = 0""",
            title="concat('the task ', task, ' in the run ', run_id, ' of ', pipeline)",
        ),
    ),
    "dag_runs": TableSpec(
        columns=DAG_RUN_COLUMNS,
        time="coalesce(finished_at, started_at, scheduled_at, logical_at)",
        identity=Identity(
            "pipeline, run_id, logical_at", progress=("finished_at", "started_at", fullness(DAG_RUN_COLUMNS))
        ),
    ),
    "job_slices": TableSpec(
        columns=typed(text="workspace job run_id run_name trigger status", time="starts ends"),
        time="starts",
        identity=Identity("workspace, job, run_id, starts", progress=("ends", "status IS NOT NULL"), apart="ends"),
    ),
    "job_names": TableSpec(
        columns=typed(text="workspace job name", time="changed_at"),
        time="changed_at",
        identity=Identity("workspace, job, changed_at"),
    ),
    "run_events": TableSpec(
        columns=typed(
            text="run job namespace parent parent_job parent_namespace status dag_run_id run_type",
            time="seen_at scheduled_at",
            number="clear_number attempt",
            flag="is_start",
        ),
        time="seen_at",
        identity=Identity("run, seen_at, status, is_start", apart=EVERY_LINE),
    ),
    "run_datasets": TableSpec(
        columns=typed(text="run table_name namespace columns", time="seen_at", flag="is_output", number="row_count"),
        time="seen_at",
        identity=Identity("run, table_name, seen_at, is_output", apart=EVERY_LINE),
    ),
}
