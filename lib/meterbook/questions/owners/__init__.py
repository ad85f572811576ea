"""Whose is the cost, and why?"""

from decimal import Decimal

import pandas as pd

from meterbook.analysis.outlook import Estimate
from meterbook.dataset import spending
from meterbook.dataset.dataset import Dataset, once
from meterbook.display.blocks import Section, absent
from meterbook.display.spending import no_bill
from meterbook.model.findings import Finding
from meterbook.model.money import ZERO
from meterbook.questions.owners import compute, fetch, show


@once
def teams(data: Dataset) -> Section:
    """Each team's direct and shared cost, against its budget."""
    if not any(cost.team for cost in team_costs(data)):
        if data.scope.where:
            return absent("None of these costs has a team.")
        return absent("No cost has a team. Tag resources with team, or add rules; `meterbook init` proposes some.")
    return show.teams_section(team_costs(data), data.scope, data.trust.has_every_day)


@once
def allocation(data: Dataset) -> Section:
    """The rule or tag that placed each amount."""
    if not (data.ledger and spending.attribution(data)):
        return no_bill(data.scope)
    placed = compute.rounded_by_team(fetch.placed(data, data.ledger), team_costs(data))
    unused = compute.unused_rules(data.parameters.rules, placed, data.scope)
    return show.rules_section(placed, unused, data.parameters.shared, data.scope)


@once
def coverage(data: Dataset) -> Section:
    """The share of cost that has an owner, and the largest items without."""
    if not (data.ledger and spending.attribution(data)):
        return no_bill(data.scope)
    if data.scope.team:
        return absent("Cost without an owner is in the company's report.")
    # The tags are surveyed on the whole bill.
    tag_keys = [] if data.scope.where else data.ledger.tag_keys(data.scope.period)
    return show.coverage_section(
        trend=fetch.owned_shares(data),
        unowned=unowned_items(data),
        findings=_unowned_findings(data),
        noisy_keys=[key for key in tag_keys if key.holds_identifiers],
        scope=data.scope,
        uses_teams=data.ledger.uses_teams,
    )


def findings(data: Dataset) -> list[Finding]:
    """Teams over their budgets, and spend without an owner."""
    over_budget = teams(data).findings if data.parameters.budgets else []
    return [*over_budget, *_unowned_findings(data)]


@once
def team_costs(data: Dataset) -> list[compute.TeamCost]:
    """Each team's cost, largest first."""
    period, by_team = data.scope.period, spending.grouped(data, "team")
    if not (data.ledger and by_team):
        return []
    budgets = {team: spending.budget_for(amount, period) for team, amount in data.parameters.budgets.items()}
    outlooks = None
    if not data.trust.has_every_day:
        outlooks = {team: _period_end(data, team) for team in budgets}
    movement = fetch.direct_and_shared(data.ledger, data.scope)
    return compute.team_costs(by_team, movement, budgets=budgets, outlooks=outlooks)


def _period_end(data: Dataset, team: str) -> Estimate | None:
    period, history = data.scope.period, spending.history(data, team)
    if not history or history.first_day > period.first_day:
        return None
    return history.estimate(period.first_day, period.last_day, with_range=False)


@once
def unowned_total(data: Dataset) -> Decimal:
    return fetch.unowned_total(data, data.ledger) if data.ledger else ZERO


def unowned_items(data: Dataset) -> pd.DataFrame:
    """The period's unowned cost by resource, largest first."""
    assert data.ledger
    return fetch.unowned(data, data.ledger, total=unowned_total(data), by_resource=bool(_unowned_findings(data)))


def _unowned_findings(data: Dataset) -> list[Finding]:
    share = compute.unowned_share(spending.owned_share(data, data.scope.period))
    return [show.unowned_finding(share, unowned_total(data), data.scope)] if share else []
