"""What a change to the history did, in money."""

from collections import defaultdict
from dataclasses import dataclass
from decimal import Decimal

from meterbook.database import Database
from meterbook.history.bills import delivery_of_row
from meterbook.history.index import Index, Part, stored_source
from meterbook.model.money import ZERO
from meterbook.model.periods import Month
from meterbook.sources import SOURCES

Key = tuple[str | None, str | None, str]  # Azure's kind, currency and delivery.


@dataclass(frozen=True)
class Held:
    rows: int = 0
    amount: Decimal = ZERO


@dataclass(frozen=True)
class Movement:
    """Money that came into and left one month of one format, with the deliveries that it came from.

    Amounts are billed cost or, in Azure's amortized export, effective cost.
    """

    title: str
    month: Month
    currency: str | None
    added: Decimal
    added_from: list[str]
    removed: Decimal
    removed_from: list[str]
    total: Decimal


def movements(db: Database, before: Index, after: Index) -> list[Movement]:
    labels = {id: facts.label for id, facts in (*before.deliveries, *after.deliveries)}
    changed = {(part.source, part.month) for part in set(before.parts) ^ set(after.parts) if part.table == "charges"}
    found = []
    for source, month in sorted(changed):
        old, new = (
            _held(db, index, [part for part in index.parts if (part.source, part.month) == (source, month)])
            for index in (before, after)
        )
        for kind, currency in sorted({key[:2] for key in old | new}, key=str):
            keys = sorted((key for key in old | new if key[:2] == (kind, currency)), key=str)
            came = [key for key in keys if new[key].rows > old[key].rows]
            left = [key for key in keys if new[key].rows < old[key].rows]
            if came or left:
                movement = Movement(
                    title=SOURCES[source].title + (f", {kind}" if kind else ""),
                    month=Month.parse(month),
                    currency=currency,
                    added=sum((new[key].amount - old[key].amount for key in came), ZERO),
                    added_from=list(dict.fromkeys(labels.get(key[2], "an earlier collect") for key in came)),
                    removed=sum((old[key].amount - new[key].amount for key in left), ZERO),
                    removed_from=list(dict.fromkeys(labels.get(key[2], "an earlier collect") for key in left)),
                    total=sum((new[key].amount for key in keys), ZERO),
                )
                found.append(movement)
    return found


def _held(db: Database, index: Index, parts: list[Part]) -> dict[Key, Held]:
    if not parts:
        return defaultdict(Held)
    rows = db.rows(f"""SELECT cost_view, upper(currency), {delivery_of_row(stored_source(index, parts[0].series))},
            count(*), coalesce(sum(CASE WHEN cost_view = 'amortized' THEN effective ELSE billed END), 0)
        FROM {index.rows(parts)} GROUP BY ALL""")
    return defaultdict(Held, {row[:3]: Held(*row[3:]) for row in rows})
