"""Teams and budgets, the rules that placed each amount, and what has no owner."""

from collections.abc import Mapping, Sequence
from decimal import Decimal
from typing import Any

import altair as alt
import pandas as pd

from meterbook.dataset.ledger.tags import TagKey
from meterbook.dataset.spending import per_month
from meterbook.display import charts, words
from meterbook.display.blocks import Block, Chart, Section, Text, folded, number_field, table_of, text_field
from meterbook.display.words import Money
from meterbook.model.allocation import Pool
from meterbook.model.findings import Finding
from meterbook.model.money import ZERO
from meterbook.model.periods import Month
from meterbook.model.scope import Scope
from meterbook.questions.owners.compute import TeamCost, over_budget

UNOWNED = "(unowned)"
SHOWN_ROWS = 12
SPLITS = {
    "even": "evenly",
    "fixed": "by fixed shares",
    "direct": "by direct cost",
    "usage": "by usage",
    "runs": "by node-hours",
}
UNOWNED_CHARGES = {"tax": "Tax", "commitment": "Unused commitment"}


def _budget_finding(cost: TeamCost, scope: Scope, is_complete: bool) -> Finding:
    money, state = Money.of(scope), "is" if is_complete else "is on course to be"
    headline = f"{cost.team} {state} {money.rough(cost.over_budget)} over its budget of {money.rough(cost.budget)}"
    monthly_cost = per_month(cost.over_budget, scope.period)
    return Finding("budget", cost.team or "", headline, owner=cost.team, monthly_cost=monthly_cost)


def _teams_conclusion(teams: Sequence[TeamCost], scope: Scope, is_complete: bool) -> str:
    """The headline where no team is over its budget."""
    first, budgeted = teams[0], [team for team in teams if team.budget is not None]
    is_judged = bool(budgeted) and all(team.over_budget is not None for team in budgeted)
    state, spent = "is" if is_complete else "is on course to stay", Money.of(scope).exact(first.total)
    if scope.team:
        verdict = f", and {state} within its budget of {Money.of(scope).rough(first.budget)}" if is_judged else ""
        return f"{first.team} spent {spent}{verdict}"
    if not is_judged:
        return f"{first.team} spent the most: {spent}"
    has_others = any(team.team and team.budget is None for team in teams)
    return f"Every team {'that has a budget ' if has_others else ''}{state} within its budget"


def teams_section(teams: Sequence[TeamCost], scope: Scope, is_complete: bool) -> Section:
    names = ["team", "direct", "shared", "total", "direct_change", "shared_change", "budget", "expected", "over_budget"]
    frame = pd.DataFrame([[getattr(team, name) for name in names] for team in teams], columns=names, dtype=object)
    frame["team"] = [team.team or UNOWNED for team in teams]
    money, findings = Money.of(scope), [_budget_finding(cost, scope, is_complete) for cost in over_budget(teams)]
    has_shared, has_budgets = any(t.shared for t in teams), any(t.budget is not None for t in teams)
    has_change = any(t.direct_change is not None for t in teams)
    verdict = "Against budget" if is_complete else "Expected against budget"
    own_change = "Own change" if has_shared else "Change"
    fields = [
        (text_field("Team", "team"), True),
        (number_field("Direct", "direct", money.exact, minor=True), has_shared),
        (number_field("Shared", "shared", money.exact, minor=True), has_shared),
        (number_field("Total", "total", money.exact), True),
        (number_field(own_change, "direct_change", money.signed, minor=has_budgets), has_change),
        (number_field("Shared change", "shared_change", money.signed, minor=True), has_change and has_shared),
        (number_field(verdict, "over_budget", money.signed), has_budgets),
    ]
    headline = findings[0].headline if findings else _teams_conclusion(teams, scope, is_complete)
    method = "Direct cost is a team's own; shared cost is its part of a pool. " if has_shared else ""
    if scope.where:
        method += "Budgets are for all of a team's costs, so a filtered report leaves them out."
    elif has_budgets and not isinstance(scope.period, Month):
        method += f"Each monthly budget is taken pro rata for this {scope.period.noun}."
    elif not has_budgets:
        method += f"{scope.team} has no budget." if scope.team else "Set budgets to compare each team with its own."
    summed = ["direct", "shared", "total", "direct_change", "shared_change"]
    table = table_of(frame, [field for field, is_shown in fields if is_shown], most=20, summed=summed)
    blocks: list[Block] = [Text(words.sentence(headline), "lead"), table, Text(method, "method")]
    return Section(blocks, tables={"teams": frame}, findings=findings)


def rules_section(placed: pd.DataFrame, unused: Sequence[str], pools: Mapping[str, Pool], scope: Scope) -> Section:
    money = Money.of(scope)
    how = [
        f"{row.rule}; shared {SPLITS[pools[row.pool].split]}" if row.pool else row.rule or "No rule or tag"
        for row in placed.itertuples()
    ]
    shown = placed.assign(team=[team or UNOWNED for team in placed.team], how=how)
    by_rule, by_tag, followed = (sum(placed.amount[placed.kind == kind], ZERO) for kind in ("rule", "tag", "usage"))
    headline = f"Tags placed {money.rough(by_tag)}, and rules {money.rough(by_rule)}."
    if followed:
        verb = "added" if followed > 0 else "took off"
        headline += f" The discounts, credits and tax that follow usage {verb} {money.rough(abs(followed))}."
    fields = [
        text_field("Team", "team"),
        text_field("Pipeline", "pipeline", minor=True),
        text_field("Placed by", "how"),
        number_field("Amount", "amount", money.exact),
    ]
    blocks: list[Block] = [Text(headline, "lead"), table_of(shown, fields, most=25, summed=["amount"])]
    if unused:
        blocks.append(Text(f"These placed nothing this {scope.period.noun}: {folded(unused, 5)}.", "warning"))
    method = (
        "The first rule that matches holds. Tags place whatever no rule does. A discount, credit, tax or commitment "
        "fee without an owner is split over the usage that it arose from."
    )
    blocks.append(Text(method, "method"))
    return Section(blocks, tables={"allocation": placed.drop(columns="kind")})


def unowned_finding(share: float, amount: Decimal, scope: Scope) -> Finding:
    headline = f"{words.percent(share).capitalize()} of spend, {Money.of(scope).rough(amount)}, has no owner"
    return Finding("unowned", UNOWNED, headline)


def coverage_section(
    trend: pd.DataFrame,
    unowned: pd.DataFrame,
    findings: list[Finding],
    noisy_keys: Sequence[TagKey],
    scope: Scope,
    uses_teams: bool,
) -> Section:
    headline = findings[0].headline if findings else "Every amount has an owner"
    blocks: list[Block] = [Text(words.sentence(headline), "lead")]
    if len(trend) > 2 and trend.owned_share.min() < 1:
        blocks.append(_trend_chart(trend))
    if len(unowned):
        shown = unowned.assign(item=[_item(row) for row in unowned.itertuples()])
        fields = [
            text_field("Largest unowned items", "item"),
            text_field("Service", "service", minor=True),
            number_field("Amount", "amount", Money.of(scope).exact),
        ]
        blocks.append(table_of(shown, fields, most=SHOWN_ROWS, summed=["amount"]))
    if noisy_keys:
        keys = folded([f"{tag.key} ({words.count(tag.distinct_values, 'value')})" for tag in noisy_keys], 5)
        blocks.append(Text(f"These tags hold identifiers or times, and make poor groups: {keys}.", "warning"))
    owner = "a team. A pipeline alone is not enough" if uses_teams else "a team or a pipeline"
    blocks.append(Text(f"Spend has an owner when a tag or a rule gives it {owner}.", "method"))
    return Section(blocks, tables={"coverage": trend, "unowned": unowned}, findings=findings)


def _item(row: Any) -> str:
    if row.charge and not row.resource:
        return UNOWNED_CHARGES.get(row.charge, "Discounts and credits")
    if row.pipeline:
        return f"{row.resource}, in {row.pipeline}" if row.resource else f"The pipeline {row.pipeline}"
    return row.resource or f"{row.service or 'Charges'}, no resource id"


def _trend_chart(trend: pd.DataFrame) -> Chart:
    frame = pd.DataFrame({"day": pd.to_datetime(trend.month), "share": trend.owned_share.astype(float)})
    first, last = frame.share.iloc[0], frame.share.iloc[-1]
    title = f"The share with an owner is steady at {words.percent(last)}"
    if words.percent(first) != words.percent(last):
        title = f"The share with an owner went from {words.percent(first)} to {words.percent(last)}"

    def draw(width: int) -> Any:
        y = alt.Y("share:Q", title=None, axis=alt.Axis(format="%", tickCount=4), scale=alt.Scale(domain=[0, 1]))
        line = charts.plot(frame).mark_line(point=True).encode(x=charts.time_axis(frame.day, width), y=y)
        return line.properties(height=120)

    return Chart(title, f"Line chart by month since {frame.day.iloc[0]:%B %Y}. {title}.", draw)
