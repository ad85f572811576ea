"""When a job or a table is next due, learnt from when it came before. Moments are in UTC, and in order."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from itertools import count, product, takewhile
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from meterbook.analysis.days_off import NO_DAYS, days_off
from meterbook.model.periods import DAYS_PER_MONTH

DAY = np.timedelta64(1, "D")
HOUR = np.timedelta64(1, "h")
MINUTE = np.timedelta64(1, "m")
WEEK = 7 * DAY
WORKING_DAYS = np.arange(7) < 5
LEAST_TIMES = 3
# Until it has come this often, every second or third day can look like some weekdays.
YOUNG_TIMES = 14
REMEMBERED_TIMES = 30
REMEMBERED_WEEKS = 8
# A gap this close to a whole number of months may be one.
MONTH_TOLERANCE_DAYS = 4.6
GRACE = 30 * MINUTE
# Times of day that move by more than this from one day to the next follow no clock.
LOOSEST_CLOCK = 2 * HOUR
PUNCTUAL_SHARE = 0.8
# A run this far from the time of day of those around it was not started by their clock.
OFF_THE_CLOCK = 3 * HOUR
# A scheduler may keep another clock than the report does. These change on the dates that most others do.
CHANGING_ZONES = ("Europe/London", "America/New_York", "Australia/Sydney")


@dataclass(frozen=True)
class Due:
    """When the next one is expected, how long after the last that is, and when it is missing beyond doubt.

    Unless it `has_timetable`, these are guesses from its longest gaps: it can be overdue, but not known to be on time.
    """

    at: datetime
    wait: timedelta
    overdue_at: datetime
    has_timetable: bool


def to_local(utc: ArrayLike, timezone: str) -> np.ndarray:
    return pd.DatetimeIndex(utc, tz="UTC").tz_convert(timezone).tz_localize(None).to_numpy()


def next_due(moments: np.ndarray, timezone: str, holidays: Sequence[date] = ()) -> Due | None:
    """What follows the moments, or None where they are too few to tell."""
    moments = np.unique(moments.astype("datetime64[s]"))
    if len(moments) < LEAST_TIMES:
        return None
    off = days_off(to_local(moments, timezone), holidays)
    moments = moments[min(np.searchsorted(moments, moments[-1] - 4 * WEEK), max(len(moments) - 60, 0)) :]
    is_stray = strays(moments)
    if is_stray.any() and (due := _next_after(moments[~is_stray], timezone, off)):
        # An extra run leaves the timetable as it was. One that comes after a missed run may be the new timetable.
        stand_ins = moments >= np.datetime64(due.at)
        return _next_after(moments[~is_stray | stand_ins], timezone, off) if stand_ins.any() else due
    return _next_after(moments, timezone, off)


def strays(moments: np.ndarray) -> np.ndarray:
    """Which came far from the time of day that those around them keep, such as reruns."""
    if len(moments) <= LEAST_TIMES + 1 or is_frequent(moments):
        return np.zeros(len(moments), bool)
    edge = np.full(7, "NaT", moments.dtype)
    padded = np.concatenate([edge, moments, edge])
    apart = np.delete(np.lib.stride_tricks.sliding_window_view(padded, 15), 7, axis=1) - moments[:, None]
    is_alike = clock_distance(apart) <= OFF_THE_CLOCK
    # Two days running at a new time are a schedule that moved.
    has_moved = (is_alike & (abs(apart) > 16 * HOUR))[:, 6:8].any(1)
    is_stray = (is_alike.sum(1) < 0.3 * (~np.isnat(apart)).sum(1)) & ~has_moved
    return is_stray & (is_alike.sum() > 0.5 * (~np.isnat(apart)).sum())


def clock_distance(apart: np.ndarray) -> np.ndarray:
    """How far apart the times of day are of moments that lie so far apart."""
    with np.errstate(invalid="ignore"):
        return abs((apart + 12 * HOUR) % DAY - 12 * HOUR)


def _next_after(moments: np.ndarray, timezone: str, off: np.ndarray) -> Due | None:
    local = _without_rests(moments + _offset(moments[-1], timezone), off)
    found = _next_within_days(local, timezone) if is_frequent(local) else _next_by_calendar(local)
    if not found and len(moments) == LEAST_TIMES:
        return None
    wait, grace = found or _next_by_gaps(local)
    if (day := (local[-1] + wait).astype("datetime64[D]")) in off:
        # What comes every week waits for its next weekday, and what is rarer for the next working day.
        weekdays = _due_weekdays(np.unique(local.astype("datetime64[D]")))
        wait += np.busday_offset(day, 0, "forward", weekdays if weekdays.any() else WORKING_DAYS, off) - day
    last, at = moments[-1].item(), (moments[-1] + wait).item()
    # Until a week has shown how its scheduler took a change of the clocks, it may come an hour later.
    if wait > HOUR and _clocks_changed(moments[-1] - WEEK, moments[-1] + wait, timezone):
        grace += HOUR
    return Due(at, at - last, at + grace.astype("timedelta64[s]").item(), bool(found) or _is_steady(local))


def _without_rests(local: np.ndarray, off: np.ndarray) -> np.ndarray:
    """The moments as if it had worked on its past days off, so that two in a row do not look like a new timetable."""
    for day in off[(off > local[0]) & (off < local[-1])]:
        days = local.astype("datetime64[D]")
        if day - 2 * WEEK in days:
            local = np.union1d(local, local[days == day - WEEK] + WEEK)
    return local


def is_frequent(moments: np.ndarray) -> bool:
    """Whether it lately comes several times a day."""
    gaps = np.diff(moments[-REMEMBERED_TIMES:])
    return len(gaps) >= LEAST_TIMES and bool((gaps < 16 * HOUR).mean() > 0.4)


def usual_clock(local: np.ndarray) -> np.timedelta64:
    """The median time of day, cut where the moments are scarcest so that midnight splits nothing."""
    minutes = (local - local.astype("datetime64[D]")) / MINUTE
    centre = np.angle(np.exp(2j * np.pi * minutes / 1440).sum()) * 1440 / (2 * np.pi)
    return round(centre + np.median((minutes - centre + 720) % 1440 - 720)) % 1440 * MINUTE


def weekday(days: np.ndarray) -> np.ndarray:
    return (days.astype("datetime64[D]").astype(int) + 3) % 7


def missed_days(came: np.ndarray, first: np.datetime64, last: np.datetime64, off: np.ndarray = NO_DAYS) -> np.ndarray:
    """The days from `first` to `last` on which it was due and did not come. It was not due on those that were `off`.

    A day is excused where the days after it keep a timetable that lacks it: the schedule had moved.
    """
    missed: list[np.datetime64] = []
    came = _without_rests(came, off) if len(came) else came
    ends = np.append(came[1:], last + DAY)[: len(came)]
    for n in np.flatnonzero((ends - came > DAY) & (ends > first)):
        before, after = came[: n + 1], came[n + 1 :]
        known = before if n >= LEAST_TIMES else came
        if n < YOUNG_TIMES and _step(came[:YOUNG_TIMES]):
            known = came[:YOUNG_TIMES]
        due = list(takewhile(ends[n].__gt__, _coming_days(known, came[n])))
        missed += [day for day in due if not _has_moved(day, before, after)]
    days = np.array(missed, "datetime64[D]")
    return np.setdiff1d(days[(days >= first) & (days <= last)], off)


def _has_moved(day: np.datetime64, before: np.ndarray, after: np.ndarray) -> bool:
    if len(after) < 2:
        return False
    if _months_apart(before):
        return bool(after[0] - day < 27 * DAY and abs(_day_of_month(after[1]) - _day_of_month(day)) > 3 * DAY)
    step = _step(before)
    if _dated_days(before, day - DAY, step or WEEK) is not None:
        return bool(after[-1] - day > 8 * WEEK and _day_of_month(day) not in _day_of_month(after))
    if step:
        return bool(after[0] - day < step and (after[1] - day) % step)
    soon = after[after <= after[0] + 3 * WEEK]
    return bool(soon[-1] - soon[0] >= WEEK and weekday(np.array(day)) not in weekday(soon))


def _coming_days(came: np.ndarray, last: np.datetime64) -> Iterator[np.datetime64]:
    """The days after `last` on which it is due. There are none where it keeps no calendar."""
    if len(came) < LEAST_TIMES:
        return iter(())
    if months := _months_apart(came):
        # A run in a month between those that are due is an extra.
        phases = came.astype("datetime64[M]").astype(int) % months
        came = came[phases == np.bincount(phases[-7:]).argmax()]
        regular = came[np.append(True, np.diff(came) > 20 * DAY) | _repeats_date(came)]
        return filter(last.__lt__, _monthly_days(regular[-6:], min(last, regular[-1]), months))
    step = _step(came)
    if (dated := _dated_days(came, last, step or WEEK)) is not None:
        return iter(dated)
    if step:
        # An extra run does not restart the count.
        in_step = came[(np.isin(came - step, came) | np.isin(came - 2 * step, came)) & (came <= last)]
        start = in_step[-1] if len(in_step) and last - in_step[-1] < step else last
        return (start + n * step for n in count(1))
    is_due = _due_weekdays(came)
    if not is_due.any():
        return iter(())
    return (np.busday_offset(last + DAY, n, "forward", is_due) for n in count())


def _repeats_date(days: np.ndarray) -> np.ndarray:
    """Which days have the date of one in the month before."""
    return np.isin((days.astype("datetime64[M]") - 1).astype("datetime64[D]") + _day_of_month(days), days)


def _dated_days(came: np.ndarray, last: np.datetime64, period: np.timedelta64) -> np.ndarray | None:
    """The next year's days of a job that keeps dates, such as the 1st and 15th, better than it keeps the period."""
    span = np.arange(max(came[0], came[-1] - 26 * WEEK), came[-1] + DAY)
    has_come = np.isin(span, came)
    if len(span) < 8 * 7 or has_come.mean() > 0.6:
        return None
    days = np.append(span, last + np.arange(1, 367) * DAY)
    dates, is_end = _day_of_month(days).astype(int), _day_of_month(days + DAY).astype(int) == 0
    known = slice(len(span))
    is_due = (np.bincount(dates[known], has_come, 31) > np.bincount(dates[known], minlength=31) * 0.6)[dates]
    short_ends = has_come[(is_end & (dates < 30))[known]]
    if len(short_ends) and short_ends.mean() > 0.6:
        is_due |= is_end
    lag = period // DAY
    # One odd day breaks a period twice: when it comes, and a period later.
    errors, period_errors = (is_due[known] != has_come).sum(), (has_come[lag:] != has_come[:-lag]).sum() / 2
    if errors >= period_errors or errors > (1 - PUNCTUAL_SHARE) * has_come.sum():
        return None
    return days[len(span) :][is_due[len(span) :]]


def _step(days: np.ndarray) -> np.timedelta64 | None:
    """The gap of a job that comes every so many days, such as weekly or fortnightly."""
    gaps = np.diff(days[-8:])
    step = np.sort(gaps)[(len(gaps) - 1) // 2] if len(gaps) else DAY
    # Monday, Wednesday and Friday are mostly two days apart too, but every second day visits all weekdays.
    is_weekly_pattern = step < WEEK and len(set(weekday(days[-YOUNG_TIMES:]))) < 6
    return step if step > DAY and not is_weekly_pattern and (gaps == step).mean() > 0.6 else None


def _due_weekdays(days: np.ndarray) -> np.ndarray:
    """For each weekday, whether it came on most of the latest ones, and on one of the last two."""
    days = days[-7 * REMEMBERED_WEEKS :]
    # The whole weeks of an outage say nothing of weekdays, so they are cut out.
    gaps = np.diff(days).astype(int)
    if len(gaps) and np.median(gaps) > 7:
        return np.zeros(7, bool)
    ages = np.append(0, np.cumsum((gaps[::-1] - 1) % 7 + 1))
    span = min(ages[-1] + 1, 7 * REMEMBERED_WEEKS)
    came = np.zeros((REMEMBERED_WEEKS, 7), bool)
    came.flat[ages[ages < span]] = True
    lived = np.bincount(np.arange(span) % 7, minlength=7)
    is_due = (came.sum(0) > lived / 2) & came[:2].any(0) | came[:3].all(0)
    places = (weekday(days[-1]) - np.arange(7)) % 7
    # In its first week it is due on the days to come, and at the weekend if it has come at one.
    is_expected = (lived[places] == 0) & (WORKING_DAYS | (weekday(days) >= 5).any())
    return is_due[places] | is_expected


def _months_apart(days: np.ndarray) -> int:
    """The months between the runs of a job that keeps the calendar, such as 3 for a quarterly one. Otherwise 0."""
    gaps = np.diff(days[-7:]).astype(int)
    if len(gaps) < 2:
        return 0
    # What counts days or weeks slides through the month.
    is_sliding = (gaps == 28).all() or (not np.ptp(gaps) and np.ptp(_day_of_month(days[-7:])) > 3 * DAY)
    months = round(np.median(gaps) / DAYS_PER_MONTH)
    fits = abs(gaps - months * DAYS_PER_MONTH) <= MONTH_TOLERANCE_DAYS
    return months if fits.mean() > 0.6 and not is_sliding else 0


def _day_of_month(day: np.ndarray | np.datetime64) -> np.ndarray:
    return np.asarray(day - day.astype("datetime64[M]"))


def _monthly_days(came: np.ndarray, last: np.datetime64, months_apart: int) -> Iterator[np.datetime64]:
    """In each month that is due, the latest day that a rule gives which fits the months before.

    A rule counts from the month's start or end, and may move on to a working day or to one weekday, or back.
    """
    months = came.astype("datetime64[M]")
    masks = [np.ones(7, bool), WORKING_DAYS, np.arange(7) == weekday(came[-1])]
    rules = []
    for from_end in (0, 1):
        offsets = came - (months + from_end).astype("datetime64[D]")
        for mask in masks:
            for roll, way in (("forward", -1), ("backward", 1)):
                tried = offsets[-1] + way * np.arange(7) * DAY
                anchors = (came - offsets)[:, None] + tried
                fits = (np.busday_offset(anchors, 0, roll, mask) == came[:, None]).sum(0)  # type: ignore[call-overload]
                rules += [(fit, from_end, offset, roll, mask) for fit, offset in zip(fits, tried, strict=True)]
    most = max(rule[0] for rule in rules)
    for month in count(last.astype("datetime64[M]").astype(int) + months_apart, months_apart):
        starts = np.array([month, month + 1], "datetime64[M]").astype("datetime64[D]")
        if most < len(came) - 1:
            yield starts[0] + min((came - months).max(), starts[1] - starts[0] - DAY)
            continue
        yield max(
            np.busday_offset(min(starts[from_end] + offset, starts[1] - DAY), 0, roll, mask)  # type: ignore[call-overload]
            for fit, from_end, offset, roll, mask in rules
            if fit == most
        )


def _next_by_calendar(local: np.ndarray) -> tuple[np.timedelta64, np.timedelta64] | None:
    """The wait and the grace of what comes on some days, at about one time of day."""
    days, firsts = np.unique((local - usual_clock(local[-7:]) + 12 * HOUR).astype("datetime64[D]"), return_index=True)
    clocks = (local[firsts] - days)[-REMEMBERED_TIMES:]
    if (day := next(_coming_days(days, days[-1]), None)) is None:
        return None
    wander = np.median(np.abs(np.diff(clocks)))
    if wander > LOOSEST_CLOCK:
        return None
    return day + clocks[-LEAST_TIMES:].max() - local[-1], GRACE + 3 * wander


def _next_within_days(local: np.ndarray, timezone: str) -> tuple[np.timedelta64, np.timedelta64] | None:
    """The wait and the grace of what comes several times a day: what followed this time of day on earlier days."""
    gaps = np.diff(local)
    near = min(np.quantile(gaps[-REMEMBERED_TIMES:], 0.25) / 4, GRACE)

    def twins(moments: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        places = np.minimum(np.searchsorted(local, moments + near, "right") - 1, len(gaps) - 1)
        return places, abs(local[places] - moments) <= near

    lately = local[-REMEMBERED_TIMES:]
    if (twins(lately - DAY)[1] | twins(lately - WEEK)[1]).mean() < PUNCTUAL_SHARE:
        return None
    waits = []
    # Earlier weeks know of weekends, and earlier days of a schedule that has just moved.
    shifts = (0, -1, 1) if _clocks_changed(local[-1], local[-1] - 2 * WEEK, timezone) else (0,)
    for lag, shift in product((WEEK, DAY), shifts):
        places, is_twin = twins(local[-1] + shift * HOUR - lag * np.arange(1, 4))
        seen = np.sort(gaps[places[is_twin]])
        seen = seen[seen <= lag]
        waits += [seen[(len(seen) - 1) // 2]] if len(seen) else []
    if not waits:
        return None
    wait = max(*waits, gaps[-LEAST_TIMES:].min())
    return wait, min(GRACE, wait) + near


def _next_by_gaps(local: np.ndarray) -> tuple[np.timedelta64, np.timedelta64]:
    """The wait and the grace of what follows no clock: its longest gap but one, and more the more its gaps vary."""
    gaps = np.sort(np.diff(local))
    wait = gaps[-2] if len(gaps) > 7 else gaps[-1]
    return wait, max(wait / 4, min(GRACE, wait), (wait - np.median(gaps)) / 2)


def _is_steady(local: np.ndarray) -> bool:
    """Whether it keeps one interval, such as five hours, though no time of day."""
    gaps = np.diff(local[-REMEMBERED_TIMES:])
    usual = np.median(gaps)
    return bool((abs(gaps - usual) <= min(usual / 4, LOOSEST_CLOCK)).mean() >= PUNCTUAL_SHARE)


def _clocks_changed(one: np.datetime64, other: np.datetime64, timezone: str) -> bool:
    return any(_offset(one, zone) != _offset(other, zone) for zone in (timezone, *CHANGING_ZONES))


def _offset(moment: np.datetime64, timezone: str) -> np.timedelta64:
    seconds = int(moment.astype("datetime64[s]").astype(int))
    return np.timedelta64(datetime.fromtimestamp(seconds, ZoneInfo(timezone)).utcoffset(), "s")
