"""What took a pipeline's margin: dated steps and drift, a later start or a longer run, and which task."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date

import pandas as pd

from meterbook.analysis.erosion import Step
from meterbook.analysis.margin import Margin, outlook_of
from meterbook.model.periods import Month
from meterbook.model.watching import Change

SIDE_NIGHTS = 14
NOTE_DAYS = 7
LEAST_TASK_SHARE = 0.4
EARLIER_MONTHS = 5


@dataclass(frozen=True)
class ExplainedStep:
    """Minutes are changes in margin. `by_start` is None where runs state no start."""

    day: date
    minutes: float
    by_start: float | None
    task: str | None
    notes: tuple[str, ...]

    @property
    def by_duration(self) -> float | None:
        return None if self.by_start is None else self.minutes - self.by_start


@dataclass(frozen=True)
class Erosion:
    """The steps and the drift sum to `minutes`, and so do the start and the duration."""

    steps: list[ExplainedStep]
    drift: float
    by_start: float | None

    @property
    def minutes(self) -> float:
        return self.drift + sum(step.minutes for step in self.steps)


def explain(margin: Margin, tasks: pd.DataFrame | None, changes: Sequence[Change]) -> Erosion:
    """`tasks` has task, finished_at and minutes, for this pipeline."""
    assert margin.outlook
    nights, found = margin.nights.dropna(subset="margin_minutes"), margin.outlook.steps
    edges = [nights.day.iloc[0], *(pd.Timestamp(step.day) for step in found), pd.Timestamp.max]
    steps = []
    for step, opens, at, closes in zip(found, edges, edges[1:], edges[2:], strict=False):
        before = nights[(nights.day >= opens) & (nights.day < at)].tail(SIDE_NIGHTS)
        after = nights[(nights.day >= at) & (nights.day < closes)].head(SIDE_NIGHTS)
        notes = tuple(
            change.note
            for change in changes
            if abs((change.date - step.day).days) <= NOTE_DAYS
            and (change.pipeline or margin.pipeline).lower() == margin.pipeline.lower()
        )
        task = None if tasks is None else _task_behind(step, tasks, before, after)
        steps.append(ExplainedStep(step.day, step.minutes, _start_shift(before, after), task, notes))
    return Erosion(
        steps, margin.outlook.drift_minutes, _start_shift(nights.head(SIDE_NIGHTS), nights.tail(SIDE_NIGHTS))
    )


def _start_shift(before: pd.DataFrame, after: pd.DataFrame) -> float | None:
    shift = after.window_minutes[after.has_start].median() - before.window_minutes[before.has_start].median()
    return None if pd.isna(shift) else float(shift)


def _task_behind(step: Step, tasks: pd.DataFrame, before: pd.DataFrame, after: pd.DataFrame) -> str | None:
    """The task whose typical time moved most, if that is a fair part of the step. It may be new."""
    typical = []
    for nights in (before, after):
        rows = tasks[
            tasks.finished_at.between(
                nights.finished_at.min() - pd.Timedelta(hours=20), nights.finished_at.max() + pd.Timedelta(minutes=1)
            )
        ]
        if rows.empty:
            return None
        times = rows.groupby("task").minutes.agg(["median", "size"])
        typical.append(times["median"][2 * times["size"] >= times["size"].max()])
    share = typical[0].sub(typical[1], fill_value=0) / step.minutes
    return str(share.idxmax()) if share.max() >= LEAST_TASK_SHARE else None


def earlier_forecasts(margin: Margin, month: Month) -> list[tuple[Month, str, date | None]]:
    """What the same method said at the end of each of the months before, oldest first."""
    found: list[tuple[Month, str, date | None]] = []
    for earlier in Month.between(month - EARLIER_MONTHS, month - 1):
        history = margin.nights[margin.nights.day <= pd.Timestamp(earlier.last_day)]
        if history.margin_minutes[history.day >= pd.Timestamp(earlier.first_day)].notna().any():
            outlook = outlook_of(history, earlier.last_day)
            found.append((earlier, outlook.status, outlook.breach_date))
    return found
