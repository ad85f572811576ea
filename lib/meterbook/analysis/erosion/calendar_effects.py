"""Calendar effects: how runs always differ on some weekdays, and on days around the turn of the month."""

import numpy as np

from meterbook.analysis.erosion.smoothing import MEDIAN_TO_SD, running_median

MIN_REPEATS = 4
STANDARD_ERRORS = 4  # an offset must stand this far out, since many are tested
TURN_OF_MONTH_DAYS = 5


def calendar_effect(day: np.ndarray, margin: np.ndarray, duration: np.ndarray) -> np.ndarray:
    """Each run's offset from an ordinary day, in proportion to `duration`. Zero unless it clearly repeats."""
    dates = day.astype(np.int64).astype("datetime64[D]")
    month = dates.astype("datetime64[M]")
    since_first = (dates - month).astype(int)
    until_next = (month + 1 - dates).astype(int)
    weekday = day.astype(int) % 7

    effect = np.zeros(len(day))
    for _ in range(2):  # strong habits bias the level that they are first measured against
        residual = (margin - running_median(margin - effect, reach=10)) / duration
        weekly = _weekday_offsets(weekday, residual)
        monthly = _turn_of_month_offsets(since_first, until_next, residual - weekly)
        effect = duration * (weekly + monthly)
        if not effect.any():
            break
    return effect


def _weekday_offsets(weekday: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """Each run's offset for its weekday, where that weekday stands apart from the others."""
    counts = np.bincount(weekday, minlength=7)
    seen = np.flatnonzero(counts >= MIN_REPEATS)
    if len(seen) < 3:
        return np.zeros(len(weekday))
    offset = np.zeros(7)
    offset[seen] = [np.median(residual[weekday == each]) for each in seen]
    sd = MEDIAN_TO_SD * np.median(np.abs(residual - offset[weekday]))
    middle = np.sort(offset[seen])[len(seen) // 2]
    distinct = np.abs(offset[seen] - middle) > _smallest_offset(sd, counts[seen])
    effects = np.zeros(7)
    effects[seen[distinct]] = offset[seen[distinct]] - offset[seen[~distinct]].mean()
    return effects[weekday]


def _turn_of_month_offsets(since_first: np.ndarray, until_next: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """Each run's offset for its day near the turn of the month, when a slow closing would pass for a fresh step."""
    sd = MEDIAN_TO_SD * np.median(np.abs(residual))
    effects = np.zeros(len(residual))
    for days in range(TURN_OF_MONTH_DAYS):
        for runs in (np.flatnonzero(since_first == days), np.flatnonzero(until_next == days + 1)):
            if len(runs) >= MIN_REPEATS and abs(offset := np.median(residual[runs])) > _smallest_offset(sd, len(runs)):
                effects[runs] = offset
    return effects


def _smallest_offset(sd: float | np.floating, repeats: np.ndarray | int) -> np.ndarray:
    """The least offset that noise does not explain."""
    return STANDARD_ERRORS * 1.25 * sd / np.sqrt(repeats)  # a median is a quarter noisier than a mean
