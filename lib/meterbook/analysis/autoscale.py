"""What BigQuery's autoscaler bills for the slots that jobs used."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

SLOT_STEP = 50
HOLD_SECONDS = 60
HOUR = 3600


@dataclass(frozen=True)
class Overhead:
    """Slot-hours for the recorded usage. `hourly` has `hour` (UTC), `used` and `billed` as mean slots."""

    used_slot_hours: float
    billed_slot_hours: float
    rounding_slot_hours: float
    hold_slot_hours: float
    idle_baseline_slot_hours: float
    recorded_seconds: int
    hourly: pd.DataFrame

    @property
    def ratio(self) -> float:
        return self.billed_slot_hours / self.used_slot_hours - 1


def needed_slots(demand: np.ndarray, baseline: int = 0, most: int | None = None) -> np.ndarray:
    """Autoscaled slots that each second asks for: the demand above baseline, in steps of 50."""
    need = np.ceil(np.maximum(demand - baseline, 0).round(6) / SLOT_STEP) * SLOT_STEP
    return need if most is None else np.minimum(need, max(most - baseline, 0))


def granted_slots(need: np.ndarray) -> np.ndarray:
    """Each rise holds the whole level for a minute; after that, capacity follows the need down.

    >>> int(granted_slots(np.array([50.0] * 5 + [0.0] * 60)).sum())
    3000
    """
    granted = np.empty_like(need)
    starts = np.flatnonzero(np.diff(need, prepend=-1)).tolist()
    level, held_until = 0.0, 0
    for start, end, wanted in zip(starts, [*starts[1:], len(need)], need[starts].tolist(), strict=True):
        if wanted > level:
            level, held_until = wanted, start + HOLD_SECONDS
        release = min(max(held_until, start), end)
        granted[start:release] = level
        if release < end:
            granted[release:end] = level = wanted
    return granted


def overhead(demand: pd.DataFrame, baseline: int = 0, most: int | None = None) -> Overhead | None:
    """`demand` has reservation, second and slots. None where no reservation did any work."""
    reserved = demand[demand.reservation.notna()]
    if not reserved.slots.sum():
        return None
    first, last = int(reserved.second.min()), int(reserved.second.max())
    origin = first - first % HOUR
    seconds = ((last + HOLD_SECONDS - origin) // HOUR + 1) * HOUR
    used, billed = np.zeros(seconds), np.zeros(seconds)
    recorded = slice(first - origin, last - origin + 1)
    hold = idle = 0.0
    for _, usage in reserved.groupby("reservation"):
        slots = np.bincount(usage.second - origin, usage.slots, seconds)
        need = needed_slots(slots, baseline, most)
        granted = granted_slots(need)
        used += slots
        billed += granted
        billed[recorded] += baseline
        hold += (granted - need).sum()
        idle += np.maximum(baseline - slots[recorded], 0).sum()
    hourly = pd.DataFrame(
        {
            "hour": pd.to_datetime(np.arange(origin, origin + seconds, HOUR), unit="s"),
            "used": used.reshape(-1, HOUR).mean(axis=1),
            "billed": billed.reshape(-1, HOUR).mean(axis=1),
        }
    )
    slot_seconds = (used.sum(), billed.sum(), billed.sum() - used.sum() - hold - idle, hold, idle)
    used_h, billed_h, rounding_h, hold_h, idle_h = (float(value) / HOUR for value in slot_seconds)
    return Overhead(used_h, billed_h, rounding_h, hold_h, idle_h, last - first + 1, hourly)
