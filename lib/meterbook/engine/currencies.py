"""One currency for a report."""

from collections.abc import Mapping

from meterbook.model.errors import InputError
from meterbook.model.parameters import Parameters


def report_currency(found_in: Mapping[str, str], parameters: Parameters) -> str:
    """`found_in` maps each currency that has an amount to a file that holds it."""
    if len(found_in) > 1:
        listed = " and ".join(f"{currency} ({label})" for currency, label in sorted(found_in.items()))
        raise InputError(f"The inputs mix currencies: {listed}. Report on one currency at a time.")
    return next(iter(found_in), parameters.currency)
