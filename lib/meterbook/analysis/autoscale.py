"""What BigQuery's autoscaler bills for the slots that jobs used."""

from dataclasses import dataclass

import numpy as np

SLOT_STEP = 50
HOLD_SECONDS = 60
MINUTE, HOUR, DAY = 60, 3600, 86_400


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
        """Slots that went unused because they come in steps. Use above the grant is free, and offsets nothing."""
        return np.maximum(self.need - np.maximum(self.used - self.baseline, 0), 0)

    @property
    def causes(self) -> np.ndarray:
        """Slot-hours billed but not used: by rounding, by the hold, and as idle baseline."""
        hold, idle = (self.granted - self.need).sum(), np.maximum(self.baseline - self.used[self.recorded], 0).sum()
        return np.array([self.rounding.sum(), hold, idle]) / HOUR

    @property
    def waste_by_trigger(self) -> np.ndarray:
        """Unused autoscaled slot-seconds, with those of each hold moved to the second that raised it."""
        rises, waste = np.flatnonzero(np.diff(self.granted, prepend=0) > 0), self.rounding
        waste[rises] += np.add.reduceat(self.granted - self.need, rises)
        return waste


def slot_bill(used: np.ndarray, baseline: int, most: int | None, fluid: bool, recorded: slice) -> SlotBill:
    from meterbook.analysis.capacity import kernels

    headroom = np.inf if most is None else float(max(most - baseline, 0))
    need, granted = kernels.autoscale(used, float(baseline), headroom, 0 if fluid else HOLD_SECONDS)
    return SlotBill(used, need, granted, baseline, recorded)
