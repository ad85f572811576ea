"""Candidate trends of a history (flat, staircase, straight, curved, bent, settled), weighed by evidence."""

import math
from dataclasses import dataclass

import numpy as np
import scipy

from meterbook.analysis.erosion.changes import LEVEL_SD, STEP_SD, Changes, ChangeSearch, slope_sd
from meterbook.analysis.erosion.history import History
from meterbook.analysis.erosion.regression import USUAL_WANDER, Regression

NEGLIGIBLE_CHANCE = 0.01
BEND_LOG_PRIOR = -5.0
BOWED_PRIOR = 0.1
LEVELLING_OFF = [(0.02, -2.0), (0.02, -4.5)]  # priors and growth rates of a loss that fades away
STEP_RATE_SHAPE = 0.7  # a gamma prior on steps per day, so that each step makes another more plausible
STEP_RATE_DAYS = 200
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
    bends: int
    wander: int


def weigh_trends(history: History, window: float | None) -> list[tuple[float, Trend]]:
    """The plausible trends with their chances, likeliest first."""
    regression = Regression(history)
    trends = _candidate_trends(regression, window, USUAL_WANDER)
    wander = max(trends, key=lambda trend: trend.log_odds).wander
    if wander > USUAL_WANDER + 1:  # the search may have taken swells for changes
        again = _candidate_trends(regression, window, wander)
        # Both searches find some of the same trends, which must not count twice.
        trends = list({round(trend.log_odds, 6): trend for trend in trends + again}.values())
    trends.sort(key=lambda trend: -trend.log_odds)
    odds = np.exp([trend.log_odds - trends[0].log_odds for trend in trends])
    odds = odds[odds >= NEGLIGIBLE_CHANCE]
    return list(zip((odds / odds.sum()).tolist(), trends, strict=False))


def _candidate_trends(regression: Regression, window: float | None, wander: int) -> list[Trend]:
    search = ChangeSearch(regression, wander)
    drifting = search.with_drift()
    steps, stairs = drifting.steps, search.steps_alone(drifting.steps)

    straight = _fit_trend(regression, 0.5, Changes(steps))
    smooth = _fit_trend(regression, 0.5, Changes()) if steps else straight
    trends = [_fit_trend(regression, 1.0, stairs, drift_until=0), straight]
    if stairs.steps:
        trends.append(_fit_trend(regression, 1.0, Changes(), drift_until=0))
    if steps:
        trends.append(smooth)
        trends += _trends_after_last_step(regression, drifting, was_fix=straight.step_sizes[-1] > 0)
    if drifting.bends:
        trends.append(_fit_trend(regression, 0.5, drifting))
        earlier = Changes(steps, drifting.bends[:-1])
        trends.append(_fit_trend(regression, 0.5 * math.exp(BEND_LOG_PRIOR), earlier, drift_until=drifting.bends[-1]))
    if straight.slope_per_day < 0:
        trends += _curved_trends(regression, straight, window)
    if steps and smooth.slope_per_day < 0:  # the steps may be a straight line's excuse for a curve
        trends += _curved_trends(regression, smooth, window)
    return trends


def _trends_after_last_step(regression: Regression, changes: Changes, was_fix: bool) -> list[Trend]:
    """The trends whose drift ends or alters at the last step, as it often does after a fix and seldom otherwise."""
    last, day = changes.steps[-1], regression.history.day
    bends = tuple(bend for bend in changes.bends if day[bend] < day[last] - 30)
    ended, altered = (0.5, 0.1) if was_fix else (0.02, 0.02)
    return [
        _fit_trend(regression, ended, Changes(changes.steps, bends), drift_until=last),
        _fit_trend(regression, altered / math.exp(BEND_LOG_PRIOR), Changes(changes.steps, (*bends, last))),
    ]


def _curved_trends(regression: Regression, straight: Trend, window: float | None) -> list[Trend]:
    changes = Changes(straight.step_runs)
    return [_fit_trend(regression, BOWED_PRIOR, changes, bowed=True)] + [
        _fit_trend(regression, prior, changes, growth=growth)
        for prior, growth in _growth_rates(regression, straight, window) + LEVELLING_OFF
    ]


def _growth_rates(regression: Regression, straight: Trend, window: float | None) -> list[tuple[float, float]]:
    """Priors and rates, per length of the history, at which the loss might compound."""
    if window is None or window <= straight.typical[-1]:
        return [(0.15, 0.45), (0.2, 0.8), (0.1, 1.3), (0.02, 2.2), (0.01, 4.0)]
    time, duration = regression.time, window - straight.typical
    observed = np.maximum(window - regression.history.margin, 0.01 * duration[-1])
    shapes = np.array([time, *(time >= time[run] for run in (0, *straight.step_runs))])
    weighted = shapes * regression.history.ordinary
    whole_run = float(scipy.linalg.lstsq(weighted @ shapes.T, weighted @ np.log(observed))[0][0])
    whole_run = min(max(whole_run, 0.01), 4.0)
    # The faster rates are for a run of which only a part grows.
    return [(0.5, whole_run), (0.02, whole_run + 0.6), (0.02, whole_run + 1.3), (0.01, whole_run + 3)]


def _fit_trend(
    regression: Regression,
    prior: float,
    changes: Changes,
    *,
    drift_until: int | None = None,
    growth: float = 0.0,
    bowed: bool = False,
) -> Trend:
    """The trend that has a level, the given changes and a drift.

    The drift is straight unless it compounds at `growth`, is `bowed` into a parabola, or ends at the run
    `drift_until`. Ending at run 0 means no drift.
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
    if bowed:
        shapes.append(time**2 / 2)
        prior_sd.append(prior_sd[-1])
    design = np.array(shapes)
    fit = regression.fit(design, scale * np.array(prior_sd))

    now = np.array([design[:, -1], np.zeros(len(shapes))])  # maps coefficients to the last margin and slope
    if drift_until is None:
        now[1, levels:] = (growth / -math.expm1(-growth) if growth else 1) / regression.span_days
    slope_per_day = float(now[1] @ fit.coefficients)
    if bowed and slope_per_day < 0:
        # Futures compound, so take the rate that follows the parabola, whose own rate keeps falling.
        growth = 0.75 * max(min(fit.coefficients[-1] / (slope_per_day * regression.span_days), 2.0), -6.0)
    sizes = fit.coefficients[1:levels]
    log_prior = math.log(prior) + BEND_LOG_PRIOR * len(changes.bends)
    log_prior += _log_prior_of_steps(regression, changes.steps, sizes)
    if drift_until != 0:
        log_prior += len(sizes) * math.log(STEPS_BESIDE_DRIFT)
    return Trend(
        log_odds=fit.log_evidence + log_prior,
        typical=regression.origin + fit.coefficients @ design,
        step_runs=changes.steps,
        step_sizes=sizes,
        slope_per_day=slope_per_day,
        growth_per_day=growth / regression.span_days,
        covariance=now @ fit.covariance @ now.T,
        bends=len(changes.bends),
        wander=fit.wander,
    )


def _log_prior_of_steps(regression: Regression, runs: tuple[int, ...], sizes: np.ndarray) -> float:
    days_per_run = regression.span_days / len(regression.time)
    total = 0.0
    for earlier, (run, size) in enumerate(zip(runs, sizes.tolist(), strict=True)):
        # A small step fits about as well on any of several days, and each of them counts.
        sharpness = size**2 * regression.history.weight[run]
        days_that_fit = days_per_run * (1 + 8 / (sharpness + 0.5))
        total += math.log(days_that_fit * (STEP_RATE_SHAPE + earlier) / (STEP_RATE_DAYS + regression.span_days))
    return total
