"""All of a report's inputs, scanned and checked against each other."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path

from meterbook.engine.airflow_database import is_database, scan_database
from meterbook.engine.buckets import is_bucket, mirror
from meterbook.engine.cache import cached, prune
from meterbook.engine.database import Database
from meterbook.engine.deliveries import current_files
from meterbook.engine.folding import fold
from meterbook.engine.history.index import read_index
from meterbook.engine.history.reading import with_history
from meterbook.engine.paths import HISTORY_INDEX, find_files
from meterbook.engine.scan import Export, explained, scan_file
from meterbook.model.errors import InputError
from meterbook.model.parameters import EXAMPLE_INPUT, Parameters

Progress = Callable[[str], None]
MAX_PROBLEMS = 20


@dataclass(frozen=True)
class Inputs:
    """`kinds` holds what manifests say of files: actual or amortized. `folded` derives from `exports`."""

    exports: list[Export]
    problems: list[str]
    superseded: list[Path]
    kinds: dict[Path, str]
    folded: list[Export] = field(default_factory=list)
    histories: list[Path] = field(default_factory=list)

    def of(self, table: str) -> list[Export]:
        return [export for export in self.exports + self.folded if export.source.table == table and not export.is_empty]

    def readable(self) -> "Inputs":
        return replace(self, problems=[])

    def checked(self) -> "Inputs":
        if self.problems:
            more = len(self.problems) - MAX_PROBLEMS
            raise InputError("\n".join(self.problems[:MAX_PROBLEMS] + [f"And {more} more."] * (more > 0)))
        if not self.exports and self.histories:
            raise InputError(f"{self.histories[0]} is a history folder. Give the exports to add to it.")
        if not self.exports:
            raise InputError("The inputs hold only manifests. Give the exports that they list.")
        if all(export.is_empty for export in self.exports):
            reasons = "; ".join(f"{export.label}: {export.why_empty}" for export in self.exports[:5])
            raise InputError(f"{reasons}. Export a period that has data.")
        return self


def scan_inputs(
    db: Database, parameters: Parameters, progress: Progress = lambda _: None, keep_lines: bool = False
) -> Inputs:
    """The exports together with any history, whether a parameter names it or a path holds it."""
    inputs = scan_exports(db, parameters, progress, keep_lines) if parameters.inputs or not parameters.history else None
    inputs = inputs or Inputs([], [], [], {})
    folders, problems = list(inputs.histories), list(inputs.problems)
    if parameters.history:
        named = Path(parameters.history).expanduser()
        if (named / HISTORY_INDEX).is_file():
            folders.append(named)
        elif not inputs.exports:  # With exports, a report may come before the first collect.
            problems.append(f"{named}: no history there. Check the path, or run `meterbook collect` first.")
    exports, kinds = inputs.exports, inputs.kinds
    folders = list({folder.resolve(): folder for folder in folders}.values())
    if len(folders) > 1:
        problems.append(f"{folders[0]} and {folders[1]} are both history folders. Give only one.")
    elif folders:
        progress(f"Reading {folders[0]}")
        try:
            index = read_index(folders[0])
            with explained(folders[0]):
                exports, kinds = with_history(db, index, exports, kinds, parameters.resource_patterns)
            problems += [f"{folders[0]} is empty. Run `meterbook collect` first."] * (not exports)
        except InputError as error:
            problems.append(str(error))
    return replace(inputs, exports=exports, problems=problems, kinds=kinds, folded=fold(db, exports), histories=folders)


def scan_exports(
    db: Database, parameters: Parameters, progress: Progress, keep_lines: bool, keep_detail: bool = False
) -> Inputs:
    """Read every file, and collect all problems rather than stop at the first."""
    addresses = list(dict.fromkeys(filter(is_database, parameters.inputs)))
    paths = [str(example_exports()) if p == EXAMPLE_INPUT else p for p in parameters.inputs if p not in addresses]
    remote = None
    if buckets := list(filter(is_bucket, paths)):
        progress("Fetching from object storage")
        remote = mirror(buckets)
        paths = [*(path for path in paths if path not in buckets), str(remote.folder)]
    files, problems = find_files(paths) if paths or not addresses else ([], [])
    histories = [file.parent for file in files if file.name == HISTORY_INDEX]
    current = current_files([file for file in files if file.name != HISTORY_INDEX])
    exports: list[Export] = []
    for number, file in enumerate(current.files, 1):
        progress(f"Reading {file.name} ({number} of {len(current.files)})")
        try:
            found = scan_file(db, file, parameters, keep_lines, keep_detail)
            exports += [replace(export, delivery=current.listed_by.get(file)) for export in found]
        except InputError as error:
            problems.append(str(error))
    for address in addresses:
        progress("Reading Airflow's database")
        try:
            exports += scan_database(db, address, parameters)
        except InputError as error:
            problems.append(str(error))
    prune()
    problems += current.problems
    if remote:
        exports = [replace(export, label=remote.with_addresses(export.label)) for export in exports]
        problems = list(map(remote.with_addresses, problems))
    return Inputs(exports, problems, current.superseded, current.kinds, histories=histories)


def scan_ahead(parameters: Parameters, progress: Progress, keep_lines: bool) -> None:
    """Fill the cache for a notebook that is about to run, and give the memory back."""
    db = Database()
    try:
        scan_inputs(db, parameters, progress, keep_lines).checked()
    finally:
        db.close()


def example_exports() -> Path:
    def build(folder: Path) -> None:
        from meterbook.demo import write_exports  # It needs pandas, which scanning does not.

        write_exports(folder)

    return cached("example", build)
