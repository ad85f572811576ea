"""Blocks as HTML, with charts drawn statically."""

import base64
from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from functools import cache, lru_cache
from pathlib import Path

import jinja2

from meterbook.display.blocks import Block, Chart, Columns
from meterbook.display.charts import PHONE_WIDTH, specification
from meterbook.display.renderer import renderer

TEMPLATES = Path(__file__).parent / "templates"
FULL_WIDTH, HALF_WIDTH = 900, 440


def draw_ahead(blocks: Sequence[Block]) -> None:
    """Start drawing the blocks' charts, and do not wait."""
    for chart in _charts_in(blocks):
        for width in _widths(chart):
            _drawing(chart, width)


def to_html(blocks: Sequence[Block]) -> str:
    draw_ahead(blocks)
    return _template().render(blocks=blocks, pictures=_pictures).strip()


@cache
def _template() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(TEMPLATES)
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True).get_template("blocks.html.j2")


def _charts_in(blocks: Sequence[Block]) -> Iterator[Chart]:
    for block in blocks:
        if isinstance(block, Columns):
            yield from _charts_in([inner for column in block.columns for inner in column])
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
