"""The days on which a series spends at all: its launch, its timetable, and the stops that break it."""

from dataclasses import dataclass
from itertools import pairwise
from statistics import median

import numpy as np

from meterbook.analysis.detector.calendars import MONTH, Calendars

RECORD_DAYS = 192  # how long a calendar's hits and misses are remembered; the counts fit in a byte
SETTLING_DAYS = 14  # a newcomer that stops within this time was a one-off
SURELY_NEW_DAYS = 35  # longer than any monthly job waits
DORMANT_DAYS = 100  # longer than any quarterly job waits
MAYBE_NEW_DAYS = 7
CONFIRMING_RUNS = 3
TRIAL_RUNS = 14
REST_DAYS = 5  # longer than a long weekend


@dataclass(frozen=True)
class Timetables:
    """The predictions, by [series, day], of the calendar that has fitted best so far."""

    calendar: np.ndarray
    likely: np.ndarray  # it predicts a run, and has seldom been wrong
    due: np.ndarray  # the run can be counted on, so that its absence is an incident


@dataclass(frozen=True)
class Stop:
    """Days on which a series should have run and did not."""

    started: int
    detected: int
    ended: int | None
    share: np.ndarray  # for each day, the chance that a healthy series would have run


def timetables(values: np.ndarray, calendars: Calendars) -> Timetables:
    """The timetables of these series. Each calendar predicts a day from its like days; the least wrong is followed."""
    series, days = values.shape
    spent = np.zeros((days + 1, series), dtype=bool)  # the spare last row answers for absent like days
    idle = spent.copy()
    spent[:-1] = values.T > 0
    begun = np.logical_or.accumulate(spent[:-1])
    idle[:-1] = values.T == 0
    age = _trailing_count(begun)
    best, best_against = (np.full((days, series), 255, dtype=np.uint8) for _ in range(2))
    chosen, kept, broken = (np.zeros((days, series), dtype=np.uint8) for _ in range(3))
    for calendar in range(len(calendars.period)):
        latest, older, oldest = calendars.like_days[:, :3, calendar].T
        predicted = spent[latest] | (spent[older] & ~idle[latest])
        if calendars.period[calendar] == MONTH:
            predicted |= spent[older] & spent[oldest]
        hits, misses = _trailing_count(predicted & spent[:-1]), _trailing_count(predicted & idle[:-1])
        errors = misses + _trailing_count(~predicted & spent[:-1])
        better = predicted & (errors < best)
        for target, source in ((best, errors), (kept, hits), (broken, misses), (chosen, np.uint8(calendar))):
            target ^= (target ^ source) * better  # a masked copy, without the cost of branching
        # A calendar that has never been right has no say, and a tie leaves the day in doubt.
        np.minimum(best_against, errors | (predicted | (hits == 0)) * np.uint8(255), out=best_against)

    record, lapses = kept.astype(np.int16), broken.astype(np.int16)
    likely = (best < best_against) & (best <= 2 * record + 1) & (lapses <= 1) & (record >= 1 + 2 * lapses)
    # Two runs on the same day of the month, and none besides, are unlikely to be chance.
    needed = np.where(calendars.period < 7, 6, 2).astype(np.int16)[chosen]
    needed[(calendars.period == MONTH)[chosen] & (best <= 1)] = 1
    # Among so many calendars, one may fit a few runs by luck. It will leave others unexplained.
    punctual = likely & (record >= needed * (1 + lapses)) & (record // 2 + 1 >= best) & (age >= 7)
    # One stray run does not make the next like day due.
    older, oldest = (np.take_along_axis(calendars.like_days[:, nth], chosen, axis=1) for nth in (1, 2))
    is_stray = np.take_along_axis(idle, older, axis=0) & np.take_along_axis(idle, oldest, axis=0)
    return Timetables(chosen.T, likely.T, (punctual & ~is_stray).T)


def _trailing_count(flags: np.ndarray) -> np.ndarray:
    """How many of the RECORD_DAYS before each day are flagged."""
    total = np.zeros(flags.shape, dtype=np.uint8)
    np.cumsum(flags[:-1], axis=0, dtype=np.uint8, out=total[1:])
    # The sums wrap around at 256, which leaves their differences right.
    total[RECORD_DAYS:] -= total[:-RECORD_DAYS]
    return total


def find_launches(row: np.ndarray) -> list[tuple[int, int]]:
    """The days on which an idle series began to spend, and on which that was sure to be new.

    A launch may follow trial runs, if it soon costs twice as much as all of them.
    """
    launches = []
    for last, first in pairwise([-1, *np.flatnonzero(row > 0)[: TRIAL_RUNS + 1].tolist()]):
        waited = np.count_nonzero(row[last + 1 : first] == 0) if first - last > MAYBE_NEW_DAYS else 0
        if waited >= (SURELY_NEW_DAYS if last < 0 else DORMANT_DAYS):
            launches.append((first, first))
            continue
        if waited < MAYBE_NEW_DAYS or 0 in row[first : first + CONFIRMING_RUNS].tolist():
            continue
        # A weekly or monthly job also starts after a wait, but it does not then run daily.
        days = first + np.flatnonzero(~np.isnan(row[first:]))[:SETTLING_DAYS]
        sure = np.logical_and.accumulate(row[days] > 0) & (row[days].cumsum() > 2 * np.nansum(row[:first]))
        sure[: CONFIRMING_RUNS - 1] = False
        if sure.any():
            launches.append((first, int(days[sure.argmax()])))
    return launches


def find_rests(row: np.ndarray, regular: np.ndarray) -> list[int]:
    """The last runs before each pause that is long for a series, where it keeps no timetable."""
    runs = np.flatnonzero(row > 0)
    pauses = np.add.reduceat(row == 0, runs)
    usual = median(pauses[:-1].tolist() or [0])
    kept = regular[runs] | np.append(regular[runs[1:]], False)
    return runs[(pauses >= 2 * usual + REST_DAYS) & ~kept].tolist()


def find_stops(row: np.ndarray, due: np.ndarray, chosen: np.ndarray, calendars: Calendars, is_new: bool) -> list[Stop]:
    """The stops of one series that miss a due run, or far outlast its usual pauses."""
    runs, idle = np.flatnonzero(row > 0), np.flatnonzero(row == 0)
    following = np.append(runs[1:], len(row))
    first_idle = np.searchsorted(idle, runs)
    pauses = np.append(first_idle[1:], len(idle)) - first_idle
    longest = np.maximum.accumulate(np.append(0, pauses[:-1]))
    patience = np.maximum(2 * longest + 2, 6)
    overlong = set((8 + np.flatnonzero((pauses > patience)[8:])).tolist())
    missed = idle[due[idle]][::-1]
    first_missed = dict(zip((np.searchsorted(runs, missed) - 1).tolist(), missed.tolist(), strict=True))

    found = []
    for run in sorted({*first_missed, *overlong}):
        last, resumed = int(runs[run]), int(following[run])
        if is_new and last - runs[0] < SETTLING_DAYS:
            continue
        alarms = []
        if (day := first_missed.get(run)) and not _is_monthly_pause(row, day, last, chosen[day], calendars):
            share = _due_runs(row, day, resumed, chosen[day], calendars) * (row[day:resumed] == 0)
            absent = day + np.flatnonzero(share)
            needed = 2 if _runs_on_working_days(row, day, calendars) else 1
            if len(absent) >= needed:
                alarms.append((int(absent[needed - 1]), day, share))
        if run in overlong:
            day, recent = int(idle[first_idle[run]]), row[max(runs[0], last - 90) : last + 1]
            share = (row[day:resumed] == 0) * np.count_nonzero(recent > 0) / np.count_nonzero(recent >= 0)
            alarms.append((int(idle[first_idle[run] + patience[run]]), day, share))
        if alarms:
            detected, started, share = min(alarms, key=lambda alarm: alarm[0])
            if resumed == len(row):
                found.append(Stop(started, detected, None, share))
            else:
                length = int(np.flatnonzero(share)[-1]) + 1
                found.append(Stop(started, detected, started + length - 1, share[:length]))
    return found


def _due_runs(row: np.ndarray, started: int, resumed: int, calendar: int, calendars: Calendars) -> np.ndarray:
    """The runs that the timetable called for during a stop. A run that strayed from it sets no precedent."""
    like_days = calendars.like_days[:started, :2, calendar]
    is_stray = ((like_days >= 0) & (row[like_days] == 0)).all(axis=1)
    due = [*((row[:started] > 0) & ~is_stray).tolist(), True]
    for like_day in calendars.like_days[started + 1 : resumed, 0, calendar].tolist():
        due.append(like_day >= 0 and due[like_day])
    return np.array(due[started:], dtype=float)


def _is_monthly_pause(row: np.ndarray, day: int, last_run: int, calendar: int, calendars: Calendars) -> bool:
    """Whether a frequent spender rests around this day every month, as it does under a free tier."""
    if calendars.period[calendar] > 7:
        # A long stretch of spending may begin a few days late.
        return day > last_run + 1 and last_run >= 5 and bool((row[last_run - 5 : last_run] != 0).all())
    like_days = calendars.like_days[day, :2][:, calendars.period == MONTH]
    if calendars.period[calendar] > 1:
        earlier = calendars.like_days[like_days, 0, calendar]
        like_days = np.where((earlier >= 0) & (row[earlier] > 0), like_days, -1)
    return bool(((like_days > (row > 0).argmax()) & (row[like_days] == 0)).all(axis=0).any())


def _runs_on_working_days(row: np.ndarray, day: int, calendars: Calendars) -> bool:
    """Whether a job runs on working days only. Such a job takes holidays too, so one miss says little."""
    days = slice(max(day - 14, 0), day)
    ran, weekend = row[days] > 0, calendars.weekend[days]
    return bool(not ran[weekend].any() and np.count_nonzero(ran) >= 8)
