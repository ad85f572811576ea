"""Which series the bill's cost is watched in, and whose each one is. Neither depends on how a report groups."""

from meterbook.database import literal
from meterbook.dataset.ledger.ledger import Ledger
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
    """Builds the view `watched`: the daily usage that the report may see, with its `series` and that one's `owner`.

    A series is a pool, else a pipeline, else a service. Where teams share a pipeline or service, each one's part
    is a series, so that a team's report has the company's incidents. A pipeline's past goes with it to a new team.
    """

    def __init__(self, ledger: Ledger, month: Month) -> None:
        self.db = db = ledger.db
        has_pipelines = db.rows("FROM company_ledger WHERE pipeline IS NOT NULL LIMIT 1")
        service = "concat_ws(' ', service, '(no pipeline)')" if has_pipelines else "service"
        self.subject = f"coalesce(pool || ' (shared)', pipeline, {service}, '(no service)')"
        db.run(f"CREATE OR REPLACE TABLE subjects AS {present_teams(self.subject, 'company_ledger', month)}")
        rows = f"(FROM company_ledger WHERE {USAGE} AND day <= '{month.last_day}')"
        visible = "true"
        if ledger.team:
            # A team's share of a pool moves with the other teams, so a pool is watched whole or not at all.
            whole = "SELECT pool FROM company_ledger GROUP BY pool HAVING count(DISTINCT coalesce(team, '')) = 1"
            team = literal(ledger.team)
            visible = f"""owner = {team} AND CASE WHEN pool IS NULL THEN pipeline IS NOT NULL OR team = {team}
                ELSE pool IN ({whole}) END"""
        db.run(f"CREATE OR REPLACE VIEW watched AS FROM {self.named(rows)} WHERE {visible}")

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
