"""The company's records other than bills, with one spelling of each name and each record once. None means no data."""

from collections.abc import Sequence
from datetime import date, datetime

from meterbook.analysis.timetable import to_local
from meterbook.database import Database, Table
from meterbook.dataset.names import Names
from meterbook.inputs.exports import Inputs
from meterbook.model.tables import TABLES
from meterbook.reading.records import each_once, refuse_backwards_runs, without_repeats
from meterbook.reading.scan import Export, union

RUN_END = "coalesce(finished_at, happened_at)"


def load_runs(db: Database, inputs: Inputs, names: Names) -> Table | None:
    """Each attempt at a pipeline. `is_retried` marks a failure that another attempt followed."""
    if not (exports := inputs.of("runs")):
        return None
    refuse_backwards_runs(db, exports)
    runs = f"""SELECT * REPLACE (coalesce(node_hours, nodes * hours) AS node_hours,
                                 coalesce(nodes, node_hours / nullif(hours, 0)) AS nodes),
            run_id IS NOT NULL AND status = 'failed'
                AND happened_at < max(happened_at) OVER (PARTITION BY pipeline, run_id) AS is_retried
        FROM (SELECT *, epoch(finished_at - started_at) / 3600 AS hours,
                  coalesce(started_at, finished_at, scheduled_at) AS happened_at
              FROM ({_respelt(db, exports, names, "pipeline", "team")}))
        WHERE happened_at IS NOT NULL"""
    return db.table("runs", runs)


def load_tasks(db: Database, inputs: Inputs, names: Names) -> Table | None:
    exports = inputs.of("tasks")
    return db.table("tasks", _respelt(db, exports, names, "pipeline")) if exports else None


def load_units(db: Database, inputs: Inputs, names: Names) -> Table | None:
    """The counts of units. Where two files count the same thing on a day, the later one holds."""
    if units := load_observed(db, inputs.of("units"), names):
        names.unify(units, "pipeline")
    return units


def load_observed(db: Database, exports: Sequence[Export], names: Names) -> Table | None:
    """The records of a table that names teams, such as snapshots or alerts."""
    if not exports:
        return None
    records = db.table(exports[0].source.table, f"SELECT * EXCLUDE (file) FROM {each_once(db, exports)}")
    names.unify(records, "team")
    return records


def load_models(db: Database, inputs: Inputs, names: Names) -> Table | None:
    """The nodes of each project's latest manifest, so that a deleted model is not asked about."""
    if not (exports := inputs.of("models")):
        return None
    is_latest = "dense_rank() OVER (PARTITION BY split_part(node, '.', 2) ORDER BY observed_at DESC, file DESC) = 1"
    models = db.table("models", f"SELECT * RENAME (owner AS team) FROM {each_once(db, exports)} QUALIFY {is_latest}")
    names.unify(models, "team")
    return models


def _respelt(db: Database, exports: Sequence[Export], names: Names, *kinds: str) -> str:
    """SQL for each record once. Names are unified first, since two files may spell one pipeline differently."""
    table = exports[0].source.table
    rows = db.table(f"exported_{table}", f"FROM {union(exports)}")
    for kind in kinds:
        names.unify(rows, kind)
    return f"SELECT * EXCLUDE (file) FROM {without_repeats(db, table, rows, [export.label for export in exports])}"


def days_of(db: Database, inputs: Inputs, *tables: str) -> list[date]:
    """The days on which the tables' exports have rows."""
    days = []
    for table in tables:
        time = TABLES[table].time
        for export in inputs.of(table):
            days += db.values(f"SELECT DISTINCT {time}::DATE FROM {export.sql} WHERE {time} IS NOT NULL")
    return days


def local_days(db: Database, runs: Table, timezone: str) -> list[date]:
    """The days, in order, on which runs ended."""
    ends = to_local(db.array(f"SELECT {RUN_END} FROM {runs}"), timezone)
    return sorted(set(ends.astype("datetime64[D]").tolist()))


def last_observed(db: Database, runs: Table | None, snapshots: Table | None) -> datetime | None:
    times = ((runs, RUN_END), (snapshots, "observed_at"))
    ends = [db.values(f"SELECT max({time}) FROM {table}")[0] for table, time in times if table]
    return max(filter(None, ends), default=None)
