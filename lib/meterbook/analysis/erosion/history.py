"""A history of runs, split into the ordinary margin, calendar effects, bad nights and noise."""

from dataclasses import dataclass

import numpy as np
import scipy

from meterbook.analysis.erosion.calendar_effects import calendar_effect
from meterbook.analysis.erosion.smoothing import MEDIAN_TO_SD, running_median

NOISE_FLOOR = 0.004  # of the largest margin: rounding and noise-free input must not look infinitely precise
BAD_NIGHT_SDS = 2.7
EARLY_NIGHT_SDS = 3.5


@dataclass(frozen=True)
class History:
    """A history ready for fitting. Every array has one entry per run."""

    day: np.ndarray  # days since 1970, as floats
    margin: np.ndarray  # as if the run had fallen on an ordinary day
    level: np.ndarray  # its running median
    calendar_effect: np.ndarray  # what was taken out of the margin to make it so
    ordinary: np.ndarray  # False on bad nights and freak early finishes
    noise_sd: np.ndarray
    weight: np.ndarray  # information per run, net of the likeness of one night to the next
    scale: float  # the size of a large change, so that no prior needs a unit


def clean_history(day: np.ndarray, margin: np.ndarray, window: float | None) -> History:
    """The history of these margins, without its calendar effects and with a weight for each run."""
    level = _local_level(margin)
    extent = float(max(np.abs(level).max(), np.ptp(level))) or 1.0
    duration = _relative_duration(margin, level, window)

    effect = calendar_effect(day, margin, duration)
    adjusted = margin - effect
    level = _local_level(adjusted)

    floor = max(NOISE_FLOOR * extent, _rounding_sd(adjusted - level))
    noise_sd = np.maximum(duration * _local_sd(adjusted, duration), floor)
    surprise = (adjusted - _expected(adjusted, level, noise_sd)) / noise_sd
    ordinary = (surprise > -BAD_NIGHT_SDS) & (surprise < EARLY_NIGHT_SDS)
    autocorrelation = _autocorrelation(adjusted[ordinary], noise_sd[ordinary])
    weight = ordinary / noise_sd**2 * (1 - autocorrelation) / (1 + autocorrelation)
    scale = max(extent, 12 * float(np.median(noise_sd)))
    return History(day, adjusted, level, effect, ordinary, noise_sd, weight, scale)


def _local_level(margin: np.ndarray) -> np.ndarray:
    level = running_median(margin, reach=5)
    if len(margin) >= 24:  # a shorter memory at the end lets four like runs establish a new level
        level[-4:] = np.median(margin[-7:])
        level[-5] = np.median(margin[-9:])
    return level


def _expected(margin: np.ndarray, level: np.ndarray, noise_sd: np.ndarray) -> np.ndarray:
    """The level, except beside a step, where a running median leans across: there, the nearer side."""
    runs = np.arange(len(level))
    before, after = level.take(runs - 3, mode="clip"), level.take(runs + 3, mode="clip")
    nearest = np.where(np.abs(margin - before) < np.abs(margin - after), before, after)
    beside_step = np.abs(after - before) > BAD_NIGHT_SDS * noise_sd
    return np.where(beside_step & (np.abs(margin - nearest) < np.abs(margin - level)), nearest, level)


def _rounding_sd(residual: np.ndarray) -> float:
    """Noise of finishes that fall on a coarse grid, as under a polling sensor, where most runs tie."""
    early = residual[residual > 0]
    return float(early.min()) / 2 if len(early) > 0.03 * len(residual) else 0.0


def _relative_duration(margin: np.ndarray, level: np.ndarray, window: float | None) -> np.ndarray:
    """Duration over its mean. Noise and weekday effects grow in proportion to it."""
    if window is not None and window > level.max():
        duration = window - level
        return np.maximum(duration / duration.mean(), 0.1)
    # Without a window, the way that the scatter grows as the margin shrinks implies one.
    scatter = np.abs(np.diff(margin))
    scatter = np.minimum(scatter, 5 * np.median(scatter))
    lost = level.mean() - level
    if not scatter.any() or not lost[1:].any():
        return np.ones(len(level))
    growth = (scatter / scatter.mean() - 1) @ lost[1:] / (lost[1:] @ lost[1:])
    if growth * np.linalg.norm(lost) < 2:  # under two standard errors
        return np.ones(len(level))
    return np.maximum(1 + growth * lost, 0.3)


def _local_sd(margin: np.ndarray, duration: np.ndarray) -> np.ndarray:
    """Noise per unit of duration: one figure, except for spells that are clearly calmer or wilder."""
    count = len(margin)
    lag = 3 if count >= 24 else 1  # far enough apart to be nearly independent
    change = margin[lag:] - margin[:-lag]
    change = np.abs(change - np.median(change)) / duration[lag:]
    overall = np.median(change)
    local = np.full(count, overall)
    width = 31
    if len(change) >= 2 * width:
        starts = np.linspace(0, len(change) - width, len(change) // 6).astype(int)
        spells = scipy.ndimage.median_filter(change, size=width)[starts + width // 2]
        spells = np.interp(np.arange(count), starts + (width + lag) / 2, spells)
        # Chance alone moves a spell's figure by half, so trust in it grows from there.
        contrast = np.abs(spells - overall) / np.maximum(spells + overall, np.finfo(float).tiny)
        local += np.clip((contrast - 0.2) / 0.25, 0, 1) * (spells - overall)
    # A few runs can agree by luck.
    return local * MEDIAN_TO_SD / np.sqrt(2) * (1 + 6 / count)


def _autocorrelation(margin: np.ndarray, noise_sd: np.ndarray) -> float:
    """Correlation of one run's noise with the next, from differences so that a trend cannot pose as it."""
    usual, usual_runs = 0.2, 100
    if len(margin) < 24:
        return usual
    near, far = (float(np.minimum(((margin[lag:] - margin[:-lag]) / noise_sd[lag:]) ** 2, 16).mean()) for lag in (1, 3))
    seen = min(max(1 - near / far, 0.0), 0.7) if far else 0.0
    return (seen * len(margin) + usual * usual_runs) / (len(margin) + usual_runs)
