"""Which series the bill's cost is watched in, and whose each one is. Neither depends on how a report groups.

A series is a pool, else a pipeline, else a service. Where teams share a pipeline or service, each one's part
is a series, so that a team's report has the company's incidents.
"""

from collections.abc import Sequence

import pandas as pd

from meterbook.database import Table, literals
from meterbook.dataset.dataset import Dataset, once
from meterbook.dataset.ledger.following import IS_DIRECT_USAGE
from meterbook.dataset.narrowing import of_team
from meterbook.model.periods import Period

# Fees, taxes and credits land on one day or change with the month, which is no incident.
USAGE = "category = 'usage' AND NOT is_spread AND follows IS NULL"


def present_teams(name: str, rows: str, period: Period) -> str:
    """SQL for each `name` with the teams that have usage in its last month up to the period's end. NULL is no team.

    A team whose usage ended before another's began has handed it over. Fees and shares of pools count only where
    there is nothing else, since they are given out for whole months.
    """
    return f"""SELECT name, list(team ORDER BY team) AS teams FROM (
        FROM (SELECT {name} AS name, team, last_day(day) AS month, min(day) AS first, max(day) AS last,
                  {IS_DIRECT_USAGE} AS is_direct
              FROM {rows} WHERE day <= '{period.last_day}' AND charge IS NULL AND effective <> 0
              GROUP BY 1, 2, 3, 6 QUALIFY (month, is_direct) = max((month, is_direct)) OVER (PARTITION BY name))
        QUALIFY last >= max(first) OVER (PARTITION BY name)) GROUP BY name"""


@once
def company_usage(data: Dataset) -> Table:
    """The daily usage of every `series`. A team's report may learn from it only that some cost moved."""
    assert data.ledger
    usage = f"(FROM {data.ledger.company_rows} WHERE {USAGE} AND day <= '{data.scope.period.last_day}')"
    return data.db.view("company_usage", f"FROM {with_series(data, usage)}")


@once
def watched_usage(data: Dataset) -> Table:
    """The daily usage of each `series` that the report pays into, with its `owner`.

    A pool, or a pipeline that changed hands, is watched whole, so its incidents must be cut by `paid_shares`.
    """
    rows = company_usage(data)
    if not (team := data.scope.team):
        return rows
    return data.db.view("watched", f"FROM {rows} WHERE series IN (SELECT series FROM {rows} WHERE {of_team(team)})")


def paid_shares(data: Dataset, names: Sequence[str]) -> dict[str | None, pd.DataFrame]:
    """For those of the series that had several payers, by day: the report's `share` of the cost, and its `owner`.

    Where the report covers several of a day's payers there is no owner, and `teams` counts them.
    """
    if not names:
        return {}
    own = f"FILTER ({of_team(data.scope.team)})"
    paid = data.db.frame(f"""
        SELECT series, day, coalesce(sum(cost) {own}, 0)::DOUBLE / sum(cost)::DOUBLE AS share,
            CASE WHEN count(*) {own} = 1 THEN any_value(team) {own} END AS owner, count(team) {own} AS teams
        FROM (SELECT series, day, team, sum(effective) AS cost FROM {watched_usage(data)}
              WHERE series IN ({literals(names)}) GROUP BY 1, 2, 3
              QUALIFY count(DISTINCT coalesce(team, '')) OVER (PARTITION BY series) > 1)
        WHERE cost > 0 GROUP BY 1, 2 ORDER BY 1, 2""")
    return {name: days.set_index("day") for name, days in paid.groupby("series")}


def with_series(data: Dataset, rows: str) -> str:
    """SQL that adds `series` and `owner` to rows of the ledger."""
    subject, subjects = _subjects(data)
    part = "coalesce(coalesce(pipeline, service) || ' (' || team || ')', team)"
    return f"""(SELECT r.*,
        CASE WHEN len(teams) > 1 AND pool IS NULL THEN coalesce({part}, {subject}) ELSE {subject} END AS series,
        CASE WHEN len(teams) = 1 THEN teams[1] WHEN pool IS NULL THEN team END AS owner
        FROM {rows} r LEFT JOIN {subjects} subjects ON subjects.name = {subject})"""


@once
def _subjects(data: Dataset) -> tuple[str, Table]:
    """SQL for a row's pool, pipeline or service, and a table of the teams that pay for each."""
    assert data.ledger
    rows = data.ledger.company_rows
    has_pipelines = data.db.rows(f"FROM {rows} WHERE pipeline IS NOT NULL LIMIT 1")
    service = "concat_ws(' ', service, '(no pipeline)')" if has_pipelines else "service"
    subject = f"coalesce(pool || ' (shared)', pipeline, {service}, '(no service)')"
    return subject, data.db.table("subjects", present_teams(subject, rows, data.scope.period))
