"""Runs, tasks and unit counts as tables, with one spelling of each name and each record once."""

from collections.abc import Sequence
from datetime import date

from meterbook.database import Database
from meterbook.dataset.names import Names
from meterbook.model.tables import TABLES
from meterbook.reading.records import each_once, refuse_backwards_runs, without_repeats
from meterbook.reading.scan import Export, union


def load_runs(db: Database, exports: Sequence[Export], names: Names) -> None:
    """Builds the `runs` table, with each attempt once. `is_retried` marks a failure that another attempt followed."""
    refuse_backwards_runs(db, exports)
    records = _respelt(db, exports, names, ("pipeline", "team"))
    db.run(f"""CREATE OR REPLACE TABLE runs AS
        SELECT * EXCLUDE (file) REPLACE (coalesce(node_hours, nodes * hours) AS node_hours,
                                         coalesce(nodes, node_hours / nullif(hours, 0)) AS nodes),
            run_id IS NOT NULL AND status = 'failed'
                AND happened_at < max(happened_at) OVER (PARTITION BY pipeline, run_id) AS is_retried
        FROM (SELECT *, epoch(finished_at - started_at) / 3600 AS hours,
                  coalesce(started_at, finished_at, scheduled_at) AS happened_at FROM {records})
        WHERE happened_at IS NOT NULL""")


def load_tasks(db: Database, exports: Sequence[Export], names: Names) -> None:
    """Builds the `tasks` table, with each attempt once."""
    records = _respelt(db, exports, names, ("pipeline",))
    db.run(f"CREATE OR REPLACE TABLE tasks AS SELECT * EXCLUDE (file) FROM {records}")


def load_units(db: Database, exports: Sequence[Export], names: Names) -> None:
    """Builds the `units` table. Where two files count the same thing on a day, the later one holds."""
    db.run(f"CREATE TABLE units AS SELECT * EXCLUDE (file) FROM {each_once(db, exports)}")
    names.unify("units", "pipeline")
    names.unify("units", "team")


def _respelt(db: Database, exports: Sequence[Export], names: Names, kinds: Sequence[str]) -> str:
    """SQL for each record once. Names are unified first, since two files may spell one pipeline differently."""
    table = exports[0].source.table
    db.run(f"CREATE TABLE {table} AS FROM {union(exports)}")
    for kind in kinds:
        names.unify(table, kind)
    return without_repeats(db, table, table, [export.label for export in exports])


def days_of(db: Database, export: Export) -> list[date]:
    time = TABLES[export.source.table].time
    return db.values(f"SELECT DISTINCT {time}::DATE FROM {export.sql} WHERE {time} IS NOT NULL")
