"""Adding records that have identities to a history: all but bills."""

from datetime import UTC, date, datetime, timedelta

from meterbook.database import literal, typed_columns
from meterbook.history.backfill import Detail, backfill, summary_rows
from meterbook.history.index import Part, Series
from meterbook.history.query_texts import stored_queries
from meterbook.history.revising import Change, month_of, revise
from meterbook.history.store import Store
from meterbook.history.summaries import IDS, SUMS, added_up, identities, query_days, slot_seconds
from meterbook.history.zones import has_local_times, rezoned
from meterbook.model.tables import TIME_COLUMNS
from meterbook.reading.records import stacked, without_repeats
from meterbook.reading.reductions import with_open_hours
from meterbook.reading.scan import Export

DETAIL_DAYS = 35
# Accesses come last, since the summary of queries takes its tables from them.
DETAIL = ("queries", "slot_usage", "accesses")


class RecordCollection:
    """`outdated` names what the history holds more fully than the exports, and so kept."""

    def __init__(self, store: Store, fresh: dict[Series, list[Export]], timezone: str) -> None:
        self.store, self.db, self.index, self.fresh = store, store.db, store.index, fresh
        self.timezone = timezone
        self.changes: list[Change] = []
        self.outdated: list[str] = []

    def run(self) -> None:
        for series in sorted(self.fresh):
            if series.table not in DETAIL:
                parts = self.index.of(series)
                self._revise(series, parts, self._merged(series, parts))
        self._add_detail()

    def _revise(self, series: Series, before: list[Part], rows: str) -> None:
        self.db.run(f"CREATE OR REPLACE TABLE revised AS FROM {rows}")
        self.changes += revise(self.store, series, before, "revised")

    def _merged(self, series: Series, parts: list[Part]) -> str:
        """SQL for the stored and the fresh records, each once."""
        exports = self.fresh.get(series, [])
        extracts = [self._to_store(series, export, number) for number, export in enumerate(exports)]
        labels = [export.label for export in exports]
        if parts:
            stored = self.index.rows(parts)
            if series.table == "metering":
                stored = with_open_hours(stored)
            if exports and has_local_times(exports[0].source):
                stored = rezoned(self.db, series.table, stored, extracts, self.timezone)
            extracts, labels = [stored, *extracts], [str(self.index.folder), *labels]
        return f"(SELECT * EXCLUDE (file) FROM {without_repeats(self.db, series.table, stacked(extracts), labels)})"

    def _to_store(self, series: Series, export: Export, number: int) -> str:
        if series.table == "queries":
            return stored_queries(self.db, export, f"{series.source}_{number}")
        columns = [typed_columns(series.table)]
        if series.table == "metering":
            columns.append("is_open")
        if has_local_times(export.source):
            columns.append(f"{literal(self.timezone)} AS timezone")
        return f"(SELECT {', '.join(columns)} FROM {export.sql})"

    def _add_detail(self) -> None:
        every = [s for table in DETAIL for s in sorted({*self.fresh, *self.index.series}) if s.table == table]
        if not self.fresh.keys() & set(every):
            return
        accesses = "(SELECT '' AS id, '' AS tables, '' AS written WHERE false)"
        cutoff, touched = self._cutoff(every), {}
        for series in every:
            # A month that gets nothing new, and is not due to be summarised, is not even read.
            months = self._fresh_months(series)
            parts = [p for p in self.index.of(series) if p.month < f"{cutoff:%Y-%m}" or p.month in months]
            if parts or series in self.fresh:
                self.db.run(f"CREATE TABLE {series.source} AS FROM {self._merged(series, parts)}")
                touched[series], accesses = parts, series.source if series.table == "accesses" else accesses
        for series, parts in touched.items():
            is_old = f"{TIME_COLUMNS[series.table]} < DATE '{cutoff}'"
            if series.table in SUMS:
                self._summarise(series, is_old, accesses)
            self.changes += revise(self.store, series, parts, f"(FROM {series.source} WHERE NOT {is_old})")

    def _cutoff(self, every: list[Series]) -> date:
        """The day before which detail is summarised."""
        ends: list[date] = []
        for series in every:
            stored = [self.index.rows([part]) for part in self.index.of(series)]
            for rows in stored + [export.sql for export in self.fresh.get(series, [])]:
                ends += self.db.values(f"SELECT max({TIME_COLUMNS[series.table]})::DATE FROM {rows}")
        # One row with a wrong year must not age all the rest.
        return (min(max(ends), datetime.now(UTC).date()) - timedelta(DETAIL_DAYS)).replace(day=1)

    def _fresh_months(self, series: Series) -> set[str]:
        months = [f"SELECT DISTINCT {month_of(series.table)} FROM {e.sql}" for e in self.fresh.get(series, [])]
        return {month for query in months for month in self.db.values(query)}

    def _summarise(self, series: Series, is_old: str, accesses: str) -> None:
        """Adds the old rows of the series' table to its summary, unless they are in it already."""
        db, table, exports = self.db, series.table, self.fresh.get(series, [])
        sums, ids = Series(series.source, SUMS[table]), Series(series.source, IDS[table])
        added = backfill(db, self.index, Detail(series, [e.sql for e in exports], [e.label for e in exports], False))
        if added.unsure_rows:
            self.outdated.append(f"{sums.source} {sums.table}")
        db.run(f"CREATE OR REPLACE TABLE aged AS FROM {series.source} line WHERE {is_old} AND {added.is_new}")
        if not db.rows("FROM aged LIMIT 1"):
            return
        rows = query_days("aged", accesses) if table == "queries" else slot_seconds("aged")
        if parts := self.index.of(sums):
            rows = added_up(db, table, f"(FROM {summary_rows(self.index, sums)} WHERE {added.still_counts})", rows)
        self._revise(sums, parts, rows)
        rows, months = identities(table, "aged"), db.values(f"SELECT DISTINCT {month_of(table)} FROM aged")
        if parts := [part for part in self.index.of(ids) if part.month in months]:
            rows = f"(FROM {rows} UNION ALL BY NAME FROM {self.index.rows(parts)})"
        self._revise(ids, parts, rows)
