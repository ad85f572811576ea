"""Periods of whole days, of which a calendar month is one kind."""

import calendar
import re
from dataclasses import dataclass
from datetime import date, timedelta

DAYS_PER_MONTH = 365.25 / 12


@dataclass(frozen=True, order=True)
class Period:
    """The days from `first_day` to `last_day`, both included.

    >>> week = Period(date(2026, 11, 16), date(2026, 11, 22))
    >>> week.title, str(week.previous)
    ('16 November to 22 November 2026', '2026-11-09..2026-11-15')
    """

    first_day: date
    last_day: date

    def __str__(self) -> str:
        return f"{self.first_day}..{self.last_day}"

    def __contains__(self, day: date) -> bool:
        return self.first_day.toordinal() <= day.toordinal() <= self.last_day.toordinal()

    @property
    def noun(self) -> str:
        """What a sentence calls this kind of period."""
        return "period"

    @property
    def name(self) -> str:
        return f"{self.first_day.day} {self.first_day:%B} to {self.last_day.day} {self.last_day:%B}"

    @property
    def title(self) -> str:
        return f"{self.name} {self.last_day.year}"

    @property
    def length(self) -> int:
        return (self.last_day - self.first_day).days + 1

    @property
    def days(self) -> list[date]:
        return days_between(self.first_day, self.last_day)

    @property
    def is_whole_months(self) -> bool:
        return self.first_day.day == self.next_day.day == 1

    @property
    def next_day(self) -> date:
        return self.last_day + timedelta(1)

    @property
    def previous(self) -> "Period":
        """The period of the same kind just before."""
        return Period(self.first_day - timedelta(self.length), self.first_day - timedelta(1))

    @property
    def last_month(self) -> "Month":
        """The month in which it ends."""
        return Month.of(self.last_day)


class Month(Period):
    """A calendar month.

    >>> str(Month.parse("2026-01") - 1), Month(2024, 2).last_day
    ('2025-12', datetime.date(2024, 2, 29))
    """

    def __init__(self, year: int, number: int) -> None:
        super().__init__(date(year, number, 1), date(year, number, calendar.monthrange(year, number)[1]))

    @classmethod
    def parse(cls, text: str) -> "Month":
        match = re.fullmatch(r"((?:19|20)\d\d)-(0?[1-9]|1[0-2])", text.strip())
        if not match:
            raise ValueError("write a month as YYYY-MM, such as 2026-11")
        return cls(int(match[1]), int(match[2]))

    @classmethod
    def of(cls, day: date) -> "Month":
        return cls(day.year, day.month)

    @staticmethod
    def between(first: "Month", last: "Month") -> list["Month"]:
        return [first + n for n in range((last.year - first.year) * 12 + last.number - first.number + 1)]

    def __add__(self, months: int) -> "Month":
        year, index = divmod(self.year * 12 + self.number - 1 + months, 12)
        return Month(year, index + 1)

    def __sub__(self, months: int) -> "Month":
        return self + -months

    def __str__(self) -> str:
        return f"{self.year}-{self.number:02}"

    @property
    def year(self) -> int:
        return self.first_day.year

    @property
    def number(self) -> int:
        return self.first_day.month

    @property
    def noun(self) -> str:
        return "month"

    @property
    def name(self) -> str:
        return calendar.month_name[self.number]

    @property
    def previous(self) -> "Month":
        return self - 1


def days_between(first: date, last: date) -> list[date]:
    """Every day from first to last, both included."""
    return [first + timedelta(days) for days in range((last - first).days + 1)]


def default_month(first: date, last: date) -> Month:
    """The last month that the span covers whole, else its latest."""
    whole = Month.of(last + timedelta(1)) - 1
    return whole if first <= whole.first_day else Month.of(last)
