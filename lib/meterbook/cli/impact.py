"""The verb for a pull request."""

from pathlib import Path
from typing import Annotated

import typer

from meterbook.cli.options import File, Overrides, Paths, names_in, parameters_from


def byte_size(text: str) -> float:
    from pydantic import ByteSize, TypeAdapter

    try:
        size = float(text)
    except ValueError:
        size = float(TypeAdapter(ByteSize).validate_python(text))
    if not 0 <= size < 1e30:
        raise ValueError(text)
    return size


def _bytes(name: str, help_text: str) -> typer.models.OptionInfo:
    return typer.Option(name, parser=byte_size, metavar="SIZE", help=help_text)


def _number(help_text: str) -> typer.models.OptionInfo:
    return typer.Option(min=0, max=1e12, metavar="N", help=help_text)


def impact(
    pipeline: Annotated[str, typer.Option(metavar="NAME", help="The pipeline that the change affects.")],
    paths: Paths = None,
    file: File = None,
    parameter: Overrides = None,
    run: Annotated[Path | None, typer.Option(metavar="FILE", help="The record of a trial run.")] = None,
    read_bytes: Annotated[float | None, _bytes("--bytes", "What a run would read, such as 340GB.")] = None,
    before_bytes: Annotated[
        float | None, _bytes("--before-bytes", "What it reads now, if its history lacks that.")
    ] = None,
    node_hours: Annotated[float | None, _number("What a run would use.")] = None,
    seconds: Annotated[float | None, _number("How long a run would take.")] = None,
    nodes: Annotated[float | None, _number("On how many machines.")] = None,
    sql: Annotated[Path | None, typer.Option(metavar="FILE", help="Changed SQL, for a BigQuery dry run.")] = None,
    base_sql: Annotated[Path | None, typer.Option(metavar="FILE", help="The same SQL before the change.")] = None,
    label: Annotated[list[str] | None, typer.Option(metavar="NAME", help="The pull request's labels.")] = None,
) -> None:
    """Print what a change does to a pipeline's cost and margin, as Markdown.

    A rise over 50% exits 1 until --label cost-reviewed is given.
    """
    from meterbook.dataset.loading import load_dataset
    from meterbook.questions.impact import assess, comment, compute, fetch, show
    from meterbook.remote.bigquery import bytes_to_read

    parameters = parameters_from(paths, file, parameter)
    data = load_dataset(parameters, latest=True)
    runs = fetch.successes(data, pipeline)
    stated = compute.RunCost(read_bytes, node_hours, seconds, nodes)
    if run:
        alone: dict[str, object] = {"inputs": [str(run)], "shared": {}, "rules": [], "by": []}
        alone |= {"month": None, "period": None, "against": None}
        trial = load_dataset(parameters.model_copy(update=alone), latest=True)
        stated = compute.with_trial(stated, fetch.successes(trial, runs.pipeline.iloc[-1]))
    base_sql_bytes = sql_bytes = None
    if sql and stated.bytes is None:
        base_sql_bytes = bytes_to_read(base_sql) if base_sql else None
        sql_bytes = bytes_to_read(sql)
    is_reviewed = show.LABEL in names_in(label)
    result = assess(data, runs, compute.Proposal(stated, before_bytes, sql_bytes, base_sql_bytes, is_reviewed))
    print(comment(data, result))
    raise typer.Exit(int(result.is_held))
