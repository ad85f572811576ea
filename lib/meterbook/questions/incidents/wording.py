"""An incident in words: what happened, why, and what it has cost."""

from meterbook.display import words
from meterbook.display.words import Money
from meterbook.model.money import ZERO
from meterbook.model.scope import Scope
from meterbook.questions.incidents.causes import Cause
from meterbook.questions.incidents.compute import Incident

MEASURES = {
    "cost": "cost",
    "run_cost": "cost per run",
    "duration": "duration",
    "rows_in": "rows read",
    "rows_out": "rows written",
}


def what_happened(incident: Incident, scope: Scope) -> str:
    name, ratio = incident.name, incident.opening_ratio or incident.ratio
    measure = MEASURES[incident.signal]
    subject = name if incident.signal == "cost" else f"The {measure} of {name}"
    usual = "its usual cost" if incident.signal == "cost" else "the usual"
    when = words.day(incident.started_on, year=incident.started_on.year != scope.period.year)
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
        return {"new": f"{cause.item} is new", "gone": f"{cause.item} stopped"}.get(
            cause.kind, f"{cause.item} moved most"
        )
    span, ratio = f"{words.number(before)} to {words.number(after)}", words.times(after / before) if before else ""
    return {
        "retries": f"a retry storm, {words.number(after)} attempts a day in place of {words.number(before)}",
        "input": f"it reads {ratio} the rows for the same output",
        "machines": f"its machines went from {span}",
        "warehouse": f"a larger warehouse, {cause.item} went from {span} credits an hour",
        "price": f"the price of {cause.item} went from {Money.of(scope).price(before)} to {Money.of(scope).price(after)}",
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
    cause, yearly = likely_cause(incident, scope), incident.yearly_cost or 0
    parts = [
        standing(incident),
        f"{incident.kind.capitalize()}, {state}",
        cause and f"Likely cause: {cause}",
        yearly > 0 and f"{Money.of(scope).rough(yearly)} a year if it goes on",
        incident.started_on < scope.since
        and incident.excess_cost
        and f"{Money.of(scope).signed(incident.excess_cost)} since it began",
        incident.owner and f"Owner: {incident.owner}",
        incident.sharing_teams > 1 and f"{incident.sharing_teams} teams share it",
        incident.is_part and "The amounts are this team's part",
    ]
    return " ".join(words.sentence(part) for part in parts if isinstance(part, str) and part)
