"""All of a report's inputs, scanned and checked against each other."""

import os
from dataclasses import dataclass, field, replace
from pathlib import Path

from meterbook.database import Database
from meterbook.inputs.files import InputFile, scan_files
from meterbook.model import handover
from meterbook.model.errors import InputError
from meterbook.model.parameters import EXAMPLE_INPUT, Parameters
from meterbook.model.progress import Progress
from meterbook.reading.cache import cached, prune
from meterbook.reading.deliveries.manifests import UNKNOWN_ORIGIN, current_files
from meterbook.reading.paths import HISTORY_INDEX, find_files
from meterbook.reading.scan import Export, Scan
from meterbook.remote.buckets import is_bucket, mirror
from meterbook.remote.snapshots import is_live, scan_live

MAX_PROBLEMS = 20


@dataclass(frozen=True)
class Inputs:
    """Every table that was read.

    `folded` derives from `exports`.
    `histories` are history folders' indexes. With `lacks_history`, the `history` parameter names none.
    """

    exports: list[Export] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    superseded: list[str] = field(default_factory=list)
    folded: list[Export] = field(default_factory=list)
    files: list[InputFile] = field(default_factory=list)
    histories: list[InputFile] = field(default_factory=list)
    lacks_history: bool = False

    def of(self, table: str) -> list[Export]:
        return [export for export in self.exports + self.folded if export.source.table == table and not export.is_empty]

    def readable(self) -> "Inputs":
        return replace(self, problems=[])

    def checked(self) -> "Inputs":
        if self.problems:
            shown, more = self.problems[:MAX_PROBLEMS], len(self.problems[MAX_PROBLEMS:])
            raise InputError("\n".join(shown) + (f"\nAnd {more} more." if more else ""))
        if not self.exports and self.histories:
            raise InputError(f"{self.histories[0].folder_label} is a history folder. Give the exports to add to it.")
        if not self.exports:
            raise InputError("The inputs hold only manifests. Give the exports that they list.")
        if all(export.is_empty for export in self.exports):
            reasons = "; ".join(f"{export.label}: {export.why_empty}" for export in self.exports[:5])
            raise InputError(f"{reasons}. Export a period that has data.")
        return self


def scan_exports(
    db: Database,
    parameters: Parameters,
    progress: Progress,
    keep_lines: bool,
    keep_detail: bool = False,
    snapshots: Path | None = None,
    keep_resources: bool = False,
) -> Inputs:
    """Read every file and service, and collect all problems rather than stop at the first."""
    entries = [str(example_exports()) if entry == EXAMPLE_INPUT else entry for entry in parameters.inputs]
    services, buckets = list(dict.fromkeys(filter(is_live, entries))), list(filter(is_bucket, entries))
    paths = [entry for entry in entries if entry not in services + buckets]
    if buckets:
        progress("Listing object storage")
    remote = mirror(buckets)
    if remote.folder:
        paths.append(str(remote.folder))
    found, problems = find_files(paths) if paths or not services else ([], [])
    named = {path: InputFile(path, remote.objects.get(path), remote.with_addresses(str(path))) for path in found}
    current = current_files([path for path in found if path.name != HISTORY_INDEX], parameters.parts)
    files = [replace(named[path], origin=current.origins.get(path, UNKNOWN_ORIGIN)) for path in current.files]
    scan = Scan(parameters, keep_lines or keep_resources, keep_detail, keep_resources)
    exports, faults = scan_files(db, files, scan, progress)
    home = snapshots or Path(os.environ.get(handover.SNAPSHOTS_VARIABLE) or db.scratch)
    for address in services:
        try:
            exports += scan_live(db, address, scan, home, progress)
        except InputError as error:
            faults.append(str(error))
    prune()
    problems = list(map(remote.with_addresses, problems + faults + current.problems))
    superseded = [named[path].label for path in current.superseded]
    histories = [file for file in named.values() if file.path.name == HISTORY_INDEX]
    return Inputs(exports, problems, superseded, files=files, histories=histories)


def example_exports() -> Path:
    def build(folder: Path) -> None:
        from meterbook.demo import write_exports  # It needs pandas, which scanning does not.

        write_exports(folder)

    return cached("example", build)
