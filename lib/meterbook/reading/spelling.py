"""How a file spells numbers and dates, and the SQL that reads them.

The first scan assumes ISO dates and bare numbers, and fails on anything else. Only then is the file's
own spelling learnt, from all of its values.
"""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from statistics import multimode

from meterbook.database import literal, literals

SYMBOLS = {"€": "EUR", "£": "GBP", "₹": "INR", "US$": "USD"}
MONEY_MARK = r"US\$|[$€£¥₹]|\b[A-Z]{3}\b"
PADDING = r"[\s\x{00A0}\x{202F}'’]"
GROUPED = {
    "point": r"[-+]?(\d+|[1-9]\d{0,2}(,\d{2,3})*,\d{3})?(\.\d*)?([eE][-+]?\d+)?",
    "comma": r"[-+]?(\d+|[1-9]\d{0,2}(\.\d{3})+)?(,\d*)?([eE][-+]?\d+)?",
}
NUMERIC_DAYS = {"day-first": "%d/%m/", "month-first": "%m/%d/"}
WORDED_DAYS = [f"{day} {year}" for day in ("%d %b", "%d %B", "%b %d", "%B %d") for year in ("%y", "%Y")]
CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p"]
OFFSET = r"\d:\d\d[\d:.]* ?(Z|UTC|[-+]\d\d(:?\d\d)?)$"
SPREADSHEET_EPOCH = "TIMESTAMP '1899-12-30'"
NUMERIC_DATE = r"^\d{1,2}[-./]\d{1,2}[-./]\d{2,4}"


@dataclass(frozen=True)
class Spelling:
    """A file's way of writing numbers and dates. `learnt` is False for the first, strict scan."""

    learnt: bool = False
    decimal_mark: str = "point"
    date_order: str | None = None
    currency: str | None = None

    def number(self, text: str, sql_type: str) -> str:
        """SQL for the number, NULL where it cannot be read."""
        if not self.learnt:
            return f"TRY_CAST({text} AS {sql_type})"
        bare = bare_number(text)
        digits = f"replace({bare}, ',', '')"
        if self.decimal_mark == "comma":
            digits = f"replace(replace({bare}, '.', ''), ',', '.')"
        well_formed = f"regexp_full_match({bare}, {literal(GROUPED[self.decimal_mark])})"
        return f"CASE WHEN {well_formed} THEN TRY_CAST({digits} AS {sql_type}) END"

    def local_time(self, text: str) -> str:
        """SQL for the time as written, NULL where it states an offset."""
        return f"CASE WHEN NOT regexp_matches({text}, {literal(OFFSET)}) THEN {self.time(text, None)} END"

    def time(self, text: str, zone: str | None) -> str:
        """SQL for the UTC time, NULL where it cannot be read. With no zone, it is taken as written."""
        written = f"TRY_CAST({text} AS TIMESTAMP)"
        if self.learnt:
            written = f"coalesce(CASE WHEN {text} LIKE '____-%' THEN {written} END, {self._respelt(text)})"
        elif self.date_order == "month-first":
            slashed = f"try_strptime({text}, '%m/%d/%Y')"
            written = f"CASE WHEN contains({text}, '/') THEN {slashed} ELSE {written} END"
        if zone is None:
            return written
        with_offset = f"TRY_CAST(regexp_replace({text}, ' ([-+][0-9:]+)$', '\\1') AS TIMESTAMPTZ)::TIMESTAMP"
        # Bills are in UTC, and skip the slow zone-aware cast.
        plain_utc = f"WHEN suffix({text}, 'Z') OR strlen({text}) IN (10, 19) AND NOT contains({text}, '+')"
        return f"""CASE {f"{plain_utc} THEN {written}" if zone == "UTC" else ""}
            WHEN {text} LIKE '____-%' AND regexp_matches({text}, {literal(OFFSET)}) THEN {with_offset}
            ELSE {in_utc(written, zone)} END"""

    def _respelt(self, text: str) -> str:
        spaced = f"regexp_replace({text}, '[\\s\\x{{00A0}}\\x{{202F}},]+', ' ', 'g')"
        slashed = f"regexp_replace({spaced}, '^(\\d+)[-./](\\d+)[-./](\\d+)T? ?', '\\1/\\2/\\3 ')"
        numeric = [NUMERIC_DAYS[self.date_order] + year for year in ("%y", "%Y")] if self.date_order else []
        worded = f"regexp_replace({spaced}, '^(\\w+)[-./ ]+([A-Za-z]+)[-./ ]+', '\\1 \\2 ')"
        return f"""CASE
            WHEN regexp_matches({text}, '^\\d{{4}}[./]') THEN {_parse(slashed, ["%Y/%m/%d"])}
            WHEN regexp_matches({text}, {literal(NUMERIC_DATE)}) THEN {_parse(slashed, numeric)}
            WHEN regexp_full_match({text}, '(19|20)\\d{{6}}') THEN try_strptime({text}, '%Y%m%d')
            WHEN regexp_full_match({text}, '[345]\\d{{4}}([.,]\\d+)?') THEN {SPREADSHEET_EPOCH}
                + to_seconds(round(replace({text}, ',', '.')::DOUBLE * 86400))
            WHEN regexp_full_match({text}, '\\d{{4}}-\\d\\d') THEN try_strptime({text}, '%Y-%m')
            WHEN regexp_full_match({text}, '[A-Za-z]+[- ]\\d{{4}}')
                THEN try_strptime(replace({text}, '-', ' '), ['%b %Y', '%B %Y'])
            ELSE {_parse(worded, WORDED_DAYS)} END"""


def _parse(text: str, days: list[str]) -> str:
    formats = [day + clock for day in days for clock in CLOCKS]
    return f"try_strptime(trim({text}), [{literals(formats)}])" if formats else "NULL::TIMESTAMP"


def in_utc(local_time: str, zone: str) -> str:
    return local_time if zone == "UTC" else f"timezone({literal(zone)}, {local_time})::TIMESTAMP"


def bare_number(text: str) -> str:
    """SQL that strips currency marks and padding, and moves an accountant's sign to the front."""
    stripped = f"regexp_replace(replace({text}, '−', '-'), {literal(f'{MONEY_MARK}|{PADDING}')}, '', 'g')"
    return f"regexp_replace({stripped}, '^\\((.+)\\)$|^(.+)-$', '-\\1\\2')"


def evident_mark(numbers: Iterable[str]) -> str | None:
    """The decimal mark that fits more of these numbers than the other does.

    >>> evident_mark(["1.234", "12,5"]), evident_mark(["1.234", "7"])
    ('comma', None)
    """
    return _commonest(mark for number in numbers for mark, form in GROUPED.items() if re.fullmatch(form, number))


def evident_order(dates: Iterable[str], last_day: int = 31) -> str | None:
    """The order of day and month that fits more of these dates than the other does.

    >>> evident_order(["01/02/2026", "13/02/2026"])
    'day-first'
    """
    pairs = [[int(part) for part in re.findall(r"\d+", text)[:2]] for text in dates]
    day_first = ["day-first" for day, month in pairs if day <= last_day and month <= 12]
    return _commonest(day_first + ["month-first" for month, day in pairs if day <= last_day and month <= 12])


def _commonest(votes: Iterable[str]) -> str | None:
    leaders = multimode(votes)
    return leaders[0] if len(leaders) == 1 else None
