"""Stored records whose local times were read in another time zone than the exports' now are."""

from collections.abc import Sequence
from dataclasses import dataclass

from meterbook.database import Database, literal
from meterbook.model.tables import TABLES
from meterbook.reading.records import stacked
from meterbook.sources.source import Source


@dataclass(frozen=True)
class Clocked:
    """SQL for what a row is about, and for what else a row and its repeat share: a time, and an end if known."""

    subject: str
    time: str
    ends: str = "NULL::TIMESTAMP"
    label: str = "''"


CLOCKED = {
    "runs": Clocked("lower(pipeline)", "coalesce(started_at, finished_at, scheduled_at)", "finished_at", "run_id"),
    "snapshots": Clocked("table_name", "observed_at", label="metric, row_count, value"),
    "reads": Clocked("table_name", "read_at"),
    "alerts": Clocked("rule", "fired_at"),
}


def has_local_times(source: Source) -> bool:
    return source.table in CLOCKED and any(field.kind == "local" for field in source.fields.values())


def rezoned(db: Database, table: str, stored: str, fresh: Sequence[str], timezone: str) -> str:
    """SQL for the stored rows, moved to `timezone` wherever the fresh ones show that they were read in another.

    A subject's rows move if more of them match fresh rows by the clock on the wall than by UTC. Times that state
    their offset match by UTC, and stay. Format version 1 noted no zone, and is taken to be in the default, UTC.
    """
    rows = f"(FROM {stored} UNION ALL BY NAME SELECT NULL::VARCHAR AS timezone WHERE false)"
    if not fresh:
        return rows
    clocked, was, now = CLOCKED[table], "coalesce(timezone, 'UTC')", literal(timezone)

    def moved(time: str) -> str:
        return f"timezone({now}, timezone({was}, {time}::TIMESTAMPTZ))::TIMESTAMP"

    def matches(time: str, ends: str) -> str:
        return f"""count(*) FILTER (EXISTS (FROM fresh WHERE fresh.name = old.name AND fresh.starts = old.{time}
            AND coalesce(fresh.ends = old.{ends}, true)))"""

    facts = f"hash({clocked.subject}, {clocked.label}) AS name, {clocked.time} AS starts, {clocked.ends} AS ends"
    group = f"hash({clocked.subject}, {was})"
    groups = db.values(f"""WITH fresh AS (SELECT {facts} FROM {stacked(fresh)}),
        old AS (SELECT {group} AS subject, {facts}, {moved(clocked.time)} AS moved_starts,
            {moved(clocked.ends)} AS moved_ends FROM {rows} WHERE {was} <> {now})
        SELECT subject FROM old GROUP BY subject
        HAVING {matches("moved_starts", "moved_ends")} > {matches("starts", "ends")}""")
    if groups:
        is_moved = f"{group} IN ({', '.join(f'{number}::UBIGINT' for number in groups)})"
        times = ", ".join(f"{moved(name)} AS {name}" for name, kind in TABLES[table].items() if kind == "TIMESTAMP")
        rows = f"""(FROM {rows} WHERE NOT {is_moved}
            UNION ALL SELECT * REPLACE ({times}, {now} AS timezone) FROM {rows} WHERE {is_moved})"""
    return _without_shifted_runs(rows, stacked(fresh)) if table == "runs" else rows


def _without_shifted_runs(stored: str, fresh: str) -> str:
    """A run from an unknown zone is no further attempt where a fresh one has its id, result and length."""
    return f"""(FROM {stored} old WHERE timezone IS NOT NULL OR NOT EXISTS (
        FROM {fresh} fresh WHERE lower(fresh.pipeline) = lower(old.pipeline) AND fresh.run_id = old.run_id
            AND fresh.status = old.status AND fresh.finished_at <> old.finished_at
            AND epoch(fresh.finished_at - old.finished_at) % 900 = 0
            AND fresh.finished_at - fresh.started_at IS NOT DISTINCT FROM old.finished_at - old.started_at))"""
