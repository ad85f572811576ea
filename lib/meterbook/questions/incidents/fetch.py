"""The watched costs, who paid them, people's verdicts, and the evidence for incidents' causes."""

from collections.abc import Mapping, Sequence
from datetime import timedelta
from pathlib import Path

import pandas as pd

from meterbook.database import Table, literal
from meterbook.dataset.dataset import Dataset, once
from meterbook.dataset.watching import USAGE, company_usage, watched_usage, with_series
from meterbook.model.coverage import Coverage
from meterbook.model.loading import read_yaml, validate
from meterbook.model.verdicts import Verdict, Verdicts
from meterbook.questions.incidents.causes import BillItem, Evidence, Peak
from meterbook.questions.incidents.incident import Incident
from meterbook.questions.incidents.renames import Home

BEFORE, DURING = "day >= w.before AND day < w.started", "day BETWEEN w.first AND w.last"


def daily_costs(data: Dataset, rows: Table) -> pd.DataFrame:
    """Cost by day, series `name` and feed."""
    assert data.ledger
    ledger = data.ledger
    columns = [f"{ledger.categorical('series', rows)} AS name", f"{ledger.categorical('feed', rows)} AS feed"]
    return ledger.daily(columns, ledger.span[0], data.scope.as_of, table=rows)


def priced_days(data: Dataset) -> Coverage:
    """The days that each feed covers. A day with unpriced usage has an unknown cost, not a lower one."""
    assert data.ledger
    unpriced = data.unpriced_days
    feeds = data.ledger.coverage.days.items()
    return Coverage({feed: days - unpriced if feed.startswith("Databricks") else days for feed, days in feeds})


def pipeline_teams(data: Dataset) -> dict[str, str]:
    return {} if data.runs.empty else data.runs.dropna(subset="team").groupby("pipeline").team.last().to_dict()


def series_owners(data: Dataset) -> dict[str, str | None]:
    return dict(data.db.rows(f"SELECT DISTINCT series, owner FROM {watched_usage(data)}")) if data.ledger else {}


def series_of_pipelines(data: Dataset, teams: Mapping[str, str]) -> dict[str, str]:
    """By pipeline, the cost series that holds its owner's part."""
    if not data.ledger or not teams:
        return {}
    rows = data.db.rows(f"SELECT DISTINCT pipeline, owner, series FROM {watched_usage(data)} WHERE pool IS NULL")
    return {pipeline: series for pipeline, owner, series in rows if owner and teams.get(pipeline) == owner}


@once
def homes(data: Dataset) -> dict[str, Home]:
    """The service on which each series spends most, and who has paid for it."""
    rows = data.db.rows(f"""
        SELECT series, first(service ORDER BY cost DESC, service), list_sort(list(DISTINCT team))
        FROM (SELECT series, service, unnest(list(DISTINCT team)) AS team, sum(effective) AS cost
              FROM {company_usage(data)} GROUP BY 1, 2) GROUP BY 1""")
    return {series: Home(service, tuple(teams)) for series, service, teams in rows}


@once
def verdicts(data: Dataset) -> list[Verdict]:
    """The verdicts in the parameters, or in the file that they name."""
    given = data.parameters.verdicts
    if not isinstance(given, str):
        return given
    document = read_yaml(Path(given)) or []
    return validate(Verdicts, document if isinstance(document, dict) else {"verdicts": document}, given).verdicts


def evidence(data: Dataset, incidents: Sequence[Incident]) -> list[Evidence]:
    """For each incident, what its runs, its bill and its warehouses show."""
    runs = dict(data.runs.groupby("pipeline").indices) if data.has_runs else {}
    found = []
    for incident in incidents:
        name = next((one.name for one in incident.sightings if one.name in runs), None)
        found.append(Evidence(runs=data.runs.iloc[runs[name]] if name else None))
    if not incidents or data.is_estimate:
        return found
    windows = _windows(data, incidents)
    lines, lately = f"{watched_usage(data)} JOIN {windows} USING (series)", "day BETWEEN w.before AND w.last"
    items = f"""SELECT number, service, sku, {_daily_means(data, "effective")}, {_daily_means(data, "quantity")},
            bool_or(day < w.started AND effective <> 0)
        FROM {lines} GROUP BY 1, 2, 3 HAVING bool_or({lately}) ORDER BY 1, 2, 3"""
    for number, *item in data.db.rows(items):
        found[number].items.append(BillItem(*item))
    if data.metering:
        peaks = f"""SELECT number, warehouse,
                max(compute_credits) FILTER ({BEFORE})::DOUBLE, max(compute_credits) FILTER ({DURING})::DOUBLE
            FROM (SELECT DISTINCT number, service FROM {lines} WHERE {lately}) JOIN {windows} USING (number)
            JOIN (SELECT *, starts::DATE AS day FROM {data.metering}) ON service = 'Snowflake ' || warehouse
            GROUP BY ALL ORDER BY ALL"""
        for number, *peak in data.db.rows(peaks):
            found[number].peaks.append(Peak(*peak))
    return found


def resources(data: Dataset, incidents: Sequence[Incident]) -> dict[int, str]:
    """By position, the resource behind most of an incident's change, from the bill's line items."""
    if not incidents or not data.costs or data.is_estimate:
        return {}
    windows = {incident.window(data.scope.as_of) for incident in incidents}
    edges = {day for w in windows for day in (w.before, w.started, w.first, w.last + timedelta(1))}
    days = " OR ".join(f"day BETWEEN '{w.before}' AND '{w.last}'" for w in windows)
    # The days between two edges are summed, and dated by the first.
    stretch = " ".join(f"WHEN day >= '{edge}' THEN DATE '{edge}'" for edge in sorted(edges, reverse=True))
    usage = {"effective": ("effective", f"({days}) AND {USAGE}")}
    more = {"pool": "pool", "day": f"CASE {stretch} END"}
    lines = f"({data.costs.sums(['resource', 'pipeline', 'service', 'team'], usage, more)})"
    movers = f"""SELECT number, resource FROM (
            SELECT number, resource, {_daily_means(data, "effective")}, effective_during - effective_before AS change
            FROM {with_series(data, lines)} JOIN {_windows(data, incidents)} USING (series)
            GROUP BY number, resource)
        QUALIFY resource IS NOT NULL AND change / nullif(sum(change) OVER (PARTITION BY number), 0) > 0.5
            AND abs(change) = max(abs(change)) OVER (PARTITION BY number)"""
    return dict(data.db.rows(movers))


def _windows(data: Dataset, incidents: Sequence[Incident]) -> str:
    """SQL for a table `w` of each incident's position, series and window."""
    rows = []
    for number, incident in enumerate(incidents):
        # The lines behind a team's part are also other teams' costs.
        name = None if incident.is_part else incident.cost_name
        days = ", ".join(f"DATE '{day}'" for day in incident.window(data.scope.as_of))
        rows.append(f"({number}, {literal(name)}::VARCHAR, {days})")
    return f"(VALUES {', '.join(rows)}) w(number, series, before, started, first, last)"


def _daily_means(data: Dataset, amount: str) -> str:
    """SQL for two columns: an amount's daily mean before, and during, a window."""
    assert data.ledger
    days_before = f"greatest(started - greatest(before, DATE '{data.ledger.span[0]}'), 1)"
    return f"""coalesce(sum({amount}) FILTER ({BEFORE}), 0)::DOUBLE / any_value({days_before}) AS {amount}_before,
        coalesce(sum({amount}) FILTER ({DURING}), 0)::DOUBLE / any_value(last - first + 1) AS {amount}_during"""
