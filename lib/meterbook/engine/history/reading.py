"""A history folder as exports, joined with fresh ones so that nothing counts twice."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from meterbook.engine.database import Database
from meterbook.engine.history.bills import as_bills, settle
from meterbook.engine.history.identities import not_restated
from meterbook.engine.history.index import Index, Series
from meterbook.engine.history.summaries import DETAIL_OF, fuller_days
from meterbook.engine.reductions import COMPANIONS, QUERY_KIND, query_texts, reduction
from meterbook.engine.scan import Export, union
from meterbook.model.errors import InputError
from meterbook.sources import DOCUMENTS, SOURCES
from meterbook.sources.source import Source

SIGNED_TAG = "nullif(concat_ws(' ', signature, tag), '') AS tag"


def stored_source(index: Index, series: Series) -> Source:
    """Stored rows are canonical already, so the format's own conversions must not run again."""
    if not (source := (SOURCES | DOCUMENTS).get(series.source)):
        raise InputError(f"{index.folder} holds {series.source}, which this release cannot read. Upgrade Meterbook.")
    return replace(source, title=f"history of {source.title}", tags_json="tags", table_names=None)


def with_history(
    db: Database, index: Index, fresh: Sequence[Export], stated: Mapping[Path, str], patterns: Sequence[str]
) -> tuple[list[Export], dict[Path, str]]:
    """Stored exports come first, since a later file wins a tie."""
    stored: list[Export] = []
    current, kinds = list(fresh), dict(stated)
    for series in index.series:
        source, rows = stored_source(index, series), index.rows(index.of(series))
        rivals = [e for e in current if e.source.name == source.name and not e.is_empty]
        path = index.folder / f"{series.source}.{series.table}"
        export = Export(path, str(path), source, rows, False)
        if series.table == "charges":
            settled = settle(db, source.name, rows, rivals, stated)
            bills, views = as_bills(db, index.folder, source, settled.stored, patterns)
            stored, rivals, kinds = stored + bills, settled.fresh, kinds | views
        elif series.table in DETAIL_OF:
            export, rivals = _against_detail(db, _summary(export), rivals)
            stored.append(export)
        elif series.table in COMPANIONS:
            rows = f"SELECT * REPLACE ({SIGNED_TAG}) FROM {rows}" if series.table == "queries" else f"FROM {rows}"
            lines = COMPANIONS[series.table](rows, source)
            stored.append(replace(export, sql=f"({reduction(rows, source)})", lines=lines))
        else:
            stored.append(replace(export, sql=not_restated(series.table, rows, [e.sql for e in rivals])))
        changed = {e.label: e for e in rivals}
        current = [changed.get(e.label, e) if e.source.name == source.name else e for e in current]
    stored = [replace(e, is_empty=not db.rows(f"FROM {e.sql} LIMIT 1"), why_empty="all in the exports") for e in stored]
    return stored + current, kinds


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
