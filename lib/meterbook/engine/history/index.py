"""The index of a history folder: the one file that says which Parquet files count."""

import json
import re
from dataclasses import asdict, dataclass, field
from pathlib import Path

from meterbook.engine.database import read_parquet, typed_columns
from meterbook.engine.paths import HISTORY_INDEX, HISTORY_PART
from meterbook.model.errors import InputError
from meterbook.model.tables import TABLES

FORMAT_VERSION = 1


@dataclass(frozen=True, order=True)
class Series:
    """The rows of one format. `table` is a canonical table, or the summary of one."""

    source: str
    table: str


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
class Index:
    """`retired` files are no longer read, but a report that began before the last change may need them."""

    folder: Path
    parts: list[Part] = field(default_factory=list)
    retired: list[str] = field(default_factory=list)

    @property
    def series(self) -> list[Series]:
        return sorted({part.series for part in self.parts})

    def of(self, series: Series) -> list[Part]:
        return [part for part in self.parts if part.series == series]

    def rows(self, parts: list[Part]) -> str:
        """SQL for the parts' rows. A column that is newer than a part is unknown in it."""
        reads = [f"FROM {read_parquet(self.folder.absolute() / part.file)}" for part in parts]
        if parts[0].table in TABLES:
            reads.insert(0, f"SELECT {typed_columns(parts[0].table, ())} WHERE false")
        return f"({' UNION ALL BY NAME '.join(reads)})"

    def text(self) -> str:
        parts = [asdict(part) for part in sorted(self.parts)]
        return json.dumps({"format_version": FORMAT_VERSION, "parts": parts, "retired": self.retired}, indent=1) + "\n"


def read_index(folder: Path) -> Index:
    path = folder / HISTORY_INDEX
    try:
        document = json.loads(path.read_text(encoding="utf-8"))
        if (version := document["format_version"]) > FORMAT_VERSION:
            raise InputError(
                f"{path} has format version {version}, and this release reads up to {FORMAT_VERSION}. "
                "Upgrade Meterbook."
            )
        index = Index(folder, [Part(**part) for part in document["parts"]], list(document["retired"]))
        if not all(re.fullmatch(HISTORY_PART, part.file) for part in index.parts):
            raise ValueError("it lists a file that is not a part")
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged ({error}). Restore the folder from a backup.") from None
    for part in index.parts:
        file = folder / part.file
        if not file.is_file() or file.stat().st_size != part.size:
            raise InputError(f"{file} is missing or damaged. Restore the folder from a backup.")
    return index
