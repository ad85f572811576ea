"""What autoscaling really costs: slots billed but not used, and work that it hid."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import altair as alt
import pandas as pd

from meterbook.analysis.nights import to_local
from meterbook.display import charts, words
from meterbook.display.blocks import (
    Block,
    Chart,
    Columns,
    Section,
    Stat,
    Stats,
    Text,
    number_field,
    table_of,
    text_field,
)
from meterbook.display.words import Money
from meterbook.model.findings import Finding
from meterbook.model.scope import Scope

CAUSES = ("Rounding up to 50 slots", "The one-minute hold", "Idle baseline")


@dataclass(frozen=True)
class Overhead:
    """Slot-hours. `modelled` is set where `billed` was recorded. `causes` are rounding, hold and idle baseline."""

    used: float
    billed: float
    modelled: float | None
    causes: Sequence[float]
    recorded_seconds: int
    hourly: pd.DataFrame
    baseline: int
    is_approximate: bool


def overhead_section(
    result: Overhead, scope: Scope, price: float | None, is_list: bool, senders: pd.DataFrame | None
) -> Section:
    used, billed, ratio = result.used, result.billed, result.billed / result.used - 1
    subject = "BigQuery billed" if result.modelled else "By the autoscaler's rule, BigQuery bills"
    headline = f"{subject} {ratio:,.1%} more slot time than the recorded jobs used"
    if abs(ratio) < 0.0005:
        headline = f"{subject} only the slot time that jobs used"
    elif ratio < 0:
        headline = f"{subject} {-ratio:.1%} less slot time than jobs used; the rest was borrowed or free"
    hours = result.recorded_seconds / 3600
    recorded = words.duration(hours) if hours < 48 else words.count(round(hours / 24), "day")
    source = f"recorded; our model is {result.modelled / billed - 1:+.1%} off" if result.modelled else "modelled"
    stats = [
        Stat("Slot-hours used", f"{used:,.1f}" if used >= 1 else words.number(used), f"in {recorded} of records"),
        Stat("Slot-hours billed", f"{billed:,.1f}" if billed >= 1 else words.number(billed), source),
    ]
    if price is not None and billed > used:
        basis = f"in that time, at {'the list' if is_list else 'your'} price of {Money.of(scope).price(price)}"
        stats.append(Stat("Paid for unused slots", Money.of(scope).exact((billed - used) * price), basis))
    method = "Approximate, from JOBS alone. " * result.is_approximate + (
        "Modelled second by second: slots come in steps of 50, and each rise is held for a minute. "
        f"{f'The baseline is {result.baseline:,} slots' if result.baseline else 'A baseline of 0 is assumed'}. "
        "This is part of the bill, not an addition to it."
    )
    blocks: list[Block] = [Text(words.sentence(headline), "lead"), Stats(stats)]
    if len(result.hourly) > 2:
        blocks.append(_overhead_chart(result, scope))
    tables = {"slot_overhead": pd.DataFrame({"cause": CAUSES, "slot_hours": result.causes})}
    if senders is not None:
        causes = [text_field("Unused slot-hours", "cause"), number_field("", "slot_hours", words.number)]
        fields = [
            text_field("Caused by, in the main reservation", "sender"),
            number_field("Used", "used", words.number),
            number_field("Unused", "unused", words.number),
        ]
        blocks.append(
            Columns([[table_of(tables["slot_overhead"], causes, 3, ["slot_hours"])], [table_of(senders, fields, 6)]])
        )
        tables["overhead_senders"] = senders
    summary = {"used_slot_hours": used, "billed_slot_hours": billed, "overhead": ratio}
    return Section(
        [*blocks, Text(method, "method")],
        {"autoscale": summary},
        tables,
        [Finding("autoscale", "BigQuery slots", headline)],
    )


def _overhead_chart(result: Overhead, scope: Scope) -> Chart:
    causes = dict(zip(CAUSES, result.causes, strict=True))
    cause, gap = max(causes, key=lambda name: causes[name]), sum(causes.values())
    title = f"{cause} makes up {words.percent(causes[cause] / gap)} of the gap" if gap > 0 else "No slot went unused"
    hourly = result.hourly.assign(day=to_local(result.hourly.hour.to_numpy(), scope.timezone))
    if len(hourly) > 24 * 7:
        hourly = hourly.groupby(hourly.day.dt.normalize())[["used", "billed"]].mean().reset_index()
    frame = hourly.rename(columns={"used": "Used", "billed": "Billed"}).melt("day", ["Billed", "Used"], "slots", "mean")

    def draw(width: int) -> Any:
        return (
            charts.plot(frame)
            .mark_area(interpolate="step-after")
            .encode(
                x=charts.time_axis(frame.day, width),
                y=alt.Y("mean:Q", stack=None, title="Mean slots", axis=alt.Axis(tickCount=4)),
                color=charts.colours("slots", ["Billed", "Used"], [charts.AMBER, charts.BLUE], width),
            )
            .properties(height=160)
        )

    return Chart(title, f"Slots billed and used over time ({scope.timezone}). {title}.", draw)
