"""Cost that only moved: a change in one series which others mirror, day by day."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from meterbook.analysis.detector.known import mean_of_known
from meterbook.questions.incidents.incident import BASELINE_DAYS, LASTING_DAYS, NEGLIGIBLE_SHARE, Incident, Move, Trace
from meterbook.questions.incidents.renames import Home
from meterbook.questions.incidents.series import Series

# Changes of some weeks that are five days apart, two days apart or on one day have about these correlations.
DAYS_APART, ALMOST_AT_ONCE, AT_ONCE = 0.8, 0.93, 0.95
# The least and the most that the rising side of a move may gain, as a multiple of what the other loses.
LIKE, UNLIKE, DEARER = (0.8, 1.25), (0.25, 4), (1, 4)
# A net change is nothing within this share of the whole, or this many standard errors.
LEAST_NET_SHARE, LEAST_NET_ERRORS = 0.03, 3
# Among more series than this, one often falls by chance just as another rises.
FEW_SERIES = 20


class Span(NamedTuple):
    """`length` days from `start`, for the first `lasted` of which a change held."""

    start: int
    length: int
    lasted: int


class Mirror(NamedTuple):
    """A group of series, and how well they must mirror a change for it to be a move."""

    group: np.ndarray
    least_correlation: float
    ratios: tuple[float, float]
    must_balance: bool = False


def net_of_moves(
    incidents: Sequence[Incident], bill: Series, homes: Mapping[str, Home], named: Collection[str]
) -> list[Incident]:
    """The incidents, less the cost that moved. Only the `named` may show."""
    rows = {name: row for row, name in enumerate(bill.names)}
    first_words = {name: re.split(r"[\W_]", name.lower())[0] for name in bill.names}
    labels = np.array([(homes[n].service or "", homes[n].teams[0] or "", first_words[n]) for n in bill.names])
    totals = np.nansum(bill.values, axis=0)
    by_row: dict[int | None, list[Incident]] = {}
    for incident in incidents:
        by_row.setdefault(rows.get(bill.latest_name(incident.cost_name or "")), []).append(incident)

    def net(incident: Incident) -> Incident:
        trace, row = incident.cost_trace, rows.get(bill.latest_name(incident.cost_name or ""))
        start = (incident.started_on - bill.first_day).days
        if trace is None or row is None or np.abs(trace.excess).max() < NEGLIGIBLE_SHARE * totals[start]:
            return incident
        mirrors = (_mirrored(bill.values, span, row, labels) for span in _spans(incident, by_row[row], start))
        share, others = next((mirror for mirror in mirrors if mirror[0]), (0.0, []))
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


def _spans(incident: Incident, of_series: Sequence[Incident], start: int) -> Iterator[Span]:
    """The spans in which to look for the other side of an incident, which began on day `start`."""
    offsets = [((other.started_on - incident.started_on).days, other) for other in of_series]
    # A later incident is another story.
    length = min([LASTING_DAYS if incident.kind == "ramp" else BASELINE_DAYS, *(n for n, _ in offsets if n > 0)])
    lasted = (incident.ended_on - incident.started_on).days + 1 if incident.ended_on else length
    yield Span(start, length, lasted)
    if incident.kind == "drop" and not incident.ended_on:
        yield Span(start, min(length, 7), lasted)  # what took over may have changed since
    falls = [n for n, other in offsets if other.is_fall and abs(n) < BASELINE_DAYS]
    if incident.is_fall and len(falls) > 1 and any(o.kind == "drop" and not o.ended_on for _, o in offsets):
        yield Span(start + min(falls), BASELINE_DAYS, BASELINE_DAYS)  # a series that was wound down in stages


def _mirrors(before: np.ndarray, after: np.ndarray, row: int, labels: np.ndarray) -> list[Mirror]:
    """The evidence that a row's cost moved: the looser another series' tie to it, the more exact the mirror.

    `labels` holds each series' service, team and first word, or "" for none.
    """
    is_same, is_named = labels == labels[row], labels != ""
    same_service, same_team, _ = is_same.T
    shares_service, shares_team, shares_word = (is_same & is_named).T
    ran, runs = (before > 0).any(axis=1), (after[:, -7:] > 0).any(axis=1)
    begins_or_ends = ~np.asarray(ran & runs)
    replaces = begins_or_ends & begins_or_ends[row]
    # Cost stays within its service, unless the service itself is renamed: one series ends and another begins.
    is_possible = (same_service | replaces) & (ran | (after > 0).any(axis=1))

    def if_few(group: np.ndarray) -> np.ndarray:
        return group & is_possible & (np.count_nonzero(group & is_possible) <= FEW_SERIES)

    is_close = if_few(shares_team) | if_few(shares_service) | if_few(shares_word & same_service)
    # One team's saving does not excuse another's rise.
    one_payer = same_team | ~is_named[:, 1] | ~is_named[row, 1]
    is_near = is_close | if_few(same_service)
    is_kin = (is_close & one_payer) | (replaces & (is_near | shares_team | shares_service))
    # Over months any two trends look alike, so only a close mirror counts.
    loosest = DAYS_APART if after.shape[1] <= BASELINE_DAYS else ALMOST_AT_ONCE
    return [
        Mirror(is_kin, loosest, LIKE),
        Mirror(is_kin, ALMOST_AT_ONCE, UNLIKE),
        Mirror(is_near, loosest, LIKE, must_balance=True),
        Mirror(is_near & (begins_or_ends | begins_or_ends[row]), ALMOST_AT_ONCE, DEARER),
        Mirror(is_possible, AT_ONCE, LIKE, must_balance=True),
    ]


def _mirrored(costs: np.ndarray, span: Span, row: int, labels: np.ndarray) -> tuple[float, list[int]]:
    """The share of a row's change that other rows undo, and those rows, largest first."""
    if not (days := min(BASELINE_DAYS, span.start - span.start % 7)):
        return 0.0, []
    before, after = costs[:, span.start - days : span.start], costs[:, span.start :][:, : span.length]
    lasted = min(span.lasted, after.shape[1])
    usual = mean_of_known(before.reshape(len(before), -1, 7).swapaxes(1, 2))
    values = np.hstack([before, after])
    changes = np.nan_to_num(values - usual[:, np.arange(values.shape[1]) % 7])
    # Both sides may run for a while, so the first week is left out where there is a second.
    settled = changes[:, days + (7 if lasted >= 14 else 0) : days + lasted]
    sizes = settled.mean(axis=1)
    centred = changes - changes.mean(axis=1, keepdims=True)
    norms = np.linalg.norm(centred, axis=1)
    correlation = centred @ centred[row] / np.maximum(norms * norms[row], 1e-12)
    for group, least_correlation, (least, most), must_balance in _mirrors(before, after, row, labels):
        related = group | (np.arange(len(group)) == row)
        alike = related & (correlation >= least_correlation) & (sizes * sizes[row] > 0)
        opposite = related & (correlation <= -least_correlation) & (sizes * sizes[row] < 0)
        gross, undone = abs(sizes[alike].sum()), abs(sizes[opposite].sum())
        error = changes[alike | opposite, :days].sum(axis=0).std() * np.sqrt(1 / days + 1 / settled.shape[1])
        balances = abs(gross - undone) <= max(LEAST_NET_SHARE * gross, LEAST_NET_ERRORS * error)
        gained, lost = (gross, undone) if sizes[row] > 0 else (undone, gross)
        if undone and least * lost <= gained <= most * lost and (balances or not must_balance):
            others = sorted(np.flatnonzero(opposite).tolist(), key=lambda other: -abs(sizes[other]))
            return 1.0 if balances else min(float(undone / gross), 1.0), others
    return 0.0, []
