"""What the report of the month before said, beside what is known now."""

import json
import os
from dataclasses import replace
from datetime import date
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from typing import Any

from meterbook.dataset.dataset import Dataset
from meterbook.display.blocks import Section, absent
from meterbook.model import handover
from meterbook.model.money import cents
from meterbook.questions.margin import breach_dates
from meterbook.questions.overview.show_follow_up import FollowUp, restatements, section


def published_before(data: Dataset) -> dict[str, Any] | None:
    """The runner passes on what earlier reports of the same team said."""
    if not (folder := os.environ.get(handover.FOLDER_VARIABLE)):
        return None
    earlier = json.loads((Path(folder) / handover.PUBLISHED).read_text()).get(str(data.scope.against))
    return earlier if earlier and earlier.get("currency") == data.currency else None


def follow_up(data: Dataset, earlier: dict[str, Any]) -> FollowUp:
    ledger, month, totals = data.ledger, data.scope.period, {}
    if ledger and ledger.coverage.is_complete(month - 1):
        for name, key, now in (
            ("spend", "effective_cost", ledger.effective(month - 1)),
            ("invoice", "billed_cost", ledger.billed(month - 1)),
        ):
            if now is not None and earlier.get(key) is not None:
                totals[name] = cents(earlier[key]), now
    forecast: tuple[Decimal, Decimal, Decimal] | None = None
    if said := (earlier.get("outlook") or {}).get("next_month"):
        forecast = cents(said["forecast"]), cents(said["low"]), cents(said["high"])
    outcome = ledger.effective(month) if ledger and data.trust.is_complete else None
    then = earlier.get("breach_dates") or {}
    breaches = {
        name: (then[name] and date.fromisoformat(then[name]), now)
        for name, now in breach_dates(data).items()
        if name in then
    }
    return FollowUp(totals, forecast, outcome, breaches)


class LastReport:
    def __init__(self, data: Dataset) -> None:
        self.data = data

    @cached_property
    def earlier(self) -> dict[str, Any] | None:
        return published_before(self.data)

    @cached_property
    def compared(self) -> FollowUp | None:
        return follow_up(self.data, self.earlier) if self.earlier else None

    def restatements(self) -> list[str]:
        return restatements(self.compared, self.data.scope) if self.compared else []

    def section(self, outlook: Section) -> Section:
        """Its summary holds what the next report will check."""
        scope, kept = self.data.scope, {**outlook.summary, "breach_dates": breach_dates(self.data)}
        if not self.compared:
            return replace(absent(f"No report of {scope.against.title} lies beside this one."), summary=kept)
        return replace(section(self.compared, scope), summary={**kept, "compared_with": self.earlier})
