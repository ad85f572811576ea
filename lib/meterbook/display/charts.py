"""One theme, and the few shapes of chart that reports use."""

import json
from collections.abc import Sequence
from typing import Any

import altair as alt
import pandas as pd

from meterbook.display.words import Money, shortened

# From Okabe and Ito's palette, which stays distinct under the common kinds of colour blindness.
BLUE, ORANGE, SKY, GREEN, AMBER = "#0072b2", "#d55e00", "#56b4e9", "#009e73", "#e69f00"
INK, MUTED, GREY, PALE = "#1b2430", "#566170", "#aeb7c2", "#e6e9ee"
HEIGHT = 210
BAR_HOURS = {"day": 20, "week": 6 * 24, "month": 25 * 24}
PHONE_WIDTH = 340

CONFIG: dict[str, Any] = {
    # The one font that the renderer bundles, so text is measured as it will be drawn.
    "font": "Liberation Sans, Arial, Helvetica, sans-serif",
    "background": "white",
    "aria": False,
    "view": {"stroke": None},
    "mark": {"color": BLUE},
    "range": {"category": [BLUE, ORANGE, SKY, GREEN, AMBER, GREY]},
    "axis": {
        "labelColor": MUTED,
        "labelFontSize": 12,
        "titleColor": MUTED,
        "titleFontSize": 12,
        "titleFontWeight": "normal",
        "gridColor": PALE,
        "domainColor": GREY,
        "tickColor": GREY,
    },
    "axisX": {"grid": False, "labelAngle": 0, "labelOverlap": "greedy", "labelSeparation": 8},
    "axisY": {"domain": False, "ticks": False, "labelPadding": 6},
    "legend": {"orient": "top", "title": None, "labelFontSize": 12, "labelColor": INK, "offset": 8},
    "text": {"fontSize": 12, "color": INK},
}


def specification(draw: Any, width: int) -> dict[str, Any]:
    """Vega-Lite for a chart at a width. Validation is left to the tests: it costs more than drawing."""
    with alt.utils.schemapi.debug_mode(False):
        spec = draw(width).to_dict(validate=False)
    fitted = {"width": width, "autosize": {"type": "fit-x", "contains": "padding"}, "padding": 2}
    return {"height": HEIGHT, **spec, **fitted, "config": CONFIG}


def plot(frame: pd.DataFrame) -> alt.Chart:
    """A chart that embeds these columns only. Times are read as UTC, wherever the machine stands."""
    frame = frame.copy()
    for column in frame.select_dtypes("datetime"):
        frame[column] = frame[column].to_numpy("datetime64[ms]").astype("int64")
    # As text, since Altair copies a list of rows at every step.
    return alt.Chart({"values": frame.to_json(orient="records", double_precision=4), "format": {"type": "json"}})


def time_axis(days: pd.Series, width: int) -> alt.X:
    span_days = (days.max() - days.min()).days
    style = "%H:%M" if span_days < 2 else "%-d %b" if span_days < 200 else "%b %Y"
    ticks = width // 90 if span_days < 2 else min(width // 90, span_days)
    # Ticks a whole number of months apart, or the labels that fit would fall unevenly.
    every: Any = {"interval": "month", "step": _months_apart(span_days, ticks)} if span_days >= 200 else ticks
    axis = alt.Axis(format=style, tickCount=every, labelFlush=True)
    return alt.X("day:T", title=None, scale=alt.Scale(type="utc"), axis=axis)


def _months_apart(span_days: int, most_ticks: int) -> int:
    return next((step for step in (1, 2, 3, 6) if span_days / 30 / step <= most_ticks), 12)


def money_axis(money: Money) -> alt.Axis:
    size = "abs(datum.value)"
    label = f"(datum.value < 0 ? '−' : '') + {json.dumps(money.symbol)} + format({size}, {size} < 1000 ? ',~g' : '~s')"
    return alt.Axis(labelExpr=f"replace({label}, 'G', 'B')", tickCount=4, title=None)


def colours(field: str, names: Sequence[str], palette: Sequence[str], width: int) -> alt.Color:
    legend = alt.Legend(labelLimit=width // min(len(names), 3) - 10, columns=3 if width <= PHONE_WIDTH else 0)
    return alt.Color(f"{field}:N", scale=alt.Scale(domain=list(names), range=list(palette)), legend=legend)


def marked(test: str) -> alt.ColorValue:
    """Orange where the test holds, else blue."""
    return alt.ColorValue(BLUE, condition={"test": test, "value": ORANGE})


def name_axis(names: Sequence[str], width: int) -> alt.Y:
    """Labels for a field `row` that counts from 0, since names can repeat."""
    shown = json.dumps([shortened(name, 18 if width <= PHONE_WIDTH else 34) for name in names])
    return alt.Y("row:O", axis=alt.Axis(labelExpr=f"{shown}[datum.value]", labelColor=INK, labelLimit=260, title=None))


def ranked_bars(
    names: Sequence[str], values: Sequence[float], labels: Sequence[str], width: int, are_changes: bool = True
) -> Any:
    """A bar for each name, with its figure beside it. Rises are orange, and all else is blue."""
    frame = pd.DataFrame({"row": range(len(names)), "value": values, "label": labels})
    frame["end"] = frame.value.clip(lower=0)
    base = plot(frame).encode(y=name_axis(names, width))
    colour = marked("datum.value > 0") if are_changes else alt.ColorValue(BLUE)
    bars = base.mark_bar(size=15).encode(x=alt.X("value:Q", axis=None, scale=alt.Scale(nice=False)), color=colour)
    figures = base.mark_text(align="left", dx=5).encode(x=alt.X("end:Q"), text=alt.Text("label:N"))
    return alt.layer(bars, figures).properties(height=26 * len(names))


def stacked_days(
    frame: pd.DataFrame, names: Sequence[str], palette: Sequence[str], money: Money, width: int, unit: str = "day"
) -> Any:
    """A stacked bar for each day, or week or month that it opens, from the columns day, name and cost.

    A missing day leaves a gap.
    """
    frame = frame.assign(order=frame.name.map({name: -i for i, name in enumerate(names)}))
    frame["end"] = frame.day + pd.Timedelta(hours=BAR_HOURS[unit])
    frame = frame.sort_values(["day", "order"])
    frame["top"] = frame.groupby(["day", frame.cost > 0]).cost.cumsum()
    frame["bottom"] = frame.top - frame.cost
    colour = colours("name", names, palette, width) if len(names) > 1 else alt.ColorValue(BLUE)
    return (
        plot(frame[["day", "end", "name", "top", "bottom"]])
        .mark_rect()
        .encode(
            x=time_axis(frame.day, width),
            x2=alt.X2("end:T"),
            y=alt.Y("top:Q", axis=money_axis(money)),
            y2=alt.Y2("bottom:Q"),
            color=colour,
        )
    )
