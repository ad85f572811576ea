"""Blocks as plain data. A notebook keeps it, so that its mail can say just what its page does."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

from meterbook.display.blocks import Block, Board, Cell, Chart, Columns, Runbooks, Table, words_column
from meterbook.display.charts import PHONE_WIDTH
from meterbook.display.html import drawn


def describe(blocks: Sequence[Block]) -> list[dict[str, Any]]:
    """The blocks in one flat list, since mail has one column."""
    described: list[dict[str, Any]] = []
    for block in blocks:
        if isinstance(block, Columns):
            described += [inner for column in block.columns for inner in describe(column)]
        elif isinstance(block, Chart):
            svg = drawn(block, PHONE_WIDTH)
            described.append({"type": "Chart", "title": block.title, "alt": block.alt, "svg": svg})
        elif isinstance(block, Board):
            rows = [[_cell_text(cell) for cell in row] for row in block.rows]
            columns = [words_column(label, minor=n > 3) for n, label in enumerate(block.labels)]
            described += describe([Table(columns, [row + [""] * (len(columns) - len(row)) for row in rows])])
        elif not isinstance(block, Runbooks):
            described.append({"type": type(block).__name__, **asdict(block)})
    return described


def _cell_text(cell: Cell) -> str:
    text = f"{cell.text} {cell.note}".strip()
    return f"{text} !" if cell.status == "alert" else text
