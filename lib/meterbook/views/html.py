"""Blocks as HTML, with charts drawn statically."""

import base64
from collections.abc import Sequence
from functools import cache, lru_cache
from pathlib import Path

import jinja2
import vl_convert

from meterbook.views.blocks import Block, Chart
from meterbook.views.charts import PHONE_WIDTH, specification

TEMPLATES = Path(__file__).parent / "templates"
FULL_WIDTH, HALF_WIDTH = 900, 440


def to_html(blocks: Sequence[Block]) -> str:
    return _template().render(blocks=blocks, pictures=_pictures).strip()


@cache
def _template() -> jinja2.Template:
    loader = jinja2.FileSystemLoader(TEMPLATES)
    return jinja2.Environment(loader=loader, autoescape=True, trim_blocks=True).get_template("blocks.html.j2")


def _pictures(chart: Chart) -> list[str]:
    return [_picture(chart, width) for width in (HALF_WIDTH if chart.half else FULL_WIDTH, PHONE_WIDTH)]


def _picture(chart: Chart, width: int) -> str:
    return "data:image/svg+xml;base64," + base64.b64encode(drawn(chart, width).encode()).decode()


@lru_cache(maxsize=64)
def drawn(chart: Chart, width: int) -> str:
    return vl_convert.vegalite_to_svg(specification(chart.draw, width), allowed_base_urls=[])


def start_renderer() -> None:
    vl_convert.vegalite_to_svg({"mark": "text", "data": {"values": [{}]}, "encoding": {"text": {"value": "0"}}})
