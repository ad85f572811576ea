"""Which of two deliveries that share spend counts on their common days."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date
from typing import Literal

from meterbook.reading.deliveries.delivery import Facts
from meterbook.reading.deliveries.spend import Day, Side

Which = Literal["old", "new"]
OTHER: dict[Which, Which] = {"old": "new", "new": "old"}
SPLIT_SHARE = 0.1


@dataclass(frozen=True)
class Verdict:
    """The days on which each side's rows give way. With `is_repeat`, their shared lines have the same amounts."""

    lost: dict[Which, frozenset[date]]
    is_repeat: bool = False


class Undecided(Exception):
    """The deliveries leave it open. The message says why, to follow "but"."""


def stated_later(old: Facts, new: Facts) -> Which | None:
    """The later one by what the vendor says: that the month is closed, or when it wrote each."""
    if {old.is_final, new.is_final} == {True, False}:
        return "new" if new.is_final else "old"
    if old.written and new.written and old.written != new.written:
        return "new" if new.written > old.written else "old"
    return None


def reaches_further(old: Facts, new: Facts) -> Which | None:
    """The later of a month so far, or of a rolling window. Days that lie inside another's could be either."""
    if new.last_day > old.last_day and new.first_day >= old.first_day:
        return "new"
    if old.last_day > new.last_day and old.first_day >= new.first_day:
        return "old"
    return None


def common_days(old: Facts, new: Facts, days: Sequence[Day]) -> list[Day]:
    """The days that both span, and any other on which they share a line."""
    first, last = max(old.first_day, new.first_day), min(old.last_day, new.last_day)
    return [day for day in days if day.shared or first <= day.day <= last]


def decide(old: Facts, new: Facts, days: Sequence[Day], old_is_stored: bool) -> Verdict:
    """Which counts on these days. One stands in for the other only if it has all its lines, and is not the older."""
    stated, further = stated_later(old, new), reaches_further(old, new)
    covering = [which for which in OTHER if _covers(which, days)]
    if not covering and _share_only_split_lines(days):
        return Verdict(dict.fromkeys(OTHER, frozenset()))
    if not covering:
        raise Undecided("each also has lines that the other lacks")
    if not stated and any(day.rebilled for day in days):
        raise Undecided("they are on different invoices, so one may add to the other or correct it")
    if not stated and 2 * sum(day.retagged for day in days) > sum(day.shared for day in days):
        raise Undecided("both their tags and their amounts differ, so they may be different teams' parts")
    if not stated and not any(day.differing for day in days):
        spans_old = new.first_day <= old.first_day and old.last_day <= new.last_day
        preferred: Which = further or ("new" if spans_old and old_is_stored else "old")
        return _in_favour_of(preferred if preferred in covering else covering[0], days, is_repeat=True)
    if not any(day.named_alike for day in days):
        raise Undecided("their amounts differ, and only one of them names accounts, resources or tags")
    later = stated or further or ("new" if old_is_stored else None)
    if later and later not in covering:
        raise Undecided("the later one lacks lines that the earlier has")
    winner = later or covering[0]
    if not later and (len(covering) > 1 or any(_side(OTHER[winner], day).fuller for day in days)):
        raise Undecided("their amounts differ, and nothing says which is the later")
    if not stated and _may_be_late_rows(winner, days, len(covering) > 1, old, new, old_is_stored):
        raise Undecided("their lines there are so unlike that one may be late rows, and not a version of the other")
    return _in_favour_of(winner, days)


def _side(which: Which, day: Day) -> Side:
    return day.old if which == "old" else day.new


def _share_only_split_lines(days: Sequence[Day]) -> bool:
    """Whether they share only a few lines that the vendor split between price tiers or commitments, and so two parts.
    A line that both really hold has the same quantity in both, even where its price was restated."""
    shared = sum(day.shared for day in days)
    fewest_lines = min(sum(_side(which, day).lines for day in days) for which in OTHER)
    return shared <= SPLIT_SHARE * fewest_lines and sum(day.other_usage for day in days) >= (1 - SPLIT_SHARE) * shared


def _ends(side: Side) -> tuple[int, int]:
    """Its first and its last hour, counted from 1."""
    return (side.hours & -side.hours).bit_length(), side.hours.bit_length()


def _cut_days(which: Which, days: Sequence[Day]) -> set[date]:
    """The days within which one side's extract begins or ends, and which the other has in full."""
    found = set()
    for day in (days[0], days[-1]):
        own, other = _side(which, day), _side(OTHER[which], day)
        if own.hours and not own.uncovered and _ends(own) != _ends(other) and own.hours & ~other.hours == 0:
            found.add(day.day)
    return found


def _covers(which: Which, days: Sequence[Day]) -> bool:
    cut = _cut_days(which, days)
    return not any(_side(OTHER[which], day).uncovered for day in days if day.day not in cut)


def _may_be_late_rows(
    winner: Which, days: Sequence[Day], have_same_lines: bool, old: Facts, new: Facts, old_is_stored: bool
) -> bool:
    """Whether one may be late rows: a few of the other's lines again, with small amounts that belong on top."""
    if have_same_lines and (old.first_day, old.last_day) == (new.first_day, new.last_day):
        return False
    won, lost = (sum(_side(which, day).money for day in days) for which in (winner, OTHER[winner]))
    # A month's first hours are small too, and the next collect replaces them.
    grew_since = old_is_stored and winner == "new"
    is_smaller = 2 * won < lost and not _cut_days(winner, days)
    return is_smaller or (2 * lost < won and not grew_since and not (have_same_lines and len(days) > 1))


def _in_favour_of(winner: Which, days: Sequence[Day], is_repeat: bool = False) -> Verdict:
    cut = frozenset(_cut_days(winner, days))
    return Verdict({winner: cut, OTHER[winner]: frozenset(day.day for day in days) - cut}, is_repeat)
