"""Changing a history folder so that a crash, a full disk or a second writer leaves it whole."""

import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from filelock import FileLock

from meterbook.database import Database, Table, identifier, literal
from meterbook.history.index import Index, Part, Series, Step, check_files, read_index
from meterbook.model.errors import InputError
from meterbook.model.tables import STORED_TABLES, TABLES
from meterbook.reading.deliveries.delivery import MONTH
from meterbook.reading.paths import HISTORY_INDEX, HISTORY_PART

LOCK = ".meterbook-history.lock"
NEXT_INDEX = ".meterbook-history.next"
UNDO_STEPS = 10
# Queries and timelines are only ever added to, and ten copies of a month of them would fill a disk.
UNDONE_TABLES = {name for name, spec in TABLES.items() if not spec.is_detail}


@dataclass(frozen=True)
class Change:
    """Rows that came into one month of a series, rows that left it, and rows that it now has."""

    series: Series
    month: str
    added: int
    removed: int
    rows: int


def month_of(table: str) -> str:
    return MONTH if table == "charges" else f"coalesce(strftime({STORED_TABLES[table].time}, '%Y-%m'), 'undated')"


class Store:
    """A history that is open for changes. `index` is the folder as it will be after `commit`."""

    def __init__(self, db: Database, committed: Index) -> None:
        self.db, self.committed = db, committed
        self.index = replace(committed, parts=list(committed.parts), deliveries=list(committed.deliveries))

    def revise(self, series: Series, before: list[Part], rows: Table) -> list[Change]:
        """Puts `rows` in the place of the parts in `before`, and rewrites only the months that differ."""
        db, changes, part_month = self.db, [], month_of(series.table)
        counts = dict(db.rows(f"SELECT {part_month}, count(*) FROM {rows} GROUP BY 1"))
        held = {part.month: part for part in before}
        for month in sorted(counts.keys() | held.keys()):
            new = f"FROM {rows} WHERE {part_month} = '{month}'"
            count = added = counts.get(month, 0)
            removed = 0
            if part := held.get(month):
                columns = ", ".join(map(identifier, db.values(f"DESCRIBE {new}")))
                old = f"SELECT {columns} FROM ({new} AND false UNION ALL BY NAME FROM {self.index.rows([part])})"
                hashes = [f"SELECT hash({columns}) FROM ({side})" for side in (new, old)]
                [added] = db.values(f"SELECT count(*) FROM ({' EXCEPT ALL '.join(hashes)})")
                removed = part.rows - (count - added)
                if not added and not removed:
                    continue
                self.index.parts.remove(part)
            if count:
                self._write(series, month, new, count)
            changes.append(Change(series, month, added, removed, count))
        return changes

    def _write(self, series: Series, month: str, rows: str, count: int) -> None:
        name = f"{series.source}.{series.table}.{month}.{secrets.token_hex(8)}.history.parquet"
        # DuckDB's own temporary files must not land in the folder, where nothing would know them for ours.
        draft, path = self.db.scratch / name, self.index.folder / name
        self.db.run(f"COPY ({rows}) TO {literal(draft)} (FORMAT parquet, COMPRESSION zstd)")
        shutil.move(draft, path)
        _sync(path)
        self.index.parts.append(Part(series.source, series.table, month, name, count, path.stat().st_size))

    def commit(self) -> None:
        """Make the changes count, and remember how to undo them."""
        before, after = set(self.committed.parts), set(self.index.parts)
        added, removed = (
            sorted(part for part in parts if part.table in UNDONE_TABLES) for parts in (after - before, before - after)
        )
        steps = self.committed.steps
        if added or removed:
            steps = [*steps, Step(added, removed, len(self.committed.deliveries))][-UNDO_STEPS:]
        self._publish(steps)

    def undo(self) -> None:
        """Take back the last collect that is remembered."""
        if not self.committed.steps:
            raise InputError(f"{self.index.folder} has no collect left to undo. It remembers the last {UNDO_STEPS}.")
        *earlier, step = self.committed.steps
        self.index.parts[:] = {*self.index.parts, *step.removed} - set(step.added)
        del self.index.deliveries[step.deliveries :]
        check_files(self.index)
        self._publish(earlier)

    def _publish(self, steps: list[Step]) -> None:
        retired = set(self.committed.parts) - set(self.index.parts)
        if set(self.index.parts) != set(self.committed.parts) or self.index.deliveries != self.committed.deliveries:
            _swap(replace(self.index, retired=sorted(part.file for part in retired), steps=steps))


@contextmanager
def opened(db: Database, folder: Path) -> Iterator[Store]:
    """The folder's store, once any other writer is done. The lock ends with its process, however that ends."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"{folder} is a file. Name a folder with --history.")
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / LOCK):
        if not (folder / HISTORY_INDEX).exists():
            # The index comes before any part, so parts without one are a history that lost it.
            if _parts_in(folder):
                raise InputError(f"{folder / HISTORY_INDEX} is missing. Restore it from a backup.")
            _swap(Index(folder))
        store = Store(db, read_index(folder))
        try:
            yield store
        finally:
            with suppress(OSError):
                _sweep(read_index(folder))


def _swap(index: Index) -> None:
    draft = index.folder / NEXT_INDEX
    draft.write_text(index.text(), encoding="utf-8")
    _sync(draft)
    _sync(index.folder)
    draft.replace(index.folder / HISTORY_INDEX)
    _sync(index.folder)


def _sweep(index: Index) -> None:
    for name in _parts_in(index.folder) - index.needed:
        (index.folder / name).unlink()
    (index.folder / NEXT_INDEX).unlink(missing_ok=True)


def _parts_in(folder: Path) -> set[str]:
    return {path.name for path in folder.iterdir() if HISTORY_PART.fullmatch(path.name)}


def _sync(path: Path) -> None:
    if os.name == "nt" and path.is_dir():  # Windows cannot open a folder.
        return
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
