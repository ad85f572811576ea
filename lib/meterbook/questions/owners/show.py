"""Teams and budgets, the rules that placed each amount, and what has no owner."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Any

import altair as alt
import pandas as pd

from meterbook.display import charts, words
from meterbook.display.blocks import Block, Chart, Section, Text, folded, number_field, table_of, text_field
from meterbook.display.words import Money
from meterbook.model.findings import Finding
from meterbook.model.money import ZERO
from meterbook.model.scope import Scope
from meterbook.questions.owners.compute import TeamCost

UNOWNED = "(unowned)"
SHOWN_ROWS = 12
FOLLOWS = "Follows usage"
CHARGES = {"discount": "a discount", "credit": "a credit", "tax": "tax", "negation": "a discount"}
UNOWNED_CHARGES = {"tax": "Tax", "commitment": "Unused commitment"}


def followed(charge: str, level: str) -> str:
    """Why a charge without an owner of its own is where it is."""
    return f"{FOLLOWS}: {CHARGES.get(charge, 'a commitment')} on the same {level.replace('payer', 'bill')}"


def budget_findings(teams: Sequence[TeamCost], scope: Scope, is_complete: bool) -> list[Finding]:
    over = sorted((t for t in teams if (t.over_budget or 0) > 0), key=lambda t: -(t.over_budget or ZERO))
    return [
        Finding(
            "budget",
            team.team or "",
            f"{team.team} {'is' if is_complete else 'is on course to be'} {Money.of(scope).rough(team.over_budget)} "
            f"over its budget of {Money.of(scope).rough(team.budget)}",
            team.team,
            monthly_cost=team.over_budget,
        )
        for team in over
    ]


def _teams_conclusion(teams: Sequence[TeamCost], scope: Scope, is_complete: bool) -> str:
    """Where no team is over its budget."""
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
    money, findings = Money.of(scope), budget_findings(teams, scope, is_complete)
    has_shared, has_budgets = any(t.shared for t in teams), any(t.budget is not None for t in teams)
    has_change = any(t.direct_change is not None for t in teams)
    fields = [text_field("Team", "team")]
    fields += [
        number_field("Direct", "direct", money.exact, True),
        number_field("Shared", "shared", money.exact, True),
    ] * has_shared
    fields.append(number_field("Total", "total", money.exact))
    fields += [
        number_field("Own change" if has_shared else "Change", "direct_change", money.signed, has_budgets)
    ] * has_change
    fields += [number_field("Shared change", "shared_change", money.signed, True)] * (has_change and has_shared)
    verdict = "Against budget" if is_complete else "Expected against budget"
    fields += [number_field(verdict, "over_budget", money.signed)] * has_budgets
    headline = findings[0].headline if findings else _teams_conclusion(teams, scope, is_complete)
    method = "Direct cost is a team's own; shared cost is its part of a pool. " * has_shared
    if not has_budgets:
        method += f"{scope.team} has no budget." if scope.team else "Set budgets to compare each team with its own."
    amounts = ["direct", "shared", "total"] + ["direct_change", "shared_change"] * has_change
    blocks: list[Block] = [
        Text(words.sentence(headline), "lead"),
        table_of(frame, fields, 20, amounts),
        Text(method, "method"),
    ]
    return Section(blocks, tables={"teams": frame}, findings=findings)


def rules_section(placed: pd.DataFrame, unused: Sequence[str], splits: dict[str, str], scope: Scope) -> Section:
    """`placed` has team, pipeline, rule, pool and amount."""
    shown = placed.assign(
        team=[team or UNOWNED for team in placed.team],
        how=[
            f"{row.rule}; shared {splits[row.pool]}" if row.pool else row.rule or "No rule or tag"
            for row in placed.itertuples()
        ],
    )
    by_rule, by_tag, followed = (
        sum((row.amount for row in placed.itertuples() if (row.rule or "").startswith(start)), ZERO)
        for start in ("Rule", "Tag", FOLLOWS)
    )
    headline = f"Tags placed {Money.of(scope).rough(by_tag)}, and rules {Money.of(scope).rough(by_rule)}."
    if followed:
        verb = "added" if followed > 0 else "took off"
        headline += f" The discounts, credits and tax that follow usage {verb} {Money.of(scope).rough(abs(followed))}."
    fields = [
        text_field("Team", "team"),
        text_field("Pipeline", "pipeline", minor=True),
        text_field("Placed by", "how"),
        number_field("Amount", "amount", Money.of(scope).exact),
    ]
    blocks: list[Block] = [Text(headline, "lead"), table_of(shown, fields, 25, ["amount"])]
    if unused:
        blocks.append(Text(f"These placed nothing this month: {folded(unused, 5)}.", "warning"))
    method = (
        "The first rule that matches holds. Tags place whatever no rule does. A discount, credit, tax or commitment "
        "fee without an owner is split over the usage that it arose from."
    )
    blocks.append(Text(method, "method"))
    return Section(blocks, tables={"allocation": placed})


def unowned_finding(share: float | None, amount: Decimal, scope: Scope) -> list[Finding]:
    if share is None or share >= 1:
        return []
    headline = f"{words.percent(1 - share).capitalize()} of spend, {Money.of(scope).rough(amount)}, has no owner"
    return [Finding("unowned", UNOWNED, headline)]


def coverage_section(
    trend: pd.DataFrame,
    unowned: pd.DataFrame,
    findings: list[Finding],
    noisy_keys: Sequence[tuple[str, int]],
    scope: Scope,
    uses_teams: bool,
) -> Section:
    """`trend` has month and owned_share; `unowned` has resource, service, account, amount, pipeline and charge."""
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
        blocks.append(table_of(shown, fields, SHOWN_ROWS, ["amount"]))
    if noisy_keys:
        keys = folded([f"{key} ({words.count(n, 'value')})" for key, n in noisy_keys], 5)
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
