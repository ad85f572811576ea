"""A history of runs, split into the ordinary margin, calendar effects, bad nights and noise."""

from dataclasses import dataclass

import numpy as np
import scipy  # Its submodules load on first use, so a report without runs never pays for them.

MEDIAN_TO_SD = 1.4826  # from the median absolute deviation of a normal distribution
NOISE_FLOOR = 0.004  # of the largest margin: rounding and noise-free input must not look infinitely precise
BAD_NIGHT_SDS = 2.7
EARLY_NIGHT_SDS = 3.5
FRESH_SHARE = 0.6  # of a run's information, since one night resembles the next
MIN_REPEATS = 4
HABIT_SDS = 5  # a calendar effect must stand this far out, since many are tested
TURN_OF_MONTH_DAYS = 5


@dataclass(frozen=True)
class History:
    """A history ready for fitting. Every array has one entry per run."""

    day: np.ndarray  # days since 1970, as floats
    margin: np.ndarray  # as if the run had fallen on an ordinary day
    calendar_effect: np.ndarray  # what was taken out of the margin to make it so
    ordinary: np.ndarray  # False on bad nights and freak early finishes
    noise_sd: np.ndarray
    weight: np.ndarray  # information per run
    scale: float  # the size of a large change, so that no prior needs a unit


def clean_history(day: np.ndarray, margin: np.ndarray) -> History:
    """The history of these margins, without its calendar effects and with a weight for each run."""
    level = _running_median(margin, reach=5)
    extent = float(max(np.abs(level).max(), np.ptp(level))) or 1.0
    duration = _relative_duration(margin, level)

    effect = duration * _calendar_effect(day, (margin - _running_median(margin, reach=10)) / duration)
    margin = margin - effect
    noise_sd = np.maximum(duration * _noise_sd(margin, duration), NOISE_FLOOR * extent)
    surprise = (margin - _expected(margin, noise_sd)) / noise_sd
    ordinary = (surprise > -BAD_NIGHT_SDS) & (surprise < EARLY_NIGHT_SDS)
    scale = max(extent, 12 * float(np.median(noise_sd)))
    return History(day, margin, effect, ordinary, noise_sd, FRESH_SHARE * ordinary / noise_sd**2, scale)


def _running_median(values: np.ndarray, reach: int) -> np.ndarray:
    """The median of up to `reach` runs on either side. It keeps steps sharp and ignores short spikes."""
    reach = min(reach, max(1, len(values) // 6))
    medians = scipy.ndimage.median_filter(values, size=2 * reach + 1)
    # Runs near either end take the nearest full window.
    return medians[np.arange(len(values)).clip(reach, len(values) - reach - 1)]


def _relative_duration(margin: np.ndarray, level: np.ndarray) -> np.ndarray:
    """How noise and calendar effects grow as the margin shrinks, around 1. It is 1 unless they clearly do."""
    scatter, lost = np.abs(np.diff(margin)), level.mean() - level
    scatter = np.minimum(scatter, 5 * np.median(scatter))
    if not scatter.any() or not lost[1:].any():
        return np.ones(len(level))
    growth = (scatter / scatter.mean() - 1) @ lost[1:] / (lost[1:] @ lost[1:])
    is_clear = growth * np.linalg.norm(lost) >= 2  # standard errors
    return np.maximum(1 + growth * lost, 0.3) if is_clear else np.ones(len(level))


def _calendar_effect(day: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """Each run's offset for its weekday, and for its day near the turn of the month. Zero unless it clearly repeats."""
    dates = day.astype(np.int64).astype("datetime64[D]")
    nearest_first = (dates + 14).astype("datetime64[M]")
    weekly = _offsets(day % 7, range(7), residual)
    turn = range(-TURN_OF_MONTH_DAYS, TURN_OF_MONTH_DAYS)
    return weekly + _offsets((dates - nearest_first).astype(int), turn, residual - weekly)


def kinds_of_day(day: np.ndarray, delay: np.ndarray) -> np.ndarray:
    """A number for each day, which it shares with the days that are like it. `delay` is known for the first of them.

    A date or a weekday whose delay stands apart is a kind of its own. All other days are of one kind.
    """
    dates, known = day.astype(np.int64).astype("datetime64[D]"), slice(len(delay))
    # The month's last days count from its end, and are negative.
    in_month = (dates - (dates + TURN_OF_MONTH_DAYS).astype("datetime64[M]")).astype(int)
    kinds = np.zeros(len(day))
    for kind, numbers in ((day % 7 + 1, range(1, 8)), (in_month + 100, range(100 - TURN_OF_MONTH_DAYS, 131))):
        offsets = _offsets(kind[known], numbers, delay)
        kinds, delay = np.where(np.isin(kind, kind[known][offsets != 0]), kind, kinds), delay - offsets
    return kinds


def _offsets(kind: np.ndarray, kinds: range, residual: np.ndarray) -> np.ndarray:
    """Each run's offset for its kind of day, where that kind stands apart from the usual one."""
    offset, repeats = np.zeros(len(kind)), np.zeros(len(kind))
    for each in kinds:
        if len(runs := np.flatnonzero(kind == each)) >= MIN_REPEATS:
            offset[runs], repeats[runs] = np.median(residual[runs]), len(runs)
    sd = MEDIAN_TO_SD * np.median(np.abs(residual - offset))
    distinct = np.abs(offset - np.sort(offset)[len(kind) // 2]) * np.sqrt(repeats) > HABIT_SDS * sd
    return distinct * (offset - offset[~distinct].mean())


def _noise_sd(margin: np.ndarray, duration: np.ndarray) -> float:
    """Noise per unit of duration, from differences so that a trend cannot pose as it."""
    lag = 3 if len(margin) >= 24 else 1  # far enough apart to be nearly independent
    change = margin[lag:] - margin[:-lag]
    usual = float(np.median(np.abs(change - np.median(change)) / duration[lag:]))
    return usual * MEDIAN_TO_SD / 2**0.5 * (1 + 6 / len(margin))  # A few runs can agree by luck.


def _expected(margin: np.ndarray, noise_sd: np.ndarray) -> np.ndarray:
    """The running median, except beside a step, where it leans across: there, the nearer side."""
    level, runs = _running_median(margin, reach=5), np.arange(len(margin))
    if len(margin) >= 24:  # A shorter memory at the end lets four like runs establish a new level.
        level[-5:] = np.median(margin[-7:])
    before, after = level.take(runs - 3, mode="clip"), level.take(runs + 3, mode="clip")
    nearest = np.where(np.abs(margin - before) < np.abs(margin - after), before, after)
    beside_step = np.abs(after - before) > BAD_NIGHT_SDS * noise_sd
    return np.where(beside_step & (np.abs(margin - nearest) < np.abs(margin - level)), nearest, level)
