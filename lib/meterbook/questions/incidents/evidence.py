"""Gathers the evidence for incidents' causes."""

from collections.abc import Sequence
from datetime import timedelta

from meterbook.database import literal
from meterbook.dataset.dataset import Dataset
from meterbook.dataset.watching import Watched
from meterbook.questions.incidents.causes import Cause, Window, bill_cause, run_cause, warehouse_cause
from meterbook.questions.incidents.compute import Incident

BEFORE, DURING = "day >= w.before AND day < w.started", "day BETWEEN w.first AND w.last"


def _windows(incidents: Sequence[Incident], data: Dataset) -> str:
    rows = []
    for number, incident in enumerate(incidents):
        # The lines behind a team's part are also other teams' costs.
        window, name = Window.of(incident, data.scope.as_of), None if incident.is_part else incident.cost_name
        days = ", ".join(f"DATE '{day}'" for day in (window.before, window.started, window.first, window.last))
        rows.append(f"({number}, {literal(name)}::VARCHAR, {days})")
    return f"(VALUES {', '.join(rows)}) w(number, series, before, started, first, last)"


def _daily_means(data: Dataset) -> dict[str, str]:
    """SQL for the number of days in each part of a window."""
    assert data.ledger
    return {
        BEFORE: f"greatest(started - greatest(before, DATE '{data.ledger.span[0]}'), 1)",
        DURING: "(last - first + 1)",
    }


def causes_of(incidents: Sequence[Incident], data: Dataset) -> list[list[Cause]]:
    """For each incident, what its runs and its bill show."""
    items: dict[int, list] = {}
    resized: dict[int, Cause | None] = {}
    if incidents and data.ledger and not data.is_estimate:
        means = ", ".join(
            f"coalesce(sum({amount}) FILTER ({part}), 0)::DOUBLE / any_value({days}) AS {prefix}{name}"
            for amount, prefix in (("effective", ""), ("quantity", "quantity_"))
            for (part, days), name in zip(_daily_means(data).items(), ("before", "during"), strict=True)
        )
        lines = f"watched JOIN {_windows(incidents, data)} USING (series) WHERE day BETWEEN w.before AND w.last"
        frame = data.db.exact_frame(
            f"SELECT number, service, sku, {means} FROM {lines} GROUP BY 1, 2, 3 ORDER BY 1, 2, 3"
        )
        for item in frame.itertuples(index=False):
            items.setdefault(item.number, []).append(item)
        if data.db.has("metering"):
            peaks = data.db.rows(f"""
                SELECT number, max(compute_credits) FILTER ({BEFORE})::DOUBLE,
                    max(compute_credits) FILTER ({DURING})::DOUBLE, warehouse
                FROM (SELECT DISTINCT number, service FROM {lines}) JOIN {_windows(incidents, data)} USING (number)
                JOIN (SELECT *, starts::DATE AS day FROM metering) ON service = 'Snowflake ' || warehouse
                    GROUP BY ALL""")
            resized = {number: cause for number, *peak in peaks if (cause := warehouse_cause(*peak))}
    names = {one.name for incident in incidents for one in (incident, *incident.also)}
    runs = dict(list(data.runs[data.runs.pipeline.isin(names)].groupby("pipeline"))) if data.has_runs else {}
    found = []
    for number, incident in enumerate(incidents):
        own = next((runs[one.name] for one in (incident, *incident.also) if one.name in runs), None)
        from_runs = None if own is None else run_cause(own, Window.of(incident, data.scope.as_of))
        from_bill = resized.get(number) or bill_cause(items.get(number, []), (incident.excess_cost or 0) >= 0)
        found.append([cause for cause in (from_runs, from_bill) if cause])
    return found


def resources_of(incidents: Sequence[Incident], data: Dataset, watched: Watched | None) -> dict[int, str]:
    """By position, the resource behind most of an incident's change, from the bill's line items."""
    if not incidents or not data.ledger or not watched or data.is_estimate:
        return {}
    windows = [Window.of(incident, data.scope.as_of) for incident in incidents]
    edges = {day for w in windows for day in (w.before, w.started, w.first, w.last + timedelta(1))}
    days = " OR ".join(f"day BETWEEN '{w.before}' AND '{w.last}'" for w in set(windows))
    usage = f"({days}) AND coalesce(lower(category), 'usage') = 'usage'"
    movers = data.ledger.resources(usage, " + ".join(f"(day >= '{edge}')::INT" for edge in sorted(edges)))
    before, during = (
        f"coalesce(sum(effective) FILTER ({part}), 0)::DOUBLE / any_value({n})"
        for part, n in _daily_means(data).items()
    )
    return dict(
        data.db.rows(f"""
        SELECT number, resource FROM (
            SELECT number, resource, {during} - {before} AS change
            FROM {watched.named(movers)} JOIN {_windows(incidents, data)} USING (series)
            GROUP BY number, resource)
        QUALIFY resource IS NOT NULL AND change / nullif(sum(change) OVER (PARTITION BY number), 0) > 0.5
            AND abs(change) = max(abs(change)) OVER (PARTITION BY number)""")
    )
