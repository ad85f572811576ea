"""Which anomalies happened?"""

from dataclasses import replace

from meterbook.dataset.dataset import Dataset, once
from meterbook.display.blocks import Section, absent
from meterbook.questions.incidents import compute, fetch, show, show_report
from meterbook.questions.incidents.incident import Incident, as_paid
from meterbook.questions.incidents.series import LEAST_DAYS, Series, cost_series, run_series


@once
def section(data: Dataset) -> Section:
    """Anomalies, each counted once."""
    if not can_judge(data):
        return replace(absent(show.TOO_SHORT), tables={"incidents": show.table([], data.scope)})
    return show.section(_listing(data), _counts(data), data.scope)


def overview(data: Dataset) -> Section:
    """The first screen of `anomalies`."""
    listing = _listing(data) if can_judge(data) else None
    unmatched = compute.unmatched(fetch.verdicts(data), _history(data), data.scope)
    return replace(show_report.opening(listing, unmatched, data.scope, data.trust), tables=section(data).tables)


def details(data: Dataset) -> Section:
    """Each incident with its chart, cause and id."""
    if not can_judge(data):
        return absent(show.TOO_SHORT)
    listed = _listing(data).incidents
    return show_report.details(listed, fetch.resources(data, listed[: show_report.CHARTED]), data.scope)


def statistics(data: Dataset) -> Section:
    """Incidents by month, kind, team and verdict."""
    return show_report.statistics(_counts(data), data.scope) if can_judge(data) else absent(show.TOO_SHORT)


def can_judge(data: Dataset) -> bool:
    """Whether there is enough history to look for incidents."""
    return bool(_series(data))


@once
def _series(data: Dataset) -> list[Series]:
    found = []
    if data.ledger and (first := data.ledger.span[0]) <= data.scope.as_of:
        found += cost_series(fetch.daily_costs(data), fetch.priced_days(data), first, data.scope.as_of)
    if not data.runs.empty:
        found += run_series(data.runs, data.runs_as_of, with_cost=not data.is_estimate)
    return [series for series in found if series.values.shape[1] >= LEAST_DAYS]


@once
def _history(data: Dataset) -> list[Incident]:
    """Every incident on record, with who paid for it and its verdict."""
    teams = fetch.pipeline_teams(data)
    found = compute.detected(_series(data), data.parameters.anomalies, fetch.series_owners(data), teams)
    merged = compute.merge_signals(found, fetch.series_of_pipelines(data, teams))
    paid = fetch.payments(data, merged)
    own = [as_paid(incident, paid.get(incident.cost_name), data.scope.team) for incident in merged]
    return compute.judged(filter(None, own), fetch.verdicts(data), data.scope.as_of)


@once
def _listing(data: Dataset) -> compute.Listing:
    listed = compute.listed(_history(data), data.scope.since)
    spend = data.ledger.effective(data.scope.period) if data.ledger else None
    explained = compute.with_causes(listed, fetch.evidence(data, listed), data.scope.as_of)
    return compute.Listing(explained, data.scope, spend=abs(float(spend or 0)))


@once
def _counts(data: Dataset) -> compute.Counts:
    return compute.counts(_history(data), min(series.first_day for series in _series(data)), data.scope)
