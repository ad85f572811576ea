"""The drivers of a change with what is known of each, and the day count and remainder that close the sum."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Literal

import numpy as np
import pandas as pd

from meterbook.analysis import drivers
from meterbook.analysis.attribution import Attribution
from meterbook.analysis.onset import Days, Onset, is_ordinary, onset, weekday_mix
from meterbook.model.money import ZERO, cents
from meterbook.model.periods import Period
from meterbook.model.scope import Scope

SliceName = dict[str, str | None]
# A part of a driver's change that speaks for all of it.
NEARLY_ALL, MOST = 0.95, 0.8
# A driver's amount is its plain change, unless the periods are unequal or the day count is more of it than this.
MOST_DAY_COUNT_SHARE = 0.25
UNMISSABLE_SHARE_OF_BILL = 0.1
LEAST_STEP_DAYS = 3
# What tax may be levied on, from the whole bill to one team's use of a service.
TAX_BASES = (
    (),
    ("provider",),
    ("account",),
    ("account", "team"),
    ("account", "service"),
    ("account", "service", "team"),
)


@dataclass(frozen=True)
class Resources:
    """The fewest resources that make up a slice's change, the share that they hold, and the largest one's."""

    count: int
    largest: str
    largest_share: float
    share: float


@dataclass(frozen=True)
class Effect:
    """Whether usage or price moved. `price_growth` is that of the price of today's usage."""

    kind: Literal["usage", "price", "usage and price"]
    price_growth: float
    is_more_used: bool


@dataclass(frozen=True)
class Driver:
    """A slice that moved. `previous`, `day_count` and `change` sum to `current`.

    `context` has the values that nearly all of its change shares. `teams` is empty where owners are not shown, and None
    in it stands for no team. It does not count the slices in `apart_from`. `daily` is its cost on the `shown_days`,
    and `known_days` that on the two periods' days on which no bill is missing. `weekday_mix` is what more or fewer
    of its dear weekdays account for. It `is_clear` if it is more than the calendar, noise or the tax on other changes.
    """

    slice: SliceName
    context: SliceName
    previous: Decimal
    current: Decimal
    day_count: Decimal
    teams: tuple[str | None, ...]
    onset: Onset | None
    effect: Effect | None
    resources: Resources | None
    apart_from: Sequence["Driver"]
    weekday_mix: Decimal
    is_clear: bool
    daily: pd.Series = field(compare=False, repr=False)
    known_days: Days = field(compare=False, repr=False)

    @property
    def change(self) -> Decimal:
        return self.current - self.previous - self.day_count

    @property
    def owner(self) -> str | None:
        return self.teams[0] if len(self.teams) == 1 else None

    @property
    def started_on(self) -> date | None:
        return self.onset.first_day if self.onset else None

    @property
    def daily_levels(self) -> tuple[Decimal, Decimal]:
        """The mean cost of a day before it `started_on`, and from then on."""
        is_since, cost = self.known_days.days >= np.datetime64(self.started_on), self.known_days.cost
        return cents(cost[~is_since].mean()), cents(cost[is_since].mean())

    @property
    def is_switched(self) -> bool:
        """Whether it was switched on or off, rather than turned up or down."""
        if self.onset and self.onset.last_day:
            return not self.known_days.cost[~self.onset.holds(self.known_days.days)].round(2).any()
        return self.is_new or self.is_gone or (self.onset is not None and not all(self.daily_levels))

    @property
    def is_new(self) -> bool:
        return not (self.previous or self.apart_from)

    @property
    def is_gone(self) -> bool:
        return not (self.current or self.apart_from)


@dataclass(frozen=True)
class ExplainedChange:
    """The change from `previous` to `current`: the `drivers`, largest first, the `day_count` and the `remainder`.

    `expected` is the whole earlier cost at the length of this period. The `weekday_mix` is part of the day count.
    """

    previous: Decimal
    current: Decimal
    expected: Decimal
    drivers: Sequence[Driver]
    day_count: Decimal
    weekday_mix: Decimal = ZERO

    @property
    def change(self) -> Decimal:
        return self.current - self.previous

    @property
    def remainder(self) -> Decimal:
        return self.change - self.day_count - sum((driver.change for driver in self.drivers), ZERO)

    @property
    def previous_of_rest(self) -> Decimal:
        return self.previous - sum((driver.previous for driver in self.drivers), ZERO)

    @property
    def current_of_rest(self) -> Decimal:
        return self.current - sum((driver.current for driver in self.drivers), ZERO)


@dataclass(frozen=True)
class Bill:
    """The bill's leaves, with their `previous` cost and the `values` that each dimension's codes stand for."""

    leaves: drivers.Leaves
    previous: np.ndarray
    is_tax: np.ndarray
    values: Mapping[str, Sequence[str | None]]

    @classmethod
    def of(cls, rows: pd.DataFrame, dimensions: Sequence[str]) -> "Bill":
        codes, values = {}, {}
        for position, name in enumerate(dimensions):
            labels = rows.iloc[:, position]
            # That a cost is usage tells a reader nothing, so only the other categories can be named.
            numbers, distinct = pd.factorize(
                labels.mask(labels == "usage") if name == "category" else labels, sort=True
            )
            codes[name], values[name] = numbers + 1, [None, *distinct]
        previous, expected, current, parts = rows[["previous", "expected", "current", "parts"]].to_numpy(float).T
        is_tax = rows.category.isin(["tax"]).to_numpy()
        if (taxed := previous[~is_tax].sum()) > 0:  # Tax goes by the calendar as far as what it is levied on does.
            expected = np.where(is_tax, previous * expected[~is_tax].sum() / taxed, expected)
        return cls(drivers.Leaves(codes, expected, current, parts), previous, is_tax, values)

    def is_following_tax(self, inside: np.ndarray) -> bool:
        """Whether these leaves are tax that stayed as it was, or moved only as what it is levied on did."""
        previous, current, size = self.previous, self.leaves.current, self.leaves.size
        if size[inside & self.is_tax].sum() < NEARLY_ALL * size[inside].sum():
            return False
        followed = [previous[inside].sum()]
        for base in TAX_BASES:
            groups = self.leaves.groups(base)
            before, now = (np.bincount(groups, cost * ~self.is_tax)[groups[inside]] for cost in (previous, current))
            followed.append(previous[inside] @ np.divide(now, before, out=np.ones(len(now)), where=before > 0))
        return (
            np.abs(current[inside].sum() - np.array(followed)).min() < drivers.LEAST_SHARE_OF_BILL * self.leaves.total
        )

    def named(self, conditions: drivers.Conditions) -> SliceName:
        return {name: values[conditions[name]] for name, values in self.values.items() if name in conditions}

    @cached_property
    def _excess(self) -> np.ndarray:
        return drivers.without_swaps(self.leaves).excess

    def main_values(self, dimension: str, inside: np.ndarray) -> list[str | None]:
        """The fewest values of a dimension that make up nearly all of these leaves' change, largest first."""
        excess = self._excess[inside]
        moved = np.maximum(np.bincount(self.leaves.codes[dimension][inside], excess) * np.sign(excess.sum()), 0)
        order = np.argsort(-moved, kind="stable")
        count = np.searchsorted(np.cumsum(moved[order]), NEARLY_ALL * moved.sum()) + 1
        return [self.values[dimension][code] for code in order[:count]]


@dataclass(frozen=True)
class Evidence:
    """What `fetch` found on the slices, by their number. `days` are the known ones, and true if compared."""

    resources: Mapping[int, Resources]
    items: pd.DataFrame | None
    days: Mapping[date, bool]
    shows_owners: bool


def shown_days(scope: Scope) -> Period:
    """The days for which a driver's cost is kept: three periods, and the one that is compared with."""
    first = min(scope.period.previous.previous.first_day, scope.against.first_day)
    return Period(first, max(scope.as_of, scope.against.last_day))


def explain(
    bill: Bill, found: Sequence[drivers.Found], evidence: Evidence, scope: Scope, spend: Attribution
) -> ExplainedChange:
    """The slices that are more than ordinary variation, as drivers of the change in `spend`."""
    previous, current = spend.total.previous or ZERO, spend.total.compared or ZERO
    described: list[Driver] = []
    for number, each in enumerate(found):
        matching = bill.leaves.matching(each.conditions)
        earlier = [driver for driver, other in zip(described, found, strict=False) if (other.leaves & matching).any()]
        described.append(_rounded_as(spend, _driver(bill, each, number, evidence, scope, earlier)))
    clear = [driver for driver in described if driver.is_clear]
    named = [d for d in described if d in clear or any(d in other.apart_from for other in clear)]

    day_counts = bill.leaves.expected - bill.previous
    is_rest = np.ones(len(day_counts), bool)
    for each, driver in zip(found, described, strict=True):
        if driver in named:
            is_rest &= ~each.leaves
    mix_of_rest = sum((driver.weekday_mix for driver in described if driver not in named), ZERO)
    return ExplainedChange(
        previous=previous,
        current=current,
        expected=previous + _cents(day_counts),
        drivers=sorted(named, key=lambda driver: -abs(driver.change)),
        day_count=_cents(day_counts[is_rest]) + mix_of_rest + sum((driver.day_count for driver in named), ZERO),
        weekday_mix=mix_of_rest + sum((driver.weekday_mix for driver in named if driver.day_count), ZERO),
    )


def _driver(
    bill: Bill, found: drivers.Found, number: int, evidence: Evidence, scope: Scope, apart_from: Sequence[Driver]
) -> Driver:
    assert evidence.items is not None
    inside, items = found.leaves, evidence.items[evidence.items.number == number]
    daily, total = items.groupby("day").cost.sum(), bill.leaves.total
    series, is_compared = _series(daily, list(evidence.days), scope), np.array([*evidence.days.values()], bool)
    known_days = series.only(np.array([day in scope.period or day in scope.against for day in evidence.days], bool))
    mix = weekday_mix(series, is_compared)
    excess = bill.leaves.excess[inside].sum() - mix
    day_count = np.append((bill.leaves.expected - bill.previous)[inside], mix)
    began, resources = onset(known_days, is_rise=excess > 0), evidence.resources.get(number)
    is_explained = (
        (mix and abs(excess) < max(drivers.LEAST_SHARE_OF_BILL * total, (1 - MOST) * abs(mix)))
        or is_ordinary(series, is_compared, UNMISSABLE_SHARE_OF_BILL * total)
        or bill.is_following_tax(inside)
    )
    is_large = not found.is_minor or _whole_step(began, known_days) >= drivers.PLAIN_SHARE_OF_BILL * total
    main = {name: bill.main_values(name, inside) for name in bill.values if name != "resource"}
    is_distorted = scope.is_unequal or abs(day_count.sum()) > MOST_DAY_COUNT_SHARE * abs(excess)
    return Driver(
        slice=bill.named(found.conditions),
        context={name: values[0] for name, values in main.items() if len(values) == 1 and values[0]},
        previous=_cents(bill.previous[inside]),
        current=_cents(bill.leaves.current[inside]),
        day_count=_cents(day_count) if is_distorted else cents(0),
        teams=tuple(main["team"]) if evidence.shows_owners else (),
        onset=began,
        effect=_effect(items, *_sides(items, began, known_days, is_rise=excess > 0)),
        resources=resources if resources and resources.share >= MOST else None,
        apart_from=apart_from,
        weekday_mix=cents(round(mix, 6)),
        is_clear=is_large and not is_explained,
        daily=daily[daily.index >= pd.Timestamp(shown_days(scope).first_day)],
        known_days=known_days,
    )


def _whole_step(began: Onset | None, series: Days) -> float:
    """What a step that came during the period would amount to in all of it. Zero for any other change."""
    if not began or began.shape != "step":
        return 0
    is_since = began.holds(series.days)
    if is_since.sum() < LEAST_STEP_DAYS or not series.is_current[is_since].all():
        return 0
    return float(abs(series.cost[is_since].mean() - series.cost[~is_since].mean()) * series.is_current.sum())


def _rounded_as(spend: Attribution, driver: Driver) -> Driver:
    """A driver that is also a line of who spent what takes that line's cents, since both are on one page."""
    for line in spend.lines:
        if driver.slice == {spend.by: line.name} and not driver.apart_from:
            return replace(driver, previous=line.previous or cents(0), current=line.compared or cents(0))
    return driver


def _cents(amounts: np.ndarray) -> Decimal:
    return cents(round(float(amounts.sum()), 6))


def _series(daily: pd.Series, days: Sequence[date], scope: Scope) -> Days:
    index = pd.DatetimeIndex(days)
    is_current = np.array([day in scope.period for day in days], bool)
    return Days(index.to_numpy(), daily.reindex(index, fill_value=0).to_numpy(float), is_current)


def _sides(items: pd.DataFrame, began: Onset | None, series: Days, is_rise: bool) -> tuple[pd.Series, pd.Series]:
    """Each row's weight before the change and after it. They part at its start, or else where the periods do."""
    if not began:
        return items.is_previous * items.stretch, items.is_current
    # The end of a spike is a fall, and that of a dip a rise.
    is_after = began.holds(series.days) == (began.is_dearer == is_rise)
    before, after = (items.day.isin(series.days[side]) / side.sum() for side in (~is_after, is_after))
    return before, after


def _effect(items: pd.DataFrame, weight_before: pd.Series, weight_now: pd.Series) -> Effect | None:
    """Each SKU's change in quantity at its earlier price is usage, and the rest is price. None without quantities."""
    amounts = items[["cost", "quantity"]].astype(float)
    sides = {"before": amounts.mul(weight_before, axis=0), "now": amounts.mul(weight_now, axis=0)}
    sums = pd.concat(sides, axis=1).groupby(items["item"].fillna("")).sum()
    before, now = sums["before"], sums["now"]
    excess = now.cost - before.cost
    is_measured = (
        (sums.index != "") & ((before.quantity > 0) | (before.cost == 0)) & ((now.quantity > 0) | (now.cost == 0))
    )
    if not excess.any() or excess[is_measured].abs().sum() < MOST * excess.abs().sum():
        return None
    lasting = is_measured & (before.quantity > 0)
    at_old_prices = (before.cost / before.quantity * now.quantity)[lasting].sum()
    price = now.cost[lasting].sum() - at_old_prices
    usage = excess[is_measured].sum() - price
    price_share = abs(price) / max(abs(price) + abs(usage), 1e-12)
    if price_share > 1 - MOST and at_old_prices <= 0:
        return None  # A free allowance ran out, or these are credits. Neither has a price to compare.
    return Effect(
        kind="price" if price_share >= MOST else "usage" if price_share <= 1 - MOST else "usage and price",
        price_growth=price / at_old_prices if at_old_prices > 0 else 0,
        is_more_used=usage > 0,
    )
