"""What BigQuery's autoscaler bills for the slots that jobs used."""

from dataclasses import dataclass

import numpy as np
from numba import njit

SLOT_STEP = 50
HOLD_SECONDS = 60
HOUR = 3600


@dataclass(frozen=True)
class SlotBill:
    """One reservation, second by second. `need` and `granted` are autoscaled slots, above the baseline.

    The baseline is paid during `recorded`.
    """

    used: np.ndarray
    need: np.ndarray
    granted: np.ndarray
    baseline: int
    recorded: slice

    @property
    def billed(self) -> np.ndarray:
        billed = self.granted.copy()
        billed[self.recorded] += self.baseline
        return billed

    @property
    def rounding(self) -> np.ndarray:
        """Use above the grant is free, and offsets nothing."""
        return np.maximum(self.need - np.maximum(self.used - self.baseline, 0), 0)

    @property
    def causes(self) -> np.ndarray:
        """Slot-hours billed but not used: by rounding, by the hold, and as idle baseline."""
        hold, idle = (self.granted - self.need).sum(), np.maximum(self.baseline - self.used[self.recorded], 0).sum()
        return np.array([self.rounding.sum(), hold, idle]) / HOUR

    @property
    def waste_by_trigger(self) -> np.ndarray:
        """Unused autoscaled slot-seconds, with those of each hold moved to the second that raised it."""
        seconds = np.arange(len(self.used))
        raised = np.maximum.accumulate(np.where(np.diff(self.granted, prepend=0) > 0, seconds, 0))
        return self.rounding + np.bincount(raised, self.granted - self.need, len(seconds))


def slot_bill(used: np.ndarray, baseline: int, most: int | None, fluid: bool, recorded: slice) -> SlotBill:
    need = needed_slots(used, baseline, most)
    return SlotBill(used, need, need if fluid else granted_slots(need), baseline, recorded)


def needed_slots(demand: np.ndarray, baseline: int = 0, most: int | None = None) -> np.ndarray:
    """Autoscaled slots that each second asks for: the demand above baseline, in steps of 50."""
    need = np.ceil(np.maximum(demand - (baseline + 1e-5), 0) / SLOT_STEP) * SLOT_STEP
    return need if most is None else np.minimum(need, max(most - baseline, 0))


@njit(cache=True, nogil=True)
def granted_slots(need: np.ndarray) -> np.ndarray:
    """Each rise holds the whole level for a minute; after that, capacity follows the need down."""
    granted = np.empty(len(need))
    level, held_until = 0.0, 0
    for second in range(len(need)):
        if need[second] > level:
            level, held_until = need[second], second + HOLD_SECONDS
        elif second >= held_until:
            level = need[second]
        granted[second] = level
    return granted
