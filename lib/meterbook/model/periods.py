"""Calendar months."""

import calendar
import re
from dataclasses import dataclass
from datetime import date, timedelta

DAYS_PER_MONTH = 365.25 / 12


@dataclass(frozen=True, order=True)
class Month:
    """A calendar month.

    >>> str(Month.parse("2026-01") - 1), Month(2024, 2).last_day
    ('2025-12', datetime.date(2024, 2, 29))
    """

    year: int
    number: int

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

    def __contains__(self, day: date) -> bool:
        return Month.of(day) == self

    @property
    def name(self) -> str:
        return calendar.month_name[self.number]

    @property
    def title(self) -> str:
        return f"{self.name} {self.year}"

    @property
    def length(self) -> int:
        return calendar.monthrange(self.year, self.number)[1]

    @property
    def first_day(self) -> date:
        return date(self.year, self.number, 1)

    @property
    def last_day(self) -> date:
        return date(self.year, self.number, self.length)

    @property
    def days(self) -> list[date]:
        return days_between(self.first_day, self.last_day)


def days_between(first: date, last: date) -> list[date]:
    """Every day from first to last, both included."""
    return [first + timedelta(days) for days in range((last - first).days + 1)]


def default_month(first: date, last: date) -> Month:
    """The last month that the span covers whole, else its latest."""
    whole = Month.of(last + timedelta(1)) - 1
    return whole if first <= whole.first_day else Month.of(last)
