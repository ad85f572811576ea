"""Which days a bill really covers, so that a missing day is never read as a saving."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from itertools import pairwise
from statistics import median_low

from meterbook.model.periods import Month, Period

DAILY_SHARE = 0.6
MONTHLY_GAP_DAYS = 25


@dataclass(frozen=True)
class Feed:
    """One stream of exports: the files of one format and billing account."""

    days_with_rows: frozenset[date]
    unfinished_day: date | None = None

    @property
    def is_monthly(self) -> bool:
        """Whether it has one day's rows for each month, which stand for all of that month."""
        return bool(self._gaps) and min(self._gaps) >= MONTHLY_GAP_DAYS

    @property
    def _gaps(self) -> list[int]:
        return [(later - earlier).days for earlier, later in pairwise(sorted(self.days_with_rows))]

    @property
    def days(self) -> frozenset[date]:
        """Days that are known in full. In a sparse table, a day without rows cost nothing."""
        rows = self.days_with_rows
        if not rows:
            return rows
        first, last = min(rows), max(rows)
        months = [day for month in {Month.of(day) for day in rows} for day in month.days]
        if self.is_monthly:
            return frozenset(months)
        span = {day for day in months if first <= day <= last}
        weekdays = {day.weekday() for day in rows} if len(span) >= 14 else set(range(7))
        due = {day for day in months if day.weekday() in weekdays}
        if len(rows) < DAILY_SHARE * len(due & span):
            reach = timedelta(median_low(self._gaps))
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

    def feeds_due(self, period: Period, against: Period) -> list[str]:
        """Feeds with data in either period: those that a reader expects."""
        return [feed for feed, days in self.days.items() if not days.isdisjoint(period.days + against.days)]

    def missing(self, period: Period, against: Period) -> dict[str, list[date]]:
        """The days of `period` that each expected feed lacks."""
        feeds = self.feeds_due(period, against)
        gaps = {feed: [day for day in period.days if day not in self.days[feed]] for feed in feeds}
        return {feed: days for feed, days in gaps.items() if days}

    def is_complete(self, period: Period) -> bool:
        return bool(self.feeds_due(period, period.previous)) and not self.missing(period, period.previous)

    @cached_property
    def whole_months(self) -> "Coverage":
        """The same, without the months that a feed has only in part. Tax and fees are settled by the month."""
        return Coverage({feed: _in_whole_months(days) for feed, days in self.days.items()})

    def comparable(self, period: Period, against: Period) -> dict[str, list[int]]:
        """For each feed, the days that both periods have, counted from 0. Whole periods are compared whole."""
        is_whole = not self.missing(period, against) and not self.missing(against, period)
        found = {}
        for feed in self.feeds_due(period, against):
            now, before = ({n for n, day in enumerate(p.days) if day in self.days[feed]} for p in (period, against))
            found[feed] = sorted(now | before if is_whole else now & before)
        return found


def _in_whole_months(days: frozenset[date]) -> frozenset[date]:
    months = {Month(*year_and_number) for year_and_number in {(day.year, day.month) for day in days}}
    return frozenset(day for month in months if days.issuperset(month.days) for day in month.days)
