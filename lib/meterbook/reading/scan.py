"""Reading each input once: recognise it, reduce it and cache the result."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import duckdb
from pydantic import TypeAdapter

from meterbook.database import Database, read_parquet
from meterbook.model.errors import InputError, quoted
from meterbook.model.parameters import Parameters
from meterbook.model.tables import TABLES
from meterbook.reading.accounting import PassedOver, RowCount, occurring
from meterbook.reading.archives import DAMAGE, unpack
from meterbook.reading.cache import cached_from
from meterbook.reading.deliveries.manifests import UNKNOWN_ORIGIN, Origin
from meterbook.reading.diagnosis import first_faults, learn_spelling
from meterbook.reading.documents import read_document, write_part
from meterbook.reading.reductions import COMPANIONS, one_of_each_kind, reduction, resource_lines
from meterbook.reading.sheets import Sheet, open_sheets
from meterbook.reading.spelling import Spelling
from meterbook.reading.subtotals import without_totals
from meterbook.reading.typed import UNREADABLE, Reader, strict_reader
from meterbook.sources import FORMATS
from meterbook.sources.source import Source

LINES = "copied"
NO_ROWS = "a header but no rows"
# Texts are few but slow to work on, so small groups keep every core busy.
TEXT_GROUP_ROWS = 16_384
CHEAP_BYTES = 5_000_000


@dataclass(frozen=True)
class Export:
    """A recognised table from one input. `sql` gives its reduction, and `lines` a bill's line items or
    another table's companion.

    `file` is the path or address of the input, and `label` adds the sheet or member where it has several.
    A bill's `lines` is None unless they were asked for or cheap to keep; `with_lines` then scans the file again.
    `kept` is SQL for the line items that count. `resources` is SQL for `resource_lines`, where those were stored.
    `passed_over` explains the difference between `rows_read` and the rows of `sql`. Where counting would take another
    pass, `rows_read` is None and `count_rows` takes that pass. `scanned` is `sql` before any row was set aside.
    """

    file: str
    label: str
    source: Source
    sql: str
    is_empty: bool = False
    lines: str | None = None
    resources: str | None = None
    why_empty: str = NO_ROWS
    kept: str = "true"
    with_lines: Callable[[Database], list["Export"]] | None = None
    passed_over: tuple[PassedOver, ...] = ()
    rows_read: int | None = None
    count_rows: Callable[[Database], dict[str, RowCount]] | None = None
    scanned: str | None = None
    origin: Origin = UNKNOWN_ORIGIN

    @property
    def delivery(self) -> str:
        """A name that only the parts of one delivery share."""
        return self.origin.name or self.label


@dataclass(frozen=True)
class Scan:
    """How inputs are read. With `keep_detail`, queries and timelines are canonical rows and not reductions.

    With `keep_resources`, any number of questions about resources can follow, and none reads an input again.
    """

    parameters: Parameters
    keep_lines: bool = False
    keep_detail: bool = False
    keep_resources: bool = False

    @property
    def key(self) -> object:
        """All that a reduction depends on, beside its file."""
        given = self.parameters
        kept = self.keep_lines, self.keep_detail, self.keep_resources
        return given.reading, given.columns, given.timezone, given.resource_patterns, kept

    def keeping_lines_if(self, is_cheap: bool) -> "Scan":
        """Patterns for resources need the lines in any case."""
        return replace(self, keep_lines=self.keep_lines or is_cheap or bool(self.parameters.resource_patterns))


@dataclass(frozen=True)
class Reduced:
    """The Nth of these in a folder describes N.parquet. `lines` is SQL, or LINES for the file N.lines."""

    source: str
    is_empty: bool
    lines: str | None = None
    part: str = ""
    why_empty: str | None = None
    rows_read: int | None = None
    passed_over: tuple[PassedOver, ...] = ()


REDUCED = TypeAdapter(list[Reduced])


def stacked(extracts: Sequence[str]) -> str:
    """SQL for the rows of all, with each one's position as `file`."""
    return "(" + " UNION ALL BY NAME ".join(f"SELECT *, {i} AS file FROM {sql}" for i, sql in enumerate(extracts)) + ")"


def union(exports: Sequence[Export]) -> str:
    return stacked([export.sql for export in exports])


def scan_file(db: Database, path: Path, label: str, scan: Scan) -> list[Export]:
    with explained(label):
        is_parquet = path.suffix.lower() == ".parquet"
        scan = scan.keeping_lines_if(is_parquet or path.stat().st_size < CHEAP_BYTES)
        # Only Parquet's lines are read where they lie. Those of any other file are copied, resources and all.
        scan = replace(scan, keep_resources=scan.keep_resources and is_parquet)
        reduce = partial(reduce_file, db, path, label, scan, count_rows=False)
        return exports_in(cached_from(path, scan.key, reduce), label)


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


def reduce_file(db: Database, path: Path, label: str, scan: Scan, folder: Path, count_rows: bool = True) -> None:
    """Fill `folder` for `exports_in`. Without `count_rows`, only a sheet that had to be copied anyway is counted."""
    tables: list[Reduced] = []
    for file, inner in unpack(path, label, db.scratch):
        parts = read_document(file, inner)
        for rows in parts:
            write_part(db, rows, folder / f"{len(tables)}.parquet")
            table = Reduced(rows.source.name, not rows.rows, why_empty=rows.why_empty, rows_read=len(rows.rows))
            tables.append(replace(table, part=inner.removeprefix(label)))
        for sheet in [] if parts else open_sheets(db, file, inner, scan.parameters):
            reader, table = _reduce_sheet(db, sheet, scan, folder / f"{len(tables)}.parquet")
            if count_rows or reader.sheet.counted:
                counted = reader.count_rows(db)
                table = replace(table, rows_read=counted.read, passed_over=counted.passed_over + table.passed_over)
            tables.append(replace(table, part=sheet.label.removeprefix(label)))
    list_reduced(tables, folder)


def list_reduced(tables: list[Reduced], folder: Path) -> None:
    (folder / "tables.json").write_bytes(REDUCED.dump_json(tables))


def exports_in(folder: Path, label: str) -> list[Export]:
    found = []
    for number, table in enumerate(REDUCED.validate_json((folder / "tables.json").read_bytes())):
        reduced, resources = read_parquet(folder / f"{number}.parquet"), folder / f"{number}.resources"
        export = Export(
            file=label,
            label=label + table.part,
            source=FORMATS[table.source],
            sql=reduced,
            is_empty=table.is_empty,
            lines=f"FROM {read_parquet(folder / f'{number}.lines')}" if table.lines == LINES else table.lines,
            resources=f"FROM {read_parquet(resources)}" if resources.exists() else None,
            why_empty=table.why_empty or NO_ROWS,
            passed_over=table.passed_over,
            rows_read=table.rows_read,
            scanned=reduced,
        )
        found.append(export)
    return found


def _reduce_sheet(db: Database, sheet: Sheet, scan: Scan, target: Path) -> tuple[Reader, Reduced]:
    """Writes the sheet's reduction to `target`, and gives the reader that succeeded."""
    reader = strict_reader(sheet, sheet.header.recognise(sheet.label), scan.parameters)
    try:
        found = _in_any_spelling(db, reader, scan, target)
    except (duckdb.InvalidInputException, duckdb.NotImplementedException, InputError) as error:
        # Blank lines shift DuckDB's row numbers and a repeated header is no value, so look closer.
        look_closer = sheet.is_small if isinstance(error, InputError) else "CSV" in str(error)
        if not (sheet.tidy and look_closer):
            raise
        found = _in_any_spelling(db, replace(reader, sheet=sheet.tidy()), scan, target)
    if "tags" in TABLES[reader.source.table].columns:
        check_tags(db, sheet.label, target)
    return found


def _in_any_spelling(db: Database, reader: Reader, scan: Scan, target: Path) -> tuple[Reader, Reduced]:
    """Tries the vendor's spelling, then the file's own, and then that without any rows of totals."""
    reading, sheet = scan.parameters.reading, reader.sheet
    # The strict scan takes 1.234 for a decimal, which is no safe bet with semicolons or a stated comma.
    has_comma = reading.decimal_mark == "comma" and (sheet.is_spelt or reader.source.is_plain)
    if sheet.delimiter != ";" and not has_comma and (table := _written(db, reader, scan, target)):
        return reader, table
    reader = learn_spelling(db, reader, reading)
    if table := _written(db, reader, scan, target):
        return reader, table
    if reader.may_hold_totals:
        reader, totals = without_totals(db, reader)
        if table := _written(db, reader, scan, target):
            return reader, replace(table, passed_over=occurring([totals]))
    raise first_faults(db, reader, reading)


def _written(db: Database, reader: Reader, scan: Scan, target: Path) -> Reduced | None:
    """What was written to `target`, or None if the reader met a value that it cannot read."""
    try:
        lines = _write(db, reader, scan, target)
    except duckdb.InvalidInputException as error:
        if UNREADABLE not in str(error):
            raise
        return None
    return Reduced(reader.source.name, is_empty=not db.any(f"FROM {read_parquet(target)}"), lines=lines)


def _write(db: Database, reader: Reader, scan: Scan, target: Path) -> str | None:
    """Writes the reduction, and gives its `lines`."""
    source, rows, beside = reader.source, reader.canonical(), target.with_suffix(".lines")
    if scan.keep_detail and source.table in COMPANIONS:
        db.write(rows, target)
        return None
    lines = None
    if source.table == "charges" and reader.sheet.is_columnar:
        lines = rows
    elif source.table == "charges" and (scan.keep_detail or (scan.keep_lines and "resource" in reader.present)):
        # Questions about resources pass over the rows again, which is slow for text.
        db.write(rows, beside)
        lines, rows = LINES, f"FROM {read_parquet(beside)}"
    db.write(reduction(rows, source, scan.parameters.resource_patterns), target)
    if source.table == "charges" and lines and scan.keep_resources and "resource" in reader.present:
        db.write(resource_lines(rows, scan.parameters.resource_patterns), target.with_suffix(".resources"))
    if source.table not in COMPANIONS:
        return lines
    if source.table == "queries":
        rows = one_of_each_kind(rows, read_parquet(target))
    db.write(COMPANIONS[source.table](rows, source), beside, TEXT_GROUP_ROWS)
    return LINES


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
    except duckdb.OutOfRangeException:
        raise InputError(f"{path} has amounts that are too large to sum. Is an id in a column of costs?") from None
    except duckdb.Error as error:
        if type(error) is not duckdb.Error:  # Only Parquet's reader raises the bare kind.
            raise
        raise InputError(
            f"{path} is damaged ({str(error).splitlines()[0][:300]}). Export or download it again."
        ) from None
    except (PermissionError, FileNotFoundError) as error:
        raise InputError(f"{error.filename}: {error.strerror}. Check the file and who may read it.") from None
