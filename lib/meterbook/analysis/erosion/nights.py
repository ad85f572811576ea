"""Separate what is ordinary in a run history from weekday habits, bad nights and noise."""

from dataclasses import dataclass

import numpy as np

NOISE_FLOOR = 0.004  # of the largest margin: rounding and noise-free input must not look infinitely precise
BAD_NIGHT_SDS = 2.7
EARLY_NIGHT_SDS = 3.5
MEDIAN_TO_SD = 1.4826


@dataclass(frozen=True)
class Nights:
    """A history ready for fitting. Every array has one entry per run."""

    day: np.ndarray  # days since 1970, as floats
    margin: np.ndarray  # as if the run had fallen on an ordinary weekday
    weekday_effect: np.ndarray  # what was taken out of the margin to make it so
    ordinary: np.ndarray  # False on bad nights and freak early finishes
    noise_sd: np.ndarray
    weight: np.ndarray  # information per run, net of the likeness of one night to the next
    room: float  # the size of a large change, so that no prior needs a unit


def clean(day: np.ndarray, margin: np.ndarray, window: float | None) -> Nights:
    level = running_median(margin)
    extent = float(max(np.abs(level).max(), np.ptp(level))) or 1.0
    floor = NOISE_FLOOR * extent
    duration = _relative_duration(margin, level, window)

    effect = np.zeros(len(day))
    for _ in range(2):  # strong weekday effects bias the level that they are first measured against
        effect = duration * _weekday_effects(day, (margin - level) / duration)
        if not effect.any():
            break
        level = running_median(margin - effect)
    adjusted = margin - effect

    noise_sd = np.maximum(duration * _local_sd(adjusted, duration), floor)
    surprise = (adjusted - level) / noise_sd
    ordinary = (surprise > -BAD_NIGHT_SDS) & (surprise < EARLY_NIGHT_SDS)
    carry_over = _carry_over(adjusted[ordinary], noise_sd[ordinary])
    weight = ordinary / noise_sd**2 * (1 - carry_over) / (1 + carry_over)
    room = max(extent, 12 * median(noise_sd))
    return Nights(day, adjusted, effect, ordinary, noise_sd, weight, room)


def median(values: np.ndarray) -> float:
    """As np.median, whose overhead is ten times the work on arrays this small."""
    ordered = np.sort(values)
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def running_median(values: np.ndarray) -> np.ndarray:
    """The median of up to eleven neighbouring runs. It keeps steps sharp and ignores short spikes."""
    count = len(values)
    reach = min(5, max(1, count // 6))
    start = np.clip(np.arange(count) - reach, 0, count - 2 * reach - 1)
    level = np.sort(values[start[:, None] + np.arange(2 * reach + 1)], axis=1)[:, reach]
    if reach > 3:  # a shorter memory at the end lets four like runs establish a new level
        level[-4:] = median(values[-7:])
        level[-5] = median(values[-9:])
    return level


def _relative_duration(margin: np.ndarray, level: np.ndarray, window: float | None) -> np.ndarray:
    """Duration over its mean. Noise and weekday effects grow in proportion to it."""
    if window is not None and window > level.max():
        duration = window - level
        return np.maximum(duration / duration.mean(), 0.1)
    # Without a window, the way that the scatter grows as the margin shrinks implies one.
    scatter = np.abs(np.diff(margin))
    scatter = np.minimum(scatter, 5 * median(scatter))
    lost = level.mean() - level
    if not scatter.any() or not lost[1:].any():
        return np.ones(len(level))
    growth = (scatter / scatter.mean() - 1) @ lost[1:] / (lost[1:] @ lost[1:])
    if growth * np.linalg.norm(lost) < 2:  # under two standard errors
        return np.ones(len(level))
    return np.maximum(1 + growth * lost, 0.3)


def _weekday_effects(day: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """Each run's weekday offset from an ordinary weekday; zero unless the offset clearly repeats."""
    weekday = day.astype(int) % 7
    counts = np.bincount(weekday, minlength=7)
    seen = np.flatnonzero(counts >= 4)
    if len(seen) < 3:
        return np.zeros(len(day))
    offset = np.zeros(7)
    offset[seen] = [median(residual[weekday == each]) for each in seen]
    sd = MEDIAN_TO_SD * median(np.abs(residual - offset[weekday]))
    limit = 5 * sd / np.sqrt(counts[seen])
    middle = np.sort(offset[seen])[len(seen) // 2]
    distinct = np.abs(offset[seen] - middle) > limit
    effects = np.zeros(7)
    effects[seen[distinct]] = offset[seen[distinct]] - offset[seen[~distinct]].mean()
    return effects[weekday]


def _local_sd(margin: np.ndarray, duration: np.ndarray) -> np.ndarray:
    """Noise per unit of duration: one figure, except for spells that are clearly calmer or wilder."""
    count = len(margin)
    lag = 3 if count >= 24 else 1  # far enough apart to be nearly independent
    change = margin[lag:] - margin[:-lag]
    change = np.abs(change - median(change)) / duration[lag:]
    overall = median(change)
    local = np.full(count, overall)
    width = 31
    if len(change) >= 2 * width:
        starts = np.linspace(0, len(change) - width, len(change) // 6).astype(int)
        spells = np.sort(change[starts[:, None] + np.arange(width)], axis=1)[:, width // 2]
        spells = np.interp(np.arange(count), starts + (width + lag) / 2, spells)
        local = np.clip(overall, spells / 1.6, spells * 1.8)
    # A few runs can agree by luck.
    return local * MEDIAN_TO_SD / np.sqrt(2) * (1 + 6 / count)


def _carry_over(margin: np.ndarray, noise_sd: np.ndarray) -> float:
    """Correlation of one run's noise with the next, from differences so that a trend cannot pose as it."""
    usual, usual_runs = 0.2, 100
    if len(margin) < 24:
        return usual
    near, far = (
        float(np.minimum(((margin[lag:] - margin[:-lag]) / noise_sd[lag:]) ** 2, 16).mean()) for lag in (1, 3)
    )
    seen = min(max(1 - near / far, 0.0), 0.7) if far else 0.0
    return (seen * len(margin) + usual * usual_runs) / (len(margin) + usual_runs)
