"""Each team's own cost apart from its share of pooled cost, its budget, and the rules that placed it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

import pandas as pd

from meterbook.analysis.attribution import Attribution
from meterbook.analysis.outlook import Estimate
from meterbook.model.allocation import Rule
from meterbook.model.money import ZERO, apportion, cents
from meterbook.model.scope import Scope


@dataclass(frozen=True)
class TeamCost:
    """A team's cost. `expected` is that of the whole period: the total itself, once the period is complete."""

    team: str | None
    direct: Decimal
    shared: Decimal
    direct_change: Decimal | None
    shared_change: Decimal | None
    budget: Decimal | None
    expected: Decimal | None

    @property
    def total(self) -> Decimal:
        return self.direct + self.shared

    @property
    def over_budget(self) -> Decimal | None:
        return None if self.budget is None or self.expected is None else self.expected - self.budget


def team_costs(
    by_team: Attribution,
    movement: pd.DataFrame,
    budgets: Mapping[str, Decimal],
    outlooks: Mapping[str, Estimate | None] | None,
) -> list[TeamCost]:
    """Each team's cost, largest first. An unfinished period has `outlooks`, which can say how it will end."""
    parts = {(row.team, row.is_shared): row for row in movement.itertuples(index=False)}
    found = []
    for line in by_team.lines:
        rows = [parts.get((line.name, is_shared)) for is_shared in (False, True)]
        direct, shared = apportion([row.current if row else ZERO for row in rows], line.current)
        changes = apportion([row.compared - row.previous if row else ZERO for row in rows], line.change)
        own, pooled = (None, None) if line.change is None else changes
        expected = line.current if outlooks is None else None
        if ahead := (outlooks or {}).get(line.name or ""):
            expected = cents(ahead.amount)
        found.append(TeamCost(line.name, direct, shared, own, pooled, budgets.get(line.name or ""), expected))
    spent = {line.name for line in by_team.lines}
    found += [TeamCost(team, ZERO, ZERO, None, None, budgets[team], None) for team in budgets if team not in spent]
    return sorted(found, key=lambda cost: (cost.team is None, -cost.total))


def over_budget(teams: Sequence[TeamCost]) -> list[TeamCost]:
    """The teams that are findings, furthest over first."""
    return sorted((t for t in teams if (t.over_budget or 0) > 0), key=lambda t: -(t.over_budget or ZERO))


def unowned_share(owned_share: float | None) -> float:
    """The share of spend without an owner. Any at all is a finding."""
    return 0 if owned_share is None else max(1 - owned_share, 0)


def rounded_by_team(placed: pd.DataFrame, teams: Sequence[TeamCost]) -> pd.DataFrame:
    """The placed amounts in cents, so that a team's lines add up to its total."""
    totals = {cost.team or "": cost.total for cost in teams}
    by_team = placed.amount.groupby(placed.team.map(lambda team: team or ""))
    return placed.assign(amount=by_team.transform(lambda own: apportion(list(own), totals[own.name])))


def unused_rules(rules: Sequence[Rule], placed: pd.DataFrame, scope: Scope) -> list[str]:
    """The labels of rules that held and placed nothing. Part of the rows cannot tell."""
    labels = [rule.label(number) for number, rule in enumerate(rules, 1) if rule.holds_in(scope.period)]
    used = set(placed.rule)
    return [] if scope.is_part else [label for label in labels if label not in used]
