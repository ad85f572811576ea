"""Tables as CSV that a spreadsheet opens without running anything."""

import csv
import hashlib
import io
import json
from decimal import Decimal
from pathlib import Path
from typing import TextIO

import pandas as pd
from pandas.api.types import is_numeric_dtype

from meterbook.display.frames import is_missing
from meterbook.model import handover
from meterbook.model.spreadsheet import guarded


def hand_over(table: pd.DataFrame, folder: Path) -> str:
    """Leave a table for the runner. The result is its key, which equal tables share."""
    text = io.StringIO(newline="")
    write_rows(table, text)
    content = text.getvalue().encode()
    key = hashlib.sha256(content).hexdigest()[:16]
    (folder / f"{key}.csv").write_bytes(content)
    text_columns = [place for place, (_, column) in enumerate(table.items()) if _holds_text(column)]
    (folder / key).with_suffix(handover.TEXT_COLUMNS).write_text(json.dumps(text_columns))
    return key


def _holds_text(column: pd.Series) -> bool:
    return not is_numeric_dtype(column) and any(isinstance(value, str) for value in column)


def write_rows(table: pd.DataFrame, file: TextIO, line_end: str = "\r\n") -> None:
    writer = csv.writer(file, lineterminator=line_end)
    writer.writerow(map(cell, table.columns))
    writer.writerows(map(cell, row) for row in table.itertuples(index=False, name=None))


def cell(value: object) -> object:
    """
    >>> cell("=1+1"), cell(-2.50001), cell(float("nan"))
    ("'=1+1", '-2.5', '')
    """
    if isinstance(value, str):
        return guarded(value)
    if is_missing(value):
        return ""
    if isinstance(value, float):
        return f"{round(value, 4) + 0:.4f}".rstrip("0").rstrip(".")
    return f"{value:f}" if isinstance(value, Decimal) else value
