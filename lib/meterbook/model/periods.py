"""Periods of whole days: months, weeks, quarters, years and ranges."""

import calendar
import re
from copy import copy
from dataclasses import dataclass, field
from datetime import date, timedelta
from functools import total_ordering

DAYS_PER_MONTH = 365.25 / 12


@total_ordering
@dataclass(frozen=True, eq=False)
class Period:
    """The days from `first_day` to `last_day`, both included. Periods of the same days are equal, whatever their kind.

    >>> week = Period(date(2026, 11, 16), date(2026, 11, 22))
    >>> week.title, str(week.previous)
    ('16 to 22 November 2026', '2026-11-09..2026-11-15')
    """

    first_day: date
    last_day: date
    shows_year: bool = field(default=False, repr=False)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Period) and (self.first_day, self.last_day) == (other.first_day, other.last_day)

    def __lt__(self, other: "Period") -> bool:
        return (self.first_day, self.last_day) < (other.first_day, other.last_day)

    def __hash__(self) -> int:
        return hash((self.first_day, self.last_day))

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
        return self.title if self.shows_year else self._short_name

    @property
    def title(self) -> str:
        return f"{self._short_name} {self.last_day.year}"

    @property
    def during(self) -> str:
        """Its name as it follows a verb.

        >>> Month(2026, 11).during, Week(date(2026, 11, 18)).during
        ('in November', 'from 16 to 22 November')
        """
        if isinstance(self, Month | Quarter | Year):
            return f"in {self.name}"
        return f"{'on' if self.length == 1 else 'from'} {self.name}"

    @property
    def _short_name(self) -> str:
        first, last = self.first_day, self.last_day
        if first == last:
            return f"{last.day} {last:%B}"
        rest = f" {first:%B %Y}" if first.year != last.year else f" {first:%B}" if first.month != last.month else ""
        return f"{first.day}{rest} to {last.day} {last:%B}"

    def with_year(self) -> "Period":
        """The same period, whose `name` has its year."""
        dated = copy(self)
        object.__setattr__(dated, "shows_year", True)
        return dated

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
        if self.is_whole_months:
            return Period((Month.of(self.first_day) - len(self.months)).first_day, self.first_day - timedelta(1))
        return Period(self.first_day - timedelta(self.length), self.first_day - timedelta(1))

    @property
    def year_before(self) -> "Period":
        return Period(_year_earlier(self.first_day), _year_earlier(self.next_day) - timedelta(1))

    @property
    def months(self) -> list["Month"]:
        """Every month in which it has a day."""
        return Month.between(Month.of(self.first_day), self.last_month)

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
    def _short_name(self) -> str:
        return calendar.month_name[self.number]

    @property
    def previous(self) -> "Month":
        return self - 1

    @property
    def year_before(self) -> "Month":
        return self - 12


class Week(Period):
    """An ISO week, from Monday to Sunday.

    >>> week = Week(date(2026, 11, 18))
    >>> str(week), week.name, str(week.year_before)
    ('2026-W47', '16 to 22 November', '2025-W47')
    """

    def __init__(self, day: date) -> None:
        monday = day - timedelta(day.weekday())
        super().__init__(monday, monday + timedelta(6))

    def __str__(self) -> str:
        return f"{self.first_day:%G-W%V}"

    @property
    def noun(self) -> str:
        return "week"

    @property
    def previous(self) -> "Week":
        return Week(self.first_day - timedelta(weeks=1))

    @property
    def year_before(self) -> "Week":
        return Week(self.first_day - timedelta(weeks=52))


class Year(Period):
    """Twelve months. A fiscal year is named for the year in which it ends.

    >>> str(Year(Month(2026, 2), is_fiscal=True)), Year(Month(2026, 1)).previous.name
    ('FY2027', '2025')
    """

    is_fiscal: bool

    def __init__(self, first: Month, is_fiscal: bool = False) -> None:
        super().__init__(first.first_day, (first + 11).last_day)
        self.is_fiscal = is_fiscal

    def __str__(self) -> str:
        return f"{'FY' if self.is_fiscal else ''}{self.last_day.year}"

    @property
    def noun(self) -> str:
        return "year"

    @property
    def title(self) -> str:
        return str(self)

    _short_name = title

    @property
    def previous(self) -> "Year":
        return Year(Month.of(self.first_day) - 12, self.is_fiscal)

    year_before = previous


class Quarter(Period):
    """A quarter of a calendar or fiscal year, numbered from 1.

    >>> quarter = Quarter(Year(Month(2026, 2), is_fiscal=True), 1)
    >>> str(quarter), quarter.last_day, quarter.previous.name
    ('FY2027-Q1', datetime.date(2026, 4, 30), 'Q4 FY2026')
    """

    year: Year
    number: int

    def __init__(self, year: Year, number: int) -> None:
        first = Month.of(year.first_day) + 3 * (number - 1)
        super().__init__(first.first_day, (first + 2).last_day)
        self.year, self.number = year, number

    def __str__(self) -> str:
        return f"{self.year}-Q{self.number}"

    @property
    def noun(self) -> str:
        return "quarter"

    @property
    def title(self) -> str:
        return f"Q{self.number} {self.year}"

    _short_name = title

    @property
    def previous(self) -> "Quarter":
        return Quarter(self.year, self.number - 1) if self.number > 1 else Quarter(self.year.previous, 4)

    @property
    def year_before(self) -> "Quarter":
        return Quarter(self.year.previous, self.number)


class YearToDate(Period):
    """A year up to some day. It is compared with the same days of the year before."""

    @property
    def previous(self) -> "YearToDate":
        return YearToDate(self.year_before.first_day, self.year_before.last_day)


def _year_earlier(day: date) -> date:
    """The same date a year before. For 29 February, that is 1 March."""
    return date(day.year - 1, day.month, 1) + timedelta(day.day - 1)


def days_between(first: date, last: date) -> list[date]:
    """Every day from first to last, both included."""
    return [first + timedelta(days) for days in range((last - first).days + 1)]


def default_month(first: date, last: date) -> Month:
    """The last month that the span covers whole, else its latest."""
    whole = Month.of(last + timedelta(1)) - 1
    return whole if first <= whole.first_day else Month.of(last)
