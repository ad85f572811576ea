"""The margin report: the first screen, and what took the margin of each pipeline at risk."""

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
    masthead,
    words_column,
)
from meterbook.model.scope import Scope
from meterbook.questions.margin import show
from meterbook.questions.margin.compute import Erosion, ExplainedStep, is_at_risk

SHOWN_STEPS = 6


def unknown(lack: str, scope: Scope) -> Section:
    title = f"{scope.period.name}: margins are not known"
    return Section([*masthead("Margin report", title, scope), Text(lack)], {"title": title})


def opening(margins: list[Margin], gaps: list[str], scope: Scope) -> Section:
    title, detail = show.conclusions(margins, scope)[0]
    blocks = masthead("Margin report", title, scope, " ".join(gaps))
    if detail:
        blocks.append(Text(detail))
    due, met = sum(m.due for m in margins), sum(m.met for m in margins)
    stats = [
        Stat("Deadlines met", words.percent(met / due if due else None), f"{met:,} of {due:,} {scope.period.during}"),
        Stat("At risk", f"{sum(map(is_at_risk, margins)):,} of {len(margins):,}", "pipelines, within a year"),
    ]
    if slacks := [(m.current.margin_minutes, m.pipeline + show.on_weekday(m)) for m in margins if m.current]:
        stats.append(Stat("Least slack", words.minutes(min(slacks)[0]), words.shortened(min(slacks)[1], 40)))
    blocks += [Stats(stats), show.overview(margins, with_chance=True), Text(show.METHOD, "method")]
    # This report's steps come with their causes, from the section on erosion.
    tables = {"forecasts": show.tables(margins)["forecasts"]}
    return Section(blocks, {"title": title}, tables, show.findings(margins, scope))


def _signed(minutes: float) -> str:
    return f"+{words.minutes(minutes)}" if round(minutes) > 0 else words.minutes(minutes)


def _step(step: ExplainedStep) -> Item:
    how = []
    if step.by_start is not None and step.by_start / step.minutes > 0.5:
        how.append("A later start" if step.by_start < 0 else "An earlier start")
    elif step.by_start is not None or step.task:
        run = "A longer run" if step.minutes < 0 else "A shorter run"
        how.append(f"{run}, in {step.task}" if step.task else run)
    detail = " ".join(map(words.sentence, [*how, *step.notes]))
    return Item(words.day(step.day, year=True), detail, _signed(step.minutes))


def _breakdown(erosion: Erosion) -> list[Block]:
    largest = sorted(erosion.steps, key=lambda step: -abs(step.minutes))[:SHOWN_STEPS]
    items = [_step(step) for step in erosion.steps if step in largest]
    smaller = len(erosion.steps) - len(largest)
    # Rounded so that the lines add up as shown.
    if rest := round(erosion.minutes) - sum(round(step.minutes) for step in largest):
        label = f"Gradual drift and {words.count(smaller, 'smaller step')}" if smaller else "Gradual drift"
        items.append(Item(label, "", _signed(rest)))
    split = ""
    if erosion.by_start is not None:
        by_run = round(erosion.minutes) - round(erosion.by_start)
        split = f"{_signed(erosion.by_start)} from when it starts, {_signed(by_run)} from how long it runs."
    since = erosion.margin.nights.day.iloc[0]
    items.append(Item(f"In all, since {since:%B %Y}", split, _signed(erosion.minutes), is_total=True))
    return [Text("Where the slack went", "heading"), Items(items)]


def _history(erosion: Erosion, scope: Scope) -> list[Block]:
    margin, forecasts = erosion.margin, erosion.forecasts or {}
    rows = [[period.title, show.runs_out(then)] for period, then in forecasts.items()]
    rows.append([scope.period.title, show.verdict(margin)])
    before = list(forecasts.values())[-1].breach_date if forecasts else None
    heading = "How the forecast has moved"
    if before and margin.outlook and margin.outlook.status == "eroding" and margin.breach_date:
        heading = "The date has not moved"
        if days := (margin.breach_date - before).days:
            way = "later" if days > 0 else "sooner"
            heading = f"The date is {words.count(abs(days), 'day')} {way} than last {scope.period.noun}"
    return [Text(heading, "heading"), Table([words_column("Forecast at the end of"), Column("Runs out")], rows)]


def erosion_section(erosions: list[Erosion], scope: Scope) -> Section:
    blocks: list[Block] = []
    steps, totals, earlier = [], [], []
    for erosion in erosions:
        margin, name = erosion.margin, erosion.margin.pipeline
        for step in erosion.steps:
            by_duration = None if step.by_start is None else step.minutes - step.by_start
            steps.append((name, step.day, step.minutes, step.by_start, by_duration, step.task, "; ".join(step.notes)))
        totals.append((name, erosion.minutes, erosion.minutes - erosion.drift, erosion.drift, erosion.by_start))
        if erosion.forecasts is not None:
            earlier += [
                (name, str(period), then.status, then.breach_date) for period, then in erosion.forecasts.items()
            ]
            found = show.finding(margin, scope)
            is_young = margin.outlook and margin.outlook.status == "too little history"
            quiet = (
                "has too few runs for a forecast" if is_young else "is not expected to run out of slack within a year"
            )
            headline = found.headline if found else f"{name} {quiet}"
            sides = Columns([_breakdown(erosion), _history(erosion, scope)])
            blocks += [Text(words.sentence(headline), "lead"), show.chart(margin, scope), sides]
    tables = {
        "steps": pd.DataFrame(
            steps, columns=["pipeline", "date", "minutes", "by_start", "by_duration", "task", "note"]
        ),
        "erosion": pd.DataFrame(totals, columns=["pipeline", "minutes", "by_steps", "by_drift", "by_start"]),
        "forecast_history": pd.DataFrame(earlier, columns=["pipeline", "month", "status", "breach_date"]),
    }
    return Section(blocks or [Text("No pipeline has enough runs to show a trend.", "absent")], tables=tables)
