"""The anomalies report: the first screen, a chart for each incident, and the counts."""

from collections.abc import Mapping, Sequence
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
    folded,
    masthead,
    number_field,
    table_of,
    text_field,
)
from meterbook.display.decisions import decisions
from meterbook.display.words import Money
from meterbook.model.findings import ranked
from meterbook.model.scope import Scope
from meterbook.model.verdicts import Verdict
from meterbook.questions.incidents import show
from meterbook.questions.incidents.compute import DECISION_SHARE, Counts, Listing
from meterbook.questions.incidents.incident import Incident

CHARTED = 24


def opening(listing: Listing | None, unmatched: Sequence[Verdict], scope: Scope, assurance: Trust) -> Section:
    """The first screen. `listing` is None where the history is too short to judge."""
    when = scope.period.name if scope.since == scope.period.first_day else f"Since {words.day(scope.since, year=True)}"
    unjudged = f"too little {'usage' if scope.where else 'history'} to judge"
    title = f"{when}: {_claim(listing, scope) if listing else unjudged}"
    blocks = masthead("Anomalies report", title, scope, trust.warning(assurance, comparable=False))
    findings = []
    if listing:
        findings = ranked([show.finding(incident, listing) for incident in listing.news])
        blocks += [_stats(listing, scope), *decisions(findings, scope, _why_no_decision(listing))]
    if unmatched:
        names = folded([verdict.id or f"{verdict.name} on {verdict.started_on}" for verdict in unmatched], 5)
        blocks.append(Text(f"These verdicts fit no incident up to this {scope.period.noun}: {names}.", "warning"))
    blocks += [Text("Whether to trust it", "label"), Text(trust.statement(assurance, scope, None), "absent")]
    return Section(blocks, {"title": title}, findings=findings)


def _claim(listing: Listing, scope: Scope) -> str:
    if not (news := listing.news):
        return "no new incident of note" if listing.having("small", "lasting") else "no unexplained incident"
    claim = words.count(len(news), "incident")
    if not listing.excess:
        return f"{claim}; {show.what_happened(news[0], scope)}" if news[0].signal == "cost" else claim
    claim += f", {Money.of(scope).rough(listing.excess)} in excess"
    return f"{claim}; {news[0].latest_name} is the largest" if len(news) > 1 else claim


def _why_no_decision(listing: Listing) -> str:
    if not listing.excess:
        return ""
    largest = show.what_happened(listing.news[0], listing.scope)
    return f"{largest}. No rise that is still going on adds over {words.percent(DECISION_SHARE)} to a month's spend."


def _stats(listing: Listing, scope: Scope) -> Stats:
    news, money = listing.news, Money.of(scope)
    stats = [Stat("Incidents", f"{len(news):,}", f"{sum(not i.ended_on for i in news):,} still open")]
    if explained := listing.having("explained"):
        stats.append(Stat("Already explained", f"{len(explained):,}", "not counted here"))
    if listing.excess:
        stats.append(Stat("Excess cost", money.rough(listing.excess), words.since(scope)))
    if listing.yearly_cost:
        stats.append(Stat("If nobody acts", money.rough(listing.yearly_cost), "more a year"))
    return Stats(stats)


def charted(listing: Listing) -> list[Incident]:
    return listing.having("news", "explained")[:CHARTED]


def details(listing: Listing, resources: Mapping[int, str]) -> Section:
    scope, listed = listing.scope, listing.having("news", "explained")
    if not listed:
        note = " of note" if listing.incidents else ""
        return Section(
            [Text(f"No incident{note} was raised {words.since(scope)}.", "absent"), *show.background(listing)]
        )
    cards: list[list[Block]] = []
    for position, incident in enumerate(charted(listing)):
        parts = [show.details(incident, scope, with_amount=True)]
        if position in resources:
            parts.append(f"Most of it comes from {resources[position]}")
        if incident.also:
            parts.append(f"It also shows in {words.listed([show.MEASURES[one.signal] for one in incident.also])}")
        parts.append(f"It was raised on {words.day(incident.detected_on)}, with the id {incident.id}")
        cards.append([chart(incident, scope), Text(" ".join(map(words.sentence, parts)), "absent")])
    blocks: list[Block] = [Columns(cards)]
    if len(listed) > CHARTED:
        blocks.append(Text(f"incidents.csv lists {len(listed) - CHARTED:,} smaller ones too."))
    method = "The blue band is the usual range. To mark an incident as explained, list its id under verdicts."
    return Section([*blocks, *show.background(listing), Text(method, "method")])


def chart(incident: Incident, scope: Scope) -> Chart:
    trace, title = incident.trace, show.what_happened(incident, scope)
    frame = trace.frame().dropna(subset="actual")
    if incident.kind != "new" and (frame.actual == 0).mean() >= 0.5:  # A series that rests on most days.
        frame = frame[(frame.actual != 0) | (frame.expected > 0)]
    if incident.signal == "duration":
        frame[["actual", "expected"]] /= 60
    during = frame.dropna(subset="expected")
    band = pd.DataFrame(
        {"day": during.day, "low": during.expected / trace.spread, "high": during.expected * trace.spread}
    )
    # The band runs from half a day before to half a day after, so that a single day shows.
    first, last, half_day = band.head(1), band.tail(1), pd.Timedelta(hours=12)
    band = pd.concat([first.assign(day=first.day - half_day), band, last.assign(day=last.day + half_day)])
    axis = alt.Axis(format="~s", tickCount=4, title="Minutes" if incident.signal == "duration" else "Rows")
    if "cost" in incident.signal:
        axis = charts.money_axis(Money.of(scope))

    def draw(width: int) -> Any:
        x, y = charts.time_axis(frame.day, width), alt.Y("actual:Q", axis=axis)
        area = charts.plot(band).mark_area(color=charts.SKY, opacity=0.45, stroke=charts.SKY)
        line = charts.plot(frame[["day", "actual"]]).mark_line(color=charts.INK, strokeWidth=1.3)
        start = charts.plot(during[["day", "actual"]].head(1)).mark_circle(color=charts.ORANGE, size=60, opacity=1)
        area = area.encode(x=x, y=alt.Y("low:Q", axis=axis), y2=alt.Y2("high:Q"))
        return alt.layer(area, line.encode(x=x, y=y), start.encode(x=x, y=y)).properties(height=120)

    return Chart(title, f"Daily {show.MEASURES[incident.signal]} with its expected band. {title}.", draw, half=True)


def statistics(counts: Counts, scope: Scope) -> Section:
    title, delay = show.counts_title(counts.by_month), counts.median_days_to_detect
    if not counts.by_month.incidents.sum():
        return Section([Text(words.sentence(title), "lead")])
    when = "on the day it began" if delay < 1 else f"{words.count(round(delay), 'day')} after it began"
    blocks: list[Block] = [Text(f"{title}. The typical one was raised {when}.", "lead")]
    blocks.append(show.counts_table(counts.by_month, scope))
    for by, frame in counts.tallies.items():
        if len(frame) < 2:
            continue
        fields = [
            text_field(f"By {by}", "group"),
            number_field("Incidents", "incidents", words.number),
            number_field("Days to detect", "median_days_to_detect", words.number),
            number_field("Excess to date", "excess_cost", Money.of(scope).rough),
        ]
        blocks.append(table_of(frame, fields, most=12, summed=["incidents", "excess_cost"]))
    table = pd.concat(counts.tallies, names=["by"]).reset_index("by")
    return Section([*blocks, Text(show.METHOD, "method")], tables={"incident_tallies": table})
