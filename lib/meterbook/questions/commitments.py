"""Are commitments used? A small question, in the usual three steps: fetch, compute, show."""

import re
from dataclasses import dataclass
from decimal import Decimal

import pandas as pd

from meterbook.dataset import spending
from meterbook.dataset.dataset import Dataset, once
from meterbook.dataset.ledger.ledger import Ledger, within
from meterbook.display import words
from meterbook.display.blocks import Block, Section, Stat, Stats, Text, absent
from meterbook.display.words import Money
from meterbook.model.findings import Finding
from meterbook.model.money import ZERO, cents
from meterbook.model.scope import Scope

# Unused commitment beyond this share of spend asks for a decision.
DECISION_SHARE = Decimal("0.01")
# What compute and database services bill beside the capacity that a plan or reservation buys.
NEVER_COVERED = re.compile(
    r"(?i)\bebs|storage|volume|snapshot|backup|\bdisks?\b|iops|iousage|transfer|bytes|bandwidth|egress|request"
    r"|nat ?gateway|load ?balanc|lcuusage|elasticip|ipv4|cpucredits|spot|low priority|licen[cs]e"
)


@dataclass(frozen=True)
class Commitments:
    """The effective cost of commitments. `on_demand` is the usage that one could have covered, and did not."""

    used: Decimal
    unused: Decimal
    on_demand: Decimal
    needs_decision: bool

    @property
    def coverage(self) -> float | None:
        return float(self.used / (self.used + self.on_demand)) if self.used + self.on_demand > 0 else None

    @property
    def utilisation(self) -> float:
        return float(self.used / (self.used + self.unused))


@once
def section(data: Dataset) -> Section:
    """Commitment coverage, and what went unused."""
    scope, spend = data.scope, spending.effective(data)
    if data.ledger and spend is not None and (found := compute(fetch(data, data.ledger), spend)):
        return show(found, scope, spending.months_billed(data))
    if scope.where:
        return absent("No commitment covered any of these costs.")
    if scope.team:
        return absent(f"No commitment covered usage of {scope.team} this {scope.period.noun}.")
    return absent(
        f"No commitments on this {scope.period.noun}'s bill. FOCUS, AWS and Azure's amortized export show them."
    )


def fetch(data: Dataset, ledger: Ledger) -> pd.DataFrame:
    """The period's cost by SKU. `commitment` is used, unused or None."""
    return data.db.exact_frame(f"""
        SELECT service, sku, unit, category = 'usage' AND charge IS NULL AS is_usage, commitment, sum(effective) AS cost
        FROM {ledger.rows} WHERE {within(data.scope.period)} GROUP BY ALL""")


def compute(lines: pd.DataFrame, spend: Decimal) -> Commitments | None:
    """The use of commitments, or None where the bill has none."""
    covered = lines[lines.commitment == "used"]
    skus, units = (set(zip(covered.service, covered[column], strict=True)) for column in ("sku", "unit"))
    on_demand = ZERO
    for line in lines[lines.commitment.isna()].itertuples():
        is_capacity = (line.service, line.sku) in skus or not NEVER_COVERED.search(line.sku or "")
        if line.is_usage and is_capacity and (line.service, line.unit) in units:
            on_demand += line.cost
    used, unused = cents(sum(covered.cost)), cents(sum(lines.cost[lines.commitment == "unused"]))
    if used + unused <= 0:
        return None
    return Commitments(used, unused, cents(on_demand), needs_decision=unused > DECISION_SHARE * spend)


def show(found: Commitments, scope: Scope, months: Decimal) -> Section:
    money, headline, findings = Money.of(scope), "The bill shows no unused commitment", []
    stats = [
        Stat("Used", words.percent(found.utilisation), f"{money.rough(found.used)} of what was committed"),
        Stat("Coverage", words.percent(found.coverage), f"{money.rough(found.on_demand)} ran on demand"),
    ]
    if found.unused > 0:
        headline = f"{money.exact(found.unused)} of commitments went unused"
        finding = Finding(
            kind="commitment",
            subject="commitments",
            headline=headline,
            monthly_cost=cents(found.unused / months),
            action="Move work onto the unused commitment, or renew less" if found.needs_decision else None,
            tradeoff="A smaller one leaves less room to grow" if found.needs_decision else None,
        )
        findings.append(finding)
    elif scope.is_part and not found.unused:
        # What went unused is nobody's usage, so part of the bill does not show it.
        usage = "this usage" if scope.where else f"the usage of {scope.team}"
        headline, stats = f"Commitments covered {money.rough(found.used)} of {usage}", stats[1:]
    method = "Coverage is by effective cost, of the usage that a commitment can cover: not storage, transfer or spot."
    summary = {"used": found.used, "unused": found.unused, "coverage": found.coverage}
    blocks: list[Block] = [Text(words.sentence(headline), "lead"), Stats(stats), Text(method, "method")]
    return Section(blocks, summary={"commitments": summary}, findings=findings)
