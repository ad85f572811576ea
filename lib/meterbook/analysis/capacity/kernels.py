"""The loops that Numba compiles. They are imported when first called, since Numba is slow to load."""

from heapq import heappop, heappush

import numpy as np
from numba import njit

from meterbook.analysis.autoscale import SLOT_STEP

EPSILON = 1e-7
Array = np.ndarray


@njit(cache=True, nogil=True)
def autoscale(used: Array, baseline: float, headroom: float, hold_seconds: int) -> tuple[Array, Array]:
    """The slots needed and granted in each second. It needs its use above the baseline, in steps of 50.

    Each rise holds the whole level for a minute; after that, capacity follows the need down.
    """
    need, granted = np.empty(len(used)), np.empty(len(used))
    level, held_until = 0.0, 0
    for second in range(len(used)):
        above = used[second] - (baseline + 1e-5)
        needed = min(np.ceil(above / SLOT_STEP) * SLOT_STEP, headroom) if above > 0 else 0.0
        if needed > level:
            level, held_until = needed, second + hold_seconds
        elif second >= held_until:
            level = needed
        need[second], granted[second] = needed, level
    return need, granted


@njit(cache=True, nogil=True, error_model="numpy")
def replay(
    load: tuple[Array, ...], rules: tuple[float, ...], concurrency: int, until_job: int, results: tuple[Array, ...]
) -> None:
    """Fill in `results`. The tuples are the fields of the simulator's `Load`, `Rules` and `Replay`."""
    arrival, work, cohort, project, limit = load
    most, baseline, lag, hold, poor_slots, project_most = rules
    finish, used, poor = results
    cohorts, jobs = len(limit), len(arrival)
    # Each cohort has a heap of its jobs, by the point on its own clock at which they finish.
    heaps, size = [[(0.0, 0) for _ in range(0)] for _ in range(cohorts)], np.zeros(cohorts, np.int64)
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
            heappush(heaps[c], (clock[c] + work[admitted], admitted))
            next_due[c] = heaps[c][0][0]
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
        is_full, busy = demand > min(slots, project_most) + EPSILON, demand
        if is_full:
            busy = _share(active, active_count, project, limit, size, slots, project_most, rate, wants)
        step = horizon - now
        for place in range(active_count):
            c = active[place]
            if not is_full:
                rate[c] = limit[c]
            if next_due[c] - clock[c] < step * rate[c]:
                step = max(next_due[c] - clock[c], 0.0) / rate[c]
        if running:
            _spread(used, now, now + step, busy)
            # A job that a cap on concurrency keeps waiting is short of slots too.
            queued = np.searchsorted(arrival, now, side="right") - admitted if running == concurrency else 0
            if (queued or demand > busy + EPSILON) and round(busy / (running + queued), 6) < poor_slots:
                _spread(poor, now, now + step, 1.0)
        now = horizon if step == horizon - now else now + step
        kept = 0
        for place in range(active_count):
            c = active[place]
            clock[c] += rate[c] * step
            while size[c] and next_due[c] <= clock[c] * (1 + 1e-13) + EPSILON:
                _, job = heappop(heaps[c])
                finish[job] = now
                if job == until_job:
                    return
                size[c] -= 1
                next_due[c] = heaps[c][0][0] if size[c] else np.inf
                running, demand = running - 1, demand - limit[c]
            if size[c]:
                active[kept] = c
                kept += 1
        active_count = kept
        if not running:
            demand = 0.0


@njit(cache=True, inline="always", error_model="numpy")
def _share(
    active: Array,
    count: int,
    project: Array,
    limit: Array,
    size: Array,
    slots: float,
    project_most: float,
    rate: Array,
    wants: Array,
) -> float:
    """Set each active cohort's rate, and give the slots in use. Cohorts come by project, then by rising limit."""
    projects = 0
    for place in range(count):
        c = active[place]
        if place == 0 or project[c] != project[active[place - 1]]:
            wants[projects] = 0.0
            projects += 1
        wants[projects - 1] = min(wants[projects - 1] + size[c] * limit[c], project_most)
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
        left = min(level, project_most)
        while first < last and limit[active[first]] * unserved <= left:
            c = active[first]
            rate[c] = limit[c]
            left, unserved, first = left - size[c] * limit[c], unserved - size[c], first + 1
        equal = left / max(unserved, 1)
        for place in range(first, last):
            rate[active[place]] = equal
        first = last
    return min(wants[:projects].sum(), slots)


@njit(cache=True, inline="always")
def _spread(seconds: Array, start: float, end: float, height: float) -> None:
    second, last = min(int(start), len(seconds) - 1), len(seconds) - 1
    while second < last and second + 1 < end:
        seconds[second] += (second + 1 - start) * height
        start, second = second + 1.0, second + 1
    seconds[second] += (end - start) * height
