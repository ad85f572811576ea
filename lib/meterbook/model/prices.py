"""Which prices turned usage into money, and the usage that had none."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal


@dataclass(frozen=True)
class PriceUsed:
    """A vendor's price. `basis` is contract or list; `discount` is the percent taken off a list price."""

    vendor: str
    basis: str
    unit_price: Decimal | None = None
    discount: Decimal | None = None


@dataclass(frozen=True)
class Unpriced:
    """A day's usage of a SKU that has no price."""

    day: date
    sku: str
    unit: str
    quantity: Decimal


@dataclass(frozen=True)
class RunPricing:
    """How a report's runs were priced. `bases` lists those in use, of recorded, bill and estimate, in that order."""

    bases: list[str]
    has_unpriced: bool
    node_hour_price: Decimal | None
    is_list_price: bool
