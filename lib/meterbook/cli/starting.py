"""Verbs for getting started."""

import json
from pathlib import Path
from typing import Annotated

import typer

from meterbook.cli.options import File, Overrides, Paths, parameters_from, progress
from meterbook.model.errors import InputError


def check(paths: Paths = None, file: File = None, parameter: Overrides = None) -> None:
    """Say what each file was taken for, and list every problem at once."""
    from meterbook.model.parameters import Parameters
    from meterbook.starting.inspection import inspect

    problems = []
    try:
        parameters = parameters_from(paths, file, parameter)
    except InputError as error:
        if not paths:
            raise
        problems, parameters = str(error).splitlines(), Parameters(inputs=paths)
    with progress() as step:
        found = inspect(parameters, step)
    print(*found.lines, sep="\n")
    if problems := list(dict.fromkeys(problems + found.problems)):
        raise InputError("\n".join([f"{len(problems)} to fix:", *(f"- {problem}" for problem in problems)]))
    print("No problems.")


def init(
    paths: Paths = None,
    parameter: Overrides = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The file to write.")] = Path("meterbook.yaml"),
) -> None:
    """Write a commented parameter file from the data, with proposed tag keys and rules."""
    from meterbook.starting.starter import write_starter

    write_starter(parameters_from(paths, None, parameter), out)
    print(f"Wrote {out}. Edit it, then: meterbook run monthly -f {out}")


def schema() -> None:
    """Print the JSON Schema of a parameter file, for an editor to check it by."""
    from meterbook.model.parameters import json_schema

    print(json.dumps(json_schema(), indent=2))
