"""A delivery: the files that a vendor wrote together, for one invoice month."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from functools import cache, partial
from pathlib import Path

from meterbook.database import Database, literals
from meterbook.reading.deliveries.azure_pairs import kinds_of
from meterbook.reading.deliveries.manifests import Origin
from meterbook.reading.reductions import TAGS_AS_TEXT
from meterbook.reading.scan import Export
from meterbook.sources.source import Source

# These read the same on line items, on their reductions and on stored rows.
MONTH = "strftime(coalesce(invoice_month, starts), '%Y-%m')"
IS_USAGE = "coalesce(lower(category), 'usage') = 'usage'"
# Fees and taxes say nothing of which days were exported.
REACH = ", ".join(f"coalesce({end}(starts) FILTER ({IS_USAGE}), {end}(starts))::DATE" for end in ("min", "max"))
IS_FINAL = f"bool_and(invoice_state = 'closed') FILTER ({IS_USAGE})"


@dataclass(frozen=True)
class Facts:
    """What is remembered of a delivery, also after it has lost rows. Its days are those of its usage."""

    source: str
    month: str
    label: str
    first_day: date
    last_day: date
    series: str | None = None
    written: str | None = None
    is_final: bool | None = None


@dataclass(frozen=True)
class Loss:
    """Rows of a delivery that another stands in for. Without `days`, all of them. `among` is SQL that narrows them."""

    to: str
    days: frozenset[date] | None = None
    is_repeat: bool = False
    among: str = "true"

    @property
    def rows(self) -> str:
        if self.days is None:
            return "true"
        return f"(starts::DATE IN ({literals(sorted(self.days))}) AND {self.among})"


@dataclass(eq=False)
class Delivery:
    """One month of a bill. A stored one has no `bills`; a fresh one gets its `id` only where it meets a history.

    `summed` is SQL for its reduction, and `lines` gives SQL for its line items, which may take a second scan.
    `kind` is Azure's actual or amortized.
    """

    facts: Facts
    source: Source
    kind: str | None
    summed: str
    lines: Callable[[], str]
    bills: Sequence[Export] = ()
    line_count: int = 0
    version: str | None = None
    runs_in: Path | None = None
    id: str | None = None
    losses: list[Loss] = field(default_factory=list)

    @property
    def is_stored(self) -> bool:
        return not self.bills

    @property
    def is_gone(self) -> bool:
        return any(loss.days is None for loss in self.losses)

    @property
    def kept(self) -> str:
        """SQL that is true on its rows that count."""
        return " AND ".join(f"NOT {loss.rows}" for loss in self.losses) or "true"

    def is_rival_of(self, other: "Delivery") -> bool:
        """Whether one may replace the other. Azure's actual and amortized costs are two views of one spend."""
        return self.kind == other.kind or None in (self.kind, other.kind)


def fresh_deliveries(db: Database, bills: Sequence[Export]) -> list[Delivery]:
    kinds = kinds_of(db, bills)
    lines_of = {bill.label: cache(partial(line_items, db, bill)) for bill in bills}
    parts: dict[tuple[Origin, str, str | None], list[Export]] = defaultdict(list)
    for bill in bills:
        parts[replace(bill.origin, name=bill.delivery), bill.source.name, kinds.get(bill.label)].append(bill)
    found = []
    for (origin, source, kind), own in parts.items():
        label = own[0].label if len(own) == 1 else f"{own[0].label} and {len(own) - 1} more parts"
        summed = _together(f"FROM {bill.sql}" for bill in own)
        months = db.rows(f"SELECT {MONTH}, {REACH}, {IS_FINAL}, sum(line_count) FROM {summed} GROUP BY 1 ORDER BY 1")
        for month, first, last, is_final, line_count in months:
            found.append(
                Delivery(
                    Facts(source, month, label, first, last, origin.series, origin.written, is_final),
                    source=own[0].source,
                    kind=kind,
                    summed=f"(FROM {summed} WHERE {MONTH} = '{month}')",
                    lines=partial(_lines_in, month, [lines_of[bill.label] for bill in own]),
                    bills=own,
                    line_count=line_count,
                    version=origin.version,
                    runs_in=origin.runs_in,
                )
            )
    return found


def line_items(db: Database, bill: Export) -> str:
    """SQL for a bill's line items. A warehouse's answer is summed already, and stands for them."""
    summed = f"SELECT *, NULL::VARCHAR AS resource, NULL::VARCHAR AS variant FROM {bill.sql}"
    return with_line_items(db, bill).lines or summed


def with_line_items(db: Database, bill: Export) -> Export:
    """The bill with its `lines`, if it has any. A file whose lines were not kept is scanned again."""
    if bill.lines or not bill.with_lines:
        return bill
    return next(export for export in bill.with_lines(db) if export.label == bill.label)


def _lines_in(month: str, parts: Sequence[Callable[[], str]]) -> str:
    texts = (f"SELECT * REPLACE ({TAGS_AS_TEXT} AS tags) FROM ({lines()})" for lines in parts)
    return f"FROM {_together(texts)} WHERE {MONTH} = '{month}'"


def _together(selects: Iterable[str]) -> str:
    return f"({' UNION ALL BY NAME '.join(selects)})"
