"""Which anomalies happened."""

from collections.abc import Sequence
from decimal import Decimal

import pandas as pd

from meterbook.display import words
from meterbook.display.blocks import Block, Column, Item, Items, Section, Table, Text, folded, words_column
from meterbook.display.words import Money
from meterbook.model.findings import Finding
from meterbook.model.money import ZERO, cents
from meterbook.model.periods import DAYS_PER_MONTH, Month
from meterbook.model.scope import Scope
from meterbook.questions.incidents.compute import KINDS, Incident
from meterbook.questions.incidents.wording import details, likely_cause, money_so_far, what_happened

SHOWN_INCIDENTS = 10
LINE_SHARE = 0.001
# An open incident asks for a decision when it adds this share to the month's spend.
DECISION_SHARE = 0.01
METHOD = (
    "Each series is judged against its own history and rhythm. A spike passes, a step stays, a ramp climbs, "
    "a drop stops. An incident counts once, in the month it was raised; its excess is actual minus expected cost."
)


def findings(listed: list[Incident], scope: Scope, spend: float) -> list[Finding]:
    """Explained incidents are no longer findings."""
    return [_finding(incident, scope, spend) for incident in listed if not incident.verdict]


def _finding(incident: Incident, scope: Scope, spend: float) -> Finding:
    pace = incident.daily_excess_cost or 0
    is_decision = incident.kind != "spike" and pace * DAYS_PER_MONTH > DECISION_SHARE * spend
    headline = what_happened(incident, scope) + (f": {money_so_far(incident, scope)}" if incident.cost_trace else "")
    if cause := likely_cause(incident, scope, most=1):
        headline += f". Likely cause: {cause}"
    if incident.sharing_teams > 1:
        headline += f". {incident.sharing_teams} teams share it"
    action = (
        f"Confirm that {incident.name} is meant to run"
        if incident.kind == "new"
        else f"Fix or accept the rise in {incident.name}"
    )
    return Finding(
        "incident",
        incident.name,
        headline,
        incident.owner,
        incident.started_on,
        cents(pace * scope.period.length) if is_decision else incident.excess_since(scope.period.first_day),
        incident.yearly_cost,
        action if is_decision else None,
        "Stopping it gives up the extra work" if is_decision else None,
        urgent=is_decision,
    )


def table(listed: list[Incident], scope: Scope) -> pd.DataFrame:
    columns = ["name", "signal", "kind", "started_on", "detected_on", "ended_on", "excess_cost"]
    columns += ["yearly_cost", "expected", "actual", "owner", "id"]
    frame = pd.DataFrame([[getattr(i, column) for column in columns] for i in listed], columns=columns)
    return frame.assign(
        signal=frame.signal.replace("run_cost", "cost"),
        period_excess_cost=[i.excess_since(scope.since) for i in listed],
        also_in=[" ".join(one.signal for one in i.also) for i in listed],
        cause=[likely_cause(i, scope) for i in listed],
        verdict=[i.verdict and i.verdict.verdict for i in listed],
    )


def period(scope: Scope) -> str:
    is_month = scope.since == scope.period.first_day
    return f"in {scope.period.name}" if is_month else f"since {words.day(scope.since, year=True)}"


def excess(listed: Sequence[Incident], scope: Scope) -> Decimal:
    """Overspending within the period."""
    return sum((max(incident.excess_since(scope.since) or ZERO, ZERO) for incident in listed), ZERO)


def total_excess(counted: Sequence[Incident]) -> Decimal:
    return sum((max(incident.excess_cost or ZERO, ZERO) for incident in counted), ZERO)


def conclusion(listed: list[Incident], scope: Scope) -> str:
    unexplained = [incident for incident in listed if not incident.verdict]
    raised = sum(incident.detected_on >= scope.since for incident in unexplained)
    explained = len(listed) - len(unexplained)
    noun = "unexplained incident" if explained else "incident"
    text = (
        f"{words.count(raised, f'{noun} was', f'{noun}s were') if raised else f'No {noun} was'} raised {period(scope)}"
    )
    if earlier := len(unexplained) - raised:
        text += f", and {earlier} carried over"
    amount = excess(unexplained, scope)
    return f"{text}: {Money.of(scope).exact(amount)} in excess." if amount else f"{text}."


def section(listed: list[Incident], counts: pd.DataFrame, scope: Scope, spend: float) -> Section:
    def is_worth_a_line(incident: Incident) -> bool:
        amount = incident.excess_since(scope.since)
        return incident.detected_on >= scope.since if amount is None else abs(amount) >= LINE_SHARE * spend

    shown = [incident for incident in listed if is_worth_a_line(incident)][:SHOWN_INCIDENTS] or listed[:3]
    items = [Item(what_happened(i, scope), details(i, scope), _amount([i], scope)) for i in shown]
    ids = {incident.id for incident in shown}
    if rest := [incident for incident in listed if incident.id not in ids]:
        names = folded(list(dict.fromkeys(incident.name for incident in rest)), 4)
        items.append(Item(f"{len(rest):,} smaller or older", f"In {names}.", _amount(rest, scope)))
    blocks: list[Block] = [Text(conclusion(listed, scope), "lead"), *([Items(items)] if items else [])]
    if counts.incidents.sum():
        blocks += [Text(counts_title(counts), "heading"), counts_table(counts, scope)]
    tables = {"incidents": table(listed, scope), "incident_counts": counts}
    return Section([*blocks, Text(METHOD, "method")], tables=tables, findings=findings(listed, scope, spend))


def _amount(listed: list[Incident], scope: Scope) -> str:
    amounts = [amount for incident in listed if (amount := incident.excess_since(scope.since)) is not None]
    return Money.of(scope).signed(sum(amounts, ZERO)) if amounts else ""


def counts_title(counts: pd.DataFrame) -> str:
    months = counts.month.nunique()
    return f"{words.count(counts.incidents.sum(), 'incident')} in {'this month' if months == 1 else f'{months} months'}"


def counts_table(counts: pd.DataFrame, scope: Scope) -> Table:
    kinds = [kind for kind in KINDS if counts.incidents[counts.kind == kind].sum()]

    def cells(label: str, rows: pd.DataFrame) -> list[str]:
        numbers = rows.groupby("kind").incidents.sum()
        return [
            label,
            *(f"{numbers[k]:,}" if numbers[k] else "" for k in kinds),
            f"{numbers.sum():,}",
            Money.of(scope).rough(rows.excess_cost.sum()),
        ]

    months = [(Month.parse(str(month)), rows) for month, rows in counts.groupby("month") if rows.incidents.sum()]
    by_kind = [Column(kind.capitalize(), minor=True) for kind in kinds]
    columns = [words_column("Raised in"), *by_kind, Column("Incidents"), Column("Excess")]
    body = [cells(f"{month.first_day:%b %Y}", rows) for month, rows in months]
    return Table(columns, body, cells("All", counts) if len(body) > 1 else None)
