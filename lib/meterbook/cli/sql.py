"""The verb that prints export queries."""

from datetime import UTC, datetime
from typing import Annotated

import typer

MONTHS_BACK = 3


def sql(
    source: Annotated[str | None, typer.Argument(metavar="[SOURCE]", help="Leave it out to list them.")] = None,
    since: Annotated[
        datetime | None, typer.Option(formats=["%Y-%m"], metavar="YYYY-MM", help="Default: three months ago.")
    ] = None,
    table: Annotated[str | None, typer.Option(metavar="NAME", help="A bill's table in BigQuery or Athena.")] = None,
    region: Annotated[str, typer.Option(metavar="NAME", help="BigQuery's region.")] = "us",
) -> None:
    """Print the read-only query that exports a source, and the permission that it needs."""
    from meterbook.model.periods import Month
    from meterbook.sources.export_queries import VIEWS, export_query

    if source is None:
        print("\n".join(f"{name:24}{view.source.title}" for name, view in VIEWS.items()))
        return
    first = Month.of(since.date()) if since else Month.of(datetime.now(UTC).date()) - MONTHS_BACK
    print(export_query(source, first, table, region))
