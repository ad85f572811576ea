"""An event-driven model of a reservation: max-min fair among projects, then among each project's jobs.

Jobs of one project with one limit on parallelism always run at one rate, so they form a cohort with a
clock of work done. An event then costs a step for each active cohort, however many jobs wait in it.
"""

from dataclasses import dataclass

import numpy as np

from meterbook.analysis.autoscale import HOLD_SECONDS


@dataclass(frozen=True)
class Load:
    """Jobs in order of arrival. Times are seconds from the start of the record, and work is in slot-seconds."""

    arrival: np.ndarray
    work: np.ndarray
    cohort: np.ndarray
    cohort_project: np.ndarray
    cohort_limit: np.ndarray

    @classmethod
    def of(cls, arrival: np.ndarray, work: np.ndarray, limit: np.ndarray, project: np.ndarray) -> "Load":
        limits, nth_limit = np.unique(limit, return_inverse=True)
        keys, cohort = np.unique(project.astype(np.int64) * len(limits) + nth_limit, return_inverse=True)
        cohort_limit = limits[keys % len(limits)].astype(float)
        return cls(arrival.astype(float), work.astype(float), cohort, keys // len(limits), cohort_limit)


@dataclass(frozen=True)
class Rules:
    """How slots are granted. Without a lag, all up to `most` are there at once. `poor_slots` is per job.

    No project gets more than `project_most`.
    """

    most: float
    baseline: float = 0
    lag_seconds: float = 0
    hold_seconds: float = HOLD_SECONDS
    concurrency: int | None = None
    poor_slots: float = 0
    project_most: float = np.inf


@dataclass(frozen=True)
class Replay:
    """For each second, `used` has its mean slots, and `poor` the part of it in which jobs were short of slots.

    Work past the last second is added to that second.
    """

    finish: np.ndarray
    used: np.ndarray
    poor: np.ndarray


def simulate(load: Load, rules: Rules, seconds: int, until_job: int = -1) -> Replay:
    """The load's replay, recorded for so many seconds. With `until_job`, it stops once that job is done."""
    from meterbook.analysis.capacity import kernels

    results = np.full(len(load.arrival), np.nan), np.zeros(seconds), np.zeros(seconds)
    jobs = load.arrival, load.work, load.cohort, load.cohort_project, load.cohort_limit
    # Always floats, so that Numba compiles one version.
    given = rules.most, rules.baseline, rules.lag_seconds, rules.hold_seconds, rules.poor_slots, rules.project_most
    limits = tuple(map(float, given))
    kernels.replay(jobs, limits, rules.concurrency or len(load.arrival), int(until_job), results)
    return Replay(*results)
