"""What explains the change in spend, and what became of the last report's figures."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any, Literal

import pandas as pd

from meterbook.analysis.attribution import Attribution
from meterbook.dataset.trust import Trust
from meterbook.model.money import ZERO, cents
from meterbook.questions.drivers.compute import Driver, ExplainedChange

# Shares of the whole change.
CALENDAR_SHARE = Decimal("0.7")
OFFSET_SHARE = Decimal("1.25")
WHOLE_SHARE = Decimal("0.9")
LEAST_DAILY_GROWTH = Decimal("0.001")
NOTABLE_DAILY_GROWTH = Decimal("0.01")
Extent = Literal["offset", "all", "most", "part"]


@dataclass(frozen=True)
class Spend:
    """The first screen's figures. `day_ratio` is of the two periods' lengths, where daily rates can be compared."""

    trust: Trust
    attribution: Attribution | None
    explanation: ExplainedChange | None
    effective: Decimal | None
    billed: Decimal | None
    invoice_differs_through: str | None
    budget: Decimal | None
    owned_share: float | None
    day_ratio: Decimal | None
    daily: pd.Series | None


def main_cause(found: ExplainedChange) -> tuple[Driver, Extent] | None:
    """The largest driver that moved as the total did, and how much of the change it accounts for."""
    for driver in found.drivers:
        share = driver.change / found.change if found.change else ZERO
        if share >= WHOLE_SHARE:
            return driver, "offset" if share > OFFSET_SHARE else "all"
        if share > 0 and share > max(found.day_count / found.change, found.remainder / found.change / 2):
            alike = sum((other.change for other in found.drivers if other.change * driver.change > 0), ZERO)
            return driver, "most" if 2 * share > max(alike / found.change, Decimal(1)) else "part"
    return None


def opposites(found: ExplainedChange) -> tuple[Driver, Driver] | None:
    """The largest rise and the largest fall, where each is greater than the change that they leave."""
    least = max(OFFSET_SHARE * abs(found.change - found.day_count), abs(found.change) / 2)
    large = [driver for driver in found.drivers if abs(driver.change) > least]
    rises, falls = ([driver for driver in large if sign * driver.change > 0] for sign in (1, -1))
    return (rises[0], falls[0]) if rises and falls else None


def calendar_explains(found: ExplainedChange) -> bool:
    """Whether the change comes from extra or fewer days at the old daily rate. February is no saving."""
    return bool(found.change) and found.day_count / found.change >= CALENDAR_SHARE


def hidden_growth(spend: Spend) -> Decimal | None:
    """The growth of a day's cost, where the calendar moved the total the other way."""
    growth = daily_growth(spend) or ZERO
    is_hidden = spend.explanation and growth * spend.explanation.change < 0
    return growth if is_hidden and abs(growth) >= NOTABLE_DAILY_GROWTH else None


def daily_growth(spend: Spend) -> Decimal | None:
    """The growth of a day's cost: zero where it is too small to name, and None where it means nothing."""
    found = spend.explanation
    if not (found and spend.day_ratio) or found.expected <= 0 or found.current < 0:
        return None
    growth = found.current / found.expected - 1
    return growth if abs(growth) >= LEAST_DAILY_GROWTH else ZERO


@dataclass(frozen=True)
class Forecast:
    """A published forecast, and what came."""

    amount: Decimal
    low: Decimal
    high: Decimal
    outcome: Decimal

    @property
    def verdict(self) -> Literal["within", "above", "below"]:
        return "above" if self.outcome > self.high else "below" if self.outcome < self.low else "within"


@dataclass(frozen=True)
class FollowUp:
    """The last report beside this one. Each pair is what was published and what is known now."""

    totals: dict[str, tuple[Decimal, Decimal]]
    forecast: Forecast | None
    moved_breaches: dict[str, tuple[date | None, date | None]]

    @property
    def restated(self) -> dict[str, tuple[Decimal, Decimal]]:
        """The totals that changed. Each is a finding."""
        return {name: (then, now) for name, (then, now) in self.totals.items() if then != now}


def follow_up(
    earlier: dict[str, Any],
    totals: Mapping[str, Decimal | None],
    outcome: Decimal | None,
    breaches: Mapping[str, date | None],
) -> FollowUp:
    """The `earlier` summary against its own `totals`, this period's `outcome` and the breach dates of today."""
    pairs = {
        name: (cents(earlier[key]), now)
        for name, key in (("spend", "effective_cost"), ("invoice", "billed_cost"))
        if (now := totals.get(key)) is not None and earlier.get(key) is not None
    }
    forecast = None
    if (said := (earlier.get("outlook") or {}).get("next_month")) and outcome is not None:
        forecast = Forecast(cents(said["forecast"]), cents(said["low"]), cents(said["high"]), outcome)
    then = {name: day and date.fromisoformat(day) for name, day in (earlier.get("breach_dates") or {}).items()}
    moved = {name: (then[name], day) for name, day in breaches.items() if name in then and then[name] != day}
    return FollowUp(pairs, forecast, moved)
