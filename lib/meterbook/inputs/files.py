"""Each input file, on this machine or in object storage, through the engine that the parameters name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path

from meterbook.database import Database
from meterbook.model.errors import InputError
from meterbook.model.parameters import Parameters
from meterbook.model.progress import Progress
from meterbook.reading.accounting import RowCount
from meterbook.reading.cache import file_state
from meterbook.reading.deliveries.manifests import UNKNOWN_ORIGIN, Origin
from meterbook.reading.scan import Export, Scan, count_file, explained, scan_file
from meterbook.remote.buckets import StoredObject
from meterbook.remote.spark.bills import Task, reduce_ahead, reduced_on_spark


@dataclass(frozen=True)
class InputFile:
    """A file among the inputs. For an object that is `stored` elsewhere, `path` is its place in the mirror."""

    path: Path
    stored: StoredObject | None = None
    address: str | None = None
    origin: Origin = UNKNOWN_ORIGIN

    @property
    def label(self) -> str:
        return self.address or str(self.path)

    @property
    def folder_label(self) -> str:
        return self.label.removesuffix(self.path.name)[:-1] or "."

    @property
    def facts(self) -> dict[str, object]:
        if self.stored:
            return {"path": self.label, "bytes": self.stored.about["size"], "modified": self.stored.modified}
        stat = self.path.stat()
        return {"path": self.label, "bytes": stat.st_size, "modified": datetime.fromtimestamp(int(stat.st_mtime), UTC)}

    def content(self) -> Path:
        """Where its bytes lie on this machine. An object is fetched first."""
        return self.stored.copy() if self.stored else self.path

    def exports(self, scan: Scan, db: Database) -> list[Export]:
        if scan.parameters.engine == "spark" and (bills := reduced_on_spark(self.for_spark(scan))):
            return bills
        return scan_file(db, self.content(), self.label, scan)

    def count_rows(self, parameters: Parameters, db: Database) -> dict[str, RowCount]:
        return count_file(db, self.content(), self.label, parameters)

    def for_spark(self, scan: Scan) -> Task:
        if self.stored:
            return Task(self.stored.address, self.label, self.stored.state, self.stored.about["size"], scan)
        with explained(self.label):
            address = f"file:{self.path.absolute()}"
            return Task(address, self.label, file_state(self.path), self.path.stat().st_size, scan)


def scan_files(
    db: Database, files: Sequence[InputFile], scan: Scan, progress: Progress
) -> tuple[list[Export], list[str]]:
    """The exports, and what is wrong with the other files."""
    exports: list[Export] = []
    problems = []
    if scan.parameters.engine == "spark":
        reduce_ahead([file.for_spark(scan) for file in files], progress)
    for number, file in enumerate(files, 1):
        progress(f"Reading {file.path.name} ({number} of {len(files)})")
        with_lines = partial(file.exports, replace(scan, keep_lines=True, keep_detail=True))
        count_rows = partial(file.count_rows, scan.parameters)
        try:
            for export in file.exports(scan, db):
                exports.append(replace(export, origin=file.origin, with_lines=with_lines, count_rows=count_rows))
        except InputError as error:
            problems += str(error).splitlines()
    return exports, problems
