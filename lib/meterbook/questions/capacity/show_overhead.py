"""Capacity that is billed but not used: BigQuery's slots, and Snowflake's idle time."""

from typing import Any

import altair as alt
import pandas as pd

from meterbook.analysis.timetable import to_local
from meterbook.display import charts, words
from meterbook.display.blocks import (
    Block,
    Chart,
    Columns,
    Section,
    Stat,
    Stats,
    Text,
    folded,
    number_field,
    table_of,
    text_field,
)
from meterbook.display.words import Money
from meterbook.model.findings import Finding
from meterbook.model.scope import Scope
from meterbook.questions.capacity.compute import Overhead
from meterbook.questions.capacity.evidence import Evidence
from meterbook.questions.capacity.warehouses import Suspensions

CAUSES = ("Rounding up to 50 slots", "The one-minute hold", "Idle baseline")


def _slot_hours(value: float) -> str:
    return f"{value:,.1f}" if value >= 1 else words.number(value)


def slots(
    result: Overhead, senders: pd.DataFrame | None, evidence: Evidence, scope: Scope, is_approximate: bool
) -> Section:
    used, billed, ratio = result.used, result.billed, result.billed / result.used - 1
    subject = "BigQuery billed" if result.modelled else "By the autoscaler's rule, BigQuery bills"
    headline = f"{subject} {ratio:,.1%} more slot time than the recorded jobs used"
    if abs(ratio) < 0.0005:
        headline = f"{subject} only the slot time that jobs used"
    elif ratio < 0:
        headline = f"{subject} {-ratio:.1%} less slot time than jobs used; the rest was borrowed or free"
    hours, money = result.recorded_seconds / 3600, Money.of(scope)
    recorded = words.duration(hours) if hours < 48 else words.count(round(hours / 24), "day")
    source = f"recorded; our model is {result.modelled / billed - 1:+.1%} off" if result.modelled else "modelled"
    stats = [
        Stat("Slot-hours used", _slot_hours(used), f"in {recorded} of records"),
        Stat("Slot-hours billed", _slot_hours(billed), source),
    ]
    if (price := evidence.price) is not None and billed > used:
        basis = f"in that time, at {'the list' if evidence.is_list_price else 'your'} price of {money.price(price)}"
        stats.append(Stat("Paid for unused slots", money.exact((billed - used) * price), basis))
    baseline = f"The baseline is {result.baseline:,} slots" if result.baseline else "A baseline of 0 is assumed"
    method = "Modelled second by second: slots come in steps of 50, and each rise is held for a minute. "
    method += f"{baseline}. This is part of the bill, not an addition to it."
    if is_approximate:
        method = f"Approximate, from JOBS alone. {method}"
    blocks: list[Block] = [Text(words.sentence(headline), "lead"), Stats(stats)]
    if len(result.hourly) > 2:
        blocks.append(_overhead_chart(result, scope))
    tables = {"slot_overhead": pd.DataFrame({"cause": CAUSES, "slot_hours": result.causes})}
    if senders is not None:
        causes = [text_field("Cause", "cause"), number_field("Unused slot-hours", "slot_hours", _slot_hours)]
        fields = [
            text_field("Sender, in the main reservation", "sender"),
            number_field("Used", "used", _slot_hours),
            number_field("Unused", "unused", _slot_hours),
        ]
        by_cause = table_of(tables["slot_overhead"], causes, 3, ["slot_hours"])
        blocks.append(Columns([[by_cause], [table_of(senders, fields, 6, ["used", "unused"])]]))
        tables["overhead_senders"] = senders
    summary = {"used_slot_hours": used, "billed_slot_hours": billed, "overhead": ratio}
    finding = Finding("autoscale", "BigQuery slots", headline)
    return Section([*blocks, Text(method, "method")], {"autoscale": summary}, tables, [finding])


def unknown(result: Overhead, why: str) -> Section:
    """In place of an overhead that may be other projects' work."""
    summary = {"used_slot_hours": result.used, "billed_slot_hours": result.billed, "overhead": None}
    return Section([Text(f"How many slots went unused is not known. {why}", "absent")], {"autoscale": summary})


def _overhead_chart(result: Overhead, scope: Scope) -> Chart:
    causes = dict(zip(CAUSES, result.causes, strict=True))
    cause, gap = max(causes, key=lambda name: causes[name]), sum(causes.values())
    title = f"{cause} makes up {words.percent(causes[cause] / gap)} of the gap" if gap > 0 else "No slot went unused"
    hourly = result.hourly.assign(day=to_local(result.hourly.hour.to_numpy(), scope.timezone))
    if len(hourly) > 24 * 7:
        hourly = hourly.groupby(hourly.day.dt.normalize())[["used", "billed"]].mean().reset_index()
    frame = hourly.rename(columns={"used": "Used", "billed": "Billed"}).melt("day", ["Billed", "Used"], "slots", "mean")

    def draw(width: int) -> Any:
        y = alt.Y("mean:Q", stack=None, title="Mean slots", axis=alt.Axis(tickCount=4))
        colour = charts.colours("slots", ["Billed", "Used"], [charts.AMBER, charts.BLUE], width)
        areas = charts.plot(frame).mark_area(interpolate="step-after").properties(height=160)
        return areas.encode(x=charts.time_axis(frame.day, width), y=y, color=colour)

    return Chart(title, f"Slots billed and used over time ({scope.timezone}). {title}.", draw)


def _left_out(result: Suspensions) -> list[Block]:
    reasons = [
        (result.adaptive, "An adaptive warehouse has no auto-suspend setting, so it is not replayed: {}."),
        (
            result.unmatched,
            "The exported queries do not explain the metered credits of {}, so no idle time is claimed there. "
            "Export every user's queries with WAREHOUSE_SIZE, and check capacity.auto_suspend_seconds. "
            "Warehouses with several clusters are not modelled.",
        ),
        (result.unmetered, "Add WAREHOUSE_METERING_HISTORY to learn what was really billed for {}."),
    ]
    return [Text(reason.format(folded(names, 5)), "absent") for names, reason in reasons if names]


def suspension(result: Suspensions, scope: Scope) -> Section:
    replays, today, now = result.replays, result.today, result.today_seconds
    if replays.empty:
        return Section(_left_out(result), tables={"auto_suspend": replays})
    idle = f"idle for {words.percent(result.idle_share)} of their billed time"
    is_all = not (result.adaptive or result.unmatched or result.unmetered)
    headline = f"Snowflake's warehouses {'' if is_all else 'that can be replayed '}stand {idle}"
    if not result.is_metered:
        headline = f"If these warehouses suspend after {now:,} seconds, they stand {idle}"
    fields = [
        text_field("Warehouse", "warehouse"),
        number_field("Busy hours", "busy_hours", words.number),
        number_field("Idle hours", "idle_hours", words.number),
        number_field("Hours added by the minimum", "minimum_hours", words.number, minor=True),
        number_field("Credits an hour", "credits_an_hour", words.number),
    ]
    settings = replays.groupby("auto_suspend_seconds")[["resumes", "cost"]].sum(min_count=1).reset_index()
    settings["change"] = settings.cost - today.cost.sum(min_count=1)
    options = [
        text_field("Suspend after", "auto_suspend_seconds", lambda s: f"{s:,.0f} s{' (today)' if s == now else ''}"),
        number_field("Resumes", "resumes", words.number),
        number_field("Cost", "cost", Money.of(scope).rough),
        number_field("Change", "change", Money.of(scope).signed),
    ]
    blocks: list[Block] = [Text(words.sentence(headline), "lead")]
    blocks += [table_of(today, fields, 12), table_of(settings, options, 12)]
    blocks += _left_out(result)
    if unsized := today.warehouse[today.credits.isna()].tolist():
        blocks.append(Text(f"These are of no known size, and in no cost here: {folded(unsized, 5)}.", "warning"))
    rate = "metered rate" if result.is_metered else "usual size"
    method = (
        f"Replayed from the {scope.period.noun}'s queries, on one cluster at each warehouse's {rate}. "
        "Each resume is billed for at least a minute. It also empties the cache, and that cost is not included."
    )
    findings = [Finding("autoscale", "Snowflake", headline)] if result.is_metered else []
    return Section([*blocks, Text(method, "method")], tables={"auto_suspend": replays}, findings=findings)
