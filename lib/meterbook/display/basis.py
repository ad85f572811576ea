"""Sentences on what a report's figures rest on: prices, exchange rates, and what is left out."""

from collections.abc import Mapping, Sequence
from datetime import date
from decimal import Decimal

from meterbook.display import words
from meterbook.display.words import Money
from meterbook.model.prices import PriceUsed, Unpriced
from meterbook.model.scope import Scope

PLAIN_COSTS = "Costs from a plain table are not an invoice."
UNPRICED = "The invoice will also hold the usage that has no price here."
NO_AZURE_TAX = "Azure's export leaves out tax and support, so its invoice may be higher."


def prices(used: Sequence[PriceUsed], scope: Scope) -> list[str]:
    vendors: dict[str, list[str]] = {}
    for price in used:
        text = "your contract price" if price.basis == "contract" else "list price"
        if price.discount:
            text += f" less {price.discount}%"
        if price.unit_price is not None:
            money = Money.of(scope) if price.basis == "contract" else words.Money("USD")
            text += f" ({money.price(price.unit_price)} a credit)"
        vendors.setdefault(price.vendor, []).insert(0, text)
    return [f"{vendor} is at {', else '.join(texts)}." for vendor, texts in vendors.items()]


def rates(used: Mapping[str, Decimal], scope: Scope) -> list[str]:
    given = [f"1 {code} = {rate:f} {Money.of(scope).currency}" for code, rate in used.items()]
    return [f"Converted at your rates: {words.listed(given)}."] if given else []


def unpriced(usage: Sequence[Unpriced], scope: Scope) -> str:
    what = "Some Databricks usage"
    if not scope.team:
        units = {unit: sum(u.quantity for u in usage if u.unit == unit) for unit in sorted({u.unit for u in usage})}
        skus = sorted({u.sku for u in usage})
        what = words.listed([f"{words.number(quantity)} {unit}" for unit, quantity in units.items()])
        what += f" of {words.listed(skus) if len(skus) <= 3 else words.count(len(skus), 'SKU')}"
    return f"{what} is unpriced, and in no total here. Add Databricks' list_prices, or set prices.databricks."


def lone_azure(kinds: set[str]) -> list[str]:
    texts = {
        "actual": "Azure's effective cost lacks the use of commitments. Add its amortized export.",
        "amortized": "Azure's billed cost lacks purchases of commitments. Add its actual export.",
    }
    return [texts[kind] for kind in sorted(kinds)]


def _vendors(names: Sequence[str], scope: Scope) -> str:
    """A team may not use every vendor, so its report names none."""
    return "a vendor" if scope.team or not all(names) else words.listed(list(names))


def unclosed(vendors: Sequence[str], scope: Scope) -> str:
    who = _vendors(vendors, scope)
    verb = "has" if who == "a vendor" or len(vendors) == 1 else "have"
    return f"{who[0].upper()}{who[1:]} {verb} not closed {scope.period.name}: its lines have no invoice id yet."


def closing_unknown(vendors: Sequence[str], scope: Scope) -> str:
    whose = _vendors(vendors, scope)
    return f"The export from {whose} does not show whether {scope.period.name} is closed, so the invoice may differ."


def estimated(vendor: str, days: Sequence[date], is_partly_billed: bool) -> str:
    when = f" for {words.day_ranges(list(days))}" if is_partly_billed else ""
    if vendor == "Snowflake":
        return f"Snowflake's cost{when} is an estimate for warehouses only, and is not the invoice."
    return f"{vendor}' cost{when} is an estimate from its usage and prices, and is not the invoice."


def split_bills(vendors: Sequence[str]) -> list[str]:
    return [f"{vendor} usage only splits the bill's lines for it, and adds nothing to them." for vendor in vendors]


def prepaid(vendors: Sequence[str]) -> list[str]:
    return [f"{vendor} was paid in advance, and its usage is taken off that payment." for vendor in vendors]
