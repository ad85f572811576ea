"""Candidate trends of a history (flat, staircase, straight, curved, bent, settled), weighed by evidence."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from meterbook.analysis.erosion.changes import LEVEL_SD, STEP_SD, Changes, ChangeSearch, slope_sd
from meterbook.analysis.erosion.history import History
from meterbook.analysis.erosion.regression import Regression

NEGLIGIBLE_CHANCE = 0.01
BEND_LOG_PRIOR = -5.0
STEP_RATE_SHAPE = 0.7  # a gamma prior on steps per day, so that each step makes another more plausible
STEP_RATE_DAYS = 200
STEP_DATE_RUNS = 2  # a step fits about as well at either of two runs, and both count
STEPS_BESIDE_DRIFT = 0.35  # prior odds of each step when there is drift as well


@dataclass(frozen=True)
class Trend:
    """One fitted shape of the history, and where it leaves the margin at the last run."""

    log_odds: float
    typical: np.ndarray
    step_runs: tuple[int, ...]
    step_sizes: np.ndarray
    slope_per_day: float  # of the drift alone
    growth_per_day: float  # the rate at which that slope compounds
    covariance: np.ndarray  # of the last typical margin and the slope


def weigh_trends(history: History, window: float | None) -> list[tuple[float, Trend]]:
    """The plausible trends with their chances, likeliest first."""
    trends = sorted(_candidate_trends(Regression(history), window), key=lambda trend: -trend.log_odds)
    odds = np.exp([trend.log_odds - trends[0].log_odds for trend in trends])
    odds = odds[odds >= NEGLIGIBLE_CHANCE]
    return list(zip((odds / odds.sum()).tolist(), trends, strict=False))


def _candidate_trends(regression: Regression, window: float | None) -> list[Trend]:
    search, day = ChangeSearch(regression), regression.history.day
    drifting = search.with_drift()
    steps = drifting.steps
    # The steps may be a straight line's excuse for a curve, so a line without them is tried too.
    lines = [_fit_trend(regression, 0.5, Changes(each)) for each in dict.fromkeys([steps, ()])]
    trends = [_fit_trend(regression, 1.0, search.steps_alone(steps), drift_until=0), *lines]
    if steps:
        # Drift often ends with a fix, and seldom with any other step.
        settled = Changes(steps, tuple(bend for bend in drifting.bends if day[bend] < day[steps[-1]] - 30))
        trends.append(
            _fit_trend(regression, 0.5 if lines[0].step_sizes[-1] > 0 else 0.02, settled, drift_until=steps[-1])
        )
    if drifting.bends:
        trends.append(_fit_trend(regression, 0.5, drifting))
    for line in lines:
        for prior, growth in _growth_rates(regression, line, window) if line.slope_per_day < 0 else []:
            trends.append(_fit_trend(regression, prior, Changes(line.step_runs), growth=growth))
    return trends


def _growth_rates(regression: Regression, straight: Trend, window: float | None) -> list[tuple[float, float]]:
    """Priors and rates, per length of the history, at which the loss might compound."""
    if window is None or window <= straight.typical[-1]:
        return [(0.15, 0.45), (0.2, 0.8), (0.1, 1.3)]
    time, duration = regression.time, window - straight.typical
    observed = np.maximum(window - regression.history.margin, 0.01 * duration[-1])
    shapes = np.array([time, *(time >= time[run] for run in (0, *straight.step_runs))])
    weighted = shapes * regression.history.ordinary
    whole_run = float(scipy.linalg.lstsq(weighted @ shapes.T, weighted @ np.log(observed))[0][0])
    return [(0.5, min(max(whole_run, 0.01), 4.0))]


def _fit_trend(
    regression: Regression, prior: float, changes: Changes, *, drift_until: int | None = None, growth: float = 0.0
) -> Trend:
    """The trend that has a level, the given changes and a drift.

    The drift is straight unless it compounds at `growth`, or ends at the run `drift_until`; at run 0 there is none.
    """
    time, scale = regression.time, regression.history.scale
    shapes = [np.ones(len(time)), *(time >= time[run] for run in changes.steps)]
    levels = len(shapes)
    prior_sd = [LEVEL_SD, *(STEP_SD for _ in changes.steps)]
    if drift_until != 0:
        prior_sd += slope_sd(time[[0, *changes.bends]]).tolist()
        clock = time if drift_until is None else np.minimum(time, time[drift_until])
        shapes.append(np.expm1(growth * clock) / math.expm1(growth) if growth else clock)
        shapes += [np.maximum(clock - time[run], 0) for run in changes.bends]
    design = np.array(shapes)
    coefficients, covariance, log_evidence = regression.fit(design, scale * np.array(prior_sd))

    now = np.array([design[:, -1], np.zeros(len(shapes))])  # maps coefficients to the last margin and slope
    if drift_until is None:
        now[1, levels:] = (growth / -math.expm1(-growth) if growth else 1) / regression.span_days
    sizes = coefficients[1:levels]
    step_odds = STEP_DATE_RUNS * regression.span_days / len(time) / (STEP_RATE_DAYS + regression.span_days)
    log_prior = math.log(prior) + BEND_LOG_PRIOR * len(changes.bends)
    log_prior += sum(math.log(step_odds * (STEP_RATE_SHAPE + earlier)) for earlier in range(len(sizes)))
    if drift_until != 0:
        log_prior += len(sizes) * math.log(STEPS_BESIDE_DRIFT)
    return Trend(
        log_odds=log_evidence + log_prior,
        typical=regression.origin + coefficients @ design,
        step_runs=changes.steps,
        step_sizes=sizes,
        slope_per_day=float(now[1] @ coefficients),
        growth_per_day=growth / regression.span_days,
        covariance=now @ covariance @ now.T,
    )
