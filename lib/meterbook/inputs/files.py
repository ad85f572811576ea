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
from meterbook.reading.scan import Export, count_file, explained, scan_file
from meterbook.remote.buckets import Stored
from meterbook.remote.spark.bills import Bill, reduce_ahead, reduced_on_spark


@dataclass(frozen=True)
class InputFile:
    """For an object that is `stored` elsewhere, `path` is its place in the mirror."""

    path: Path
    stored: Stored | None = None
    address: str | None = None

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

    def for_spark(self) -> Bill:
        if self.stored:
            return Bill(self.stored.address, self.label, self.stored.state, self.stored.about["size"])
        with explained(self.label):
            return Bill(f"file:{self.path.absolute()}", self.label, file_state(self.path), self.path.stat().st_size)


def scan_files(
    db: Database,
    files: Sequence[InputFile],
    parameters: Parameters,
    progress: Progress,
    keep_lines: bool,
    keep_detail: bool,
) -> tuple[list[Export], list[str]]:
    """The exports, and what is wrong with the other files."""
    exports: list[Export] = []
    problems = []
    if parameters.engine == "spark":
        reduce_ahead([file.for_spark() for file in files], parameters, keep_lines, progress)
    for number, file in enumerate(files, 1):
        progress(f"Reading {file.path.name} ({number} of {len(files)})")
        try:
            with_lines = partial(_scan, file, parameters, True, True)
            found = _scan(file, parameters, keep_lines, keep_detail, db)
            count_rows = partial(_count, file, parameters)
            exports += [
                replace(export, path=file.path, with_lines=with_lines, count_rows=count_rows) for export in found
            ]
        except InputError as error:
            problems += str(error).splitlines()
    return exports, problems


def _count(file: InputFile, parameters: Parameters, db: Database) -> dict[str, RowCount]:
    return count_file(db, file.stored.copy() if file.stored else file.path, file.label, parameters)


def _scan(file: InputFile, parameters: Parameters, keep_lines: bool, keep_detail: bool, db: Database) -> list[Export]:
    if parameters.engine == "spark" and (bills := reduced_on_spark(file.for_spark(), parameters, keep_lines)):
        return bills
    copy = file.stored.copy() if file.stored else file.path
    return scan_file(db, copy, file.label, parameters, keep_lines, keep_detail)
