"""Which margins are findings, and what took each: steps and drift, a later start or a longer run, and which task."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from typing import Literal

import pandas as pd

from meterbook.analysis.erosion import Outlook, Step
from meterbook.analysis.margin import Margin, outlook_of
from meterbook.model.periods import Period
from meterbook.model.watching import Change

URGENT_DAYS = 183
SMALL_CHANCE = 0.1  # of a breach within a year; only a smaller one is an all-clear
NOTABLE_CHANCE = 0.25
LIKELY_CHANCE = 0.5
SIDE_NIGHTS = 14
NOTE_DAYS = 7
LEAST_TASK_SHARE = 0.4
EARLIER_PERIODS = 5
DETAILED_PIPELINES = 6


@dataclass(frozen=True)
class Trouble:
    """What makes a margin a finding."""

    kind: Literal["no success", "down", "breaching", "eroding", "unsteady", "tight", "missed"]
    needs_decision: bool = True
    is_urgent: bool = True


@dataclass(frozen=True)
class ExplainedStep:
    """A lasting change in margin, in minutes. `by_start` is None where runs state no start."""

    day: date
    minutes: float
    by_start: float | None
    task: str | None
    notes: tuple[str, ...]


@dataclass(frozen=True)
class Erosion:
    """What took a margin. The steps and the drift sum to `minutes`, and so do the start and the duration.

    `forecasts` are those at the end of earlier periods, oldest first, and None unless it is looked at in detail.
    """

    margin: Margin
    steps: list[ExplainedStep]
    drift: float
    by_start: float | None
    forecasts: dict[Period, Outlook] | None = None

    @property
    def minutes(self) -> float:
        return self.drift + sum(step.minutes for step in self.steps)


def trouble_of(margin: Margin, as_of: date) -> Trouble | None:
    if margin.outlook is None:
        return Trouble("no success") if margin.due else None
    if margin.down_since:
        return Trouble("down")
    if margin.outlook.status == "already breaching":
        return Trouble("breaching")
    if margin.breach_date:
        return Trouble("eroding", is_urgent=(margin.breach_date - as_of).days <= URGENT_DAYS)
    is_likely = margin.breach_chance >= LIKELY_CHANCE
    is_urgent = (margin.outlook.chance_90_days or 0) >= LIKELY_CHANCE
    if margin.is_tight:
        return Trouble("tight", is_likely, is_urgent)
    if margin.met < margin.due:
        return Trouble("missed", is_likely, is_urgent)
    return Trouble("unsteady", is_likely, is_urgent) if is_at_risk(margin) else None


def is_at_risk(margin: Margin) -> bool:
    is_down = margin.down_since or (margin.outlook is None and margin.due)
    return bool(is_down or margin.breach_date or margin.breach_chance >= NOTABLE_CHANCE)


def with_trend(margins: Sequence[Margin]) -> list[Margin]:
    return [margin for margin in margins if margin.outlook and len(margin.outlook.typical) > 1]


def erosions(
    margins: Sequence[Margin], tasks: Mapping[str, pd.DataFrame], changes: Sequence[Change], period: Period
) -> list[Erosion]:
    """The erosion of each margin that has a trend. Those at risk, or else the first, are looked at in detail."""
    found = [_erosion(margin, tasks.get(margin.pipeline), changes) for margin in with_trend(margins)]
    notable = [n for n, one in enumerate(found) if is_at_risk(one.margin) or one.margin.is_tight or one.steps]
    detailed = notable[:DETAILED_PIPELINES] or [0]
    return [
        replace(one, forecasts=_earlier_forecasts(one.margin, period)) if n in detailed else one
        for n, one in enumerate(found)
    ]


def _erosion(margin: Margin, tasks: pd.DataFrame | None, changes: Sequence[Change]) -> Erosion:
    assert margin.outlook
    nights, found = margin.nights.dropna(subset="margin_minutes"), margin.outlook.steps
    edges = [nights.day.iloc[0], *(pd.Timestamp(step.day) for step in found), pd.Timestamp.max]
    own_changes = [c for c in changes if not c.pipeline or c.pipeline.lower() == margin.pipeline.lower()]
    steps = []
    for step, opens, at, closes in zip(found, edges, edges[1:], edges[2:], strict=False):
        before = nights[(nights.day >= opens) & (nights.day < at)].tail(SIDE_NIGHTS)
        after = nights[(nights.day >= at) & (nights.day < closes)].head(SIDE_NIGHTS)
        notes = tuple(change.note for change in own_changes if abs((change.date - step.day).days) <= NOTE_DAYS)
        task = None if tasks is None else _task_behind(step, tasks, before, after)
        steps.append(ExplainedStep(step.day, step.minutes, _start_shift(before, after), task, notes))
    by_start = _start_shift(nights.head(SIDE_NIGHTS), nights.tail(SIDE_NIGHTS))
    return Erosion(margin, steps, margin.outlook.drift_minutes, by_start)


def _start_shift(before: pd.DataFrame, after: pd.DataFrame) -> float | None:
    shift = after.window_minutes[after.has_start].median() - before.window_minutes[before.has_start].median()
    return None if pd.isna(shift) else float(shift)


def _task_behind(step: Step, tasks: pd.DataFrame, before: pd.DataFrame, after: pd.DataFrame) -> str | None:
    """The task whose typical time moved most, if that is a fair part of the step. It may be new."""
    typical = []
    for nights in (before, after):
        until_finish = nights.finished_at.to_numpy() - tasks.finished_at.to_numpy()[:, None]
        is_that_night = (until_finish >= pd.Timedelta(minutes=-1)) & (until_finish <= pd.Timedelta(hours=20))
        rows = tasks[is_that_night.any(axis=1)]
        if rows.empty:
            return None
        times = rows.groupby("task").minutes.agg(["median", "size"])
        typical.append(times["median"][2 * times["size"] >= times["size"].max()])
    share = typical[0].sub(typical[1], fill_value=0) / step.minutes
    return str(share.idxmax()) if share.max() >= LEAST_TASK_SHARE else None


def _earlier_forecasts(margin: Margin, period: Period) -> dict[Period, Outlook]:
    found = {}
    for _ in range(EARLIER_PERIODS):
        period = period.previous
        history = margin.nights[margin.nights.day <= pd.Timestamp(period.last_day)]
        if history.margin_minutes[history.day >= pd.Timestamp(period.first_day)].notna().any():
            found[period] = outlook_of(history, period.last_day)
    return dict(reversed(found.items()))
