"""Incidents in words: what happened, why, and what it has cost."""

from decimal import Decimal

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

SHOWN_INCIDENTS, SHOWN_OTHERS = 10, 5
MEASURES = {
    "cost": "cost",
    "run_cost": "cost per run",
    "duration": "duration",
    "rows_in": "rows read",
    "rows_out": "rows written",
}
METHOD = (
    "Each series is judged against its own history and rhythm. A spike passes, a step stays, a ramp climbs, "
    "a drop stops. An incident counts once, in the month it was raised; its excess is actual minus expected cost, "
    "less any cost that only moved. A rise that has held for a quarter is the new level."
)


def too_short(scope: Scope) -> str:
    if scope.where:
        return f"Too little usage matches the filter to judge anomalies. That takes at least {LEAST_DAYS} days of it."
    return f"Too little history to judge anomalies. Add at least {LEAST_DAYS} days of priced costs or successful runs."


def finding(incident: Incident, listing: Listing) -> Finding:
    scope, is_decision = listing.scope, listing.needs_decision(incident)
    headline = what_happened(incident, scope) + (f": {_money_so_far(incident, scope)}" if incident.cost_trace else "")
    if incident.move:
        headline += f". {_moved(incident)}"
    if saving := _saving(incident, scope):
        headline += f". {saving}"
    if cause := likely_cause(incident, scope, most=1):
        headline += f". Likely cause: {cause}"
    if incident.sharing_teams > 1:
        headline += f". {incident.sharing_teams} teams share it"
    action = f"Fix or accept the rise in {incident.latest_name}"
    if incident.kind == "new":
        action = f"Confirm that {incident.latest_name} is meant to run"
    return Finding(
        kind="incident",
        subject=incident.name,
        headline=headline,
        owner=incident.owner,
        since=incident.started_on,
        monthly_cost=listing.monthly_cost(incident),
        yearly_cost=incident.yearly_cost,
        action=action if is_decision else None,
        tradeoff="Whatever the extra spend buys would be given up" if is_decision else None,
        urgent=is_decision,
        is_shared=incident.sharing_teams > 1,
    )


def table(listing: Listing) -> pd.DataFrame:
    listed, scope = listing.incidents, listing.scope
    columns = ["name", "signal", "kind", "started_on", "detected_on", "ended_on", "excess_cost"]
    columns += ["yearly_cost", "expected", "actual", "owner", "id"]
    frame = pd.DataFrame([[getattr(i, column) for column in columns] for i in listed], columns=columns)
    return frame.assign(
        signal=frame.signal.replace("run_cost", "cost"),
        kind=["move" if i.is_move else i.kind for i in listed],
        period_excess_cost=[i.recent_excess(scope.since) for i in listed],
        also_in=[" ".join(one.signal for one in i.also) for i in listed],
        cause=[likely_cause(i, scope) for i in listed],
        verdict=[i.verdict and i.verdict.verdict for i in listed],
        status=[listing.status(i) for i in listed],
        moved_with=["; ".join(i.move.others) if i.move else "" for i in listed],
    )


def _conclusion(listing: Listing, scope: Scope) -> str:
    news = listing.news
    raised = sum(incident.detected_on >= scope.since for incident in news)
    noun = "unexplained incident" if listing.having("explained") else "incident"
    note = " of note" if listing.having("small", "lasting") else ""
    subject = words.count(raised, f"{noun}{note} was", f"{noun}s{note} were") if raised else f"No {noun}{note} was"
    text = f"{subject} raised {words.since(scope)}"
    if earlier := len(news) - raised:
        text += f", {'and' if raised else 'but'} {earlier} carried over"
    return f"{text}: {Money.of(scope).exact(listing.excess)} in excess." if listing.excess else f"{text}."


def section(listing: Listing, counts: Counts, scope: Scope) -> Section:
    by_month = counts.by_month
    # Falls stand apart, so that the first list adds up to the excess.
    falls = [incident for incident in listing.news if (incident.recent_excess(scope.since) or 0) < 0]
    rises = [incident for incident in listing.news if (incident.recent_excess(scope.since) or 0) >= 0]
    blocks: list[Block] = [Text(_conclusion(listing, scope), "lead")]
    if rises:
        blocks.append(Items(_items(rises, SHOWN_INCIDENTS, scope)))
    blocks += _headed("Cost that fell", _items(falls, SHOWN_OTHERS, scope))
    blocks += _headed("Already explained", _items(listing.having("explained"), SHOWN_OTHERS, scope))
    blocks += background(listing)
    if by_month.incidents.sum():
        blocks += [Text(counts_title(by_month), "heading"), counts_table(by_month, scope)]
    return Section(
        [*blocks, Text(METHOD, "method")],
        summary={"incident_excess": listing.excess},
        tables={"incidents": table(listing), "incident_counts": by_month},
        findings=[finding(incident, listing) for incident in listing.news],
    )


def background(listing: Listing) -> list[Block]:
    """What is no news: lasting rises, moves and small incidents."""
    money, lasting = Money.of(listing.scope), []
    for yearly_cost, rises in listing.lasting[:SHOWN_OTHERS]:
        since = words.day(min(rise.started_on for rise in rises), year=True)
        owner = f" Owner: {rises[0].owner}." if rises[0].owner else ""
        net = ", not counting cost that only moved to it" if any(rise.move for rise in rises) else ""
        detail = f"This is the extra cost of a rise that began on {since}{net}.{owner}"
        lasting.append(Item(rises[0].latest_name, detail, f"{money.rough(yearly_cost)}/year"))
    if rest := listing.lasting[SHOWN_OTHERS:]:
        names, yearly = [rises[0].latest_name for _, rises in rest], money.rough(sum(cost for cost, _ in rest))
        lasting.append(Item(words.count(len(rest), "other"), folded(names, 4), f"{yearly}/year"))
    # A move has two sides, and is told from the one that gained, where the report has it.
    moves = listing.having("move")
    told = {other for i in listing.incidents if i.move and not i.is_fall for other in i.move.others}
    moved = [Item(what_happened(i, listing.scope)) for i in moves if not (i.is_fall and i.cost_name in told)]
    blocks = _headed("Lasting rises, which are now the usual level", lasting)
    blocks += _headed("Cost that only moved", moved[:SHOWN_OTHERS])
    if small := len(listing.having("small")):
        subject = words.count(small, "incident is", "incidents are")
        blocks.append(Text(f"{subject} small beside the bill, and listed only in incidents.csv.", "absent"))
    return blocks


def _headed(heading: str, items: list[Item]) -> list[Block]:
    return [Text(heading, "heading"), Items(items)] if items else []


def _items(listed: list[Incident], most: int, scope: Scope) -> list[Item]:
    items = [Item(what_happened(i, scope), details(i, scope), _amount([i], scope)) for i in listed[:most]]
    if rest := listed[most:]:
        names = folded(list(dict.fromkeys(incident.name for incident in rest)), 4)
        items.append(Item(words.count(len(rest), "smaller incident"), names, _amount(rest, scope)))
    return items


def _amount(listed: list[Incident], scope: Scope) -> str:
    amounts = [amount for incident in listed if (amount := incident.recent_excess(scope.since)) is not None]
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
    columns = [words_column("Raised in"), *by_kind, Column("Incidents"), Column("Excess to date")]
    body = [cells(f"{month.first_day:%b %Y}", rows) for month, rows in months]
    return Table(columns, body, cells("All", counts) if len(body) > 1 else None)


def what_happened(incident: Incident, scope: Scope) -> str:
    name, ratio = incident.name, incident.opening_ratio
    if incident.renamed_to:
        name += f" (now {incident.renamed_to})"
    measure = MEASURES[incident.signal]
    subject = name if incident.signal == "cost" else f"The {measure} of {name}"
    usual = "its usual cost" if incident.signal == "cost" else "the usual"
    when = words.day(incident.started_on, year=incident.started_on.year != scope.as_of.year)
    if incident.is_move:
        source, target = (name, _others(incident)) if incident.is_fall else (_others(incident), name)
        return f"Cost moved from {source} to {target} on {when}"
    if incident.kind == "new":
        return f"{name} began to spend on {when}"
    if incident.kind == "drop":
        return f"{subject} dropped to nothing on {when}"
    if weekdays := incident.new_weekdays:
        return f"{name} began to spend on {words.listed([f'{day}s' for day in weekdays])} too, starting on {when}"
    if weekdays := incident.idle_weekdays:
        return f"{subject} dropped to nothing on {words.listed([f'{day}s' for day in weekdays])}, starting on {when}"
    if incident.kind == "ramp" and (latest := incident.latest_ratio):
        return f"{subject} {'climbed' if latest > 1 else 'sank'} to {words.times(latest)} {usual}, starting on {when}"
    if stepped := incident.stepped_ratio:
        return f"{subject} rose in steps to {words.times(stepped)} {usual}, starting on {when}"
    if sunken := incident.sunken_ratio:
        return f"{subject} fell by {words.percent(1 - sunken)}, starting on {when}"
    if not ratio:
        return f"{subject} rose from nothing on {when}"
    if ratio < 1:
        return f"{subject} fell by {words.percent(1 - ratio)} on {when}"
    if incident.kind != "spike" and 1.85 <= ratio <= 2.25:
        return f"{subject} doubled on {when}"
    return f"{subject} {'spiked' if incident.kind == 'spike' else 'rose'} to {words.times(ratio)} {usual} on {when}"


def _others(incident: Incident) -> str:
    names = list(incident.move.others) if incident.move else []
    shown = names if len(names) <= 3 else [*names[:2], f"{len(names) - 2:,} others"]
    return words.listed(shown) if shown else "another part of the company"


def _moved(incident: Incident) -> str:
    way = "to" if incident.is_fall else "from"
    return f"Part of the cost only moved {way} {_others(incident)}, and the amounts leave that part out"


def _saving(incident: Incident, scope: Scope) -> str | None:
    """What a lower level saves. A stop may be an outage, so it is not called a saving."""
    pace = incident.daily_excess_cost or 0
    if pace >= 0 or (incident.kind == "drop" and not incident.move):
        return None
    return f"It saves about {Money.of(scope).about(-pace)} a day"


def _money_so_far(incident: Incident, scope: Scope) -> str:
    excess, so_far = incident.excess_cost or ZERO, "" if incident.ended_on else " so far"
    if incident.kind == "new":
        return f"{Money.of(scope).exact(excess)}{so_far}"
    return f"{Money.of(scope).exact(abs(excess))} {'in excess' if excess >= 0 else 'less than expected'}{so_far}"


def _cause(cause: Cause, scope: Scope) -> str:
    before, after = cause.before, cause.after
    if isinstance(before, str) or isinstance(after, str):
        return f"a larger size, {after} in place of {before}"
    if before is None or after is None:
        if cause.kind in ("more", "less"):
            return f"a {'rise' if cause.kind == 'more' else 'fall'} in the quantity of {cause.item}"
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


def details(incident: Incident, scope: Scope, with_amount: bool = False) -> str:
    """How it stands, what it costs and why. A list gives the period's amount beside this, and a chart within it."""
    money, excess = Money.of(scope), incident.recent_excess(scope.since)
    parts = [standing(incident)]
    if with_amount and excess:
        parts.append(f"It cost {_than_usual(excess, money)} {words.since(scope)}")
    if incident.held_daily_cost:
        parts.append("Only its climb in the last quarter counts as excess")
    if incident.started_on < scope.since and incident.excess_cost:
        parts.append(f"Since it began, it has cost {_than_usual(incident.excess_cost, money)}")
    if incident.ended_on:
        parts.append(f"It ended on {words.day(incident.ended_on)}")
    elif (incident.yearly_cost or 0) > 0:
        parts.append(f"If it goes on, it will add {money.rough(incident.yearly_cost)} a year")
    else:
        parts.append(_saving(incident, scope) or "It has not ended yet")
    if incident.move and not incident.is_move:
        parts.append(_moved(incident))
    if incident.causes:
        parts.append(f"Likely cause: {likely_cause(incident, scope)}")
    if incident.owner:
        parts.append(f"Owner: {incident.owner}")
    if incident.sharing_teams > 1:
        parts.append(f"{incident.sharing_teams} teams share it")
    if incident.is_part:
        parts.append("The amounts are this team's part")
    return " ".join(words.sentence(part) for part in parts if part)


def _than_usual(excess: Decimal, money: Money) -> str:
    return f"{money.rough(abs(excess))} {'more' if excess > 0 else 'less'} than usual"
