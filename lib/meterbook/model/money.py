"""Exact amounts, rounded last and so that parts still sum to the whole."""

from collections.abc import Iterable, Sequence
from decimal import ROUND_FLOOR, ROUND_HALF_UP, Decimal
from math import isnan

CENT = Decimal("0.01")
ZERO = Decimal(0)
SQL_DECIMAL = "DECIMAL(38, 12)"


def cents(amount: Decimal | float) -> Decimal:
    """Round half away from zero, as invoices do.

    >>> cents(2.675), cents(Decimal("-0.001"))
    (Decimal('2.68'), Decimal('0.00'))
    """
    return Decimal(str(amount)).quantize(CENT, ROUND_HALF_UP) + 0


def apportion(parts: Sequence[Decimal], total: Decimal | None = None) -> list[Decimal]:
    """Round parts to cents that sum to the rounded total, by largest remainder.

    >>> [str(part) for part in apportion([Decimal("0.334"), Decimal("0.333"), Decimal("0.333")])]
    ['0.34', '0.33', '0.33']
    """
    floors = [part.quantize(CENT, ROUND_FLOOR) for part in parts]
    if not floors:
        return []
    target = cents(sum(parts, ZERO) if total is None else total)
    each, extra = divmod(int((target - sum(floors)) / CENT), len(floors))
    by_remainder = sorted(range(len(floors)), key=lambda i: (floors[i] - parts[i], -abs(parts[i])))
    for rank, i in enumerate(by_remainder):
        floors[i] += CENT * (each + (rank < extra))
    return floors


def in_cents(costs: Iterable[float], total: Decimal | None = None) -> list[Decimal | None]:
    """Computed costs as amounts that sum to their total. An unknown cost, NaN, stays unknown."""
    costs = list(costs)
    rounded = iter(apportion([Decimal(f"{cost:.9f}") for cost in costs if not isnan(cost)], total))
    return [None if isnan(cost) else next(rounded) for cost in costs]
