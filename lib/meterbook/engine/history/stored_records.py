"""A history's records as exports, joined with fresh ones so that none counts twice."""

from dataclasses import replace

from meterbook.engine.database import Database
from meterbook.engine.history.identities import not_restated
from meterbook.engine.history.index import Index, Series
from meterbook.engine.history.summaries import DETAIL_OF, fuller_days
from meterbook.engine.reductions import COMPANIONS, IS_OPEN, QUERY_KIND, query_texts, reduction
from meterbook.engine.scan import Export, union
from meterbook.sources.source import Source

SIGNED_TAG = "nullif(concat_ws(' ', signature, tag), '') AS tag"


def stored_records(
    db: Database, index: Index, series: Series, source: Source, fresh: list[Export]
) -> tuple[list[Export], list[Export]]:
    """The stored exports of a series, and what still counts of the fresh ones of its format."""
    path, rows = index.folder / f"{series.source}.{series.table}", index.rows(index.of(series))
    export = Export(path, str(path), source, rows, False)
    if series.table in DETAIL_OF:
        export, fresh = _against_detail(db, _summary(export), fresh)
        return [export], fresh
    if series.table in COMPANIONS:
        rows = f"SELECT * REPLACE ({SIGNED_TAG}) FROM {rows}" if series.table == "queries" else f"FROM {rows}"
        lines = COMPANIONS[series.table](rows, source)
        return [replace(export, sql=f"({reduction(rows, source)})", lines=lines)], fresh
    if series.table == "metering":
        rows = f"(SELECT *, {IS_OPEN} AS is_open FROM {rows})"
    return [replace(export, sql=not_restated(series.table, rows, [e.sql for e in fresh]))], fresh


def _summary(export: Export) -> Export:
    """Summary rows in the shape of a reduction, each standing for many."""
    if export.source.table == "slot_usage":
        job = "hash(reservation, date_trunc('minute', second)) AS job"
        sql = f"""(SELECT {job}, reservation, second, slot_ms, NULL::DOUBLE AS runnable, jobs > 0 AS running,
            jobs AS summed_jobs FROM {export.sql})"""
        unknown = ", ".join(f"NULL::VARCHAR AS {c}" for c in ("project", "account", "tag", "priority", "statement"))
        lines = f"SELECT DISTINCT {job}, {unknown}, NULL::TIMESTAMP AS created_at, NULL::DOUBLE AS bytes FROM "
        return replace(export, sql=sql, lines=lines + export.sql)
    rows = f"SELECT *, signature AS tag FROM {export.sql}"
    sql = f"""(SELECT hash(day) AS id, NULL::UBIGINT AS parent, hash({QUERY_KIND}) AS kind, false AS is_script,
        provider, project, priority, reservation, warehouse, size, created_at, hour AS started_at,
        NULL::TIMESTAMP AS finished_at, bytes, slot_ms, executions AS summed_executions, execution_ms AS summed_ms,
        most_bytes FROM ({rows}) day)"""
    return replace(export, sql=sql, lines=query_texts(rows, export.source))


def _against_detail(db: Database, summary: Export, fresh: list[Export]) -> tuple[Export, list[Export]]:
    if not fresh:
        return summary, fresh
    table = summary.source.table
    if table == "queries":
        old = f"(SELECT *, summed_executions AS executions FROM {summary.sql})"
        new = f"(SELECT DISTINCT id, created_at, project, 1 AS executions FROM {union(fresh)} WHERE NOT is_script)"
    else:
        old, new = summary.sql, f"(SELECT DISTINCT ON (job, second) * FROM {union(fresh)})"
    old_kept, new_kept = fuller_days(db, table, old, new)
    return (
        replace(summary, sql=f"(FROM {summary.sql} WHERE {old_kept})"),
        [replace(export, sql=f"(FROM {export.sql} WHERE {new_kept})") for export in fresh],
    )
