"""Options and progress that several verbs share."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from meterbook.model.progress import Progress

if TYPE_CHECKING:
    from meterbook.model.parameters import Parameters

ReportName = Annotated[str, typer.Argument(metavar="REPORT", help="A report's name, or the path of a notebook.")]
Paths = Annotated[list[str] | None, typer.Argument(metavar="[PATH]...", help="Files, folders, globs or addresses.")]
File = Annotated[Path | None, typer.Option("--file", "-f", metavar="PARAMS.yaml", help="A parameter file.")]
Overrides = Annotated[
    list[str] | None,
    typer.Option("--parameter", "-p", metavar="NAME=VALUE", help="Overrides the file. Names can be dotted."),
]
Out = Annotated[str | None, typer.Option(metavar="DIR", help="A folder or an address. Default: outputs/REPORT/PERIOD.")]
Timeout = Annotated[int, typer.Option(min=1, metavar="SECONDS", help="The longest that a cell may run.")]
Heartbeat = Annotated[
    bool, typer.Option("--heartbeat", help="On success, ping the address in METERBOOK_HEARTBEAT_URL.")
]


@contextmanager
def progress() -> Iterator[Progress]:
    """A spinner on a terminal, and a line for each step in a log."""
    if not sys.stderr.isatty():
        yield lambda step: print(step, file=sys.stderr, flush=True)
        return
    from rich.console import Console
    from rich.text import Text

    with Console(stderr=True).status("Starting") as status:
        yield lambda step: status.update(Text(step))


def names_in(options: list[str] | None) -> list[str]:
    """The names that a repeated option gives, where each may list several with commas."""
    return [name.strip().lower() for option in options or [] for name in option.split(",")]


def parameters_from(paths: list[str] | None, file: Path | None, assignments: list[str] | None) -> "Parameters":
    from meterbook.model.loading import gather, parse_overrides, validate
    from meterbook.model.parameters import Parameters

    return validate(Parameters, gather(paths or [], file, parse_overrides(assignments or [])))
