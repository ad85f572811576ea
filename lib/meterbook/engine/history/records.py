"""Adding records that have identities to a history: all but bills."""

from datetime import UTC, date, datetime, timedelta

from meterbook.engine.history.identities import canonical, each_once
from meterbook.engine.history.index import Part, Series
from meterbook.engine.history.query_texts import stored_queries
from meterbook.engine.history.revising import Change, month_of, revise
from meterbook.engine.history.store import Store
from meterbook.engine.history.summaries import SUMMARIES, fuller_days, query_days, slot_seconds
from meterbook.engine.scan import Export
from meterbook.model.tables import TIME_COLUMNS

DETAIL_DAYS = 35
# Accesses come last, since the summary of queries takes its tables from them.
DETAIL = ("queries", "slot_usage", "accesses")


class RecordCollection:
    """`outdated` names what the history holds more fully than the exports, and so kept."""

    def __init__(self, store: Store, fresh: dict[Series, list[Export]]) -> None:
        self.store, self.db, self.index, self.fresh = store, store.db, store.index, fresh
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
        extracts = [self.index.rows(parts)] if parts else []
        for number, export in enumerate(self.fresh.get(series, [])):
            if series.table == "queries":
                extracts.append(stored_queries(self.db, export, f"{series.source}_{number}"))
            else:
                extracts.append(canonical(series.table, export.sql))
        return each_once(self.db, series.table, extracts)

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
            old = f"(FROM {series.source} WHERE {is_old})"
            if series.table in SUMMARIES and self.db.rows(f"FROM {old} LIMIT 1"):
                self._add_summary(series, query_days(old, accesses) if series.table == "queries" else slot_seconds(old))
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

    def _add_summary(self, detail: Series, rows: str) -> None:
        series = Series(detail.source, SUMMARIES[detail.table].table)
        self.db.run(f"CREATE OR REPLACE TABLE summary AS FROM {rows}")
        rows = "summary"
        if parts := self.index.of(series):
            stored = self.index.rows(parts)
            old_kept, new_kept = fuller_days(self.db, detail.table, stored, rows)
            rows = f"(FROM {stored} WHERE {old_kept} UNION ALL BY NAME FROM summary WHERE {new_kept})"
            self.outdated += [f"{series.source} {series.table}"] * (new_kept != "true")
        self._revise(series, parts, rows)
