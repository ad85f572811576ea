"""Pipeline health on one screen."""

from collections.abc import Sequence
from datetime import date, datetime

import pandas as pd

from meterbook.display import words
from meterbook.display.blocks import Block, Board, Cell, Columns, Item, Items, Runbooks, Section, Text
from meterbook.model.findings import Finding
from meterbook.model.scope import Scope
from meterbook.model.watching import Mute
from meterbook.questions.health.compute import Check
from meterbook.questions.health.wording import RESPONSES, figure, headline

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


def link(check: Check, default: str | None) -> str:
    return (check.runbook or default or "#runbook-{signal}").replace("{signal}", check.signal)


def section(checks: list[Check], mutes: Sequence[Mute], moment: datetime, runbook: str | None, scope: Scope) -> Section:
    """`checks` come worst first, and `moment` is local."""
    alerts = [check for check in checks if check.status == "alert"]
    judged = sum(check.status != "unknown" for check in checks)
    title = f"No alert in {words.count(judged, 'check')}" if judged else "Nothing can be judged yet"
    title += f"; {len(checks) - judged:,} more lack data" * (0 < judged < len(checks))
    if alerts:
        title = f"{words.count(len(alerts), 'alert')}: {words.shortened(headline(alerts[0], scope), 72)}"
    shown_mutes = list(mutes[:3])
    room = SIDE_ITEMS - len(shown_mutes) - bool(mutes)
    items = [
        Item(
            headline(c, scope),
            f"{RESPONSES[c.signal][0]}. {f'Owner: {c.owner}' if c.owner else 'No owner'}.",
            link=link(c, runbook),
        )
        for c in alerts[: room - (len(alerts) > room)]
    ]
    if len(alerts) > len(items):
        items.append(Item(f"{len(alerts) - len(items):,} more", "All are in health.csv."))
    side: list[Block] = [Text("Alerts, worst first", "label"), Items(items or [Item("None")])]
    if mutes:
        more = [Item("", f"{len(mutes) - 3:,} more, in mutes.csv.")] * (len(mutes) > 3)
        side += [
            Text("Muted and quarantined", "label"),
            Items([*(_mute(m, moment.date()) for m in shown_mutes), *more]),
        ]
    eyebrow = " · ".join(
        filter(None, ["Health", scope.team, f"{words.day(moment, year=True)}, {moment:%H:%M} {scope.timezone}"])
    )
    legend = "Each line is the last 30 readings; percentages compare with the median of 14. A dash is not known."
    blocks: list[Block] = [
        Text(eyebrow, "eyebrow"),
        Text(title, "title"),
        Columns([side, [*_boards(checks, scope), Text(legend, "method")]]),
        Runbooks({signal: RESPONSES[signal] for signal in sorted({check.signal for check in alerts})}),
    ]
    findings = [
        Finding(c.signal, c.subject, headline(c, scope), c.owner, action=RESPONSES[c.signal][0], link=link(c, runbook))
        for c in alerts
    ]
    rows = [
        (c.subject, c.signal, c.status, c.value, c.usual, c.when, c.detail, c.owner)
        + ((RESPONSES[c.signal][0], link(c, runbook)) if c.status == "alert" else (None, None))
        for c in checks
    ]
    columns = ["subject", "signal", "status", "value", "usual", "date", "detail", "owner", "action", "runbook"]
    silenced = [(m.subject, m.signal, m.since, m.until, (moment.date() - m.since).days, m.reason) for m in mutes]
    tables = {
        "health": pd.DataFrame(rows, columns=columns),
        "mutes": pd.DataFrame(silenced, columns=["subject", "signal", "since", "until", "age_days", "reason"]),
    }
    return Section(blocks, {"title": title, "as_of": moment, "alerts": len(alerts)}, tables, findings)


def _mute(mute: Mute, today: date) -> Item:
    state = f"Muted until {words.day(mute.until)}" if mute.until else "Quarantined"
    detail = " ".join(map(words.sentence, filter(None, [state, mute.reason])))
    return Item(f"{mute.subject}: {mute.signal or 'all checks'}", detail, words.count((today - mute.since).days, "day"))


def _cell(check: Check | None, scope: Scope) -> Cell:
    if check is None:
        return Cell(words.UNKNOWN, "unknown")
    if check.signal in ("schema", "lineage"):
        return Cell(words.UNKNOWN if check.status == "unknown" else "Changed" if check.detail else "Same", check.status)
    has_change = check.signal != "freshness" and check.ratio is not None and abs(check.ratio - 1) >= 0.1
    note = words.signed_percent((check.ratio or 0) - 1) if has_change else ""
    return Cell(figure(check, scope), check.status, note, check.trend)


def _boards(checks: list[Check], scope: Scope) -> list[Block]:
    pipelines: dict[str, dict[str, Check]] = {}
    tables: dict[str, dict[str, Check]] = {}
    for check in checks:
        if check.signal != "stale":
            (tables if check.signal in TABLE_SIGNALS else pipelines).setdefault(check.subject, {})[check.signal] = check
    table_rows = min(len(tables), max(BOARD_ROWS // 3, BOARD_ROWS - len(pipelines)))
    blocks: list[Block] = []
    for label, subjects, signals, most, lack in (
        (
            "Pipeline",
            pipelines,
            PIPELINE_SIGNALS,
            BOARD_ROWS - table_rows,
            "No runs. Add an orchestrator's export, or use meterbook record.",
        ),
        (
            "Table",
            tables,
            TABLE_SIGNALS,
            table_rows,
            "No table snapshots. Add a table with table and observed_at, or dbt's sources.json.",
        ),
    ):
        shown = list(subjects.items())[: most - (len(subjects) > most)]
        rows = [[_name(name, own), *(_cell(own.get(signal), scope) for signal in signals)] for name, own in shown]
        if len(subjects) > len(shown):
            rows.append([Cell(f"{len(subjects) - len(shown):,} more, none worse", "unknown")])
        blocks.append(Board([label, *signals.values()], rows) if rows else Text(lack, "absent"))
    return blocks


def _name(name: str, checks: dict[str, Check]) -> Cell:
    for signal, note in (("absent", "no run"), ("failed", "failed")):
        if signal in checks and checks[signal].status in ("alert", "muted"):
            return Cell(name, checks[signal].status, note)
    return Cell(name, "ok")
