"""Calendars: the ways in which days repeat. A day's like days are the earlier ones with its place in a calendar."""

import datetime
from dataclasses import dataclass

import numpy as np

LIKE_DAYS = 4
CYCLE_DAYS = (*range(1, 29), 30, 35, 42)
MONTH, QUARTER = 31, 92
SLIP_DAYS = 10  # how far from its date an invoice may come, and still be that month's


@dataclass(frozen=True)
class Calendars:
    """Every calendar that a series is tried against, over one range of days."""

    like_days: np.ndarray  # [day, nth latest, calendar]: a day index, or -1 where there is none
    period: np.ndarray  # [calendar]: the most days between like days
    fixed_cycle: np.ndarray  # [calendar]: every N days, as opposed to a place in the month or quarter
    weekend: np.ndarray  # [day]


def calendars(first_day: datetime.date, days: int) -> Calendars:
    dates = np.datetime64(first_day, "D") + np.arange(days)
    months = dates.astype("datetime64[M]")
    first, following = months.astype("datetime64[D]"), (months + 1).astype("datetime64[D]")
    since_start, until_end = (dates - first).astype(int), (following - dates).astype(int) - 1
    weekday = (dates.astype(int) + 3) % 7  # 1 January 1970 was a Thursday
    working = weekday < 5
    places = [
        since_start,
        until_end,
        np.where(working, np.busday_count(first, dates), -1),
        np.where(working, np.busday_count(dates, following), -1),
        np.where(since_start < 28, since_start // 7 * 7 + weekday, -1),  # the first Monday
        np.where(until_end < 28, until_end // 7 * 7 + weekday, -1),  # the last Friday
    ]
    month = months.astype(int)
    keys = [(cycle, np.arange(days) % cycle) for cycle in CYCLE_DAYS]
    keys += [(MONTH, place) for place in places]
    keys += [(QUARTER, np.where(place < 0, -1, place * 3 + month % 3)) for place in places]
    return Calendars(
        like_days=np.stack([_like_days(key) for _, key in keys], axis=-1),
        period=np.array([period for period, _ in keys]),
        fixed_cycle=np.arange(len(keys)) < len(CYCLE_DAYS),
        weekend=~working,
    )


def _like_days(key: np.ndarray) -> np.ndarray:
    """The latest earlier days with each day's key. A negative key has none."""
    order = np.argsort(key, kind="stable")
    same = (key[order[1:]] == key[order[:-1]]) & (key[order[1:]] >= 0)
    previous = np.full(len(key) + 1, -1)  # the spare last entry makes -1 its own predecessor
    previous[order[1:][same]] = order[:-1][same]
    chain = [previous[:-1]]
    while len(chain) < LIKE_DAYS:
        chain.append(previous[chain[-1]])
    return np.stack(chain, axis=-1)
