"""Adding exports to a history folder."""

from contextlib import nullcontext
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, timedelta
from pathlib import Path

import duckdb

from meterbook.engine.activity import refuse_backwards_runs
from meterbook.engine.azure_pairs import kinds_of
from meterbook.engine.buckets import is_bucket, located
from meterbook.engine.charges import paired_once
from meterbook.engine.database import Database
from meterbook.engine.history.bills import as_bills, settle, stored_form
from meterbook.engine.history.identities import canonical, each_once
from meterbook.engine.history.in_bucket import working_copy
from meterbook.engine.history.index import Part, Series
from meterbook.engine.history.query_texts import stored_queries
from meterbook.engine.history.reading import stored_source
from meterbook.engine.history.revising import Change, month_of, revise
from meterbook.engine.history.store import Store, opened
from meterbook.engine.history.summaries import SUMMARIES, fuller_days, query_days, slot_seconds
from meterbook.engine.inputs import Inputs, scan_exports
from meterbook.engine.scan import Export
from meterbook.model.errors import MeterbookError
from meterbook.model.parameters import Parameters
from meterbook.model.progress import Progress
from meterbook.model.tables import TIME_COLUMNS

DETAIL_DAYS = 35
# Accesses come last, since the summary of queries takes its tables from them.
DETAIL = ("queries", "slot_usage", "accesses")


@dataclass
class Collected:
    """`outdated` names what the history holds more fully than the exports, and so kept."""

    changes: list[Change] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)


def collect(parameters: Parameters, history: str | Path, progress: Progress = lambda _: None) -> Collected:
    folder, db = located(history), Database()
    try:
        inputs = scan_exports(db, parameters, progress, keep_lines=True, keep_detail=True).checked()
        if runs := inputs.of("runs"):
            refuse_backwards_runs(db, runs)
        paired_once(db, inputs.of("charges"), inputs.kinds)
        progress(f"Updating {folder}")
        copy = working_copy(str(history).rstrip("/")) if is_bucket(history) else nullcontext(folder)
        with copy as here, opened(db, here) as store:
            collected = Collection(store, inputs).run()
            store.commit()
        return collected
    except (OSError, duckdb.IOException) as error:
        raise MeterbookError(
            f"{folder} could not be updated ({str(error).splitlines()[0]}). Nothing in it is lost. "
            "Check the disk's space and permissions, and collect again."
        ) from None
    finally:
        db.close()


class Collection:
    def __init__(self, store: Store, inputs: Inputs) -> None:
        self.store, self.db, self.index, self.kinds = store, store.db, store.index, inputs.kinds
        self.collected = Collected()
        self.fresh: dict[Series, list[Export]] = {}
        for export in inputs.exports:
            if not export.is_empty:
                self.fresh.setdefault(Series(export.source.name, export.source.table), []).append(export)

    def run(self) -> Collected:
        for series in sorted(self.fresh):
            if series.table == "charges":
                self._add_bills(series)
            elif series.table not in DETAIL:
                parts = self.index.of(series)
                self._revise(series, parts, self._merged(series, parts))
        if any(series.table == "charges" for series in self.fresh):
            self._refuse_overlaps()
        self._add_detail()
        return self.collected

    def _revise(self, series: Series, before: list[Part], rows: str) -> None:
        self.db.run(f"CREATE OR REPLACE TABLE revised AS FROM {rows}")
        self.collected.changes += revise(self.store, series, before, "revised")

    def _merged(self, series: Series, parts: list[Part]) -> str:
        extracts = [self.index.rows(parts)] if parts else []
        for number, export in enumerate(self.fresh.get(series, [])):
            if series.table == "queries":
                extracts.append(stored_queries(self.db, export, f"{series.source}_{number}"))
            else:
                extracts.append(canonical(series.table, export.sql))
        return each_once(self.db, series.table, extracts)

    def _add_bills(self, series: Series) -> None:
        db, fresh, rows = self.db, self.fresh[series], []
        kinds = kinds_of(db, fresh, self.kinds)
        months = self._fresh_months(series)
        if before := [part for part in self.index.of(series) if part.month in months]:
            settled = settle(db, series.source, self.index.rows(before), fresh, self.kinds)
            rows, fresh = settled.stored, settled.fresh
            self.collected.outdated += [f"{series.source} {month}" for month in settled.outdated]
        rows += [stored_form(db, bill, kinds.get(bill.label)) for bill in fresh if not bill.is_empty]
        self._revise(series, before, f"({' UNION ALL BY NAME '.join(rows)})")

    def _refuse_overlaps(self) -> None:
        """The same spend in two formats would make every later report fail."""
        months = {change.month for change in self.collected.changes if change.series.table == "charges"}
        bills: list[Export] = []
        kinds: dict[Path, str] = {}
        for series in self.index.series:
            if series.table == "charges" and (parts := [p for p in self.index.of(series) if p.month in months]):
                source = stored_source(self.index, series)
                found, views = as_bills(self.db, self.index.folder, source, [self.index.rows(parts)], ())
                bills, kinds = bills + found, kinds | views
        paired_once(self.db, bills, kinds)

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
            self.collected.changes += revise(self.store, series, parts, f"(FROM {series.source} WHERE NOT {is_old})")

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
            self.collected.outdated += [f"{series.source} {series.table}"] * (new_kept != "true")
        self._revise(series, parts, rows)
