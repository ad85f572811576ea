"""The plainest model of a reservation: every tick, share the slots and do that much work."""

import numpy as np


def fair_shares(wants, slots):
    if wants.sum() <= slots:
        return wants
    ordered = np.sort(wants)
    levels = (slots - (ordered.cumsum() - ordered)) / np.arange(len(wants), 0, -1)
    return np.minimum(wants, levels[np.argmax(levels <= ordered)])


def tick_by_tick(arrival, work, limit, project, slots, tick=1.0, concurrency=None):
    """When each job finishes. Jobs come in order of arrival."""
    left, finish = work.astype(float), np.zeros(len(work))
    running, admitted, step = np.zeros(0, int), 0, 0
    while admitted < len(work) or len(running):
        arrived = min(
            np.searchsorted(arrival, step * tick, "right"), admitted + (concurrency or len(work)) - len(running)
        )
        if arrived > admitted:
            running, admitted = np.append(running, np.arange(admitted, arrived)), arrived
        step += 1
        if not len(running):
            continue
        rates = np.minimum(limit[running], left[running] / tick)
        if rates.sum() > slots:
            own = project[running]
            for name, granted in enumerate(fair_shares(np.bincount(own, rates), slots)):
                if granted:
                    rates[own == name] = fair_shares(rates[own == name], granted)
        left[running] -= rates * tick
        is_done = left[running] <= 1e-9
        finish[running[is_done]] = step * tick
        running = running[~is_done]
    return finish
