"""The schedule behind a query's executions, if it has one."""

import numpy as np

from meterbook.analysis.autoscale import HOUR, MINUTE

LEAST_EXECUTIONS = 10
STRETCH = 48
MOST_STRETCHES = 9
MOST_TABS = 6
BURST_SECONDS = 2
TOLERANCE = 0.12
ROUND_SECONDS = np.array([5, 10, 15, 20, 30])
ROUND_MINUTES = np.array([1, 2, 3, 5, 10, 15, 20, 30])
ROUND_HOURS = np.array([1, 2, 3, 4, 6, 8, 12, 24, 168])
ROUND_INTERVALS = np.r_[ROUND_SECONDS, MINUTE * ROUND_MINUTES, HOUR * ROUND_HOURS]


def cadences(group: np.ndarray, seconds: np.ndarray) -> dict[int, float]:
    """The interval in seconds of each group that has one. Executions are sorted by group, then time.

    With k tabs open, each execution recurs k executions later, and that gap is the steadiest. Stretches of
    executions vote, so nights, outages and a changing number of tabs do no harm.

    >>> cadences(np.zeros(40, int), np.sort(np.r_[0:1200:60, 13:1200:60]))
    {0: 60.0}
    """
    is_new = np.diff(group, prepend=-1) != 0
    kept = is_new | (np.diff(seconds, prepend=0) > BURST_SECONDS)
    group, seconds, starts = group[kept], seconds[kept], np.flatnonzero(is_new[kept])
    sizes = np.diff(starts, append=len(group))
    starts, sizes = starts[sizes >= LEAST_EXECUTIONS], sizes[sizes >= LEAST_EXECUTIONS]
    if not len(starts):
        return {}
    counts = np.clip(sizes // STRETCH, 1, MOST_STRETCHES)
    owner = np.repeat(np.arange(len(starts)), counts)
    nth = np.arange(len(owner)) - np.repeat(counts.cumsum() - counts, counts)
    lengths = np.minimum(sizes, STRETCH)[owner]
    firsts = starts[owner] + (sizes[owner] - lengths) * nth // np.maximum(counts[owner] - 1, 1)
    votes = np.full((len(starts), MOST_STRETCHES), np.nan)
    for part in np.array_split(np.arange(len(owner)), len(owner) // 4000 + 1):
        votes[owner[part], nth[part]] = _intervals(seconds, firsts[part], lengths[part])
    agree = (np.abs(votes[:, :, None] / votes[:, None, :] - 1) <= TOLERANCE).sum(axis=2)
    winner = votes[np.arange(len(starts)), agree.argmax(axis=1)]
    found = 2 * agree.max(axis=1) >= counts
    nearest = ROUND_INTERVALS[np.abs(np.log(np.nan_to_num(winner, nan=1)[:, None] / ROUND_INTERVALS)).argmin(axis=1)]
    interval = np.where(np.abs(winner / nearest - 1) <= 0.06, nearest, np.round(winner))
    return dict(zip(group[starts][found].tolist(), interval[found].tolist(), strict=True))


def _intervals(seconds: np.ndarray, firsts: np.ndarray, lengths: np.ndarray) -> np.ndarray:
    """Each stretch's interval, or NaN."""
    offsets = np.arange(STRETCH)
    times = seconds[np.minimum(firsts[:, None] + offsets, len(seconds) - 1)] - seconds[firsts][:, None]
    times = np.where(offsets < lengths[:, None], times, np.nan).astype(np.float32)
    rows, typical, spread = np.arange(len(firsts)), [], []
    for tabs in range(1, MOST_TABS + 1):
        gaps, count = times[:, tabs:] - times[:, :-tabs], np.maximum(lengths - tabs, 1)
        middle = np.sort(gaps, axis=1)[rows, count // 2]
        scatter = np.sort(np.abs(gaps - middle[:, None]), axis=1)[rows, count * 6 // 10]
        typical.append(middle)
        spread.append(np.where(lengths >= 8 * tabs, scatter, np.inf))
    typical_gap, spreads = np.array(typical), np.array(spread)
    # Random gaps even out as they add up, so more tabs must fit more tightly.
    tabs_open = np.arange(1, MOST_TABS + 1)[:, None]
    is_steady = spreads <= np.minimum(1.6 * TOLERANCE / tabs_open**0.35, 0.2) * typical_gap
    fits = is_steady & (spreads <= 1.6 * spreads.min(axis=0) + 1)
    return np.where(fits.any(axis=0), typical_gap[fits.argmax(axis=0), rows], np.nan)
