"""On which days a series spends at all: its launch, its timetable, and the silences that break it."""

from dataclasses import dataclass

import numpy as np

from meterbook.analysis.detector.calendars import MONTH, QUARTER, Calendars

RECORD_DAYS = 190  # how long a calendar's hits and misses are remembered
SETTLING_DAYS = 14  # a newcomer that stops within this time was a one-off
SURELY_NEW_DAYS = 35  # longer than any monthly job waits
MAYBE_NEW_DAYS = 7
CONFIRMING_RUNS = 3


@dataclass(frozen=True)
class Timetables:
    """By [series, day]: what the calendar that has fitted best so far says of the day."""

    calendar: np.ndarray
    likely: np.ndarray  # it predicts a run, and has seldom been wrong
    due: np.ndarray  # and its record is long enough to call a missing run an incident


@dataclass(frozen=True)
class Silence:
    started: int
    detected: int
    ended: int | None
    share: np.ndarray  # for each day, the chance that a healthy series would have run


def timetables(values: np.ndarray, calendars: Calendars) -> Timetables:
    """Let each calendar predict that a day does what its twin did, and follow the one that errs least."""
    series, days = values.shape
    spent = np.zeros((days + 1, series), dtype=bool)  # the spare last row answers for absent twins
    idle = spent.copy()
    spent[:-1] = values.T > 0
    begun = np.logical_or.accumulate(spent[:-1])
    idle[:-1] = values.T == 0
    age = _trailing(begun)
    never = np.int16(RECORD_DAYS * 8)
    best, best_against = np.full((days, series), never), np.full((days, series), never)
    chosen, kept, broken = (np.zeros((days, series), dtype=np.int16) for _ in range(3))
    for calendar in np.flatnonzero(calendars.period <= QUARTER).tolist():
        twin, older = calendars.twins[:, 0, calendar], calendars.twins[:, 1, calendar]
        promised = spent[twin] | (spent[older] & ~idle[twin])
        hits, misses = _trailing(promised & spent[:-1]), _trailing(promised & idle[:-1])
        errors = misses + _trailing(~promised & spent[:-1])
        better = promised & (errors < best)
        for target, source in ((best, errors), (kept, hits), (broken, misses), (chosen, np.int16(calendar))):
            np.copyto(target, source, where=better)
        # A calendar that has never been right has no say, and a tie leaves the day in doubt.
        np.minimum(best_against, errors, out=best_against, where=~promised & (hits > 0))
    likely = (best < best_against) & (broken <= 1) & (kept >= 1 + 2 * broken) & (best <= 2 * kept + 1)
    period = calendars.period[chosen]
    due = likely & (kept >= np.where(period < 7, 6, 2) * (1 + broken)) & (age >= 7)
    return Timetables(chosen.T, likely.T, due.T)


def _trailing(flags: np.ndarray) -> np.ndarray:
    """How many of the RECORD_DAYS before each day are flagged."""
    total = np.zeros(flags.shape, dtype=np.int16)
    np.cumsum(flags[:-1], axis=0, dtype=np.int16, out=total[1:])
    total[RECORD_DAYS:] -= total[:-RECORD_DAYS].copy()
    return total


def launch(row: np.ndarray) -> tuple[int, int] | None:
    """The days on which a series that began idle first spent, and on which that was sure to be new."""
    first = int((row > 0).argmax())
    waited = np.count_nonzero(row[:first] == 0)
    if waited >= SURELY_NEW_DAYS:
        return first, first
    if waited >= MAYBE_NEW_DAYS:
        # A weekly or monthly job also starts after a wait, but it does not then run daily.
        days = first + np.flatnonzero(~np.isnan(row[first:]))[:CONFIRMING_RUNS]
        if len(days) == CONFIRMING_RUNS and (row[days] > 0).all():
            return first, int(days[-1])
    return None


def silences(
    row: np.ndarray, due: np.ndarray, chosen: np.ndarray, calendars: Calendars, is_new: bool
) -> list[Silence]:
    """The stops of one series that miss a due run, or far outlast its usual pauses."""
    runs = np.flatnonzero(row > 0)
    following = np.append(runs[1:], len(row))
    idle_before = np.concatenate([[0], np.cumsum(row == 0)])
    pauses = idle_before[following] - idle_before[runs]
    missed = np.flatnonzero(due & (row == 0))
    stopped, first_miss = np.unique(np.searchsorted(runs, missed) - 1, return_index=True)
    first_missed = dict(zip(stopped.tolist(), missed[first_miss].tolist(), strict=True))
    overlong = pauses > 2 * np.maximum.accumulate(np.append(0, pauses[:-1])) + 2
    overlong[:8] = False

    found = []
    for run in sorted({*first_missed, *np.flatnonzero(overlong).tolist()}):
        last, resumed = int(runs[run]), int(following[run])
        if is_new and last - runs[0] < SETTLING_DAYS:
            continue
        started, detected, share = first_missed.get(run, last + 1), resumed, None
        if run in first_missed and not _monthly_pause(row, started, chosen[started], calendars):
            share = _projected(row, started, resumed, chosen[started], calendars)
            absent = started + np.flatnonzero((share > 0) & (row[started:resumed] == 0))
            allowed = int(_keeps_office_hours(row, started, calendars))
            if len(absent) > allowed:
                detected = int(absent[allowed])
        if detected == resumed and overlong[run]:
            patience = max(2 * int(pauses[:run].max()) + 2, 6)
            idle = last + np.flatnonzero(row[last:resumed] == 0)
            if len(idle) > patience:
                started, detected = max(started, int(idle[0])), int(idle[patience])
                recent = row[max(runs[0], last - 90) : last + 1]
                usual = np.count_nonzero(recent > 0) / np.count_nonzero(recent >= 0)
                share = np.full(resumed - started, usual)
        if share is not None and detected < resumed:
            share = share * (row[started:resumed] == 0)
            ended = None if resumed == len(row) else started + int(np.flatnonzero(share)[-1])
            found.append(
                Silence(started, detected, ended, share[: None if ended is None else ended + 1 - started])
            )
    return found


def _projected(
    row: np.ndarray, started: int, resumed: int, calendar: int, calendars: Calendars
) -> np.ndarray:
    """The runs that the timetable called for during a silence."""
    due = [*(row[:started] > 0).tolist(), True]
    for twin in calendars.twins[started + 1 : resumed, 0, calendar].tolist():
        due.append(twin >= 0 and due[twin])
    return np.array(due[started:], dtype=float)


def _monthly_pause(row: np.ndarray, day: int, calendar: int, calendars: Calendars) -> bool:
    """Whether a frequent spender also rested on this day of the last two months, as under a free tier."""
    if calendars.period[calendar] > 7:
        return False
    twins = calendars.twins[day, :2][:, calendars.period == MONTH]
    if calendars.period[calendar] > 1:
        earlier = calendars.twins[twins, 0, calendar]
        twins = np.where((earlier >= 0) & (row[earlier] > 0), twins, -1)
    return bool(((twins > (row > 0).argmax()) & (row[twins] == 0)).all(axis=0).any())


def _keeps_office_hours(row: np.ndarray, day: int, calendars: Calendars) -> bool:
    """A job that runs on all working days and no others takes holidays too, so one miss says little."""
    days = slice(max(day - 14, 0), day)
    ran, weekend = row[days] > 0, calendars.weekend[days]
    return not ran[weekend].any() and np.count_nonzero(ran) >= 8
