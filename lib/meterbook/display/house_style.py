"""The report's look for a user's own frames and charts. They load nothing from the network."""

import base64
import sys
from typing import Any

import altair as alt
import pandas as pd
import vl_convert

from meterbook.display import charts
from meterbook.display.frames import blocks_of_frame
from meterbook.display.html import styled_html
from meterbook.display.renderer import renderer

NAME = "meterbook"
# SVG spends an element on every mark, so a crowded chart becomes a picture of pixels.
LARGEST_SVG = 500_000
PIXEL_SCALE = 2
THEME: Any = {
    "config": charts.CONFIG
    | {
        "view": {"stroke": None, "continuousWidth": 560, "continuousHeight": 240},
        "title": {"anchor": "start", "fontSize": 15, "color": charts.INK, "offset": 12},
        "legend": charts.CONFIG["legend"] | {"columns": 4},
        # Names along an axis must all be there, so they lean where dates and numbers thin out.
        "axisXDiscrete": {"labelAngle": -40, "labelOverlap": False},
        "range": {"category": [*charts.CONFIG["range"]["category"], "#cc79a7", charts.INK, "#f0e442", "#8c510a"]},
    }
}


def use_house_style() -> None:
    """Style Altair's charts, unless the user chose a theme. In a notebook, also draw them and show frames our way."""
    alt.theme.register(NAME, enable=alt.theme.active == "default")(lambda: THEME)
    # Altair's limit guards against embedded rows, and a static chart embeds none.
    alt.data_transformers.disable_max_rows()
    # A script has no shell, and should not wait for IPython to load.
    if shell := "IPython" in sys.modules and sys.modules["IPython"].get_ipython():
        alt.renderers.register(NAME, _picture)
        alt.renderers.enable(NAME)
        for kind in (pd.DataFrame, pd.Series):
            shell.display_formatter.formatters["text/html"].for_type(kind, _table)


def _picture(specification: dict[str, Any], **_: Any) -> Any:
    svg = renderer().draw(specification).result()
    if len(svg) <= LARGEST_SVG:
        return {"image/svg+xml": svg}
    png = vl_convert.svg_to_png(svg, scale=PIXEL_SCALE)
    width = int.from_bytes(png[16:20]) // PIXEL_SCALE  # A PNG's header states it there.
    return {"image/png": base64.b64encode(png).decode()}, {"image/png": {"width": width}}


def _table(frame: pd.DataFrame | pd.Series) -> str:
    return styled_html(blocks_of_frame(frame, most_rows=pd.get_option("display.max_rows")))
