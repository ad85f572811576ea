"""Each deadline that a pipeline had to meet, and how it fared."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from meterbook.analysis.days_off import days_off
from meterbook.analysis.timetable import (
    DAY,
    HOUR,
    MINUTE,
    OFF_THE_CLOCK,
    is_frequent,
    missed_days,
    strays,
    to_local,
    usual_clock,
    weekday,
)
from meterbook.model.deadlines import Deadline
from meterbook.model.parameters import Parameters
from meterbook.model.periods import Period

WEEKDAYS = ("mon", "tue", "wed", "thu", "fri", "sat", "sun")
# A run belongs to the usual slot that it precedes by at most this much, else to the slot before.
EARLIEST_BEFORE_SLOT = 8 * HOUR
# A job that usually starts, or finishes, this soon after its deadline is late, not a day early.
LATE_START, LATE_FINISH = 2 * HOUR, 6 * HOUR
LOW_SLACK_MINUTES = 45
# A deadline that is a duration counts as tight in this last share of it, if that is less.
LOW_SLACK_SHARE = 0.2
# A job that comes at least this often has no run of the night: any recent one serves a clock deadline.
ROLLING_GAP = 150 * MINUTE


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


def slack_limit(runs: pd.DataFrame, deadline: Deadline, most_minutes: float) -> float:
    """The minutes of slack under which a pipeline is tight. One that runs all day is always near its next run."""
    if deadline.relative:
        return min(most_minutes, LOW_SLACK_SHARE * deadline.minutes)
    return 0 if _rolling_gap(_arrivals(runs)) else most_minutes


def is_regular(runs: pd.DataFrame) -> np.ndarray:
    """Which runs the timetable brought: not the manual ones, the backfills or the attempts that were retried."""
    return (runs.trigger.to_numpy(object, na_value="scheduled") == "scheduled") & ~runs.is_retried.to_numpy(bool)


def nights(runs: pd.DataFrame, deadline: Deadline, parameters: Parameters, days: Period) -> pd.DataFrame:
    """One pipeline's deadlines up to the end of `days`, by local `day`.

    Absent runs are sought within `days`, and since the last success.
    `outcome` is met, late, failed, running or absent, and is final once `due_at` (UTC) has passed.
    `margin_minutes` is the deadline minus the successful finish, and `window_minutes` the deadline minus the start;
    each is NaN where unknown.
    """
    timezone, weekdays = parameters.timezone, parameters.pipeline(runs.pipeline.iloc[0]).days
    first, last = np.datetime64(days.first_day), np.datetime64(days.last_day)
    times = [runs[column].to_numpy("datetime64[us]") for column in ("scheduled_at", "started_at", "finished_at")]
    # A backfill or a cleared run hides how its night first went.
    redone = times[0][(runs.trigger.to_numpy(object, na_value="") == "backfill") & ~np.isnat(times[0])]
    counts = is_regular(runs)
    scheduled, started, finished = (column[counts] for column in times)
    status = runs.status.to_numpy()[counts]
    slot, serves = _slots(scheduled, started, finished, _arrivals(runs), deadline, timezone)
    day = _deadline_day(slot, deadline, timezone)
    due = slot + deadline.minutes * MINUTE if deadline.relative else _on_the_clock(day, deadline, timezone)
    margin = np.where(status == "success", (due - finished) / MINUTE, np.nan)
    # A slot is done at its first success. A day is judged by its last slot, or by its worst if each has
    # a deadline of its own. One that is still going has not failed.
    order = np.lexsort((-np.nan_to_num(margin, nan=-np.inf), slot))
    order = order[serves[order]]
    best = order[np.unique(slot[order], return_index=True)[1]]
    rank = -slot[best].astype(float)
    if deadline.relative:
        is_pending = (status[best] == "running") & (rank == rank.min(initial=0))
        rank = np.where(is_pending, np.inf, np.nan_to_num(margin[best], nan=-np.inf))
    best = best[np.lexsort((rank, day[best]))]
    best = best[np.unique(day[best], return_index=True)[1]]
    best = best[day[best] <= last]
    first = min([first, *day[best][~np.isnan(margin[best])][-1:]])
    # An evening's run serves the next morning, so the deadline that a day off lifts may be a day later.
    began = to_local(slot[best], timezone).astype("datetime64[D]")
    off = days_off(began, parameters.days_off) + (np.median(day[best] - began) if len(best) else 0)
    if weekdays and len(best):
        span, numbers = np.arange(max(first, day[best[0]]), last + DAY), [WEEKDAYS.index(name) for name in weekdays]
        absent = np.setdiff1d(span[np.isin(weekday(span), numbers)], np.append(day[best], off))
    else:
        absent, numbers = missed_days(day[best], first, last, off), list(range(7))
    absent = np.setdiff1d(absent, _deadline_day(redone, deadline, timezone))
    absent_due = _absent_due(absent, due[best], deadline, timezone)
    best = best[np.isin(weekday(day[best]), numbers)]
    every = np.concatenate([day[best], absent])
    order = np.argsort(every)

    def column(values: np.ndarray, otherwise: object) -> np.ndarray:
        return np.concatenate([values[best], np.full(len(every) - len(best), otherwise)])[order]

    outcome = np.select([margin >= 0, margin < 0, status == "running"], ["met", "late", "running"], "failed")
    columns = {
        "day": every[order],
        "due_at": column(due, absent_due),
        "outcome": column(outcome, "absent"),
        "margin_minutes": column(margin, np.nan),
        "finished_at": column(finished, np.datetime64("NaT", "us")),
        "has_start": column(~np.isnat(started), False),
        "window_minutes": column((due - np.where(np.isnat(started), scheduled, started)) / MINUTE, np.nan),
    }
    return pd.DataFrame(columns)


def _arrivals(runs: pd.DataFrame) -> np.ndarray:
    return runs.happened_at.to_numpy("datetime64[us]")[is_regular(runs) & (runs.status.to_numpy() == "success")]


def _rolling_gap(arrivals: np.ndarray) -> np.timedelta64 | None:
    """The usual time between the runs of a job that goes on for hours at short intervals."""
    gaps = np.diff(arrivals[-100:])
    return np.median(gaps) if len(gaps) > 2 and (gaps <= ROLLING_GAP).mean() > 0.7 else None


def _slots(
    scheduled: np.ndarray,
    started: np.ndarray,
    finished: np.ndarray,
    arrivals: np.ndarray,
    deadline: Deadline,
    timezone: str,
) -> tuple[np.ndarray, np.ndarray]:
    """When each run was meant to start, and whether it serves a deadline. Runs of one slot are tries at one thing."""
    serves = np.ones(len(scheduled), bool)
    gap = None if deadline.relative else _rolling_gap(arrivals)
    slot = np.where(np.isnat(scheduled), started, scheduled)
    if gap:
        slot = np.where(np.isnat(slot), finished, slot)
        took = (finished - slot)[~np.isnat(finished)]
        due = _on_the_clock(_deadline_day(slot, deadline, timezone), deadline, timezone)
        is_recent = due - slot <= 2 * gap + np.median(took)
        # A job that rests at night serves the deadline with its last run, and one that does not with a recent run.
        if 2 * len(np.unique(due[is_recent])) > len(np.unique(due)):
            serves = is_recent
        return np.where(is_recent, due - MINUTE, slot), serves
    if np.isnat(scheduled).any() and (np.isnat(slot).any() or not is_frequent(arrivals)):
        usual, is_stray = _usual_slot(started, finished, deadline, timezone)
        slot = np.where(np.isnat(scheduled), usual, scheduled)
        if (is_stray := is_stray & np.isnat(scheduled)).any():
            # A run off the clock is another try at a day that was due. On any other day it is an extra.
            day = _deadline_day(slot, deadline, timezone)
            came = np.unique(day[~is_stray])
            serves = np.isin(day, np.append(came, missed_days(came, day.min(), day.max())))
    return slot, serves


def _on_the_clock(days: np.ndarray, deadline: Deadline, timezone: str) -> np.ndarray:
    return to_utc((days + deadline.minutes * MINUTE).astype("datetime64[us]"), timezone)


def _absent_due(absent: np.ndarray, known: np.ndarray, deadline: Deadline, timezone: str) -> np.ndarray:
    """The deadlines of days without a run. A duration ends at the time of day at which it last did."""
    if deadline.relative and len(known):
        deadline = Deadline(int(usual_clock(to_local(known[-1:], timezone)) / MINUTE))
    return _on_the_clock(absent, deadline, timezone)


def _deadline_day(slot: np.ndarray, deadline: Deadline, timezone: str) -> np.ndarray:
    if deadline.relative:
        return to_local(slot + deadline.minutes * MINUTE, timezone).astype("datetime64[D]")
    return (to_local(slot, timezone) - deadline.minutes * MINUTE).astype("datetime64[D]") + DAY


def _usual_slot(
    started: np.ndarray, finished: np.ndarray, deadline: Deadline, timezone: str
) -> tuple[np.ndarray, np.ndarray]:
    """For runs that state no schedule: the occurrence of the usual time that each belongs to, and which are strays."""
    by_finish = np.isnat(started).all()
    moment = to_local(np.where(np.isnat(started), finished, started), timezone)
    is_known = ~np.isnat(moment)
    is_stray = np.zeros(len(moment), bool)
    if not is_known.any():
        return moment, is_stray
    is_stray[is_known] = strays(moment[is_known])
    usual = usual_clock(moment[is_known])
    day = (moment - usual + EARLIEST_BEFORE_SLOT).astype("datetime64[D]")
    slot = (day + usual).astype("datetime64[us]")
    # An evening's rerun repeats the last night, and does not serve the next.
    slot[is_stray & (slot - moment > OFF_THE_CLOCK)] -= DAY
    past_deadline = (usual - deadline.minutes * MINUTE) % DAY
    if deadline.relative and not by_finish:
        # A duration counts from the time of day of the runs around, which follows a move or a change of the clocks.
        shifts = np.pad((moment - slot)[is_known], 3, "reflect")
        slot[is_known] += np.sort(np.lib.stride_tricks.sliding_window_view(shifts, 7))[:, 3]
    elif not deadline.relative and past_deadline <= (LATE_FINISH if by_finish else LATE_START):
        slot -= past_deadline + MINUTE
    return to_utc(slot, timezone), is_stray
