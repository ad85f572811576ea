"""Findings: what the first screen, the summary and exit codes are all made of."""

from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal

from meterbook.model.errors import InputError, quoted, suggest
from meterbook.model.watching import SIGNALS_WORST_FIRST

KINDS = (
    *("change", "bridge", "budget", "unowned", "unpriced", "commitment", "incident", "margin"),
    *("autoscale", "hidden_work", "alert_rule", "unread_model", "saving", "capacity", "restated", "custom"),
    *SIGNALS_WORST_FIRST,
)


@dataclass(frozen=True)
class Finding:
    """Something that happened, and what to do about it. Amounts are None where they are unknown.

    It `is_shared` where it lacks an owner because several teams have a part in it.
    """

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
    link: str | None = None
    is_shared: bool = False

    @property
    def key(self) -> str:
        """What stays the same from one report to the next, while the headline's figures move."""
        return f"{self.kind}|{self.subject.lower()}|{self.since or ''}"

    @property
    def importance(self) -> tuple[bool, bool, Decimal]:
        """Decisions outrank observations; urgency, then money, orders each group."""
        return self.action is not None, self.urgent, abs(self.monthly_cost or Decimal(0))


def ranked(findings: list[Finding]) -> list[Finding]:
    """Most important first. Where a saving would undo most of a rise, it is the one decision for both."""
    savings = [finding for finding in findings if finding.kind == "saving"]

    def is_answered(rise: Finding) -> bool:
        saved = sum(saving.monthly_cost or 0 for saving in savings if saving.subject == rise.subject and saving.action)
        return rise.kind == "incident" and 2 * saved > (rise.monthly_cost or Decimal(0)) > 0

    kept = [
        replace(finding, action=None, tradeoff=None, urgent=False) if is_answered(finding) else finding
        for finding in findings
    ]
    return sorted(kept, key=lambda finding: finding.importance, reverse=True)


def check_gates(names: list[str]) -> None:
    """Refuse a misspelt kind of finding in `--fail-on`, since it would never trip."""
    known = ["alert", *KINDS]
    for name in names:
        if name not in known:
            raise InputError(f"--fail-on is {quoted(name)}, which is no kind of finding. {suggest(name, known)}")
