"""Sentences on what a report's figures rest on: prices, exchange rates, and what is left out."""

from collections.abc import Sequence

from meterbook.dataset.trust import Trust
from meterbook.display import words
from meterbook.display.words import Money
from meterbook.model.periods import Period
from meterbook.model.prices import Unpriced
from meterbook.model.scope import Scope

LONE_AZURE = {
    "actual": "Azure's effective cost lacks the use of commitments. Add its amortized export.",
    "amortized": "Azure's billed cost lacks purchases of commitments. Add its actual export.",
}
SPREAD_EVENLY = (
    "A bill has only totals for many days at a time. They are spread evenly, so the cost of part of a month is "
    "an estimate. Add a daily export to see what these days really cost."
)


def run_costs(trust: Trust) -> str:
    """How runs were priced."""
    pricing = trust.run_pricing
    if not pricing.bases:
        return "Set prices.node_hour to price runs."
    whose = "a list price" if pricing.is_list_price else "your price"
    texts = {
        "recorded": "the cost that they record",
        "bill": "their share of the pipeline's bill",
        "estimate": f"{whose} of {Money.of(trust.scope).price(pricing.node_hour_price)} a node-hour",
    }
    priced = f"Runs are priced at {', else '.join(texts[basis] for basis in pricing.bases)}."
    return f"{priced} Runs with neither cost nor node-hours are left out." if pricing.has_unpriced else priced


def vendors_usage(trust: Trust) -> list[str]:
    """How each vendor's usage became money."""
    prices: dict[str, list[str]] = {}
    for price in trust.prices:
        text = "your contract price" if price.basis == "contract" else "list price"
        if price.discount:
            text += f" less {price.discount}%"
        if price.unit_price is not None:
            money = Money.of(trust.scope) if price.basis == "contract" else Money("USD")
            text += f" ({money.price(price.unit_price)} a credit)"
        prices.setdefault(price.vendor, []).insert(0, text)
    billed, prepaid = trust.billed_vendors, trust.prepaid_vendors
    return [
        *(f"{vendor} usage only splits the bill's lines for it, and adds nothing to them." for vendor in billed),
        *(f"{vendor} was paid in advance, and its usage is taken off that payment." for vendor in prepaid),
        *(f"{vendor} is at {', else '.join(texts)}." for vendor, texts in prices.items()),
    ]


def rates(trust: Trust) -> list[str]:
    given = [f"1 {code} = {rate:f} {trust.scope.currency}" for code, rate in trust.rates.items()]
    return [f"Converted at your rates: {words.listed(given)}."] if given else []


def unpriced(usage: Sequence[Unpriced], scope: Scope) -> str:
    what = "Some Databricks usage"
    if not scope.team:
        units = {unit: sum(u.quantity for u in usage if u.unit == unit) for unit in sorted({u.unit for u in usage})}
        skus = sorted({u.sku for u in usage})
        what = words.listed([f"{words.number(quantity)} {unit}" for unit, quantity in units.items()])
        what += f" of {words.listed(skus) if len(skus) <= 3 else words.count(len(skus), 'SKU')}"
    return f"{what} is unpriced, and in no total here. Add Databricks' list_prices, or set prices.databricks."


def unclosed(trust: Trust) -> str:
    who = _vendors(trust.closing.open, trust.scope)
    verb = "has" if who == "a vendor" or len(trust.closing.open) == 1 else "have"
    what = _invoiced_months(trust.scope.period)
    return f"{who[0].upper()}{who[1:]} {verb} not closed {what}: its lines have no invoice id yet."


def _invoiced_months(period: Period) -> str:
    """What a vendor must close, which it does by whole months."""
    return period.last_month.name if len(period.months) == 1 else f"all of {period.name}"


def invoice_gaps(trust: Trust) -> list[str]:
    """Why the billed cost may differ from the invoice, even once every vendor has closed the period."""
    closing, found = trust.closing, []
    for vendor, days in trust.estimated_days.items():
        when = f" for {words.day_ranges(days)}" if vendor in trust.billed_vendors + trust.prepaid_vendors else ""
        if vendor == "Snowflake":
            found.append(f"Snowflake's cost{when} is an estimate for warehouses only, and is not the invoice.")
        else:
            found.append(f"{vendor}' cost{when} is an estimate from its usage and prices, and is not the invoice.")
    if trust.unpriced and trust.has_costs:
        found.append("The invoice will also hold the usage that has no price here.")
    if closing.has_plain_costs:
        found.append("Costs from a plain table are not an invoice.")
    if closing.lacks_azure_tax:
        found.append("Azure's export leaves out tax and support, so its invoice may be higher.")
    if closing.unknown:
        whose, period = _vendors(closing.unknown, trust.scope), _invoiced_months(trust.scope.period)
        found.append(f"The export from {whose} does not show whether {period} is closed, so the invoice may differ.")
    return found


def _vendors(names: Sequence[str], scope: Scope) -> str:
    """The vendors by name. A team may not use every one, so its report names none."""
    return "a vendor" if scope.team or not all(names) else words.listed(list(names))
