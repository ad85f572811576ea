"""Canonical rows from records that make sense only together, whichever files they lie in."""

from collections.abc import Sequence
from dataclasses import replace

from meterbook.database import Database, typed_columns
from meterbook.reading.records import without_repeats
from meterbook.reading.scan import Export, union
from meterbook.sources.airflow import IS_ON_EVENT, TRIGGER

# A run that ends this much longer after its last task than its DAG's runs usually do was closed by a person.
MARKED_AFTER = "INTERVAL 15 MINUTE"
# Calls on this many days, with no schedule in force, are an orchestrator's.
CALLED_DAYS = 3


def fold(db: Database, exports: Sequence[Export]) -> list[Export]:
    """The runs, tasks and snapshots that other records make. Each takes the name of the first file that it is from."""

    def rows(table: str) -> str:
        found = [export for export in exports if export.source.table == table]
        return union(found) if found else f"(SELECT {typed_columns(table, ())}, 0 AS file WHERE false)"

    dag_runs = without_repeats(db, "dag_runs", rows("dag_runs"), labels=())
    lineage = _lineage(rows("run_events"), rows("run_datasets"))
    foldings = [
        ("dag_runs", "runs", _dag_runs(_ended_with_their_tasks(dag_runs, rows("tasks")))),
        ("job_slices", "runs", _job_runs(rows("job_slices"), rows("job_names"))),
        ("run_events", "runs", f"{lineage} {LINEAGE_RUNS}"),
        ("run_events", "tasks", f"{lineage} {LINEAGE_TASKS}"),
        ("run_events", "snapshots", f"{lineage} {LINEAGE_SNAPSHOTS}"),
        ("freshness", "snapshots", _freshness(rows("freshness"), rows("models"))),
    ]
    folded = []
    for origin, table, result in foldings:
        if first := next((e for e in exports if e.source.table == origin and not e.is_empty), None):
            present = db.values(f"DESCRIBE FROM ({result})")
            sql = f"(SELECT {typed_columns(table, present)} FROM ({result}))"
            is_empty = not db.any(f"FROM {sql}")
            folded.append(replace(first, source=replace(first.source, table=table), sql=sql, is_empty=is_empty))
    return folded


def _ended_with_their_tasks(records: str, tasks: str) -> str:
    """SQL for runs that end with their tasks where all had succeeded. Marking a run stamps it with a later time."""
    return f"""(WITH tries AS (
            SELECT pipeline, run_id, task, max(finished_at) AS ended_at,
                first(status ORDER BY finished_at DESC NULLS LAST, status DESC) AS outcome FROM {tasks} GROUP BY ALL),
        work AS (
            SELECT pipeline, run_id, max(ended_at) AS ended_at, count(DISTINCT split_part(task, '[', 1)) AS tasks,
                bool_and(outcome = 'success') AS is_done FROM tries GROUP BY ALL)
        SELECT run.* REPLACE (CASE WHEN status = 'success' AND is_done AND ended_at >= started_at
                AND tasks >= median(tasks) OVER dag
                AND finished_at - ended_at > quantile_disc(finished_at - ended_at, 0.25) OVER dag + {MARKED_AFTER}
            THEN ended_at ELSE finished_at END AS finished_at)
        FROM {records} run LEFT JOIN work USING (pipeline, run_id) WINDOW dag AS (PARTITION BY pipeline))"""


def _dag_runs(records: str) -> str:
    """SQL for Airflow's runs, each with the time at which it was due.

    Without a due time, a run was due when its interval ended: at the next logical date, or a usual gap on.
    It cannot have been due after it started. The hour's grace is for a change of the clocks.
    """
    ends = ("regular_next_at", "logical_at + weekday_gap", "logical_at + usual_gap")
    possible = " ".join(
        f"WHEN {end} <= coalesce(started_at + least(usual_gap / 2, INTERVAL 1 HOUR), {end}) THEN {end}" for end in ends
    )
    is_periodic = "coalesce(run_type, 'scheduled') IN ('scheduled', 'backfill')"
    return f"""WITH records AS (FROM {records}),
        dates AS (SELECT *, lead(logical_at) OVER (PARTITION BY pipeline ORDER BY logical_at) AS next_at
            FROM (SELECT DISTINCT pipeline, logical_at FROM records WHERE {is_periodic})),
        gaps AS (SELECT *, quantile_disc(next_at - logical_at, 0.5) OVER (PARTITION BY pipeline) AS usual_gap,
            quantile_disc(next_at - logical_at, 0.5) OVER (PARTITION BY pipeline, isodow(logical_at)) AS weekday_gap,
            -- A long gap that does not recur is an outage, and taking it for the interval would hide a late run.
            CASE WHEN next_at - logical_at < weekday_gap + weekday_gap / 2
                   OR count(*) OVER (PARTITION BY pipeline, next_at - logical_at) >= 3
                 THEN next_at END AS regular_next_at
            FROM dates)
        SELECT pipeline, run_id, status, started_at, {TRIGGER} AS trigger,
            CASE WHEN status <> 'running' THEN finished_at END AS finished_at,
            CASE WHEN {IS_ON_EVENT} THEN NULL WHEN scheduled_at IS NOT NULL THEN scheduled_at
                 WHEN NOT {is_periodic} THEN logical_at {possible}
                 WHEN usual_gap IS NOT NULL THEN logical_at END AS scheduled_at
        FROM records LEFT JOIN gaps USING (pipeline, logical_at)"""


def _job_runs(slices: str, changes: str) -> str:
    """SQL for Databricks' runs. Only a closing slice has a result, and a job's id is unique only in its workspace.

    A run that was skipped never ran, and a nested one is part of its caller. A run on demand is a person's while
    the job has a schedule; without one, it may be an orchestrator's.
    """
    return f"""WITH job_runs AS (
            SELECT workspace, job, run_id, min(starts) AS started_at, max(ends) AS ends, max(run_name) AS run_name,
                arg_min(trigger, starts) AS trigger, first(status ORDER BY ends DESC, status NULLS LAST) AS result
            FROM {slices} GROUP BY workspace, job, run_id
            HAVING count(*) FILTER (trigger = 'nested') = 0
                AND (count(*) FILTER (status = 'skipped') = 0 OR max(ends) > max(ends) FILTER (status = 'skipped'))),
        jobs AS (SELECT workspace, job, arg_max(name, changed_at) AS name FROM {changes} GROUP BY ALL),
        named AS (
            SELECT r.*, coalesce(j.name, run_name, 'job ' || r.job) AS name FROM job_runs r LEFT JOIN jobs j
            ON r.job = j.job AND coalesce(r.workspace = j.workspace, true)),
        placed AS (
            SELECT *, coalesce(started_at BETWEEN min(started_at) FILTER (trigger = 'scheduled') OVER job
                AND max(started_at) FILTER (trigger = 'scheduled') OVER job, false) AS has_schedule,
                started_at > max(started_at) FILTER (trigger = 'scheduled') OVER job AS is_after
            FROM named WINDOW job AS (PARTITION BY workspace, name))
        SELECT run_id, started_at, coalesce(result, 'running') AS status,
            CASE WHEN has_schedule OR trigger = 'scheduled' OR count(DISTINCT started_at::DATE)
                OVER (PARTITION BY workspace, name, has_schedule, is_after) < {CALLED_DAYS} THEN trigger END AS trigger,
            CASE WHEN result IS NOT NULL THEN ends END AS finished_at,
            {_told_apart("name", "workspace")} AS pipeline
        FROM placed"""


def _freshness(checks: str, models: str) -> str:
    """SQL for dbt's checks as snapshots. A source's table is named as the manifest has it, where there is one."""
    return f"""SELECT coalesce(known, table_name) AS table_name, observed_at, updated_at, max_age_hours FROM {checks}
        LEFT JOIN (SELECT node, arg_max(table_name, observed_at) AS known FROM {models} GROUP BY node) USING (node)"""


def _told_apart(name: str, place: str) -> str:
    """SQL for a name, with its place in brackets where it occurs in several."""
    return f"""CASE WHEN {place} IS NOT NULL AND count(DISTINCT {place}) OVER (PARTITION BY lower({name})) > 1
        THEN concat({name}, ' (', {place}, ')') ELSE {name} END"""


def _lineage(events: str, datasets: str) -> str:
    """A WITH clause in which `placed` has each of OpenLineage's runs under its root.

    Airflow's own run id lets events and exports count as one. A name that occurs in several namespaces gets its own.
    """
    facts = ["job", "namespace", "parent", "parent_job", "parent_namespace"]
    facts += ["scheduled_at", "dag_run_id", "run_type", "clear_number", "attempt"]
    return f"""WITH RECURSIVE
        folded AS (
            SELECT run, {", ".join(f"arg_max({fact}, seen_at) AS {fact}" for fact in facts)},
                coalesce(min(seen_at) FILTER (is_start), CASE WHEN count(status) = 0 THEN min(seen_at) END) AS began,
                max(seen_at) FILTER (status IS NOT NULL) AS finished_at,
                -- Spark sends COMPLETE after FAIL, so a failure holds.
                coalesce(min(status), 'running') AS outcome
            FROM {events} GROUP BY run),
        touched AS (
            SELECT run, is_output, table_name, max(namespace) AS namespace, arg_max(row_count, seen_at) AS row_count,
                arg_max("columns", seen_at) AS "columns" FROM {datasets} GROUP BY ALL),
        tops AS (
            SELECT run, CASE WHEN parent IS NULL THEN job ELSE coalesce(parent_job, job) END AS root_job,
                CASE WHEN parent IS NULL THEN namespace ELSE parent_namespace END AS namespace,
                coalesce(parent, dag_run_id, run) AS run_id
            FROM folded WHERE parent IS NULL OR parent NOT IN (SELECT run FROM folded)),
        roots AS (
            SELECT run, root_job, {_told_apart("root_job", "namespace")} AS pipeline, run_id FROM tops
            UNION ALL SELECT folded.run, root_job, pipeline, run_id
            FROM folded JOIN roots ON folded.parent = roots.run),
        placed AS (
            SELECT *, outcome AS status, CASE WHEN began <= coalesce(finished_at, began) THEN began END AS started_at
            FROM folded JOIN roots USING (run)
            LEFT JOIN (SELECT run, sum(row_count) AS rows_out FROM touched WHERE is_output GROUP BY run) USING (run))"""


LINEAGE_RUNS = f"""SELECT * REPLACE (CASE WHEN NOT {IS_ON_EVENT} THEN scheduled_at END AS scheduled_at),
    {TRIGGER} AS trigger FROM placed WHERE parent IS NULL"""

LINEAGE_TASKS = """SELECT *,
    CASE WHEN starts_with(job, root_job || '.') THEN substr(job, length(root_job) + 2) ELSE job END AS task
    FROM placed WHERE parent IS NOT NULL"""

LINEAGE_SNAPSHOTS = f"""SELECT {_told_apart("table_name", "touched.namespace")} AS table_name,
        row_count, "columns", upstream, finished_at AS observed_at, finished_at AS updated_at
    FROM touched JOIN placed USING (run)
    LEFT JOIN (SELECT run, string_agg(table_name, ',' ORDER BY table_name) AS upstream
               FROM touched WHERE NOT is_output GROUP BY run) USING (run)
    WHERE is_output AND status = 'success'"""
