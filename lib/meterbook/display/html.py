"""Blocks as HTML, with charts drawn statically."""

import base64
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from functools import cache, lru_cache
from pathlib import Path

import jinja2

from meterbook.display.blocks import Block, Chart, Columns, Stats, Text
from meterbook.display.charts import PHONE_WIDTH, specification
from meterbook.display.renderer import renderer
from meterbook.display.stylesheet import stylesheet

TEMPLATES = Path(__file__).parent / "templates"
FULL_WIDTH, HALF_WIDTH = 900, 440
# A user's text is escaped, and so cannot pose as this.
END_OF_OPENING = "<!-- end of opening -->"


def draw_ahead(blocks: Sequence[Block]) -> None:
    """Start drawing the blocks' charts, and do not wait."""
    for chart in charts_in(blocks):
        for width in _widths(chart):
            _drawing(chart, width)


def to_html(blocks: Sequence[Block]) -> str:
    draw_ahead(blocks)
    length = opening_length(blocks)
    return _html(opening=blocks[:length], rest=blocks[length:])


def styled_html(blocks: Sequence[Block]) -> str:
    """The HTML with its stylesheet, as a notebook's cell needs it."""
    return f"<style>{stylesheet()}</style>{to_html(blocks)}"


def opening_length(blocks: Sequence[object]) -> int:
    """How many blocks open a first screen: its masthead and its row of figures."""

    def opens(block: object) -> bool:
        return isinstance(block, Stats) or (isinstance(block, Text) and block.style in ("eyebrow", "title", "warning"))

    return next((n for n, block in enumerate(blocks) if not opens(block)), len(blocks))


def with_opening(html: str, opening: Sequence[Block]) -> str:
    """A first screen's styled HTML, with these blocks in place of its opening."""
    new_part = _html(opening, rest=[]).partition(END_OF_OPENING)[0]
    return f"<style>{stylesheet()}</style>{new_part}{html.partition(END_OF_OPENING)[2]}"


def _html(opening: Sequence[Block], rest: Sequence[Block]) -> str:
    return _template().render(opening=opening, rest=rest, end_of_opening=END_OF_OPENING, pictures=_pictures).strip()


@cache
def _template() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(TEMPLATES)
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True).get_template("blocks.html.j2")


def charts_in(blocks: Sequence[Block]) -> Iterator[Chart]:
    for block in blocks:
        if isinstance(block, Columns):
            yield from charts_in([inner for column in block.columns for inner in column])
        elif isinstance(block, Chart):
            yield block


def _widths(chart: Chart) -> tuple[int, int]:
    return HALF_WIDTH if chart.half else FULL_WIDTH, PHONE_WIDTH


def _pictures(chart: Chart) -> list[str]:
    encoded = (base64.b64encode(drawn(chart, width).encode()).decode() for width in _widths(chart))
    return [f"data:image/svg+xml;base64,{picture}" for picture in encoded]


def drawn(chart: Chart, width: int) -> str:
    return _drawing(chart, width).result()


@lru_cache(maxsize=128)
def _drawing(chart: Chart, width: int) -> Future[str]:
    return renderer().draw(specification(chart.draw, width))
