"""Azure's actual and amortized exports: two views of one spend, of which each gives one measure."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import PurePath

from meterbook.database import Database, literals
from meterbook.reading.scan import Export

MONTH = "concat(billing_account, ' ', invoice_month)"
ACCOUNT_MONTH = f"concat({MONTH}, ' ', account)"
EVIDENCE = """SELECT
    CASE WHEN bool_or(commitment IS NOT NULL AND effective <> 0) THEN 'amortized'
         WHEN bool_or(commitment IS NOT NULL OR (category = 'Purchase' AND billed <> effective)) THEN 'actual' END"""


@dataclass(frozen=True)
class Paired:
    """Bills in which each measure counts once. `billed_only` is SQL for each actual export's rows of billed cost.

    `lone` names the kinds that lack their partner although commitments make the two differ.
    """

    bills: list[Export]
    billed_only: dict[str, str]
    lone: set[str]


def kinds_of(db: Database, bills: Sequence[Export]) -> dict[str, str | None]:
    """Actual or amortized, by the label of each of Azure's bills."""
    azure = [bill for bill in bills if bill.source.name == "azure"]
    kinds = {bill.label: bill.origin.kind or _kind_in_rows(db, bill) or _kind_in_name(bill.file) for bill in azure}
    # One part of a delivery may hold no commitment, and so show nothing.
    if None in kinds.values() and any(kinds.values()):
        accounts = {bill.label: _distinct(db, ACCOUNT_MONTH, bill) for bill in azure}
        for bill in azure:
            beside = [other.label for other in azure if PurePath(other.file).parent == PurePath(bill.file).parent]
            siblings = {kinds[label] for label in beside if accounts[label] & accounts[bill.label]} - {None}
            if not kinds[bill.label] and len(siblings) == 1:
                kinds[bill.label] = siblings.pop()
    return kinds


def pair(db: Database, bills: Sequence[Export]) -> Paired:
    azure = [bill for bill in bills if bill.source.name == "azure"]
    shown, kinds = {bill.label: _kind_in_rows(db, bill) for bill in azure}, kinds_of(db, azure)
    months = {bill.label: _distinct(db, MONTH, bill) for bill in azure}

    def months_of(kind: str) -> set[str]:
        return {month for label in kinds if kinds[label] == kind for month in months[label]}

    both = months_of("actual") & months_of("amortized")
    # A subscription that the amortized export lacks keeps the actual one's cost as its effective cost.
    covered = {key for b in azure if kinds[b.label] == "amortized" for key in _distinct(db, ACCOUNT_MONTH, b)}
    rows_of = {
        "amortized": f"({MONTH} IN ({literals(sorted(both))}))",
        "actual": f"({ACCOUNT_MONTH} IN ({literals(sorted(covered))}))",
    }
    paired = []
    billed_only: dict[str, str] = {}
    for bill in bills:
        kind = kinds.get(bill.label)
        if kind and months[bill.label] & both:
            rows = rows_of[kind]
            dropped = ("effective", "quantity") if kind == "actual" else ("billed",)
            zeroed = ", ".join(f"CASE WHEN {rows} THEN 0 ELSE {column} END AS {column}" for column in dropped)
            bill = replace(bill, sql=f"(SELECT * REPLACE ({zeroed}) FROM {bill.sql})")
            billed_only |= {bill.label: rows} if kind == "actual" else {}
        paired.append(bill)
    lone = {kind for label, kind in shown.items() if kind and months[label] - both}
    return Paired(paired, billed_only, lone)


def _distinct(db: Database, key: str, bill: Export) -> set[str]:
    return set(db.values(f"SELECT DISTINCT {key} FROM {bill.sql}"))


def _kind_in_rows(db: Database, bill: Export) -> str | None:
    return db.values(f"{EVIDENCE} FROM {bill.sql}")[0]


def _kind_in_name(file: str) -> str | None:
    for part in reversed(PurePath(file.lower()).parts):
        if "amorti" in part:
            return "amortized"
        if "actual" in part:
            return "actual"
    return None
