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


def _sessions(starts: np.ndarray, ends: np.ndarray, setting: int) -> tuple[np.ndarray, np.ndarray]:
    """When the warehouse resumes, and when it suspends."""
    reached = np.maximum.accumulate(ends)
    firsts = np.flatnonzero(np.r_[True, starts[1:] - reached[:-1] > setting])
    return starts[firsts], reached[np.r_[firsts[1:] - 1, -1]] + setting


def billed_until(starts: np.ndarray, ends: np.ndarray, setting: int, times: np.ndarray) -> np.ndarray:
    """The seconds that the warehouse has billed by each of these times.

    >>> billed_until(np.array([0.0, 100]), np.array([5.0, 110]), 30, np.array([-5, 20, 99, 999])).tolist()
    [0.0, 20.0, 60.0, 120.0]
    """
    resumes, suspends = _sessions(starts, ends, setting)
    lengths = np.maximum(suspends - resumes, MINIMUM_SECONDS)
    latest = np.maximum(np.searchsorted(resumes, times, side="right") - 1, 0)
    return (np.cumsum(lengths) - lengths)[latest] + np.clip(times - resumes[latest], 0, lengths[latest])


def replay_suspension(starts: np.ndarray, ends: np.ndarray, setting: int) -> Suspension:
    """A warehouse's time for queries that are sorted by start. Each resume bills at least a minute.

    >>> replay_suspension(np.array([0.0, 100]), np.array([5.0, 110]), 30)
    Suspension(busy=15.0, idle=60.0, minimum=45.0, resumes=2)
    """
    reached = np.maximum.accumulate(ends)
    gaps = np.maximum(starts[1:] - reached[:-1], 0)
    resumes, suspends = _sessions(starts, ends, setting)
    sessions = suspends - resumes
    busy = float(reached[-1] - starts[0] - gaps.sum())
    minimum = float(np.maximum(MINIMUM_SECONDS - sessions, 0).sum())
    return Suspension(busy, float(sessions.sum()) - busy, minimum, resumes=len(sessions))
