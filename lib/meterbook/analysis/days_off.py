"""The working days on which a job or a table rests, such as public holidays."""

from collections.abc import Sequence
from datetime import date

import numpy as np
import pandas as pd

YEAR_DAYS = 366
# Something that works at more weekends than this keeps no holidays.
WEEKEND_SHARE = 0.1
# Something that skips more working days than this is unreliable, and its gaps foretell nothing.
MOST_RESTED_SHARE = 0.1
# A longer gap is an outage.
LONGEST_REST = np.timedelta64(12, "D")
# Good Friday, Easter Monday, Ascension, Whit Monday and Corpus Christi.
DAYS_AFTER_EASTER = (-2, 1, 39, 50, 60)
NO_DAYS = np.array([], "datetime64[D]")


def days_off(local: np.ndarray, named: Sequence[date]) -> np.ndarray:
    """The days off, up to a year ahead, of what came at these local moments.

    They are the `named` days, unless it worked on most of those, and those on which it rested in every earlier year.
    """
    came = np.unique(local[~np.isnat(local)].astype("datetime64[D]"))
    if not len(came) or (~np.is_busday(came[-60:])).mean() > WEEKEND_SHARE:
        return NO_DAYS
    days = pd.DatetimeIndex(np.arange(came[0], came[-1] + YEAR_DAYS))
    is_past, has_come = days <= came[-1], days.isin(came)
    has_worked = pd.Series(has_come, days)[is_past].groupby(days.day_of_week[is_past]).mean()
    was_due = is_past & days.day_of_week.isin(has_worked.index[has_worked > 0.5])
    is_named = days.isin(pd.DatetimeIndex(named))
    is_off = is_named & (2 * (is_named & has_come).sum() <= (is_named & was_due).sum())
    if (was_due & ~has_come).sum() <= MOST_RESTED_SHARE * was_due.sum():
        gap = np.append(np.diff(came), 0)[np.searchsorted(came, days.to_numpy("datetime64[D]"), "right") - 1]
        has_rested = was_due & ~has_come & (gap <= LONGEST_REST)
        years = pd.DataFrame({"due": was_due, "rested": has_rested}).astype(int)
        # A day such as the last Monday in May takes two years to tell from a date.
        for anniversary, least_years in (
            (_date_or_feast(days), 1),
            ([days.month, days.day_of_week, (days.day - 1) // 7], 2),
            ([days.month, days.day_of_week, (days.days_in_month - days.day) // 7], 2),
        ):
            earlier = years.groupby(anniversary).cumsum() - years
            is_off |= ((earlier.rested >= least_years) & (earlier.rested == earlier.due)).to_numpy()
    return days[is_off & ~has_come].to_numpy("datetime64[D]")


def _date_or_feast(days: pd.DatetimeIndex) -> np.ndarray:
    """A number for each day that comes back every year: its distance from Easter on a feast, else its date as MMDD."""
    easters = pd.date_range(f"{days[0].year}", f"{days[-1].year + 1}", freq=pd.offsets.Easter())
    after_easter = (days - easters[days.year - days[0].year]).days
    return np.where(after_easter.isin(DAYS_AFTER_EASTER), after_easter, 100 * days.month + days.day)
