"""Which queries cost most, and what would save it?"""

from collections.abc import Callable
from dataclasses import replace
from functools import wraps

import pandas as pd

from meterbook.dataset.dataset import Dataset, once
from meterbook.dataset.queries.loading import query_history
from meterbook.display import trust
from meterbook.display.blocks import Section, absent
from meterbook.questions.queries import compute, fetch, show, show_savings
from meterbook.questions.queries.freed import freed_by_group
from meterbook.questions.queries.savings import Advice, QueryGroup, advise, slowed


def _has_queries(data: Dataset) -> bool:
    return bool(query_history(data)) and not fetch.groups(data).empty


def _needs_queries(ask: Callable[[Dataset], Section]) -> Callable[[Dataset], Section]:
    @wraps(ask)
    def answer(data: Dataset) -> Section:
        return ask(data) if _has_queries(data) else show.no_queries(data.scope)

    return answer


@once
def _ranking(data: Dataset) -> compute.Ranking:
    sums = fetch.groups(data)
    texts = fetch.texts(data, compute.worth_parsing(sums).example.tolist())
    return compute.rank(sums, texts, fetch.arrivals(data), fetch.history(data).days, data.scope.since)


@once
def _daily(data: Dataset) -> pd.DataFrame:
    return fetch.daily(data, compute.STUDIED_GROUPS)


@once
def _studied(data: Dataset) -> list[QueryGroup]:
    changes = fetch.changes(data)
    projects = fetch.projects(data, compute.needing_projects(_ranking(data))) if len(changes) else {}
    intervals = compute.change_intervals(_ranking(data), changes, fetch.snapshots(data), projects)
    return compute.study(_ranking(data), _daily(data), intervals, fetch.handovers(data), data.scope)


@once
def _advice(data: Dataset) -> Advice:
    studied, daily_total, capacity = _studied(data), _ranking(data).daily_total, data.parameters.capacity
    intervals = slowed([group for group in studied if not group.is_on_demand], daily_total)
    freed = freed_by_group(fetch.places(data, list(intervals)), intervals, capacity.auto_suspend_seconds)
    return advise(studied, daily_total, freed, data.parameters.queries.limit_bytes)


@once
def _accounts(data: Dataset) -> pd.DataFrame:
    return fetch.senders(data, "account")


@once
@_needs_queries
def section(data: Dataset) -> Section:
    """The dearest query, and the largest savings."""
    return show_savings.summary(_ranking(data), _advice(data), compute.refreshes(_studied(data)), data.scope)


def overview(data: Dataset) -> Section:
    """The first screen of `queries`."""
    if not _has_queries(data):
        return show.empty_opening(data.scope)
    scales = {model: scale for model, scale in fetch.history(data).scales.items() if model in fetch.models(data)}
    notes = [*show.basis(_ranking(data), scales, data.parameters, data.scope), *trust.notes(data.trust)]
    tagged = compute.tagged_share(_accounts(data))
    opening = show_savings.opening(_ranking(data), _advice(data), tagged, notes, data.scope)
    return replace(opening, tables=section(data).tables)


@_needs_queries
def groups(data: Dataset) -> Section:
    """Queries by fingerprint, with their schedules."""
    hourly = compute.by_hour(_ranking(data), fetch.arrivals(data), data.scope.timezone)
    suspects = show_savings.suspects(_advice(data), data.scope)
    return show.groups(_ranking(data), hourly, suspects, data.scope)


@_needs_queries
def senders(data: Dataset) -> Section:
    """Query cost by origin, account and table."""
    ranking, by_origin = _ranking(data), fetch.senders(data, "origin")
    origins, accounts = compute.rounded(by_origin, ranking.total), compute.rounded(_accounts(data), ranking.total)
    return show.senders(origins, accounts, compute.by_table(ranking), data.scope)


@_needs_queries
def byte_limits(data: Dataset) -> Section:
    """What a limit on each query's bytes would have stopped."""
    return show.limits(_accounts(data), data.parameters.queries.limit_bytes, data.scope)


@_needs_queries
def realised_savings(data: Dataset) -> Section:
    """Costly queries that have since fallen."""
    families = fetch.families(data, _daily(data).group_id.unique().tolist())
    return show_savings.falls(compute.falls(_ranking(data), _daily(data), families), data.scope)


@_needs_queries
def reconciliation(data: Dataset) -> Section:
    """Query costs against the bill."""
    if data.scope.team:
        return absent("The warehouse's bill is shared, so it is reconciled in the company's report.")
    return show.reconciliation(compute.reconcile(fetch.against_bills(data), _ranking(data).total), data.scope)
