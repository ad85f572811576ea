"""Pipeline health on one screen."""

from datetime import date

import pandas as pd

from meterbook.display import words
from meterbook.display.blocks import Block, Board, Cell, Columns, Item, Items, Runbooks, Section, Text
from meterbook.display.words import Money
from meterbook.model.findings import Finding
from meterbook.model.scope import Scope
from meterbook.model.watching import Mute
from meterbook.questions.health.checks import Check
from meterbook.questions.health.compute import State

PIPELINE_SIGNALS = {"slack": "Slack", "duration": "Duration", "rows": "Rows", "cost": "Cost", "memory": "Memory"}
TABLE_SIGNALS = {
    "freshness": "Age",
    "volume": "Rows",
    "distribution": "Distribution",
    "schema": "Schema",
    "lineage": "Lineage",
}
# What fits a screen of 1440 by 900.
BOARD_ROWS = 18
SIDE_ITEMS = 9
SHOWN_MUTES = 3
NOTABLE_CHANGE = 0.1
LEGEND = (
    "Slack is the time left before the deadline. Each line shows the last 30 readings, and a small percentage "
    "is the change from the usual. A dash means that the value is not known."
)
NO_RUNS = "No runs. Add an orchestrator's export, or use meterbook record."
NO_SNAPSHOTS = "No table snapshots. Add a table with table and observed_at, or dbt's sources.json."
# The action, and the runbook that stands in until a team links its own.
RESPONSES = {
    "stale": ("Restart the export", ("Nothing newer has arrived, so the platform's state is unknown. "
    "Check the job that exports runs, then the scheduler itself.")),
    "absent": ("Find out why it has not run", ("Check that the schedule is on and that no upstream job or sensor "
    "holds it. Start it, and tell its readers that data is late.")),
    "failed": ("Fix it and run it again", ("Read the first error of the last attempt. "
    "Rerun only once the cause is known, since retries cost money.")),
    "slack": ("Find the slow step", ("Compare this run's start and tasks with last week's. "
    "The margin report dates each loss.")),
    "freshness": ("Check the job that loads it", ("Find the last load and its source. "
    "Tell the table's readers how old it is.")),
    "snapshot": ("Check the job that takes its snapshots", ("The table may have loaded unseen. "
    "Take a snapshot now, and look at the load only if that shows it to be old.")),
    "memory": ("Raise the limit or cut the working set", ("Raise the limit before the date shown, "
    "then look for the step that holds everything in memory.")),
    "schema": ("Confirm the change with its readers", ("Check that it was planned, "
    "and that no model or dashboard uses a removed column.")),
    "lineage": ("Confirm the new sources", ("Check that it was planned, "
    "and that new sources are ready before the table is built.")),
    "rows": ("Check its input", "Look for a source that was partial or loaded twice, or for a changed filter or join."),
    "volume": ("Check the last load", "Look for a partial load, a double load or a deletion before anyone reads it."),
    "distribution": ("Look at the new rows", ("Compare the latest rows with the day before, "
    "and ask the source's owner what changed.")),
    "duration": ("Compare it with the last good run", ("A longer run suggests more input or a worse plan. "
    "A much shorter one may have skipped its work.")),
    "cost": ("Find what changed", ("Compare machines, input and attempts with the last usual run, "
    "and look at the latest merge.")),
}  # fmt: skip


def _response(check: Check) -> str:
    return "snapshot" if check.is_unseen else check.signal


def link(check: Check, default: str | None) -> str:
    return (check.runbook or default or f"#runbook-{_response(check)}").replace("{signal}", check.signal)


def section(state: State, runbook: str | None, scope: Scope) -> Section:
    checks, alerts, mutes, moment = state.checks, state.alerts, state.mutes, state.moment
    findings = [
        Finding(
            c.signal, c.subject, headline(c, scope), c.owner, action=RESPONSES[_response(c)][0], link=link(c, runbook)
        )
        for c in alerts
    ]
    judged = sum(check.status != "unknown" for check in checks)
    title = f"No alert in {words.count(judged, 'check')}" if judged else "Nothing can be judged yet"
    if findings:
        title = f"{words.count(len(findings), 'alert')}: {words.shortened(findings[0].headline, 72)}"
    elif 0 < judged < len(checks):
        title += f"; {len(checks) - judged:,} more lack data"
    when = f"{words.day(moment, year=True)}, {moment:%H:%M} {scope.timezone}"
    blocks: list[Block] = [
        Text(" · ".join(filter(None, ["Health", scope.team, when])), "eyebrow"),
        Text(title, "title"),
        Columns(
            [_side(findings, mutes, moment.date()), [*_boards(checks, scope, moment.date()), Text(LEGEND, "method")]]
        ),
        Runbooks({signal: RESPONSES[signal] for signal in sorted(set(map(_response, alerts)))}),
    ]
    rows = [
        (c.subject, c.signal, c.status, c.value, c.usual, c.when, c.detail, c.owner)
        + ((RESPONSES[_response(c)][0], link(c, runbook)) if c.status == "alert" else (None, None))
        for c in checks
    ]
    columns = ["subject", "signal", "status", "value", "usual", "date", "detail", "owner", "action", "runbook"]
    silenced = [(m.subject, m.signal, m.since, m.until, (moment.date() - m.since).days, m.reason) for m in mutes]
    tables = {
        "health": pd.DataFrame(rows, columns=columns),
        "mutes": pd.DataFrame(silenced, columns=["subject", "signal", "since", "until", "age_days", "reason"]),
    }
    return Section(blocks, {"title": title, "as_of": moment, "alerts": len(alerts)}, tables, findings)


def _side(findings: list[Finding], mutes: list[Mute], today: date) -> list[Block]:
    """The alerts and the mutes, as far as they fit."""
    room = SIDE_ITEMS - min(len(mutes), SHOWN_MUTES) - 1 if mutes else SIDE_ITEMS
    shown = findings if len(findings) <= room else findings[: room - 1]
    items = [
        Item(f.headline, f"{f.action}. {f'Owner: {f.owner}' if f.owner else 'No owner'}.", link=f.link) for f in shown
    ]
    if len(findings) > len(shown):
        items.append(Item(f"{len(findings) - len(shown):,} more", "All are in health.csv."))
    blocks: list[Block] = [Text("Alerts, worst first", "label"), Items(items or [Item("None")])]
    silenced = [_mute(mute, today) for mute in mutes[:SHOWN_MUTES]]
    if len(mutes) > SHOWN_MUTES:
        silenced.append(Item("", f"{len(mutes) - SHOWN_MUTES:,} more, in mutes.csv."))
    return [*blocks, Text("Muted and quarantined", "label"), Items(silenced)] if mutes else blocks


def _mute(mute: Mute, today: date) -> Item:
    state = f"Muted until {words.day(mute.until)}" if mute.until else "Quarantined"
    detail = " ".join(map(words.sentence, filter(None, [state, mute.reason])))
    return Item(f"{mute.subject}: {mute.signal or 'all checks'}", detail, words.count((today - mute.since).days, "day"))


def _cell(check: Check | None, scope: Scope) -> Cell:
    if check is None:
        return Cell(words.UNKNOWN, "unknown")
    if check.signal in ("schema", "lineage"):
        return Cell(words.UNKNOWN if check.status == "unknown" else "Changed" if check.detail else "Same", check.status)
    # Freshness has a limit, and no usual value to differ from.
    change = 0 if check.signal == "freshness" or check.ratio is None else check.ratio - 1
    note = words.signed_percent(change) if abs(change) >= NOTABLE_CHANGE else ""
    return Cell(figure(check, scope), check.status, note, check.trend)


def _boards(checks: list[Check], scope: Scope, today: date) -> list[Block]:
    pipelines: dict[str, dict[str, Check]] = {}
    tables: dict[str, dict[str, Check]] = {}
    for check in checks:
        if check.signal != "stale":
            (tables if check.signal in TABLE_SIGNALS else pipelines).setdefault(check.subject, {})[check.signal] = check
    table_rows = min(len(tables), max(BOARD_ROWS // 3, BOARD_ROWS - len(pipelines)))
    return [
        _board("Pipeline", pipelines, PIPELINE_SIGNALS, BOARD_ROWS - table_rows, scope, today)
        or Text(NO_RUNS, "absent"),
        _board("Table", tables, TABLE_SIGNALS, table_rows, scope, today) or Text(NO_SNAPSHOTS, "absent"),
    ]


def _board(
    label: str, subjects: dict[str, dict[str, Check]], signals: dict[str, str], most: int, scope: Scope, today: date
) -> Board | None:
    shown = list(subjects.items())[: most if len(subjects) <= most else most - 1]
    rows = [[_name(name, own, today), *(_cell(own.get(signal), scope) for signal in signals)] for name, own in shown]
    if len(subjects) > len(shown):
        rows.append([Cell(f"{len(subjects) - len(shown):,} more, none worse", "unknown")])
    return Board([label, *signals.values()], rows) if rows else None


def _name(name: str, checks: dict[str, Check], today: date) -> Cell:
    """The subject, with the day of its oldest reading unless that is today's."""
    for signal, note in (("absent", "no run"), ("failed", "failed")):
        if signal in checks and checks[signal].status in ("alert", "muted"):
            return Cell(name, checks[signal].status, note)
    if not (read_on := min((check.when for check in checks.values() if check.when), default=None)):
        return Cell(name, "unknown", "unseen")
    status = checks["absent"].status if "absent" in checks else "ok"
    return Cell(name, status, words.short_day(read_on, year=False) if read_on < today else "")


def figure(check: Check, scope: Scope, value: float | None = None) -> str:
    value = check.value if value is None else value
    if value is None:
        return words.UNKNOWN
    if check.signal in ("slack", "duration"):
        return words.minutes(value) if abs(value) >= 1 or check.signal == "slack" else f"{words.number(value * 60)} s"
    if check.signal in ("freshness", "absent", "stale"):
        if value < 1:
            return words.minutes(value * 60)
        return f"{words.number(round(value, 1))} h" if value < 72 else words.count(round(value / 24), "day")
    if check.signal == "memory":
        return words.percent(value)
    return Money.of(scope).rough(value) if check.signal == "cost" else words.compact(value)


def headline(check: Check, scope: Scope) -> str:
    name, today, usual = check.subject, figure(check, scope), figure(check, scope, check.usual)
    late = words.minutes(-(check.value or 0))
    last_run = f"finished no run since {words.day(check.when)}" if check.when else "no run on record"
    if check.signal == "absent" and check.value is not None and check.value < 20:
        last_run = f"finished no run for {today}"
    full = f", and would be full around {check.when:%B %Y}" if check.when else ""
    stale = (
        f"{name} is {today} old; it missed its usual update"
        if check.detail
        else f"{name} is {today} old; its limit is {usual}"
    )
    if check.value is None:
        stale = f"{name} has had no snapshot since {words.day(check.when)}"
    elif check.is_unseen:
        stale = f"{name}'s snapshot is overdue; its last known update was {today} ago"
    return {
        "stale": f"No data since {words.day(check.when, year=True)}",
        "absent": f"{name} has {last_run}",
        "failed": f"{name} failed on {words.day(check.when)}",
        "slack": f"{name} finished {late} late" if (check.value or 0) < 0 else f"{name} had only {today} of slack",
        "freshness": stale,
        "memory": f"{name} uses {today} of its memory{full}",
        "schema": f"{name} changed its columns: {words.shortened(check.detail, 80)}",
        "lineage": f"{name} changed its sources: {words.shortened(check.detail, 80)}",
        "rows": f"{name} handled {today} rows, against a usual {usual}",
        "volume": f"{name} has {today} rows, against a usual {usual}",
        "distribution": f"{name} has a {check.detail} of {today}, against a usual {usual}",
        "duration": f"{name} ran for {today}, against a usual {usual}",
        "cost": f"{name} cost {today}, against a usual {usual}",
    }[check.signal]
