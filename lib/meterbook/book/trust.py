"""Whether a month's figures are complete and final, and what they lack."""

from typing import TYPE_CHECKING

from meterbook.model.parameters import EXAMPLE_INPUT
from meterbook.views import basis, words
from meterbook.views.trust import Trust

if TYPE_CHECKING:
    from meterbook.book.data import Data


def trust_in(data: "Data") -> Trust:
    month, ledger = data.scope.month, data.ledger
    notes = ["This is the generated example company."] * (EXAMPLE_INPUT in data.parameters.inputs)
    notes += ["The history folder holds nothing yet, so only the exports were read."] * data.inputs.lacks_history
    alerts = [basis.unpriced(data.unpriced, data.scope)] if data.unpriced else []
    if not ledger:
        return Trust(data.scope.as_of == month.last_day and not alerts, notes=notes, alerts=alerts)
    if data.is_estimate:
        notes.append(f"There is no bill, so costs are estimates. {data.run_cost_basis}")
    notes += basis.prices(data.priced.prices, data.scope) + basis.rates(ledger.charges.conversion.rates, data.scope)
    if (days := ledger.sparse_days(month)) and not data.is_estimate:
        notes.append(f"Costs fall on only {words.count(days, 'day')}; the others are taken to have cost nothing.")
    alerts += basis.lone_azure(ledger.charges.azure.lone)
    missing, before = ledger.coverage.missing(month), ledger.coverage.missing(month - 1, due_in=month)
    if data.team:  # The names of files and accounts may be other teams'.
        missing, before = (
            {"": sorted({d for days in gaps.values() for d in days})} if gaps else {} for gaps in (missing, before)
        )
    is_complete = ledger.coverage.is_complete(month)
    return Trust(is_complete, missing, before, data.is_estimate, notes, alerts, ledger.is_daily(month))
