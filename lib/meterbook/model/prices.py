"""Which prices turned usage into money, and the usage that had none."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal


@dataclass(frozen=True)
class PriceUsed:
    """`basis` is contract or list; `discount` is the percent taken off a list price."""

    vendor: str
    basis: str
    unit_price: Decimal | None = None
    discount: Decimal | None = None


@dataclass(frozen=True)
class Unpriced:
    day: date
    sku: str
    unit: str
    quantity: Decimal
