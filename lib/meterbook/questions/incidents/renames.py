"""Series that only changed their name: one ends, and another of the same payer carries on where it left off."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from meterbook.questions.incidents.series import Rename, Series

LEAST_RUNS, COMPARED_RUNS = 3, 7
# The two names may overlap, or leave a gap, for this long.
SLACK_DAYS = 5
MOST_RATIO, SHIFT_RATIO = 1.1, 1.25


class Home(NamedTuple):
    """A series' main service, and the teams that ever paid for it. None is no team."""

    service: str | None
    teams: tuple[str | None, ...]


def through_renames(bill: Series, homes: Mapping[str, Home]) -> Series:
    """The bill with each renamed series as one row, under its latest name."""
    runs = [np.flatnonzero(row > 0) for row in bill.values]
    pairs: dict[int, int] = {}
    for _, old, new in sorted(_candidates(bill, runs, homes)):
        if old not in pairs and new not in pairs.values():
            pairs[old] = new
    if not pairs:
        return bill
    values, renames = bill.values.copy(), []
    for old, new in sorted(pairs.items(), key=lambda pair: runs[pair[1]][0]):
        first, last = runs[new][0], runs[old][-1]
        values[new, :first] = values[old, :first]
        # The day of the change may be split between the names. Running both for a while is no rise.
        both = values[[old, new], first : last + 1]
        usual = np.median(bill.values[old, runs[old][-COMPARED_RUNS:]])
        values[new, first : last + 1] = np.minimum(both.sum(axis=0), np.maximum(both.max(axis=0), usual))
        values[new, last + _gaps(runs[old]).max() : first] = np.nan
        renames.append(Rename(bill.names[old], bill.names[new], bill.day(first)))
    kept = [row for row in range(len(values)) if row not in pairs]
    return replace(bill, names=[bill.names[row] for row in kept], values=values[kept], renames=tuple(renames))


def _gaps(runs: np.ndarray) -> np.ndarray:
    return np.diff(runs[-COMPARED_RUNS:])


def _candidates(bill: Series, runs: list[np.ndarray], homes: Mapping[str, Home]) -> Iterator[tuple[tuple, int, int]]:
    """Each old row with a new one that could be the same thing, after a key by which the likeliest sorts first."""
    days = bill.values.shape[1]
    starts = np.array([own[0] if len(own) else -1 for own in runs])
    for old, own in enumerate(runs):
        home = homes[bill.names[old]]
        # Joining the series of different payers would show one team the costs of another.
        if len(own) < LEAST_RUNS or len(home.teams) > 1:
            continue
        gaps = _gaps(own)
        if not (bill.values[old, own[-1] + gaps.max() :] == 0).any():
            continue
        days_off = np.maximum(np.maximum(own[-1] + gaps.min() - starts, starts - own[-1] - gaps.max()), 0)
        for new in np.flatnonzero((days_off <= SLACK_DAYS) & (starts >= own[LEAST_RUNS - 1])).tolist():
            other, later = homes[bill.names[new]], runs[new]
            is_kin = home.teams != (None,) or (home.service and home.service == other.service)
            if other.teams != home.teams or later[-1] <= own[-1] or (days_off[new] and not is_kin):
                continue
            rhythm = np.median(np.diff(later[:COMPARED_RUNS])) if len(later) > 1 else max(days - later[0], gaps.min())
            ratio = _ratio(bill.values[old, own], bill.values[new, later])
            if ratio <= MOST_RATIO and 0.75 * gaps.min() <= rhythm <= 1.25 * gaps.max():
                yield (home.service != other.service, days_off[new], ratio), old, new


def _ratio(old: np.ndarray, new: np.ndarray) -> float:
    """How far apart the old name's last level and the new name's first are."""
    return min(max(last / first, first / last) for last in _levels(old[::-1]) for first in _levels(new))


def _levels(amounts: np.ndarray) -> list[float]:
    """The level of the first runs, and of the very first too if it shifted among them."""
    level, nearest = (float(np.median(amounts[:count])) for count in (COMPARED_RUNS, LEAST_RUNS))
    return [level] if level / SHIFT_RATIO < nearest < level * SHIFT_RATIO else [level, nearest]
