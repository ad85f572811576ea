"""This report against the one published a month before."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import pandas as pd

from meterbook.display import words
from meterbook.display.blocks import Item, Items, Section, Text
from meterbook.display.words import Money
from meterbook.model.findings import Finding
from meterbook.model.scope import Scope

SHOWN_DATES = 8


@dataclass(frozen=True)
class FollowUp:
    """Pairs are what was published and what is known now. `forecast` is the amount, low and high."""

    totals: Mapping[str, tuple[Decimal, Decimal]]
    forecast: tuple[Decimal, Decimal, Decimal] | None
    outcome: Decimal | None
    breaches: Mapping[str, tuple[date | None, date | None]]


def restatements(found: FollowUp, scope: Scope) -> list[str]:
    money = Money.of(scope)
    return [
        f"{scope.against.name}'s {name} was published as {money.exact(then)}, and is now {money.exact(now)}."
        for name, (then, now) in found.totals.items()
        if then != now
    ]


def _moved(name: str, then: date | None, now: date | None) -> Item:
    dates = (
        f"From {words.short_day(then) if then else 'no date'} to "
        f"{words.short_day(now) if now else 'no date within a year'}."
    )
    if then and now:
        return Item(
            (
                f"{name}'s breach date is {words.count(abs((now - then).days), 'day')} "
                f"{'later' if now > then else 'sooner'}"
            ),
            dates,
        )
    return Item(f"{name} {'now has a' if now else 'no longer has a'} breach date", dates)


def section(found: FollowUp, scope: Scope) -> Section:
    money, before, restated = Money.of(scope), scope.against.name, restatements(found, scope)
    headline = (
        f"{before}'s totals stand as published."
        if found.totals
        else f"The inputs no longer hold all of {before}, so its totals were not checked."
    )
    items = [Item(text) for text in restated[1:]]
    rows: list[tuple[str, object, object]] = [(name, *pair) for name, pair in found.totals.items()]
    if found.forecast and found.outcome is not None:
        amount, low, high = found.forecast
        verdict = "within" if low <= found.outcome <= high else "above" if found.outcome > high else "below"
        detail = (
            f"It said {money.about(float(amount))}, likely {money.about(float(low))} to {money.about(float(high))}."
        )
        items.append(
            Item(
                f"{scope.period.name} came in {verdict} last month's forecast",
                detail,
                money.signed(found.outcome - amount),
            )
        )
        rows.append(("forecast", amount, found.outcome))
    moved = {name: pair for name, pair in found.breaches.items() if pair[0] != pair[1]}
    items += [_moved(name, *pair) for name, pair in list(moved.items())[:SHOWN_DATES]]
    items += [Item(f"{len(moved) - SHOWN_DATES:,} more dates moved", "All are in follow_up.csv.")] * (
        len(moved) > SHOWN_DATES
    )
    rows += [(f"breach date of {name}", *pair) for name, pair in moved.items()]
    return Section(
        [Text(restated[0] if restated else headline, "lead"), *([Items(items)] if items else [])],
        tables={"follow_up": pd.DataFrame(rows, columns=["what", "published", "now"], dtype=object)},
        findings=[Finding("restated", before, text) for text in restated],
    )
