"""Whether a period's figures are complete and final, what they lack, and what they rest on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date
from decimal import Decimal

from meterbook.dataset.ledger.closing import Closing, closing
from meterbook.dataset.ledger.ledger import Ledger
from meterbook.dataset.usage.pricing import Priced
from meterbook.inputs.exports import Inputs
from meterbook.model.coverage import Feed
from meterbook.model.errors import InputError
from meterbook.model.parameters import EXAMPLE_INPUT, Parameters
from meterbook.model.periods import Period
from meterbook.model.prices import PriceUsed, RunPricing, Unpriced
from meterbook.model.scope import Scope

# A bill with more of its usage in charges for several days says little about any one day.
SPREAD_SHARE = 0.5


@dataclass(frozen=True)
class Trust:
    """What a reader should know of the data behind a report. `display.trust` words it."""

    scope: Scope
    run_pricing: RunPricing
    unpriced: list[Unpriced]
    is_example: bool
    lacks_history: bool
    has_every_day: bool
    has_costs: bool = False
    is_daily: bool = False
    is_estimate: bool = False
    closing: Closing = field(default_factory=Closing)
    # Each feed's absent days of the period, and of the one that it is compared with.
    missing: dict[str, list[date]] = field(default_factory=dict)
    missing_before: dict[str, list[date]] = field(default_factory=dict)
    # Whether changes leave out tax, credits or fees, of a month that the data has only in part.
    leaves_out_fees: bool = False
    # The dimension and pattern of each part of a filter that fits no cost, and so may be misspelt.
    unmatched: Sequence[tuple[str, str]] = ()
    # The number of days with any cost, where most have none.
    sparse_days: int | None = None
    # Whether part of a month is taken from a bill that has only totals for many days.
    is_spread_evenly: bool = False
    # The exchange rates and prices that made a figure.
    rates: dict[str, Decimal] = field(default_factory=dict)
    prices: list[PriceUsed] = field(default_factory=list)
    # Azure's exports, actual or amortized, that came without the other.
    lone_azure: list[str] = field(default_factory=list)
    # The vendors whose usage splits a bill or draws on a prepayment, and the days on which it does neither.
    billed_vendors: list[str] = field(default_factory=list)
    prepaid_vendors: list[str] = field(default_factory=list)
    estimated_days: dict[str, list[date]] = field(default_factory=dict)

    @property
    def is_complete(self) -> bool:
        """Whether nothing more is to be waited for. Otherwise the figures are provisional."""
        return self.has_every_day and not self.awaits_invoice

    @property
    def awaits_invoice(self) -> bool:
        """Whether a vendor has yet to close the period. Part of a month never gets an invoice of its own."""
        return bool(self.closing.open) and self.scope.period.is_whole_months

    @property
    def has_vendors_bill(self) -> bool:
        return self.closing.has_vendors_bill

    @property
    def has_estimates(self) -> bool:
        return bool(self.estimated_days)

    @property
    def is_invoiced(self) -> bool:
        """Whether the billed cost is known to be the invoice."""
        is_final = self.is_complete and self.scope.period.is_whole_months
        return is_final and self.closing.is_whole_invoice and not (self.has_estimates or self.unpriced)

    @property
    def like_for_like(self) -> bool:
        """Whether changes compare only the days that both periods have."""
        return bool(self.missing or self.missing_before)

    @property
    def is_compared_whole(self) -> bool:
        return not (self.like_for_like or self.leaves_out_fees)


def judge_trust(
    inputs: Inputs, parameters: Parameters, scope: Scope, ledger: Ledger | None, priced: Priced, runs: RunPricing
) -> Trust:
    period, against = scope.period, scope.against
    unpriced = [usage for usage in priced.unpriced if usage.day in period]
    without_bill = Trust(
        scope=scope,
        run_pricing=runs,
        unpriced=unpriced,
        is_example=EXAMPLE_INPUT in parameters.inputs,
        lacks_history=inputs.lacks_history,
        has_every_day=scope.as_of == period.last_day and not unpriced,
    )
    if not ledger:
        return without_bill
    missing = ledger.coverage.missing(period, against)
    billed, estimated = _during(period, priced.billed_days), _during(period, priced.estimated_days)
    unbilled = {vendor: days - priced.prepaid_days[vendor] for vendor, days in priced.estimated_days.items()}
    return replace(
        without_bill,
        has_every_day=ledger.coverage.is_complete(period) and not missing,
        has_costs=True,
        is_daily=ledger.is_daily(scope),
        is_estimate=not priced.all_bills,
        closing=closing(ledger.db, priced.all_bills, period),
        missing=_as_shown(missing, scope),
        missing_before=_as_shown(ledger.coverage.missing(against, period), scope),
        leaves_out_fees=ledger.leaves_out_fees(period, against),
        is_spread_evenly=_is_spread_evenly(ledger, scope),
        sparse_days=ledger.sparse_days(period) if priced.all_bills else None,
        rates=ledger.charges.conversion.rates,
        prices=[price for price in priced.prices if price.vendor in estimated or price.vendor not in billed],
        lone_azure=sorted(ledger.charges.azure.lone),
        billed_vendors=list(billed),
        prepaid_vendors=list(_during(period, priced.prepaid_days)),
        estimated_days=_during(period, unbilled),
    )


def _is_spread_evenly(ledger: Ledger, scope: Scope) -> bool:
    """Whether a bill's totals are shared out to give part of a month. One that dates them on one day is refused."""
    parts = [period for period in (scope.period, scope.against) if not period.is_whole_months]
    if not parts:
        return False
    feeds = ledger.db.rows(f"""
        SELECT feed, list(DISTINCT day), sum(abs(effective)) FILTER (is_spread) / nullif(sum(abs(effective)), 0)
        FROM {ledger.detail.ledger} WHERE category = 'usage' AND charge IS NULL GROUP BY feed ORDER BY feed""")
    is_spread = False
    for feed, days, spread_share in feeds:
        known = ledger.coverage.days.get(feed, frozenset())
        if not (part := next((period for period in parts if not known.isdisjoint(period.days)), None)):
            continue
        if Feed(frozenset(days)).is_monthly:
            raise InputError(
                f"{'period' if part is scope.period else 'against'} is {part}, which holds part of a month, but "
                f"{'a bill' if scope.team else feed} has only one figure for each month. "
                "Ask for whole months, or give daily costs."
            )
        is_spread |= (spread_share or 0) > SPREAD_SHARE
    return is_spread


def _during(period: Period, days_by_vendor: Mapping[str, frozenset[date]]) -> dict[str, list[date]]:
    found = {vendor: sorted(day for day in days if day in period) for vendor, days in days_by_vendor.items()}
    return {vendor: days for vendor, days in found.items() if days}


def _as_shown(gaps: dict[str, list[date]], scope: Scope) -> dict[str, list[date]]:
    """The gaps as a report may show them. The names of files and accounts may be other teams'."""
    return {"": sorted({day for days in gaps.values() for day in days})} if gaps and scope.team else gaps
