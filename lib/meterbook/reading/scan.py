"""Reading each input once: recognise it, reduce it and cache the result."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, replace
from decimal import Decimal
from functools import partial
from pathlib import Path

import duckdb

from meterbook.database import Database, read_parquet
from meterbook.model.errors import InputError, quoted
from meterbook.model.parameters import Parameters
from meterbook.model.tables import TABLES
from meterbook.reading.accounting import PassedOver, RowCount, occurring
from meterbook.reading.archives import DAMAGE, unpack
from meterbook.reading.cache import cached_from
from meterbook.reading.diagnosis import first_faults, learn_spelling
from meterbook.reading.documents import read_document, write_part
from meterbook.reading.reductions import COMPANIONS, one_of_each_kind, reduction
from meterbook.reading.sheets import Sheet, open_sheets
from meterbook.reading.spelling import Spelling
from meterbook.reading.subtotals import without_totals
from meterbook.reading.typed import UNREADABLE, Reader, strict_reader
from meterbook.sources import DOCUMENTS, SOURCES
from meterbook.sources.source import Source

LINES = "copied"
NO_ROWS = "a header but no rows"
# Texts are few but slow to work on, so small groups keep every core busy.
TEXT_GROUP_ROWS = 16_384
CHEAP_BYTES = 5_000_000


@dataclass(frozen=True)
class Export:
    """A recognised table from one file. `sql` gives its reduction, and `lines` a bill's line items or
    another table's companion.

    A bill's `lines` is None unless they were asked for or cheap to keep; `with_lines` then scans the file again.
    `kept` is SQL for the line items that count.
    `passed_over` explains the difference between `rows_read` and the rows of `sql`. Where counting would take another
    pass, `rows_read` is None and `count_rows` takes that pass. `scanned` is `sql` before any row was set aside.
    """

    path: Path
    label: str
    source: Source
    sql: str
    is_empty: bool
    lines: str | None = None
    why_empty: str = NO_ROWS
    kept: str = "true"
    with_lines: Callable[[Database], list["Export"]] | None = None
    passed_over: tuple[PassedOver, ...] = ()
    rows_read: int | None = None
    count_rows: Callable[[Database], dict[str, RowCount]] | None = None
    scanned: str | None = None


def stacked(extracts: Sequence[str]) -> str:
    """SQL for the rows of all, with each one's position as `file`."""
    return "(" + " UNION ALL BY NAME ".join(f"SELECT *, {i} AS file FROM {sql}" for i, sql in enumerate(extracts)) + ")"


def union(exports: Sequence[Export]) -> str:
    return stacked([export.sql for export in exports])


def scan_file(
    db: Database, path: Path, label: str, parameters: Parameters, keep_lines: bool = False, keep_detail: bool = False
) -> list[Export]:
    """With `keep_detail`, queries and timelines are canonical rows and not reductions."""
    with explained(label):
        is_cheap = path.suffix.lower() == ".parquet" or path.stat().st_size < CHEAP_BYTES
        keep = keep_lines or is_cheap or bool(parameters.resource_patterns)
        reduce = partial(reduce_file, db, path, label, parameters, keep, keep_detail, count_rows=False)
        return exports_in(cached_from(path, (reading_key(parameters), keep, keep_detail), reduce), path, label)


def count_file(db: Database, path: Path, label: str, parameters: Parameters) -> dict[str, RowCount]:
    """The rows of each table that the scan left uncounted, by its label."""
    counts = {}
    with explained(label):
        for file, inner in unpack(path, label, db.scratch):
            for sheet in [] if read_document(file, inner) else open_sheets(db, file, inner, parameters):
                counts[sheet.label] = _count_sheet(db, sheet, parameters)
    return counts


def _count_sheet(db: Database, sheet: Sheet, parameters: Parameters) -> RowCount:
    def count(sheet: Sheet) -> RowCount:
        reader = strict_reader(sheet, sheet.header.recognise(sheet.label), parameters)
        if reader.source.filters_on_figures:
            return learn_spelling(db, reader, parameters.reading).count_rows(db)
        return replace(reader, spelling=Spelling(learnt=True)).count_rows(db)

    if not sheet.tidy:
        return count(sheet)
    # Only a tidied copy knows of empty lines, but it is slow to make, and stricter about quotes.
    if sheet.is_small:
        with suppress(InputError):
            return count(sheet.tidy())
    try:
        return count(sheet)
    except (duckdb.InvalidInputException, duckdb.NotImplementedException):
        return count(sheet.tidy())


def reading_key(parameters: Parameters) -> object:
    """The only parameters that a reduction depends on."""
    return parameters.reading, parameters.columns, parameters.timezone, parameters.resource_patterns


def reduce_file(
    db: Database,
    path: Path,
    label: str,
    parameters: Parameters,
    keep_lines: bool,
    keep_detail: bool,
    folder: Path,
    count_rows: bool = True,
) -> None:
    """Fill `folder` for `exports_in`. Without `count_rows`, only a sheet that had to be copied anyway is counted."""
    tables: list[Reduced] = []
    for file, inner in unpack(path, label, db.scratch):
        parts = read_document(file, inner)
        for rows in parts:
            write_part(db, rows, folder / f"{len(tables)}.parquet")
            part = inner.removeprefix(label)
            tables.append(Reduced(rows.source.name, not rows.rows, None, part, rows.why_empty, len(rows.rows)))
        for sheet in [] if parts else open_sheets(db, file, inner, parameters):
            scan = Scan(db, parameters, folder / f"{len(tables)}.parquet", keep_lines, keep_detail)
            reader = scan.reduce(sheet)
            is_empty = not db.rows(f"FROM {read_parquet(scan.target)} LIMIT 1")
            table = Reduced(reader.source.name, is_empty, scan.lines, sheet.label.removeprefix(label))
            counted = reader.count_rows(db) if count_rows or reader.sheet.counted else None
            passed_over = (counted.passed_over if counted else ()) + scan.totals
            tables.append(replace(table, rows_read=counted.read if counted else None, passed_over=passed_over))
    list_reduced(tables, folder)


@dataclass(frozen=True)
class Reduced:
    """The Nth of these in a folder describes N.parquet. `lines` is SQL, or LINES for the file N.lines."""

    source: str
    is_empty: bool
    lines: str | None
    part: str = ""
    why_empty: str | None = None
    rows_read: int | None = None
    passed_over: tuple[PassedOver, ...] = ()


def list_reduced(tables: Sequence[Reduced], folder: Path) -> None:
    (folder / "tables.json").write_text(json.dumps(list(map(asdict, tables)), default=str))


def exports_in(folder: Path, path: Path, label: str) -> list[Export]:
    found = []
    for number, about in enumerate(json.loads((folder / "tables.json").read_text())):
        table, reduced = Reduced(**about), read_parquet(folder / f"{number}.parquet")
        lines = f"FROM {read_parquet(folder / f'{number}.lines')}" if table.lines == LINES else table.lines
        source, why_empty = (SOURCES | DOCUMENTS)[table.source], table.why_empty or NO_ROWS
        passed_over = tuple(
            PassedOver(**entry | {"amount": entry["amount"] and Decimal(entry["amount"])})
            for entry in about["passed_over"]
        )
        export = Export(path, label + table.part, source, reduced, table.is_empty, lines, why_empty=why_empty)
        found.append(replace(export, passed_over=passed_over, rows_read=table.rows_read, scanned=reduced))
    return found


@dataclass
class Scan:
    """Writes one sheet's reduction to `target`."""

    db: Database
    parameters: Parameters
    target: Path
    keep_lines: bool
    keep_detail: bool = False
    lines: str | None = None
    totals: tuple[PassedOver, ...] = ()

    def reduce(self, sheet: Sheet) -> Reader:
        """Returns the reader that succeeded."""
        source = sheet.header.recognise(sheet.label)
        reader = strict_reader(sheet, source, self.parameters)
        try:
            reader = self._attempt(reader)
        except (duckdb.InvalidInputException, duckdb.NotImplementedException, InputError) as error:
            # Blank lines shift DuckDB's row numbers and a repeated header is no value, so look closer.
            look_closer = sheet.is_small if isinstance(error, InputError) else "CSV" in str(error)
            if not (sheet.tidy and look_closer):
                raise
            reader = self._attempt(replace(reader, sheet=sheet.tidy()))
        if "tags" in TABLES[source.table].columns:
            check_tags(self.db, sheet.label, self.target)
        return reader

    def _attempt(self, reader: Reader) -> Reader:
        reading, sheet = self.parameters.reading, reader.sheet
        # The strict scan takes 1.234 for a decimal, which is no safe bet with semicolons or a stated comma.
        has_comma = reading.decimal_mark == "comma" and (sheet.is_spelt or reader.source.is_plain)
        if sheet.delimiter != ";" and not has_comma and self._written(reader):
            return reader
        reader = learn_spelling(self.db, reader, reading)
        if self._written(reader):
            return reader
        if reader.may_hold_totals:
            reader, totals = without_totals(self.db, reader)
            self.totals = occurring([totals])
            if self._written(reader):
                return reader
        raise first_faults(self.db, reader, reading)

    def _written(self, reader: Reader) -> bool:
        rows = reader.canonical()
        try:
            if self.keep_detail and reader.source.table in COMPANIONS:
                self.db.write(rows, self.target)
                return True
            wants_lines = self.keep_detail or (self.keep_lines and "resource" in reader.present)
            if reader.source.table == "charges" and reader.sheet.is_columnar:
                self.lines = rows
            elif reader.source.table == "charges" and wants_lines:
                # Questions about resources pass over the rows again, which is slow for text.
                copy = self.target.with_suffix(".lines")
                self.db.write(rows, copy)
                self.lines, rows = LINES, f"FROM {read_parquet(copy)}"
            self.db.write(reduction(rows, reader.source, self.parameters.resource_patterns), self.target)
            if companion := COMPANIONS.get(reader.source.table):
                if reader.source.table == "queries":
                    rows = one_of_each_kind(rows, read_parquet(self.target))
                self.db.write(companion(rows, reader.source), self.target.with_suffix(".lines"), TEXT_GROUP_ROWS)
                self.lines = LINES
        except duckdb.InvalidInputException as error:
            if UNREADABLE not in str(error):
                raise
            return False
        return True


def check_tags(db: Database, label: str, reduced: Path) -> None:
    broken = "trim(tags) NOT IN ('', 'NULL', 'null') AND NOT (json_valid(tags) AND ltrim(tags) LIKE '{%')"
    for text in db.values(f"SELECT tags FROM {read_parquet(reduced)} WHERE {broken} LIMIT 1"):
        raise InputError(f'{label}: tags {quoted(text)} cannot be read. Write them as {{"team": "analytics"}}.')


@contextmanager
def explained(path: Path | str) -> Iterator[None]:
    """Turn a library's complaint about a file into a message that names the file and the fix."""
    try:
        yield
    except UnicodeError:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as CSV UTF-8, or name its encoding with "
            "-p reading.encoding=cp1252 (Windows) or -p reading.encoding=utf-16."
        ) from None
    except (*DAMAGE, duckdb.InvalidInputException, duckdb.IOException, duckdb.ConversionException) as error:
        cause = re.sub(r"^[\w ]+ Error: ", "", str(error).splitlines()[0])[:300].rstrip(".")
        if "No space left" in cause:
            raise OSError(cause) from None
        if "maximum_object_size" in cause:
            raise InputError(f"{path} has a record of over 16 MB. Is it a file of JSON lines?") from None
        if re.match(r"[\w. ]+ is '", cause):  # A mapping's own complaint about a value.
            raise InputError(f"{path}: {cause}.") from None
        raise InputError(f"{path} is damaged or cut short ({cause}). Export or download it again.") from None
    except duckdb.OutOfMemoryException:
        raise InputError(f"{path} does not fit DuckDB's memory. Does a value run to many megabytes?") from None
    except (PermissionError, FileNotFoundError) as error:
        raise InputError(f"{error.filename}: {error.strerror}. Check the file and who may read it.") from None
