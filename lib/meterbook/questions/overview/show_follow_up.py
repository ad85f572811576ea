"""This report against the one published before it."""

from datetime import date

import pandas as pd

from meterbook.display import words
from meterbook.display.blocks import Block, Item, Items, Section, Text, absent
from meterbook.display.words import Money
from meterbook.model.findings import Finding
from meterbook.model.scope import Scope
from meterbook.questions.overview.compute import FollowUp

SHOWN_DATES = 8


def no_report(scope: Scope) -> Section:
    return absent(f"No report of {scope.against.title} lies beside this one.")


def section(found: FollowUp, scope: Scope) -> Section:
    money, before, moved = Money.of(scope), scope.against.name, found.moved_breaches
    restated = [
        f"{before}'s {name} was published as {money.exact(then)}, and is now {money.exact(now)}."
        for name, (then, now) in found.restated.items()
    ]
    headline = restated[0] if restated else f"{before}'s totals stand as published."
    if not found.totals:
        headline = f"The inputs no longer hold all of {before}, so its totals were not checked."
    items = [Item(text) for text in restated[1:]]
    rows: list[tuple[str, object, object]] = [(name, *pair) for name, pair in found.totals.items()]
    if said := found.forecast:
        amount, low, high = (money.about(float(figure)) for figure in (said.amount, said.low, said.high))
        title = f"{scope.period.name} came in {said.verdict} last month's forecast"
        miss = money.signed(said.outcome - said.amount)
        items.append(Item(title, f"It said {amount}, likely {low} to {high}.", miss))
        rows.append(("forecast", said.amount, said.outcome))
    items += [_moved(name, *pair) for name, pair in list(moved.items())[:SHOWN_DATES]]
    if len(moved) > SHOWN_DATES:
        items.append(Item(f"{len(moved) - SHOWN_DATES:,} more dates moved", "All are in follow_up.csv."))
    rows += [(f"breach date of {name}", *pair) for name, pair in moved.items()]
    blocks: list[Block] = [Text(headline, "lead"), Items(items)] if items else [Text(headline, "lead")]
    table = pd.DataFrame(rows, columns=["what", "published", "now"], dtype=object)
    findings = [Finding("restated", before, text) for text in restated]
    return Section(blocks, tables={"follow_up": table}, findings=findings)


def _moved(name: str, then: date | None, now: date | None) -> Item:
    old = words.short_day(then) if then else "no date"
    new = words.short_day(now) if now else "no date within a year"
    title = f"{name} {'now has a' if now else 'no longer has a'} breach date"
    if then and now:
        days = words.count(abs((now - then).days), "day")
        title = f"{name}'s breach date is {days} {'later' if now > then else 'sooner'}"
    return Item(title, f"From {old} to {new}.")
