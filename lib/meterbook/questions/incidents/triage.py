"""From each signal's incidents to one for each cause, with what people have said of it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import date

from meterbook.model.verdicts import Verdict
from meterbook.questions.incidents.compute import Incident

SIGNALS = ("cost", "run_cost", "duration", "rows_in", "rows_out")
SAME_START_DAYS = 3
# A ramp has no sharp start, so two signals may date it weeks apart.
SAME_RAMP_DAYS = 21


def merge_signals(incidents: Sequence[Incident], cost_names: Mapping[str, str | None]) -> list[Incident]:
    """Incidents of one subject that start together are one, named after the first to be raised.

    `cost_names` gives, for a pipeline, the cost series that its runs are part of.
    """
    merged: dict[str, list[Incident]] = {}
    for incident in sorted(incidents, key=lambda i: (i.detected_on, SIGNALS.index(i.signal), i.name)):
        subject = incident.name if incident.signal == "cost" else cost_names.get(incident.name) or incident.name
        earlier = merged.setdefault(subject, [])
        position = next((n for n, first in enumerate(earlier) if _is_same(first, incident)), None)
        if position is None:
            earlier.append(incident)
            continue
        first = earlier[position]
        # The bill is the total, so its figure holds over that of the runs.
        money = incident.cost_trace if incident.signal == "cost" else first.cost_trace or incident.cost_trace
        earlier[position] = replace(first, cost_trace=money, also=(*first.also, incident))
    return [incident for own in merged.values() for incident in own]


def _is_same(first: Incident, other: Incident) -> bool:
    seen = (first, *first.also)
    if any(one.signal == other.signal for one in seen) or (
        other.signal != "cost" and first.signal != "cost" and first.name != other.name
    ):
        return False
    apart = abs((first.started_on - other.started_on).days)
    return apart <= (
        SAME_RAMP_DAYS
        if "ramp" in (first.kind, other.kind) and "spike" not in (first.kind, other.kind)
        else SAME_START_DAYS
    )


def matches(verdict: Verdict, incident: Incident) -> bool:
    if verdict.id:
        return verdict.id.lower() in [one.id for one in (incident, *incident.also)]
    is_then = not verdict.started_on or abs((verdict.started_on - incident.started_on).days) <= SAME_START_DAYS
    return is_then and (verdict.name or "").lower() == incident.name.lower()


def judged(incidents: Sequence[Incident], verdicts: Sequence[Verdict], as_of: date) -> list[Incident]:
    """The last verdict that fits holds. A mute lapses, unless the incident ended within it."""

    def verdict_of(incident: Incident) -> Verdict | None:
        last_day = incident.ended_on or as_of
        return next((v for v in reversed(verdicts) if (v.until or date.max) >= last_day and matches(v, incident)), None)

    return [replace(incident, verdict=verdict_of(incident)) for incident in incidents] if verdicts else list(incidents)
