"""When a deadline will be missed."""

from datetime import date
from typing import Any

import altair as alt
import pandas as pd

from meterbook.analysis.erosion import Outlook
from meterbook.analysis.margin import Margin
from meterbook.analysis.nights import lacks_times
from meterbook.display import charts, words
from meterbook.display.blocks import Block, Chart, Column, Section, Table, Text, words_column
from meterbook.model.errors import suggest
from meterbook.model.findings import Finding
from meterbook.model.scope import Scope
from meterbook.questions.margin.compute import NOTABLE_CHANCE, SMALL_CHANCE, Trouble, is_at_risk, trouble_of, with_trend

SHOWN_PIPELINES = 15
CHARTED_NIGHTS = 730
METHOD = (
    "Slack is the time between a typical successful run's finish and its deadline. A failed or absent run is not on "
    "time. A breach is when the slack runs out, so that the typical run is late. The chances allow for a trend and for "
    "the way in which run times wander and jump. A date is given only where a trend supports one."
)


def lack(runs: pd.DataFrame, runs_as_of: date | None, has_deadline: bool, scope: Scope) -> str:
    """What is missing where no pipeline has a margin."""
    if runs_as_of is None:
        return "No runs. Add an orchestrator's export or a table with pipeline and finished_at, and set a deadline."
    if runs_as_of < scope.period.first_day or (runs.empty and not scope.team):
        return f"No runs in {scope.period.title}. Add a newer export of runs."
    if runs.empty:
        return f"None of the pipelines that ran belongs to {scope.team}."
    if lacks_times(runs, scope.timezone):
        return "finished_at holds days without times. Add the time at which each run finished."
    if has_deadline:
        return "No scheduled run has reached a deadline. Manual runs and backfills serve none."
    return 'No pipeline that ran has a deadline. Set one, such as -p deadline="06:00".'


def gaps(runs_as_of: date, expected: list[str], ran: set[str], scope: Scope) -> list[str]:
    """Sentences on runs that end early, and on the `expected` pipelines that never ran."""
    sentences = [f"Runs are known only through {words.day(runs_as_of)}."] if runs_as_of < scope.as_of else []
    for name in sorted(set(expected) - ran):
        hint = suggest(name, ran)
        sentences.append(f"{name} has a deadline but no runs. {hint if hint.endswith('?') else ''}")
    return sentences[:3]


def verdict(margin: Margin) -> str:
    if margin.outlook is None:
        return "No successful run" if margin.due else "No run was due"
    return "Not running" if margin.down_since else runs_out(margin.outlook)


def runs_out(outlook: Outlook) -> str:
    """The date or the status. A forecast without a date is no all-clear where its chance is notable."""
    if not outlook.breach_date and (outlook.chance_365_days or 0) >= NOTABLE_CHANCE:
        return "At risk"
    return words.runs_out(outlook.status, outlook.breach_date)


def on_weekday(margin: Margin) -> str:
    """The words to add to a slack that is one weekday's."""
    return f" on {margin.weekday}s" if margin.weekday else ""


def _headline(margin: Margin, trouble: Trouble, scope: Scope) -> str:
    name, outlook, deadline = margin.pipeline, margin.outlook, f"its {margin.deadline} deadline"
    slack = outlook.margin_minutes if outlook else 0
    on, breach = on_weekday(margin), words.day(margin.breach_date, year=True)
    return {
        "no success": f"{name} had no successful run {scope.period.during}",
        "down": f"{name} has had no successful run from {words.day(margin.down_since)} on",
        "breaching": f"{name} already misses {deadline}{on}, typically by {words.minutes(-slack)}",
        "eroding": f"{name} is on course to miss {deadline}{f'{on} from' if on else ''} around {breach}",
        "unsteady": f"{name} may start to miss {deadline}{on}",
        "tight": f"{name} has only {words.minutes(slack)} of slack before {deadline}{on}",
        "missed": f"{name} missed {deadline} on {margin.due - margin.met} of {words.count(margin.due, 'day')}",
    }[trouble.kind]


def finding(margin: Margin, scope: Scope) -> Finding | None:
    if not (trouble := trouble_of(margin, scope.as_of)):
        return None
    name, outlook, headline = margin.pipeline, margin.outlook, _headline(margin, trouble, scope)
    if trouble.kind in ("unsteady", "tight", "missed") and is_at_risk(margin):
        headline += f"; the chance that its slack runs out within a year is {words.chance(margin.breach_chance)}"
    if not trouble.needs_decision:
        return Finding("margin", name, headline, margin.owner)
    action = f"Shorten {name} or move its deadline"
    if trouble.kind in ("no success", "down"):
        action = f"Repair or retire {name}"
    elif trouble.kind == "eroding" and outlook:
        action += f" before {words.day(outlook.earliest or margin.breach_date, year=True)}"
    tradeoff = "Costs engineering time, or later data for its readers"
    return Finding("margin", name, headline, margin.owner, action=action, tradeoff=tradeoff, urgent=trouble.is_urgent)


def findings(margins: list[Margin], scope: Scope) -> list[Finding]:
    return [found for margin in margins if (found := finding(margin, scope))]


def detail(margin: Margin) -> str:
    """The slack, the trend, the range, the chances and who is hurt."""
    parts, outlook = [], margin.current
    if outlook and outlook.status in ("eroding", "no trend"):
        slack = f"It has {words.minutes(outlook.margin_minutes)} of slack{on_weekday(margin)}"
        soon, in_a_year = words.chance(outlook.chance_90_days), words.chance(outlook.chance_365_days)
        parts = [slack, f"The chance of running out is {soon} within 90 days and {in_a_year} within a year"]
        if outlook.breach_date:
            parts[0] += f" and loses {words.minutes(-(outlook.slope_minutes_per_month or 0))} a month"
            latest = words.short_day(outlook.latest) if outlook.latest else "over a year away"
            parts.append(f"The likely range is {words.short_day(outlook.earliest)} to {latest}")
    if margin.consequence:
        parts.append(f"When it is late: {margin.consequence}")
    if margin.owner:
        parts.append(f"Owner: {margin.owner}")
    return " ".join(map(words.sentence, parts))


def tables(margins: list[Margin]) -> dict[str, pd.DataFrame]:
    figures = ("margin_minutes", "slope_minutes_per_month", "breach_date", "earliest", "latest", "late_night_chance")
    chances = ("chance_90_days", "chance_365_days")
    of_weekday = {f"weekday_{name}": name for name in ("margin_minutes", "breach_date", *chances)}
    forecasts = []
    for m in margins:
        ordinary = m.ordinary or m.outlook
        row = {name: getattr(ordinary, name, None) for name in figures + chances}
        row |= {column: getattr(m.outlook, name) if m.weekday else None for column, name in of_weekday.items()}
        row |= {"pipeline": m.pipeline, "due": m.due, "met": m.met, "owner": m.owner, "weekday": m.weekday}
        forecasts.append(row | {"status": ordinary.status if ordinary else "no successful run"})
    steps = [(m.pipeline, step.day, step.minutes) for m in margins if m.outlook for step in m.outlook.steps]
    columns = ["pipeline", *figures, "status", "due", "met", "owner", *chances, "weekday", *of_weekday]
    return {
        "forecasts": pd.DataFrame(forecasts, columns=columns),
        "steps": pd.DataFrame(steps, columns=["pipeline", "date", "minutes"]),
    }


def conclusions(margins: list[Margin], scope: Scope) -> list[tuple[str, str]]:
    """Headlines with their details, the most pressing first. There is always one."""
    if troubles := [(margin, trouble) for margin in margins if (trouble := trouble_of(margin, scope.as_of))]:
        return [(_headline(margin, trouble, scope), detail(margin)) for margin, trouble in troubles]
    young = sum(m.outlook is None or m.outlook.status == "too little history" for m in margins)
    if young == len(margins):
        return [("There are too few runs to forecast a breach", "")]
    unknown = f"{words.count(young, 'pipeline')} cannot be judged yet: too few runs." if young else ""
    closest = max(margins, key=lambda margin: margin.breach_chance)
    if closest.breach_chance >= SMALL_CHANCE:
        headline = f"No breach is expected, but {closest.pipeline} could run out of slack within a year"
        return [(headline, f"{detail(closest)} {unknown}".strip())]
    small = f"The chance is under {SMALL_CHANCE:.0%} for each pipeline that has a forecast."
    return [("No pipeline is on course to miss its deadline within a year", f"{small} {unknown}".strip())]


def section(margins: list[Margin], warnings: list[str], scope: Scope) -> Section:
    headline, more = conclusions(margins, scope)[0]
    blocks: list[Block] = [Text(words.sentence(headline), "lead")]
    if more:
        blocks.append(Text(more))
    blocks += [chart(margin, scope) for margin in with_trend(margins)[:1]]
    blocks += [overview(margins), Text(METHOD, "method"), *(Text(warning, "warning") for warning in warnings)]
    return Section(blocks, tables=tables(margins), findings=findings(margins, scope))


def overview(margins: list[Margin], with_chance: bool = False) -> Table:
    columns = [words_column("Pipeline"), words_column("Owner", minor=True), Column("Deadline", minor=True)]
    columns += [Column("On time", minor=True), Column("Slack"), Column("Trend a month", minor=True)]
    if with_chance:
        columns.append(Column("Late run in 30 days", minor=True))
    columns += [Column("Breach in a year"), words_column("Runs out")]
    rows = []
    for m in margins[:SHOWN_PIPELINES]:
        now = m.current
        slack = words.minutes(now.margin_minutes) + on_weekday(m) if now else words.UNKNOWN
        trend = now.slope_minutes_per_month if now and now.status in ("eroding", "already breaching") else None
        row = [m.pipeline, m.owner or "", str(m.deadline), f"{m.met} of {m.due}", slack, words.minutes(trend)]
        if with_chance:
            row.append(words.percent(now.late_night_chance if now else None))
        row.append(words.chance(now.chance_365_days if now else None))
        is_only_tight = m.is_tight and verdict(m) == "No trend"
        row.append(f"Under {words.minutes(m.tight_minutes)} left" if is_only_tight else verdict(m))
        rows.append(row)
    if rest := margins[SHOWN_PIPELINES:]:
        on_time = f"{sum(m.met for m in rest):,} of {sum(m.due for m in rest):,}"
        rows.append([f"{len(rest):,} less urgent", "", "", on_time, *("" for _ in columns[4:])])
    return Table(columns, rows)


def chart(margin: Margin, scope: Scope) -> Chart:
    outlook = margin.outlook
    assert outlook
    history = margin.nights.dropna(subset="margin_minutes").assign(typical=outlook.typical).tail(CHARTED_NIGHTS)
    then, now = history.typical.iloc[0], outlook.margin_minutes
    since = f"{history.day.iloc[0]:%B %Y}"
    slack = f"Slack in {margin.pipeline}{on_weekday(margin)}"
    noticeable = max(5, 0.1 * abs(then))
    is_steady = (history.typical - now).abs().max() <= 2 * noticeable
    title = f"{slack} is {'steady' if is_steady else 'back'} at about {words.minutes(now)}"
    if abs(now - then) > noticeable:
        verb = "fallen" if now < then else "risen"
        title = f"{slack} has {verb} from {round(then):,} to {words.minutes(now)} since {since}"
    if margin.down_since:
        title = f"{slack} was about {words.minutes(now)} until its runs stopped succeeding"
    alt_text = f"Each run's slack and its typical level. {title}. Runs out: {verdict(margin)}."
    return Chart(title, alt_text, lambda width: _draw(margin, history, scope, width))


def _draw(margin: Margin, history: pd.DataFrame, scope: Scope, width: int) -> Any:
    outlook = margin.outlook
    assert outlook
    # A night that ran hours late would flatten the trend, so it is drawn at the floor, as an arrow.
    floor = min(history.typical.min(), 0) - 0.15 * max(history.typical.abs().max(), 1)
    points = history.assign(slack=history.margin_minutes.clip(lower=floor), is_below=history.margin_minutes < floor)
    breach_date = None if margin.down_since else margin.breach_date
    reach = pd.Series(
        [history.day.iloc[0], pd.Timestamp((outlook.latest or breach_date) if breach_date else scope.as_of)]
    )
    x = charts.time_axis(reach, width)
    y = alt.Y("slack:Q", title="Minutes of slack", axis=alt.Axis(tickCount=5), scale=alt.Scale(domainMin=floor))
    nights = charts.plot(points[["day", "slack", "is_below"]]).mark_point(filled=True, color=charts.GREY, opacity=0.8)
    shape = alt.when(is_below=True).then(alt.value("triangle-down")).otherwise(alt.value("circle"))
    size = alt.when(is_below=True).then(alt.value(45)).otherwise(alt.value(12))
    zero = charts.plot(pd.DataFrame({"slack": [0], "label": ["Deadline"]})).encode(y=y)
    layers = [
        nights.encode(x=x, y=y, shape=shape, size=size),
        charts.plot(points[["day", "typical"]]).mark_line(strokeWidth=2).encode(x=x, y=alt.Y("typical:Q")),
        zero.mark_rule(color=charts.INK),
        zero.mark_text(align="left", x=4, dy=-8).encode(text=alt.Text("label:N")),
    ]
    if outlook.status == "eroding" and breach_date:
        far = pd.Timestamp(scope.as_of) + pd.Timedelta(days=365)
        ends = pd.to_datetime([scope.as_of, outlook.earliest, outlook.latest or far, margin.breach_date])
        fan = pd.DataFrame({"day": ends, "slack": [outlook.margin_minutes, 0, 0, 0]})
        label = charts.plot(fan[3:].assign(label=words.short_day(margin.breach_date)))
        layers += [
            charts.plot(fan[1:3]).mark_line(color=charts.ORANGE, strokeWidth=9, opacity=0.3).encode(x=x, y=y),
            charts.plot(fan.iloc[[0, 3]]).mark_line(color=charts.ORANGE, strokeDash=[4, 3]).encode(x=x, y=y),
            label.mark_text(dy=16, fontWeight="bold", color=charts.ORANGE).encode(x=x, y=y, text=alt.Text("label:N")),
        ]
    return alt.layer(*layers)
