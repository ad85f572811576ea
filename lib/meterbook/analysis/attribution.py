"""Who spent what, and why it moved."""

from dataclasses import dataclass
from decimal import Decimal

import pandas as pd

from meterbook.model.money import ZERO, apportion, cents

MAX_CAUSES = 3
LEAST_CAUSE_SHARE = Decimal("0.03")


@dataclass(frozen=True)
class Line:
    """One group's cost. `previous` and `compared` cover the days that both months have."""

    name: str | None
    owner: str | None
    current: Decimal
    previous: Decimal | None
    compared: Decimal | None
    service: str | None = None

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

    @property
    def remainder(self) -> Decimal:
        """The change that the named causes leave."""
        return (self.total.change or ZERO) - sum((cause.change or ZERO for cause in self.causes), ZERO)


def attribute(
    movement: pd.DataFrame, by: str, total: Decimal, previous_total: Decimal | None, comparable: bool
) -> Attribution:
    """`movement` has name, team, service, and the exact previous, compared and current.

    `previous_total` is given where the whole of last month is compared, so that it reads as it did then.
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
        Line(name, _owner(group), now, before if comparable else None, like if comparable else None)
        for (name, group), now, before, like in zip(groups.items(), current, previous, compared, strict=True)
    ]
    lines.sort(key=lambda line: (-abs(line.change or ZERO), -abs(line.current)))
    before, like = (sum(previous, ZERO), sum(compared, ZERO)) if comparable else (None, None)
    whole = Line(None, None, total, before, like)
    candidates = [line for line in lines if line.name is not None]
    candidates += _by_service(groups.get(None, [])) if comparable else []
    return Attribution(by, whole, lines, _causes(candidates))


def _owner(rows: list) -> str | None:
    """The team that has most of the group's cost, if any one has."""
    weights: dict[str | None, Decimal] = {}
    for row in rows:
        weights[row.team] = weights.get(row.team, ZERO) + (abs(row.current) or abs(row.previous))
    team = max(weights, key=lambda name: weights[name])
    return team if 2 * weights[team] >= sum(weights.values()) else None


def _by_service(unassigned: list) -> list[Line]:
    """ "Unassigned" explains nothing, so its services stand as causes in its place."""
    services: dict[str | None, list] = {}
    for row in unassigned:
        services.setdefault(row.service, []).append(row)
    return [
        Line(
            None,
            _owner(rows),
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
