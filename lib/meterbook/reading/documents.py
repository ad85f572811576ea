"""Nested JSON that is no table: dbt's artifacts and OpenLineage's events."""

import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Any

from meterbook.database import Database, read_parquet, typed_columns
from meterbook.model.errors import InputError
from meterbook.model.tables import TABLES
from meterbook.reading.archives import open_bytes
from meterbook.reading.paths import head_of
from meterbook.sources import dbt, openlineage
from meterbook.sources.documents import Part, Row

BATCH_ROWS = 50_000
SPACE = re.compile(r"\s*")
MALFORMED = (ValueError, KeyError, IndexError, TypeError, AttributeError, OverflowError, RecursionError)


def read_document(path: Path, label: str) -> list[Part]:
    """The file's rows, or no parts if it is another kind of file."""
    with open_bytes(path) as stream:
        head = head_of(stream)
    is_dbt = dbt.is_artifact(head)
    if not is_dbt and not openlineage.is_events(head):
        return []
    try:
        with io.TextIOWrapper(open_bytes(path), "utf-8-sig") as text:
            return dbt.read(json.load(text)) if is_dbt else openlineage.read(_events(text))
    except MALFORMED as error:
        kind = "a dbt artifact" if is_dbt else "OpenLineage events"
        cause = f"{error} is missing" if isinstance(error, KeyError) else str(error)[:200]
        raise InputError(f"{label} cannot be read as {kind} ({cause}). Copy or export it again.") from None


def _events(text: io.TextIOWrapper) -> Iterator[Row]:
    for value in _json_values(text):
        yield from value if isinstance(value, list) else value.get("events", [value])


def _json_values(text: io.TextIOWrapper) -> Iterator[Any]:
    """The file's values. They are streamed while each has one line, and from there on the rest is read whole."""
    for number, line in enumerate(text):
        try:
            yield json.loads(line)
        except json.JSONDecodeError:
            if line.strip():
                yield from _spread_values("\n" * number + line + text.read())


def _spread_values(text: str) -> Iterator[Any]:
    decoder, position = json.JSONDecoder(), 0
    while (space := SPACE.match(text, position)) and space.end() < len(text):
        value, position = decoder.raw_decode(text, space.end())
        yield value


def write_part(db: Database, part: Part, target: Path) -> None:
    texts = db.scratch / "part.parquet"
    write_texts(texts, list(TABLES[part.source.table].columns), part.rows)
    db.write(f"SELECT {typed_columns(part.source.table)} FROM {read_parquet(texts)}", target)
    texts.unlink()


def write_texts(target: Path, names: Sequence[str], rows: Iterable[Mapping[Any, Any]]) -> None:
    """The rows' values for these names, as a Parquet file of text columns."""
    import pyarrow

    def batches(remaining: Iterator[Mapping[Any, Any]]) -> Iterator[Any]:
        while batch := list(islice(remaining, BATCH_ROWS)):
            columns = [[None if row.get(name) is None else str(row[name]) for row in batch] for name in names]
            yield pyarrow.table(columns, list(names))

    write_batches(target, names, batches(iter(rows)))


def write_batches(target: Path, names: Sequence[str], batches: Iterable[Any]) -> None:
    """Arrow's batches as a Parquet file of text columns, since a client may type each batch differently."""
    import pyarrow
    from pyarrow import parquet

    schema = pyarrow.schema([(name, pyarrow.string()) for name in names])
    with parquet.ParquetWriter(target, schema) as writer:
        for batch in batches:
            writer.write(batch.rename_columns(list(names)).cast(schema))
