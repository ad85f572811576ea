"""Where spend is heading: the month's and the year's totals, with ranges from how such forecasts have fared."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import cache

import numpy as np

from meterbook.analysis.projection import Projection, project
from meterbook.model.periods import Month

LEAST_DAYS = 7
LEAST_DAYS_FOR_YEAR = 28
STALE_DAYS = 84
RECORD_MONTHS = 12
TRIAL_DAYS = 30
TRIAL_EVERY_DAYS = 10
LEAST_TRIALS = 6
MOST_TRIALS = 24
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


class History:
    """The cost of each series on each day from `first_day`, and which days are known in full."""

    def __init__(self, first_day: date, cost: np.ndarray, is_known: np.ndarray, is_fee: np.ndarray) -> None:
        self.first_day, self.cost, self.is_known, self.is_fee = first_day, cost, is_known, is_fee
        self._known_cost = np.where(is_known, cost, np.nan)
        self._projection = cache(self._project)
        self._error = cache(self._measure_error)

    def outlook(self, month: Month) -> SpendOutlook | None:
        """The outlook of a history that runs to the month's end, or None without a recent week of known days."""
        following, january = month + 1, date(month.year, 1, 1)
        next_month = self.estimate(following.first_day, following.last_day)
        if next_month is None:
            return None
        is_complete = self.is_known[-month.length :].all() and self.first_day <= month.first_day
        month_end = None if is_complete else self.estimate(month.first_day, month.last_day)
        year_start = max(january, Month.of(self.first_day).first_day)
        has_year = self.is_known.sum() >= LEAST_DAYS_FOR_YEAR and not (is_complete and month.number == 12)
        year_end = self.estimate(year_start, date(month.year, 12, 31)) if has_year else None
        trials = [self._trial(month - back) for back in reversed(range(RECORD_MONTHS))]
        return SpendOutlook(month_end, next_month, year_end, [trial for trial in trials if trial])

    def estimate(
        self, first: date, last: date, seen_days: int | None = None, with_range: bool = True
    ) -> Estimate | None:
        """The total of the days from `first` to `last`, judged by the history's first `seen_days`, or by all.

        The range takes most of the time, since it replays earlier forecasts.
        """
        is_known, cost = self.is_known[:seen_days], self.cost[:, :seen_days]
        if is_known[-STALE_DAYS:].sum() < LEAST_DAYS:
            return None
        today = int(np.flatnonzero(is_known)[-1])
        days = np.arange(self._index(first), self._index(last) + 1)
        inside = days[(days >= 0) & (days < len(is_known))]
        open_days = np.setdiff1d(days, inside[is_known[inside]])
        expected = self._projection(today).cost(open_days - today)
        # Part of an open day may be on the bill already.
        begun = cost[:, inside[~is_known[inside]]].sum(axis=1)
        to_come = float(np.sum(expected - begun, where=np.abs(expected) > np.abs(begun)))
        amount = float(cost[:, inside].sum()) + to_come
        width = self._width(today, horizon=max(int(days[-1]) - today, len(open_days), 1)) if with_range else 0
        low, high = sorted([to_come / (1 + width), to_come * (1 + width)])
        doubt = self._projection(today).doubt * int(np.sum(open_days > today)) if with_range else 0
        low, high = max(low + min(doubt, 0), min(low, 0)), high + max(doubt, 0)
        return Estimate(first, last, amount, amount - to_come + low, amount - to_come + high)

    def _index(self, day: date) -> int:
        return (day - self.first_day).days

    def _project(self, today: int) -> Projection:
        return project(self._known_cost[:, : today + 1], self.is_fee, self.first_day + timedelta(today))

    def _width(self, today: int, horizon: int) -> float:
        """The relative error that four in five earlier forecasts kept within, widened beyond a month."""
        length = min(horizon, TRIAL_DAYS)
        origins = range(2 * LEAST_DAYS, today - length + 1, TRIAL_EVERY_DAYS)[-MOST_TRIALS:]
        errors = [error for origin in origins if (error := self._error(origin, length)) is not None]
        measured = float(np.quantile(errors, 0.8, method="weibull")) if errors else 0
        least = LEAST_WIDTH if len(errors) >= LEAST_TRIALS else ASSUMED_DRIFT * (length / TRIAL_DAYS) ** 0.5
        return max(min(measured, 1), least) * (horizon / length) ** 0.5

    def _measure_error(self, origin: int, length: int) -> float | None:
        ahead = 1 + np.flatnonzero(self.is_known[origin + 1 :][:length])
        if not self.is_known[origin]:
            return None
        said, came = self._projection(origin).cost(ahead), self.cost[:, origin + ahead]
        # A one-off fee says nothing of how far the rest can stray.
        is_one_off = (said == 0) & (self.is_fee | (np.count_nonzero(came, axis=1) == 1))
        low, high = sorted([said.sum(), came[~is_one_off].sum()])
        return float(high / low - 1) if low > 0 else None

    def _trial(self, month: Month) -> Trial | None:
        start, end = self._index(month.first_day), self._index(month.last_day) + 1
        if start < LEAST_DAYS_FOR_YEAR or not self.is_known[start:end].all():
            return None
        estimate = self.estimate(month.first_day, month.last_day, seen_days=start)
        return Trial(month, estimate, float(self.cost[:, start:end].sum())) if estimate else None
