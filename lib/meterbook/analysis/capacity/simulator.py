"""An event-driven model of a reservation: max-min fair among projects, then among each project's jobs.

Jobs of one project with one limit on parallelism always run at one rate, so they form a cohort with a
clock of work done. An event then costs a step for each active cohort, however many jobs wait in it.
"""

from dataclasses import dataclass

import numpy as np
from numba import njit

from meterbook.analysis.autoscale import HOLD_SECONDS, SLOT_STEP

EPSILON = 1e-7
Array = np.ndarray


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
        limits = np.unique(limit)
        key = project.astype(np.int64) * len(limits) + np.searchsorted(limits, limit)
        keys = np.unique(key)
        cohort = np.searchsorted(keys, key)
        return cls(
            arrival.astype(float),
            work.astype(float),
            cohort,
            keys // len(limits),
            limits[keys % len(limits)].astype(float),
        )


@dataclass(frozen=True)
class Rules:
    """Without a lag, all slots up to `most` are there at once. `poor_slots` is per running job."""

    most: float
    baseline: float = 0
    lag_seconds: float = 0
    hold_seconds: float = HOLD_SECONDS
    concurrency: int | None = None
    poor_slots: float = 0


@dataclass(frozen=True)
class Replay:
    """For each second, `used` has its mean slots, and `poor` the part of it in which jobs were short of slots.

    Work past the last second is added to that second.
    """

    finish: np.ndarray
    used: np.ndarray
    poor: np.ndarray


def simulate(load: Load, rules: Rules, seconds: int, until_job: int = -1) -> Replay:
    """With `until_job`, stop once that job is done."""
    finish, used, poor = np.full(len(load.arrival), np.nan), np.zeros(seconds), np.zeros(seconds)
    # Always floats, so that Numba compiles one version.
    most, baseline, lag, hold, poor_slots = map(
        float, (rules.most, rules.baseline, rules.lag_seconds, rules.hold_seconds, rules.poor_slots)
    )
    jobs = load.arrival, load.work, load.cohort, load.cohort_project, load.cohort_limit
    _run(
        *jobs,
        most,
        baseline,
        lag,
        hold,
        poor_slots,
        rules.concurrency or len(finish),
        int(until_job),
        finish,
        used,
        poor,
    )
    return Replay(finish, used, poor)


@njit(cache=True, nogil=True, error_model="numpy")
def _run(
    arrival: Array,
    work: Array,
    cohort: Array,
    project: Array,
    limit: Array,
    most: float,
    baseline: float,
    lag: float,
    hold: float,
    poor_slots: float,
    concurrency: int,
    until_job: int,
    finish: Array,
    used: Array,
    poor: Array,
) -> None:
    cohorts, jobs = len(limit), len(arrival)
    # Each cohort's heap of finishing points on its own clock lies in one stretch of these two arrays.
    heap_at, size = np.zeros(cohorts + 1, np.int64), np.zeros(cohorts, np.int64)
    for job in range(jobs):
        heap_at[cohort[job] + 1] += 1
    for c in range(cohorts):
        heap_at[c + 1] += heap_at[c]
    due, whose = np.empty(jobs), np.empty(jobs, np.int64)
    clock, rate, next_due, wants = np.zeros(cohorts), np.zeros(cohorts), np.zeros(cohorts), np.zeros(cohorts)
    active, active_count = np.empty(cohorts, np.int64), 0
    now, admitted, running, demand = 0.0, 0, 0, 0.0
    slots, held_until, rises_at = baseline if lag > 0 else most, 0.0, np.inf
    while admitted < jobs or running:
        while admitted < jobs and running < concurrency and arrival[admitted] <= now:
            c = cohort[admitted]
            if size[c] == 0:
                place = active_count
                while place and active[place - 1] > c:
                    active[place] = active[place - 1]
                    place -= 1
                active[place], clock[c] = c, 0.0
                active_count += 1
            _push(due, whose, heap_at[c], size[c], clock[c] + work[admitted], admitted)
            next_due[c] = due[heap_at[c]]
            size[c] += 1
            admitted, running, demand = admitted + 1, running + 1, demand + limit[c]
        horizon = arrival[admitted] if admitted < jobs and running < concurrency else np.inf
        if lag > 0:
            need = min(baseline + np.ceil(max(demand - baseline - EPSILON, 0.0) / SLOT_STEP) * SLOT_STEP, most)
            if need > slots and now >= rises_at:
                slots, held_until = need, now + hold
            elif need < slots and now >= held_until:
                slots = need
            rises_at = min(rises_at, now + lag) if need > slots else np.inf
            horizon = min(horizon, rises_at, held_until if need < slots else np.inf)
        is_full = demand > slots + EPSILON
        if is_full:
            share(active, active_count, project, limit, size, slots, rate, wants)
        step = horizon - now
        for place in range(active_count):
            c = active[place]
            if not is_full:
                rate[c] = limit[c]
            if next_due[c] - clock[c] < step * rate[c]:
                step = max(next_due[c] - clock[c], 0.0) / rate[c]
        if running:
            _spread(used, now, now + step, min(demand, slots))
            if is_full and round(slots / running, 6) < poor_slots:
                _spread(poor, now, now + step, 1.0)
        now = horizon if step == horizon - now else now + step
        kept = 0
        for place in range(active_count):
            c = active[place]
            clock[c] += rate[c] * step
            while size[c] and next_due[c] <= clock[c] * (1 + 1e-13) + EPSILON:
                job = whose[heap_at[c]]
                finish[job] = now
                if job == until_job:
                    return
                size[c] -= 1
                _pop(due, whose, heap_at[c], size[c])
                next_due[c] = due[heap_at[c]]
                running, demand = running - 1, demand - limit[c]
            if size[c]:
                active[kept] = c
                kept += 1
        active_count = kept
        if not running:
            demand = 0.0


@njit(cache=True, inline="always", error_model="numpy")
def share(
    active: Array, count: int, project: Array, limit: Array, size: Array, slots: float, rate: Array, wants: Array
) -> None:
    """Set each active cohort's rate. Cohorts come by project, and within one by rising limit."""
    projects = 0
    for place in range(count):
        c = active[place]
        if place == 0 or project[c] != project[active[place - 1]]:
            wants[projects] = 0.0
            projects += 1
        wants[projects - 1] += size[c] * limit[c]
    # Raise the level until the projects that want less have all been served.
    level, served = slots / projects, 0
    while projects > 1:
        modest, taken = 0, 0.0
        for p in range(projects):
            if wants[p] <= level:
                modest, taken = modest + 1, taken + wants[p]
        if modest <= served or modest == projects:
            break
        level, served = (slots - taken) / (projects - modest), modest
    first = 0
    while first < count:
        last, unserved = first, 0
        while last < count and project[active[last]] == project[active[first]]:
            unserved += size[active[last]]
            last += 1
        left = level
        while first < last and limit[active[first]] * unserved <= left:
            c = active[first]
            rate[c] = limit[c]
            left, unserved, first = left - size[c] * limit[c], unserved - size[c], first + 1
        equal = left / max(unserved, 1)
        for place in range(first, last):
            rate[active[place]] = equal
        first = last


@njit(cache=True, inline="always")
def _push(due: Array, whose: Array, at: int, size: int, key: float, job: int) -> None:
    while size and due[at + (size - 1) // 2] > key:
        parent = (size - 1) // 2
        due[at + size], whose[at + size] = due[at + parent], whose[at + parent]
        size = parent
    due[at + size], whose[at + size] = key, job


@njit(cache=True, inline="always")
def _pop(due: Array, whose: Array, at: int, size: int) -> None:
    """`size` is what is left."""
    key, job, hole = due[at + size], whose[at + size], 0
    while 2 * hole + 1 < size:
        child = 2 * hole + 1
        if child + 1 < size and due[at + child + 1] < due[at + child]:
            child += 1
        if due[at + child] >= key:
            break
        due[at + hole], whose[at + hole] = due[at + child], whose[at + child]
        hole = child
    due[at + hole], whose[at + hole] = key, job


@njit(cache=True, inline="always")
def _spread(seconds: Array, start: float, end: float, height: float) -> None:
    second, last = min(int(start), len(seconds) - 1), len(seconds) - 1
    while second < last and second + 1 < end:
        seconds[second] += (second + 1 - start) * height
        start, second = second + 1.0, second + 1
    seconds[second] += (end - start) * height
