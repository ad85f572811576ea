"""Which days a bill really covers, so that a missing day is never read as a saving."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from itertools import pairwise
from statistics import median_low

from meterbook.model.periods import Month

DAILY_SHARE = 0.6
MONTHLY_GAP_DAYS = 25


@dataclass(frozen=True)
class Feed:
    """One stream of exports: the files of one format and billing account."""

    days_with_rows: frozenset[date]
    unfinished_day: date | None = None

    @property
    def days(self) -> frozenset[date]:
        """Days that are known in full. In a sparse table, a day without rows cost nothing."""
        rows = self.days_with_rows
        if not rows:
            return rows
        first, last = min(rows), max(rows)
        gaps = [(later - earlier).days for earlier, later in pairwise(sorted(rows))]
        months = [day for month in {Month.of(day) for day in rows} for day in month.days]
        if gaps and min(gaps) >= MONTHLY_GAP_DAYS:
            return frozenset(months)
        span = {day for day in months if first <= day <= last}
        weekdays = {day.weekday() for day in rows} if len(span) >= 14 else set(range(7))
        due = {day for day in months if day.weekday() in weekdays}
        if len(rows) < DAILY_SHARE * len(due & span):
            reach = timedelta(median_low(gaps))
            return frozenset(day for day in months if first - reach < day < last + reach)
        opens = max((day for day in due if day < first), default=date.min)
        closes = min((day for day in due if day > last), default=date.max)
        return frozenset(day for day in months if opens < day < closes) - (due - rows) - {self.unfinished_day}


@dataclass(frozen=True)
class Coverage:
    """The known days of each feed."""

    days: Mapping[str, frozenset[date]]

    @property
    def known(self) -> frozenset[date]:
        return frozenset().union(*self.days.values())

    def feeds_due(self, month: Month) -> list[str]:
        """Feeds with data in this month or the one before: those that a reader expects."""
        return [feed for feed, days in self.days.items() if not days.isdisjoint(month.days + (month - 1).days)]

    def missing(self, month: Month, due_in: Month | None = None) -> dict[str, list[date]]:
        feeds = self.feeds_due(due_in or month)
        gaps = {feed: [day for day in month.days if day not in self.days[feed]] for feed in feeds}
        return {feed: days for feed, days in gaps.items() if days}

    def is_complete(self, month: Month) -> bool:
        return bool(self.feeds_due(month)) and not self.missing(month)

    def comparable(self, month: Month) -> dict[str, list[int]]:
        """For each feed, the days of the month that can be set against the month before."""
        days_of_month = {}
        whole = not self.missing(month) and not self.missing(month - 1, due_in=month)
        for feed in self.feeds_due(month):
            now, before = ({day.day for day in m.days if day in self.days[feed]} for m in (month, month - 1))
            days_of_month[feed] = list(range(1, 32)) if whole else sorted(now & before)
        return days_of_month
