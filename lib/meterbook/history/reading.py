"""A history folder as exports, joined with fresh ones so that nothing counts twice."""

from collections.abc import Sequence
from dataclasses import replace

from meterbook.database import Database
from meterbook.history.backfill import Detail, backfill
from meterbook.history.bills import as_bills, rows_kept, settle_with_history
from meterbook.history.index import Index, Series, stored_source
from meterbook.history.zones import has_local_times, rezoned
from meterbook.model.parameters import Parameters
from meterbook.model.tables import TABLES
from meterbook.reading.accounting import PassedOver
from meterbook.reading.deliveries.delivery import fresh_deliveries
from meterbook.reading.deliveries.settling import bills_among, without_losses
from meterbook.reading.reductions import COMPANIONS, QUERY_KIND, query_texts, reduction, with_open_hours
from meterbook.reading.scan import Export
from meterbook.sources.source import Source

SIGNED_TAG = "nullif(concat_ws(' ', signature, tag), '') AS tag"
UNSURE = "for days that the history holds more of, in a summary without ids"


def with_history(db: Database, index: Index, fresh: Sequence[Export], parameters: Parameters) -> list[Export]:
    """What the history would hold if the fresh exports were collected. Stored exports come first."""
    deliveries = fresh_deliveries(db, bills_among(fresh))
    rivals = settle_with_history(db, index, deliveries)
    current = without_losses(db, fresh, deliveries)
    stored: list[Export] = []
    for series in index.series:
        source = stored_source(index, series)
        if series.table == "charges":
            rows = rows_kept(index, index.of(series), source, rivals)
            stored += as_bills(db, index.folder, source, rows, parameters.resource_patterns)
            continue
        own = [export for export in current if export.source.name == source.name and not export.is_empty]
        records, own = _stored_records(db, index, series, source, own, parameters.timezone)
        stored += records
        changed = {export.label: export for export in own}
        current = [changed.get(e.label, e) if e.source.name == source.name else e for e in current]
    stored = [replace(e, is_empty=not db.any(f"FROM {e.sql}"), why_empty="all in the exports") for e in stored]
    return stored + current


def _stored_records(
    db: Database, index: Index, series: Series, source: Source, fresh: list[Export], timezone: str
) -> tuple[list[Export], list[Export]]:
    """The stored exports of a series, and what still counts of the fresh ones. They are later joined as files are."""
    file, rows = str(index.folder / f"{series.source}.{series.table}"), index.rows(index.of(series))
    export = Export(file, file, source, rows)
    if series.table == TABLES[source.table].ids:
        return [], fresh
    if series.table == TABLES[source.table].sums:
        detail = Detail(Series(series.source, source.table), fresh, is_reduced=True)
        added = backfill(db, index, detail)
        summary = _summary(replace(export, sql=f"(FROM {rows} WHERE {added.still_counts})"))
        fresh = [replace(e, sql=f"(FROM {e.sql} line WHERE {added.is_new})") for e in fresh]
        if added.unsure_rows:
            fresh[-1] = replace(fresh[-1], passed_over=(*fresh[-1].passed_over, PassedOver(UNSURE, added.unsure_rows)))
        return [summary], fresh
    if series.table in COMPANIONS:
        rows = f"SELECT * REPLACE ({SIGNED_TAG}) FROM {rows}" if series.table == "queries" else f"FROM {rows}"
        lines = COMPANIONS[series.table](rows, source)
        return [replace(export, sql=f"({reduction(rows, source)})", lines=lines)], fresh
    if series.table == "metering":
        rows = with_open_hours(rows)
    if has_local_times(source):
        rows = f"(SELECT * EXCLUDE (timezone) FROM {rezoned(db, series.table, rows, [e.sql for e in fresh], timezone)})"
    return [replace(export, sql=rows)], fresh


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
        provider, project, NULL::VARCHAR AS region, priority, reservation, warehouse, size, created_at,
        hour AS started_at, NULL::TIMESTAMP AS finished_at, bytes, slot_ms, executions AS summed_executions,
        execution_ms AS summed_ms, most_bytes FROM ({rows}) day)"""
    return replace(export, sql=sql, lines=query_texts(rows, export.source))
