"""Weekly changes: a cost that comes or goes on the same weekdays, as when machines are turned off at weekends."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from meterbook.analysis.detector.known import median_of_known
from meterbook.analysis.detector.precedents import ALIKE

LONGEST_DAYS = 5
WEEKS_BEFORE = 3  # in a shorter history, the jump may be a rhythm that the series always had
TIMETABLE_WEEKS = 4


@dataclass(frozen=True)
class WeeklyChange:
    """A lasting rise, or stop, on some days of each week. `ended` is the last of them, or None while it goes on."""

    started: int
    ended: int | None
    weekdays: np.ndarray  # day indexes modulo 7
    is_stop: bool = False

    def falls_on(self, days: np.ndarray) -> np.ndarray:
        return np.isin(days % 7, self.weekdays)


def weekly_rise(excess: np.ndarray, started: int, ended: int) -> WeeklyChange | None:
    """What a brief jump began, if it came back a week later. `excess` is in logs, over the usual of that time."""
    is_up = excess[ended + 1 : started + 7] > ALIKE * excess[started]
    anchor = started - int(np.cumprod(is_up[::-1]).sum())  # what began on a Sunday takes in the next Saturday
    length = ended + 1 - anchor
    if length > LONGEST_DAYS or anchor < 7 * WEEKS_BEFORE:
        return None
    weeks = np.pad(excess[anchor - 7 * WEEKS_BEFORE :], (0, (anchor - len(excess)) % 7), constant_values=np.nan)
    weeks = weeks.reshape(-1, 7)
    # The rest of the week is the yardstick, so that neither growth nor a step passes for the jump.
    rest = median_of_known(weeks[:, length:])
    rest[-1] = rest[-2] if np.isnan(rest[-1]) else rest[-1]
    rises = median_of_known(weeks[:, started - anchor : length]) - rest
    before, size, after = rises[:WEEKS_BEFORE], rises[WEEKS_BEFORE], rises[WEEKS_BEFORE + 1 :]
    if not (len(after) and ALIKE * size < after[0] < size / ALIKE and (before < size / 2).all()):
        return None
    is_over = ~(after > size / 2)
    is_over[-1] = after[-1] <= size / 2  # the last week may not be known yet
    last = ended + 7 * int(is_over.argmax()) if is_over.any() else None
    return WeeklyChange(started, last, (anchor + np.arange(length)) % 7)


def weekly_stop(row: np.ndarray, usual: np.ndarray, started: int) -> WeeklyChange | None:
    """What a brief drop began, if it came back a week later while the week's other days went on as before."""
    if started < 7 * WEEKS_BEFORE or started + 7 >= len(row):
        return None
    is_off = row < usual / 2
    before = median_of_known(row[started - 7 * WEEKS_BEFORE : started].reshape(-1, 7).T)
    week = np.arange(started, started + 7)
    was_on, is_on = before >= usual[week] / 2, row[week] >= usual[week] / 2
    is_lost = was_on & is_off[week]
    has_moved = (is_on & (before == 0)).any()
    if has_moved or not is_lost[0] or not is_on.any() or not is_off[started + 7]:
        return None
    stop = WeeklyChange(started, None, week[is_lost] % 7, is_stop=True)
    days = np.arange(started, len(row))
    days = days[stop.falls_on(days)]
    missed = np.flatnonzero(is_off[days])
    # It is over once as many of its days as a week has have run again.
    is_last = np.add.reduceat(row[days] >= usual[days] / 2, missed) >= len(stop.weekdays)
    ended = next(iter(days[missed[is_last]].tolist()), None)
    return replace(stop, ended=ended) if ended is None or ended >= started + 7 else None


def extra_runs(row: np.ndarray) -> Iterator[tuple[WeeklyChange, int]]:
    """The rises on weekdays that used to cost nothing, each with the day on which it was sure."""
    span = 7 * TIMETABLE_WEEKS
    if len(row) <= 7 * WEEKS_BEFORE:
        return
    weeks = sliding_window_view(np.r_[np.full(span, np.nan), row[:-1]], span).reshape(len(row), -1, 7)
    # By day, what the weeks before it say of its own weekday and of the six that follow.
    runs, pauses = (weeks > 0).sum(axis=1), (weeks == 0).sum(axis=1)
    is_due = runs >= np.maximum(pauses, 2)
    keeps_weekdays = np.where(is_due, pauses, runs).sum(axis=1) < is_due.sum(axis=1)
    is_first = keeps_weekdays & (runs[:, 0] == 0) & (pauses[:, 0] >= WEEKS_BEFORE) & (row > 0)
    for started in np.flatnonzero(is_first).tolist():
        rise = WeeklyChange(started, None, (started + np.flatnonzero(~is_due[started])) % 7)
        days = np.arange(started, len(row))
        extra = days[rise.falls_on(days) & (row[days] > 0)]
        # One stray run, or a job that moved to another day, is no rise.
        fuller = (day for day in extra[1:] if (row[day - 6 : day + 1] > 0).sum() > is_due[started].sum())
        if (detected := next(fuller, len(row))) > min(started + 7, len(row) - 1):
            continue
        # It is over once as many of its days as a week has have passed without a run.
        quiet = np.add.reduceat(rise.falls_on(days) & (row[days] == 0), extra - started)
        ended = next(iter(extra[(quiet >= len(rise.weekdays)) & (extra >= detected)].tolist()), None)
        yield replace(rise, ended=ended), int(detected)
        if ended is not None:
            healthy = row.copy()
            healthy[extra[extra <= ended]] = 0
            yield from (later for later in extra_runs(healthy) if later[0].started > ended)
        return
