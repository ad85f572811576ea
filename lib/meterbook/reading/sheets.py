"""Opening a file as a table of raw columns that DuckDB can scan."""

import csv
import io
import tempfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

from meterbook.database import Database, file_literal, identifier, literal, literals, read_parquet
from meterbook.model.errors import InputError, quoted
from meterbook.model.parameters import Parameters
from meterbook.reading.accounting import PassedOver, RowCount, occurring
from meterbook.reading.archives import DUCKDB_COMPRESSION, open_bytes
from meterbook.reading.paths import head_of
from meterbook.reading.recognition import Header, header_of
from meterbook.reading.worksheets import Worksheet, cell_text, is_dated_amount, read_cells

DELIMITERS = ",;\t|"
MAX_TITLE_ROWS = 50
MAX_ROW_BYTES = 2_000_000
MAX_COLUMNS = 5_000
SMALL_BYTES = 20_000_000
NULL_TEXTS = ("", "NULL", "null")
WORKBOOK_ENDINGS = (".xlsx", ".xlsm", ".xls", ".ods")


@dataclass(frozen=True)
class Sheet:
    """A table in a file. `scan` is SQL whose columns are c0, c1 and so on, in the header's order.

    `number` is SQL for a row's place in `scan`. A tidied copy has `counted` its rows, and holds `blanked_rows` empty
    ones in place of its header, titles and blank lines. `is_spelt` says that numbers are text in someone's spelling.
    """

    label: str
    header: Header
    types: list[str]
    scan: str
    delimiter: str = ","
    skipped_rows: int = 0
    tidy: Callable[[], "Sheet"] | None = None
    is_small: bool = True
    is_columnar: bool = False
    is_spelt: bool = False
    number: str = "row_number() OVER ()"
    counted: RowCount | None = None
    blanked_rows: int = 0

    def row_label(self, number: int) -> str:
        """The name in messages of the row that has this `number`."""
        return f"{self.label}, row {number + self.skipped_rows}"


def open_sheets(db: Database, path: Path, label: str, parameters: Parameters) -> list[Sheet]:
    with open_bytes(path) as stream:
        head = head_of(stream)
    if not head:
        raise InputError(f"{label} is empty. Export it again, or leave it out.")
    if head.startswith(b"PAR1"):
        return [_parquet(db, path, label, parameters)]
    if path.suffix.lower() in WORKBOOK_ENDINGS:
        return _workbook(db, path, label, parameters)
    if head.startswith((b"{", b"[")) and not path.name.lower().endswith(".csv"):
        return [_json(db, path, label, "array" if head.startswith(b"[") else "unstructured", parameters)]
    return [_delimited(db, path, label, parameters, head.partition(b"\n")[0])]


def _numbered(label: str, header: Header, types: list[str], scan: str) -> Sheet:
    names = header.names
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{label} has more than {MAX_COLUMNS:,} columns. Export fewer.")
    columns = ", ".join(f"{identifier(name)} AS c{i}" for i, name in enumerate(names))
    return Sheet(label, header, types, f"(SELECT {columns} FROM {scan})")


def _parquet(db: Database, path: Path, label: str, parameters: Parameters) -> Sheet:
    schema = db.rows(f"DESCRIBE FROM {read_parquet(path)}")
    header = header_of([row[0] for row in schema], parameters.columns)
    sheet = _numbered(label, header, [row[1] for row in schema], read_parquet(path.absolute()))
    return replace(sheet, is_columnar=db.scratch not in path.parents)


def _file_options(path: Path) -> str:
    compression = DUCKDB_COMPRESSION.get(path.suffix.lower(), "uncompressed")
    return f"{file_literal(path)}, compression = '{compression}', hive_partitioning = false"


def _json(db: Database, path: Path, label: str, layout: str, parameters: Parameters) -> Sheet:
    options = f"{_file_options(path)}, format = '{layout}'"
    # Exports leave out null fields, so a key may first appear on the last line.
    keys = f"SELECT DISTINCT unnest(json_keys(json)) AS key FROM read_json_objects({options})"
    names = db.values(f"SELECT key FROM ({keys}) WHERE key <> '' ORDER BY key LIMIT {MAX_COLUMNS + 1}")
    if not names:
        raise InputError(f"{label} holds no JSON objects. Export it again, or leave it out.")
    header = header_of(names, parameters.columns)
    header.recognise(label)
    [(commonest, spellings)] = Counter(map(str.lower, names)).most_common(1)
    if spellings > 1:  # DuckDB's names have no case.
        raise InputError(f"{label}: the key {quoted(commonest)} is spelt in two cases. Rename or remove one.")
    # A JSON number has a point whatever mark is stated for text, so it is respelt to match.
    respelt = [names[column] for column in header.number_columns() if parameters.reading.decimal_mark == "comma"]
    columns = ", ".join(f"{literal(name)}: '{'JSON' if name in respelt else 'VARCHAR'}'" for name in names)
    scan = f"read_json({options}, columns = {{{columns}}})"
    for name in map(identifier, respelt):
        text = f"CASE WHEN json_type({name}) = 'VARCHAR' THEN {name} ->> '$' ELSE replace({name} ->> '$', '.', ',') END"
        scan = f"(SELECT * REPLACE ({text} AS {name}) FROM {scan})"
    return _numbered(label, header, ["VARCHAR"] * len(names), scan)


def _csv_sheet(path: Path, label: str, header: Header, delimiter: str, skip: int) -> Sheet:
    columns = ", ".join(f"c{i}: 'VARCHAR'" for i in range(len(header.names)))
    # DuckDB's parallel reader drops a last row that outgrows its buffer, and a packed file hides its end.
    parallel = path.suffix.lower() not in DUCKDB_COMPRESSION
    scan = f"""read_csv({_file_options(path)}, parallel = {parallel}, auto_detect = false, header = false,
        skip = {skip}, delim = {literal(delimiter)}, quote = '"', escape = '"', nullstr = [{literals(NULL_TEXTS)}],
        max_line_size = {MAX_ROW_BYTES}, buffer_size = {16 * MAX_ROW_BYTES}, columns = {{{columns}}})"""
    return Sheet(label, header, ["VARCHAR"] * len(header.names), scan, delimiter, skip, is_spelt=True)


def _delimited(db: Database, path: Path, label: str, parameters: Parameters, first_line: bytes) -> Sheet:
    """A CSV file's sheet. DuckDB reads a regular file where it lies; any other goes through a tidied copy."""

    def rows(delimiter: str, strict: bool = False) -> Iterator[list[str]]:
        csv.field_size_limit(MAX_ROW_BYTES)
        with io.TextIOWrapper(open_bytes(path), parameters.reading.encoding or "utf-8-sig", newline="") as text:
            reader = csv.reader(_lines(text, label), delimiter=delimiter, skipinitialspace=True, strict=strict)
            try:
                yield from reader
            except csv.Error as error:
                if strict:
                    raise InputError(
                        f"{label}, line {reader.line_num}: {error}. Is the file cut short, a quote left "
                        f"open, or a row over {MAX_ROW_BYTES // 10**6} MB? Export it again."
                    ) from None

    unknown = []
    for delimiter in DELIMITERS:
        position, header = _find_header(rows(delimiter), parameters)
        if header.source():
            break
        unknown.append(header)
    else:
        header = max(unknown, key=_nearness)
    header.recognise(label)

    def tidy() -> Sheet:
        return _tidy(db, rows(delimiter, strict=True), position, header, label, delimiter)

    is_spaced = f"{delimiter} ".encode() in first_line
    if position or is_spaced or parameters.reading.encoding or _ends_in_long_line(path):
        return tidy()
    sheet = _csv_sheet(path, label, header, delimiter, skip=1)
    return replace(sheet, tidy=tidy, is_small=path.stat().st_size < SMALL_BYTES)


def _ends_in_long_line(path: Path) -> bool:
    """Whether the last row is too long, in which case DuckDB would drop it without a word."""
    if path.suffix.lower() in DUCKDB_COMPRESSION or path.stat().st_size <= MAX_ROW_BYTES:
        return False
    with path.open("rb") as file:
        file.seek(-MAX_ROW_BYTES, io.SEEK_END)
        return len(file.read().rstrip().splitlines()) == 1


def _lines(text: io.TextIOWrapper, label: str) -> Iterator[str]:
    while line := text.readline(MAX_ROW_BYTES):
        if len(line) == MAX_ROW_BYTES:
            raise InputError(f"{label} has a line of over {MAX_ROW_BYTES // 10**6} MB. Is it a CSV file?")
        yield line


def _find_header(rows: Iterable[list[str]], parameters: Parameters) -> tuple[int, Header]:
    """The first row that names a format's columns, else the row that comes nearest."""
    seen = []
    for position, row in enumerate(islice(rows, MAX_TITLE_ROWS)):
        header = header_of(row[:MAX_COLUMNS], parameters.columns)
        if header.source():
            return position, header
        seen.append((position, header))
    return max(seen, key=lambda pair: _nearness(pair[1]), default=(0, header_of([], {})))


def _nearness(header: Header) -> tuple[int, int]:
    return header.likeness(), len(header.names)


def _tidy(db: Database, rows: Iterable[list[str]], position: int, header: Header, label: str, delimiter: str) -> Sheet:
    """A regular copy of the rows. Titles and repeated headers are blanked, not dropped, so that row numbers hold."""
    width = len(header.names)
    named_width = max(i for i, name in enumerate(header.names) if name.strip()) + 1
    copy = Path(tempfile.mkdtemp(dir=db.scratch)) / "tidy.csv"
    passed_over: Counter[str] = Counter()
    index = dated_titles = 0
    with copy.open("w", encoding="utf-8", newline="") as text:
        writer = csv.writer(text, delimiter=delimiter)
        for index, row in enumerate(rows):
            if index == position:
                row = []
            elif reason := _why_no_data(row, header, is_above=index < position):
                passed_over[reason] += 1
                dated_titles += is_dated_amount(row) and sum(map(bool, row)) >= sum(map(bool, header.names))
                row = []
            elif len(row) < named_width or any(map(str.strip, row[named_width:] if delimiter == "," else row[width:])):
                raise InputError(
                    f"{label}, row {index + 1}: {len(row)} values under {named_width} columns. "
                    "Is the file cut short, or does a value need quotes? Correct that row or export it again."
                )
            writer.writerow([cell.strip() for cell in row[:width]] + [""] * (width - len(row)))
    if dated_titles:
        raise InputError(
            f"{label}: rows above the header in row {position + 1} hold data. "
            "Put that header in the first row, or remove the rows above it."
        )
    counted = RowCount(index, tuple(PassedOver(reason, rows) for reason, rows in passed_over.items()))
    sheet = _csv_sheet(copy, label, header, delimiter, skip=0)
    return replace(sheet, counted=counted, blanked_rows=passed_over.total() + 1)


def _why_no_data(row: list[str], header: Header, is_above: bool) -> str | None:
    if not any(map(str.strip, row)):
        return "blank rows"
    if is_above:
        return "title rows"
    return "rows repeating the header" if row == header.names else None


def _workbook(db: Database, path: Path, label: str, parameters: Parameters) -> list[Sheet]:
    """Each worksheet that holds data. Notes and summaries are accounted for with the first."""
    worksheets = []
    for name, cells in read_cells(path, label).items():
        texts = [[cell_text(cell) for cell in row] for row in cells]
        worksheets.append(Worksheet(name, cells, texts, *_find_header(texts, parameters)))
    known = [sheet for sheet in worksheets if sheet.header.source()]
    if not known:
        max((sheet.header for sheet in worksheets), key=Header.likeness).recognise(label)
    sheets, notes = [], []
    for sheet in worksheets:
        where = label if len(worksheets) == 1 else f"{label} (sheet {sheet.name})"
        if sheet.is_notes([other for other in known if other is not sheet]):
            reason = f"rows of notes or summaries in the sheet {quoted(sheet.name)}"
            notes.append(PassedOver(reason, sheet.filled_rows))
        elif sheet.header.source():
            sheets.append(_tidy(db, sheet.rows_to_read(), sheet.position, sheet.header, where, "\t"))
        else:
            raise InputError(
                f"{where} holds figures, but not in a format that Meterbook reads. {sheet.header.nearest()} "
                "If the sheet is not meant to count, remove it, or name it Notes if it has no dated costs."
            )
    if not sheets:
        raise InputError(f"{label}: each sheet looks like a summary of the others. Rename those that should count.")
    first = sheets[0].counted
    assert first
    counted = RowCount(first.read + sum(entry.rows for entry in notes), first.passed_over + occurring(notes))
    return [replace(sheets[0], counted=counted), *sheets[1:]]
