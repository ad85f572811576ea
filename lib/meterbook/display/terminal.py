"""Texts and tables, printed for a terminal."""

import re
from collections.abc import Sequence

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text as RichText

from meterbook.display.blocks import Block, Table, Text

CONTROL_CHARACTERS = re.compile(r"[\x00-\x1f\x7f-\x9f]")
# A pipe or a log has no width to wrap at.
UNLIMITED_COLUMNS = 1000


def show(blocks: Sequence[Block]) -> None:
    console = Console()
    if not console.is_terminal:
        console.width = UNLIMITED_COLUMNS
    for block in blocks:
        if isinstance(block, Text):
            console.print(_plain(block.text), style="bold" if block.style == "title" else None)
        elif isinstance(block, Table):
            console.print(_table(block))


def _table(block: Table) -> RichTable:
    table = RichTable(box=box.SIMPLE, show_footer=bool(block.total), pad_edge=False)
    for column, total in zip(block.columns, block.total or [""] * len(block.columns), strict=True):
        # Names wrap, and an amount is never cut.
        table.add_column(
            _plain(column.label),
            footer=_plain(total),
            justify="right" if column.numeric else "left",
            no_wrap=column.numeric,
            overflow="fold",
        )
    for row in block.rows:
        table.add_row(*map(_plain, row))
    return table


def _plain(text: str) -> RichText:
    """A name from a bill must be taken neither for markup nor for the terminal's commands."""
    return RichText(CONTROL_CHARACTERS.sub(" ", text))
