"""Whether a month's figures are complete and final, and what they lack."""

from collections.abc import Mapping
from datetime import date
from typing import TYPE_CHECKING

from meterbook.dataset.ledger.closing import Closing, closing
from meterbook.display import basis, words
from meterbook.display.trust import Trust
from meterbook.model.parameters import EXAMPLE_INPUT
from meterbook.model.periods import Month

if TYPE_CHECKING:
    from meterbook.dataset.dataset import Dataset


def trust_in(data: "Dataset") -> Trust:
    month, ledger = data.scope.period, data.ledger
    notes = ["This is the generated example company."] * (EXAMPLE_INPUT in data.parameters.inputs)
    notes += ["The history folder holds nothing yet, so only the exports were read."] * data.inputs.lacks_history
    alerts = [basis.unpriced(data.unpriced, data.scope)] if data.unpriced else []
    if not ledger:
        is_whole = data.scope.as_of == month.last_day and not alerts
        return Trust(is_whole, notes=notes, alerts=alerts, has_every_day=is_whole)
    if data.is_estimate:
        notes.append(f"There is no bill, so costs are estimates. {data.run_cost_basis}")
    notes += _usage_notes(data) + basis.rates(ledger.charges.conversion.rates, data.scope)
    if (days := ledger.sparse_days(month)) and not data.is_estimate:
        notes.append(f"Costs fall on only {words.count(days, 'day')}; the others are taken to have cost nothing.")
    alerts += basis.lone_azure(ledger.charges.azure.lone)
    missing, before = ledger.coverage.missing(month, month - 1), ledger.coverage.missing(month - 1, month)
    if data.team:  # The names of files and accounts may be other teams'.
        missing, before = (
            {"": sorted({d for days in gaps.values() for d in days})} if gaps else {} for gaps in (missing, before)
        )
    has_every_day, evidence = ledger.coverage.is_complete(month), closing(data.db, data.priced.all_bills, month)
    return Trust(
        is_complete=has_every_day and not evidence.open,
        missing=missing,
        missing_before=before,
        is_estimate=data.is_estimate,
        notes=notes,
        alerts=alerts,
        is_daily=ledger.is_daily(month),
        has_every_day=has_every_day,
        unclosed=basis.unclosed(evidence.open, data.scope) if evidence.open else None,
        invoice_lacks=_invoice_lacks(data, evidence),
        has_vendors_bill=evidence.has_vendors_bill,
        has_estimates=bool(_unbilled_days(data)),
    )


def _in_month(days_by_vendor: Mapping[str, frozenset[date]], month: Month) -> dict[str, list[date]]:
    found = {vendor: sorted(day for day in days if day in month) for vendor, days in days_by_vendor.items()}
    return {vendor: days for vendor, days in found.items() if days}


def _usage_notes(data: "Dataset") -> list[str]:
    """A price is named only where it made a figure."""
    priced, month = data.priced, data.scope.period
    billed, estimated = _in_month(priced.billed_days, month), _in_month(priced.estimated_days, month)
    prices = [price for price in priced.prices if price.vendor in estimated or price.vendor not in billed]
    prepaid = _in_month(priced.prepaid_days, month)
    return basis.split_bills(list(billed)) + basis.prepaid(list(prepaid)) + basis.prices(prices, data.scope)


def _unbilled_days(data: "Dataset") -> dict[str, list[date]]:
    priced = data.priced
    unbilled = {vendor: days - priced.prepaid_days[vendor] for vendor, days in priced.estimated_days.items()}
    return _in_month(unbilled, data.scope.period)


def _invoice_lacks(data: "Dataset", evidence: Closing) -> list[str]:
    priced, month = data.priced, data.scope.period
    billed = _in_month(priced.billed_days, month) | _in_month(priced.prepaid_days, month)
    lacks = [basis.estimated(vendor, days, vendor in billed) for vendor, days in _unbilled_days(data).items()]
    if data.unpriced:
        lacks.append(basis.UNPRICED)
    if evidence.has_plain_costs:
        lacks.append(basis.PLAIN_COSTS)
    if evidence.lacks_azure_tax:
        lacks.append(basis.NO_AZURE_TAX)
    if evidence.unknown:
        lacks.append(basis.closing_unknown(evidence.unknown, data.scope))
    return lacks
