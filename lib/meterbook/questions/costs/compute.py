"""A breakdown whose rows sum to the total to the cent, however many they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import numpy as np
import pandas as pd

from meterbook.model.dimensions import TIME_UNITS
from meterbook.model.money import cents
from meterbook.model.periods import Month, Period
from meterbook.model.scope import Scope

AMOUNTS = ["previous", "current", "change"]
MOST_DAILY_BARS = 200


@dataclass(frozen=True)
class Breakdown:
    """`rows` has a column for each of `by`, and then the `AMOUNTS`, in whole cents.

    `previous` and `change` cover the days that both periods have. They are NaN in a row that has no such day, and
    in all unless it `is_comparable`.
    """

    by: Sequence[str]
    rows: pd.DataFrame
    is_comparable: bool

    @property
    def time_unit(self) -> str | None:
        return next((name for name in self.by if name in TIME_UNITS), None)

    def summed_by(self, name: str) -> "Breakdown":
        """The same by one of its levels."""
        rows = self.rows.groupby(name, dropna=False, sort=False)[AMOUNTS].sum(min_count=1).round(2).reset_index()
        in_order = rows if name in TIME_UNITS else rows.sort_values("current", ascending=False, kind="stable")
        return Breakdown([name], in_order, self.is_comparable)


def breakdown(
    sums: pd.DataFrame, by: Sequence[str], total: Decimal, previous_total: Decimal | None, is_comparable: bool
) -> Breakdown:
    """`previous_total` is given where the whole earlier period is compared, so that it reads as it did then."""
    sums = sums.assign(is_compared=sums.previous.notna() | sums.compared.notna())
    sums = sums.fillna(dict.fromkeys(("previous", "compared", "current"), 0))
    sums = sums[(sums.current != 0) | (sums.previous != 0) & is_comparable].reset_index(drop=True)
    current = whole_cents(sums.current.to_numpy(), total)
    previous = change = np.full(len(sums), np.nan)
    if is_comparable:
        previous = whole_cents(sums.previous.to_numpy(), previous_total)
        change = (current if sums.compared.equals(sums.current) else whole_cents(sums.compared.to_numpy())) - previous
        previous, change = (np.where(sums.is_compared, amounts, np.nan) for amounts in (previous, change))
    rows = sums[list(by)].assign(previous=previous / 100, current=current / 100, change=change / 100)
    return Breakdown(by, rows, is_comparable)


def whole_cents(amounts: np.ndarray, total: Decimal | None = None) -> np.ndarray:
    """Each amount's cents, by largest remainder. This is `money.apportion` for more rows than decimals can be quick on.

    >>> whole_cents(np.array([0.334, 0.333, 0.333, 0])).tolist()
    [34, 33, 33, 0]
    """
    exact = np.round(amounts * 100, 4)
    floors = np.floor(exact).astype(np.int64)
    spare = int(cents(round(amounts.sum(), 6) if total is None else total) * 100 - floors.sum())
    if abs(spare) > len(amounts):
        raise ArithmeticError(f"The rows of a breakdown miss its total by {spare} cents.")
    by_remainder = np.argsort(floors - exact, kind="stable")
    floors[by_remainder[:spare] if spare >= 0 else by_remainder[spare:]] += np.sign(spare)
    return floors


def trend_span(scope: Scope, first_billed: date, is_daily: bool) -> tuple[Period, str]:
    """The days that a trend shows, and whether by day or by month: both periods, and what lies between them."""
    first = max(min(scope.period.first_day, scope.against.first_day), first_billed)
    span = Period(first, max(scope.as_of, scope.against.last_day))
    if is_daily and (span.length <= MOST_DAILY_BARS or scope.period.length < 28):
        return span, "day"
    return Period(Month.of(first).first_day, span.last_day), "month"
