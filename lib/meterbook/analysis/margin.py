"""How much room each pipeline has before its deadline, and when that runs out."""

from dataclasses import dataclass
from datetime import date, datetime

import pandas as pd

from meterbook.analysis.erosion import Outlook, forecast
from meterbook.analysis.nights import LOW_SLACK_MINUTES, deadline_of, lacks_times, nights, slack_limit
from meterbook.model.deadlines import Deadline
from meterbook.model.parameters import Parameters
from meterbook.model.periods import Period

DOWN_NIGHTS = 2
RECENT_DAYS = 7


@dataclass(frozen=True)
class Margin:
    """One pipeline's margin. `outlook` is None where no run has succeeded lately, so nothing is known of today."""

    pipeline: str
    owner: str | None
    deadline: Deadline
    consequence: str | None
    nights: pd.DataFrame
    outlook: Outlook | None
    due: int
    met: int
    tight_minutes: float = LOW_SLACK_MINUTES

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
    def down_since(self) -> date | None:
        """The first of the latest nights, where several in a row have had no successful run."""
        is_down = self.nights.margin_minutes.isna().to_numpy()
        streak = int(is_down[::-1].cumprod().sum())
        return self.nights.day.iloc[-streak].date() if streak >= DOWN_NIGHTS else None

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
        history = nights(own, deadline, parameters.timezone, watched, pipeline.days)
        # A deadline that is still to come can be met, but not missed. A period that ends on a failure keeps it.
        settled = ["met", "failed"] if as_of == period.last_day else ["met"]
        history = history[(history.due_at <= known_until) | history.outcome.isin(settled)]
        lately = history.outcome[history.day >= pd.Timestamp(watched.first_day)]
        is_retired = not pipeline.deadline and (lately == "absent").all()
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
        found.append(
            Margin(str(name), owner, deadline, pipeline.consequence, history, outlook, len(recent), met, tight)
        )
    return sorted(found, key=lambda margin: margin.urgency)


def outlook_of(history: pd.DataFrame, as_of: date) -> Outlook:
    finished = history[history.margin_minutes.notna()]
    windows = finished.window_minutes.dropna()
    return forecast(
        finished.day.to_numpy("datetime64[D]"),
        finished.margin_minutes.to_numpy(),
        as_of,
        window_minutes=float(windows.quantile(0.75)) if len(windows) else None,
    )
