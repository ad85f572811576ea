"""The verb that prints a breakdown."""

import sys
from enum import StrEnum
from typing import Annotated

import typer

from meterbook.cli.options import File, Overrides, Paths, parameters_from


class Format(StrEnum):
    TABLE = "table"
    CSV = "csv"
    JSON = "json"


def costs(
    paths: Paths = None,
    file: File = None,
    parameter: Overrides = None,
    format: Annotated[Format, typer.Option(case_sensitive=False, help="CSV and JSON hold every row.")] = Format.TABLE,
) -> None:
    """Print cost by any dimensions, for any period and filter.

    Example: meterbook costs exports/ -p period=2026-Q3 -p by=team,service -p where.region="eu-*"
    """
    from meterbook.dataset.loading import load_dataset
    from meterbook.display import terminal
    from meterbook.display.spreadsheet import write_rows
    from meterbook.model.errors import InputError
    from meterbook.model.loading import no_input
    from meterbook.questions import costs as question

    parameters = parameters_from(paths, file, parameter)
    if not (parameters.inputs or parameters.history):
        raise no_input()
    data = load_dataset(parameters)
    if not (found := question.breakdown(data)):
        raise InputError(
            f"The inputs hold no costs for {data.scope.period.title}. Add a bill, or choose another period."
        )
    if format is Format.TABLE:
        terminal.show(question.printed(found, data))
        return
    if format is Format.CSV:
        write_rows(found.rows, sys.stdout, line_end="\n")
    else:
        print(found.rows.to_json(orient="records", double_precision=2, force_ascii=False, indent=1))
    for note in question.caveats(found, data):
        print(note, file=sys.stderr)
