"""Adding exports to a history folder."""

from contextlib import nullcontext
from dataclasses import dataclass, field
from pathlib import Path

import duckdb

from meterbook.engine.activity import refuse_backwards_runs
from meterbook.engine.azure_pairs import kinds_of
from meterbook.engine.buckets import is_bucket, located
from meterbook.engine.charges import paired_once
from meterbook.engine.database import Database
from meterbook.engine.history.bills import as_bills, settle, stored_form
from meterbook.engine.history.in_bucket import working_copy
from meterbook.engine.history.index import Part, Series
from meterbook.engine.history.reading import stored_source
from meterbook.engine.history.records import RecordCollection
from meterbook.engine.history.revising import Change, month_of, revise
from meterbook.engine.history.store import Store, opened
from meterbook.engine.inputs import Inputs, scan_exports
from meterbook.engine.scan import Export
from meterbook.model.errors import MeterbookError
from meterbook.model.parameters import Parameters
from meterbook.model.progress import Progress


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
        if any(series.table == "charges" for series in self.fresh):
            self._refuse_overlaps()
        records = RecordCollection(self.store, {s: e for s, e in self.fresh.items() if s.table != "charges"})
        records.run()
        self.collected.changes += records.changes
        self.collected.outdated += records.outdated
        return self.collected

    def _revise(self, series: Series, before: list[Part], rows: str) -> None:
        self.db.run(f"CREATE OR REPLACE TABLE revised AS FROM {rows}")
        self.collected.changes += revise(self.store, series, before, "revised")

    def _add_bills(self, series: Series) -> None:
        db, fresh, rows = self.db, self.fresh[series], []
        kinds = kinds_of(db, fresh, self.kinds)
        months = {m for e in fresh for m in db.values(f"SELECT DISTINCT {month_of(series.table)} FROM {e.sql}")}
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
