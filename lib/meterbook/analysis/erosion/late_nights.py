"""The chance that a single run is late soon, which can be high while the typical run is safe."""

import numpy as np

from meterbook.analysis.erosion.futures import Futures
from meterbook.analysis.erosion.history import History

DAYS_AHEAD = 30
RECENT_RUNS = 365
FREQUENCY_RUNS = 30


def late_night_chance(history: History, typical: np.ndarray, futures: Futures, idle_days: int) -> float:
    """Chance of at least one late run in the 30 days that begin `idle_days` after the last run."""
    # Ordinary noise is rescaled to today's. A bad night costs what it cost, however long the run now is.
    rescale = history.noise_sd[-1] / history.noise_sd
    delay = (typical - history.margin) * np.where(history.ordinary, rescale, 1) - history.calendar_effect * rescale
    delay = np.sort(delay[-RECENT_RUNS:])

    margins = futures.margins(idle_days + np.arange(1.0, DAYS_AHEAD + 1), every=7)
    late = 1 - np.searchsorted(delay, margins) / len(delay)
    if delay[-1] > 0:  # a night worse than any seen is possible: give it a power-law tail
        late = np.maximum(late, (delay[-1] / np.maximum(margins, delay[-1])) ** 2 / (len(delay) + 1))

    recent = history.day[-FREQUENCY_RUNS:]
    runs_per_day = (len(recent) - 1) / (recent[-1] - recent[0])
    return float(1 - ((1 - late).prod(axis=1) ** runs_per_day).mean())
