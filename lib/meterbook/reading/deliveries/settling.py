"""Settling deliveries against each other, so that no spend counts twice and none is lost."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import date
from itertools import product
from pathlib import Path
from typing import NoReturn

from meterbook.database import Database, literals
from meterbook.model.errors import InputError
from meterbook.model.periods import days_between
from meterbook.reading.accounting import PassedOver
from meterbook.reading.deliveries.delivery import IS_USAGE, MONTH, Delivery, Facts, Loss, fresh_deliveries
from meterbook.reading.deliveries.screening import reductions_of, renamed, suspects
from meterbook.reading.deliveries.spend import Spend, names_in, spend_of
from meterbook.reading.deliveries.verdict import Undecided, common_days, decide, reaches_further, stated_later
from meterbook.reading.scan import Export

AMONG_FILES = (
    "If they are versions of one export, keep only the current one. If they are parts of one export, put them in one "
    'folder and say so, as in -p parts="bill-*.csv".'
)
AGAINST_HISTORY = (
    "If the export is right, collect it with --replace: it then replaces what the history holds for its accounts on "
    "those days. If the history is right, leave the export out. If they are parts of one export, collect them "
    'together with -p parts="bill-*.csv".'
)


def settle(db: Database, fresh: Sequence[Delivery], stored: Sequence[Delivery] = (), force: bool = False) -> None:
    """Gives each delivery its losses, or refuses. With `force`, fresh ones replace stored ones in any case."""
    months: dict[tuple[str, str], list[Delivery]] = defaultdict(list)
    for delivery in [*stored, *fresh]:
        months[delivery.facts.source, delivery.facts.month].append(delivery)
    for deliveries in months.values():
        _by_series(deliveries, force)
        _by_run_folder(deliveries)
        left = [delivery for delivery in deliveries if not delivery.is_gone]
        if force:
            for old, new in product(left, left):
                if old.is_stored and not new.is_stored and old.is_rival_of(new):
                    _by_force(db, old, new)
            left = [delivery for delivery in left if not delivery.is_stored]
        if len(left) > 1 and not all(delivery.is_stored for delivery in left):
            _by_lines(db, left)


def _by_series(deliveries: Sequence[Delivery], force: bool) -> None:
    """Each version of a manifest's export, and each answer of a warehouse, is the whole month so far."""
    listed = [delivery for delivery in deliveries if delivery.facts.series]
    for position, new in enumerate(listed):
        for old in listed[:position]:
            if old.facts.series != new.facts.series or old.is_gone or new.is_gone or new.is_stored:
                continue
            later = stated_later(old.facts, new.facts) or reaches_further(old.facts, new.facts)
            if later == "new" or (old.is_stored and (force or not later)):
                old.losses.append(Loss(new.facts.label))
            elif later == "old":
                new.losses.append(Loss(old.facts.label))


def _by_force(db: Database, old: Delivery, new: Delivery) -> None:
    """A stored delivery loses its rows for the fresh one's accounts, or pipelines, and days."""
    account = f"coalesce({names_in(new.source)['account']}, '')"
    held, fresh = (set(db.values(f"SELECT DISTINCT {account} FROM {side.summed}")) for side in (old, new))
    is_theirs = "true" if {""} in (held, fresh) and new.source.name != "costs" else f"{account} IN ({literals(fresh)})"
    days = {
        *days_between(new.facts.first_day, new.facts.last_day),
        *db.values(f"SELECT DISTINCT day FROM {new.summed}"),
    }
    # Usage that is summed over many days goes by its first.
    longer = f"SELECT day FROM {old.summed} WHERE {IS_USAGE} AND day < '{min(days)}' AND last_day >= '{min(days)}'"
    old.losses.append(Loss(new.facts.label, frozenset({*days, *db.values(longer)}), among=is_theirs))


def _by_run_folder(deliveries: Sequence[Delivery]) -> None:
    """A vendor writes the whole month into each run's folder. Without a manifest, the last may be half written."""
    runs: dict[Path, list[Delivery]] = defaultdict(list)
    for delivery in deliveries:
        if delivery.runs_in:
            runs[delivery.runs_in].append(delivery)
    for *earlier, last in (sorted(own, key=lambda run: run.facts.written or "") for own in runs.values()):
        for run in filter(last.is_rival_of, earlier):
            if last.line_count < run.line_count:
                why = "the later run has fewer rows, and no manifest says that it is whole"
                _refuse(run, last.facts, run.facts.first_day, why)
            run.losses.append(Loss(last.facts.label))


def _by_lines(db: Database, deliveries: Sequence[Delivery]) -> None:
    """Only the deliveries that may share spend are read in full."""
    with db.temporary("reductions", reductions_of(deliveries)) as reductions:
        twins, doubtful = renamed(db, reductions, deliveries), suspects(db, reductions, deliveries)
    with spend_of(db, doubtful) if doubtful else nullcontext() as spend:
        sharers = spend.sharers() if spend else {}
        for old, new, day in twins:
            if not new.is_stored and old.is_rival_of(new) and old not in sharers.get(new, ()):
                _refuse(old, new.facts, day, "their tags or ids differ, so one may be the other with new names")
        if spend:
            _contest_all(spend, sharers)


def _contest_all(spend: Spend, sharers: Mapping[Delivery, set[Delivery]]) -> None:
    """Fresh deliveries are settled among themselves, and then meet each stored one together."""
    # With the likeliest to be current first, older versions give way to it before they meet each other.
    fresh = sorted((delivery for delivery in sharers if not delivery.is_stored), key=_recency, reverse=True)
    for position, new in enumerate(fresh):
        for old in fresh[:position]:
            if old in sharers[new]:
                _contest(spend, old, [new])
    for old in spend.numbers:
        if old.is_stored and (rivals := [delivery for delivery in fresh if delivery in sharers.get(old, ())]):
            _contest(spend, old, rivals)


def _recency(delivery: Delivery) -> tuple[object, ...]:
    facts = delivery.facts
    return bool(facts.is_final), facts.written or "", facts.last_day, -facts.first_day.toordinal(), facts.label


def _contest(spend: Spend, old: Delivery, new: Sequence[Delivery]) -> None:
    facts = _joined([delivery.facts for delivery in new])
    days = common_days(old.facts, facts, spend.compare(old, new))
    if not (shared := [day.day for day in days if day.shared]):
        return
    try:
        if {bill.file for bill in old.bills} & {bill.file for delivery in new for bill in delivery.bills}:
            raise Undecided("they lie in one file, so neither is the later")
        verdict = decide(old.facts, facts, days, old.is_stored)
    except Undecided as why:
        _refuse(old, facts, shared[0], str(why))
    if verdict.lost["old"]:
        old.losses.append(Loss(facts.label, verdict.lost["old"], verdict.is_repeat))
    if verdict.lost["new"]:
        for delivery in new:
            delivery.losses.append(Loss(old.facts.label, verdict.lost["new"], verdict.is_repeat))


def _refuse(old: Delivery, new: Facts, day: date, why: str) -> NoReturn:
    raise InputError(
        f"{old.facts.label} and {new.label} cover the same spend (on {day}, for one), but {why}. "
        f"{AGAINST_HISTORY if old.is_stored else AMONG_FILES}"
    ) from None


def _joined(several: Sequence[Facts]) -> Facts:
    """The latest one's facts, over the days of all."""
    label = several[0].label if len(several) == 1 else f"{several[0].label} with {len(several) - 1} more"
    first, last = min(facts.first_day for facts in several), max(facts.last_day for facts in several)
    return replace(several[0], label=label, first_day=first, last_day=last)


def bills_among(exports: Sequence[Export]) -> list[Export]:
    return [export for export in exports if export.source.table == "charges" and not export.is_empty]


def settled_files(db: Database, exports: Sequence[Export]) -> list[Export]:
    """The exports, in which bills keep only their rows that count."""
    if len(bills := bills_among(exports)) < 2:
        return list(exports)
    fresh = fresh_deliveries(db, bills)
    settle(db, fresh)
    return without_losses(db, exports, fresh)


def without_losses(db: Database, exports: Sequence[Export], fresh: Sequence[Delivery]) -> list[Export]:
    losing = [delivery for delivery in fresh if delivery.losses]
    return [_trimmed(db, export, [each for each in losing if export in each.bills]) for export in exports]


def _trimmed(db: Database, bill: Export, deliveries: Sequence[Delivery]) -> Export:
    """A fresh bill with only its rows that count, and an account of the others. `deliveries` are those it is in."""
    kept = ["true"]
    passed_over: dict[tuple[str, bool], int] = defaultdict(int)
    for delivery in deliveries:
        for loss in delivery.losses:
            rows = f"({MONTH} = '{delivery.facts.month}' AND {loss.rows})"
            [count] = db.values(f"SELECT sum(line_count) FROM {bill.sql} WHERE {' AND '.join(kept)} AND {rows}")
            if count:
                passed_over[loss.to, loss.is_repeat] += count
                kept.append(f"NOT {rows}")
    if not passed_over:
        return bill
    condition = " AND ".join(kept)
    sql = f"(FROM {bill.sql} WHERE {condition})"
    account = [
        PassedOver(f"that {other} also holds" if is_repeat else f"that {other} replaces", count, is_repeat)
        for (other, is_repeat), count in passed_over.items()
    ]
    return replace(
        bill,
        sql=sql,
        kept=condition,
        is_empty=not db.any(f"FROM {sql}"),
        why_empty="another delivery stands in for all of its rows",
        passed_over=(*bill.passed_over, *account),
    )
