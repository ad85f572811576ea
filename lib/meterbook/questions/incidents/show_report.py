"""The anomalies report: the first screen, a chart for each incident, and the counts."""

from collections.abc import Callable, Mapping, Sequence
from statistics import median
from typing import Any

import altair as alt
import pandas as pd

from meterbook.dataset.trust import Trust
from meterbook.display import charts, trust, words
from meterbook.display.blocks import (
    Block,
    Chart,
    Columns,
    Section,
    Stat,
    Stats,
    Text,
    absent,
    folded,
    number_field,
    table_of,
    text_field,
)
from meterbook.display.words import Money
from meterbook.model.findings import ranked
from meterbook.model.money import ZERO
from meterbook.model.scope import Scope
from meterbook.model.verdicts import Verdict
from meterbook.questions.incidents import show as incidents
from meterbook.questions.incidents import wording as incident_words
from meterbook.questions.incidents.compute import Incident
from meterbook.questions.overview.show import decisions, masthead

CHARTED = 24


def opening(
    listed: list[Incident] | None, unmatched: Sequence[Verdict], scope: Scope, assurance: Trust, spend: float
) -> Section:
    """`listed` is None where the history is too short to judge."""
    unexplained = [incident for incident in listed or [] if not incident.verdict]
    excess = incidents.excess(unexplained, scope)
    when = scope.period.name if scope.since == scope.period.first_day else f"Since {words.day(scope.since, year=True)}"
    title = f"{when}: " + ("too little history to judge" if listed is None else "no unexplained incident")
    if unexplained:
        title = f"{when}: {words.count(len(unexplained), 'incident')}"
        if excess:
            title += f", {Money.of(scope).rough(excess)} in excess" + f"; {unexplained[0].name} costs most" * (
                len(unexplained) > 1
            )
    blocks = masthead("Anomalies report", title, scope, trust.warning(assurance, comparable=False))
    findings = ranked(incidents.findings(listed or [], scope, spend))
    if listed is not None:
        is_open = [incident for incident in unexplained if not incident.ended_on]
        yearly = sum((max(incident.yearly_cost or ZERO, ZERO) for incident in is_open), ZERO)
        stats = [
            Stat("Unexplained", f"{len(unexplained):,}", f"{len(is_open):,} still open"),
            Stat("Explained", f"{len(listed) - len(unexplained):,}", "have a verdict"),
        ]
        if any(incident.cost_trace for incident in unexplained):
            stats.append(Stat("Excess cost", Money.of(scope).exact(excess), incidents.period(scope)))
            stats.append(Stat("If nobody acts", Money.of(scope).rough(yearly), "a year"))
        blocks += [Stats(stats), *decisions(findings, scope, "")]
    if unmatched:
        names = folded([verdict.id or f"{verdict.name} on {verdict.started_on}" for verdict in unmatched], 5)
        blocks.append(Text(f"These verdicts fit no incident up to this month: {names}.", "warning"))
    blocks += [Text("Whether to trust it", "label"), Text(trust.statement(assurance, scope, None), "absent")]
    return Section(blocks, {"title": title}, findings=findings)


def details(listed: list[Incident], resources: Mapping[int, str], scope: Scope) -> Section:
    if not listed:
        return absent(f"No incident {incidents.period(scope)}.")
    cards: list[list[Block]] = []
    for position, incident in enumerate(listed[:CHARTED]):
        parts = [incident_words.money_so_far(incident, scope)] if incident.cost_trace else []
        parts.append(incident_words.details(incident, scope))
        parts += [f"Resource: {resources[position]}"] if position in resources else []
        if incident.also:
            parts.append(f"Also seen in {words.listed([incident_words.MEASURES[one.signal] for one in incident.also])}")
        parts.append(f"Raised on {words.day(incident.detected_on)}. Id {incident.id}")
        cards.append([chart(incident, scope), Text(" ".join(map(words.sentence, parts)), "absent")])
    blocks: list[Block] = [Columns(cards)]
    if len(listed) > CHARTED:
        blocks.append(Text(f"incidents.csv lists {len(listed) - CHARTED:,} smaller ones too."))
    method = "The band is what the series' own history led us to expect. To explain an incident, give its id a verdict."
    return Section([*blocks, Text(method, "method")])


def chart(incident: Incident, scope: Scope) -> Chart:
    trace, title = incident.trace, incident_words.what_happened(incident, scope)
    frame = trace.frame().dropna(subset="actual")
    frame = frame[
        (frame.actual != 0) | (frame.expected > 0) | ((frame.actual == 0).mean() < 0.5) | (incident.kind == "new")
    ]
    if incident.signal == "duration":
        frame[["actual", "expected"]] /= 60
    band = frame.dropna(subset="expected")
    band = pd.DataFrame({"day": band.day, "low": band.expected / trace.spread, "high": band.expected * trace.spread})
    # The band runs from half a day before to half a day after, so that a single day shows.
    band = pd.concat(
        [
            band.head(1).assign(day=band.day.head(1) - pd.Timedelta(hours=12)),
            band,
            band.tail(1).assign(day=band.day.tail(1) + pd.Timedelta(hours=12)),
        ]
    )

    def draw(width: int) -> Any:
        x = charts.time_axis(frame.day, width)
        unit = "Minutes" if incident.signal == "duration" else "Rows"
        axis = (
            charts.money_axis(Money.of(scope))
            if "cost" in incident.signal
            else alt.Axis(format="~s", tickCount=4, title=unit)
        )
        area = charts.plot(band).mark_area(color=charts.SKY, opacity=0.45, stroke=charts.SKY)
        line = charts.plot(frame[["day", "actual"]]).mark_line(color=charts.INK, strokeWidth=1.3)
        marks = charts.plot(frame.dropna(subset="expected")[["day", "actual"]].head(1)).mark_circle(
            color=charts.ORANGE, size=60, opacity=1
        )
        y = alt.Y("actual:Q", axis=axis)
        layers = (
            area.encode(x=x, y=alt.Y("low:Q", axis=axis), y2=alt.Y2("high:Q")),
            line.encode(x=x, y=y),
            marks.encode(x=x, y=y),
        )
        return alt.layer(*layers).properties(height=120)

    return Chart(
        title, f"Daily {incident_words.MEASURES[incident.signal]} with its expected band. {title}.", draw, half=True
    )


def _tally(counted: Sequence[Incident], key: Callable[[Incident], str]) -> pd.DataFrame:
    groups: dict[str, list[Incident]] = {}
    for incident in counted:
        groups.setdefault(key(incident), []).append(incident)
    rows = [
        (name, len(own), incidents.total_excess(own), median(i.days_to_detect for i in own))
        for name, own in groups.items()
    ]
    frame = pd.DataFrame(rows, columns=["group", "incidents", "excess_cost", "median_days_to_detect"])
    return frame.sort_values(["incidents", "group"], ascending=[False, True])


def statistics(counted: list[Incident], counts: pd.DataFrame, scope: Scope) -> Section:
    if not counted:
        return Section([Text(words.sentence(incidents.counts_title(counts)), "lead")])
    delay = median(incident.days_to_detect for incident in counted)
    when = "on the day it began" if delay < 1 else f"{words.count(round(delay), 'day')} after it began"
    blocks: list[Block] = [
        Text(f"{incidents.counts_title(counts)}. The typical one was raised {when}.", "lead"),
        incidents.counts_table(counts, scope),
    ]
    tallies = {
        "kind": _tally(counted, lambda incident: incident.kind),
        "team": _tally(counted, lambda incident: incident.owner or "(unowned)"),
        "verdict": _tally(counted, lambda incident: incident.verdict.verdict if incident.verdict else "unexplained"),
    }
    for by, frame in tallies.items():
        fields = [
            text_field(f"By {by}", "group"),
            number_field("Incidents", "incidents", words.number),
            number_field("Days to detect", "median_days_to_detect", words.number),
            number_field("Excess", "excess_cost", Money.of(scope).rough),
        ]
        blocks.append(table_of(frame, fields, 12, ["incidents", "excess_cost"]))
    table = pd.concat([frame.assign(by=by)[["by", *frame.columns]] for by, frame in tallies.items()])
    return Section([*blocks, Text(incidents.METHOD, "method")], tables={"incident_tallies": table})
