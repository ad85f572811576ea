"""Tables as CSV that a spreadsheet opens without running anything."""

import csv
from decimal import Decimal
from pathlib import Path
from typing import TextIO

import pandas as pd

from meterbook.model.spreadsheet import guarded


def write_csv(table: pd.DataFrame, path: Path) -> None:
    with path.open("w", encoding="utf-8", newline="") as file:
        write_rows(table, file)


def write_rows(table: pd.DataFrame, file: TextIO, line_end: str = "\r\n") -> None:
    writer = csv.writer(file, lineterminator=line_end)
    writer.writerow(table.columns)
    writer.writerows(map(cell, row) for row in table.itertuples(index=False, name=None))


def cell(value: object) -> object:
    """
    >>> cell("=1+1"), cell(-2.50001), cell(float("nan"))
    ("'=1+1", '-2.5', '')
    """
    if isinstance(value, str):
        return guarded(value)
    if pd.isna(value):
        return ""
    if isinstance(value, float):
        return f"{round(value, 4) + 0:.4f}".rstrip("0").rstrip(".")
    return f"{value:f}" if isinstance(value, Decimal) else value
