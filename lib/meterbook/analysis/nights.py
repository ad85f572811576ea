"""Each deadline that a pipeline had to meet, and how it fared."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from meterbook.model.deadlines import Deadline
from meterbook.model.parameters import Parameters

DAY = np.timedelta64(1, "D")
HOUR = np.timedelta64(1, "h")
MINUTE = np.timedelta64(1, "m")
WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
# A run belongs to the usual slot that it precedes by at most this much, else to the slot before.
EARLIEST_BEFORE_SLOT = 8 * HOUR
# A job that usually starts, or finishes, this soon after its deadline is late, not a day early.
LATE_START, LATE_FINISH = 2 * HOUR, 6 * HOUR
DUE_SHARE = 0.5


def to_local(utc: ArrayLike, timezone: str) -> np.ndarray:
    return pd.DatetimeIndex(utc, tz="UTC").tz_convert(timezone).tz_localize(None).to_numpy()


def to_utc(local: ArrayLike, timezone: str) -> np.ndarray:
    """Clock times in UTC. One that occurs twice is the first; one that is skipped is the moment of the change."""
    aware = pd.DatetimeIndex(local).tz_localize(timezone, ambiguous=True, nonexistent="shift_forward")
    return aware.tz_convert(None).to_numpy()


def deadline_of(pipeline: str, parameters: Parameters) -> Deadline | None:
    """A pipeline's own deadline, else the default."""
    written = parameters.pipeline(pipeline).deadline or parameters.deadline
    return Deadline.parse(written) if written else None


def lacks_times(runs: pd.DataFrame, timezone: str) -> bool:
    """Whether `finished_at` holds days alone, which would all read as midnight."""
    finished = to_local(runs.finished_at.dropna().to_numpy(), timezone)
    return bool(len(finished) and (finished == finished.astype("datetime64[D]")).all())


def weekday(days: np.ndarray) -> np.ndarray:
    return (days.astype("datetime64[D]").astype(int) + 3) % 7


def nights(
    runs: pd.DataFrame, deadline: Deadline, timezone: str, as_of: date, weekdays: Sequence[str] | None = None
) -> pd.DataFrame:
    """One pipeline's deadlines up to `as_of`, by local `day`.

    `outcome` is met, late, failed or absent. `margin_minutes` is the deadline minus the successful finish,
    and `window_minutes` the deadline minus the start; each is NaN where unknown.
    """
    runs = runs[~runs.is_retried]
    # A manual run serves no deadline. A backfill or a cleared run hides how its night first went.
    trigger = runs.trigger.fillna("scheduled").to_numpy()
    redone = runs.scheduled_at[trigger == "backfill"].dropna().to_numpy("datetime64[us]")
    runs = runs[trigger == "scheduled"]
    scheduled, started, finished = (
        runs[column].to_numpy("datetime64[us]") for column in ("scheduled_at", "started_at", "finished_at")
    )
    status = runs.status.to_numpy()
    # A job that runs many times a day has no usual time: each run is a slot of its own.
    gaps = np.diff(np.sort(finished[status == "success"]))
    is_frequent = len(gaps) > 2 and np.median(gaps) < 12 * HOUR and not np.isnat(started).any()
    inferred = started if is_frequent else _usual_slot(started, finished, deadline, timezone)
    slot = np.where(np.isnat(scheduled), inferred, scheduled)
    day = _deadline_day(slot, deadline, timezone)
    if deadline.relative:
        due = slot + deadline.minutes * MINUTE
    else:
        due = to_utc((day + deadline.minutes * MINUTE).astype("datetime64[us]"), timezone)
    margin = np.where(status == "success", (due - finished) / MINUTE, np.nan)
    # A slot is done at its first success. A day is judged by its last slot, or by its worst if each has
    # a deadline of its own.
    order = np.lexsort((-np.nan_to_num(margin, nan=-np.inf), slot))
    best = order[np.unique(slot[order], return_index=True)[1]]
    rank = np.nan_to_num(margin[best], nan=-np.inf) if deadline.relative else -slot[best].astype(float)
    best = best[np.lexsort((rank, day[best]))]
    best = best[np.unique(day[best], return_index=True)[1]]
    best = best[day[best] <= np.datetime64(as_of)]
    absent = np.setdiff1d(_absent_days(day[best], as_of, weekdays), _deadline_day(redone, deadline, timezone))
    # A run that was still going when the export was taken has not missed yet.
    best = best[(status[best] != "running") | (day[best] < np.datetime64(as_of))]
    if weekdays:
        best = best[np.isin(weekday(day[best]), [WEEKDAYS.index(name) for name in weekdays])]
    began = np.where(np.isnat(started), scheduled, started)
    columns = {
        "outcome": np.select([margin >= 0, margin < 0], ["met", "late"], "failed"),
        "margin_minutes": margin,
        "finished_at": finished,
        "has_start": ~np.isnat(started),
        "window_minutes": (due - began) / MINUTE,
    }
    ran = pd.DataFrame({name: values[best] for name, values in columns.items()}, index=day[best])
    every = ran.reindex(np.union1d(day[best], absent)).reset_index(names="day")
    return every.assign(outcome=every.outcome.fillna("absent"), has_start=every.has_start.eq(True))


def _deadline_day(slot: np.ndarray, deadline: Deadline, timezone: str) -> np.ndarray:
    if deadline.relative:
        return to_local(slot + deadline.minutes * MINUTE, timezone).astype("datetime64[D]")
    return (to_local(slot, timezone) - deadline.minutes * MINUTE).astype("datetime64[D]") + DAY


def _usual_slot(started: np.ndarray, finished: np.ndarray, deadline: Deadline, timezone: str) -> np.ndarray:
    """For runs that state no schedule: the occurrence of the pipeline's usual time that each belongs to."""
    by_finish = np.isnat(started).all()
    moment = to_local(np.where(np.isnat(started), finished, started), timezone)
    known = moment[~np.isnat(moment)]
    if not len(known):
        return moment
    usual = _usual_clock(known)
    day = (moment - usual + EARLIEST_BEFORE_SLOT).astype("datetime64[D]")
    past_deadline = (usual - deadline.minutes * MINUTE) % DAY
    if not deadline.relative and past_deadline <= (LATE_FINISH if by_finish else LATE_START):
        usual = usual - past_deadline - MINUTE
    return to_utc((day + usual).astype("datetime64[us]"), timezone)


def _usual_clock(local: np.ndarray) -> np.timedelta64:
    """The median time of day, cut where runs are scarcest so that midnight splits nothing."""
    minutes = (local - local.astype("datetime64[D]")) / MINUTE
    centre = np.angle(np.exp(2j * np.pi * minutes / 1440).sum()) * 1440 / (2 * np.pi)
    return round(centre + np.median((minutes - centre + 720) % 1440 - 720)) % 1440 * MINUTE


def _absent_days(ran: np.ndarray, as_of: date, weekdays: Sequence[str] | None) -> np.ndarray:
    """Days without a run, on the weekdays that are given or on which the pipeline usually runs."""
    if not len(ran):
        return ran
    span = np.arange(ran.min(), np.datetime64(as_of) + DAY)
    if weekdays:
        due = [WEEKDAYS.index(name) for name in weekdays]
    else:
        lived = np.bincount(weekday(span[span <= ran.max()]), minlength=7)
        due = np.flatnonzero(np.bincount(weekday(ran), minlength=7) > np.maximum(DUE_SHARE * lived, 1)).tolist()
    return np.setdiff1d(span[np.isin(weekday(span), due)], ran)
