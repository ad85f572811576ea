"""Frames between the report and its user: exact tables as ordinary ones, and any frame as a table on the page."""

import re
from collections.abc import Callable
from datetime import date
from decimal import Decimal
from numbers import Real
from typing import Any

import pandas as pd
from pandas.api.types import infer_dtype, is_datetime64_any_dtype, is_integer_dtype, is_object_dtype

from meterbook.display import words
from meterbook.display.blocks import Block, Column, Table, Text

MOST_COLUMNS, LONGEST_CELL = 50, 300
# Columns in which an export writes a time as text.
TIMES_AS_TEXT = ("day", "month", "started_at")
# A column without any value shows no type, so its name has to.
TIME_NAME = re.compile(r"(.*_)?(on|at|date|day|since|until|earliest|latest)|month|last_read|first_built")
NUMBER_NAME = re.compile(
    r"(.*_)?(cost|value|minutes|seconds|hours|days|bytes|share|chance|change|ratio|growth|budget|amount|executions)"
    r"|previous|current|compared|expected|actual|usual|billed|effective|remainder|forecast|low|high|direct|total"
)
# Whole numbers that are no quantities, and so take no thousands separator.
LABEL_NAME = re.compile(r"(?i)(.*[_ ])?(id|year|account|code|center|number)")
TYPES = {
    **dict.fromkeys(("decimal", "floating", "mixed-integer-float"), "float64"),
    **dict.fromkeys(("date", "datetime", "datetime64"), "datetime64[us]"),
    "string": "str",
    "boolean": "boolean",
}


def ordinary(table: pd.DataFrame) -> pd.DataFrame:
    """A copy of an exact table whose columns sort, filter and chart. What is unknown is NaN or NaT.

    >>> ordinary(pd.DataFrame({"month": ["2026-11"], "cost": [Decimal("1.50")]})).dtypes.astype(str).tolist()
    ['datetime64[us]', 'float64']
    """
    return table.assign(**{name: _ordinary_column(table[name], name) for name in table}).reset_index(drop=True)


def _ordinary_column(column: pd.Series, name: str) -> pd.Series:
    if name in TIMES_AS_TEXT and infer_dtype(column) == "string":
        return pd.to_datetime(column, format="ISO8601")
    if not is_object_dtype(column):
        return column
    if column.isna().all():
        if TIME_NAME.fullmatch(name):
            return column.astype("datetime64[us]")
        return column.astype("float64" if NUMBER_NAME.fullmatch(name) else "str")
    kind = infer_dtype(column)
    if kind == "integer":
        return column.astype("float64" if column.hasnans else "int64")
    if kind in TYPES:
        return column.astype(TYPES[kind])
    return column.astype("float64") if _holds_numbers(column) else column


def flat(frame: pd.DataFrame | pd.Series) -> pd.DataFrame:
    """The frame with one row of text headings, and with its index as columns unless that only counts the rows."""
    table = frame.to_frame("value" if frame.name is None else frame.name) if isinstance(frame, pd.Series) else frame
    names = [" ".join(map(str, name)).strip() if isinstance(name, tuple) else str(name) for name in table.columns]
    table = table.set_axis(names, axis="columns")
    index = table.index
    is_count = index.names == [None] and is_integer_dtype(index)
    table = table.reset_index(drop=is_count, allow_duplicates=True)
    return table.set_axis(list(map(str, table.columns)), axis="columns")


def blocks_of_frame(
    frame: pd.DataFrame | pd.Series, most_rows: int | None, most_columns: int = MOST_COLUMNS
) -> list[Block]:
    """The frame's first rows as a table, and a note on what is left out."""
    whole = flat(frame.iloc[:most_rows])
    columns = [column for _, column in whole.iloc[:, :most_columns].items()]
    cells = [[words.UNKNOWN if is_missing(v) else write(v) for v in c] for c in columns for write in [_writer(c)]]
    table = Table([Column(c.name, numeric=_holds_numbers(c)) for c in columns], list(zip(*cells, strict=True)))
    parts = [(len(whole), len(frame), "rows"), (len(columns), whole.shape[1], "columns")]
    cuts = [f"the first {shown:,} of {total:,} {noun}" for shown, total, noun in parts if shown < total]
    if cuts:
        return [table, Text(f"These are {words.listed(cuts)}.", "method")]
    return [table] if len(frame) else [table, Text("There are no rows.", "method")]


def is_missing(value: object) -> bool:
    """Unlike `pd.isna`, it takes a cell that holds a list for one value."""
    return pd.isna(value) is True


def _holds_numbers(column: pd.Series) -> bool:
    known = column.dropna()
    return len(known) > 0 and all(isinstance(v, Real | Decimal) and not isinstance(v, bool) for v in known)


def _writer(column: pd.Series) -> Callable[[Any], str]:
    """How a column's values are written, so that their digits line up."""
    known = column.dropna()
    if is_datetime64_any_dtype(column):
        style = "%Y-%m-%d" if (known == known.dt.normalize()).all() else "%Y-%m-%d %H:%M"
        return lambda moment: date.strftime(moment, style).replace(" ", "\N{NO-BREAK SPACE}")
    if not _holds_numbers(column):
        return lambda value: words.shortened(str(value), LONGEST_CELL)
    if not all(value % 1 == 0 for value in known):
        return _with_decimals
    separator = "" if LABEL_NAME.fullmatch(column.name) else ","
    return lambda value: f"{int(value):{separator}}".replace("-", "−")


def _with_decimals(value: float | Decimal) -> str:
    """Two decimals, or three figures of a number that they would blur.

    >>> _with_decimals(-1234.5), _with_decimals(0.00012), _with_decimals(-1e-12)
    ('−1,234.50', '0.00012', '0.00')
    """
    rounded = round(float(value), 9) + 0
    if 0 < abs(rounded) < 0.1 and round(rounded, 2) != rounded:
        return f"{Decimal(f'{rounded:.3g}'):f}".replace("-", "−")
    return f"{rounded:,.2f}".replace("-", "−")
