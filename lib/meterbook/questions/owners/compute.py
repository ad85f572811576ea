"""Each team's own cost apart from its share of pooled cost, and against its budget."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

import pandas as pd

from meterbook.analysis.attribution import Attribution
from meterbook.model.money import ZERO, apportion


@dataclass(frozen=True)
class TeamCost:
    """`expected` is the whole month's cost: the total itself, once the month is complete."""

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
    month_end: Mapping[str, Decimal] | None,
) -> list[TeamCost]:
    """`movement` has team, is_shared, previous, compared and current. `month_end` is for an unfinished month."""
    parts = {(row.team, row.is_shared): row for row in movement.itertuples(index=False)}
    found = []
    for line in by_team.lines:
        rows = [parts.get((line.name, is_shared)) for is_shared in (False, True)]
        direct, shared = apportion([row.current if row else ZERO for row in rows], line.current)
        changes = apportion([row.compared - row.previous if row else ZERO for row in rows], line.change)
        own, pooled = (None, None) if line.change is None else changes
        expected = line.current if month_end is None else month_end.get(line.name or "")
        found.append(TeamCost(line.name, direct, shared, own, pooled, budgets.get(line.name or ""), expected))
    spent = {line.name for line in by_team.lines}
    found += [TeamCost(team, ZERO, ZERO, None, None, budgets[team], None) for team in budgets if team not in spent]
    return sorted(found, key=lambda cost: (cost.team is None, -cost.total))
