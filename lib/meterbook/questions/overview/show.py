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
from meterbook.questions.drivers import show as show_drivers
from meterbook.questions.drivers.compute import Driver, ExplainedChange
from meterbook.questions.drivers.show import REST
from meterbook.questions.drivers.wording import short_name
from meterbook.questions.overview.compute import (
    Spend,
    calendar_explains,
    daily_growth,
    hidden_growth,
    main_cause,
    opposites,
)

LONGEST_NAME = 60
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
    result, found, trust, scope = spend.attribution, spend.explanation, spend.trust, spend.trust.scope
    headline, comparable = _title(spend, findings, scope, trust), found is not None
    blocks = masthead(report, headline, scope, warning(trust, comparable, further_alerts=alerts))
    if stats := _stats(spend, outlook, scope, trust):
        blocks.append(Stats(stats))
    if result:
        left = _why(found, result, scope) if found else _where(result, scope)
        left += _chart(spend.daily, found.drivers[0] if found and found.drivers else None, scope, trust)
        sides = [Columns([left, sides])] if sides else left
    blocks += [*sides, Text("Whether to trust it", "label"), Text(statement(trust, scope, spend.owned_share), "absent")]
    summary = {
        "title": headline,
        "invoiced": trust.is_invoiced and not scope.is_part,
        "invoice_lacks": invoice_lacks(trust),
    }
    return Section(blocks, summary, {"drivers": show_drivers.table(found, scope)} if found else {}, findings)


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
        if spend.billed == spend.effective == 0:
            return f"{period.name}: nothing was spent"
        if spend.billed is not None:
            return f"{period.name}: {money.rough(spend.billed)} billed, for usage in other {period.noun}s"
        return f"{period.name}: {findings[0].headline if findings else 'no cost data'}"
    total = ("about " if trust.is_estimate else "") + money.rough(result.total.current)
    opening = f"{words.periods(scope)}: {total}" + ("" if trust.is_complete else " so far")
    found, first = spend.explanation, result.lines[0]
    if not found:
        stands_out = first.name and first.current > 0 and len(result.lines) > 1
        return f"{opening}; {first.name} is the largest cost" if stands_out else opening
    if scope.is_unequal and not trust.like_for_like:
        return _unequal_title(opening, found, daily_growth(spend), scope)
    change, same_days = (
        found.change,
        " on the same days" if trust.like_for_like else " before fees" if trust.leaves_out_fees else "",
    )
    if change:
        opening += f", {'up' if change > 0 else 'down'} {money.rough(abs(change))}{same_days}"
    else:
        opening += f", the same as {scope.against.name}{same_days}"
    if pair := opposites(found):
        return f"{opening}; {_subject(pair[0])} rose while {_subject(pair[1])} fell"
    length = f"{'longer' if period.length > scope.against.length else 'shorter'} {period.noun}"
    if growth := hidden_growth(spend):
        daily = f"{words.percent(abs(growth))} {'more' if growth > 0 else 'less'}"
        return f"{opening} in a {length}, but each day cost {daily}"
    if calendar_explains(found):
        is_mix = 2 * abs(found.weekday_mix) > abs(found.day_count)
        return f"{opening}; the {'mix of weekdays' if is_mix else length} explains it"
    if main := main_cause(found):
        cause, extent = main
        subject = f"the disappearance of {_subject(cause)}" if cause.is_gone else _subject(cause)
        return f"{opening}; {subject} {EXPLAINS[extent].format('rise' if change > 0 else 'fall')}"
    return f"{opening}; no one cause" if change else opening


def _subject(driver: Driver) -> str:
    return words.shortened(short_name(driver), LONGEST_NAME)


def _unequal_title(opening: str, found: ExplainedChange, growth: Decimal | None, scope: Scope) -> str:
    """A title that calls the difference between a short and a long period neither a rise nor a fall."""
    days, other = words.count(scope.period.length, "day"), words.count(scope.against.length, "day")
    title = f"{opening} in {days}, and {Money.of(scope).rough(found.previous)} in {other}"
    if growth is None:
        return title
    daily = f"{words.percent(abs(growth))} {'more' if growth > 0 else 'less'}" if growth else "the same"
    return f"{title}; each day cost {daily}"


def _stats(spend: Spend, outlook: Stat | None, scope: Scope, trust: Trust) -> list[Stat]:
    money, result, found = Money.of(scope), spend.attribution, []
    if result:
        label = "Estimated spend" if trust.is_estimate else "Spend"
        found.append(Stat(label, money.exact(result.total.current), f"used {scope.period.during}"))
        found.append(_change_stat(spend, scope, trust))
    if spend.billed is not None and trust.has_vendors_bill:
        cause = spend.invoice_differs_through
        note = f"differs through {cause}" if cause else f"for {scope.period.name}"
        found.append(Stat(_billed_label(trust), money.exact(spend.billed), note))
    if spend.budget is not None and spend.effective is not None:
        found.append(_budget_stat(spend.effective, spend.budget, scope, is_complete=trust.has_every_day))
    return [*found, outlook] if outlook else found


def _change_stat(spend: Spend, scope: Scope, trust: Trust) -> Stat:
    money, label = Money.of(scope), f"Against {scope.against.name}"
    if not (total := spend.explanation):
        return Stat(label, words.UNKNOWN, "no data to compare")
    note = "on the same days" if trust.like_for_like else f"from {money.rough(total.previous)}"
    if (growth := daily_growth(spend)) is not None:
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


def _why(found: ExplainedChange, result: Attribution, scope: Scope) -> list[Block]:
    money, items = Money.of(scope), show_drivers.items(found, scope)
    if uncompared := result.total.current - found.current:
        detail = "This is cost that has no counterpart in the data, or that is settled only when its month is whole."
        items.append(Item("Not compared", detail, money.exact(uncompared)))
    return [Text("Why it moved", "label"), Items(items)]


def _chart(totals: pd.Series | None, cause: Driver | None, scope: Scope, trust: Trust) -> list[Block]:
    if totals is None or len(totals) < 3:
        return []
    money = Money.of(scope)
    now, before = (totals.loc[str(p.first_day) : str(p.last_day)] for p in (scope.period, scope.against))
    if now.empty:
        return []
    days = len(now) if trust.missing else scope.period.length
    text = f"A day cost {money.rough(now.sum() / days)} {scope.period.during}"
    if len(before) and not trust.like_for_like:
        text += f", against {money.rough(before.sum() / scope.against.length)} {scope.against.during}"
    series = {REST: totals}
    if cause:
        series = {_subject(cause): cause.daily, REST: totals.sub(cause.daily, fill_value=0)}
    names, frame = list(series), pd.concat(series, names=["name", "day"]).rename("cost").reset_index()

    def draw(width: int) -> alt.Chart:
        return charts.stacked_days(frame, names, [charts.ORANGE, charts.GREY], money, width).properties(height=190)

    return [Chart(text, f"Bar chart of daily cost since {words.day(totals.index[0])}. {text}.", draw, half=True)]
