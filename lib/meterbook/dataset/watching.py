"""Which series the bill's cost is watched in, and whose each one is. Neither depends on how a report groups."""

import pandas as pd

from meterbook.database import literals
from meterbook.dataset.ledger.ledger import Ledger
from meterbook.dataset.narrowing import of_team
from meterbook.model.periods import Month

# Fees, taxes and credits land on one day or change with the month, which is no incident.
USAGE = "category = 'usage' AND NOT is_spread AND follows IS NULL"


def present_teams(name: str, rows: str, month: Month) -> str:
    """SQL for each `name` with the teams that have usage in its last month up to this one. NULL is no team.

    A team whose usage ended before another's began has handed it over.
    """
    return f"""SELECT name, list(team ORDER BY team) AS teams FROM (
        FROM (SELECT {name} AS name, team, last_day(day) AS month, min(day) AS first, max(day) AS last
              FROM {rows} WHERE day <= '{month.last_day}' AND charge IS NULL AND effective <> 0
              GROUP BY 1, 2, 3 QUALIFY month = max(month) OVER (PARTITION BY name))
        QUALIFY last >= max(first) OVER (PARTITION BY name)) GROUP BY name"""


class Watched:
    """Builds the view `watched`: the daily usage of each `series` that the report pays into, and its `owner`.

    A series is a pool, else a pipeline, else a service. Where teams share a pipeline or service, each one's part
    is a series, so that a team's report has the company's incidents. A pool, or a pipeline that changed hands, is
    watched whole, so `payments` must narrow its incidents before a team sees them.
    """

    def __init__(self, ledger: Ledger, month: Month) -> None:
        self.db = db = ledger.db
        has_pipelines = db.rows("FROM company_ledger WHERE pipeline IS NOT NULL LIMIT 1")
        service = "concat_ws(' ', service, '(no pipeline)')" if has_pipelines else "service"
        self.subject = f"coalesce(pool || ' (shared)', pipeline, {service}, '(no service)')"
        db.run(f"CREATE OR REPLACE TABLE subjects AS {present_teams(self.subject, 'company_ledger', month)}")
        rows = f"(FROM company_ledger WHERE {USAGE} AND day <= '{month.last_day}')"
        own = of_team(ledger.team)
        db.run(f"""CREATE OR REPLACE VIEW watched AS FROM {self.named(rows)}
            WHERE {f"series IN (SELECT series FROM {self.named(rows)} WHERE {own})" if ledger.team else own}""")

    def payments(self, names: list[str]) -> dict[str, pd.DataFrame]:
        """For those series that had several payers, the cost by day and team. No team has an empty name."""
        paid = self.db.frame(f"""SELECT series, day, coalesce(team, '') AS payer, sum(effective)::DOUBLE AS cost
            FROM watched WHERE series IN ({literals(names or [""])}) GROUP BY 1, 2, 3
            QUALIFY count(DISTINCT payer) OVER (PARTITION BY series) > 1""")
        return {name: own.pivot(index="day", columns="payer", values="cost") for name, own in paid.groupby("series")}

    def named(self, rows: str) -> str:
        """SQL that adds `series` and `owner` to placed rows."""
        part = "coalesce(coalesce(pipeline, service) || ' (' || team || ')', team)"
        return f"""(SELECT r.*, CASE WHEN len(teams) > 1 AND pool IS NULL THEN coalesce({part}, {self.subject})
                ELSE {self.subject} END AS series,
            CASE WHEN len(teams) = 1 THEN teams[1] WHEN pool IS NULL THEN team END AS owner
            FROM {rows} r LEFT JOIN subjects ON subjects.name = {self.subject})"""

    def owners(self) -> dict[str, str | None]:
        return dict(self.db.rows("SELECT DISTINCT series, owner FROM watched"))

    def series_of_pipelines(self) -> dict[tuple[str, str | None], str]:
        """By pipeline and team."""
        rows = self.db.rows("SELECT DISTINCT pipeline, owner, series FROM watched WHERE pool IS NULL")
        return {(pipeline, owner): series for pipeline, owner, series in rows}
