"""Adding exports to a history folder, and taking them out again."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path

import duckdb

from meterbook.database import Database
from meterbook.history.bills import as_bills, ids_of, rows_kept, settle_with_history, stored_form
from meterbook.history.in_bucket import working_copy
from meterbook.history.index import Series, stored_source
from meterbook.history.movements import Movement, movements
from meterbook.history.records import add_detail, add_records
from meterbook.history.store import Change, Store, opened
from meterbook.inputs.exports import scan_exports
from meterbook.model.errors import InputError, MeterbookError
from meterbook.model.parameters import Parameters
from meterbook.model.progress import Progress
from meterbook.reading.deliveries.delivery import Delivery, fresh_deliveries
from meterbook.reading.deliveries.other_formats import refuse_other_formats
from meterbook.reading.paths import HISTORY_INDEX
from meterbook.reading.records import refuse_backwards_runs
from meterbook.reading.scan import Export
from meterbook.remote.buckets import is_bucket, located


@dataclass(frozen=True)
class Collected:
    """What a collect did. `older` holds the deliveries that lost days to a later one, and `outdated` names
    the records that the history holds more fully than the exports."""

    changes: list[Change]
    movements: list[Movement]
    older: list[Delivery]
    outdated: list[str]


def collect(
    parameters: Parameters, history: str | Path, progress: Progress = lambda _: None, force: bool = False
) -> Collected:
    """Adds the exports to the history. With `force`, bills replace whatever is stored for their accounts and days."""
    with _database(history) as db:
        inputs = scan_exports(db, parameters, progress, keep_lines=True, keep_detail=True).checked()
        if runs := inputs.of("runs"):
            refuse_backwards_runs(db, runs)
        deliveries = fresh_deliveries(db, inputs.of("charges"))
        others: dict[Series, list[Export]] = defaultdict(list)
        for export in inputs.exports:
            if not export.is_empty and export.source.table != "charges":
                others[Series(export.source.name, export.source.table)].append(export)
        progress(f"Updating {history}")
        with _store(db, history) as store:
            _refuse_other_formats(store, inputs.of("charges"), {delivery.facts.month for delivery in deliveries})
            changes = _add_bills(store, deliveries, force)
            changes += add_records(store, others, parameters.timezone)
            detail, outdated = add_detail(store, others, parameters.timezone)
            moved = movements(db, store.committed, store.index)
            store.commit()
    older = [delivery for delivery in deliveries if any(not loss.is_repeat for loss in delivery.losses)]
    return Collected(changes + detail, moved, older, [f"{series.source} {series.table}" for series in outdated])


def undo(history: str | Path) -> list[Movement]:
    """Take back the last collect."""
    with _database(history) as db:
        if not (located(history) / HISTORY_INDEX).exists():
            raise InputError(f"{history}: no history there. Name its folder with --history.")
        with _store(db, history) as store:
            store.undo()
            return movements(db, store.committed, store.index)


@contextmanager
def _database(history: str | Path) -> Iterator[Database]:
    folder = located(history)
    try:
        with closing(Database()) as db:
            yield db
    except (OSError, duckdb.IOException) as error:
        raise MeterbookError(
            f"{folder} could not be updated ({str(error).splitlines()[0]}). Nothing in it is lost. "
            "Check the disk's space and permissions, and collect again."
        ) from None


@contextmanager
def _store(db: Database, history: str | Path) -> Iterator[Store]:
    copy = working_copy(str(history).rstrip("/")) if is_bucket(history) else nullcontext(located(history))
    with copy as here, opened(db, here) as store:
        yield store


def _add_bills(store: Store, fresh: Sequence[Delivery], force: bool) -> list[Change]:
    db, index = store.db, store.index
    stored = settle_with_history(db, index, fresh, force)
    counting = [delivery for delivery in fresh if not delivery.is_gone]
    changes = []
    for source, month in sorted({(delivery.facts.source, delivery.facts.month) for delivery in counting}):
        series = Series(source, "charges")
        own = [each for each in counting if (each.facts.source, each.facts.month) == (source, month)]
        rows = [stored_form(delivery) for delivery in own]
        if before := [part for part in index.of(series) if part.month == month]:
            rows.append(f"FROM {rows_kept(index, before, stored_source(index, series), stored)}")
        with db.temporary("revised", " UNION ALL BY NAME ".join(rows)) as revised:
            changes += store.revise(series, before, revised)
        index.deliveries.extend((id, delivery.facts) for delivery in own for id in ids_of(db, delivery))
    return changes


def _refuse_other_formats(store: Store, fresh: Sequence[Export], months: set[str]) -> None:
    """Refuses the same spend in two formats, which would make every later report fail."""
    index, formats = store.index, {bill.source.name for bill in fresh}
    refuse_other_formats(store.db, fresh)
    for series in index.series:
        parts = [part for part in index.of(series) if part.table == "charges" and part.month in months]
        if parts and formats - {series.source}:
            stored = as_bills(store.db, index.folder, stored_source(index, series), index.rows(parts), ())
            others = [bill for bill in fresh if bill.source.name != series.source]
            refuse_other_formats(store.db, [*stored, *others])
