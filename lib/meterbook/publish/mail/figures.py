"""What a mail reads of a report's summary: the figures that it stands for, and the words for a change in them."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from pydantic import BaseModel

from meterbook.display.words import Money
from meterbook.model.dimensions import Filter
from meterbook.model.findings import Finding
from meterbook.model.money import cents
from meterbook.model.period_names import parse_period

LABELS = {"effective_cost": "spend", "billed_cost": "the billed cost", "query_cost": "the cost of queries"}
# Reports that are not about the period's spend. One with no amount stands for its title.
AMOUNTS = {"queries": ("query_cost",), "margin": (), "review": (), "capacity": ()}
UNDATED = "undated"
Figures = dict[str, str | None]


class Summary(BaseModel):
    """What the mail needs of summary.json. Only a daily report has `as_of`."""

    report: str
    team: str | None = None
    title: str | None = None
    month: str | None = None
    against: str | None = None
    where: list[Filter] = []
    variant: str | None = None
    as_of: str | None = None
    provisional: bool = False
    currency: str | None = None
    effective_cost: float | None = None
    billed_cost: float | None = None
    query_cost: float | None = None
    parameters: dict[str, Any] = {}
    findings: list[Finding] = []

    @property
    def period(self) -> str:
        """The day of a daily report, else the period. A notebook that shows no answer has the one that it was given."""
        if self.as_of or self.month:
            return self.as_of[:10] if self.as_of else str(self.month)
        if given := self.parameters.get("period"):
            return str(parse_period(given, self.parameters.get("fiscal_year_starts", 1)))
        return str(self.parameters.get("month") or UNDATED)

    @property
    def figures(self) -> Figures:
        """What a correction would be about. A daily report describes a moment, so a later one corrects nothing."""
        if self.as_of:
            return {}
        stated = self.model_dump(include=set(AMOUNTS.get(self.report, LABELS)), exclude_unset=True)
        amounts = {name: None if amount is None else str(cents(amount)) for name, amount in stated.items()}
        return {**amounts, "currency": self.currency, "title": self.title}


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
