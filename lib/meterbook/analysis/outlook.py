"""Where spend is heading: today's daily rate carried forward, with a range from how that has fared."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd

from meterbook.model.periods import Month

RATE_DAYS = 28
LEAST_DAYS = 7
LEAST_TRIALS = 60
RECORD_MONTHS = 12
# With too few trials, allow this much drift a month, growing with the square root of time.
ASSUMED_DRIFT = 0.15
LEAST_WIDTH = 0.01


@dataclass(frozen=True)
class Estimate:
    """The total from `first_day` to `last_day`, with an 80% range."""

    first_day: date
    last_day: date
    amount: float
    low: float
    high: float


@dataclass(frozen=True)
class Trial:
    """What the method said of a month on its eve, and what came."""

    month: Month
    estimate: Estimate
    actual: float

    @property
    def is_within(self) -> bool:
        return self.estimate.low - 0.005 <= self.actual <= self.estimate.high + 0.005

    @property
    def error(self) -> float | None:
        return abs(self.estimate.amount / self.actual - 1) if self.actual else None


@dataclass(frozen=True)
class SpendOutlook:
    """The forecasts and their record. `month_end` and `year_end` are None where the month or year is over."""

    month_end: Estimate | None
    next_month: Estimate
    year_end: Estimate | None
    record: list[Trial]

    @property
    def nearest(self) -> Estimate:
        return self.month_end or self.next_month


def spend_outlook(recorded: pd.Series, is_known: pd.Series, month: Month) -> SpendOutlook | None:
    """The outlook from series of each day to the month's end, or None without a recent week of known days."""
    history = History(recorded.index[0].date(), recorded.to_numpy(float), is_known.to_numpy(bool))
    following, january = month + 1, date(month.year, 1, 1)
    next_month = history.estimate(following.first_day, following.last_day)
    if next_month is None:
        return None
    is_complete = history.is_known[-month.length :].all() and history.first_day <= month.first_day
    month_end = None if is_complete else history.estimate(month.first_day, month.last_day)
    year_start = max(january, Month.of(history.first_day).first_day)
    has_year = history.is_known.sum() >= RATE_DAYS and not (is_complete and month.number == 12)
    year_end = history.estimate(year_start, date(month.year, 12, 31)) if has_year else None
    trials = [history.trial(month - back) for back in reversed(range(RECORD_MONTHS))]
    return SpendOutlook(month_end, next_month, year_end, [trial for trial in trials if trial])


@dataclass(frozen=True)
class History:
    """Each day's cost from `first_day`, and whether it is known in full."""

    first_day: date
    cost: np.ndarray
    is_known: np.ndarray

    def _index(self, day: date) -> int:
        return (day - self.first_day).days

    def _weekday_rates(self) -> np.ndarray | None:
        """The mean cost of each day of the week, by position modulo 7, over the latest known days."""
        recent = np.flatnonzero(self.is_known)[-RATE_DAYS:]
        recent = recent[recent >= len(self.cost) - 3 * RATE_DAYS]
        if len(recent) < LEAST_DAYS:
            return None
        counts = np.bincount(recent % 7, minlength=7)
        means = np.bincount(recent % 7, self.cost[recent], 7) / np.maximum(counts, 1)
        return np.where(counts > 0, means, self.cost[recent].mean())

    def estimate(self, first: date, last: date) -> Estimate | None:
        rates = self._weekday_rates()
        if rates is None:
            return None
        days = np.arange(self._index(first), self._index(last) + 1)
        inside = (days >= 0) & (days < len(self.cost))
        position = np.where(inside, days, 0)
        recorded, known = np.where(inside, self.cost[position], 0), inside & self.is_known[position]
        to_come = float(np.maximum(rates[days % 7] - recorded, 0)[~known].sum())
        horizon = max(int(days[-1] - np.flatnonzero(self.is_known)[-1]), int((~known).sum()), 1)
        low, high = self._error_range(horizon)
        so_far = float(recorded.sum())
        return Estimate(first, last, so_far + to_come, so_far + to_come * low, so_far + to_come * high)

    def _error_range(self, horizon: int) -> tuple[float, float]:
        """The 10th and 90th percentiles of outcome over forecast, from every earlier day."""
        total = np.cumsum(np.r_[0, self.cost[self.is_known]])
        origins = np.arange(RATE_DAYS, len(total) - horizon)
        forecast = (total[origins] - total[origins - RATE_DAYS]) / RATE_DAYS * horizon
        ratios = (total[origins + horizon] - total[origins])[forecast > 0] / forecast[forecast > 0]
        low, high = np.quantile(ratios, [0.1, 0.9]) if len(ratios) else (1.0, 1.0)
        is_tested = len(ratios) >= max(LEAST_TRIALS, 2 * horizon)
        least = LEAST_WIDTH if is_tested else ASSUMED_DRIFT * (horizon / 30) ** 0.5
        return max(min(float(low), 1 - least), 0), max(float(high), 1 + least)

    def trial(self, month: Month) -> Trial | None:
        eve, end = self._index(month.first_day - timedelta(1)) + 1, self._index(month.last_day) + 1
        if eve < RATE_DAYS or not self.is_known[eve:end].all():
            return None
        then = History(self.first_day, self.cost[:eve], self.is_known[:eve])
        estimate = then.estimate(month.first_day, month.last_day)
        return Trial(month, estimate, float(self.cost[eve:end].sum())) if estimate else None
