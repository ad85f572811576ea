"""Findings: what the first screen, the summary and exit codes are all made of."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from meterbook.model.errors import InputError, quoted, suggest
from meterbook.model.watching import SIGNALS_WORST_FIRST

KINDS = (
    *("change", "bridge", "budget", "unowned", "unpriced", "commitment", "incident", "margin"),
    *("autoscale", "hidden_work", "alert_rule", "unread_model"),
    *SIGNALS_WORST_FIRST,
)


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


def gates_from(options: list[str]) -> set[str]:
    """A misspelt gate would never trip."""
    gates = {name.strip().lower() for option in options for name in option.split(",")}
    for name in gates - {"alert", *KINDS}:
        raise InputError(
            f"--fail-on is {quoted(name)}, which is no kind of finding. {suggest(name, ['alert', *KINDS])}"
        )
    return gates
