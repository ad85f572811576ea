"""How much of the cost of fewer refreshes would leave the bill, where time or slots are paid for and not queries."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from meterbook.analysis.autoscale import HOUR, MINUTE, SLOT_STEP
from meterbook.model.querying import RESERVED, SIZE_CREDITS

# The idle time after which a warehouse may be set to suspend. The last is never.
SUSPEND_SECONDS = (60, 120, 300, 600, 900, 1800, 2700, 3600, 7200, np.inf)
SAME_FIT = 0.03

Basis = Literal["metered", "unmetered", "autoscaled", "slots unknown", "untimed"]


@dataclass(frozen=True)
class Freed:
    """The share of the dropped executions' cost by which the bill falls, and what that rests on. None is unknown."""

    share: float | None
    basis: Basis
    suspend_seconds: float | None = None


@dataclass(frozen=True)
class Place:
    """A warehouse or reservation: its `work` in order of start, and what was `paid` by the hour or minute."""

    model: str
    size: str | None
    work: pd.DataFrame
    paid: pd.DataFrame


def freed_by_group(
    places: list[Place], slowed: Mapping[int, tuple[float, float]], stated_suspend: float
) -> dict[int, Freed]:
    """Replays each place with all groups slowed at once, from the first of their intervals to the second.

    A group that runs in several places is judged by the one that frees least.
    """
    found: dict[int, Freed] = {}
    intervals = pd.DataFrame(slowed.values(), index=list(slowed), columns=["now", "then"])
    for place in places:
        own = intervals.reindex(place.work.group_id)
        is_dropped = place.work.starts.to_numpy() % own.then.to_numpy() >= own.now.to_numpy()
        if not place.work.cost[is_dropped].sum():
            continue
        freed = _slots(place, is_dropped) if place.model == RESERVED else _warehouse(place, is_dropped, stated_suspend)
        for group in place.work.group_id[is_dropped].unique():
            found[group] = min(freed, found.get(group, freed), key=lambda one: one.share or 0)
    return found


def _idle_gaps(work: pd.DataFrame, first: float, last: float) -> np.ndarray:
    """The stretches between two moments in which nothing ran."""
    gaps = np.r_[work.starts, last] - np.maximum.accumulate(np.r_[first, work.ends])
    return gaps[gaps > 0]


def _warehouse(place: Place, is_dropped: np.ndarray, stated_suspend: float) -> Freed:
    """A warehouse is paid for until it has been idle for a while, so only the time that it sleeps is saved."""
    work, hours = place.work, place.paid
    if place.size == "adaptive":  # It is paid for by the query.
        return Freed(1, "metered")
    first, last = work.starts.iloc[0] // HOUR * HOUR, np.ceil(work.ends.max() / HOUR) * HOUR
    gaps = _idle_gaps(work, first, last)

    def awake(idle: np.ndarray, suspend: float) -> float:
        return float(last - first - np.maximum(idle - suspend, 0).sum())

    if hours.empty:
        # Queries are then priced as if no idle time were paid for, and the shortest setting comes nearest to that.
        suspend = SUSPEND_SECONDS[0] if stated_suspend else np.inf
        price = work.cost.sum() / max((work.ends - work.starts).sum(), 1)
    else:
        # Of the settings that reproduce the metered time, the one nearest to what is stated. There, 0 is never.
        whole_hour = hours.credits / SIZE_CREDITS.get(place.size or "", np.nan)
        metered = HOUR * whole_hour.fillna(hours.cost / hours.cost.max()).clip(upper=1).sum()
        errors = {suspend: abs(awake(gaps, suspend) - metered) for suspend in SUSPEND_SECONDS}
        fitting = [suspend for suspend, error in errors.items() if error <= min(errors.values()) + SAME_FIT * metered]
        suspend = min(fitting, key=lambda seconds: abs(seconds - stated_suspend)) if stated_suspend else max(fitting)
        price = hours.cost.sum() / awake(gaps, suspend)
    slept = awake(gaps, suspend) - awake(_idle_gaps(work[~is_dropped], first, last), suspend)
    share = min(price * slept / work.cost[is_dropped].sum(), 1)
    return Freed(share, "unmetered" if hours.empty else "metered", suspend)


def _slots(place: Place, is_dropped: np.ndarray) -> Freed:
    """A baseline is paid for anyway, so only autoscaled slots that the other jobs would not need are saved."""
    work, minutes = place.work, place.paid
    if minutes.empty:
        return Freed(None, "slots unknown")
    first = minutes.starts.min()
    count = int((minutes.starts.max() - first) // MINUTE) + 1
    rows = ((minutes.starts - first) // MINUTE).astype(int)

    def slots_by_second(jobs: pd.DataFrame) -> np.ndarray:
        starts = np.floor(jobs.starts - first).astype(int)
        ends = np.maximum(np.ceil(jobs.ends - first).astype(int), starts + 1)
        slots, size = jobs.slot_ms / 1000 / (ends - starts), count * MINUTE
        up, down = (np.bincount(times.clip(0, size), slots, size + 1) for times in (starts, ends))
        return (up - down).cumsum()[:size].reshape(count, MINUTE)[rows]

    dropped = slots_by_second(work[is_dropped]).sum(axis=1)
    above = slots_by_second(work[~is_dropped]).max(axis=1) - minutes.baseline.fillna(0).to_numpy()
    needed = np.ceil(np.maximum(above, 0).round(3) / SLOT_STEP) * SLOT_STEP * MINUTE
    saved = np.minimum(np.maximum(minutes.autoscaled_slot_seconds.to_numpy() - needed, 0), dropped).sum()
    # Minutes that the export lacks save nothing, and if they hold most of the work then nothing is known.
    total = work.slot_ms[is_dropped].sum() / 1000
    return Freed(saved / total, "autoscaled") if 2 * dropped.sum() > total else Freed(None, "slots unknown")
