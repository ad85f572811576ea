"""Patterns that follow no calendar: bursts that come and go, and saw-teeth that build and reset."""

from dataclasses import dataclass

import numpy as np

BURST_DAYS, BURST_COUNT = 180, 3  # that many in the last half of those days, or one more in all
LONGEST_BURST_RUNS = 6
RESET_DAYS, RESET_COUNT = 240, 2
ALIKE = 0.7  # a precedent counts if it was at least this share of the size, in logs


def burst_runs(departures: np.ndarray, size: float) -> int:
    """How long a departure of this size may last unraised: 0 unless the recent ones hold several like it."""
    alike = departures >= ALIKE * size
    if np.count_nonzero(alike) < BURST_COUNT:
        return 0
    edges = np.flatnonzero(np.diff(alike, prepend=False, append=False))
    lengths = edges[1::2] - edges[::2]
    lately = np.count_nonzero(edges[::2] >= len(alike) - BURST_DAYS // 2)
    if lately < BURST_COUNT and len(lengths) <= BURST_COUNT:
        return 0
    return min(2 * int(lengths.max()) + 1, LONGEST_BURST_RUNS)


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
