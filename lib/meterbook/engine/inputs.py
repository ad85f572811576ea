"""All of a report's inputs, scanned and checked against each other."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from meterbook.engine.cache import cached, prune
from meterbook.engine.database import Database
from meterbook.engine.deliveries import current_files
from meterbook.engine.paths import find_files
from meterbook.engine.scan import Export, scan_file
from meterbook.model.errors import InputError
from meterbook.model.parameters import EXAMPLE_INPUT, Parameters

Progress = Callable[[str], None]
MAX_PROBLEMS = 20


@dataclass(frozen=True)
class Inputs:
    """`kinds` holds what manifests say of files: actual or amortized."""

    exports: list[Export]
    problems: list[str]
    superseded: list[Path]
    kinds: dict[Path, str]

    def of(self, table: str) -> list[Export]:
        return [export for export in self.exports if export.source.table == table and not export.is_empty]

    def readable(self) -> "Inputs":
        return replace(self, problems=[])

    def checked(self) -> "Inputs":
        if self.problems:
            more = len(self.problems) - MAX_PROBLEMS
            raise InputError("\n".join(self.problems[:MAX_PROBLEMS] + [f"And {more} more."] * (more > 0)))
        if not self.exports:
            raise InputError("The inputs hold only manifests. Give the exports that they list.")
        if all(export.is_empty for export in self.exports):
            names = ", ".join(export.label for export in self.exports[:5])
            raise InputError(f"{names}: a header but no rows. Export a period that has data.")
        return self


def scan_inputs(
    db: Database, parameters: Parameters, progress: Progress = lambda _: None, keep_lines: bool = False
) -> Inputs:
    """Read every file, and collect all problems rather than stop at the first."""
    paths = [str(example_exports()) if p == EXAMPLE_INPUT else p for p in parameters.inputs]
    files, problems = find_files(paths)
    current = current_files(files)
    exports: list[Export] = []
    for number, file in enumerate(current.files, 1):
        progress(f"Reading {file.name} ({number} of {len(current.files)})")
        try:
            found = scan_file(db, file, parameters, keep_lines)
            exports += [replace(export, delivery=current.listed_by.get(file)) for export in found]
        except InputError as error:
            problems.append(str(error))
    prune()
    return Inputs(exports, problems + current.problems, current.superseded, current.kinds)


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
