"""Teams, rules and coverage, from the ledger."""

from decimal import Decimal
from functools import cached_property

import pandas as pd

from meterbook.database import literal, literals
from meterbook.dataset.ledger.ledger import within
from meterbook.dataset.ledger.tags import survey
from meterbook.display.blocks import Section, absent
from meterbook.model.findings import Finding
from meterbook.model.money import ZERO, apportion, cents
from meterbook.questions.bridges.fetch import Explanation
from meterbook.questions.owners import show as owners
from meterbook.questions.owners.compute import TeamCost, team_costs
from meterbook.questions.spend.fetch import NO_BILL

SPLITS = {
    "even": "evenly",
    "fixed": "by fixed shares",
    "direct": "by direct cost",
    "usage": "by usage",
    "runs": "by node-hours",
}
MAX_UNOWNED = 100_000


class Owners:
    def __init__(self, explanation: Explanation) -> None:
        self.explanation, self.spending, self.data = explanation, explanation.spending, explanation.data
        self.scope, self.month, self.db = self.data.scope, explanation.month, self.data.db

    @cached_property
    def budgets(self) -> dict[str, Decimal]:
        return {team: cents(amount) for team, amount in self.data.parameters.budgets.items()}

    @cached_property
    def teams(self) -> list[TeamCost]:
        by_team = self.spending.grouped("team")
        if not by_team:
            return []
        month_end = None
        if not self.data.trust.has_every_day:
            outlooks = {team: self.explanation.outlook_of(f"team = {literal(team)}") for team in self.budgets}
            month_end = {team: cents(o.month_end.amount) for team, o in outlooks.items() if o and o.month_end}
        movement = self.explanation.ledger.movement(["team", "pool IS NOT NULL AS is_shared"], self.scope)
        return team_costs(by_team, movement, self.budgets, month_end)

    def teams_section(self) -> Section:
        if not any(cost.team for cost in self.teams):
            return absent("No cost has a team. Tag resources with team, or add rules; `meterbook init` proposes some.")
        return owners.teams_section(self.teams, self.scope, self.data.trust.has_every_day)

    def rules_section(self) -> Section:
        if not self.spending.attribution:
            return absent(NO_BILL)
        reasons = self.db.rows("SELECT DISTINCT charge, follows FROM ledger WHERE follows IS NOT NULL")
        cases = " ".join(
            f"WHEN (charge, follows) = ({literals(reason)}) THEN {literal(owners.followed(*reason))}"
            for reason in reasons
        )
        placed = self.db.exact_frame(f"""
            SELECT team, pipeline, CASE WHEN follows IS NULL THEN rule {cases} END AS rule, pool,
                sum(effective) AS amount FROM ledger WHERE {within(self.month)}
            GROUP BY ALL HAVING amount <> 0 OR bool_or(follows IS NULL) ORDER BY abs(amount) DESC, 1, 2, 3""")
        # Rounded team by team, so that a team's lines add up to its total.
        totals, amounts = {cost.team: cost.total for cost in self.teams}, list(placed.amount)
        positions: dict[str | None, list[int]] = {}
        for position, team in enumerate(placed.team):
            positions.setdefault(team, []).append(position)
        for team, own in positions.items():
            for position, amount in zip(own, apportion([amounts[p] for p in own], totals[team]), strict=True):
                amounts[position] = amount
        parameters, used = self.data.parameters, set(placed.rule)
        labels = [rule.label(number) for number, rule in enumerate(parameters.rules, 1) if rule.holds_in(self.month)]
        unused = [] if self.data.team else [label for label in labels if label not in used]
        splits = {name: SPLITS[pool.split] for name, pool in parameters.shared.items()}
        return owners.rules_section(placed.assign(amount=amounts), unused, splits, self.scope)

    @cached_property
    def unowned_total(self) -> Decimal:
        return cents(
            self.db.values(f"SELECT sum(effective) FROM ledger WHERE {within(self.month)} AND NOT is_owned")[0] or ZERO
        )

    def findings(self) -> list[Finding]:
        if not self.spending.attribution:
            return []
        over = owners.budget_findings(self.teams, self.scope, self.data.trust.has_every_day) if self.budgets else []
        return over + self._unowned_findings()

    def _unowned_findings(self) -> list[Finding]:
        return owners.unowned_finding(self.spending.owned_share, self.unowned_total, self.scope)

    @cached_property
    def unowned(self) -> pd.DataFrame:
        """The month's unowned cost by resource, largest first. What no receiver took of a pool counts too."""
        ledger = self.explanation.ledger
        parts = f"""SELECT CASE WHEN pool IS NOT NULL THEN coalesce(pipeline, pool) END AS resource, service, account,
            effective, CASE WHEN pool IS NULL THEN pipeline END AS pipeline, charge FROM ledger
            WHERE {within(self.month)} AND NOT is_owned AND coalesce(pool, charge) IS NOT NULL"""
        if self._unowned_findings():
            ledger.resources("resources", within(self.month))
            parts += f""" UNION ALL SELECT resource, service, account, effective, pipeline, NULL FROM resources
                WHERE coalesce(team, pool) IS NULL AND (pipeline IS NULL OR {ledger.uses_teams})"""
        items = self.db.exact_frame(f"""
            WITH items AS (SELECT resource, service, account, sum(effective) AS amount, pipeline, charge
                           FROM ({parts}) GROUP BY ALL),
            ranked AS (SELECT *, row_number() OVER (
                       ORDER BY abs(amount) DESC, resource, service, account, pipeline, charge) AS rank
                       FROM items WHERE amount <> 0)
            SELECT * EXCLUDE (rank) FROM (
                FROM ranked WHERE rank <= {MAX_UNOWNED} UNION ALL
                SELECT '(smaller items)', NULL, NULL, sum(amount), NULL, NULL, min(rank) FROM ranked
                WHERE rank > {MAX_UNOWNED} HAVING count(*) > 0) ORDER BY rank""")
        return items.assign(amount=apportion(list(items.amount), self.unowned_total))

    def coverage_section(self) -> Section:
        if not self.spending.attribution:
            return absent(NO_BILL)
        if self.data.team:
            return absent("Cost without an owner is in the company's report.")
        trend = pd.DataFrame(
            self.explanation.ledger.owned_shares(self.month - 11, self.month).items(), columns=["month", "owned_share"]
        )
        noisy = [(key.key, key.distinct_values) for key in survey(self.db, within(self.month)) if key.holds_identifiers]
        findings, uses_teams = self._unowned_findings(), self.explanation.ledger.uses_teams
        return owners.coverage_section(trend, self.unowned, findings, noisy, self.scope, uses_teams=uses_teams)
