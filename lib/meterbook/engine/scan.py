"""Reading each input once: recognise it, reduce it and cache the result."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

from meterbook.engine.archives import DAMAGE, unpack
from meterbook.engine.cache import cached_from
from meterbook.engine.database import Database, read_parquet
from meterbook.engine.diagnosis import first_fault, learn_spelling
from meterbook.engine.reductions import reduction
from meterbook.engine.sheets import Sheet, open_sheets
from meterbook.engine.spelling import Spelling
from meterbook.engine.typed import UNREADABLE, Reader
from meterbook.model.errors import InputError, quoted
from meterbook.model.parameters import Parameters
from meterbook.sources import SOURCES
from meterbook.sources.source import Source


@dataclass(frozen=True)
class Export:
    """A recognised table from one file, reduced."""

    path: Path
    label: str
    source: Source
    reduced: Path
    is_empty: bool

    @property
    def sql(self) -> str:
        return read_parquet(self.reduced)


def scan_file(db: Database, path: Path, parameters: Parameters) -> list[Export]:
    def build(folder: Path) -> None:
        tables: list[list[object]] = []
        for file, label in unpack(path, str(path), db.scratch):
            for sheet in open_sheets(db, file, label, parameters.reading):
                target = folder / f"{len(tables)}.parquet"
                source = _reduce(db, sheet, parameters, target).source
                is_empty = not db.rows(f"FROM {read_parquet(target)} LIMIT 1")
                tables.append([sheet.label.removeprefix(str(path)), source.name, target.name, is_empty])
        (folder / "tables.json").write_text(json.dumps(tables))

    with explained(path):
        entry = cached_from(path, (parameters.reading, parameters.timezone), build)
    tables = json.loads((entry / "tables.json").read_text())
    return [Export(path, f"{path}{part}", SOURCES[name], entry / file, empty) for part, name, file, empty in tables]


def _reduce(db: Database, sheet: Sheet, parameters: Parameters, target: Path) -> Reader:
    source = sheet.header.recognise(sheet.label)

    def attempt(reader: Reader) -> Reader:
        # With semicolons, 1.234 is no safe bet, so the strict scan must not be trusted with it.
        if reader.sheet.delimiter != ";" and _written(db, reader, target):
            return reader
        reader = learn_spelling(db, reader, parameters.reading)
        if not _written(db, reader, target):
            raise first_fault(db, reader)
        return reader

    reader = Reader(sheet, source, Spelling(), parameters.timezone)
    try:
        reader = attempt(reader)
    except (duckdb.InvalidInputException, InputError) as error:
        # Blank lines shift DuckDB's row numbers and a repeated header is no value, so look closer.
        look_closer = sheet.is_small if isinstance(error, InputError) else "CSV" in str(error)
        if not (sheet.tidy and look_closer):
            raise
        reader = attempt(replace(reader, sheet=sheet.tidy()))
    if source.table == "charges":
        _check_tags(db, sheet.label, target)
    return reader


def _written(db: Database, reader: Reader, target: Path) -> bool:
    try:
        db.write(reduction(reader.canonical(), reader.source), target)
    except duckdb.InvalidInputException as error:
        if UNREADABLE not in str(error):
            raise
        return False
    return True


def _check_tags(db: Database, label: str, reduced: Path) -> None:
    broken = "tags NOT IN ('', 'NULL', 'null') AND NOT (json_valid(tags) AND ltrim(tags) LIKE '{%')"
    for text in db.values(f"SELECT tags FROM {read_parquet(reduced)} WHERE {broken} LIMIT 1"):
        raise InputError(f'{label}: tags {quoted(text)} cannot be read. Write them as {{"team": "analytics"}}.')


@contextmanager
def explained(path: Path) -> Iterator[None]:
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
        if re.match(r"\w+ is '", cause):  # A mapping's own complaint about a value.
            raise InputError(f"{path}: {cause}.") from None
        raise InputError(f"{path} is damaged or cut short ({cause}). Export or download it again.") from None
    except (PermissionError, FileNotFoundError) as error:
        raise InputError(f"{error.filename}: {error.strerror}. Check the file and who may read it.") from None
