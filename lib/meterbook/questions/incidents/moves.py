"""Cost that only moved: a change in one series which others mirror, day by day."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from datetime import date

import numpy as np

from meterbook.questions.incidents.incident import BASELINE_DAYS, LASTING_DAYS, NEGLIGIBLE_SHARE, Incident, Move, Trace
from meterbook.questions.incidents.renames import Home
from meterbook.questions.incidents.series import Series

# Pairs of the least correlation and the largest ratio of the two sides. Like amounts may be five days apart,
# and unlike ones two.
MIRRORS = ((0.8, 1.25), (0.93, 4))
# Series with no team or service in common must mirror each other more closely.
CLOSE_MIRRORS = ((0.95, 1.25), (0.97, 4))
# A net change is nothing within this share of the whole, or this many standard errors.
LEAST_NET_SHARE, LEAST_NET_ERRORS = 0.03, 3


def net_of_moves(
    incidents: Sequence[Incident], bill: Series, homes: Mapping[str, Home], named: Collection[str]
) -> list[Incident]:
    """The incidents, less the cost that moved. Only the `named` may show."""
    rows = {name: row for row, name in enumerate(bill.names)}
    service = np.array([homes[name].service or "" for name in bill.names])
    team = np.array([homes[name].teams[0] or "" for name in bill.names])
    totals = np.nansum(bill.values, axis=0)
    starts: dict[str, list[date]] = {}
    for incident in incidents:
        starts.setdefault(bill.latest_name(incident.cost_name or ""), []).append(incident.started_on)

    def net(incident: Incident) -> Incident:
        name = bill.latest_name(incident.cost_name or "")
        trace, row = incident.cost_trace, rows.get(name)
        start = (incident.started_on - bill.first_day).days
        if trace is None or row is None or start < 7:
            return incident
        # A later incident is another story.
        later = [(day - incident.started_on).days for day in starts[name] if day > incident.started_on]
        length = min([LASTING_DAYS if incident.kind == "ramp" else BASELINE_DAYS, *later])
        if np.abs(trace.excess).max() < NEGLIGIBLE_SHARE * totals[start]:
            return incident
        before = bill.values[:, start - min(BASELINE_DAYS, start - start % 7) : start]
        after = bill.values[:, start : start + length]
        lasted = (incident.ended_on - incident.started_on).days + 1 if incident.ended_on else length
        same_service = service == service[row]
        is_kin = (same_service & (service != "")) | ((team == team[row]) & (team != ""))
        share, others = _mirrored(before, after, lasted, row, same_service, is_kin)
        if not share and incident.kind == "drop" and not incident.ended_on:
            # What took over may have changed since.
            share, others = _mirrored(before, after[:, :7], lasted, row, same_service, is_kin)
        if not share:
            return incident
        shown = [bill.names[other] for other in others if bill.names[other] in named]
        move = Move(share, tuple(bill.name_on(other, incident.started_on) for other in shown))
        return replace(incident, move=move, cost_trace=replace(trace, expected=trace.expected + share * trace.excess))

    return [net(incident) for incident in incidents]


def with_renames(
    incidents: list[Incident], every: Sequence[Series], owners: Mapping[str, str | None]
) -> list[Incident]:
    """The incidents, each with the name that its series has now, and a move for each rename."""
    if not (bill := next((series for series in every if series.renames), None)):
        return incidents
    told = {}
    for old, new, day in bill.renames:
        values = bill.values[bill.names.index(bill.latest_name(new)), (day - bill.first_day).days :]
        trace = Trace(day, actual=values, own=values, expected=values, spread=1)
        move = Incident(new, "cost", "new", day, day, None, trace, owners.get(new), trace, move=Move(1, (old,)))
        told[move.id] = move
    for incident in incidents:
        latest = bill.latest_name(incident.name)
        told[incident.id] = replace(incident, renamed_to=latest if latest != incident.name else None)
    return list(told.values())


def _mirrored(
    before: np.ndarray, after: np.ndarray, lasted: int, row: int, same_service: np.ndarray, is_kin: np.ndarray
) -> tuple[float, list[int]]:
    """The share of a row's change that other rows undo, and those rows, largest first.

    `before` is whole weeks, and the change `lasted` for some of the days `after`.
    A row `is_kin` if it is known to share a team or service.
    """
    lasted = min(lasted, after.shape[1])
    weeks, days = before.reshape(len(before), -1, 7), before.shape[1]
    usual = np.nansum(weeks, axis=1) / np.maximum(np.isfinite(weeks).sum(axis=1), 1)
    values = np.hstack([before, after])
    changes = np.nan_to_num(values - usual[:, np.arange(values.shape[1]) % 7])
    # Both sides may run for a while, so the first week is left out where there is a second.
    settled = changes[:, days + (7 if lasted >= 14 else 0) : days + lasted]
    sizes = settled.mean(axis=1)
    centred = changes - changes.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(centred, axis=1)
    correlation = centred @ centred[row] / np.maximum(norms * norms[row], 1e-12)
    # Cost stays within its service, unless the service itself is renamed: one series ends and another begins.
    begins_or_ends = ~usual.any(axis=1) | ~(after[:, -7:] > 0).any(axis=1)
    replaces = begins_or_ends & begins_or_ends[row]
    possible = same_service | replaces
    likely = (possible & is_kin) | (same_service & replaces)
    likely[row] = True
    # Over months any two trends look alike, so only the closer mirror counts.
    mirrors = [(likely, *mirror) for mirror in (MIRRORS if after.shape[1] <= BASELINE_DAYS else MIRRORS[1:])]
    mirrors += [(possible, *mirror) for mirror in CLOSE_MIRRORS]
    for related, least_correlation, most_ratio in mirrors:
        alike = related & (correlation >= least_correlation) & (sizes * sizes[row] > 0)
        opposite = related & (correlation <= -least_correlation) & (sizes * sizes[row] < 0)
        gross, undone = abs(sizes[alike].sum()), abs(sizes[opposite].sum())
        if undone and gross / most_ratio <= undone <= gross * most_ratio:
            error = changes[alike | opposite, :days].sum(axis=0).std() * np.sqrt(1 / days + 1 / settled.shape[1])
            is_whole = gross - undone <= max(LEAST_NET_SHARE * gross, LEAST_NET_ERRORS * error)
            others = sorted(np.flatnonzero(opposite).tolist(), key=lambda other: -abs(sizes[other]))
            return 1.0 if is_whole else float(undone / gross), others
    return 0.0, []
