"""Two bridges that sum exactly: one period to another, and effective cost to the invoice."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

import pandas as pd

from meterbook.model.money import ZERO, apportion, cents

CHANGE_STEPS = ("day count", "volume", "price", "volume or price", "new", "gone", "fees, tax and credits")
INVOICED_LATER, USED_EARLIER = "used now, invoiced in another month", "used in another month, invoiced now"
COVERED, PURCHASES = "covered by commitments", "commitments and other purchases"
CATEGORY_STEPS = {"usage": COVERED, "purchase": PURCHASES, "tax": "tax", "credit": "credits"}


@dataclass(frozen=True)
class Bridge:
    """The way from one amount to another: `start` and the steps sum to `end`, to the cent."""

    start: Decimal
    steps: dict[str, Decimal]
    end: Decimal

    @classmethod
    def closing(cls, start: Decimal, steps: Mapping[str, Decimal], end: Decimal) -> "Bridge":
        # Rounding must not put a cent on a step where nothing happened.
        live = [name for name in steps if abs(steps[name]) > Decimal("1e-6")] or list(steps)[-1:]
        rounded = dict(zip(live, apportion([steps[name] for name in live], end - start), strict=True))
        return cls(start, {name: rounded.get(name, Decimal("0.00")) for name in steps}, end)

    @property
    def largest(self) -> str | None:
        name = max(self.steps, key=lambda step: abs(self.steps[step]))
        return name if self.steps[name] else None


@dataclass(frozen=True)
class Invoice:
    """The bridge from effective to billed cost, both by provider, and the tax and credits that are `included`."""

    bridge: Bridge
    providers: pd.DataFrame
    included: dict[str, Decimal]


def change_bridge(items: pd.DataFrame, day_ratio: Decimal | None, start: Decimal, end: Decimal) -> Bridge:
    """The bridge between two periods. Its largest step is a finding.

    Day count carries the earlier daily rate to this period's length. Volume is the further change in
    quantity, at the earlier price. Price is what is left.
    """
    steps, day_ratio = dict.fromkeys(CHANGE_STEPS, ZERO), day_ratio or Decimal(1)
    for item in items.itertuples(index=False):
        change = item.compared - item.previous
        if not item.is_usage:
            steps["fees, tax and credits"] += change
        elif not item.previous and not item.previous_quantity:
            steps["new"] += change
        elif not item.compared and not item.compared_quantity:
            steps["gone"] += change
        else:
            days = item.previous * (day_ratio - 1)
            steps["day count"] += days
            if item.previous_quantity and item.compared_quantity:
                growth = Decimal(item.compared_quantity) / Decimal(item.previous_quantity)
                volume = item.previous * (growth - day_ratio)
                steps["volume"] += volume
                steps["price"] += change - days - volume
            else:
                steps["volume or price"] += change - days
    return Bridge.closing(start, steps, end)


def invoice(lines: pd.DataFrame, effective: Decimal, billed: Decimal) -> Invoice:
    steps = dict.fromkeys([INVOICED_LATER, USED_EARLIER, *CATEGORY_STEPS.values(), "adjustments"], ZERO)
    for line in lines.itertuples(index=False):
        if not line.is_invoiced:
            steps[INVOICED_LATER] -= line.effective
        elif not line.is_used:
            steps[USED_EARLIER] += line.billed
        else:
            steps[CATEGORY_STEPS.get(line.category, "adjustments")] += line.billed - line.effective
    used, invoiced = lines[lines.is_used], lines[lines.is_invoiced]
    providers = pd.DataFrame({"provider": lines.provider.unique()})
    for rows, column, total in ((used, "effective", effective), (invoiced, "billed", billed)):
        providers[column] = apportion([sum(rows[column][rows.provider == p], ZERO) for p in providers.provider], total)
    included = {CATEGORY_STEPS[c]: cents(sum(invoiced.billed[invoiced.category == c])) for c in ("tax", "credit")}
    return Invoice(Bridge.closing(effective, steps, billed), providers.sort_values("billed", ascending=False), included)
