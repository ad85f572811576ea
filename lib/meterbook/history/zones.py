"""Stored records whose local times were read in another time zone than the exports' now are."""

from collections.abc import Sequence

from meterbook.database import Database, literal
from meterbook.model.tables import TABLES
from meterbook.reading.scan import stacked
from meterbook.sources.source import Source


def has_local_times(source: Source) -> bool:
    return any(field.kind == "local" for field in source.fields.values())


def rezoned(db: Database, table: str, stored: str, fresh: Sequence[str], timezone: str) -> str:
    """SQL for the stored rows, moved to `timezone` wherever the fresh ones show that they were read in another.

    A subject's rows move if more of them match fresh rows by the clock on the wall than by UTC. Times that state
    their offset match by UTC, and stay. Format version 1 noted no zone, and is taken to be in the default, UTC.
    """
    rows = f"(FROM {stored} UNION ALL BY NAME SELECT NULL::VARCHAR AS timezone WHERE false)"
    if not fresh:
        return rows
    clock, was, now = TABLES[table].wall_clock, "coalesce(timezone, 'UTC')", literal(timezone)
    assert clock, "A format with local times needs a table that describes its wall clock."

    def moved(time: str) -> str:
        return f"timezone({now}, timezone({was}, {time}::TIMESTAMPTZ))::TIMESTAMP"

    def matches(time: str, ends: str) -> str:
        return f"""count(*) FILTER (EXISTS (FROM fresh WHERE fresh.name = old.name AND fresh.starts = old.{time}
            AND coalesce(fresh.ends = old.{ends}, true)))"""

    facts = f"hash({clock.subject}, {clock.label}) AS name, {clock.time} AS starts, {clock.ends} AS ends"
    group = f"hash({clock.subject}, {was})"
    groups = db.values(f"""WITH fresh AS (SELECT {facts} FROM {stacked(fresh)}),
        old AS (SELECT {group} AS subject, {facts}, {moved(clock.time)} AS moved_starts,
            {moved(clock.ends)} AS moved_ends FROM {rows} WHERE {was} <> {now})
        SELECT subject FROM old GROUP BY subject
        HAVING {matches("moved_starts", "moved_ends")} > {matches("starts", "ends")}""")
    if groups:
        is_moved = f"{group} IN ({', '.join(f'{number}::UBIGINT' for number in groups)})"
        times = ", ".join(f"{moved(name)} AS {name}" for name in TABLES[table].columns_of("TIMESTAMP"))
        rows = f"""(FROM {rows} WHERE NOT {is_moved}
            UNION ALL SELECT * REPLACE ({times}, {now} AS timezone) FROM {rows} WHERE {is_moved})"""
    return _without_shifted_runs(rows, stacked(fresh)) if table == "runs" else rows


def _without_shifted_runs(stored: str, fresh: str) -> str:
    """SQL for the stored runs, less those of an unknown zone whose id, result and length a fresh one has."""
    return f"""(FROM {stored} old WHERE timezone IS NOT NULL OR NOT EXISTS (
        FROM {fresh} fresh WHERE lower(fresh.pipeline) = lower(old.pipeline) AND fresh.run_id = old.run_id
            AND fresh.status = old.status AND fresh.finished_at <> old.finished_at
            AND epoch(fresh.finished_at - old.finished_at) % 900 = 0
            AND fresh.finished_at - fresh.started_at IS NOT DISTINCT FROM old.finished_at - old.started_at))"""
