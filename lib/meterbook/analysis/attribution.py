"""Who spent what."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

import pandas as pd

from meterbook.model.money import ZERO, apportion


@dataclass(frozen=True)
class Line:
    """One group's cost. `previous` and `compared` cover the days that both periods have.

    `teams` are those that have a part in it, where None stands for a part without a team.
    """

    name: str | None
    teams: tuple[str | None, ...]
    current: Decimal
    previous: Decimal | None
    compared: Decimal | None

    @property
    def owner(self) -> str | None:
        return self.teams[0] if len(self.teams) == 1 else None

    @property
    def change(self) -> Decimal | None:
        return None if self.previous is None or self.compared is None else self.compared - self.previous

    @property
    def is_gone(self) -> bool:
        return bool(self.previous) and not self.current

    @property
    def is_new(self) -> bool:
        return self.previous == 0 and bool(self.compared)


@dataclass(frozen=True)
class Attribution:
    """Spend by group. `lines` sum to `total` to the cent, largest change first. One without a name is unassigned."""

    by: str
    total: Line
    lines: list[Line]
    shows_owners: bool


def attribute(
    movement: pd.DataFrame,
    by: str,
    total: Decimal,
    previous_total: Decimal | None,
    comparable: bool,
    present_teams: Mapping[str, list[str | None]],
) -> Attribution:
    """Spend by group, from a `movement` with name, team, and the exact previous, compared and current.

    `previous_total` is given where the whole earlier period is compared, so that it reads as it did then.
    `present_teams` has the teams of groups that can be handed over.
    """
    rows = list(movement.itertuples(index=False))
    groups: dict[str | None, list] = {}
    for row in rows:
        groups.setdefault(row.name, []).append(row)
    sums = {
        column: [_sum(group, column) for group in groups.values()] for column in ("previous", "compared", "current")
    }
    current = apportion(sums["current"], total)
    compared = current if sums["compared"] == sums["current"] else apportion(sums["compared"])
    previous = apportion(sums["previous"], previous_total)
    lines = []
    for (name, group), now, before, like in zip(groups.items(), current, previous, compared, strict=True):
        teams = tuple(present_teams.get(name or "") or _teams(group))
        lines.append(Line(name, teams, now, before, like) if comparable else Line(name, teams, now, None, None))
    lines.sort(key=lambda line: (-abs(line.change or ZERO), -abs(line.current)))
    whole = Line(None, (), total, None, None)
    if comparable:
        whole = Line(None, (), total, sum(previous, ZERO), sum(compared, ZERO))
    shows_owners = by != "team" and any(row.team for row in rows)
    return Attribution(by, total=whole, lines=lines, shows_owners=shows_owners)


def _teams(rows: list) -> tuple[str | None, ...]:
    """The teams with cost in the period, or in the earlier one where it is gone."""
    teams = {row.team for row in rows if row.current} or {row.team for row in rows if row.previous}
    return tuple(sorted(teams or {row.team for row in rows}, key=lambda team: (team is None, team)))


def _sum(rows: list, column: str) -> Decimal:
    return sum((getattr(row, column) for row in rows), ZERO)
