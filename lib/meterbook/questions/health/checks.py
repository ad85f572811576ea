"""One signal of one pipeline or table, and the ways of judging that both share."""

from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, timedelta
from typing import Literal, get_args
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from meterbook.analysis.timetable import Due
from meterbook.model.watching import SIGNALS_WORST_FIRST, Signal

USUAL_RUNS = 14
LEAST_RUNS = 3
TREND_RUNS = 30
RETIRED_DAYS = 35
HOUR = pd.Timedelta(hours=1)
STALE = 36 * HOUR
NO_TIMETABLE = "keeps no timetable"

Status = Literal["alert", "muted", "unknown", "ok"]


@dataclass(frozen=True)
class Check:
    """One signal of one subject. `value` and `usual` are in the signal's unit; `when` is a day that matters to it."""

    subject: str
    signal: Signal
    status: Status
    value: float | None = None
    usual: float | None = None
    trend: tuple[float, ...] = ()
    when: date | None = None
    detail: str = ""
    owner: str | None = None
    runbook: str | None = None
    # The table was well when last seen, and its next snapshot has not come.
    is_unseen: bool = False

    @property
    def ratio(self) -> float | None:
        return self.value / self.usual if self.value is not None and self.usual else None

    @property
    def rank(self) -> tuple[int, int, float, str]:
        """A key that sorts the worst first."""
        size = -abs(np.log(self.ratio)) if self.ratio and self.ratio > 0 else 0
        if self.signal == "slack":
            size = self.value or 0
        return get_args(Status).index(self.status), SIGNALS_WORST_FIRST.index(self.signal), size, self.subject


def against_usual(subject: str, signal: Signal, values: pd.Series, limit: float) -> Check:
    """The latest value against the median of those before it."""
    trend = values.dropna().to_numpy(float)[-TREND_RUNS:]
    if not len(trend) or pd.isna(values.iloc[-1]):
        return Check(subject, signal, "unknown", trend=tuple(trend))
    if len(trend) <= LEAST_RUNS:
        return Check(subject, signal, "unknown", trend[-1], trend=tuple(trend))
    usual = float(np.median(trend[-USUAL_RUNS - 1 : -1]))
    is_usual = usual / limit <= trend[-1] <= usual * limit
    if signal in ("rows", "volume") and not trend[-1] and trend.any():
        return Check(subject, signal, "alert", 0, usual or float(np.median(trend[trend > 0])), tuple(trend))
    return Check(subject, signal, "ok" if is_usual else "alert", trend[-1], usual, tuple(trend))


def status_of(is_alert: bool, is_known: bool = True) -> Status:
    if is_alert:
        return "alert"
    return "ok" if is_known else "unknown"


def outdated(checks: list[Check]) -> list[Check]:
    """The checks without their readings: what was seen earlier says nothing of today."""
    return [replace(check, status="unknown", value=None, detail="") for check in checks]


def is_retired(silence: timedelta, due: Due | None) -> bool:
    return silence > timedelta(RETIRED_DAYS) and (due is None or silence > 3 * due.wait)


def local_time(moment: datetime, zone: str) -> datetime:
    return moment.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)).replace(tzinfo=None)
