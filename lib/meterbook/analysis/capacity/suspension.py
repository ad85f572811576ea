"""What a Snowflake warehouse bills for the time that its queries ran, under each auto-suspend setting."""

from dataclasses import dataclass

import numpy as np

MINIMUM_SECONDS = 60


@dataclass(frozen=True)
class Suspension:
    """Seconds of a warehouse: with a query running, waiting to suspend, and topped up to the minimum."""

    busy: float
    idle: float
    minimum: float
    resumes: int

    @property
    def billed(self) -> float:
        return self.busy + self.idle + self.minimum


def replay_suspension(starts: np.ndarray, ends: np.ndarray, setting: int) -> Suspension:
    """A warehouse's time for queries that are sorted by start. Each resume bills at least a minute.

    >>> replay_suspension(np.array([0.0, 100]), np.array([5.0, 110]), 30)
    Suspension(busy=15.0, idle=60.0, minimum=45.0, resumes=2)
    """
    reached = np.maximum.accumulate(ends)
    gaps = np.maximum(starts[1:] - reached[:-1], 0)
    firsts = np.flatnonzero(np.r_[True, gaps > setting])
    sessions = reached[np.r_[firsts[1:] - 1, -1]] + setting - starts[firsts]
    busy = float(reached[-1] - starts[0] - gaps.sum())
    minimum = float(np.maximum(MINIMUM_SECONDS - sessions, 0).sum())
    return Suspension(busy, float(sessions.sum()) - busy, minimum, resumes=len(firsts))
