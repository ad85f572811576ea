"""Simulated futures of the typical margin: its trend, steps still to come, and the wander of a real job."""

from dataclasses import dataclass
from functools import cache

import numpy as np
import scipy

from meterbook.analysis.erosion.history import History, kinds_of_day
from meterbook.analysis.erosion.trends import Trend

HORIZON_DAYS = 365
FUTURES = 400
FORTNIGHTS = 26
STEP_SIZE_SHAPE = 4  # future steps vary by half their mean size
USUAL_NOISE = 0.06  # as a share of the duration, which it implies where no window is known
# Wander is the standard deviation of a year's change in the logarithm of the duration.
USUAL_WANDER = 0.06  # even of a job that has always been calm
LEAST_WANDER = 0.01
MOST_WANDER = 0.6
CALM_SCATTER = 0.02
WANDER_PER_SCATTER = 12
WANDER_PER_RECOVERY = 2
ODD_RUN = 0.1  # how far it lies from the trend, as a share of the duration, and beyond the noise
USUAL_ODD_SHARE = 0.05
WANDER_PER_ODD_SHARE = 4
WANDER_DOUBT = 0.8  # the spread of its logarithm among futures, since calm jobs also jump
GROWTH_PER_WANDER = 0.3  # restless jobs grow more often than they shrink
WANDER_THAT_HALVES_TREND = 0.5
LATE_NIGHT_DAYS = 30


@dataclass(frozen=True)
class Futures:
    """Simulated futures, one in each row. Days count from the day of the forecast."""

    days: np.ndarray
    margins: np.ndarray  # typical, on each of `days`
    breach_days: np.ndarray  # infinite beyond the horizon
    slope_per_day: float  # the median drift plus the average pace of recurring steps, discounted for a restless job
    trend_days: float  # until that pace uses up the margin


def simulate(trends: list[tuple[float, Trend]], history: History, window: float | None, idle_days: int) -> Futures:
    """Futures drawn from each trend in proportion to its chance. They begin at the last run, `idle_days` ago."""
    rng = np.random.default_rng(0)
    days = np.linspace(0, idle_days + HORIZON_DAYS, FORTNIGHTS + 1)
    counts = np.diff(np.round(FUTURES * np.cumsum([0, *(chance for chance, _ in trends)]))).astype(int)
    parts = [_draw(trend, history.day, days, count, rng) for (_, trend), count in zip(trends, counts, strict=True)]
    start, slope, even_change, change = (np.concatenate(column) for column in zip(*parts, strict=True))

    likeliest = trends[0][1]
    duration = history.noise_sd / USUAL_NOISE
    if window is not None:
        duration = np.maximum(window - likeliest.typical, 2 * history.noise_sd)
    wander, years = _own_wander(history, likeliest, duration), days / HORIZON_DAYS
    trust = 1 / (1 + (wander / WANDER_THAT_HALVES_TREND) ** 2)
    margins = start + trust * change
    # No job stands still. What its trend already takes in a year counts towards that.
    yearly_loss = max(-float(np.median(slope)) * HORIZON_DAYS / duration[-1], 0)
    spread = max(wander, USUAL_WANDER - yearly_loss / 2, LEAST_WANDER)
    log_growth = spread * np.sqrt(years[-1]) * _unit_walks() + GROWTH_PER_WANDER * wander * years
    future_duration = np.maximum(duration[-1] + likeliest.typical[-1] - margins, 0)
    margins -= future_duration * np.expm1(np.minimum(log_growth, 50))
    days = days - idle_days
    return Futures(
        days=days,
        margins=margins,
        breach_days=_first_zero(days, margins),
        slope_per_day=trust * float(np.median(slope)),
        trend_days=float(np.median(_first_zero(days, start + trust * even_change))),
    )


def late_night_chance(history: History, typical: np.ndarray, futures: Futures, today: float) -> float:
    """Chance of at least one late run in the next 30 days, which can be high while the typical run is safe.

    Each night draws on the delays of past nights of its kind. `today` is in days since 1970.
    """
    # Ordinary noise is rescaled to today's. A bad night costs what it cost, however long the run now is.
    rescale = history.noise_sd[-1] / history.noise_sd
    delay = (typical - history.margin) * np.where(history.ordinary, rescale, 1) - history.calendar_effect * rescale
    delay, day = delay[-HORIZON_DAYS:], history.day[-HORIZON_DAYS:]

    nights = np.arange(1, LATE_NIGHT_DAYS + 1)
    margins = np.array([np.interp(nights, futures.days, future) for future in futures.margins[::7]])
    past, coming = np.split(kinds_of_day(np.append(day, today + nights), delay), [len(day)])
    late = _late_share(delay, margins)
    for kind in np.intersect1d(past, coming):
        late[:, coming == kind] = _late_share(delay[past == kind], margins[:, coming == kind])
    weekdays = np.unique(day[-LATE_NIGHT_DAYS:] % 7)
    runs_per_day = 7 / len(weekdays) / np.diff(day[-LATE_NIGHT_DAYS:]).mean()
    on_time = 1 - late[:, np.isin((today + nights) % 7, weekdays)]
    return float(1 - (on_time.prod(axis=1) ** runs_per_day).mean())


def _late_share(delay: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """The share of the delays that would use up each margin."""
    late, worst = 1 - np.searchsorted(np.sort(delay), margins) / len(delay), delay.max()
    if worst > 0:  # a night worse than any seen is possible: give it a power-law tail
        late = np.maximum(late, (worst / np.maximum(margins, worst)) ** 2 / (len(delay) + 1))
    return late


def _own_wander(history: History, trend: Trend, duration: np.ndarray) -> float:
    """How restless the job has been: how its fortnights stray, how much it jumps back, and how many runs are odd."""
    deviation = (history.margin - trend.typical) / duration
    stray = np.abs(scipy.ndimage.median_filter(deviation, size=13)).mean()
    odd_share = (~history.ordinary & (np.abs(deviation) > ODD_RUN)).mean()
    # One recovery is a fix. More of them show a level that comes and goes.
    recoveries = np.sort(np.log1p(trend.step_sizes.clip(0) / duration[list(trend.step_runs)]))[:-1]
    years = (history.day[-1] - history.day[0]) / HORIZON_DAYS
    wander = WANDER_PER_SCATTER * max(stray - CALM_SCATTER, 0) + WANDER_PER_RECOVERY * recoveries.sum() / years
    wander += WANDER_PER_ODD_SHARE * max(odd_share - USUAL_ODD_SHARE, 0)
    return float(np.clip(wander, 0, MOST_WANDER))


@cache
def _unit_walks() -> np.ndarray:
    """Random walks in mirrored pairs, some calm and some wild. A median one has moved by about 1 at its end."""
    rng, pairs = np.random.default_rng(1), FUTURES // 2
    size = np.exp(WANDER_DOUBT * scipy.special.ndtri((rng.permutation(pairs)[:, None] + 0.5) / pairs))
    walks = size * rng.standard_normal((pairs, FORTNIGHTS)).cumsum(axis=1) / np.sqrt(FORTNIGHTS)
    return np.pad(np.concatenate([walks, -walks]), ((0, 0), (1, 0)))


def _first_zero(days: np.ndarray, margins: np.ndarray) -> np.ndarray:
    """The day on which each row first reaches zero, or infinity."""
    rows, at = np.arange(len(margins)), (margins <= 0).argmax(axis=1)
    before, after = margins[rows, at - 1], margins[rows, at]
    overshoot = np.divide(after, after - before, out=np.zeros(len(rows)), where=at > 0)
    return np.where(after <= 0, days[at] - overshoot * (days[1] - days[0]), np.inf)


def _draw(trend: Trend, day: np.ndarray, days: np.ndarray, count: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Each future's first margin and slope, and its change by `days`: with steps spread evenly, and as they come."""
    # Mirrored draws keep the median future on the fitted line.
    normal = rng.standard_normal((2, (count + 1) // 2, 1))
    normal = np.concatenate([normal, -normal], axis=1)[:, :count]
    (margin_variance, shared), (_, slope_variance) = trend.covariance
    margin_sd, own_sd = np.sqrt(margin_variance), np.sqrt(max(slope_variance - shared**2 / margin_variance, 0))
    slope = trend.slope_per_day + shared / margin_sd * normal[0] + own_sd * normal[1]
    drift = slope * days * scipy.special.exprel(np.minimum(trend.growth_per_day * days, 50))

    losses, span_days, lost = _recurring_losses(trend), day[-1] - day[0], np.zeros(drift.shape)
    if losses:
        # A few steps say little about their rate, so each future draws its own.
        steps = rng.poisson(rng.gamma(len(losses) + 1, 1 / span_days, (count, 1)) * days[1], (count, FORTNIGHTS))
        lost[:, 1:] = rng.gamma(STEP_SIZE_SHAPE * steps, np.mean(losses) / STEP_SIZE_SHAPE).cumsum(axis=1)
    pace = sum(losses) / span_days
    return [trend.typical[-1] + margin_sd * normal[0], slope - pace, drift - pace * days, drift - lost]


def _recurring_losses(trend: Trend) -> list[float]:
    """The sizes of the steps down that no later step undid. One alone is an event, not a habit."""
    standing: list[float] = []
    for size in trend.step_sizes.tolist():
        if size < 0:
            standing.append(-size)
        while standing and size > standing[-1] / 2:
            size -= standing.pop()
    return standing if len(standing) > 1 else []
