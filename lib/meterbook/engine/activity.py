"""Runs, tasks and slot usage. Their rows have identities, so overlapping extracts count each once."""

from collections.abc import Sequence
from datetime import date

from meterbook.engine.database import Database
from meterbook.engine.names import Names
from meterbook.engine.scan import Export, union
from meterbook.model.errors import InputError, quoted
from meterbook.model.tables import TABLES, TIME_COLUMNS


def refuse_backwards_runs(db: Database, exports: Sequence[Export]) -> None:
    backwards = f"SELECT file, pipeline, started_at FROM {union(exports)} WHERE finished_at < started_at LIMIT 1"
    for file, pipeline, started_at in db.rows(backwards):
        raise InputError(
            f"{exports[file].label}: finished_at is before started_at for the run of {quoted(pipeline)} "
            f"that started at {started_at} UTC. Check the dates and their time zones."
        )


def load_runs(db: Database, exports: Sequence[Export], names: Names) -> None:
    """Builds the `runs` table. Of two records of a run, the finished one wins, then the fuller one.

    A run is known by its id, and without one by its times.
    """
    refuse_backwards_runs(db, exports)
    db.run(f"CREATE TABLE runs AS FROM {union(exports)}")
    names.unify("runs", "pipeline")
    names.unify("runs", "team")
    fullness = " + ".join(f"({column} IS NOT NULL)::INT" for column in TABLES["runs"])
    db.run(f"""CREATE OR REPLACE TABLE runs AS
        WITH records AS (
            SELECT *, epoch(finished_at - started_at) / 3600 AS hours FROM runs
            QUALIFY run_id IS NULL OR row_number() OVER (PARTITION BY pipeline, run_id ORDER BY
                finished_at DESC NULLS LAST, started_at DESC NULLS LAST, {fullness} DESC, file DESC) = 1)
        SELECT * EXCLUDE (file) REPLACE (coalesce(node_hours, nodes * hours) AS node_hours,
                                         coalesce(nodes, node_hours / nullif(hours, 0)) AS nodes),
            coalesce(started_at, finished_at, scheduled_at) AS happened_at
        FROM records WHERE coalesce(started_at, finished_at, scheduled_at) IS NOT NULL
        QUALIFY run_id IS NOT NULL OR row_number() OVER (PARTITION BY pipeline, finished_at,
                    CASE WHEN finished_at IS NULL THEN coalesce(started_at, scheduled_at) END,
                    CASE WHEN status = 'failed' THEN started_at END
                    ORDER BY run_id IS NULL, {fullness} DESC, file DESC) = 1
            AND (finished_at IS NOT NULL OR count(finished_at) OVER (PARTITION BY pipeline, started_at) = 0
                 OR started_at IS NULL)""")


def load_tasks(db: Database, exports: Sequence[Export], names: Names) -> None:
    """Builds the `tasks` table, with each attempt once. A task that ran loses its records from before it did."""
    db.run(f"CREATE TABLE tasks AS FROM {union(exports)}")
    names.unify("tasks", "pipeline")
    db.run("""CREATE OR REPLACE TABLE tasks AS SELECT * EXCLUDE (file) FROM tasks
        QUALIFY row_number() OVER (
                PARTITION BY pipeline, run_id, task,
                    CASE WHEN status IS NOT NULL THEN coalesce(attempt, epoch(started_at), 0) END
                ORDER BY finished_at DESC NULLS LAST, file DESC) = 1
            AND (status IS NOT NULL OR count(status) OVER (PARTITION BY pipeline, run_id, task) = 0)""")


def load_units(db: Database, exports: Sequence[Export], names: Names) -> None:
    """Builds the `units` table. Where two files count the same thing on a day, the later one holds."""
    db.run(f"""CREATE TABLE units AS SELECT * EXCLUDE (file) FROM {union(exports)}
        QUALIFY file = max(file) OVER (PARTITION BY day, lower(unit), team, pipeline)""")
    names.unify("units", "pipeline")
    names.unify("units", "team")


def days_of(db: Database, export: Export) -> list[date]:
    time = TIME_COLUMNS[export.source.table]
    return db.values(f"SELECT DISTINCT {time}::DATE FROM {export.sql} WHERE {time} IS NOT NULL")
