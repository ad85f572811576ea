"""Who spent what, and why it moved."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

import pandas as pd

from meterbook.model.money import ZERO, apportion, cents

MAX_CAUSES = 3
LEAST_CAUSE_SHARE = Decimal("0.03")


@dataclass(frozen=True)
class Line:
    """One group's cost. `previous` and `compared` cover the days that both months have.

    `teams` are those that have a part in it, where None stands for a part without a team.
    """

    name: str | None
    teams: tuple[str | None, ...]
    current: Decimal
    previous: Decimal | None
    compared: Decimal | None
    service: str | None = None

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
    """`lines` sum to `total` to the cent, largest change first. A line without a name is unassigned."""

    by: str
    total: Line
    lines: list[Line]
    causes: list[Line]
    shows_owners: bool

    @property
    def remainder(self) -> Decimal:
        """The change that the named causes leave."""
        return (self.total.change or ZERO) - sum((cause.change or ZERO for cause in self.causes), ZERO)


def attribute(
    movement: pd.DataFrame,
    by: str,
    total: Decimal,
    previous_total: Decimal | None,
    comparable: bool,
    present_teams: Mapping[str, list[str | None]],
) -> Attribution:
    """`movement` has name, team, service, and the exact previous, compared and current.

    `previous_total` is given where the whole of last month is compared, so that it reads as it did then.
    `present_teams` has the teams of groups that can be handed over.
    """
    rows = list(movement.itertuples(index=False))
    groups: dict[str | None, list] = {}
    for row in rows:
        groups.setdefault(row.name, []).append(row)
    sums = {
        column: [sum((getattr(row, column) for row in group), ZERO) for group in groups.values()]
        for column in ("previous", "compared", "current")
    }
    current = apportion(sums["current"], total)
    compared = current if sums["compared"] == sums["current"] else apportion(sums["compared"])
    previous = apportion(sums["previous"], previous_total)
    lines = [
        Line(
            name,
            tuple(present_teams.get(name or "") or _teams(group)),
            now,
            before if comparable else None,
            like if comparable else None,
        )
        for (name, group), now, before, like in zip(groups.items(), current, previous, compared, strict=True)
    ]
    lines.sort(key=lambda line: (-abs(line.change or ZERO), -abs(line.current)))
    before, like = (sum(previous, ZERO), sum(compared, ZERO)) if comparable else (None, None)
    whole = Line(None, (), total, before, like)
    candidates = [line for line in lines if line.name is not None]
    candidates += _by_service(groups.get(None, [])) if comparable else []
    return Attribution(
        by, whole, lines, _causes(candidates), shows_owners=by != "team" and any(row.team for row in rows)
    )


def _teams(rows: list) -> tuple[str | None, ...]:
    """Those with cost this month, or last month where it is gone."""
    teams = {row.team for row in rows if row.current} or {row.team for row in rows if row.previous}
    return tuple(sorted(teams or {row.team for row in rows}, key=lambda team: (team is None, team)))


def _by_service(unassigned: list) -> list[Line]:
    """ "Unassigned" explains nothing, so its services stand as causes in its place."""
    services: dict[str | None, list] = {}
    for row in unassigned:
        services.setdefault(row.service, []).append(row)
    return [
        Line(
            None,
            _teams(rows),
            cents(sum(row.current for row in rows)),
            cents(sum(row.previous for row in rows)),
            cents(sum(row.compared for row in rows)),
            service,
        )
        for service, rows in services.items()
    ]


def _causes(candidates: list[Line]) -> list[Line]:
    ranked = sorted((line for line in candidates if line.change), key=lambda line: -abs(line.change or ZERO))
    least = abs(ranked[0].change or ZERO) * LEAST_CAUSE_SHARE if ranked else ZERO
    return [line for line in ranked[:MAX_CAUSES] if abs(line.change or ZERO) >= least]
