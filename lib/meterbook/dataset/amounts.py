"""SQL that multiplies and splits amounts, without creating or losing any money."""

from meterbook.model.money import SQL_DECIMAL

AMOUNTS = ("billed", "effective")


def times(quantity: str, price: object) -> str:
    return f"(({quantity})::DECIMAL(24, 10) * ({price})::DECIMAL(18, 10)::DECIMAL(24, 10))::{SQL_DECIMAL}"


def part(amount: str, share: str) -> str:
    """SQL for a share of an amount. The whole is exact, so differences of running shares add up to it."""
    return f"CASE WHEN ({share}) = 1 THEN {amount} ELSE ({amount}::DOUBLE * ({share}))::{SQL_DECIMAL} END"


def portions(start: str, end: str) -> str:
    """SQL for the part of `billed` and `effective` between two cumulative shares. The parts from 0 to 1 sum exactly."""
    return ", ".join(f"{part(name, end)} - {part(name, start)} AS {name}" for name in AMOUNTS)
