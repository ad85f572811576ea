"""Findings: what the first screen, the summary and exit codes are all made of."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal


@dataclass(frozen=True)
class Finding:
    """Something that happened, and what to do about it. Amounts are None where they are unknown."""

    kind: str
    subject: str
    headline: str
    owner: str | None = None
    since: date | None = None
    monthly_cost: Decimal | None = None
    yearly_cost: Decimal | None = None
    action: str | None = None
    tradeoff: str | None = None
    urgent: bool = False

    @property
    def importance(self) -> tuple[bool, bool, Decimal]:
        """Decisions outrank observations; urgency, then money, orders each group."""
        return self.action is not None, self.urgent, abs(self.monthly_cost or Decimal(0))
