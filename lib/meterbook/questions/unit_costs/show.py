"""Cost for each run or business unit, and the use of commitments."""

from collections.abc import Sequence
from decimal import Decimal

import pandas as pd

from meterbook.display import words
from meterbook.display.blocks import Block, Section, Stat, Stats, Text, number_field, table_of, text_field
from meterbook.display.words import Money
from meterbook.model.findings import Finding
from meterbook.model.money import cents
from meterbook.model.scope import Scope
from meterbook.questions.commitments.compute import Commitments
from meterbook.questions.unit_costs.compute import UnitCost

# Unused commitment beyond this share of spend asks for a decision.
DECISION_SHARE = Decimal("0.01")


def _label(cost: UnitCost) -> str:
    return f"{cost.unit}{f' of {cost.subject}' if cost.subject else ''}"


def unit_cost_section(costs: Sequence[UnitCost], scope: Scope) -> Section:
    first = costs[0]
    headline = f"The cost per {_label(first)} is {Money.of(scope).price(first.current)}"
    if first.growth is not None:
        moved = f"{'up' if first.growth > 0 else 'down'} {words.percent(abs(first.growth))} on"
        headline += f", {moved if abs(first.growth) >= 0.005 else 'the same as in'} {scope.against.name}"
    frame = pd.DataFrame(
        [(c.unit, c.subject, c.quantity, cents(c.cost), c.previous, c.current, c.growth) for c in costs],
        columns=["unit", "subject", "quantity", "cost", "previous_unit_cost", "unit_cost", "growth"],
    )
    fields = [
        text_field("Cost per", "label"),
        number_field("Count", "quantity", words.number, minor=True),
        number_field(scope.against.name, "previous_unit_cost", Money.of(scope).price, minor=True),
        number_field(scope.period.name, "unit_cost", Money.of(scope).price),
        number_field("Change", "growth", words.signed_percent),
    ]
    method = "Effective cost, shared cost included, over successful runs or over the units that you count."
    table = table_of(frame.assign(label=[_label(cost) for cost in costs]), fields, 12)
    return Section(
        [Text(words.sentence(headline), "lead"), table, Text(method, "method")], tables={"unit_costs": frame}
    )


def commitment_findings(found: Commitments | None, scope: Scope, spend: Decimal) -> list[Finding]:
    if not found or found.unused <= 0:
        return []
    is_large = found.unused > DECISION_SHARE * spend
    return [
        Finding(
            "commitment",
            "commitments",
            f"{Money.of(scope).exact(found.unused)} of commitments went unused",
            monthly_cost=found.unused,
            action="Move work onto the unused commitment, or renew less" if is_large else None,
            tradeoff="A smaller one leaves less room to grow" if is_large else None,
        )
    ]


def commitment_section(found: Commitments, findings: list[Finding], scope: Scope) -> Section:
    headline = findings[0].headline if findings else "The bill shows no unused commitment"
    stats = [
        Stat("Used", words.percent(found.utilisation), f"{Money.of(scope).rough(found.used)} of what was committed"),
        Stat("Coverage", words.percent(found.coverage), f"{Money.of(scope).rough(found.on_demand)} ran on demand"),
    ]
    if scope.team and not found.unused:
        # What went unused is nobody's usage, so a team's rows do not show it.
        headline, stats = (
            f"Commitments covered {Money.of(scope).rough(found.used)} of the usage of {scope.team}",
            stats[1:],
        )
    method = "Coverage is by effective cost, of the usage that a commitment can cover: not storage, transfer or spot."
    summary = {"used": found.used, "unused": found.unused, "coverage": found.coverage}
    blocks: list[Block] = [Text(words.sentence(headline), "lead"), Stats(stats), Text(method, "method")]
    return Section(blocks, {"commitments": summary}, findings=findings)
