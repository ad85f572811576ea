"""Whether to trust a report: what its data covers, and what it assumes."""

from dataclasses import dataclass, field
from datetime import date

from meterbook.display import words
from meterbook.model.periods import Month
from meterbook.model.scope import Scope


@dataclass(frozen=True)
class Trust:
    """`missing` holds each feed's absent days of the month, and `missing_before` those of the month before.

    A month `is_complete` if nothing more is to be waited for, and else provisional. `unclosed` says who has yet to
    close it, and `invoice_lacks` why else its billed cost is not known to be the invoice.
    """

    is_complete: bool
    missing: dict[str, list[date]] = field(default_factory=dict)
    missing_before: dict[str, list[date]] = field(default_factory=dict)
    is_estimate: bool = False
    notes: list[str] = field(default_factory=list)
    alerts: list[str] = field(default_factory=list)
    is_daily: bool = False
    has_every_day: bool = False
    unclosed: str | None = None
    invoice_lacks: list[str] = field(default_factory=list)
    has_vendors_bill: bool = False
    has_estimates: bool = False

    @property
    def is_invoiced(self) -> bool:
        return self.is_complete and self.has_vendors_bill and not self.invoice_lacks

    @property
    def like_for_like(self) -> bool:
        return bool(self.missing or self.missing_before)


def gaps(missing: dict[str, list[date]]) -> str:
    def gap(days: list[date]) -> str:
        month = Month.of(days[0])
        return f"all of {month.name}" if len(days) == month.length else words.day_ranges(days)

    shown = [f"{gap(days)} ({feed})" if feed else gap(days) for feed, days in list(missing.items())[:3]]
    return words.listed(shown + [f"days of {len(missing) - 3} more bills"] * (len(missing) > 3))


def warning(trust: Trust, comparable: bool) -> str | None:
    """What a reader must know before the first figure."""
    parts = []
    if trust.missing:
        parts.append(f"Provisional: there is no full data for {gaps(trust.missing)}.")
    elif not trust.is_complete and not trust.has_every_day and not trust.alerts:
        parts.append("Provisional: the data does not cover the whole month.")
    elif trust.unclosed:
        parts.append(f"Provisional: {trust.unclosed}")
    if comparable and trust.missing_before:
        parts.append(f"Last month lacks {gaps(trust.missing_before)}.")
    if comparable and trust.like_for_like:
        parts.append("Changes compare only the days that both months have.")
    return " ".join(parts + trust.alerts) or None


def statement(trust: Trust, scope: Scope, owned_share: float | None) -> str:
    if not trust.is_complete:
        state = "the month is provisional"
    else:
        state = "the month is complete" if trust.is_invoiced else "no day of the month is missing"
    parts = [f"Data through {words.day(scope.as_of, year=True)}; {state}.", *trust.invoice_lacks]
    if owned_share is not None:
        parts.append(f"{words.percent(owned_share).capitalize()} of spend has an owner.")
    return " ".join(parts + trust.notes)
