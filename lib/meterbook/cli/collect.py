"""The verb that keeps history."""

from typing import TYPE_CHECKING, Annotated

import typer

from meterbook.cli.options import File, Overrides, Paths, parameters_from, progress

if TYPE_CHECKING:
    from meterbook.engine.history.revising import Change

DEFAULT_FOLDER = "history"


def collect(
    paths: Paths = None,
    file: File = None,
    parameter: Overrides = None,
    history: Annotated[
        str | None, typer.Option(metavar="DIR", help="The folder. Default: the `history` parameter, else history.")
    ] = None,
) -> None:
    """Add exports to the history folder, which outlasts the vendors' retention."""
    from meterbook.engine.history import collecting

    parameters = parameters_from(paths, file, parameter)
    folder = history or parameters.history or DEFAULT_FOLDER
    with progress() as step:
        collected = collecting.collect(parameters, folder, step)
    groups: dict[tuple[str, str], list[Change]] = {}
    for change in collected.changes:
        verb = "Pruned" if not change.rows else "Replaced" if change.removed else "Added"
        groups.setdefault((verb, f"{change.series.source} ({change.series.table})"), []).append(change)
    for (verb, name), changes in sorted(groups.items()):
        months = " to ".join(dict.fromkeys([changes[0].month, changes[-1].month]))
        added, removed = sum(c.added for c in changes), sum(c.removed for c in changes)
        print(f"{verb} {name}, {months}: {added:,} rows in, {removed:,} out.")
    for name in collected.outdated:
        print(f"Kept {name}: the history covers more than the export. To restate it, collect the whole period.")
    print(f"Updated {folder}." if collected.changes else f"Nothing new for {folder}.")
