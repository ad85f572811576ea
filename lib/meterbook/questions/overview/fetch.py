"""The daily costs of the first screen's chart, and what an earlier report published."""

import json
import os
from decimal import Decimal
from pathlib import Path
from typing import Any

import pandas as pd

from meterbook.dataset.dataset import Dataset
from meterbook.dataset.ledger.ledger import Ledger
from meterbook.model import handover
from meterbook.model.scope import Scope
from meterbook.questions.drivers.compute import shown_days


def daily(ledger: Ledger, scope: Scope) -> pd.Series:
    """Cost by day, on the days for which the drivers have theirs."""
    days = shown_days(scope)
    return ledger.daily(["NULL AS name"], days.first_day, days.last_day).set_index("day").cost


def earlier_summary(scope: Scope) -> dict[str, Any] | None:
    """What the same team's report of the earlier period said of the same costs. The runner passes it on."""
    if not (folder := os.environ.get(handover.FOLDER_VARIABLE)):
        return None
    earlier = json.loads((Path(folder) / handover.PUBLISHED).read_text()).get(str(scope.against))
    if not earlier or scope.against > scope.period or earlier.get("currency") != scope.currency:
        return None
    # A fiscal year's name does not give its days.
    has_same_days = earlier.get("first_day") in (None, scope.against.first_day.isoformat())
    return earlier if has_same_days and (earlier.get("where") or []) == list(scope.where) else None


def earlier_totals(data: Dataset) -> dict[str, Decimal | None]:
    """The earlier period's totals as they are now, if the inputs still hold all of it."""
    ledger, against = data.ledger, data.scope.against
    if not (ledger and ledger.coverage.is_complete(against)):
        return {}
    return {"effective_cost": ledger.effective(against), "billed_cost": ledger.billed(against)}
