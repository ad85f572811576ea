"""Hidden work, in words and a chart."""

import pandas as pd

from meterbook.display import words
from meterbook.display.blocks import (
    Block,
    Column,
    Section,
    Table,
    Text,
    words_column,
)
from meterbook.display.words import Money
from meterbook.model.deadlines import Deadline
from meterbook.model.findings import Finding
from meterbook.model.scope import Scope
from meterbook.questions.hidden_work.compute import HiddenWork, RunShape

SHOWN_JOBS = 3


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
        ["Cost of a run", *(Money.of(scope).exact(shape.cost) for shape in shapes)],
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
