"""Work that autoscaling hid: a job did more, took more machines, and so still finished in time."""

from dataclasses import dataclass
from datetime import date, timedelta

import numpy as np
import pandas as pd

TYPICAL_RUNS = 14
LOOKBACK_DAYS = 120
LEAST_NODE_GROWTH = 1.25
LEAST_WORK_GROWTH = 1.5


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

    @property
    def unscaled(self) -> RunShape:
        """Today's work on yesterday's machines, taking work to divide evenly among them."""
        after = self.after
        return RunShape(
            self.before.nodes,
            after.node_hours,
            after.node_hours / self.before.nodes,
            after.starts,
            after.cost,
        )


def find_hidden_work(runs: pd.DataFrame, as_of: date, timezone: str) -> list[HiddenWork]:
    """`runs` are in time order. The most added work comes first."""
    recent = runs[(runs.status == "success") & (runs.nodes > 0) & (runs.hours > 0)]
    recent = recent[recent.happened_at >= pd.Timestamp(as_of - timedelta(LOOKBACK_DAYS))]
    found = [_hidden_work(str(name), own, timezone) for name, own in recent.groupby("pipeline")]
    cases = [case for case in found if case]
    return sorted(cases, key=lambda case: case.before.node_hours - case.after.node_hours)


def _hidden_work(pipeline: str, runs: pd.DataFrame, timezone: str) -> HiddenWork | None:
    nodes = runs.nodes.to_numpy()
    if len(nodes) < 2 or nodes[-1] < nodes.min() * LEAST_NODE_GROWTH:
        return None
    # The split that best separates few nodes from many.
    logs = np.log(nodes) - np.log(nodes).mean()
    sizes = np.arange(1, len(nodes))
    split = int(np.argmin(logs.cumsum()[:-1] / np.sqrt(sizes * (len(nodes) - sizes)))) + 1
    before, after = _shape(runs.iloc[:split], timezone), _shape(runs.iloc[split:], timezone)
    is_lasting = len(nodes) - split >= 3 or nodes[-1] > nodes[:split].max() * LEAST_NODE_GROWTH
    grew = after.nodes >= before.nodes * LEAST_NODE_GROWTH
    if not (is_lasting and grew and after.node_hours >= before.node_hours * LEAST_WORK_GROWTH):
        return None
    return HiddenWork(pipeline, runs.happened_at.iloc[split].date(), before, after)


def _shape(runs: pd.DataFrame, timezone: str) -> RunShape:
    runs = runs.tail(TYPICAL_RUNS)
    started = runs.started_at.dt.tz_localize("UTC").dt.tz_convert(timezone).dt.tz_localize(None)
    starts = (started - started.dt.normalize()).quantile(0.5, interpolation="lower")
    cost = None if runs.cost.isna().all() else float(runs.cost.median())
    return RunShape(runs.nodes.median(), runs.node_hours.median(), runs.hours.median(), starts.to_pytimedelta(), cost)
