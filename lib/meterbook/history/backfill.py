"""What detail adds to days that the history holds as a summary. Reports and `collect` both ask here."""

from collections.abc import Sequence
from dataclasses import dataclass

from meterbook.database import Database
from meterbook.history.index import Index, Series
from meterbook.model.errors import InputError
from meterbook.model.tables import TABLES
from meterbook.reading.records import conflict, identity_of
from meterbook.reading.scan import Export, union

# What a summary of format version 1, which has no ids, can be compared by. It reads alike on detail.
GROUPS = {
    # Those summaries lack Snowflake's database, which detail has as its project.
    "queries": "hash(created_at::DATE, if(provider = 'Snowflake', NULL, project), warehouse)",
    "slot_usage": "hash(second, reservation)",
}


@dataclass(frozen=True)
class Backfill:
    """SQL conditions: `is_new` for detail named `line`, and `still_counts` for the summary's rows.

    `unsure_rows` of the detail are left out because a summary without ids holds more.
    """

    is_new: str = "true"
    still_counts: str = "true"
    unsure_rows: int = 0


@dataclass(frozen=True)
class Detail:
    """Extracts of queries or of a timeline, either as reports reduce them or as canonical rows."""

    series: Series
    exports: Sequence[Export]
    is_reduced: bool

    @property
    def rows(self) -> str:
        return union(self.exports)

    @property
    def key(self) -> str:
        if self.series.table == "queries":
            return "line.id" if self.is_reduced else "hash(line.id)"
        return "line.job" if self.is_reduced else "hash(line.project, line.job)"


def backfill(db: Database, index: Index, detail: Detail) -> Backfill:
    """What the detail adds. Its SQL names no table of `db`, since a report's inputs outlive their database."""
    table, sums = detail.series.table, detail.series.sums
    if not detail.exports or not index.of(sums):
        return Backfill()
    months = db.values(f"SELECT DISTINCT date_trunc('month', {TABLES[table].time}) FROM {detail.rows}")
    shared = {f"{month:%Y-%m}" for month in months} & {part.month for part in index.of(sums)}
    if not shared:
        return Backfill()
    is_new = "true"
    if parts := [part for part in index.of(detail.series.ids) if part.month in shared]:
        known = index.rows(parts)
        is_new = f"NOT EXISTS (FROM {known} known WHERE {_is_same(detail)})"
        if table == "queries":
            _refuse_conflicts(db, detail, known, str(index.folder))
    unnamed = f"(FROM {index.rows(index.of(sums))} WHERE has_ids IS NULL)"
    if not db.any(f"FROM {unnamed}"):
        return Backfill(is_new)
    return _against_totals(db, detail, unnamed, is_new, str(index.folder))


def _is_same(detail: Detail) -> str:
    if detail.series.table == "queries":
        return f"""hash(known.id) = {detail.key} AND coalesce(known.project = line.project, true)
            AND coalesce(known.region = line.region, true)
            AND (line.provider <> 'BigQuery' OR known.created_at = date_trunc('minute', line.created_at))"""
    return f"""hash(known.project, known.job) = {detail.key} AND line.second BETWEEN known.second AND known.last_second
        AND coalesce(nullif(known.reservation, 'reservation') = nullif(line.reservation, 'reservation'), true)"""


def _refuse_conflicts(db: Database, detail: Detail, known: str, history: str) -> None:
    identity = identity_of("queries")
    for title, file, fresh, stored in db.rows(f"""SELECT title, file, line.bytes, min(known.bytes)
        FROM (SELECT *, {identity.title} AS title FROM {detail.rows} WHERE provider = 'BigQuery') line
        JOIN {known} known ON {_is_same(detail)}
        GROUP BY title, file, line.id, line.bytes HAVING bool_and(known.bytes <> line.bytes) ORDER BY ALL LIMIT 1"""):
        raise conflict(identity, title, "bytes", (detail.exports[file].label, fresh), (history, stored))


def _against_totals(db: Database, detail: Detail, summary: str, is_new: str, history: str) -> Backfill:
    """The backfill of a summary without ids.

    Detail takes a group's place if it has the same totals, or more and surely all of the group.
    """
    table = detail.series.table
    group, time = GROUPS[table], TABLES[table].time
    if table == "queries":
        is_counted = "NOT is_script" if detail.is_reduced else "statement IS DISTINCT FROM 'SCRIPT'"
        count, summed, amount, once = "count(*)", "sum(executions)", "bytes", f"{detail.key}, project, region"
        more = ">"
        # The extracts reach from the day's first hour to its last.
        is_whole = f"""(SELECT min(created_at) FROM {detail.rows}) < old.moment + INTERVAL 1 HOUR
            AND (SELECT max(created_at) FROM {detail.rows}) >= old.moment + INTERVAL 23 HOUR"""
    else:
        is_counted, amount, once = "true", "slot_ms", f"{detail.key}, second"
        count, summed = "count(*) FILTER (running OR slot_ms > 0)", "sum(jobs)"
        more = ">="  # The last second's jobs may have worked on.
        is_whole = f"old.moment = (SELECT max(second) FROM {summary})"
    judged = f"""(SELECT key, old.moment, file, lines, new.count, old.count AS old_count,
            new.count < old.count AND new.amount <= old.amount AS is_less,
            (new.count, new.amount) = (old.count, old.amount)
                OR new.count {more} old.count AND new.amount >= old.amount AND {is_whole} AS replaces
        FROM (SELECT {group} AS key, min({time}) AS moment, {summed} AS count, coalesce(sum({amount}), 0) AS amount
              FROM {summary} GROUP BY 1) old
        JOIN (SELECT {group} AS key, max(file) AS file, count(*) AS lines, {count} AS count,
                  coalesce(sum({amount}), 0) AS amount
              FROM (SELECT DISTINCT ON ({once}, {group}) * FROM {detail.rows} line WHERE {is_counted} AND {is_new})
              GROUP BY 1) new USING (key))"""
    undecided = f"SELECT moment, file, count, old_count FROM {judged} WHERE NOT is_less AND NOT replaces"
    for moment, file, fresh, stored in db.rows(f"{undecided} ORDER BY ALL LIMIT 1"):
        label = detail.exports[file].label
        way_out = "Export that whole day from every region," if table == "queries" else "Use a new history,"
        raise InputError(
            f"{label} has {fresh:,} jobs for {moment:%Y-%m-%d}, where {history} has other totals from "
            f"{stored:,}. An earlier release summarised those without their ids, so nothing tells which are the same. "
            f"{way_out} or leave the day out."
        )
    [(groups, unsure)] = db.rows(f"SELECT count(*), coalesce(sum(lines) FILTER (is_less), 0) FROM {judged}")
    if not groups:
        return Backfill(is_new)
    return Backfill(
        is_new=f"{is_new} AND {group} NOT IN (SELECT key FROM {judged} WHERE is_less)",
        still_counts=f"(has_ids IS NOT NULL OR {group} NOT IN (SELECT key FROM {judged} WHERE replaces))",
        unsure_rows=unsure,
    )
