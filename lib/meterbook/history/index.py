"""The index of a history folder: the one file that says which Parquet files count."""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import date
from pathlib import Path

from pydantic import TypeAdapter

from meterbook.database import identifier, read_parquet
from meterbook.model.errors import InputError
from meterbook.model.tables import STORED_TABLES
from meterbook.reading.deliveries.delivery import Facts
from meterbook.reading.paths import HISTORY_INDEX, HISTORY_PART
from meterbook.sources import FORMATS
from meterbook.sources.source import Source

FORMAT_VERSION = 2


@dataclass(frozen=True, order=True)
class Series:
    """The rows of one format. `table` is a canonical table, or the summary of one."""

    source: str
    table: str

    @property
    def sums(self) -> "Series":
        """The series that holds the sums of its old detail."""
        return Series(self.source, str(STORED_TABLES[self.table].sums))

    @property
    def ids(self) -> "Series":
        """The series that holds the identities of what was summed."""
        return Series(self.source, str(STORED_TABLES[self.table].ids))


@dataclass(frozen=True, order=True)
class Part:
    """One month of a series, in a file that never changes."""

    source: str
    table: str
    month: str
    file: str
    rows: int
    size: int

    @property
    def series(self) -> Series:
        return Series(self.source, self.table)


@dataclass(frozen=True)
class Step:
    """What undoes one collect: the parts that it added and removed, and how many deliveries were known before it."""

    added: list[Part]
    removed: list[Part]
    deliveries: int


@dataclass(frozen=True)
class Index:
    """What a history folder holds.

    `retired` files are no longer read, but a report that began before the last change may need them.
    `deliveries` has the id and facts of every bill's month that was ever collected, in order.
    """

    folder: Path
    parts: list[Part] = field(default_factory=list)
    retired: list[str] = field(default_factory=list)
    deliveries: list[tuple[str, Facts]] = field(default_factory=list)
    steps: list[Step] = field(default_factory=list)

    @property
    def needed(self) -> set[str]:
        """The names of the files that must stay."""
        undone = (part for step in self.steps for part in step.removed)
        return {*self.retired, *(part.file for part in (*self.parts, *undone))}

    @property
    def series(self) -> list[Series]:
        return sorted({part.series for part in self.parts})

    def of(self, series: Series) -> list[Part]:
        return [part for part in self.parts if part.series == series]

    def rows(self, parts: Sequence[Part]) -> str:
        """SQL for the parts' rows. A column that is newer than a part is unknown in it."""
        spec = STORED_TABLES[parts[0].table]
        columns = {**spec.columns, **spec.stored_columns}
        unknown = ", ".join(f"NULL::{sql_type} AS {identifier(name)}" for name, sql_type in columns.items())
        reads = [f"FROM {read_parquet(self.folder.absolute() / part.file)}" for part in parts]
        return f"(SELECT {unknown} WHERE false UNION ALL BY NAME {' UNION ALL BY NAME '.join(reads)})"

    def text(self) -> str:
        document = {
            "format_version": FORMAT_VERSION,
            "parts": [asdict(part) for part in sorted(self.parts)],
            "retired": self.retired,
            "deliveries": [{"id": id, **asdict(facts)} for id, facts in self.deliveries],
            "steps": [asdict(step) for step in self.steps],
        }
        return json.dumps(document, indent=1, default=date.isoformat) + "\n"


INDEX = TypeAdapter(Index)


def stored_source(index: Index, series: Series) -> Source:
    """The format of stored rows. They are canonical already, so its own conversions must not run again."""
    source = FORMATS.get(series.source)
    if not source or series.table not in STORED_TABLES:
        raise InputError(f"{index.folder} holds {series.source}, which this release cannot read. Upgrade Meterbook.")
    return replace(source, title=f"history of {source.title}", tags_json="tags", table_names=None)


def read_index(folder: Path) -> Index:
    path = folder / HISTORY_INDEX
    try:
        document = json.loads(path.read_text(encoding="utf-8"))
        if (version := document["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade Meterbook."
            )
        deliveries = [(each["id"], each) for each in document.get("deliveries", [])]
        listed = {"parts": document["parts"], "retired": document["retired"], "steps": document.get("steps", [])}
        index = INDEX.validate_python({"folder": folder, "deliveries": deliveries, **listed})
        if not all(HISTORY_PART.fullmatch(name) for name in index.needed):
            raise ValueError("it lists a file that is not a part")
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(
            f"{path} is damaged ({str(error).splitlines()[0]}). Restore the folder from a backup."
        ) from None
    check_files(index)
    return index


def check_files(index: Index) -> None:
    for part in index.parts:
        file = index.folder / part.file
        if not file.is_file() or file.stat().st_size != part.size:
            raise InputError(f"{file} is missing or damaged. Restore the folder from a backup.")
