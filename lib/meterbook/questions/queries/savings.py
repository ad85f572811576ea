"""What could be saved on queries, with overlapping savings counted once, and what already was."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import Literal

import numpy as np
import pandas as pd

from meterbook.analysis.autoscale import HOUR
from meterbook.model.money import cents
from meterbook.questions.queries.cadence import ROUND_INTERVALS
from meterbook.questions.queries.freed import Freed

NEEDLESS_RATIO = 4
SAME_LOAD_SECONDS = 120
WEEK = 7
RECURRING_DAYS = 3
# What has been away for this many times its longest recent gap has stopped.
STOPPED_GAPS = 1.5
JUST_UPDATED = 0.1  # of the time between snapshots
# The interval of a table that changes more often than its snapshots can show.
TOO_OFTEN_TO_TELL = 0.0
# Shares of query cost: the least that is worth a saving, and the least at which one asks for a decision.
LEAST_SHARE, DECISION_SHARE = 0.002, 0.02
# A replay is not exact enough to promise a smaller share of a query's cost than this.
LEAST_FREED = 0.05


@dataclass(frozen=True)
class Shape:
    """How a query reads: the date columns that it filters through a function, or compares with a computed value."""

    tables: tuple[str, ...] = ()
    wrapped: tuple[str, ...] = ()
    computed: tuple[str, ...] = ()
    selects_all: bool = False


@dataclass(frozen=True)
class QueryGroup:
    """Executions of one fingerprint. `daily_cost` is today's pace, which goes on only if it `is_recurring`.

    `paid_share` is the share of its latest executions that cost money, as a cache hit does not.
    Executions past the byte limit are `oversized_share` of the cost if they recur, and else cost `oversized_once`.
    """

    group_id: int
    fingerprint: str
    label: str
    account: str
    owner: str | None
    pipeline: str | None
    is_write: bool
    is_on_demand: bool
    daily_cost: float
    is_recurring: bool
    paid_share: float
    cadence_seconds: float | None
    change_seconds: float | None
    oversized_share: float
    oversized_once: float
    shape: Shape
    mean_bytes: float | None
    least_bytes: float | None

    @property
    def paid_seconds(self) -> float:
        """The interval between the scheduled reads that cost money. It is infinite where no more are to come."""
        if not (self.cadence_seconds and self.is_recurring and self.paid_share) or self.is_write:
            return np.inf
        return self.cadence_seconds / self.paid_share


@dataclass(frozen=True)
class Saving:
    """A change to a group of queries, and what it saves beyond the savings before it. None is not priced.

    `once` is the cost of what it would have stopped but does not recur, and so has no monthly or yearly value.
    """

    kind: Literal["refresh", "pruning", "limit"]
    group: QueryGroup
    daily: float | None
    slower_seconds: float | None = None
    is_urgent: bool = False
    freed: Freed | None = None
    once: float = 0

    def over(self, days: int) -> Decimal | None:
        return cents(self.daily * days) if self.daily else None


@dataclass(frozen=True)
class Advice:
    """The `savings`, largest first and then those without a price; and the refreshes for which one is `withheld`."""

    savings: list[Saving]
    withheld: list[Saving]
    limit_bytes: float


def change_interval(seconds: np.ndarray) -> float | None:
    """The typical time between a table's changes, from the sorted times of its writes."""
    gaps = np.diff(seconds)
    # A load often takes several statements. A table that is written without pause has no such bursts.
    between_loads = gaps[gaps > SAME_LOAD_SECONDS]
    if len(gaps) and between_loads.sum() > 0.9 * gaps.sum():
        return float(min(np.median(between_loads), between_loads.mean()))
    return float(max(gaps.mean(), 1)) if len(gaps) else None


def outpaces_snapshots(taken: np.ndarray, updated: np.ndarray, writes: Iterable[np.ndarray]) -> bool:
    """Whether snapshot after snapshot finds a table just updated, and by something other than its known writes."""
    updates, first_seen = np.unique(updated, return_index=True)
    if len(updates) < 2:
        return False
    ages = taken[first_seen] - updates
    if np.median(np.diff(first_seen)) > 1 or np.median(ages) > JUST_UPDATED * np.median(np.diff(taken)):
        return False
    # A snapshot may be taken right after each load.
    for seconds in writes:
        covered = updates[(updates >= seconds[0] - SAME_LOAD_SECONDS) & (updates <= seconds[-1] + SAME_LOAD_SECONDS)]
        nearest = seconds[np.searchsorted(seconds, covered - SAME_LOAD_SECONDS)]
        if len(covered) > 1 and np.median(nearest - covered) <= SAME_LOAD_SECONDS:
            return False
    return True


def recurs(happened: pd.Series, *, is_scheduled: bool) -> bool:
    """Whether something will happen again, from the days of the history on which it did.

    A second try on the next day is no habit, but a monthly job is. So is a schedule that has just begun.
    """
    days = np.flatnonzero(happened)
    is_spread = len(days) > 1 and days[-1] - days[0] >= WEEK
    is_habit = len(days) >= RECURRING_DAYS or is_spread or (is_scheduled and happened.tail(2).all())
    return bool(is_habit) and not _has_stopped(happened.to_numpy())


def _has_stopped(happened: np.ndarray) -> bool:
    """Whether something has been away for longer than its weekends and other pauses explain, by the last day."""
    days = np.flatnonzero(happened)
    return not len(days) or len(happened) - 1 - days[-1] > STOPPED_GAPS * np.diff(days)[-WEEK:].max(initial=1)


def slower_interval(cadence: float, change: float) -> float:
    """The interval to propose. An hour is fresh enough for most readers; a slower refresh goes to four a change.

    >>> slower_interval(60, 86_400), slower_interval(3_600, 86_400), slower_interval(60, 900)
    (3600.0, 21600.0, 900.0)
    """
    longest = min(change, HOUR) if cadence < HOUR else max(change / NEEDLESS_RATIO, 2 * cadence)
    return float(ROUND_INTERVALS[1.05 * longest >= ROUND_INTERVALS].max(initial=cadence))


def slowed(groups: Sequence[QueryGroup], daily_total: float) -> dict[int, tuple[float, float]]:
    """For each group that refreshes needlessly often, its interval and the one to propose."""
    return {
        group.group_id: (cadence, slower_interval(cadence, change))
        for group in groups
        if (cadence := group.cadence_seconds) and (change := group.change_seconds)
        if change > NEEDLESS_RATIO * cadence * 1.01 and group.daily_cost >= LEAST_SHARE * daily_total
        if group.paid_seconds < slower_interval(cadence, change)
    }


def _may_be_needless(group: QueryGroup, daily_total: float) -> bool:
    """Whether a costly read is frequent enough to ask how often its tables change, which is unknown."""
    is_frequent = group.paid_seconds <= HOUR
    return is_frequent and not group.change_seconds and group.daily_cost >= DECISION_SHARE * daily_total


def advise(
    groups: Sequence[QueryGroup], daily_total: float, freed_by_group: Mapping[int, Freed], limit_bytes: float
) -> Advice:
    """Each group's savings in turn, each on the cost that those before it leave."""
    found: list[Saving] = []
    withheld: list[Saving] = []
    limits: dict[str, Saving] = {}
    intervals = slowed(groups, daily_total)
    for group in groups:
        left = group.daily_cost
        if left < LEAST_SHARE * daily_total or not left:
            continue
        if is_open := _may_be_needless(group, daily_total):
            withheld.append(Saving("refresh", group, None))
        elif group.group_id in intervals:
            _, slower = intervals[group.group_id]
            # The runs that the cache cannot answer remain, so the free ones are the first to go.
            kept = group.paid_seconds / slower
            freed = None if group.is_on_demand else freed_by_group.get(group.group_id, Freed(None, "untimed"))
            saved = left * (1 - kept) * ((freed.share or 0) if freed else 1)
            if freed and saved < max(LEAST_SHARE * daily_total, LEAST_FREED * left):
                withheld.append(Saving("refresh", group, None, slower, freed=freed))
                continue
            found.append(Saving("refresh", group, saved, slower, saved >= DECISION_SHARE * daily_total, freed))
            left *= kept
        if group.shape.wrapped or group.shape.computed or group.shape.selects_all:
            # Only a time at which the same query read far less shows what pruning is worth.
            is_priced = group.is_on_demand and group.is_recurring
            if is_priced and group.least_bytes and 2 * group.least_bytes < (mean := group.mean_bytes or 0):
                found.append(Saving("pruning", group, left * (1 - group.least_bytes / mean)))
                continue
            found.append(Saving("pruning", group, None))
        # What a limit would add is unknown while the refresh before it is.
        if (group.oversized_share or group.oversized_once) and not group.is_write and not is_open:
            # A limit is set on an account, so it is one saving for all of that account's queries.
            first = limits.get(group.account) or Saving("limit", group, 0)
            daily = (first.daily or 0) + left * group.oversized_share
            limits[group.account] = replace(first, daily=daily, once=first.once + group.oversized_once)
    found += limits.values()
    found.sort(key=lambda saving: (-(saving.daily or 0), -saving.once, -saving.group.daily_cost))
    return Advice(found, withheld, limit_bytes)


@dataclass(frozen=True)
class Fall:
    """A family of queries whose daily cost has fallen by half or more, and what that has saved since."""

    since: date
    before: float
    after: float
    saved: float


def least_week(daily: pd.Series) -> float | None:
    """The lowest median of seven known days in a row."""
    return float(daily.dropna().rolling(WEEK).median().min()) if daily.count() >= WEEK else None


def fall_in(daily: pd.Series, least_daily: float) -> Fall | None:
    """The fall in the cost on each day that the history covers, if any. NaN, a day with no price, says nothing."""
    known = daily.dropna()
    cost, days = known.to_numpy(), len(known)
    if days < 2 * WEEK:
        return None
    sizes = np.arange(WEEK, days)
    split = int(sizes[np.argmax((cost - cost.mean()).cumsum()[sizes - 1] / np.sqrt(sizes * (days - sizes)))])
    # Medians, so that a burst of one-off queries is no saving when it ends.
    before = float(np.median(cost[max(split - 2 * WEEK, 0) : split]))
    is_high = cost > before / 2
    if before < least_daily or (days - split < WEEK and not _has_stopped(is_high)):
        return None
    if split == WEEK:  # It may have fallen within the first week.
        split -= int(is_high[:WEEK][::-1].argmax())
    since = cost[split:]
    if max(since.mean(), since[-WEEK:].mean()) > before / 2:
        return None
    return Fall(known.index[split].date(), before, float(since.mean()), float((before - since).sum()))
