"""Two bridges that sum exactly: last month to this one, and effective cost to the invoice."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal

import pandas as pd

from meterbook.model.money import ZERO, apportion

CHANGE_STEPS = ("day count", "volume", "price", "volume or price", "new", "gone", "fees, tax and credits")
INVOICE_STEPS = (
    "used now, invoiced in another month",
    "used in another month, invoiced now",
    "covered by commitments",
    "commitments and other purchases",
    "tax",
    "credits",
    "adjustments",
)
CATEGORY_STEPS = dict(zip(("usage", "purchase", "tax", "credit"), INVOICE_STEPS[2:], strict=False))


@dataclass(frozen=True)
class Bridge:
    """`start` and the steps sum to `end`, to the cent."""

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


def change_bridge(items: pd.DataFrame, day_ratio: Decimal, start: Decimal, end: Decimal) -> Bridge:
    """`items` has a row for each SKU and owner: is_usage, previous, compared, and their quantities.

    Day count carries last month's daily rate to this month's length. Volume is the further change in
    quantity, at last month's price. Price is what is left.
    """
    steps = dict.fromkeys(CHANGE_STEPS, ZERO)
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


def invoice_bridge(lines: pd.DataFrame, effective: Decimal, billed: Decimal) -> Bridge:
    """`lines` has category, is_used and is_invoiced (in the month), billed and effective."""
    steps = dict.fromkeys(INVOICE_STEPS, ZERO)
    for line in lines.itertuples(index=False):
        if not line.is_invoiced:
            steps[INVOICE_STEPS[0]] -= line.effective
        elif not line.is_used:
            steps[INVOICE_STEPS[1]] += line.billed
        else:
            steps[CATEGORY_STEPS.get(line.category, "adjustments")] += line.billed - line.effective
    return Bridge.closing(effective, steps, billed)
