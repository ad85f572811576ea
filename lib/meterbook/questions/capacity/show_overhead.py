"""What autoscaling really costs: slots billed but not used, and work that it hid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import altair as alt
import pandas as pd

from meterbook.analysis.nights import to_local
from meterbook.display import charts, words
from meterbook.display.blocks import (
    Block,
    Chart,
    Column,
    Columns,
    Scope,
    Section,
    Stat,
    Stats,
    Table,
    Text,
    number_field,
    table_of,
    text_field,
    words_column,
)
from meterbook.model.deadlines import Deadline
from meterbook.model.findings import Finding
from meterbook.questions.hidden_work.compute import HiddenWork, RunShape

SHOWN_JOBS = 3
CAUSES = ("Rounding up to 50 slots", "The one-minute hold", "Idle baseline")


@dataclass(frozen=True)
class Overhead:
    """Slot-hours. `modelled` is set where `billed` was recorded. `causes` are rounding, hold and idle baseline."""

    used: float
    billed: float
    modelled: float | None
    causes: Sequence[float]
    recorded_seconds: int
    hourly: pd.DataFrame
    baseline: int
    is_approximate: bool


def overhead_section(
    result: Overhead, scope: Scope, price: float | None, is_list: bool, senders: pd.DataFrame | None
) -> Section:
    used, billed, ratio = result.used, result.billed, result.billed / result.used - 1
    subject = "BigQuery billed" if result.modelled else "By the autoscaler's rule, BigQuery bills"
    headline = f"{subject} {ratio:,.1%} more slot time than the recorded jobs used"
    if abs(ratio) < 0.0005:
        headline = f"{subject} only the slot time that jobs used"
    elif ratio < 0:
        headline = f"{subject} {-ratio:.1%} less slot time than jobs used; the rest was borrowed or free"
    hours = result.recorded_seconds / 3600
    recorded = words.duration(hours) if hours < 48 else words.count(round(hours / 24), "day")
    source = f"recorded; our model is {result.modelled / billed - 1:+.1%} off" if result.modelled else "modelled"
    stats = [
        Stat("Slot-hours used", f"{used:,.1f}" if used >= 1 else words.number(used), f"in {recorded} of records"),
        Stat("Slot-hours billed", f"{billed:,.1f}" if billed >= 1 else words.number(billed), source),
    ]
    if price is not None and billed > used:
        basis = f"in that time, at {'the list' if is_list else 'your'} price of {scope.money.price(price)}"
        stats.append(Stat("Paid for unused slots", scope.money.exact((billed - used) * price), basis))
    method = "Approximate, from JOBS alone. " * result.is_approximate + (
        "Modelled second by second: slots come in steps of 50, and each rise is held for a minute. "
        f"{f'The baseline is {result.baseline:,} slots' if result.baseline else 'A baseline of 0 is assumed'}. "
        "This is part of the bill, not an addition to it."
    )
    blocks: list[Block] = [Text(words.sentence(headline), "lead"), Stats(stats)]
    if len(result.hourly) > 2:
        blocks.append(_overhead_chart(result, scope))
    tables = {"slot_overhead": pd.DataFrame({"cause": CAUSES, "slot_hours": result.causes})}
    if senders is not None:
        causes = [text_field("Unused slot-hours", "cause"), number_field("", "slot_hours", words.number)]
        fields = [
            text_field("Caused by, in the main reservation", "sender"),
            number_field("Used", "used", words.number),
            number_field("Unused", "unused", words.number),
        ]
        blocks.append(
            Columns([[table_of(tables["slot_overhead"], causes, 3, ["slot_hours"])], [table_of(senders, fields, 6)]])
        )
        tables["overhead_senders"] = senders
    summary = {"used_slot_hours": used, "billed_slot_hours": billed, "overhead": ratio}
    return Section(
        [*blocks, Text(method, "method")],
        {"autoscale": summary},
        tables,
        [Finding("autoscale", "BigQuery slots", headline)],
    )


def _overhead_chart(result: Overhead, scope: Scope) -> Chart:
    causes = dict(zip(CAUSES, result.causes, strict=True))
    cause, gap = max(causes, key=lambda name: causes[name]), sum(causes.values())
    title = f"{cause} makes up {words.percent(causes[cause] / gap)} of the gap" if gap > 0 else "No slot went unused"
    hourly = result.hourly.assign(day=to_local(result.hourly.hour.to_numpy(), scope.timezone))
    if len(hourly) > 24 * 7:
        hourly = hourly.groupby(hourly.day.dt.normalize())[["used", "billed"]].mean().reset_index()
    frame = hourly.rename(columns={"used": "Used", "billed": "Billed"}).melt("day", ["Billed", "Used"], "slots", "mean")

    def draw(width: int) -> Any:
        return (
            charts.plot(frame)
            .mark_area(interpolate="step-after")
            .encode(
                x=charts.time_axis(frame.day, width),
                y=alt.Y("mean:Q", stack=None, title="Mean slots", axis=alt.Axis(tickCount=4)),
                color=charts.colours("slots", ["Billed", "Used"], [charts.AMBER, charts.BLUE], width),
            )
            .properties(height=160)
        )

    return Chart(title, f"Slots billed and used over time ({scope.timezone}). {title}.", draw)


def hidden_work_section(cases: list[HiddenWork], scope: Scope, deadlines: dict[str, Deadline], basis: str) -> Section:
    if not cases:
        return Section([Text("No job took on more machines to absorb more work.")])
    blocks: list[Block] = []
    findings = []
    for case in cases:
        before, after, unscaled = case.before, case.after, case.unscaled
        headline = (
            f"Autoscaling hid {words.times(after.node_hours / before.node_hours)} the work in {case.pipeline}: on its "
            f"old {words.number(before.nodes)} machines it would end at {_ends(unscaled)}, not {_ends(after)}"
        )
        findings.append(Finding("hidden_work", case.pipeline, headline, since=case.since))
        if len(findings) <= SHOWN_JOBS:
            blocks += [Text(words.sentence(headline), "lead"), _shapes(case, scope)]
            if late := _lateness(case, deadlines.get(case.pipeline)):
                blocks.append(Text(late))
    if len(cases) > SHOWN_JOBS:
        blocks.append(Text(f"hidden_work.csv lists {len(cases) - SHOWN_JOBS:,} more."))
    method = f"Typical runs before and after the change, taking work to divide evenly among machines. {basis}"
    rows = [
        (
            case.pipeline,
            case.since,
            stage,
            shape.nodes,
            shape.hours,
            shape.node_hours,
            _ends(shape),
            shape.cost,
        )
        for case in cases
        for stage, shape in (("before", case.before), ("after", case.after), ("unscaled", case.unscaled))
    ]
    columns = ["pipeline", "since", "stage", "nodes", "hours", "node_hours", "ends", "cost"]
    table = pd.DataFrame(rows, columns=columns)
    return Section([*blocks, Text(method, "method")], tables={"hidden_work": table}, findings=findings)


def _ends(shape: RunShape) -> str:
    return words.clock(shape.ends) + (f" (after {words.duration(shape.hours)})" if shape.hours >= 24 else "")


def _shapes(case: HiddenWork, scope: Scope) -> Table:
    stages = {
        "Before": case.before,
        f"Since {words.short_day(case.since, year=False)}": case.after,
        "Without autoscaling": case.unscaled,
    }
    shapes = list(stages.values())
    rows = [
        ["Work, node-hours", *(words.number(shape.node_hours) for shape in shapes)],
        ["Machines", *(words.number(shape.nodes) for shape in shapes)],
        ["Duration", *(words.duration(shape.hours) for shape in shapes)],
        ["Ends at", *(words.clock(shape.ends) for shape in shapes)],
        ["Cost of a run", *(scope.money.exact(shape.cost) for shape in shapes)],
    ]
    return Table([words_column(""), *map(Column, stages)], rows)


def _lateness(case: HiddenWork, deadline: Deadline | None) -> str | None:
    if deadline is None:
        return None
    starts_minutes = case.after.starts.total_seconds() / 60
    window_hours = (deadline.minutes if deadline.relative else (deadline.minutes - starts_minutes) % 1440) / 60
    if not case.after.hours <= window_hours < case.unscaled.hours:
        return None
    return (
        "The extra machines added no cost of their own. They removed the warning: without them the job would "
        f"have missed its deadline by {words.duration(case.unscaled.hours - window_hours)} on the first run."
    )
