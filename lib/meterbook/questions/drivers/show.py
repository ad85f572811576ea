"""Why spend moved, as a list that closes the sum, a chart, a table and findings."""

import json
from decimal import Decimal
from functools import partial

import pandas as pd

from meterbook.dataset.spending import per_month
from meterbook.dataset.trust import Trust
from meterbook.display import charts, words
from meterbook.display.blocks import Block, Chart, Item, Items, Section, Text, absent
from meterbook.display.words import Money
from meterbook.model.findings import Finding
from meterbook.model.money import ZERO, cents
from meterbook.model.scope import Scope
from meterbook.questions.drivers import wording
from meterbook.questions.drivers.compute import Driver, ExplainedChange

FIRST_SCREEN_DRIVERS = 3
DAY_COUNT, REST = "The number of days", "Everything else"
NOTABLE_GROWTH = Decimal("0.02")
COLUMNS = [
    *("slice", "previous", "current", "change", "started_on", "name", "day_count"),
    *("moved", "owner", "resources", "largest_resource", "explanation"),
]


def nothing_to_compare(scope: Scope) -> Section:
    return absent(f"There is nothing to compare. Add the bills of {scope.against.title} and {scope.period.title}.")


def section(found: ExplainedChange, scope: Scope, trust: Trust) -> Section:
    total = Item("Whole change", "", Money.of(scope).signed(found.change), is_total=True)
    blocks: list[Block] = [Text(_conclusion(found, scope, trust), "lead")]
    blocks += [_chart(found, scope)] if found.drivers else []
    method = "All dimensions of the bill are searched together, for the narrowest slices that hold the change."
    if trust.like_for_like:
        method += f" Only the days that both {scope.noun}s have are compared."
    blocks += [Items([*items(found, scope, len(found.drivers)), total]), Text(method, "method")]
    return Section(blocks, tables={"drivers": table(found, scope)}, findings=findings(found, scope))


def findings(found: ExplainedChange, scope: Scope) -> list[Finding]:
    return [_finding(driver, scope) for driver in found.drivers[:FIRST_SCREEN_DRIVERS]]


def items(found: ExplainedChange, scope: Scope, most: int = FIRST_SCREEN_DRIVERS) -> list[Item]:
    """The largest drivers, the day count and all the rest. Their amounts sum to the change."""
    money, others = Money.of(scope), found.drivers[most:]
    listed = [Item(wording.name(d), wording.detail(d, scope), money.signed(d.change)) for d in found.drivers[:most]]
    if found.day_count:
        listed.append(Item(DAY_COUNT, _lengths(found, scope), money.signed(found.day_count)))
    rest = found.remainder + sum((driver.change for driver in others), ZERO)
    if others:
        smaller = f"This includes {words.count(len(others), 'smaller cause')}"
        largest = f"{wording.short_name(others[0])}, which {wording.movement(others[0], money.rough)}"
        listed.append(Item(REST, f"{smaller}{', led by' if others[1:] else ':'} {largest}.", money.signed(rest)))
    elif rest or not listed:
        listed.append(Item(REST if listed else "No single cause", _rest(found), money.signed(rest)))
    return listed


def _lengths(found: ExplainedChange, scope: Scope) -> str:
    period, against = scope.period, scope.against
    lengths = f"{period.name} has {words.count(period.length, 'day')}, and {against.name} has {against.length:,}."
    if not found.weekday_mix:
        return lengths
    more = "more" if found.weekday_mix > 0 else "fewer"
    mix = f"{period.name} has {more} of the weekdays on which some work costs most."
    return mix if found.weekday_mix == found.day_count else f"{lengths} {mix}"


def _rest(found: ExplainedChange) -> str:
    expected = found.current_of_rest - found.remainder
    if expected > 0 and abs(growth := found.remainder / expected) >= NOTABLE_GROWTH:
        return f"It {'rose' if growth > 0 else 'fell'} by {words.percent(abs(growth))}, and no part stands out."
    return "" if found.drivers or not found.remainder else "No part of the bill stands out."


def _conclusion(found: ExplainedChange, scope: Scope, trust: Trust) -> str:
    money, against = Money.of(scope), scope.against.name
    if trust.like_for_like:
        against = f"the same days of {against}"
    text = f"Spend {'rose' if found.change > 0 else 'fell'} by {money.rough(abs(found.change))} against {against}"
    if not found.change:
        text = f"Spend did not change against {against}"
    if scope.is_unequal and not trust.like_for_like:
        expected = f"At the rate of {against} it would have been {money.rough(found.expected)}"
        text = f"Spend was {money.rough(found.current)}. {expected}"
    if not found.drivers:
        return f"{text}, and no part of the bill stands out."
    first = found.drivers[0]
    if abs(found.remainder) > abs(first.change):
        text += ". Much of the change is spread over the whole bill"
    return f"{text}. The largest cause is {wording.short_name(first)}, which {wording.movement(first, money.rough)}."


def _chart(found: ExplainedChange, scope: Scope) -> Chart:
    money, count = Money.of(scope), len(found.drivers)
    bars = [(wording.label(driver), driver.change) for driver in found.drivers]
    bars += [(label, amount) for label, amount in ((DAY_COUNT, found.day_count), (REST, found.remainder)) if amount]
    names, labels = [label for label, _ in bars], [("+" if a > 0 else "") + money.rough(a) for _, a in bars]
    rises, falls = (sum((d.change for d in found.drivers if sign * d.change > 0), ZERO) for sign in (1, -1))
    moves = [f"{verb} {money.rough(abs(a))}" for verb, a in (("added", rises), ("took off", falls)) if a]
    title = f"{'One cause' if count == 1 else f'{count} causes'} {' and '.join(moves)}"
    alt = f"Bar chart. {title}: " + "; ".join(f"{name} {label}" for name, label in zip(names, labels, strict=True))
    return Chart(title, alt, partial(charts.ranked_bars, names, [float(amount) for _, amount in bars], labels))


def _finding(driver: Driver, scope: Scope) -> Finding:
    name = wording.name(driver)
    return Finding(
        kind="change",
        subject=name,
        headline=f"{name} {wording.movement(driver, Money.of(scope).exact)}",
        owner=driver.owner,
        since=driver.started_on,
        monthly_cost=per_month(driver.change, scope.period),
        is_shared=len(driver.teams) > 1,
    )


def table(found: ExplainedChange, scope: Scope) -> pd.DataFrame:
    """A row for each driver, then the day count and the remainder."""

    def row(driver: Driver) -> dict[str, object]:
        resources = driver.resources
        return {
            "slice": json.dumps(driver.slice, ensure_ascii=False),
            "previous": driver.previous,
            "current": driver.current,
            "change": driver.change,
            "started_on": driver.started_on,
            "name": wording.name(driver),
            "day_count": driver.day_count,
            "moved": driver.effect and driver.effect.kind,
            "owner": driver.owner,
            "resources": resources and resources.count,
            "largest_resource": resources and resources.largest,
            "explanation": wording.detail(driver, scope),
        }

    def closing(name: str, previous: Decimal, current: Decimal, change: Decimal) -> dict[str, object]:
        amounts = {
            "previous": cents(previous),
            "current": cents(current),
            "change": change,
            "day_count": current - previous - change,
        }
        return {"slice": "", "name": name, **amounts}

    rows = [row(driver) for driver in found.drivers]
    rows.append(closing(DAY_COUNT, ZERO, ZERO, found.day_count))
    rows.append(closing(REST, found.previous_of_rest, found.current_of_rest, found.remainder))
    return pd.DataFrame([[entry.get(column) for column in COLUMNS] for entry in rows], columns=COLUMNS, dtype=object)
