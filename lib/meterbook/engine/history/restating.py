"""Which version of a bill's day holds: the stored one, or that of a fresh export."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import date, datetime

from meterbook.engine.database import Database, literals, trimmed


def _label(column: str) -> str:
    return f"nullif({trimmed(column)}, 'NULL')"


# These read the same on line items, on their reductions and on stored rows.
MONTH = "strftime(coalesce(invoice_month, starts), '%Y-%m')"
PAYER = f"coalesce({_label('billing_account')}, concat_ws(' ', {_label('provider')}, {_label('account')}))"
IS_USAGE = f"(coalesce(lower({_label('category')}), 'usage') = 'usage')"
PLAIN_ENTRY = "concat(starts::DATE, '|', lower(trim(tags ->> 'pipeline')))"


@dataclass(frozen=True)
class Entry:
    """A day's usage, or its other charges, in one payer's invoice month."""

    key: str
    day: date
    is_usage: bool
    starts: datetime
    ends: datetime
    file: int


@dataclass(frozen=True)
class Verdict:
    """SQL conditions for the rows of each side that count. `outdated` names fresh months that lost."""

    stored: str
    fresh: str = "true"
    outdated: list[str] = field(default_factory=list)


def judge(db: Database, source: str, stored: str, fresh: Sequence[str]) -> Verdict:
    if not fresh:
        return Verdict("true")
    if source == "costs":
        restated = " UNION ALL ".join(f"SELECT {PLAIN_ENTRY} FROM {rows}" for rows in fresh)
        return Verdict(f"{PLAIN_ENTRY} NOT IN ({restated})")
    whose = _restated_together(db, fresh)
    old, new = _entries(db, [stored], whose), _entries(db, fresh, whose)
    replaced: set[str] = set()
    refused: set[str] = set()
    outdated = []
    for payer, month in sorted(old.keys() & new.keys()):
        lost, ignored = _contest(old[payer, month], new[payer, month])
        replaced |= lost
        refused |= ignored
        outdated += [f"{payer} {month}".strip()] * bool(ignored)
    return Verdict(_without(replaced, whose), _without(refused, whose), outdated)


def _restated_together(db: Database, fresh: Sequence[str]) -> str:
    """SQL for whom a row speaks for. Exports of one subscription each share a payer, and must not oust each other."""
    account = f"lower({_label('account')})"
    whole = [
        payer
        for rows in fresh
        for payer in db.values(f"SELECT {PAYER} FROM {rows} GROUP BY 1 HAVING count(DISTINCT {account}) > 1")
    ]
    is_whole = f"{PAYER} IN ({literals(sorted(set(whole)))})" if whole else "false"
    return f"concat_ws(' ', {PAYER}, CASE WHEN NOT {is_whole} AND {_label('billing_account')} <> '' THEN {account} END)"


def _key(whose: str) -> str:
    return f"concat_ws('|', {whose}, {MONTH}, starts::DATE, {IS_USAGE}::INT)"


def _without(keys: set[str], whose: str) -> str:
    return f"{_key(whose)} NOT IN ({literals(sorted(keys))})" if keys else "true"


def _entries(db: Database, files: Sequence[str], whose: str) -> dict[tuple[str, str], list[Entry]]:
    found = defaultdict(list)
    for file, rows in enumerate(files):
        for payer, month, *facts in db.rows(f"""SELECT {whose}, {MONTH}, {_key(whose)}, starts::DATE, {IS_USAGE},
                min(starts), max(coalesce(ends, starts + INTERVAL 1 DAY)) FROM {rows} GROUP BY ALL"""):
            key, day, is_usage, starts, ends = facts
            found[payer, month].append(Entry(key, day, is_usage, starts, ends, file))
    return found


def _reach(entries: list[Entry]) -> tuple[datetime, date, datetime]:
    """When usage starts, and its last day and end. Fees say nothing of which days were exported."""
    usage = [entry for entry in entries if entry.is_usage] or entries
    day, ends = max((entry.day, entry.ends) for entry in usage)
    return min(entry.starts for entry in usage), day, ends


def _contest(old: list[Entry], new: list[Entry]) -> tuple[set[str], set[str]]:
    """The stored entries that are replaced, and the fresh ones that are ignored."""
    (old_start, *old_end), (new_start, *new_end) = _reach(old), _reach(new)
    old_keys, new_keys = {entry.key for entry in old}, {entry.key for entry in new}
    if not any(entry.is_usage for entry in new):
        return old_keys & new_keys, set()
    if new_start <= old_start and new_end < old_end:  # The month so far, as it was delivered earlier.
        return set(), old_keys & new_keys
    days = _days_covered(new)
    if all(entry.day in days for entry in old if entry.is_usage) and new_start <= old_start:
        return old_keys, set()
    replaced = {entry.key for entry in old if entry.key in new_keys or (entry.is_usage and entry.day in days)}
    ignored = set()
    # An extract can begin or end within a day, and a part of a day must not replace the whole.
    for key in {entry.key for entry in new if entry.is_usage and entry.day in (min(days), max(days))} & old_keys:
        (held_from, _, held_to), (starts, _, ends) = (_reach([e for e in side if e.key == key]) for side in (old, new))
        if starts > held_from or ends < held_to:
            replaced.discard(key)
            ignored |= {key} if starts < held_to and held_from < ends else set()
    return replaced, ignored


def _days_covered(entries: list[Entry]) -> set[date]:
    """A file that runs from the 1st speaks for its quiet days too."""
    covered: set[date] = set()
    for file in {entry.file for entry in entries}:
        days = {entry.day for entry in entries if entry.is_usage and entry.file == file}
        if days and min(days).day == 1:
            days = set(map(date.fromordinal, range(min(days).toordinal(), max(days).toordinal() + 1)))
        covered |= days
    return covered
