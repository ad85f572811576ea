"""The margin report: the first screen, and what took the margin of each pipeline at risk."""

from collections.abc import Mapping, Sequence
from datetime import date

import pandas as pd

from meterbook.analysis.margin import Margin
from meterbook.display import words
from meterbook.display.blocks import (
    Block,
    Column,
    Columns,
    Item,
    Items,
    Section,
    Stat,
    Stats,
    Table,
    Text,
    absent,
    masthead,
    words_column,
)
from meterbook.model.periods import Month
from meterbook.model.scope import Scope
from meterbook.questions.margin import show as margin_view
from meterbook.questions.margin.causes import Erosion, ExplainedStep

DETAILED = 6
History = Sequence[tuple[Month, str, date | None]]


def opening(margins: list[Margin] | str, gaps: Sequence[str], scope: Scope) -> Section:
    if isinstance(margins, str):
        title = f"{scope.period.name}: margins are not known"
        return Section([*masthead("Margin report", title, scope), Text(margins)], {"title": title})
    title, detail = margin_view.conclusions(margins, scope)[0]
    blocks = masthead("Margin report", title, scope, " ".join(gaps) or None) + [Text(detail)] * bool(detail)
    due, met = sum(m.due for m in margins), sum(m.met for m in margins)
    at_risk = [m for m in margins if m.breach_date or m.down_since or (m.outlook is None and m.due)]
    stats = [
        Stat("Deadlines met", words.percent(met / due if due else None), f"{met:,} of {due:,} in {scope.period.name}"),
        Stat("At risk", f"{len(at_risk):,} of {len(margins):,}", "pipelines, within a year"),
    ]
    if slacks := [(m.outlook.margin_minutes, m.pipeline) for m in margins if m.outlook]:
        stats.append(Stat("Least slack", words.minutes(min(slacks)[0]), words.shortened(min(slacks)[1], 40)))
    blocks += [Stats(stats), margin_view.overview(margins, with_chance=True), Text(margin_view.METHOD, "method")]
    findings = [found for margin in margins if (found := margin_view.finding(margin, scope))]
    return Section(blocks, {"title": title}, margin_view.tables(margins), findings)


def _signed(minutes: float) -> str:
    return "+" * (round(minutes) > 0) + words.minutes(minutes)


def _step(step: ExplainedStep) -> Item:
    how = []
    if step.by_start is not None and abs(step.by_start) > abs(step.minutes) / 2:
        how.append("A later start" if step.by_start < 0 else "An earlier start")
    elif step.by_start is not None or step.task:
        how.append(
            ("A longer run" if step.minutes < 0 else "A shorter run") + (f", in {step.task}" if step.task else "")
        )
    return Item(
        words.day(step.day, year=True), " ".join(map(words.sentence, [*how, *step.notes])), _signed(step.minutes)
    )


def _breakdown(erosion: Erosion) -> list[Block]:
    items = [_step(step) for step in erosion.steps[-12:]]
    if earlier := erosion.steps[:-12]:
        items.insert(
            0, Item(words.count(len(earlier), "earlier step"), "", _signed(sum(step.minutes for step in earlier)))
        )
    # Rounded so that the lines add up as shown.
    shown = sum(round(step.minutes) for step in erosion.steps[-12:]) + round(sum(step.minutes for step in earlier))
    items.append(Item("Gradual drift", "", _signed(round(erosion.minutes) - shown)))
    split = ""
    if erosion.by_start is not None:
        by_run = round(erosion.minutes) - round(erosion.by_start)
        split = f"{_signed(erosion.by_start)} from when it starts, {_signed(by_run)} from how long it runs."
    return [
        Text("Where the slack went", "heading"),
        Items([*items, Item("In all", split, _signed(erosion.minutes), True)]),
    ]


def _history(margin: Margin, history: History, scope: Scope) -> list[Block]:
    assert margin.outlook
    rows = [
        [month.title, words.short_day(day) if day and status == "eroding" else margin_view.without_date(status)]
        for month, status, day in [
            *history,
            (scope.period, "not running" if margin.down_since else margin.outlook.status, margin.breach_date),
        ]
    ]
    heading = "How the date has moved"
    if history and (then := history[-1][2]) and margin.breach_date and margin.outlook.status == "eroding":
        days = (margin.breach_date - then).days
        heading = (
            f"The date is {words.count(abs(days), 'day')} {'later' if days > 0 else 'sooner'} than last month"
            if days
            else "The date has not moved"
        )
    return [Text(heading, "heading"), Table([words_column("Forecast at the end of"), Column("Runs out")], rows)]


def erosion_section(
    margins: list[Margin], erosions: Mapping[str, Erosion], histories: Mapping[str, History], scope: Scope
) -> Section:
    """`histories` holds the pipelines that are shown in detail."""
    blocks: list[Block] = []
    for margin in [margin for margin in margins if margin.pipeline in histories]:
        found = margin_view.finding(margin, scope)
        headline = found.headline if found else f"{margin.pipeline}: {margin_view.verdict(margin).lower()}"
        sides = [_breakdown(erosions[margin.pipeline]), _history(margin, histories[margin.pipeline], scope)]
        blocks += [Text(words.sentence(headline), "lead"), margin_view.chart(margin, scope), Columns(sides)]
    steps = [
        (name, s.day, s.minutes, s.by_start, s.by_duration, s.task, "; ".join(s.notes))
        for name, erosion in erosions.items()
        for s in erosion.steps
    ]
    totals = [(name, e.minutes, e.minutes - e.drift, e.drift, e.by_start) for name, e in erosions.items()]
    earlier = [(name, str(month), status, day) for name, history in histories.items() for month, status, day in history]
    tables = {
        "steps": pd.DataFrame(
            steps, columns=["pipeline", "date", "minutes", "by_start", "by_duration", "task", "note"]
        ),
        "erosion": pd.DataFrame(totals, columns=["pipeline", "minutes", "by_steps", "by_drift", "by_start"]),
        "forecast_history": pd.DataFrame(earlier, columns=["pipeline", "month", "status", "breach_date"]),
    }
    return Section(blocks or absent("No pipeline has enough runs to show a trend.").blocks, tables=tables)
