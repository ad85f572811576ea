"""A workbook's cells, and whether a sheet with no known header holds data or only notes."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, time
from decimal import Decimal
from functools import cached_property
from pathlib import Path

from meterbook.model.errors import InputError
from meterbook.reading.archives import check_archive
from meterbook.reading.recognition import Header

NOTES_NAME = re.compile(r"(?i)\b(notes?|summary|overview|pivot|totals?|read ?me|about|cover|charts?|lookups?)\b")
MONTH = r"(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
DATE = re.compile(
    rf"(?i)(\d{{4}}[-/]\d\d?([-/]\d\d?)?|\d\d?[-./]\d\d?[-./]\d{{2,4}}|\d{{4}}\.\d\d?\.\d\d?"
    rf"|(\d\d?[- ])?{MONTH}[- ](\d\d?,? )?\d{{2,4}})([T ]\d\d?:.*)?"
)
NUMBER = re.compile(r"[-(]?(?:[$€£¥₹]|[A-Z]{3})? ?-?\d[\d,. ]*(?:[$€£¥₹]|[A-Z]{3})?\)?")


def read_cells(path: Path, label: str) -> dict[str, list[list[object]]]:
    from python_calamine import CalamineError, CalamineWorkbook

    if path.suffix.lower() != ".xls":
        check_archive(path, label)
    try:
        workbook = CalamineWorkbook.from_path(path)
        sheets = {name: workbook.get_sheet_by_name(name, load_merged_cells=False) for name in workbook.sheet_names}
        return {name: list(map(list, sheet.to_python(skip_empty_area=False))) for name, sheet in sheets.items()}
    except CalamineError as error:
        raise InputError(f"{label} cannot be opened ({error}). Save it again as .xlsx.") from None


def cell_text(cell: object, is_amount: bool = False) -> str:
    """A cell as text. An amount that is held as a number is written so that it reads alike under either decimal mark.

    >>> cell_text(1.234, is_amount=True), cell_text(1.234), cell_text(3.0)
    ('1234e-3', '1.234', '3')
    """
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    if isinstance(cell, float) and is_amount:
        number = Decimal(repr(cell))
        places = -int(number.as_tuple().exponent)
        return f"{int(number.scaleb(places))}e-{places}"
    return cell.isoformat() if isinstance(cell, date | time) else str(cell)


def is_dated_amount(row: Sequence[str]) -> bool:
    """Whether a row has a date, and another date or a number: the look of a cost or a run."""
    kinds = [bool(DATE.fullmatch(cell)) for cell in map(str.strip, row) if DATE.fullmatch(cell) or _is_number(cell)]
    return len(kinds) > 1 and any(kinds)


def _is_number(cell: str) -> bool:
    return bool(NUMBER.fullmatch(cell.strip())) and not DATE.fullmatch(cell.strip())


@dataclass(frozen=True)
class Worksheet:
    """A workbook's sheet. `header` is the row at `position`: the first that names a format, else the nearest."""

    name: str
    cells: list[list[object]]
    texts: list[list[str]]
    position: int
    header: Header

    @property
    def filled_rows(self) -> int:
        return sum(any(map(str.strip, row)) for row in self.texts)

    @cached_property
    def column_sums(self) -> dict[int, float]:
        sums: dict[int, float] = defaultdict(float)
        for row in self.cells:
            for column, cell in enumerate(row):
                if isinstance(cell, int | float):
                    sums[column] += cell
        return sums

    def rows_to_read(self) -> list[list[str]]:
        amounts = self.header.number_columns()
        return [[cell_text(cell, column in amounts) for column, cell in enumerate(row)] for row in self.cells]

    def sums_up(self, tables: Sequence["Worksheet"]) -> bool:
        """Whether it is shorter than these tables, and a column of it comes to their total."""
        if self.filled_rows >= sum(table.filled_rows for table in tables):
            return False
        totals: dict[str, float] = defaultdict(float)
        for table in tables:
            for column, name in table.header.number_columns().items():
                totals[name] += table.column_sums.get(column, 0)
        # Either side may have a row of totals, which doubles its sum.
        stated = [amount * factor for amount in self.column_sums.values() for factor in (1, 0.5, 2)]
        return any(total and abs(amount - total) < 0.01 for total in totals.values() for amount in stated)

    def is_notes(self, tables: Sequence["Worksheet"]) -> bool:
        """Whether leaving it out loses nothing. `tables` are the other sheets, which are read."""
        is_named_so = bool(NOTES_NAME.search(self.name))
        is_dated, likeness = any(map(is_dated_amount, self.texts)), self.header.likeness()
        if self.header.source() or (is_dated and likeness >= 2):
            return is_named_so and self.sums_up(tables)
        numbered = sum(any(map(_is_number, row)) for row in self.texts)
        has_table = is_dated or numbered > 1 or (numbered > 0 and likeness > 0)
        return is_named_so or not has_table or self.sums_up(tables)
