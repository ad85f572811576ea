"""One incident for each cause, with its verdict; which are findings; and how many there have been."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from functools import cached_property, partial
from typing import Literal

import pandas as pd

from meterbook.analysis.detector import detect, plain_rule
from meterbook.model.money import ZERO, cents
from meterbook.model.periods import DAYS_PER_MONTH, Month, Period
from meterbook.model.scope import Scope
from meterbook.model.verdicts import Anomalies, Verdict
from meterbook.questions.incidents.causes import Evidence, causes_of
from meterbook.questions.incidents.incident import NEGLIGIBLE_SHARE, Incident, incidents_of
from meterbook.questions.incidents.rescheduling import without_rescheduled
from meterbook.questions.incidents.series import Series, scan_together

KINDS = ("spike", "step", "ramp", "drop", "new")
SIGNALS = ("cost", "run_cost", "duration", "rows_in", "rows_out")
SAME_START_DAYS = 3
# A ramp has no sharp start, so two signals may date it weeks apart.
SAME_RAMP_DAYS = 21
# Shares of the spend. An incident under the first is small, for as long as all such stay under the second.
SMALL_SHARE, ALL_SMALL_SHARE = 0.005, 0.02
DECISION_SHARE = 0.01
COUNTED_MONTHS = 12
Status = Literal["news", "small", "lasting", "move", "explained"]


@dataclass(frozen=True)
class Listing:
    """The incidents that a report lists, dearest first. `spend` is the period's whole cost."""

    incidents: list[Incident]
    scope: Scope
    spend: float

    def status(self, incident: Incident) -> Status:
        return "small" if incident.id in self._small else _status(incident)

    def having(self, *statuses: Status) -> list[Incident]:
        return [incident for incident in self.incidents if self.status(incident) in statuses]

    @property
    def news(self) -> list[Incident]:
        """What changed lately, and matters: the headline and the findings."""
        return self.having("news")

    @property
    def excess(self) -> Decimal:
        """The headline's figure: the overspending in the news since the scope's first day."""
        return _rises(incident.recent_excess(self.scope.since) for incident in self.news)

    @property
    def yearly_cost(self) -> Decimal:
        """What the open incidents in the news add in a year."""
        return _rises(incident.yearly_cost for incident in self.news)

    @property
    def lasting(self) -> list[tuple[Decimal, list[Incident]]]:
        """The rises that are the new level, together by name, after their yearly cost. The dearest come first."""
        by_name: dict[str, list[Incident]] = {}
        for incident in self.having("lasting"):
            if (incident.yearly_cost or 0) > 0:
                by_name.setdefault(incident.latest_name, []).append(incident)
        return sorted(((_rises(i.yearly_cost for i in own), own) for own in by_name.values()), key=lambda r: -r[0])

    @cached_property
    def _small(self) -> set[str]:
        """The ids of those that are small beside the bill. One that goes on is weighed by a period at its pace."""
        sizes = []
        for incident in self.incidents:
            if _status(incident) == "news" and (excess := incident.recent_excess(self.scope.since)) is not None:
                size = max(abs(float(excess)), abs(_pace(incident)) * self.scope.period.length)
                sizes.append((size, incident.is_fall, incident.id))
        small, totals = set(), {True: 0.0, False: 0.0}
        for size, is_fall, key in sorted(sizes):
            totals[is_fall] += size
            if size < SMALL_SHARE * self.spend and totals[is_fall] < ALL_SMALL_SHARE * self.spend:
                small.add(key)
        return small

    def needs_decision(self, incident: Incident) -> bool:
        monthly_spend = self.spend / self._months
        return _pace(incident) * DAYS_PER_MONTH > DECISION_SHARE * monthly_spend

    def monthly_cost(self, incident: Incident) -> Decimal | None:
        """A month at its pace where it needs a decision, else its mean cost in the period's months."""
        period, month = self.scope.period, self.scope.month
        if self.needs_decision(incident):
            return cents(_pace(incident) * month.length)
        excess = incident.recent_excess(period.first_day)
        return excess and cents(excess / max(round(self._months), 1))

    @property
    def _months(self) -> float:
        """The period's length in months, without those that are still to come."""
        period, month = self.scope.period, self.scope.month
        return Period(period.first_day, min(period.last_day, month.last_day)).length / month.length


def _status(incident: Incident) -> Status:
    if incident.verdict:
        return "explained"
    if incident.is_move:
        return "move"
    return "lasting" if incident.is_lasting else "news"


def _pace(incident: Incident) -> float:
    """What it has lately added to each day. A spike, or one that ended, adds nothing."""
    pace = incident.daily_excess_cost
    return pace - incident.held_daily_cost if pace else 0


@dataclass(frozen=True)
class Counts:
    """The incidents of the last months, by month and kind, and in `tallies` by kind, team and verdict."""

    by_month: pd.DataFrame
    tallies: dict[str, pd.DataFrame]
    median_days_to_detect: float


def detected(
    every: Sequence[Series], settings: Anomalies, series_owners: Mapping[str, str | None], teams: Mapping[str, str]
) -> list[Incident]:
    """Each signal's incidents. `teams` has the owners of pipelines."""
    scan = partial(detect, sensitivity=settings.sensitivity)
    if settings.detector != "default":
        scan = partial(plain_rule, settings.detector, threshold=settings.threshold)
    found = []
    for series, episodes in zip(every, scan_together(every, scan), strict=True):
        if series.signal == "cost" and settings.detector == "default":
            episodes = without_rescheduled(series, episodes)
        found += incidents_of(series, episodes, series_owners if series.signal == "cost" else teams)
    return found


def merge_signals(incidents: Sequence[Incident], cost_names: Mapping[str, str]) -> list[Incident]:
    """Incidents of one subject that start together are one, named after the first to be raised.

    `cost_names` gives, for a pipeline, the cost series that its runs are part of.
    """
    merged: dict[str, list[Incident]] = {}
    for incident in sorted(incidents, key=lambda i: (i.detected_on, SIGNALS.index(i.signal), i.name)):
        subject = incident.name if incident.signal == "cost" else cost_names.get(incident.name, incident.name)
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
    signals, kinds = (first.signal, other.signal), (first.kind, other.kind)
    is_seen = any(one.signal == other.signal for one in first.sightings)
    if is_seen or ("cost" not in signals and first.name != other.name):
        return False
    most_days = SAME_RAMP_DAYS if "ramp" in kinds and "spike" not in kinds else SAME_START_DAYS
    return abs((first.started_on - other.started_on).days) <= most_days


def matches(verdict: Verdict, incident: Incident) -> bool:
    if verdict.id:
        return verdict.id.lower() in [one.id for one in incident.sightings]
    is_then = not verdict.started_on or abs((verdict.started_on - incident.started_on).days) <= SAME_START_DAYS
    return is_then and (verdict.name or "").lower() in (incident.name.lower(), incident.latest_name.lower())


def judged(incidents: Iterable[Incident], verdicts: Sequence[Verdict], as_of: date) -> list[Incident]:
    """The incidents, each with the last verdict that fits it. A mute lapses, unless the incident ended within it."""

    def verdict_of(incident: Incident) -> Verdict | None:
        last_day = incident.ended_on or as_of
        return next((v for v in reversed(verdicts) if (v.until or date.max) >= last_day and matches(v, incident)), None)

    return [replace(incident, verdict=verdict_of(incident)) for incident in incidents]


def unmatched(verdicts: Sequence[Verdict], history: Sequence[Incident], scope: Scope) -> list[Verdict]:
    """The verdicts that should fit an incident by now, and fit none. A team cannot tell, as it sees only its own."""
    due = [v for v in verdicts if not scope.team and not v.until and (v.started_on or scope.as_of) <= scope.as_of]
    return [verdict for verdict in due if not any(matches(verdict, incident) for incident in history)]


def listed(history: Sequence[Incident], since: date, spend: float) -> list[Incident]:
    """The incidents to list: recent overspending first, dearest first; then the rest."""

    def rank(incident: Incident) -> tuple[bool, bool, Decimal, date, str]:
        excess = incident.recent_excess(since) or ZERO
        return _status(incident) != "news", excess <= 0, -abs(excess), incident.started_on, incident.name

    def is_spent(incident: Incident) -> bool:
        excess = incident.excess_since(since)
        return incident.detected_on < since and excess is not None and abs(excess) < NEGLIGIBLE_SHARE * spend

    return sorted((incident for incident in history if incident.is_listed(since) and not is_spent(incident)), key=rank)


def with_causes(incidents: Sequence[Incident], evidence: Sequence[Evidence], as_of: date) -> list[Incident]:
    explained = []
    for incident, own in zip(incidents, evidence, strict=True):
        is_rise = (incident.excess_cost or 0) >= 0
        causes = () if incident.is_move else causes_of(own, incident.window(as_of), is_rise, incident.stated_ratio)
        explained.append(replace(incident, causes=causes))
    return explained


def counts(history: Sequence[Incident], first_day: date, scope: Scope) -> Counts:
    """The counts of the months on record from `first_day`. An incident counts in the month in which it was raised."""
    last = scope.month
    first = max(Month.of(first_day), min(last - (COUNTED_MONTHS - 1), Month.of(scope.since)))
    counted = [incident for incident in history if incident.detected_on >= first.first_day and not incident.is_move]
    columns = {
        "month": [str(Month.of(i.detected_on)) for i in counted],
        "kind": [i.kind for i in counted],
        "team": [i.owner or "(unowned)" for i in counted],
        "verdict": [i.verdict.verdict if i.verdict else "unexplained" for i in counted],
        "excess": [i.excess_cost for i in counted],
        "days": [(i.detected_on - i.started_on).days for i in counted],
    }
    frame = pd.DataFrame(columns).astype({"excess": object})
    sums = {"incidents": ("days", "size"), "excess_cost": ("excess", _rises)}
    cells = pd.MultiIndex.from_product([map(str, Month.between(first, last)), KINDS], names=["month", "kind"])
    by_month = frame.groupby(["month", "kind"]).agg(**sums).reindex(cells, fill_value=0).reset_index()
    by_month["excess_cost"] = by_month.excess_cost.map(lambda amount: amount or ZERO)
    tallies = {}
    for by in ("kind", "team", "verdict"):
        tally = frame.groupby(frame[by].rename("group")).agg(**sums, median_days_to_detect=("days", "median"))
        tallies[by] = tally.reset_index().sort_values(["incidents", "group"], ascending=[False, True])
    return Counts(by_month, tallies, frame.days.median())


def _rises(amounts: Iterable[Decimal | None]) -> Decimal:
    """The sum of the rises. A drop is no credit against overspending."""
    return sum((max(amount or ZERO, ZERO) for amount in amounts), ZERO)
