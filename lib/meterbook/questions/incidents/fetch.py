"""Incidents, from the ledger and the runs."""

from dataclasses import replace
from datetime import date
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from meterbook.analysis.detector import Episode, detect, plain_rule
from meterbook.dataset.dataset import Dataset
from meterbook.dataset.watching import Watched
from meterbook.display.blocks import Section, absent
from meterbook.model.coverage import Coverage
from meterbook.model.loading import read_yaml, validate
from meterbook.model.periods import Month
from meterbook.model.verdicts import Verdict, Verdicts
from meterbook.questions.incidents import show as incidents
from meterbook.questions.incidents import show_report as incident_report
from meterbook.questions.incidents.compute import Incident, as_paid, by_money, counts_by_month, incidents_of
from meterbook.questions.incidents.evidence import causes_of, resources_of
from meterbook.questions.incidents.series import Series, cost_series, run_series, scan_together
from meterbook.questions.incidents.triage import judged, matches, merge_signals

COUNTED_MONTHS = 12
LEAST_DAYS = 8
TOO_SHORT = f"Too little history to judge anomalies. Add at least {LEAST_DAYS} days of priced costs or successful runs."


class Anomalies:
    def __init__(self, data: Dataset, spend: float) -> None:
        self.data, self.scope, self.spend = data, data.scope, spend

    @cached_property
    def watched(self) -> Watched | None:
        return Watched(self.data.ledger, self.scope.period) if self.data.ledger else None

    @cached_property
    def series(self) -> list[Series]:
        ledger, last, found = self.data.ledger, self.scope.as_of, []
        if ledger and self.watched and (first := ledger.span[0]) <= last:
            name, feed = (ledger.categorical(label, "watched") for label in ("series", "feed"))
            daily = ledger.daily([f"{name} AS name", f"{feed} AS feed"], first, last, table="watched")
            # A day with unpriced usage has an unknown cost, not a lower one.
            unpriced = {usage.day for usage in self.data.priced.unpriced}
            coverage = Coverage(
                {
                    feed: days - unpriced if feed.startswith("Databricks") else days
                    for feed, days in ledger.coverage.days.items()
                }
            )
            found += [cost_series(daily, coverage, first, last)] if daily.day.nunique() >= LEAST_DAYS else []
        if not self.data.runs.empty:
            found += run_series(self.data.runs, self.data.runs_as_of, with_cost=not self.data.is_estimate)
        return [series for series in found if series.values.shape[1] >= LEAST_DAYS]

    def _episodes(self, values: np.ndarray, first_day: date) -> list[Episode]:
        settings = self.data.parameters.anomalies
        if settings.detector == "default":
            return detect(values, first_day, sensitivity=settings.sensitivity)
        return plain_rule(settings.detector, values, first_day, threshold=settings.threshold)

    @cached_property
    def verdicts(self) -> list[Verdict]:
        given = self.data.parameters.verdicts
        if not isinstance(given, str):
            return given
        document = read_yaml(Path(given)) or []
        return validate(Verdicts, document if isinstance(document, dict) else {"verdicts": document}, given).verdicts

    @cached_property
    def history(self) -> list[Incident]:
        data, watched, teams = self.data, self.watched, {}
        billed = watched.owners() if watched else {}
        if not data.runs.empty:
            teams = data.runs.dropna(subset="team").groupby("pipeline").team.last().to_dict()
        found = [
            incident
            for series, episodes in zip(self.series, scan_together(self.series, self._episodes), strict=True)
            for incident in incidents_of(series, episodes, billed if series.signal == "cost" else teams)
        ]
        on_bill = watched.series_of_pipelines() if watched and teams else {}
        merged = merge_signals(found, {pipeline: on_bill.get((pipeline, team)) for pipeline, team in teams.items()})
        paid = watched.payments([i.cost_name for i in merged if i.cost_name]) if watched else {}
        merged = [own for i in merged if (own := as_paid(i, paid.get(i.cost_name or ""), data.team))]
        return judged(merged, self.verdicts, self.scope.as_of)

    @cached_property
    def listed(self) -> list[Incident]:
        listed = by_money([i for i in self.history if i.is_listed(self.scope.since)], self.scope.since)
        causes = causes_of(listed, self.data)
        return [replace(incident, causes=tuple(own)) for incident, own in zip(listed, causes, strict=True)]

    @cached_property
    def months(self) -> list[Month]:
        first = Month.of(min(series.first_day for series in self.series))
        wanted = min(self.scope.period - (COUNTED_MONTHS - 1), Month.of(self.scope.since))
        return Month.between(max(first, wanted), self.scope.period)

    @cached_property
    def counts(self) -> pd.DataFrame:
        return counts_by_month(self.history, self.months)

    def section(self) -> Section:
        if not self.series:
            return replace(absent(TOO_SHORT), tables={"incidents": incidents.table([], self.scope)})
        return incidents.section(self.listed, self.counts, self.scope, self.spend)

    def overview(self) -> Section:
        listed, trust = (self.listed if self.series else None), self.data.trust
        unmatched = [v for v in self.verdicts if not v.until and not any(matches(v, i) for i in self.history)]
        unmatched = [
            v for v in unmatched if not self.data.team and (v.started_on or self.scope.as_of) <= self.scope.as_of
        ]
        section = incident_report.opening(listed, unmatched, self.scope, trust, self.spend)
        return replace(section, tables=self.section().tables)

    def details(self) -> Section:
        if not self.series:
            return absent(TOO_SHORT)
        shown = self.listed[: incident_report.CHARTED]
        resources = resources_of(shown, self.data, self.watched)
        return incident_report.details(self.listed, resources, self.scope)

    def statistics(self) -> Section:
        if not self.series:
            return absent(TOO_SHORT)
        counted = [incident for incident in self.history if incident.detected_on >= self.months[0].first_day]
        return incident_report.statistics(counted, self.counts, self.scope)
