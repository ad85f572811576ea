"""One currency for a report, converted only at the user's rates."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from meterbook.database import Database, literal, literals
from meterbook.dataset.amounts import times
from meterbook.model.errors import InputError
from meterbook.model.parameters import Parameters
from meterbook.reading.scan import Export


@dataclass(frozen=True)
class Conversion:
    """A report's currency, and the rates to it that the inputs need."""

    currency: str
    rates: dict[str, Decimal]

    def of(self, amount: str) -> str:
        """SQL for a row's amount in the report's currency."""
        cases = " ".join(f"WHEN '{code}' THEN {times(amount, rate)}" for code, rate in self.rates.items())
        return f"CASE upper(currency) {cases} ELSE {amount} END" if cases else amount


def conversion_for(db: Database, bills: Sequence[Export], parameters: Parameters) -> Conversion:
    """The report's currency: that of the bills if they have one alone and no rate converts it, else the user's."""
    target = parameters.currency
    found = _currencies(db, bills, target, "billed <> 0 OR effective <> 0") or _currencies(db, bills, target, "true")
    lacking = sorted(set(found) - {target, *parameters.rates})
    if len(found) == 1 and lacking:
        return Conversion(lacking[0], {})
    if lacking:
        listed = " and ".join(f"{code} ({label})" for code, label in sorted(found.items()))
        options = " ".join(f"-p rates.{code}=RATE" for code in lacking)
        raise InputError(f"The inputs mix currencies: {listed}. Say what one unit is worth in {target} with {options}.")
    return Conversion(target, {code: parameters.rates[code] for code in sorted(found) if code != target})


def _currencies(db: Database, bills: Sequence[Export], default: str, rows: str) -> dict[str, str]:
    """Each currency on these rows, with the first bill that has it."""
    found: dict[str, str] = {}
    for bill in bills:
        for code in db.values(f"SELECT DISTINCT coalesce(upper(currency), '{default}') FROM {bill.sql} WHERE {rows}"):
            found.setdefault(code, bill.label)
    return found


def run_cost(currency: str, parameters: Parameters) -> str:
    """SQL for a run's own cost in the report's currency, NULL where no rate converts it."""
    conversion = Conversion(currency, dict(parameters.rates) if currency == parameters.currency else {})
    known = literals([currency, *conversion.rates])
    return f"CASE WHEN coalesce(upper(currency), {literal(currency)}) IN ({known}) THEN {conversion.of('cost')} END"
