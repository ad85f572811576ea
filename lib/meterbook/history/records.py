"""Adding records that have identities to a history: all but bills."""

from collections.abc import Mapping, Sequence
from datetime import UTC, date, datetime, timedelta

from meterbook.database import Database, Table, literal, typed_columns
from meterbook.history.backfill import Backfill, Detail, backfill
from meterbook.history.index import Part, Series
from meterbook.history.query_texts import stored_queries
from meterbook.history.store import Change, Store, month_of
from meterbook.history.summaries import added_up, identities, query_days, slot_seconds
from meterbook.history.zones import has_local_times, rezoned
from meterbook.model.tables import TABLES
from meterbook.reading.records import without_repeats
from meterbook.reading.reductions import with_open_hours
from meterbook.reading.scan import Export, stacked

DETAIL_DAYS = 35
DETAIL = [name for name, spec in TABLES.items() if spec.is_detail]
NO_ACCESSES = "(SELECT '' AS id, '' AS tables, '' AS written WHERE false)"
Fresh = Mapping[Series, Sequence[Export]]


def add_records(store: Store, fresh: Fresh, timezone: str) -> list[Change]:
    """Adds the records of the tables that are kept for good."""
    changes = []
    for series in sorted(fresh):
        if series.table not in DETAIL:
            parts = store.index.of(series)
            changes += store.revise(series, parts, _merged(store, series, parts, fresh[series], timezone))
    return changes


def add_detail(store: Store, fresh: Fresh, timezone: str) -> tuple[list[Change], list[Series]]:
    """Adds queries and timelines, and summarises the old ones.

    Gives the changes, and the summaries that stayed as they were where they hold more than the exports.
    """
    db, index = store.db, store.index
    every = [series for series in sorted({*fresh, *index.series}) if series.table in DETAIL]
    if not fresh.keys() & set(every):
        return [], []
    cutoff = _cutoff(store, every, fresh)
    touched: dict[Series, tuple[list[Part], Table]] = {}
    for series in every:
        exports = fresh.get(series, [])
        # A month that gets nothing new, and is not due to be summarised, is not even read.
        months = {month for export in exports for month in _months(db, series, export.sql)}
        parts = [part for part in index.of(series) if part.month < f"{cutoff:%Y-%m}" or part.month in months]
        if parts or exports:
            touched[series] = parts, _merged(store, series, parts, exports, timezone)
    accesses = next((rows for series, (_, rows) in touched.items() if series.table == "accesses"), NO_ACCESSES)
    changes, outdated = [], []
    for series, (parts, rows) in touched.items():
        is_old = f"{TABLES[series.table].time} < DATE '{cutoff}'"
        if TABLES[series.table].sums:
            added = backfill(db, index, Detail(series, fresh.get(series, []), is_reduced=False))
            if added.unsure_rows:
                outdated.append(series.sums)
            aged = db.table("aged", f"FROM {rows} line WHERE {is_old} AND {added.is_new}")
            changes += _summarise(store, series, aged, added, accesses)
        changes += store.revise(series, parts, db.view("recent", f"FROM {rows} WHERE NOT {is_old}"))
    return changes, outdated


def _merged(store: Store, series: Series, parts: list[Part], exports: Sequence[Export], timezone: str) -> Table:
    """The stored and the fresh records, each once."""
    db = store.db
    extracts = [_stored_form(db, export, timezone) for export in exports]
    labels = [export.label for export in exports]
    if parts:
        stored = store.index.rows(parts)
        if series.table == "metering":
            stored = with_open_hours(stored)
        if exports and has_local_times(exports[0].source):
            stored = rezoned(db, series.table, stored, extracts, timezone)
        extracts, labels = [stored, *extracts], [str(store.index.folder), *labels]
    records = without_repeats(db, series.table, stacked(extracts), labels)
    return db.table("merged", f"SELECT * EXCLUDE (file) FROM {records}")


def _stored_form(db: Database, export: Export, timezone: str) -> str:
    table = export.source.table
    if table == "queries":
        return stored_queries(db, export)
    columns = [typed_columns(table), *TABLES[table].stored_columns]
    if has_local_times(export.source):
        columns.append(f"{literal(timezone)} AS timezone")
    return f"(SELECT {', '.join(columns)} FROM {export.sql})"


def _cutoff(store: Store, every: Sequence[Series], fresh: Fresh) -> date:
    """The day before which detail is summarised."""
    ends: list[date] = []
    for series in every:
        stored = [store.index.rows([part]) for part in store.index.of(series)]
        for rows in stored + [export.sql for export in fresh.get(series, [])]:
            ends += store.db.values(f"SELECT max({TABLES[series.table].time})::DATE FROM {rows}")
    # One row with a wrong year must not age all the rest.
    return (min(max(ends), datetime.now(UTC).date()) - timedelta(DETAIL_DAYS)).replace(day=1)


def _months(db: Database, series: Series, rows: str) -> list[str]:
    return db.values(f"SELECT DISTINCT {month_of(series.table)} FROM {rows}")


def _summarise(store: Store, series: Series, aged: Table, added: Backfill, accesses: str) -> list[Change]:
    """Adds detail to the series' sums, and to the identities beside them."""
    db, index = store.db, store.index
    if not (months := _months(db, series, aged)):
        return []
    sums = query_days(aged, accesses) if series.table == "queries" else slot_seconds(aged)
    if parts := index.of(series.sums):
        sums = added_up(db, series.table, f"(FROM {index.rows(parts)} WHERE {added.still_counts})", sums)
    changes = store.revise(series.sums, parts, db.table("sums", f"FROM {sums}"))
    ids = f"FROM {identities(series.table, aged)}"
    if parts := [part for part in index.of(series.ids) if part.month in months]:
        ids += f" UNION ALL BY NAME FROM {index.rows(parts)}"
    return changes + store.revise(series.ids, parts, db.table("ids", ids))
