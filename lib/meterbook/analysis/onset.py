"""When a daily cost changed, and whether the change is more than its days vary anyway."""

from dataclasses import dataclass
from datetime import date
from typing import Literal

import numpy as np

CLEAR_DEVIATIONS = 4
WEEK_DAYS, TWO_WEEKS_DAYS = 7, 14
# Work keeps to a weekly pattern if one weekday regularly costs less than this share of another.
SLACK_DAY_SHARE = 0.7
Shape = Literal["step", "ramp", "spell"]


@dataclass(frozen=True)
class Days:
    """The `cost` on each of the `days`, in order. `is_current` marks those of the period asked about."""

    days: np.ndarray
    cost: np.ndarray
    is_current: np.ndarray

    @property
    def weekdays(self) -> np.ndarray:
        return self.days.astype("datetime64[D]").astype(int) % 7

    def only(self, kept: np.ndarray) -> "Days":
        return Days(self.days[kept], self.cost[kept], self.is_current[kept])

    def usual(self, among: np.ndarray) -> np.ndarray:
        """For every day, the mean cost of its weekday `among` some days. Too few of them give their plain mean."""
        counts = np.bincount(self.weekdays[among], minlength=7)
        if counts.min() < 2:
            return np.full(len(self.cost), self.cost[among].mean())
        return (np.bincount(self.weekdays[among], self.cost[among], minlength=7) / counts)[self.weekdays]


@dataclass(frozen=True)
class Onset:
    """A step or a ramp that began on `first_day`, or a spell of other costs that ended on `last_day`."""

    shape: Shape
    is_dearer: bool
    first_day: date
    last_day: date | None = None

    def holds(self, days: np.ndarray) -> np.ndarray:
        """Which of the days lie in the spell, or after the start."""
        return (days >= np.datetime64(self.first_day)) & (days <= np.datetime64(self.last_day or days.max()))


def weekday_mix(series: Days, is_compared: np.ndarray) -> float:
    """What the compared days' other mix of weekdays adds to a cost with a weekly pattern, such as a fifth Monday."""
    now, before = series.is_current & is_compared, ~series.is_current & is_compared
    by_weekday = [series.cost[~series.is_current & (series.weekdays == weekday)] for weekday in range(7)]
    if min(map(len, by_weekday)) < 3 or not (now.any() and before.any()):
        return 0
    low, usual, high = np.array([np.percentile(costs, [25, 50, 75]) for costs in by_weekday]).T
    if high.min() >= SLACK_DAY_SHARE * low.max():
        return 0
    return float(usual[series.weekdays[now]].mean() - usual[series.weekdays[before]].mean()) * int(now.sum())


def is_ordinary(series: Days, is_compared: np.ndarray, plain_excess: float) -> bool:
    """Whether the mix of weekdays and the scatter from day to day account for the change on the compared days.

    No scatter excuses a change beyond `plain_excess`, or beyond somewhat more in a few days, which vary more.
    """
    now, before = series.is_current & is_compared, ~series.is_current & is_compared
    if not (now.any() and before.any()):
        return False
    unusual = series.cost - series.usual(~series.is_current)
    excess = abs(unusual[now].mean() - unusual[before].mean()) * now.sum()
    # Differences from the day before, so that a step does not pass for scatter.
    if min(now.sum(), before.sum()) >= TWO_WEEKS_DAYS:
        courses = [course[days] for days in (now, before) for course in (series.cost, series.cost - series.usual(days))]
        scatter = min(np.diff(course).std() for course in courses) / np.sqrt(2)
    else:
        plain_excess *= np.sqrt(TWO_WEEKS_DAYS / min(now.sum(), before.sum()))
        other = ~series.is_current & ~is_compared
        spans = [other] if other.sum() >= WEEK_DAYS else [other, before, now]
        scatter = min(_scatter_at_most(course, spans) for course in (series.cost, unusual))
    deviation = scatter * np.sqrt(now.sum() * (1 + now.sum() / before.sum()))
    return bool(excess <= min(plain_excess, CLEAR_DEVIATIONS * deviation + 0.01))


def _scatter_at_most(cost: np.ndarray, spans: list[np.ndarray]) -> float:
    """A day's deviation within some spans of days, with a margin for how few they are.

    The largest jump in about two weeks is left out, so that one spike or monthly fee does not excuse the next.
    """
    jumps = np.sort(np.abs(np.concatenate([np.diff(cost[days]) for days in spans])))
    count = len(jumps) - (len(jumps) + 1) // TWO_WEEKS_DAYS
    return float(jumps[:count].mean() * np.sqrt(np.pi) / 2 * (1 + CLEAR_DEVIATIONS / count)) if count else 0


def onset(series: Days, is_rise: bool) -> Onset | None:
    """The step, ramp or spell that fits the days best, if any does. A step is preferred, as the simplest.

    >>> days = np.arange("2026-06-01", "2026-06-09", dtype="datetime64[D]")
    >>> onset(Days(days, np.array([1, 1, 1, 1, 1, 3, 3, 3.0]), days > days[3]), is_rise=True).first_day
    datetime.date(2026, 6, 6)
    """
    if series.is_current.all() or not series.is_current.any():
        return None
    series, sign = _without_weekly_pattern(series), 1 if is_rise else -1
    count, cost = len(series.cost), sign * (series.cost - series.cost.mean())
    if count < 4 or series.is_current[0] or not (whole := cost @ cost) > 1e-9:
        return None
    days: list[date] = series.days.astype("datetime64[D]").tolist()
    since = np.arange(count) - np.arange(1, count)[:, None]
    step, step_fit = _best_fit(since >= 0, cost)
    ramp, ramp_fit = _best_fit(np.maximum(since + 1, 0), cost)
    first, end, spell_fit = _best_spell(cost, series.is_current)
    charged = np.flatnonzero(series.cost)
    if first - 1 <= charged[0] and charged[-1] <= end:  # What ran only for a spell has part days at its ends.
        first, end = int(charged[0]), int(charged[-1]) + 1
    is_dearer = bool(sign * cost[first:end].sum() > 0)
    fits = [
        (whole - step_fit, step_fit, step + 1, Onset("step", is_rise, days[step + 1])),
        ((whole - ramp_fit) * 1.3, ramp_fit, ramp + 1, Onset("ramp", is_rise, days[ramp + 1])),
        ((whole - spell_fit) * 1.6, spell_fit, first, Onset("spell", is_dearer, days[first], days[end - 1])),
    ]
    _, fit, start, found = min(fits, key=lambda entry: round(entry[0] / whole, 9))
    # What began among days that are not seen, or before all of them, has no known start.
    is_seen = start > 0 and (days[start] - days[start - 1]).days <= 7 and not (found.shape == "ramp" and start < 3)
    return found if fit > whole / 3 and is_seen else None


def _without_weekly_pattern(series: Days) -> Days:
    """Each day as if it were an average one. Weekdays on which the work rests are left out."""
    weekdays, weeks = series.weekdays, len(series.cost) // 7
    if weeks < 4:
        return series
    # Each day is set against its own week, so that a change of level is not taken for a pattern.
    by_week = np.abs(series.cost[: 7 * weeks]).reshape(weeks, 7)
    means = by_week.mean(axis=1, keepdims=True)
    shares = np.where(means > 0, by_week / np.maximum(means, 1e-12), np.nan).ravel()
    seen = [shares[(weekdays[: 7 * weeks] == weekday) & ~np.isnan(shares)] for weekday in range(7)]
    if min(map(len, seen)) < 3:
        return series
    factors = np.array([np.median(values) for values in seen])[weekdays]
    kept = factors > 0.2
    return Days(series.days[kept], series.cost[kept] / factors[kept], series.is_current[kept]) if kept.any() else series


def _best_fit(shapes: np.ndarray, cost: np.ndarray) -> tuple[int, float]:
    """The row of `shapes` that explains most of the centred cost as a rise, and the squares that it explains."""
    centred = shapes - shapes.mean(axis=1, keepdims=True)
    fits = np.maximum(centred @ cost, 0) ** 2 / (centred**2).sum(axis=1)
    return int(fits.argmax()), float(fits.max())


def _best_spell(cost: np.ndarray, is_current: np.ndarray) -> tuple[int, int, float]:
    """The first day and the end of the spell that explains most: dear days in the period, or cheap ones before it."""
    count = len(cost)
    first, end = np.triu_indices(count, 1)
    sums, current_days = (np.concatenate([[0], np.cumsum(values)]) for values in (cost, is_current))
    length, excess, own_days = end - first, sums[end] - sums[first], current_days[end] - current_days[first]
    leaning = own_days / is_current.sum() - (length - own_days) / (~is_current).sum()
    fits = np.where((excess * leaning > 0) & (first > 0), excess**2 * count / (length * (count - length)), 0)
    return int(first[fits.argmax()]), int(end[fits.argmax()]), float(fits.max())
