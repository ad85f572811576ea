"""The verb that wraps a job."""

from datetime import datetime
from pathlib import Path
from typing import Annotated

import typer

Count = Annotated[float | None, typer.Option(min=0, metavar="N")]


def record(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="The job.")],
    pipeline: Annotated[str, typer.Option(metavar="NAME", help="The pipeline that this is a run of.")],
    to: Annotated[Path, typer.Option(metavar="FILE", help="The file to append to.")] = Path("runs.jsonl"),
    scheduled_at: Annotated[
        datetime | None, typer.Option(parser=datetime.fromisoformat, metavar="TIME", help="When it was due to start.")
    ] = None,
    rows_in: Count = None,
    rows_out: Count = None,
    nodes: Count = None,
    memory_limit_mb: Count = None,
) -> None:
    """Run a job, append its duration, peak memory, rows and status to a file, and exit as it did.

    Example: meterbook record --pipeline gold_daily -- dbt build
    """
    from meterbook.recording import Run, record_command

    known = Run(rows_in, rows_out, nodes, memory_limit_mb=memory_limit_mb, scheduled_at=scheduled_at)
    raise typer.Exit(record_command(pipeline, to, command, known))
