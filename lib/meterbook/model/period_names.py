"""The names by which users ask for a period, and for the one that it is compared with."""

import re
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from typing import Any

from meterbook.model.periods import Month, Period, Quarter, Week, Year, YearToDate

PREVIOUS, YEAR_BEFORE = "previous", "year-before"
MAX_YEARS = 20
EXAMPLES = (
    "2026-11, 2026-Q3, 2026, 2026-W47, 2026-11-03..2026-11-17, FY2027, FY2027-Q1, "
    "last-week, last-month, last-quarter, last-year, last-30-days or ytd"
)
YEAR = r"(?:19|20)\d\d"


def today() -> date:
    return datetime.now(UTC).date()


def displaced(values: Mapping[str, Any]) -> list[str]:
    """The parameters that these make void wherever else they were set. `month` and `period` answer one question."""
    unset = [name for name in ("month", "period") if not values.get(name)]
    return unset if len(unset) == 1 else []


def is_period_name(text: str) -> bool:
    """Whether the text is a period as Meterbook writes one.

    >>> is_period_name("FY2027-Q1"), is_period_name("last-week"), is_period_name("2026-11-by-team")
    (True, False, False)
    """
    try:
        return str(parse_period(text)) == text
    except ValueError:
        return False


def parse_period(text: str, fiscal_year_starts: int = 1) -> Period:
    """The period of that name. Relative ones end before today, which is not over.

    >>> parse_period("fy2027 q1", fiscal_year_starts=2).first_day, str(parse_period("2026-07..2026-08"))
    (datetime.date(2026, 2, 1), '2026-07-01..2026-08-31')
    """
    name = _spelt(text)
    first, dots, last = name.partition("..")
    if not dots:
        return _relative(name, fiscal_year_starts) or _absolute(name, fiscal_year_starts)
    span = Period(_absolute(first, fiscal_year_starts).first_day, _absolute(last, fiscal_year_starts).last_day)
    if span.length < 1:
        raise ValueError("it ends before it starts. Write the earlier day first")
    if span.length > MAX_YEARS * 366:
        raise ValueError(f"a period may be {MAX_YEARS} years long at most")
    return span.last_month if span.is_whole_months and len(span.months) == 1 else span


def compared_with(period: Period, against: str | None, fiscal_year_starts: int = 1) -> Period:
    """The period that `against` names beside `period`. It shows its year where a reader could mistake it."""
    name = _spelt(against or PREVIOUS)
    if name in (PREVIOUS, YEAR_BEFORE):
        other = period.previous if name == PREVIOUS else period.year_before
    else:
        other = parse_period(str(against), fiscal_year_starts)
    is_plain = other.last_day.year == period.last_day.year or other.next_day == period.first_day
    return other if is_plain else other.with_year()


def comparison_name(period: Period | None, against: str | None, fiscal_year_starts: int = 1) -> str | None:
    """One spelling for `against`, or None where it asks for the usual comparison.

    >>> comparison_name(Month(2026, 11), "2026-10"), comparison_name(None, "Year before")
    (None, 'year-before')
    """
    name = _spelt(against or PREVIOUS)
    if name == PREVIOUS or (period and compared_with(period, name, fiscal_year_starts) == period.previous):
        return None
    return name if name == YEAR_BEFORE else str(parse_period(name, fiscal_year_starts))


def _spelt(text: str) -> str:
    return re.sub(r"[\s_]+", "-", re.sub(r"\s*\.\.\s*", "..", text.strip().lower()))


def _absolute(name: str, fiscal_year_starts: int) -> Period:
    if match := re.fullmatch(rf"(fy)?-?({YEAR})(?:-?q([1-4]))?", name):
        year = Year(Month(int(match[2]), 1))
        if match[1]:
            year = Year(Month(int(match[2]), 1) - (13 - fiscal_year_starts) % 12, is_fiscal=True)
        return Quarter(year, int(match[3])) if match[3] else year
    if re.fullmatch(rf"{YEAR}-(0?[1-9]|1[0-2])", name):
        return Month.parse(name)
    try:
        if match := re.fullmatch(rf"({YEAR})-?w(\d\d?)", name):
            return Week(date.fromisocalendar(int(match[1]), int(match[2]), 1))
        if match := re.fullmatch(rf"({YEAR})-(\d\d?)-(\d\d?)", name):
            day = date(*map(int, match.groups()))
            return Period(day, day)
    except ValueError:
        raise ValueError(f"the calendar has no {name.upper()}") from None
    raise ValueError(f"write a period such as {EXAMPLES}")


def _relative(name: str, fiscal_year_starts: int) -> Period | None:
    yesterday, month = today() - timedelta(1), Month.of(today())
    if match := re.fullmatch(r"last-([1-9]\d{0,3})-days?", name):
        return Period(today() - timedelta(int(match[1])), yesterday)
    year = _year_of(today(), fiscal_year_starts)
    return {
        "last-week": Week(today()).previous,
        "last-month": month.previous,
        "last-quarter": Quarter(year, (month.number - fiscal_year_starts) % 12 // 3 + 1).previous,
        "last-year": year.previous,
        "ytd": YearToDate(_year_of(yesterday, fiscal_year_starts).first_day, yesterday),
    }.get(name)


def _year_of(day: date, fiscal_year_starts: int) -> Year:
    return Year(Month.of(day) - (day.month - fiscal_year_starts) % 12, is_fiscal=fiscal_year_starts != 1)
