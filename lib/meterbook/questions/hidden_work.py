"""Where did autoscaling hide work? A job did more, took more machines, and so still finished in time."""

from dataclasses import dataclass, replace
from datetime import date, timedelta

import numpy as np
import pandas as pd

from meterbook.analysis.nights import deadline_of
from meterbook.analysis.timetable import to_local
from meterbook.dataset.dataset import Dataset, once
from meterbook.display import basis, words
from meterbook.display.blocks import Block, Column, Section, Table, Text, absent, words_column
from meterbook.display.words import Money
from meterbook.model.deadlines import Deadline
from meterbook.model.findings import Finding
from meterbook.model.parameters import Parameters
from meterbook.model.scope import Scope

TYPICAL_RUNS = 14
LOOKBACK_DAYS = 120
LEAST_NODE_GROWTH = 1.25
LEAST_WORK_GROWTH = 1.5
SHOWN_JOBS = 3


@dataclass(frozen=True)
class RunShape:
    """A typical run. `starts` is the local time after midnight."""

    nodes: float
    node_hours: float
    hours: float
    starts: timedelta
    cost: float | None

    @property
    def ends(self) -> timedelta:
        return self.starts + timedelta(hours=self.hours)


@dataclass(frozen=True)
class HiddenWork:
    pipeline: str
    since: date
    before: RunShape
    after: RunShape
    deadline: Deadline | None

    @property
    def unscaled(self) -> RunShape:
        """Today's work on yesterday's machines, taking work to divide evenly among them."""
        return replace(self.after, nodes=self.before.nodes, hours=self.after.node_hours / self.before.nodes)

    @property
    def hours_late_unscaled(self) -> float | None:
        """How late it would be on yesterday's machines, where only today's keep it on time."""
        if not (deadline := self.deadline):
            return None
        starts_minutes = self.after.starts.total_seconds() / 60
        window_hours = (deadline.minutes if deadline.relative else (deadline.minutes - starts_minutes) % 1440) / 60
        return self.unscaled.hours - window_hours if self.after.hours <= window_hours < self.unscaled.hours else None


@once
def section(data: Dataset) -> Section:
    """Jobs that absorbed more work by taking more machines."""
    runs, period = data.runs, data.scope.period
    if not runs.empty:
        runs = runs[runs.nodes.notna() & (runs.happened_at < pd.Timestamp(period.next_day))]
    if runs.empty or runs.happened_at.max() < pd.Timestamp(period.first_day):
        return absent("No node counts. To see work that autoscaling hid, add runs with started_at and nodes.")
    if not (cases := find_hidden_work(runs, data.runs_as_of, data.parameters)):
        return Section([Text("No job took on more machines to absorb more work.")])
    return _show(cases, data.scope, basis.run_costs(data.trust))


def find_hidden_work(runs: pd.DataFrame, as_of: date, parameters: Parameters) -> list[HiddenWork]:
    """The findings, the most added work first. `runs` are in time order."""
    recent = runs[(runs.status == "success") & (runs.nodes > 0) & (runs.hours > 0)]
    recent = recent[recent.happened_at >= pd.Timestamp(as_of - timedelta(LOOKBACK_DAYS))]
    found = [_hidden_work(str(name), own, parameters) for name, own in recent.groupby("pipeline")]
    return sorted(filter(None, found), key=lambda case: case.before.node_hours - case.after.node_hours)


def _hidden_work(pipeline: str, runs: pd.DataFrame, parameters: Parameters) -> HiddenWork | None:
    nodes = runs.nodes.to_numpy()
    if len(nodes) < 2 or nodes[-1] < nodes.min() * LEAST_NODE_GROWTH:
        return None
    # The split that best separates few nodes from many.
    logs = np.log(nodes) - np.log(nodes).mean()
    sizes = np.arange(1, len(nodes))
    split = int(np.argmin(logs.cumsum()[:-1] / np.sqrt(sizes * (len(nodes) - sizes)))) + 1
    before, after = _shape(runs.iloc[:split], parameters.timezone), _shape(runs.iloc[split:], parameters.timezone)
    is_lasting = len(nodes) - split >= 3 or nodes[-1] > nodes[:split].max() * LEAST_NODE_GROWTH
    grew = after.nodes >= before.nodes * LEAST_NODE_GROWTH
    if not (is_lasting and grew and after.node_hours >= before.node_hours * LEAST_WORK_GROWTH):
        return None
    return HiddenWork(pipeline, runs.happened_at.iloc[split].date(), before, after, deadline_of(pipeline, parameters))


def _shape(runs: pd.DataFrame, timezone: str) -> RunShape:
    runs = runs.tail(TYPICAL_RUNS)
    started = pd.Series(to_local(runs.started_at, timezone))
    starts = (started - started.dt.normalize()).quantile(0.5, interpolation="lower")
    cost = None if runs.cost.isna().all() else float(runs.cost.median())
    return RunShape(runs.nodes.median(), runs.node_hours.median(), runs.hours.median(), starts.to_pytimedelta(), cost)


def _show(cases: list[HiddenWork], scope: Scope, cost_basis: str) -> Section:
    blocks: list[Block] = []
    for case in cases[:SHOWN_JOBS]:
        blocks += [Text(words.sentence(_headline(case)), "lead"), _shapes(case, scope)]
        if late := case.hours_late_unscaled:
            warning = "The extra machines added no cost of their own. They removed the warning: without them the job"
            blocks.append(Text(f"{warning} would have missed its deadline by {words.duration(late)} on the first run."))
    if len(cases) > SHOWN_JOBS:
        blocks.append(Text(f"hidden_work.csv lists {len(cases) - SHOWN_JOBS:,} more."))
    method = f"Typical runs before and after the change, taking work to divide evenly among machines. {cost_basis}"
    rows = [
        (case.pipeline, case.since, stage, shape.nodes, shape.hours, shape.node_hours, _ends(shape), shape.cost)
        for case in cases
        for stage, shape in (("before", case.before), ("after", case.after), ("unscaled", case.unscaled))
    ]
    table = pd.DataFrame(rows, columns=["pipeline", "since", "stage", "nodes", "hours", "node_hours", "ends", "cost"])
    findings = [Finding("hidden_work", case.pipeline, _headline(case), since=case.since) for case in cases]
    return Section([*blocks, Text(method, "method")], tables={"hidden_work": table}, findings=findings)


def _headline(case: HiddenWork) -> str:
    before, after = case.before, case.after
    return (
        f"Autoscaling hid {words.times(after.node_hours / before.node_hours)} the work in {case.pipeline}: on its "
        f"old {words.number(before.nodes)} machines it would end at {_ends(case.unscaled)}, not {_ends(after)}"
    )


def _ends(shape: RunShape) -> str:
    return words.clock(shape.ends) + (f" (after {words.duration(shape.hours)})" if shape.hours >= 24 else "")


def _shapes(case: HiddenWork, scope: Scope) -> Table:
    stages = ["Before", f"Since {words.short_day(case.since, year=False)}", "Without autoscaling"]
    shapes = [case.before, case.after, case.unscaled]
    rows = [
        ["Work, node-hours", *(words.number(shape.node_hours) for shape in shapes)],
        ["Machines", *(words.number(shape.nodes) for shape in shapes)],
        ["Duration", *(words.duration(shape.hours) for shape in shapes)],
        ["Ends at", *(words.clock(shape.ends) for shape in shapes)],
        ["Cost of a run", *(Money.of(scope).exact(shape.cost) for shape in shapes)],
    ]
    return Table([words_column(""), *map(Column, stages)], rows)
