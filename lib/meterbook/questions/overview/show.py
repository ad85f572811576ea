"""The first screen: spend, why it moved, what breaks next, what to decide, and whether to trust it."""

from collections.abc import Mapping, Sequence
from decimal import Decimal

import altair as alt
import pandas as pd

from meterbook.analysis.attribution import Attribution, Line
from meterbook.dataset.trust import Trust
from meterbook.display import charts, words
from meterbook.display.blocks import Block, Chart, Columns, Item, Items, Section, Stat, Stats, Text, masthead
from meterbook.display.spending import name_of
from meterbook.display.trust import invoice_lacks, statement, warning
from meterbook.display.words import Money
from meterbook.model.findings import Finding
from meterbook.model.scope import Scope
from meterbook.questions.overview.compute import Spend, calendar_explains, daily_growth, hidden_growth, main_cause

REST = "Everything else"
EXPLAINS = {
    "offset": "explains it, partly offset elsewhere",
    "all": "explains it",
    "most": "explains most of the {}",
    "part": "is the largest part of the {}",
}


def section(
    report: str, spend: Spend, outlook: Stat | None, sides: list[Block], findings: list[Finding], alerts: list[str]
) -> Section:
    """A first screen. `sides` stand beside why spend moved, and `alerts` join its warning."""
    result, trust, scope = spend.attribution, spend.trust, spend.trust.scope
    headline, comparable = _title(spend, findings, scope, trust), bool(result and result.total.change is not None)
    blocks = masthead(report, headline, scope, warning(trust, comparable, further_alerts=alerts))
    if stats := _stats(spend, outlook, scope, trust):
        blocks.append(Stats(stats))
    if result:
        left = _where(result, scope) if result.total.change is None else _why(result, spend.day_ratio, scope)
        left += _chart(spend.daily, scope, trust)
        sides = [Columns([left, sides])] if sides else left
    blocks += [*sides, Text("Whether to trust it", "label"), Text(statement(trust, scope, spend.owned_share), "absent")]
    summary = {
        "title": headline,
        "invoiced": trust.is_invoiced and not scope.is_part,
        "invoice_lacks": invoice_lacks(trust),
    }
    return Section(blocks, summary, findings=findings)


def what_breaks(breaks: Sequence[tuple[str, str]]) -> list[Block]:
    return [Text("What breaks next", "label"), Items([Item(*pair) for pair in breaks[:2]])]


def worth_knowing(findings: Sequence[Finding]) -> list[Block]:
    items = [Item(finding.headline) for finding in findings if not finding.action and finding.kind != "change"]
    return [Text("Worth knowing", "label"), Items(items[:5])] if items else []


def blind_spot(is_judged: Mapping[str, bool]) -> str:
    unseen = [subject for subject in is_judged if not is_judged[subject]]
    return f"There is too little data to judge {' or '.join(unseen)}." if unseen else ""


def _title(spend: Spend, findings: Sequence[Finding], scope: Scope, trust: Trust) -> str:
    money, period, result = Money.of(scope), scope.period, spend.attribution
    if result is None:
        if spend.billed is not None:
            return f"{period.name}: {money.rough(spend.billed)} billed, for usage in other {period.noun}s"
        return f"{period.name}: {findings[0].headline if findings else 'no cost data'}"
    total = ("about " if trust.is_estimate else "") + money.rough(result.total.current)
    opening = f"{words.periods(scope)}: {total}" + ("" if trust.is_complete else " so far")
    change, first = result.total.change, result.lines[0]
    if change is None:
        stands_out = first.name and first.current > 0 and len(result.lines) > 1
        return f"{opening}; {first.name} is the largest cost" if stands_out else opening
    if scope.is_unequal and not trust.like_for_like:
        return _unequal_title(opening, result.total, spend.day_ratio, scope)
    same_days = " on the same days" if trust.like_for_like else ""
    if not change:
        return f"{opening}, the same as {scope.against.name}{same_days}"
    opening += f", {'up' if change > 0 else 'down'} {money.rough(abs(change))}{same_days}"
    length = "longer" if period.length > scope.against.length else "shorter"
    if growth := hidden_growth(result.total, spend.day_ratio):
        daily = f"{words.percent(abs(growth))} {'more' if growth > 0 else 'less'}"
        return f"{opening} in a {length} {period.noun}, but each day cost {daily}"
    if calendar_explains(result.total, spend.day_ratio):
        return f"{opening}; the {length} {period.noun} explains it"
    if found := main_cause(result):
        cause, extent = found
        name = words.shortened(cause.name or cause.service or "unassigned cost", 48)
        subject = f"the disappearance of {name}" if cause.is_gone else name
        return f"{opening}; {subject} {EXPLAINS[extent].format('rise' if change > 0 else 'fall')}"
    return f"{opening}; no one cause" if trust.like_for_like else opening


def _unequal_title(opening: str, total: Line, day_ratio: Decimal | None, scope: Scope) -> str:
    """A title that calls the difference between a short and a long period neither a rise nor a fall."""
    days, other = words.count(scope.period.length, "day"), words.count(scope.against.length, "day")
    title = f"{opening} in {days}, and {Money.of(scope).rough(total.previous)} in {other}"
    growth = daily_growth(total.previous or Decimal(0), total.current, day_ratio)
    if growth is None:
        return title
    daily = f"{words.percent(abs(growth))} {'more' if growth > 0 else 'less'}" if growth else "the same"
    return f"{title}; each day cost {daily}"


def _stats(spend: Spend, outlook: Stat | None, scope: Scope, trust: Trust) -> list[Stat]:
    money, result, found = Money.of(scope), spend.attribution, []
    if result:
        label = "Estimated spend" if trust.is_estimate else "Spend"
        found.append(Stat(label, money.exact(result.total.current), f"used {scope.period.during}"))
        found.append(_change_stat(result.total, spend.day_ratio, scope, trust))
    if spend.billed is not None and trust.has_vendors_bill:
        cause = spend.invoice_differs_through
        note = f"differs through {cause}" if cause else f"for {scope.period.name}"
        found.append(Stat(_billed_label(trust), money.exact(spend.billed), note))
    if spend.budget is not None and spend.effective is not None:
        found.append(_budget_stat(spend.effective, spend.budget, scope, is_complete=trust.has_every_day))
    return [*found, outlook] if outlook else found


def _change_stat(total: Line, day_ratio: Decimal | None, scope: Scope, trust: Trust) -> Stat:
    money, label = Money.of(scope), f"Against {scope.against.name}"
    if total.previous is None or total.compared is None:
        return Stat(label, words.UNKNOWN, "no data to compare")
    note = "on the same days" if trust.like_for_like else f"from {money.rough(total.previous)}"
    if (growth := daily_growth(total.previous, total.compared, day_ratio)) is not None:
        note = f"{words.percent(abs(growth))} {'more' if growth > 0 else 'less'} a day" if growth else "the same a day"
    return Stat(label, money.signed(total.change), note)


def _budget_stat(spent: Decimal, budget: Decimal, scope: Scope, is_complete: bool) -> Stat:
    money, basis = Money.of(scope), "" if scope.period.is_whole_months else ", pro rata"
    if is_complete:
        return Stat("Against budget", money.signed(spent - budget), f"of {money.rough(budget)}{basis}")
    return Stat("Budget", money.rough(budget), f"{words.percent(spent / budget if budget else None)} used so far")


def _billed_label(trust: Trust) -> str:
    if trust.scope.is_part:
        return "Share of the bill"
    if trust.has_estimates:
        return "Billed or estimated"
    if not trust.is_complete:
        return "Billed so far"
    return "Invoiced" if trust.is_invoiced else "Billed"


def _whose(line: Line, result: Attribution) -> str:
    """A sentence on who owns the line, where that says anything."""
    named = [team for team in line.teams if team]
    if not result.shows_owners:
        return ""
    if line.owner or not named:
        return f"Owner: {line.owner}." if named else "No team."
    if len(named) == 1:
        return f"Part of it belongs to {named[0]}, and the rest has no owner."
    rest = ", and part of it has no owner" if None in line.teams else ""
    return f"{len(named):,} teams share it{rest}."


def _where(result: Attribution, scope: Scope) -> list[Block]:
    money, top = Money.of(scope), result.lines[:3]
    items = [Item(name_of(line, result.by), _whose(line, result), money.exact(line.current)) for line in top]
    if len(result.lines) > len(top):
        items.append(Item(REST, "", money.exact(result.total.current - sum(line.current for line in top))))
    return [Text("Where it went", "label"), Items(items)]


def _why(result: Attribution, day_ratio: Decimal | None, scope: Scope) -> list[Block]:
    money, noun, items = Money.of(scope), scope.period.noun, []
    for line in result.causes:
        span = f"{money.rough(line.previous)} to {money.rough(line.compared)}."
        if line.is_gone or line.is_new:
            span = f"{'Gone' if line.is_gone else 'New'} this {noun}."
        items.append(Item(name_of(line, result.by), f"{span} {_whose(line, result)}", money.signed(line.change)))
    days, note = scope.period.length - scope.against.length, ""
    if day_ratio and days * result.remainder > 0:
        note = f"{scope.period.name} is {words.count(abs(days), 'day')} {'longer' if days > 0 else 'shorter'}."
    if result.remainder or not items:
        items.append(Item(REST, note, money.signed(result.remainder)))
    if uncompared := result.total.current - (result.total.compared or 0):
        detail = f"Spent on days for which one of the {scope.noun}s has no full data."
        items.append(Item("Not compared", detail, money.exact(uncompared)))
    return [Text("Why it moved", "label"), Items(items)]


def _chart(daily: pd.DataFrame | None, scope: Scope, trust: Trust) -> list[Block]:
    if daily is None or daily.day.nunique() < 3:
        return []
    money, totals = Money.of(scope), daily.groupby("day").cost.sum()
    now, before = (totals.loc[str(p.first_day) : str(p.last_day)] for p in (scope.period, scope.against))
    if now.empty:
        return []
    days = len(now) if trust.missing else scope.period.length
    text = f"A day cost {money.rough(now.sum() / days)} {scope.period.during}"
    if len(before) and not trust.like_for_like:
        text += f", against {money.rough(before.sum() / scope.against.length)} {scope.against.during}"
    names = [*daily.name.dropna().unique(), REST]
    frame = daily.assign(name=daily.name.astype(object).fillna(REST))

    def draw(width: int) -> alt.Chart:
        return charts.stacked_days(frame, names, [charts.ORANGE, charts.GREY], money, width).properties(height=190)

    return [Chart(text, f"Bar chart of daily cost since {words.day(totals.index[0])}. {text}.", draw, half=True)]
