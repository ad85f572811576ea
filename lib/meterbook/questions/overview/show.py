"""The first screen: spend, why it moved, what breaks next, what to decide, and whether to trust it."""

from collections.abc import Sequence
from decimal import Decimal

import pandas as pd

from meterbook.analysis.attribution import Attribution, Line
from meterbook.dataset.trust import Trust
from meterbook.display import charts, trust, words
from meterbook.display.blocks import Block, Chart, Columns, Item, Items, Section, Stat, Stats, Text, masthead
from meterbook.display.words import Money
from meterbook.model.findings import Finding
from meterbook.model.scope import Scope
from meterbook.questions.spend import show as attribution
from meterbook.questions.spend.fetch import Spend

MAX_DECISIONS = 3
REST = "Everything else"


def title(spend: Spend, scope: Scope, assurance: Trust, findings: Sequence[Finding]) -> str:
    month, result = scope.period.name, spend.attribution
    if result is None:
        if spend.billed is not None:
            return f"{month}: {Money.of(scope).rough(spend.billed)} billed, for usage in other months"
        return f"{month}: {findings[0].headline if findings else 'no cost data'}"
    total = ("about " if assurance.is_estimate else "") + Money.of(scope).rough(result.total.current)
    opening = f"{month}: {total}" + ("" if assurance.is_complete else " so far")
    change = result.total.change
    if change is None:
        return opening + (f"; {line.name} is the largest cost" if (line := _largest(result)) else "")
    if not change:
        return f"{opening}, the same as {scope.against.name}" + " on the same days" * assurance.like_for_like
    moved = f"{'up' if change > 0 else 'down'} {Money.of(scope).rough(abs(change))}"
    if assurance.like_for_like:
        return f"{opening}, {moved} on the same days; {attribution.explanation(result) or 'no one cause'}"
    reason = (assurance.is_daily and _calendar_reason(result, scope)) or attribution.explanation(result)
    return f"{opening}, {moved}" + (f"; {reason}" if reason else "")


def _largest(result: Attribution) -> Line | None:
    named = [line for line in result.lines[:1] if line.name and line.current > 0]
    return named[0] if named and len(result.lines) > 1 else None


def day_count_effect(result: Attribution, scope: Scope) -> Decimal:
    """What last month's daily rate makes of this month's extra or fewer days."""
    before = scope.against.length
    return (result.total.previous or Decimal(0)) * (scope.period.length - before) / before


def _calendar_reason(result: Attribution, scope: Scope) -> str | None:
    """February is no saving."""
    effect, change = day_count_effect(result, scope), result.total.change
    if not change or effect / change < Decimal("0.7"):
        return None
    return f"the {'longer' if effect > 0 else 'shorter'} month explains it"


def stats(spend: Spend, scope: Scope, assurance: Trust) -> list[Stat]:
    money, found = Money.of(scope), []
    if result := spend.attribution:
        label = "Estimated spend" if assurance.is_estimate else "Spend"
        found.append(Stat(label, money.exact(result.total.current), f"used in {scope.period.name}"))
        previous, compared = result.total.previous, result.total.compared
        against = f"Against {scope.against.name}"
        if previous is None or compared is None:
            found.append(Stat(against, words.UNKNOWN, "no data to compare"))
        else:
            note = "on the same days" if assurance.like_for_like else f"from {money.rough(previous)}"
            if assurance.is_daily and not assurance.like_for_like and previous > 0 and compared >= 0:
                rate = compared / scope.period.length / (previous / scope.against.length) - 1
                note = f"{words.percent(abs(rate))} {'more' if rate > 0 else 'less'} a day"
                note = note if abs(rate) >= Decimal("0.001") else "the same a day"
            found.append(Stat(against, money.signed(result.total.change), note))
    if spend.billed is not None and assurance.has_vendors_bill:
        note = f"differs through {spend.invoice_differs_by}" if spend.invoice_differs_by else f"for {scope.period.name}"
        found.append(Stat(_billed_label(scope, assurance), money.exact(spend.billed), note))
    return [*found, *spend.outlook]


def _billed_label(scope: Scope, assurance: Trust) -> str:
    if scope.team:
        return "Share of the bill"
    if assurance.has_estimates:
        return "Billed or estimated"
    if not assurance.is_complete:
        return "Billed so far"
    return "Invoiced" if assurance.is_invoiced else "Billed"


def why(result: Attribution, scope: Scope, assurance: Trust) -> list[Block]:
    money = Money.of(scope)

    if result.total.change is None:
        top = result.lines[:3]
        items = [
            Item(attribution.name_of(line, result.by), attribution.whose(line, result), money.exact(line.current))
            for line in top
        ]
        if len(result.lines) > len(top):
            items.append(Item(REST, "", money.exact(result.total.current - sum(line.current for line in top))))
        return [Text("Where it went", "label"), Items(items)]
    items = []
    for line in result.causes:
        span = f"{money.rough(line.previous)} to {money.rough(line.compared)}."
        span = "Gone this month." if line.is_gone else "New this month." if line.is_new else span
        items.append(
            Item(
                attribution.name_of(line, result.by),
                f"{span} {attribution.whose(line, result)}",
                money.signed(line.change),
            )
        )
    days = scope.period.length - scope.against.length
    note = f"{scope.period.name} is {words.count(abs(days), 'day')} {'longer' if days > 0 else 'shorter'}."
    explains = days * (result.remainder or 0) > 0 and assurance.is_daily and not assurance.like_for_like
    if result.remainder or not items:
        items.append(Item(REST, note if explains else "", money.signed(result.remainder)))
    if uncompared := result.total.current - (result.total.compared or 0):
        items.append(
            Item("Not compared", "Spent on days for which one of the months has no full data.", money.exact(uncompared))
        )
    return [Text("Why it moved", "label"), Items(items)]


def chart(spend: Spend, scope: Scope, assurance: Trust) -> list[Block]:
    daily = spend.daily
    if daily is None or not assurance.is_daily or daily.day.nunique() < 3:
        return []
    names = [*daily.name.dropna().unique(), REST]
    frame = daily.assign(name=daily.name.astype(object).fillna(REST))
    totals = frame.groupby("day").cost.sum()
    in_month = totals.index >= pd.Timestamp(scope.period.first_day)
    before = totals[~in_month & (totals.index >= pd.Timestamp(scope.against.first_day))]
    if not in_month.any():
        return []
    days = len(totals[in_month]) if assurance.missing else scope.period.length
    text = f"A day cost {Money.of(scope).rough(totals[in_month].sum() / days)} in {scope.period.name}"
    if len(before) and not assurance.like_for_like:
        text += f", against {Money.of(scope).rough(before.sum() / scope.against.length)} in {scope.against.name}"
    alt_text = f"Bar chart of daily cost since {words.day(totals.index[0])}. {text}."
    palette = [charts.ORANGE, charts.GREY]
    return [
        Chart(
            text,
            alt_text,
            lambda width: charts.stacked_days(frame, names, palette, Money.of(scope), width).properties(height=190),
            half=True,
        )
    ]


def decisions(findings: Sequence[Finding], scope: Scope, blind_spot: str) -> list[Block]:
    wanted = [finding for finding in findings if finding.action]
    items = []
    for finding in wanted[:MAX_DECISIONS]:
        parts = [finding.headline] if finding.kind != "margin" else []
        unowned = "" if finding.headline.endswith("teams share it") else "No owner"
        parts += [f"Owner: {finding.owner}" if finding.owner else unowned, finding.tradeoff or ""]
        value = f"{Money.of(scope).rough(finding.monthly_cost)}/month" if finding.monthly_cost else ""
        items.append(Item(finding.action or "", " ".join(words.sentence(p) for p in parts if p), value))
    label = f"Decisions: the top {len(items)} of {len(wanted):,}" if len(wanted) > len(items) else "Decisions"
    return [Text(label, "label"), Items(items or [Item("Nothing here needs a decision", blind_spot)])]


def section(
    report: str,
    spend: Spend,
    sides: Sequence[Block],
    findings: Sequence[Finding],
    scope: Scope,
    assurance: Trust,
    alerts: Sequence[str] = (),
) -> Section:
    """`sides` stand beside why the month moved."""
    result = spend.attribution
    headline = title(spend, scope, assurance, findings)
    warning = trust.warning(
        assurance, comparable=bool(result and result.total.change is not None), further_alerts=alerts
    )
    blocks = masthead(report, headline, scope, warning)
    if figures := stats(spend, scope, assurance):
        blocks.append(Stats(figures))
    left = [*why(result, scope, assurance), *chart(spend, scope, assurance)] if result else []
    blocks += [Columns([left, sides])] if left else sides
    blocks += [
        Text("Whether to trust it", "label"),
        Text(trust.statement(assurance, scope, spend.owned_share), "absent"),
    ]
    lacks = trust.invoice_lacks(assurance)
    summary = {"title": headline, "invoiced": assurance.is_invoiced and not scope.team, "invoice_lacks": lacks}
    return Section(blocks, summary, findings=findings)


def what_breaks(breaks: Sequence[tuple[str, str]]) -> list[Block]:
    return [Text("What breaks next", "label"), Items([Item(*pair) for pair in breaks[:2]])]


def worth_knowing(findings: Sequence[Finding]) -> list[Block]:
    items = [Item(finding.headline) for finding in findings if not finding.action and finding.kind != "change"]
    return [Text("Worth knowing", "label"), Items(items[:5])] if items else []
