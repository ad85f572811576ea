"""The quarterly review of alert rules and unread models."""

from collections.abc import Sequence
from dataclasses import asdict

import pandas as pd

from meterbook.display import words
from meterbook.display.blocks import (
    Block,
    Item,
    Items,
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
from meterbook.model.money import cents
from meterbook.model.scope import Scope
from meterbook.questions.review.compute import JUDGED_DAYS, LEAST_ALERTS, RECENT_DAYS, RuleRecord

ACTIONS = {"remove": "Remove the rule {}", "demote": "Make {} a dashboard row"}
SHOWN = 20


def opening(quarter: str, parts: Sequence[Section], scope: Scope) -> Section:
    findings = [finding for part in parts for finding in part.findings]
    kinds = [finding.kind for finding in findings]
    claims = [
        f"{words.count(kinds.count(kind), noun)} {what}"
        for kind, noun, what in (
            ("alert_rule", "alert rule", "to demote or remove"),
            ("unread_model", "model", "that nobody reads"),
        )
        if kind in kinds
    ]
    is_judged = any(
        part.summary.get("alerts_fired") or part.summary.get("read_history_days", 0) >= JUDGED_DAYS for part in parts
    )
    title = f"{quarter}: {', and '.join(claims) or ('nothing to retire' if is_judged else 'too little data to review')}"
    eyebrow = " · ".join(filter(None, ["Quarterly review", scope.team, f"through {scope.period.title}"]))
    return Section([Text(eyebrow, "eyebrow"), Text(title, "title")], {"title": title}, findings=findings)


def alerts_section(records: list[RuleRecord]) -> Section:
    frame = pd.DataFrame([{**asdict(record), "proposal": record.proposal} for record in records], dtype=object)
    total = sum(record.alerts for record in records)
    headline, stats = (
        f"{words.count(total, 'alert')} fired",
        [Stat("Alerts", f"{total:,}", f"from {words.count(len(records), 'rule')}")],
    )
    for column, label, clause in (
        ("acted_on", "Acted on", "led to no action"),
        ("acknowledged", "Acknowledged", "were never acknowledged"),
    ):
        if frame[column].notna().all():
            headline += f"; {words.percent(1 - frame[column].sum() / total)} {clause}"
            stats.append(Stat(label, f"{frame[column].sum():,}", words.percent(frame[column].sum() / total)))
    left = total - sum(record.alerts for record in records if record.proposal in ACTIONS)
    stats.append(Stat("After the proposals", f"{left:,}", "would have fired"))
    fields = [
        text_field("Rule", "rule"),
        text_field("Owner", "owner", minor=True),
        number_field("Alerts", "alerts", words.number),
        number_field("Acknowledged", "acknowledged", words.number, minor=True),
        number_field("Acted on", "acted_on", words.number),
        text_field("Proposal", "proposal", str.capitalize),
    ]
    method = (
        "Keep a rule if a quarter of its alerts led to action. Remove it if none was ever acknowledged. "
        f"Otherwise demote it to a dashboard row. Under {LEAST_ALERTS} alerts are too few to judge."
    )
    findings = [
        Finding(
            "alert_rule",
            r.rule,
            f"{r.rule} fired {r.alerts:,} times, and led to action {words.count(r.acted_on or 0, 'time')}",
            r.owner,
            action=ACTIONS[r.proposal].format(r.rule),
        )
        for r in records
        if r.proposal in ACTIONS
    ]
    blocks: list[Block] = [
        Text(words.sentence(headline), "lead"),
        Stats(stats),
        table_of(frame, fields, SHOWN, ["alerts"]),
        Text(method, "method"),
    ]
    return Section(blocks, {"alerts_fired": total}, {"alert_rules": frame}, findings)


def models_section(models: pd.DataFrame, history_days: int, scope: Scope) -> Section:
    """`models` has table, owner, last_read, is_unread, minutes (a run) and monthly_cost."""
    unread, rare, money = models[models.is_unread], models[~models.is_unread], Money.of(scope)
    is_sure = history_days >= JUDGED_DAYS
    headline = f"Every model, or something built from it, was read within {min(history_days, JUDGED_DAYS)} days"
    if len(unread) and is_sure:
        headline = f"Nobody has read {words.count(len(unread), 'model')} in {JUDGED_DAYS} days"
        if unread.monthly_cost.notna().any():
            headline += f". Building them costs {money.rough(unread.monthly_cost.sum())} a month"
            headline += f" and {words.minutes(unread.minutes.sum())} a run" * bool(unread.minutes.sum())
    elif len(unread):
        headline = (
            f"The history is too short to tell: {words.count(len(unread), 'model')} had no reader in the "
            f"{words.count(history_days, 'day')} on record, and a yearly reader takes {JUDGED_DAYS} to show"
        )
    items, findings = [], []
    for model in unread.astype(object).where(unread.notna(), None).itertuples():
        facts = [f"Last read on {words.day(model.last_read, year=True)}" if model.last_read else "No read on record"]
        facts += [f"Takes {words.minutes(model.minutes)} a run"] if model.minutes else []
        facts += [f"Owner: {model.owner}"] if model.owner else []
        question, cost = f"Does anyone still need {model.table}?", model.monthly_cost
        items.append(
            Item(question, " ".join(map(words.sentence, facts)), "" if cost is None else f"{money.rough(cost)}/month")
        )
        if is_sure:
            findings.append(
                Finding("unread_model", model.table, question, model.owner, monthly_cost=cost and cents(cost))
            )
    blocks: list[Block] = [Text(words.sentence(headline), "lead")]
    if items:
        blocks.append(
            Items(
                items[:SHOWN] + [Item(f"{len(items) - SHOWN:,} more", "All are in models.csv.")] * (len(items) > SHOWN)
            )
        )
    if len(rare):
        fields = [text_field("Model", "table"), number_field("Last read", "last_read", words.short_day)]
        blocks += [
            Text(f"Quiet for {RECENT_DAYS} days, but read before that: keep these", "heading"),
            table_of(rare, fields, SHOWN),
        ]
    method = (
        "A model counts as read when it, or anything built from it, is read or exposed. "
        "Reads outside the log are unseen."
    )
    return Section([*blocks, Text(method, "method")], {"read_history_days": history_days}, {"models": models}, findings)
