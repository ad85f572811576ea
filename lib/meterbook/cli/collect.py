"""The verb that keeps history."""

from typing import TYPE_CHECKING, Annotated

import typer

from meterbook.cli.options import File, Overrides, Paths, parameters_from, progress
from meterbook.model.errors import InputError

if TYPE_CHECKING:
    from meterbook.history.movements import Movement
    from meterbook.history.store import Change

DEFAULT_FOLDER = "history"


def collect(
    paths: Paths = None,
    file: File = None,
    parameter: Overrides = None,
    history: Annotated[
        str | None, typer.Option(metavar="DIR", help="The folder. Default: the `history` parameter, else history.")
    ] = None,
    replace: Annotated[
        bool, typer.Option("--replace", help="Replace what is stored for these bills' accounts and days.")
    ] = False,
    undo: Annotated[bool, typer.Option("--undo", help="Take back the last collect.")] = False,
) -> None:
    """Add exports to the history folder, which outlasts the vendors' retention."""
    from meterbook.history import collecting

    parameters = parameters_from(paths, file, parameter)
    folder = history or parameters.history or DEFAULT_FOLDER
    if undo:
        if paths or replace:
            raise InputError("--undo takes back the last collect, and reads no export. Give it only --history or -f.")
        for movement in collecting.undo(folder):
            print(_in_money(movement, parameters.currency, came="restored", left="removed"))
        print(f"Undid the last collect into {folder}. Collecting the same exports will add them again.")
        return
    with progress() as step:
        collected = collecting.collect(parameters, folder, step, force=replace)
    for movement in collected.movements:
        print(_in_money(movement, parameters.currency, came="added", left="replaced"))
    for line in _in_rows([change for change in collected.changes if change.series.table != "charges"]):
        print(line)
    for delivery in collected.older:
        later = " and ".join(dict.fromkeys(loss.to for loss in delivery.losses))
        print(f"Passed over {delivery.facts.label} for the days of {delivery.facts.month} that {later} covers.")
    for name in collected.outdated:
        print(f"Kept {name}: the history covers more than the export. To restate it, collect the whole period.")
    print(f"Updated {folder}." if collected.changes else f"Nothing new for {folder}.")
    if any(movement.removed_from for movement in collected.movements):
        print("To take this back, run the same command with --undo in place of the exports.")


def _in_money(movement: "Movement", currency: str, came: str, left: str) -> str:
    from meterbook.display import words

    money = words.Money(movement.currency or currency)
    parts = []
    for verb, amount, names in (
        (came, movement.added, movement.added_from),
        (left, movement.removed, movement.removed_from),
    ):
        if names:
            more = f" and {len(names) - 1} more" if len(names) > 1 else ""
            parts.append(f"{verb} {money.exact(amount)} from {names[0]}{more}")
    return (
        f"{movement.month.title}, {movement.title}: {', and '.join(parts)}. "
        f"The month now holds {money.exact(movement.total)}."
    )


def _in_rows(changes: list["Change"]) -> list[str]:
    groups: dict[tuple[str, str], list[Change]] = {}
    for change in changes:
        verb = "Pruned" if not change.rows else "Replaced" if change.removed else "Added"
        groups.setdefault((verb, f"{change.series.source} ({change.series.table})"), []).append(change)
    lines = []
    for (verb, name), own in sorted(groups.items()):
        months = " to ".join(dict.fromkeys([own[0].month, own[-1].month]))
        added, removed = sum(change.added for change in own), sum(change.removed for change in own)
        lines.append(f"{verb} {name}, {months}: {added:,} rows in, {removed:,} out.")
    return lines
