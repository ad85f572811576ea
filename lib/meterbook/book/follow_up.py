"""What the report of the month before said, beside what is known now."""

import json
import os
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Any

from meterbook.analysis.margin import Margin
from meterbook.book.data import Data
from meterbook.model import handover
from meterbook.model.money import cents
from meterbook.views.follow_up import FollowUp


def published_before(data: Data) -> dict[str, Any] | None:
    """The runner passes on what earlier reports of the same team said."""
    if not (folder := os.environ.get(handover.FOLDER_VARIABLE)):
        return None
    earlier = json.loads((Path(folder) / handover.PUBLISHED).read_text()).get(str(data.scope.month - 1))
    return earlier if earlier and earlier.get("currency") == data.currency else None


def breach_dates(margins: list[Margin] | str) -> dict[str, date | None]:
    return (
        {}
        if isinstance(margins, str)
        else {margin.pipeline: margin.breach_date for margin in margins if margin.outlook}
    )


def follow_up(data: Data, earlier: dict[str, Any], margins: list[Margin] | str) -> FollowUp:
    ledger, month, totals = data.ledger, data.scope.month, {}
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
        for name, now in breach_dates(margins).items()
        if name in then
    }
    return FollowUp(totals, forecast, outcome, breaches)
