"""How much room each pipeline has before its deadline, and when that runs out."""

import calendar
from dataclasses import dataclass, replace
from datetime import date, datetime

import numpy as np
import pandas as pd

from meterbook.analysis.erosion import Outlook, forecast
from meterbook.analysis.nights import LOW_SLACK_MINUTES, deadline_of, lacks_times, nights, slack_limit
from meterbook.model.deadlines import Deadline
from meterbook.model.parameters import Parameters
from meterbook.model.periods import Period

DOWN_NIGHTS = 2
RECENT_DAYS = 7
COMPARED_WEEKS = 8
CLEAR_GAP = 3  # times the usual scatter of a night
LEAST_GAP = 0.1  # of the slack; a smaller gap is not worth forecasting from a seventh of the runs


@dataclass(frozen=True)
class Margin:
    """One pipeline's margin. `outlook` is None where no run has succeeded lately, so nothing is known of today.

    Where one `weekday` is clearly the tightest, `nights` and `outlook` are that weekday's alone,
    and `ordinary` is the outlook of all nights.
    `down_since` is the first of the latest nights, where several in a row have had no successful run.
    """

    pipeline: str
    owner: str | None
    deadline: Deadline
    consequence: str | None
    nights: pd.DataFrame
    outlook: Outlook | None
    due: int
    met: int
    tight_minutes: float = LOW_SLACK_MINUTES
    down_since: date | None = None
    weekday: str | None = None
    ordinary: Outlook | None = None

    @property
    def current(self) -> Outlook | None:
        """The outlook, unless the pipeline is down: its old slack says nothing of today."""
        return None if self.down_since else self.outlook

    @property
    def breach_date(self) -> date | None:
        return self.outlook.breach_date if self.outlook else None

    @property
    def breach_chance(self) -> float:
        """The chance that the margin runs out within a year, for ranking. One that has no forecast ranks last."""
        return (self.outlook.chance_365_days or 0) if self.outlook else 0

    @property
    def is_tight(self) -> bool:
        return self.outlook is not None and self.outlook.margin_minutes < self.tight_minutes

    @property
    def urgency(self) -> tuple[date, float, float]:
        if self.down_since:
            return date.min, -1, 0
        if self.outlook is None:
            return (date.min if self.due else date.max), 0, float("inf")
        return self.breach_date or date.max, -round(self.breach_chance, 1), self.outlook.margin_minutes


def margins(
    runs: pd.DataFrame, parameters: Parameters, period: Period, as_of: date, known_until: datetime | None = None
) -> list[Margin]:
    """Every pipeline that has a deadline, the first to breach first.

    `as_of` is the last day with data, and `known_until` the moment (UTC) at which it ends: by default, with the runs.
    """
    if as_of < period.first_day or lacks_times(runs, parameters.timezone):
        return []
    known_until = known_until or max(runs.happened_at.max(), runs.finished_at.max())
    watched = Period(period.previous.first_day, as_of)
    found = []
    for name, own in runs.groupby("pipeline"):
        pipeline = parameters.pipeline(str(name))
        if not (deadline := deadline_of(str(name), parameters)):
            continue
        history = nights(own, deadline, parameters, watched)
        # A deadline that is still to come can be met, but not missed. A period that ends on a failure keeps it.
        settled = ["met", "failed"] if as_of == period.last_day else ["met"]
        history = history[(history.due_at <= known_until) | history.outcome.isin(settled)]
        lately = history.outcome[history.day >= pd.Timestamp(watched.first_day)]
        # One absence, as of a quarterly job, is a miss.
        is_retired = not pipeline.deadline and (lately == "absent").all() and len(lately) != 1
        if history.empty or is_retired:
            continue
        recent = history[history.day >= pd.Timestamp(period.first_day)]
        # A period that has only just begun, or in which nothing was due, leaves the forecast standing.
        since = min(pd.Timestamp(period.first_day), pd.Timestamp(as_of) - pd.Timedelta(days=RECENT_DAYS))
        has_succeeded = history.margin_minutes[history.day >= min(since, history.day.iloc[-1])].notna().any()
        outlook = outlook_of(history, as_of) if has_succeeded else None
        teams = own.team.dropna()
        owner = teams.iloc[-1] if len(teams) else None
        met = int((recent.outcome == "met").sum())
        tight = slack_limit(own, deadline, LOW_SLACK_MINUTES)
        whole = Margin(str(name), owner, deadline, pipeline.consequence, history, outlook, len(recent), met, tight)
        found.append(_at_its_tightest(replace(whole, down_since=_down_since(history)), as_of))
    return sorted(found, key=lambda margin: margin.urgency)


def _down_since(history: pd.DataFrame) -> date | None:
    is_down = history.margin_minutes.isna().to_numpy()
    streak = int(is_down[::-1].cumprod().sum())
    return history.day.iloc[-streak].date() if streak >= DOWN_NIGHTS else None


def _at_its_tightest(whole: Margin, as_of: date) -> Margin:
    """The margin of the tightest weekday, unless that of all nights is more urgent: they show a change sooner."""
    if not whole.outlook or whole.down_since or (weekday := _tightest_weekday(whole.nights)) is None:
        return whole
    history = whole.nights[whole.nights.day.dt.day_of_week == weekday]
    outlook = outlook_of(history, as_of)
    if outlook.status == "too little history":
        return whole
    late = max(outlook.late_night_chance or 0, whole.outlook.late_night_chance or 0)
    outlook, ordinary = (replace(each, late_night_chance=late) for each in (outlook, whole.outlook))
    own = replace(whole, nights=history, outlook=outlook, weekday=calendar.day_name[weekday], ordinary=ordinary)
    is_late_every_day = whole.outlook.status == "already breaching"
    return whole if is_late_every_day or whole.urgency < own.urgency else own


def _tightest_weekday(history: pd.DataFrame) -> int | None:
    """The weekday with the least slack, if it lay clearly below its week's median in three recent weeks of four."""
    days = history.day.to_numpy("datetime64[D]")
    weeks_ago = (days[-1] - days).astype(int) // 7
    is_recent = weeks_ago < COMPARED_WEEKS
    slack = np.full((COMPARED_WEEKS, 7), np.nan)
    slack[weeks_ago[is_recent], history.day.dt.day_of_week[is_recent]] = history.margin_minutes[is_recent]
    slack = slack[np.isfinite(slack).sum(axis=1) > 1]
    if 2 * len(slack) < COMPARED_WEEKS:
        return None
    gap = np.nanmedian(slack, axis=1, keepdims=True) - slack
    weekdays = np.flatnonzero(2 * np.isfinite(gap).sum(axis=0) >= COMPARED_WEEKS)
    if not len(weekdays):
        return None
    gap = gap[:, weekdays]
    habit = np.nanmedian(gap, axis=0)
    own = gap[:, habit.argmax()]
    least = max(CLEAR_GAP * np.nanmedian(np.abs(gap - habit)), LEAST_GAP * np.nanmedian(np.abs(slack)))
    return int(weekdays[habit.argmax()]) if np.nanquantile(own, 0.25) > least else None


def outlook_of(history: pd.DataFrame, as_of: date) -> Outlook:
    finished = history[history.margin_minutes.notna()]
    windows = finished.window_minutes.dropna()
    return forecast(
        finished.day.to_numpy("datetime64[D]"),
        finished.margin_minutes.to_numpy(),
        as_of,
        window_minutes=float(windows.quantile(0.75)) if len(windows) else None,
    )
