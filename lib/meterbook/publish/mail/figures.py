"""The figures that a mail stands for, and the words for a change in them."""

from collections.abc import Mapping
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from meterbook.display.words import Money
from meterbook.model.money import cents

LABELS = {"effective_cost": "spend", "billed_cost": "the billed cost", "query_cost": "the cost of queries"}
SPEND = ("effective_cost", "billed_cost")
# Reports that are not about the month's spend. One with no amount stands for its title.
AMOUNTS = {"queries": ("query_cost",), "margin": (), "review": (), "capacity": ()}
Figures = dict[str, str | None]


def figures_of(summary: Mapping[str, Any]) -> Figures:
    """A daily report describes a moment, so a later one corrects nothing."""
    if "as_of" in summary:
        return {}
    names = AMOUNTS.get(summary["report"], (*SPEND, "query_cost"))
    amounts = {name: None if summary[name] is None else str(cents(summary[name])) for name in names if name in summary}
    return {**amounts, "currency": summary.get("currency"), "title": summary.get("title")}


@dataclass(frozen=True)
class Change:
    label: str
    before: str
    after: str

    def __str__(self) -> str:
        return f"{self.label[0].upper()}{self.label[1:]} changed from {self.before} to {self.after}."


def changes(before: Figures, after: Figures) -> list[Change]:
    """What a reader of the earlier mail would have wrong.

    >>> print(*changes({"effective_cost": "3.00", "currency": "USD"}, {"effective_cost": "6.00", "currency": "USD"}))
    Spend changed from $3.00 to $6.00.
    """
    names = [name for name in LABELS if name in before and name in after and (before[name] or after[name])]
    if not names:
        old, new = before.get("title"), after.get("title")
        return [Change("the finding", f"“{old}”", f"“{new}”")] if old and new and old != new else []
    # The first label speaks for all amounts that changed alike.
    labels: dict[tuple[str, str], str] = {}
    for name in names:
        labels.setdefault((_written(before, name), _written(after, name)), LABELS[name])
    return [Change(label, old, new) for (old, new), label in labels.items() if old != new]


def _written(figures: Figures, name: str) -> str:
    amount = figures[name]
    return Money(str(figures["currency"])).exact(Decimal(amount)) if amount else "unknown"
