"""What each choice of capacity would cost, in money and in waiting."""

from collections.abc import Sequence
from typing import Any

import altair as alt
import numpy as np
import pandas as pd

from meterbook.display import charts, words
from meterbook.display.blocks import (
    Block,
    Chart,
    Section,
    Stat,
    Stats,
    Text,
    absent,
    masthead,
    number_field,
    table_of,
    text_field,
)
from meterbook.display.decisions import decisions
from meterbook.display.words import Money
from meterbook.model.capacity import Scenario
from meterbook.model.findings import Finding
from meterbook.model.scope import Scope
from meterbook.questions.capacity.compute import Advice, effect, losers
from meterbook.questions.capacity.evidence import Evidence, baseline_use
from meterbook.questions.capacity.reservations import Reservation

LABEL_PIXELS, AXIS_PIXELS = 28, 110
WITHOUT_A_MOVE = {
    "too_coarse": "No size is recommended, since that takes each job's slots by the second",
    "poor_fit": "No size is recommended, since the replay does not match the record well enough",
    "no_price": "{state}; set prices.slot_hour to compare sizes",
    "no_size": "{state}; no size that was tried brings that to {target}",
    "no_working_jobs": "No job ran in working hours, so no size can be recommended",
    "no_bytes": "{state}; add total_bytes_billed to compare on demand with slots",
    "partial": "No size is recommended, since the export may lack some of the reservation's projects",
    "overpriced": "No saving is claimed, since BigQuery charged far less than the replay of today does",
    "lends": "No cut is recommended, since other reservations can borrow this one's idle slots",
    "maybe_committed": "No saving is claimed, since the slots may be under a commitment",
    "committed": "Fewer slots would do, but that saves nothing until the commitment ends",
    "keep": "Today's capacity is enough, and no other size is much cheaper",
}


def no_slots(scope: Scope) -> Section:
    if scope.team:
        return absent("Capacity is shared among teams, so it is in the company's report.")
    return absent(f"No slot usage for {scope.period.title}. Add an export of BigQuery's JOBS_TIMELINE.")


def no_jobs(scope: Scope) -> Section:
    return absent(f"The history keeps only total slots for this {scope.period.noun}, so its jobs cannot be replayed.")


def _state(advice: Advice) -> str:
    return f"Jobs are short of slots for {words.percent(advice.today.poor_share)} of working time"


def missing_projects(reservation: Reservation, evidence: Evidence) -> str:
    """Why the jobs may not be all of a reservation's, and what would settle it."""
    name = reservation.short_name
    signs = {
        "unexplained_charges": f"BigQuery charged for far more slots than the exported jobs of {name} explain.",
        "idle_baseline": f"The exported jobs use {words.percent(baseline_use(reservation))} of the "
        f"{reservation.today.baseline:,} baseline slots of {name}, and other projects may use the rest.",
        None: f"Any other project that uses {name} could be slowed by a change, or undo its saving.",
    }
    return (
        f"{signs[evidence.gap(reservation)]} Export JOBS_TIMELINE_BY_ORGANIZATION, which holds every project, "
        "and set capacity.all_projects to true."
    )


def _way_out(advice: Advice, money: Money) -> str | None:
    """What stands in the way of a move, and what would settle it."""
    main, evidence, freed = advice.main, advice.evidence, advice.freed
    match advice.verdict:
        case "partial":
            return missing_projects(main, evidence)
        case "overpriced":
            return "If fluid scaling is already on, set capacity.fluid to true. Borrowed idle slots are not modelled."
        case "lends":
            return f"A lower baseline could slow {words.listed(evidence.borrowers(main))}, or move the cost there."
        case "maybe_committed":
            sign = "The bill shows one" if evidence.billed.has_commitment else "The exports do not rule one out"
            return (
                f"A commitment is paid until its term ends. {sign}. "
                "Look in BigQuery's CAPACITY_COMMITMENTS, and set capacity.commitment.slots, to 0 if there is none."
            )
        case "committed" if freed and freed.best and main.settings.commitment:
            ends = main.settings.commitment.ends
            return (
                f"If it is not renewed{f' on {words.day(ends, year=True)}' if ends else ''}, "
                f"“{freed.best.choice.name}” would cost {money.rough(freed.best.yearly_cost)} a year."
            )
    return None


def _size(choice: Scenario) -> str:
    if choice.baseline == choice.max_slots:
        return f"{choice.max_slots:,} fixed slots"
    scaling = "fluid scaling" if choice.fluid else "autoscaling"
    return f"{scaling} from {choice.baseline:,} to {choice.max_slots:,} slots"


def _finding(advice: Advice, money: Money) -> Finding:
    today, best, state = advice.today, advice.best, _state(advice)
    if advice.verdict != "move" or not best:
        headline = WITHOUT_A_MOVE[advice.verdict].format(state=state, target=words.percent(advice.target))
        return Finding("capacity", advice.main.name, headline, tradeoff=_way_out(advice, money))
    price = f"{money.rough(abs(advice.yearly_change))} a year {'more' if advice.yearly_change > 0 else 'less'}"
    hours = today.waiting_hours - best.waiting_hours
    headline = f"{state}; “{best.choice.name}” makes that {words.percent(best.poor_share)}, for {price}"
    if words.percent(best.poor_share) == words.percent(today.poor_share):
        headline = f"“{best.choice.name}” is enough, for {price}"
    tradeoff = f"People wait {words.number(round(abs(hours)))} hours a year {'less' if hours >= 0 else 'more'}"
    if not round(hours):
        tradeoff = "People wait no longer than today"
    if value := best.break_even(today):
        tradeoff += (
            f", which pays off if an hour of waiting costs {'over' if hours > 0 else 'under'} {money.exact(value)}"
        )
    if advice.slower_classes:
        tradeoff += f". Some {words.listed(advice.slower_classes)} jobs get slower"
    if not advice.evidence.is_whole(advice.main):
        tradeoff += ". Any project that the export lacks would add to the cost"
    if best.choice.fluid and not today.choice.fluid:
        tradeoff += ". This assumes that fluid scaling is off today"
    subject = "the on-demand jobs" if advice.main.is_on_demand else f"the {advice.main.short_name} reservation"
    return Finding(
        kind="capacity",
        subject=advice.main.name,
        headline=headline,
        monthly_cost=advice.saving(months=1),
        yearly_cost=advice.saving(months=12),
        action=f"Move {subject} to {_size(best.choice)}",
        tradeoff=tradeoff,
        is_shared=True,
    )


def _basis(advice: Advice, scope: Scope) -> str:
    """What the advice rests on."""
    choice, main, evidence, parts = advice.today.choice, advice.main, advice.evidence, []
    if advice.is_approximate:
        remedy = f"Add this {scope.period.noun}'s JOBS_TIMELINE."
        parts.append(f"Approximate: each job's slots by the second are not known. {remedy}")
    inferred = "" if main.stated_most else ", inferred from the peak; set capacity.max_slots"
    parts.append("Today is on demand." if choice.on_demand else f"Today is {_size(choice)}{inferred}.")
    parts.append(f"Replaying it reproduces {words.percent(advice.fit)} of the jobs' durations to within 25%.")
    parts.append(f"Yearly figures are scaled up from {words.count(main.record.days, 'recorded day')}.")
    if evidence.price is not None:
        whose = "the list" if evidence.is_list_price else "your"
        parts.append(f"A slot-hour is at {whose} price, {Money.of(scope).price(evidence.price)}.")
    return " ".join([*parts, "Autoscaling is taken to react at once, so its timings are a best case."])


def summary(advice: Advice, scope: Scope) -> Section:
    """The part of `monthly` on capacity."""
    found = _finding(advice, Money.of(scope))
    blocks: list[Block] = [Text(words.sentence(found.headline), "lead")]
    if found.tradeoff:
        blocks.append(Text(words.sentence(found.tradeoff)))
    return Section([*blocks, Text(_basis(advice, scope), "method")], {"busy_hour": advice.busy_hour}, findings=[found])


def opening(advice: Advice, scope: Scope) -> Section:
    found, today, aim = _finding(advice, Money.of(scope)), advice.today, words.percent(advice.target)
    title = f"{_state(advice)}; the busy hour is {advice.busy_hour:02}:00" if found.action else found.headline
    stats = [
        Stat("Today's cost", Money.of(scope).rough(today.yearly_cost), "a year"),
        Stat("People waiting", words.number(round(today.waiting_hours)), "hours a year"),
        Stat("Short of slots", words.percent(today.poor_share), f"of working time; the aim is {aim}"),
        Stat("Replay matches", words.percent(advice.fit), "of recorded durations"),
    ]
    blocks = [*masthead("Capacity report", title, scope), Stats(stats)]
    if found.action:
        blocks += decisions([found], scope)
    elif found.tradeoff:
        blocks.append(Text(found.tradeoff))
    blocks += [Text("Whether to trust it", "label"), Text(_basis(advice, scope), "absent")]
    return Section(blocks, {"title": title, "busy_hour": advice.busy_hour, "replay_fit": advice.fit}, findings=[found])


def opening_without_slots(findings: Sequence[Finding], scope: Scope) -> Section:
    """The first screen where only Snowflake can have `findings`."""
    title = findings[0].headline if findings else f"{scope.period.name}: no advice on capacity"
    blocks = masthead("Capacity report", title, scope)
    if findings:
        blocks.append(Text("The section on Snowflake, below, gives the cost at each auto-suspend setting."))
    return Section(blocks, {"title": title}, findings=findings)


def _durations(row: Any) -> str:
    text = f"{words.seconds(row.p50_seconds)} / {words.seconds(row.p95_seconds)}"
    return f"{text} ({balance})" if (balance := effect(row.faster_share, row.slower_share)) else text


def _leaders(frame: pd.DataFrame, classes: pd.DataFrame) -> str:
    """The choices with the least waiting and the least cost, and whom each slows."""
    quickest = frame.name[frame.waiting_hours.idxmin()]
    cheapest = frame.dropna(subset="yearly_cost").sort_values("yearly_cost", kind="stable").name.tolist()[:1]
    text = f"Of these choices, people wait least with “{quickest}”"
    if cheapest:
        text += ", which also costs least" if cheapest == [quickest] else f", and “{cheapest[0]}” costs least"
    text += "."
    for name in dict.fromkeys([quickest, *cheapest]):
        if slowed := losers(classes[classes.name == name]):
            text += f" “{name}” slows some {words.listed(slowed)} jobs."
    return text


def scenarios(frame: pd.DataFrame, classes: pd.DataFrame, advice: Advice, scope: Scope) -> Section:
    headline = _leaders(frame, classes)
    if advice.is_withheld:
        headline = f"{WITHOUT_A_MOVE[advice.verdict]}. The bill may not follow these figures."
    slowed = {name: ", ".join(losers(own)) for name, own in classes.groupby("name")}
    frame = frame.assign(slower_classes=frame.name.map(slowed))
    fields = [
        text_field("Choice", "name"),
        number_field("A year", "yearly_cost", Money.of(scope).rough),
        number_field("Median job", "p50_seconds", words.seconds, minor=True),
        number_field("Slowest 5%", "p95_seconds", words.seconds, minor=True),
        number_field("Hours waited", "waiting_hours", words.number),
        number_field("Break-even hour", "break_even_hour_value", Money.of(scope).exact, minor=True),
        text_field("Jobs slowed", "slower_classes", lambda names: names or "none"),
    ]
    cells = classes.assign(text=list(map(_durations, classes.itertuples())))
    wide = cells.pivot_table("text", "name", "job_class", aggfunc="first", sort=False).reset_index()
    by_class = [text_field("Choice", "name"), *(text_field(name.capitalize(), name) for name in wide.columns[1:])]
    method = (
        "Hours waited are those of people's own queries, in a year. The break-even hour is the value "
        "of an hour at which the change in waiting offsets the change in cost. "
        "A dash for cost means that the export lacks bytes, or a price is not set."
    )
    if advice.freed:
        method += " Every choice pays for the slots that are, or may be, under a commitment."
    blocks: list[Block] = [
        Text(headline, "lead"),
        table_of(frame, fields, 60),
        Text("Who gains and who loses: the median job, and the slowest 5%", "heading"),
        table_of(wide, by_class, 60),
        Text(method, "method"),
    ]
    return Section(blocks, tables={"scenarios": frame, "scenario_classes": classes})


def labelled(points: pd.DataFrame, target: float, width: int) -> pd.DataFrame:
    """The points with room for a label. Sizes that meet the aim come first, from the cheapest."""
    least_gap = np.ptp(points.yearly_cost) * LABEL_PIXELS / (width - AXIS_PIXELS)
    kept: dict[Any, float] = {}
    ranked = points.assign(misses=points.poor_share > target).sort_values(["misses", "yearly_cost"])
    for row, cost in ranked.yearly_cost.items():
        if all(abs(cost - other) >= least_gap for other in kept.values()):
            kept[row] = cost
    return points[points.index.isin(kept)]


def frontier(frame: pd.DataFrame, advice: Advice, scope: Scope) -> Section:
    target, aim = advice.target, words.percent(advice.target)
    headline = f"No size that was tried keeps poor service under {aim}."
    if advice.best:
        headline = f"“{advice.best.choice.name}” is the cheapest size that keeps poor service under {aim}."
    if advice.is_withheld:
        headline = words.sentence(WITHOUT_A_MOVE[advice.verdict])
    if advice.evidence.price is None:
        headline = "Set prices.slot_hour to compare sizes."
    blocks: list[Block] = [Text(headline, "lead")]
    points = frame.dropna(subset="yearly_cost").astype({"yearly_cost": float})
    method = (
        "Each point is a maximum of slots, with its cheapest baseline, and with fluid scaling where that costs less. "
        "Service is poor while the reservation is full and jobs have few slots each."
    )
    if len(points) > 1:
        blocks += [_frontier_chart(points, target, Money.of(scope)), Text(method, "method")]
    return Section(blocks, tables={"frontier": frame})


def _frontier_chart(points: pd.DataFrame, target: float, money: Money) -> Chart:
    points = points.assign(meets=np.where(points.poor_share <= target, "Meets the aim", "Misses it"))
    least, most = points.max_slots.iloc[[0, -1]]
    first, last = map(words.number, points.waiting_hours.iloc[[0, -1]])
    change = f"stays at {first}" if first == last else f"goes from {first} to {last}"
    title = f"From {least:,} to {most:,} slots, waiting {change} hours a year"

    def draw(width: int) -> Any:
        x = alt.X("yearly_cost:Q", axis=charts.money_axis(money), scale=alt.Scale(zero=False, padding=20))
        ticks = alt.Axis(format=",~f", tickCount=4)
        y = alt.Y("waiting_hours:Q", title="Hours waited a year", scale=alt.Scale(type="sqrt"), axis=ticks)
        base = charts.plot(points[["yearly_cost", "waiting_hours", "max_slots", "meets"]]).encode(x=x, y=y)
        colour = charts.colours("meets", ["Meets the aim", "Misses it"], [charts.BLUE, charts.ORANGE], width)
        named = charts.plot(labelled(points, target, width)[["yearly_cost", "waiting_hours", "max_slots"]])
        labels = named.mark_text(align="left", dx=6, dy=-8).encode(x=x, y=y, text=alt.Text("max_slots:Q"))
        return alt.layer(base.mark_circle(size=70, opacity=1).encode(color=colour), labels)

    return Chart(title, f"Yearly cost against waiting, for each maximum. {title}.", draw)
