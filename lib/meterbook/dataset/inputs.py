"""All that a report reads: the exports, joined with any history."""

from contextlib import closing
from dataclasses import replace
from pathlib import Path

from meterbook.database import Database
from meterbook.history.index import read_index
from meterbook.history.reading import with_history
from meterbook.inputs.exports import Inputs, scan_exports
from meterbook.inputs.files import InputFile
from meterbook.inputs.folding import fold
from meterbook.model.errors import InputError
from meterbook.model.parameters import Parameters
from meterbook.model.progress import Progress
from meterbook.reading.deliveries.settling import settled_files
from meterbook.reading.paths import HISTORY_INDEX
from meterbook.reading.scan import explained
from meterbook.remote.buckets import is_bucket, located, mirror


def scan_inputs(
    db: Database,
    parameters: Parameters,
    progress: Progress = lambda _: None,
    keep_lines: bool = False,
    snapshots: Path | None = None,
    keep_resources: bool = False,
) -> Inputs:
    """The exports together with any history, whether a parameter names it or a path holds it."""
    inputs = Inputs()
    if parameters.inputs or not parameters.history:
        inputs = scan_exports(db, parameters, progress, keep_lines, snapshots=snapshots, keep_resources=keep_resources)
    indexes, problems, lacks_history = list(inputs.histories), list(inputs.problems), False
    if parameters.history:
        named = _index_of(parameters.history)
        lacks_history = not named.path.is_file()
        if not lacks_history:
            indexes.append(named)
        elif not inputs.exports:  # With exports, a report may come before the first collect.
            problems.append(f"{named.folder_label}: no history there. Check the path, or `meterbook collect` first.")
    exports = inputs.exports
    indexes = list({index.path.resolve(): index for index in indexes}.values())
    if len(indexes) > 1:
        problems.append(f"{' and '.join(i.folder_label for i in indexes[:2])} are both history folders. Give only one.")
    elif indexes:
        label = indexes[0].folder_label
        progress(f"Reading {label}")
        try:
            with explained(label):
                index = read_index(indexes[0].path.parent)
                exports = with_history(db, index, exports, parameters)
            if not exports:
                problems.append(f"{label} is empty. Run `meterbook collect` first.")
        except InputError as error:
            problems.append(str(error).replace(str(indexes[0].path.parent), label))
    else:
        try:
            exports = settled_files(db, exports)
        except InputError as error:
            problems.append(str(error))
    return replace(
        inputs,
        exports=exports,
        problems=problems,
        folded=fold(db, exports),
        histories=indexes,
        lacks_history=lacks_history,
    )


def _index_of(history: str) -> InputFile:
    if not is_bucket(history):
        return InputFile(located(history) / HISTORY_INDEX)
    remote = mirror([history], may_be_empty=True)
    path = remote.path_of(history) / HISTORY_INDEX
    return InputFile(path, remote.objects.get(path), f"{history.rstrip('/')}/{HISTORY_INDEX}")


def scan_ahead(parameters: Parameters, progress: Progress, keep_lines: bool, snapshots: Path) -> None:
    """Fill the cache for a notebook that is about to run, and give the memory back."""
    with closing(Database()) as db:
        scan_inputs(db, parameters, progress, keep_lines, snapshots).checked()
