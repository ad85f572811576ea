"""Which anomalies happened."""

import pandas as pd

from meterbook.analysis.incidents import KINDS, Incident
from meterbook.model.findings import Finding
from meterbook.model.money import ZERO, cents
from meterbook.model.periods import DAYS_PER_MONTH, Month
from meterbook.views import words
from meterbook.views.blocks import Block, Column, Item, Items, Scope, Section, Table, Text, words_column

SHOWN_INCIDENTS = 10
# An open incident asks for a decision when it adds this share to the month's spend.
DECISION_SHARE = 0.01
METHOD = (
    "Each series is judged against its own history and rhythm. A spike passes, a step stays, a ramp climbs, "
    "a drop stops. An incident counts once, in the month it was raised; its excess is actual minus expected cost."
)


def what_happened(incident: Incident, scope: Scope) -> str:
    name, ratio = incident.name, incident.ratio or 0
    when = words.day(incident.started_on, year=incident.started_on.year != scope.month.year)
    if incident.kind == "new":
        return f"{name} began to spend on {when}"
    if incident.kind == "drop":
        return f"{name} dropped to nothing on {when}"
    if incident.kind == "ramp":
        return f"{name} began a steady {'climb' if ratio > 1 else 'fall'} on {when}"
    if not ratio:
        return f"{name} spent on {when}, when it usually does not"
    ratio = incident.opening_ratio or ratio
    if ratio < 1:
        return f"{name} fell by {words.percent(1 - ratio)} on {when}"
    if incident.kind == "spike":
        return f"{name} spiked to {words.times(ratio)} its usual cost on {when}"
    if 1.85 <= ratio <= 2.25:
        return f"{name} doubled on {when}"
    return f"{name} rose to {words.times(ratio)} its usual cost on {when}"


def money_so_far(incident: Incident, scope: Scope) -> str:
    excess = incident.excess_cost or ZERO
    so_far = "" if incident.ended_on else " so far"
    if incident.kind == "new":
        return f"{scope.money.exact(excess)}{so_far}"
    return f"{scope.money.exact(abs(excess))} {'in excess' if excess >= 0 else 'less than expected'}{so_far}"


def finding(incident: Incident, scope: Scope, spend: float) -> Finding:
    pace = incident.daily_excess_cost or 0
    is_decision = incident.kind in ("step", "ramp") and pace * DAYS_PER_MONTH > DECISION_SHARE * spend
    return Finding(
        "incident",
        incident.name,
        f"{what_happened(incident, scope)}: {money_so_far(incident, scope)}",
        incident.owner,
        incident.started_on,
        cents(pace * scope.month.length) if is_decision else incident.excess_since(scope.month.first_day),
        incident.yearly_cost,
        f"Fix or accept the rise in {incident.name}" if is_decision else None,
        "A fix gives up the extra work" if is_decision else None,
        urgent=is_decision,
    )


def table(incidents: list[Incident]) -> pd.DataFrame:
    columns = ["name", "signal", "kind", "started_on", "detected_on", "ended_on", "excess_cost"]
    columns += ["yearly_cost", "expected", "actual", "owner", "id"]
    return pd.DataFrame([[getattr(i, column) for column in columns] for i in incidents], columns=columns)


def conclusion(listed: list[Incident], scope: Scope) -> str:
    is_month = scope.since == scope.month.first_day
    period = f"in {scope.month.name}" if is_month else f"since {words.day(scope.since, year=True)}"
    raised = sum(incident.detected_on >= scope.since for incident in listed)
    text = f"{words.count(raised, 'incident was', 'incidents were') if raised else 'No incident was'} raised {period}"
    if earlier := len(listed) - raised:
        text += f", and {earlier} carried over from before"
    excess = sum((max(incident.excess_since(scope.since) or ZERO, ZERO) for incident in listed), ZERO)
    return f"{text}. Excess cost {period}: {scope.money.exact(excess)}." if excess else f"{text}."


def item(incident: Incident, scope: Scope) -> Item:
    state = f"ended {words.day(incident.ended_on)}" if incident.ended_on else "still open"
    parts = [f"{incident.kind.capitalize()}, {state}"]
    if incident.yearly_cost and incident.yearly_cost > 0:
        parts.append(f"{scope.money.rough(incident.yearly_cost)} a year if it goes on")
    if incident.started_on < scope.since:
        parts.append(f"{scope.money.signed(incident.excess_cost)} since it began")
    if incident.owner:
        parts.append(f"Owner: {incident.owner}")
    detail = " ".join(map(words.sentence, parts))
    return Item(what_happened(incident, scope), detail, scope.money.signed(incident.excess_since(scope.since)))


def section(listed: list[Incident], counts: pd.DataFrame, scope: Scope, spend: float) -> Section:
    items = [item(incident, scope) for incident in listed[:SHOWN_INCIDENTS]]
    if rest := listed[SHOWN_INCIDENTS:]:
        excess = sum((incident.excess_since(scope.since) or ZERO for incident in rest), ZERO)
        items.append(Item(f"{len(rest):,} more", "All are in incidents.csv.", scope.money.signed(excess)))
    blocks: list[Block] = [Text(conclusion(listed, scope), "lead"), *([Items(items)] if items else [])]
    if counts.incidents.sum():
        blocks += [Text(counts_title(counts), "heading"), counts_table(counts, scope)]
    return Section(
        [*blocks, Text(METHOD, "method")],
        tables={"incidents": table(listed), "incident_counts": counts},
        findings=[finding(incident, scope, spend) for incident in listed],
    )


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
            scope.money.rough(rows.excess_cost.sum()),
        ]

    months = [(Month.parse(str(month)), rows) for month, rows in counts.groupby("month") if rows.incidents.sum()]
    columns = [words_column("Raised in"), *(Column(kind.capitalize()) for kind in kinds), Column("Excess")]
    body = [cells(f"{month.first_day:%b %Y}", rows) for month, rows in months]
    return Table(columns, body, cells("All", counts) if len(body) > 1 else None)
