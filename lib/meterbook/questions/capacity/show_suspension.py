"""Snowflake's overhead: idle time before a warehouse suspends, and the minimum at each resume."""

import pandas as pd

from meterbook.display import words
from meterbook.display.blocks import Block, Section, Text, folded, number_field, table_of, text_field
from meterbook.display.words import Money
from meterbook.model.findings import Finding
from meterbook.model.scope import Scope

TRUSTED_ERROR = 0.25


def section(replays: pd.DataFrame, today_seconds: int, scope: Scope) -> Section:
    today = replays[replays.auto_suspend_seconds == today_seconds].sort_values("credits", ascending=False)
    today = today.assign(error=today.credits / today.metered_credits.where(today.metered_credits > 0) - 1)
    busy, unused = today.busy_hours.sum(), today.idle_hours.sum() + today.minimum_hours.sum()
    headline = (
        f"Snowflake's warehouses stand idle for {words.percent(unused / (busy + unused or 1))} of their billed time"
    )
    fields = [
        text_field("Warehouse", "warehouse"),
        number_field("Busy hours", "busy_hours", words.number),
        number_field("Idle", "idle_hours", words.number),
        number_field("Minimum", "minimum_hours", words.number, minor=True),
        number_field("Model against meter", "error", words.signed_percent),
    ]
    settings = replays.groupby("auto_suspend_seconds")[["resumes", "cost"]].sum(min_count=1).reset_index()
    settings["change"] = settings.cost - today.cost.sum(min_count=1)
    options = [
        text_field(
            "Suspend after", "auto_suspend_seconds", lambda s: f"{s:,.0f} s" + " (today)" * (s == today_seconds)
        ),
        number_field("Resumes", "resumes", words.number),
        number_field("Cost", "cost", Money.of(scope).rough),
        number_field("Change", "change", Money.of(scope).signed),
    ]
    blocks: list[Block] = [
        Text(words.sentence(headline), "lead"),
        table_of(today, fields, 12),
        table_of(settings, options, 12),
    ]
    if not (today.error.abs() <= TRUSTED_ERROR).all():
        doubt = (
            "The model misses the metered credits by over a quarter"
            if today.error.notna().any()
            else "There is no metering to check the model against"
        )
        blocks.append(Text(f"{doubt}, so take these as rough. Check capacity.auto_suspend_seconds.", "warning"))
    if unsized := today.warehouse[today.credits.isna()].tolist():
        blocks.append(Text(f"These are of no known size, and in no cost here: {folded(unsized, 5)}.", "warning"))
    method = (
        "Replayed from the month's queries, on one cluster of each warehouse's usual size. "
        "Each resume bills at least a "
        "minute and empties the cache, which this does not price."
    )
    return Section(
        [*blocks, Text(method, "method")],
        tables={"auto_suspend": replays},
        findings=[Finding("autoscale", "Snowflake", headline)],
    )
