"""The quarterly review of alert rules and unread models."""

import dataclasses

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
from meterbook.model.periods import Month, Period, Quarter
from meterbook.model.scope import Scope
from meterbook.questions.review.compute import (
    JUDGED_DAYS,
    LEAST_ALERTS,
    RECENT_DAYS,
    QuietModel,
    RuleRecord,
    is_long_enough,
)

ACTIONS = {"remove": "Remove the rule {}", "demote": "Make {} a dashboard row"}
QUESTION = "Does anyone still need {}?"
MODELS_METHOD = (
    "A model counts as read when it, or anything built from it, is read or exposed. Reads outside the log are unseen."
)
NO_MATCH = "The log cannot tell which models are unread, since no table in it matches a model's schema and name"
SHOWN = 20
DOUBTS = {
    "too young": (
        "Too young to judge",
        f"These, or models built from them, are under {JUDGED_DAYS} days old, so a yearly reader may be yet to come.",
    ),
    "not logged": (
        "Outside the log",
        "These, or models built from them, are in schemas in which the log has no read of any model. "
        "A log of those schemas would settle it, or the manifest.json of the dbt target that built the logged tables.",
    ),
}


def reviewed_name(period: Period) -> str:
    """The period, or for a month its quarter."""
    if not isinstance(period, Month):
        return period.title
    end = pd.Timestamp(period.last_day)
    return f"Q{end.quarter} {end.year}" if end.is_quarter_end else f"Q{end.quarter} {end.year} so far"


def opening(alerts: Section, models: Section, scope: Scope) -> Section:
    claims = []
    if alerts.findings:
        claims.append(f"{words.count(len(alerts.findings), 'alert rule')} to demote or remove")
    if models.findings:
        claims.append(f"{words.count(len(models.findings), 'model')} that nobody reads")
    is_long = is_long_enough(models.summary.get("read_history_days", 0))
    is_judged = alerts.summary.get("alerts_fired") or (is_long and models.tables["models"].doubt.isna().all())
    claim = ", and ".join(claims) or ("nothing to retire" if is_judged else "too little data to review")
    title, findings = f"{reviewed_name(scope.period)}: {claim}", [*alerts.findings, *models.findings]
    report = "Quarterly review" if isinstance(scope.period, Month | Quarter) else "Review"
    when = f"through {scope.period.title}" if isinstance(scope.period, Month) else scope.period.title
    eyebrow = " · ".join(filter(None, [report, scope.team, when]))
    return Section([Text(eyebrow, "eyebrow"), Text(title, "title")], {"title": title}, findings=findings)


def alerts_section(records: list[RuleRecord]) -> Section:
    frame = pd.DataFrame([{**vars(record), "proposal": record.proposal} for record in records], dtype=object)
    total = sum(record.alerts for record in records)
    headline = f"{words.count(total, 'alert')} fired"
    stats = [Stat("Alerts", f"{total:,}", f"from {words.count(len(records), 'rule')}")]
    outcomes = [
        ("acted_on", "Acted on", "led to no action"),
        ("acknowledged", "Acknowledged", "were never acknowledged"),
    ]
    for column, label, clause in outcomes:
        if frame[column].notna().all():
            headline += f"; {words.percent(1 - frame[column].sum() / total)} {clause}"
            stats.append(Stat(label, f"{frame[column].sum():,}", words.percent(frame[column].sum() / total)))
    left = total - sum(record.alerts for record in records if record.is_finding)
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
    findings = [_rule_finding(record) for record in records if record.is_finding]
    table = table_of(frame, fields, max(SHOWN, len(findings)), summed=["alerts"])
    blocks: list[Block] = [Text(words.sentence(headline), "lead"), Stats(stats), table, Text(method, "method")]
    return Section(blocks, {"alerts_fired": total}, {"alert_rules": frame}, findings)


def _rule_finding(record: RuleRecord) -> Finding:
    rule, acted_on = record.rule, words.count(record.acted_on or 0, "time")
    headline = f"{rule} fired {record.alerts:,} times, and led to action {acted_on}"
    return Finding("alert_rule", rule, headline, record.owner, action=ACTIONS[record.proposal].format(rule))


def models_section(quiet: list[QuietModel], history_days: int, has_match: bool, scope: Scope) -> Section:
    frame = pd.DataFrame(quiet, columns=[field.name for field in dataclasses.fields(QuietModel)])
    frame = frame.astype({"is_unread": bool, "minutes": float, "monthly_cost": float})
    unread, money = [model for model in quiet if model.is_unread], Money.of(scope)
    headline = _models_headline(frame, history_days, money) if has_match else NO_MATCH
    blocks: list[Block] = [Text(words.sentence(headline), "lead")]
    items = [_model_item(model, money) for model in unread[:SHOWN]]
    if len(unread) > SHOWN:
        items.append(Item(f"{len(unread) - SHOWN:,} more", "All are in models.csv."))
    if items:
        blocks.append(Items(items))
    for doubt, (heading, reason) in DOUBTS.items():
        if len(unjudged := frame[frame.doubt == doubt]):
            fields = [text_field("Model", "table")]
            if unjudged.first_built.notna().any():
                fields.append(number_field("First built", "first_built", words.short_day))
            blocks += [Text(heading, "heading"), table_of(unjudged, fields, SHOWN), Text(reason, "method")]
    if len(rare := frame[~frame.is_unread & frame.doubt.isna()]):
        fields = [text_field("Model", "table"), number_field("Last read", "last_read", words.short_day)]
        blocks.append(Text(f"Quiet for {RECENT_DAYS} days, but read before that: keep these", "heading"))
        blocks.append(table_of(rare, fields, SHOWN))
    findings = [_model_finding(model) for model in unread] if is_long_enough(history_days) else []
    return Section(
        [*blocks, Text(MODELS_METHOD, "method")], {"read_history_days": history_days}, {"models": frame}, findings
    )


def _models_headline(quiet: pd.DataFrame, history_days: int, money: Money) -> str:
    unread, unjudged = quiet[quiet.is_unread], int(quiet.doubt.notna().sum())
    if unread.empty and unjudged:
        return f"No model is known to be unread, but {unjudged:,} cannot be judged from these exports"
    if unread.empty:
        return f"Every model, or something built from it, was read within {min(history_days, JUDGED_DAYS)} days"
    if not is_long_enough(history_days):
        return (
            f"The history is too short to tell: {words.count(len(unread), 'model')} had no reader in the "
            f"{words.count(history_days, 'day')} on record, and a yearly reader takes {JUDGED_DAYS} to show"
        )
    headline = f"{words.count(len(unread), 'model')} had no reader in {JUDGED_DAYS} days"
    if unread.monthly_cost.notna().any():
        headline += (
            f". Building {'it' if len(unread) == 1 else 'them'} costs {money.rough(unread.monthly_cost.sum())} a month"
        )
        if minutes := unread.minutes.sum():
            headline += f" and {words.minutes(minutes)} a run"
    return headline


def _model_item(model: QuietModel, money: Money) -> Item:
    facts = [f"Last read on {words.day(model.last_read, year=True)}" if model.last_read else "No read on record"]
    if model.minutes:
        facts.append(f"It takes {words.minutes(model.minutes)} to build")
    if model.owner:
        facts.append(f"Owner: {model.owner}")
    cost = "" if model.monthly_cost is None else f"{money.rough(model.monthly_cost)}/month"
    return Item(QUESTION.format(model.table), " ".join(map(words.sentence, facts)), cost)


def _model_finding(model: QuietModel) -> Finding:
    cost = None if model.monthly_cost is None else cents(model.monthly_cost)
    return Finding("unread_model", model.table, QUESTION.format(model.table), model.owner, monthly_cost=cost)
