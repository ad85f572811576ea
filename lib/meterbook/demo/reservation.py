"""How a BigQuery reservation shares its slots among one project's jobs, and what it bills for them."""

import math
from collections import deque

import numpy as np
import pandas as pd

from meterbook.demo.workload import Job

MAX_SLOTS = 100
AUTOSCALE_STEP_SLOTS = 50
AUTOSCALE_HOLD_SECONDS = 60


def share_slots(jobs: list[Job]) -> pd.DataFrame:
    """Run `jobs`, given in order of arrival, and return one row per job per second.

    Columns: `job` (its position in `jobs`), `second` (after midnight), `slot_ms` (received) and
    `unmet_slot_ms` (what it could have used besides).
    """
    arrivals = deque(enumerate(jobs))
    left_ms: dict[int, int] = {}
    spells: list[tuple[int, int, int, int, int]] = []
    now = 0
    while arrivals or left_ms:
        if not left_ms:
            now = arrivals[0][1].start_second
        while arrivals and arrivals[0][1].start_second <= now:
            position, job = arrivals.popleft()
            left_ms[position] = round(job.slot_seconds * 1000)

        wanted_ms = {job: min(left, jobs[job].max_slots * 1000) for job, left in left_ms.items()}
        shares_ms = fair_shares(wanted_ms, MAX_SLOTS * 1000)
        # Shares hold until a job arrives or nears its end, so those seconds are taken in one stride.
        seconds = min(left_ms[job] // share for job, share in shares_ms.items())
        if arrivals:
            seconds = min(seconds, arrivals[0][1].start_second - now)

        for position, share in shares_ms.items():
            spells.append((position, now, seconds, share, left_ms[position]))
            left_ms[position] -= share * seconds
            if not left_ms[position]:
                del left_ms[position]
        now += seconds
    return _by_second(np.array(spells), np.array([job.max_slots * 1000 for job in jobs]))


def fair_shares(wanted: dict[int, int], capacity: int) -> dict[int, int]:
    """Max-min fairness: equal shares, with what a job cannot use passed on to the others.

    >>> fair_shares({1: 10, 2: 80, 3: 200}, capacity=100)
    {1: 10, 2: 45, 3: 45}
    """
    shares = {}
    for served, job in enumerate(sorted(wanted, key=wanted.__getitem__)):
        shares[job] = min(wanted[job], capacity // (len(wanted) - served))
        capacity -= shares[job]
    return shares


def billed_slot_hours(usage: pd.DataFrame) -> float:
    """The slot-hours billed by autoscaling, which grants slots in steps of 50 and holds each rise for a minute."""
    used_slots = np.bincount(usage["second"], weights=usage["slot_ms"]) / 1000
    granted = held_until = billed_slot_seconds = 0
    for second, used in enumerate(used_slots.tolist() + [0] * AUTOSCALE_HOLD_SECONDS):
        needed = math.ceil(used / AUTOSCALE_STEP_SLOTS) * AUTOSCALE_STEP_SLOTS
        if needed > granted:
            granted, held_until = needed, second + AUTOSCALE_HOLD_SECONDS
        elif second >= held_until:
            granted = needed
        billed_slot_seconds += granted
    return billed_slot_seconds / 3600


def _by_second(spells: np.ndarray, ceilings_ms: np.ndarray) -> pd.DataFrame:
    """Expand spells of constant share, each (job, first second, seconds, share, work left before it)."""
    spells = spells[np.argsort(spells[:, 0], kind="stable")]
    lengths = spells[:, 2]
    job, first_second, _, slot_ms, left_ms = np.repeat(spells, lengths, axis=0).T
    elapsed = np.arange(len(job)) - np.repeat(lengths.cumsum() - lengths, lengths)
    wanted_ms = np.minimum(ceilings_ms[job], left_ms - elapsed * slot_ms)
    second, unmet_ms = first_second + elapsed, wanted_ms - slot_ms
    return pd.DataFrame({"job": job, "second": second, "slot_ms": slot_ms, "unmet_slot_ms": unmet_ms})
