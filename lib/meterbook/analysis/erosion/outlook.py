"""The outlook for a history of margins: a status, the chance of a breach, a date and its range."""

import datetime as dt
import math
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from typing import Literal

import numpy as np
from threadpoolctl import ThreadpoolController

from meterbook.analysis.erosion.futures import HORIZON_DAYS, late_night_chance, simulate
from meterbook.analysis.erosion.history import clean_history
from meterbook.analysis.erosion.trends import weigh_trends
from meterbook.model.periods import DAYS_PER_MONTH

MIN_RUNS = 8
MIN_DAYS = 28
MIN_RUNS_TO_BREACH = 3
SMALLEST_STEP = 0.015  # of the largest margin; a smaller one counts as drift
SMALLEST_YEARLY_LOSS = 0.02  # of the present margin; a smaller one is no trend

Status = Literal["eroding", "no trend", "too little history", "already breaching"]


@dataclass(frozen=True)
class Step:
    """A lasting change in the typical margin."""

    day: dt.date  # deadline date of the first run after the change
    minutes: float  # negative when margin was lost


@dataclass(frozen=True)
class Outlook:
    """The forecast of one margin. `earliest` and `latest` bound an 80% range; None means beyond 365 days."""

    status: Status
    margin_minutes: float  # typical, at the last run; NaN without any run
    slope_minutes_per_month: float | None  # drift plus recurring steps; negative when eroding
    breach_date: dt.date | None
    earliest: dt.date | None
    latest: dt.date | None
    steps: tuple[Step, ...]
    drift_minutes: float  # with the steps, adds up to typical[-1] - typical[0]
    typical: np.ndarray  # at each input day
    late_night_chance: float | None  # of at least one late finish in the next 30 days
    chance_90_days: float | None  # that the typical margin runs out by then, with or without a trend
    chance_365_days: float | None


def forecast(
    days: np.ndarray, margin_minutes: np.ndarray, as_of: dt.date, *, window_minutes: float | None = None
) -> Outlook:
    """Forecast the first day on which the typical margin is zero or less.

    `days` are deadline dates, ascending and unique. A margin that is not finite is skipped.
    `window_minutes` is the typical time from start to deadline, if known.

    >>> days = np.arange("2025-01-01", "2025-07-01", dtype="datetime64[D]")
    >>> outlook = forecast(days, 120.25 - 0.5 * np.arange(181), dt.date(2025, 6, 30))
    >>> outlook.status, round(outlook.slope_minutes_per_month), str(outlook.breach_date)
    ('eroding', -15, '2025-08-30')
    """
    every_day = np.asarray(days, dtype="datetime64[D]").astype(np.int64).astype(float)
    margin = np.asarray(margin_minutes, dtype=float)
    if every_day.ndim != 1 or every_day.shape != margin.shape:
        raise ValueError(f"need one margin for each day, but got {margin.size} for {every_day.size} days")
    if (np.diff(every_day) <= 0).any():
        raise ValueError("days must be ascending and unique; sort them and keep one run a day")
    if len(every_day) and _date(every_day[-1]).toordinal() > as_of.toordinal():
        raise ValueError(f"the history runs to {_date(every_day[-1])}; cut it off at as_of, {as_of}")
    if window_minutes is not None and not math.isfinite(window_minutes):
        window_minutes = None

    known = np.isfinite(margin)
    day, margin = every_day[known], margin[known]
    if len(day) < MIN_RUNS or day[-1] - day[0] + 1 < MIN_DAYS:
        outlook = _too_little_history(margin, len(every_day))
    else:
        # On matrices this small, waiting for threads takes longer than the work.
        with _thread_pools().limit(limits=1, user_api="blas"):
            outlook = _fitted_outlook(day, margin, as_of, window_minutes)
        outlook = replace(outlook, typical=np.interp(every_day, day, outlook.typical))
    if len(day) >= MIN_RUNS_TO_BREACH and outlook.margin_minutes <= 0:
        outlook = replace(outlook, chance_90_days=1.0, chance_365_days=1.0)
        return replace(outlook, status="already breaching", breach_date=as_of, earliest=as_of, latest=as_of)
    return outlook


@cache
def _thread_pools() -> ThreadpoolController:
    """The thread pools of NumPy and SciPy. Only those of a loaded library are found."""
    import_module("scipy.linalg")
    return ThreadpoolController()


def _too_little_history(margin: np.ndarray, days: int) -> Outlook:
    typical = float(np.median(margin[-7:])) if len(margin) else math.nan
    level = np.full(days, typical)
    return Outlook("too little history", typical, None, None, None, None, (), 0.0, level, None, None, None)


def _fitted_outlook(day: np.ndarray, margin: np.ndarray, as_of: dt.date, window: float | None) -> Outlook:
    history = clean_history(day, margin)
    trends = weigh_trends(history, window)
    likeliest = trends[0][1]
    typical = likeliest.typical
    steps = tuple(
        Step(_date(day[run]), size)
        for run, size in zip(likeliest.step_runs, likeliest.step_sizes.tolist(), strict=True)
        if abs(size) >= SMALLEST_STEP * np.abs(typical).max()
    )
    idle_days = as_of.toordinal() - _date(day[-1]).toordinal()
    futures = simulate(trends, history, window, idle_days)

    eroding = -futures.slope_per_day * HORIZON_DAYS > SMALLEST_YEARLY_LOSS * abs(typical[-1])
    breach_days = np.sort(futures.breach_days)
    likely, tail = futures.trend_days if eroding else math.inf, len(breach_days) // 10
    change, stepped = float(typical[-1] - typical[0]), sum(step.minutes for step in steps)
    return Outlook(
        status="eroding" if eroding else "no trend",
        margin_minutes=float(typical[-1]),
        slope_minutes_per_month=futures.slope_per_day * DAYS_PER_MONTH,
        breach_date=_date_after(as_of, likely),
        earliest=_date_after(as_of, min(breach_days[tail], likely)),
        latest=_date_after(as_of, max(breach_days[-1 - tail], likely)),
        steps=steps,
        drift_minutes=0.0 if math.isclose(change, stepped) else change - stepped,
        typical=typical,
        late_night_chance=late_night_chance(history, typical, futures, today=day[-1] + idle_days),
        chance_90_days=float((breach_days <= 90).mean()),
        chance_365_days=float((breach_days <= HORIZON_DAYS).mean()),
    )


def _date(days_since_1970: float) -> dt.date:
    return dt.date(1970, 1, 1) + dt.timedelta(days=int(days_since_1970))


def _date_after(as_of: dt.date, days: float) -> dt.date | None:
    return as_of + dt.timedelta(days=max(1, math.ceil(days))) if days <= HORIZON_DAYS else None
