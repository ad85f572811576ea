"""Which anomalies happened?"""

from dataclasses import replace

from meterbook.database import Table
from meterbook.dataset.dataset import Dataset, once
from meterbook.dataset.watching import company_usage, paid_shares, watched_usage
from meterbook.display.blocks import Section, absent
from meterbook.questions.incidents import compute, fetch, show, show_report
from meterbook.questions.incidents.incident import Incident, as_paid
from meterbook.questions.incidents.moves import net_of_moves, with_renames
from meterbook.questions.incidents.renames import through_renames
from meterbook.questions.incidents.series import LEAST_DAYS, Series, cost_series, run_series


@once
def section(data: Dataset) -> Section:
    """Anomalies, each counted once."""
    if not can_judge(data):
        tables = {"incidents": show.table(compute.Listing([], data.scope, spend=0))}
        return replace(absent(show.too_short(data.scope)), summary={"incident_excess": None}, tables=tables)
    return show.section(_listing(data), _counts(data), data.scope)


def overview(data: Dataset) -> Section:
    """The first screen of `anomalies`."""
    listing = _listing(data) if can_judge(data) else None
    # A verdict may be about costs that the filter leaves out.
    unmatched = [] if data.scope.where else compute.unmatched(fetch.verdicts(data), _history(data), data.scope)
    opening = show_report.opening(listing, unmatched, data.scope, data.trust)
    return replace(opening, summary={**opening.summary, **section(data).summary}, tables=section(data).tables)


def details(data: Dataset) -> Section:
    """Each incident with its chart, cause and id."""
    if not can_judge(data):
        return absent(show.too_short(data.scope))
    listing = _listing(data)
    return show_report.details(listing, fetch.resources(data, show_report.charted(listing)))


def statistics(data: Dataset) -> Section:
    """Incidents by month, kind, team and verdict."""
    return show_report.statistics(_counts(data), data.scope) if can_judge(data) else absent(show.too_short(data.scope))


def can_judge(data: Dataset) -> bool:
    """Whether there is enough history to look for incidents."""
    return bool(_series(data))


@once
def _series(data: Dataset) -> list[Series]:
    found = _bill(data, watched_usage(data)) if data.ledger else []
    if not data.runs.empty:
        found += run_series(data.runs, data.runs_as_of, with_cost=not data.is_estimate)
    return [series for series in found if series.values.shape[1] >= LEAST_DAYS]


def _bill(data: Dataset, rows: Table) -> list[Series]:
    assert data.ledger
    if (first := data.ledger.span[0]) > data.scope.as_of:
        return []
    found = cost_series(fetch.daily_costs(data, rows), fetch.priced_days(data), first, data.scope.as_of)
    return [through_renames(bill, fetch.homes(data)) for bill in found]


def _net(data: Dataset, incidents: list[Incident]) -> list[Incident]:
    if not any(incident.cost_name for incident in incidents):
        return incidents
    watched = _series(data)[0]
    whole = watched if watched_usage(data) == company_usage(data) else _bill(data, company_usage(data))[0]
    return net_of_moves(incidents, whole, fetch.homes(data), named=set(watched.names))


@once
def _history(data: Dataset) -> list[Incident]:
    """Every incident on record, with who paid for it and its verdict."""
    teams = fetch.pipeline_teams(data)
    owners = fetch.series_owners(data)
    found = compute.detected(_series(data), data.parameters.anomalies, owners, teams)
    merged = compute.merge_signals(found, fetch.series_of_pipelines(data, teams))
    paid = paid_shares(data, [incident.cost_name for incident in merged if incident.cost_name])
    own = [as_paid(incident, paid.get(incident.cost_name)) for incident in _net(data, merged)]
    told = with_renames(list(filter(None, own)), _series(data), owners)
    return compute.judged(told, fetch.verdicts(data), data.scope.as_of)


@once
def _listing(data: Dataset) -> compute.Listing:
    spend = abs(float(data.ledger.effective(data.scope.period) or 0)) if data.ledger else 0
    listed = compute.listed(_history(data), data.scope.since, spend)
    return compute.Listing(
        compute.with_causes(listed, fetch.evidence(data, listed), data.scope.as_of), data.scope, spend
    )


@once
def _counts(data: Dataset) -> compute.Counts:
    return compute.counts(_history(data), min(series.first_day for series in _series(data)), data.scope)
