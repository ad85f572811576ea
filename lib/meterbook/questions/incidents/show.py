"""Incidents in words: what happened, why, and what it has cost."""

import pandas as pd

from meterbook.display import words
from meterbook.display.blocks import Block, Column, Item, Items, Section, Table, Text, folded, words_column
from meterbook.display.words import Money
from meterbook.model.findings import Finding
from meterbook.model.money import ZERO
from meterbook.model.periods import Month
from meterbook.model.scope import Scope
from meterbook.questions.incidents.causes import Cause
from meterbook.questions.incidents.compute import KINDS, Counts, Listing
from meterbook.questions.incidents.incident import Incident
from meterbook.questions.incidents.series import LEAST_DAYS

SHOWN_INCIDENTS = 10
TOO_SHORT = f"Too little history to judge anomalies. Add at least {LEAST_DAYS} days of priced costs or successful runs."
MEASURES = {
    "cost": "cost",
    "run_cost": "cost per run",
    "duration": "duration",
    "rows_in": "rows read",
    "rows_out": "rows written",
}
METHOD = (
    "Each series is judged against its own history and rhythm. A spike passes, a step stays, a ramp climbs, "
    "a drop stops. An incident counts once, in the month it was raised; its excess is actual minus expected cost."
)


def finding(incident: Incident, listing: Listing) -> Finding:
    scope, is_decision = listing.scope, listing.needs_decision(incident)
    headline = what_happened(incident, scope) + (f": {money_so_far(incident, scope)}" if incident.cost_trace else "")
    if cause := likely_cause(incident, scope, most=1):
        headline += f". Likely cause: {cause}"
    if incident.sharing_teams > 1:
        headline += f". {incident.sharing_teams} teams share it"
    action = f"Fix or accept the rise in {incident.name}"
    if incident.kind == "new":
        action = f"Confirm that {incident.name} is meant to run"
    return Finding(
        kind="incident",
        subject=incident.name,
        headline=headline,
        owner=incident.owner,
        since=incident.started_on,
        monthly_cost=listing.monthly_cost(incident),
        yearly_cost=incident.yearly_cost,
        action=action if is_decision else None,
        tradeoff="Stopping it gives up the extra work" if is_decision else None,
        urgent=is_decision,
        is_shared=incident.sharing_teams > 1,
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


def _conclusion(listing: Listing, scope: Scope) -> str:
    unexplained = listing.unexplained
    raised = sum(incident.detected_on >= scope.since for incident in unexplained)
    noun = "unexplained incident" if len(unexplained) < len(listing.incidents) else "incident"
    subject = words.count(raised, f"{noun} was", f"{noun}s were") if raised else f"No {noun} was"
    text = f"{subject} raised {words.since(scope)}"
    if earlier := len(unexplained) - raised:
        text += f", and {earlier} carried over"
    return f"{text}: {Money.of(scope).exact(listing.excess)} in excess." if listing.excess else f"{text}."


def section(listing: Listing, counts: Counts, scope: Scope) -> Section:
    listed, by_month = listing.incidents, counts.by_month
    shown = [incident for incident in listed if listing.is_notable(incident)][:SHOWN_INCIDENTS] or listed[:3]
    items = [Item(what_happened(i, scope), details(i, scope), _amount([i], scope)) for i in shown]
    ids = {incident.id for incident in shown}
    if rest := [incident for incident in listed if incident.id not in ids]:
        names = folded(list(dict.fromkeys(incident.name for incident in rest)), 4)
        items.append(Item(f"{len(rest):,} smaller or older", f"In {names}.", _amount(rest, scope)))
    blocks: list[Block] = [Text(_conclusion(listing, scope), "lead")]
    if items:
        blocks.append(Items(items))
    if by_month.incidents.sum():
        blocks += [Text(counts_title(by_month), "heading"), counts_table(by_month, scope)]
    tables = {"incidents": table(listed, scope), "incident_counts": by_month}
    findings = [finding(incident, listing) for incident in listing.unexplained]
    return Section([*blocks, Text(METHOD, "method")], tables=tables, findings=findings)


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
        by_kind = [f"{numbers[kind]:,}" if numbers[kind] else "" for kind in kinds]
        return [label, *by_kind, f"{numbers.sum():,}", Money.of(scope).rough(rows.excess_cost.sum())]

    months = [(Month.parse(str(month)), rows) for month, rows in counts.groupby("month") if rows.incidents.sum()]
    by_kind = [Column(kind.capitalize(), minor=True) for kind in kinds]
    columns = [words_column("Raised in"), *by_kind, Column("Incidents"), Column("Excess")]
    body = [cells(f"{month.first_day:%b %Y}", rows) for month, rows in months]
    return Table(columns, body, cells("All", counts) if len(body) > 1 else None)


def what_happened(incident: Incident, scope: Scope) -> str:
    name, ratio = incident.name, incident.opening_ratio
    measure = MEASURES[incident.signal]
    subject = name if incident.signal == "cost" else f"The {measure} of {name}"
    usual = "its usual cost" if incident.signal == "cost" else "the usual"
    when = words.day(incident.started_on, year=incident.started_on.year != scope.period.last_day.year)
    if incident.kind == "new":
        return f"{name} began to spend on {when}"
    if incident.kind == "drop":
        return f"{subject} dropped to nothing on {when}"
    if incident.kind == "ramp" and (latest := incident.latest_ratio):
        return f"{subject} {'climbed' if latest > 1 else 'sank'} to {words.times(latest)} {usual}, starting on {when}"
    if not ratio:
        return f"{subject} rose from nothing on {when}"
    if ratio < 1:
        return f"{subject} fell by {words.percent(1 - ratio)} on {when}"
    if incident.kind != "spike" and 1.85 <= ratio <= 2.25:
        return f"{subject} doubled on {when}"
    return f"{subject} {'spiked' if incident.kind == 'spike' else 'rose'} to {words.times(ratio)} {usual} on {when}"


def money_so_far(incident: Incident, scope: Scope) -> str:
    excess, so_far = incident.excess_cost or ZERO, "" if incident.ended_on else " so far"
    if incident.kind == "new":
        return f"{Money.of(scope).exact(excess)}{so_far}"
    return f"{Money.of(scope).exact(abs(excess))} {'in excess' if excess >= 0 else 'less than expected'}{so_far}"


def _cause(cause: Cause, scope: Scope) -> str:
    before, after = cause.before, cause.after
    if isinstance(before, str) or isinstance(after, str):
        return f"a larger size, {after} in place of {before}"
    if before is None or after is None:
        verb = {"new": "is new", "gone": "stopped", "moved": "moved most"}[cause.kind]
        return f"{cause.item} {verb}"
    price = Money.of(scope).price
    span, ratio = f"{words.number(before)} to {words.number(after)}", words.times(after / before) if before else ""
    return {
        "retries": f"a retry storm, {words.number(after)} attempts a day in place of {words.number(before)}",
        "input": f"it reads {ratio} the rows for the same output",
        "machines": f"its machines went from {span}",
        "warehouse": f"a larger warehouse, {cause.item} went from {span} credits an hour",
        "price": f"the price of {cause.item} went from {price(before)} to {price(after)}",
        "quantity": f"{ratio} the quantity of {cause.item}" if after else f"{cause.item} is no longer used",
    }[cause.kind]


def likely_cause(incident: Incident, scope: Scope, most: int = 2) -> str:
    return "; ".join(_cause(cause, scope) for cause in incident.causes[:most])


def standing(incident: Incident) -> str | None:
    """What people have said of it."""
    if not (verdict := incident.verdict):
        return None
    text = verdict.verdict.capitalize() + (f" until {words.day(verdict.until, year=True)}" if verdict.until else "")
    if verdict.verdict == "fixed" and not incident.ended_on:
        text += ", though the data does not show that yet"
    return text + (f": {verdict.note}" if verdict.note else "")


def details(incident: Incident, scope: Scope) -> str:
    state = f"ended {words.day(incident.ended_on)}" if incident.ended_on else "still open"
    parts = [standing(incident), f"{incident.kind.capitalize()}, {state}"]
    if incident.causes:
        parts.append(f"Likely cause: {likely_cause(incident, scope)}")
    if (incident.yearly_cost or 0) > 0:
        parts.append(f"{Money.of(scope).rough(incident.yearly_cost)} a year if it goes on")
    if incident.started_on < scope.since and incident.excess_cost:
        parts.append(f"{Money.of(scope).signed(incident.excess_cost)} since it began")
    if incident.owner:
        parts.append(f"Owner: {incident.owner}")
    if incident.sharing_teams > 1:
        parts.append(f"{incident.sharing_teams} teams share it")
    if incident.is_part:
        parts.append("The amounts are this team's part")
    return " ".join(words.sentence(part) for part in parts if part)
