"""Patterns that follow no calendar: bursts that come and go, calm spells, and saw-teeth that build and reset."""

from dataclasses import dataclass

import numpy as np

from meterbook.analysis.detector.known import median_of_known

BURST_DAYS, BURST_COUNT = 180, 2
LONGEST_BURST_RUNS = 6
ALIKE = 0.7  # a precedent counts if it was at least this share of the size, in logs
SAME_WITHIN, SAME_COUNT, SAME_SHARE = 0.03, 3, 0.1
CALM_DAYS, CALM_RUNS = 14, 10
CALM_SIZE, CALM_NOISES = 0.65, 6.0
RESET_DAYS, RESET_COUNT = 240, 2


def count_bursts(departures: np.ndarray, size: np.ndarray | float) -> np.ndarray:
    """How many separate times, along the last axis, the departures came near this size or passed it."""
    alike = departures >= ALIKE * size
    return alike[..., :1].sum(axis=-1) + (alike[..., 1:] & ~alike[..., :-1]).sum(axis=-1)


def burst_runs(departures: np.ndarray, size: float, is_rough: bool) -> int:
    """How long a departure of this size may last unraised: 0 unless earlier ones were like it.

    It takes two to excuse a smooth series, and one to excuse a rough one.
    """
    alike = departures >= ALIKE * size
    if not alike.any() or (not is_rough and count_bursts(departures, size) < BURST_COUNT):
        return 0
    edges = np.flatnonzero(np.diff(alike, prepend=False, append=False))
    return min(2 * int((edges[1::2] - edges[::2]).max()) + 1, LONGEST_BURST_RUNS)


def breaks_calm(logs: np.ndarray, weekday: np.ndarray, departures: np.ndarray, strictness: float) -> np.ndarray:
    """Whether each row's last day stands far above the fortnight before it, however rough its past.

    Only dear days spoil a calm, since a run that fails early says nothing of how high the others go.
    A rise that the earlier `departures` have matched exactly, more often than by chance, is some routine task.
    """
    fortnight = logs[:, :-1]
    usual = median_of_known(fortnight)[:, None]
    above = np.maximum(fortnight + np.minimum(weekday[:, :-1], 0) - usual, 0)
    noise = np.sqrt(2 * np.nansum(above**2, axis=1) / CALM_DAYS)
    rise = logs[:, -1:] - usual
    same, large = np.abs(departures - rise) < SAME_WITHIN * rise, np.abs(departures) > ALIKE * rise
    routine = same.sum(axis=1) >= np.maximum(SAME_COUNT, SAME_SHARE * large.sum(axis=1))
    known = np.isfinite(fortnight).sum(axis=1) >= CALM_RUNS
    return known & ~routine & (rise[:, 0] > np.maximum(CALM_SIZE, CALM_NOISES * noise) * strictness)


@dataclass(frozen=True)
class Reset:
    """A lasting fall, such as a clean-up of storage."""

    day: int
    peak: float
    size: float


def resets_often(resets: list[Reset], day: int, size: float) -> bool:
    return sum(day - reset.day <= RESET_DAYS and reset.size >= ALIKE**2 * size for reset in resets) >= RESET_COUNT


def is_regrowth(resets: list[Reset], day: int, level: float) -> bool:
    """Whether a series that is often reset is only climbing towards its earlier peaks."""
    peaks = [reset.peak for reset in resets if day - reset.day <= RESET_DAYS]
    return len(peaks) >= RESET_COUNT and level < max(peaks) + 0.2
