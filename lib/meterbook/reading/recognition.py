"""Telling a file's format from its columns."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from difflib import get_close_matches

from meterbook.model.errors import InputError, quoted
from meterbook.sources import SOURCES
from meterbook.sources.source import Field, Source, plain_name

CURRENCIES = "usd|eur|gbp|jpy|chf|cad|aud|nzd|inr|cny|hkd|sgd|krw|sek|nok|dkk|pln|czk|huf|brl|mxn|zar|ils|aed"
CURRENCY_SIGNS = {"€": "EUR", "£": "GBP", "₹": "INR"}


@dataclass(frozen=True)
class Place:
    """Where a field is: a column, and a path inside it."""

    column: int
    inside: tuple[str, ...] = ()


@dataclass(frozen=True)
class Header:
    """Column names, with the `positions` of each plain name, and the currency that the cost's heading states."""

    names: list[str]
    positions: Mapping[str, list[int]]
    currency: str | None = None

    def number_columns(self) -> dict[int, str]:
        """The positions of the format's numbers, with their fields' names."""
        if not (source := self.source()):
            return {}
        whole = {name: place for name, place in self.fields_of(source).items() if not place.inside}
        return {place.column: name for name, place in whole.items() if source.fields[name].kind == "number"}

    def fields_of(self, source: Source) -> dict[str, Place]:
        """The best place of each of the format's fields that the file has."""
        return {name: places[0] for name, field in source.fields.items() if (places := self.places(field))}

    def places(self, field: Field) -> list[Place]:
        """Every place that may hold the field, best first."""
        found = []
        for name in field.names:
            parts = name.split(".")
            for depth in range(len(parts), 0, -1):
                if positions := self.positions.get(plain_name("".join(parts[:depth]))):
                    found.append(Place(positions[0], tuple(parts[depth:])))
                    break
        return found

    def lacks(self, source: Source) -> list[Field]:
        return [field for field in source.required_fields if not self.places(field)]

    def source(self) -> Source | None:
        return next((source for source in SOURCES.values() if not self.lacks(source)), None)

    def likeness(self) -> int:
        return max(len(source.required_fields) - len(self.lacks(source)) for source in SOURCES.values())

    def recognise(self, label: str) -> Source:
        source = self.source()
        if source is None:
            raise InputError(f"{label}: not a format that Meterbook reads. {self.nearest()}")
        for place in self.fields_of(source).values():
            if len(self.positions.get(plain_name(name := self.names[place.column]), ())) > 1:
                raise InputError(f"{label}: two columns are named {quoted(name)}. Rename or remove one.")
        return source

    def nearest(self) -> str:
        shown = ", ".join(quoted(name) for name in self.names[:8]) + (", ..." if len(self.names) > 8 else "")
        nearest = max(SOURCES.values(), key=lambda s: (-len(self.lacks(s)) / len(s.required_fields), len(s.fields) < 8))
        lacking = [field.names[0] for field in self.lacks(nearest)]
        if len(nearest.required_fields) - len(lacking) < min(2, len(lacking)):
            return (
                f"Its columns are {shown}. The simplest input has the columns date, pipeline and cost. "
                "Rename yours, or map each, as in -p columns.Amount=cost."
            )
        close = [quoted(c) for name in lacking for c in get_close_matches(name, self.names, n=1)]
        hint = f" (is it {' and '.join(close)}?)" if close else ""
        return (
            f"Its columns are {shown}. To be {nearest.title}, it needs {' and '.join(lacking)}{hint}. "
            f"Rename it, or map it with `columns`."
        )


def header_of(names: Sequence[str], own_names: Mapping[str, str]) -> Header:
    """A header that is searched without regard to case or punctuation. `own_names` maps the user's names to ours."""
    positions: dict[str, list[int]] = {}
    for position, name in enumerate(names):
        # Localised Azure headers keep the English name in brackets.
        bracketed = re.fullmatch(r".*\S\s+\(([A-Z][a-z]+[A-Za-z0-9]*)\)\s*", name)
        positions.setdefault(plain_name(bracketed[1] if bracketed else name), []).append(position)
    for own, known in own_names.items():
        if plain_name(own) in positions:
            positions[plain_name(known)] = positions[plain_name(own)]
    # People put the currency in the heading, as in "Cost (EUR)".
    marked = [name for name in positions if re.fullmatch(f"cost(in)?({CURRENCIES})", name)]
    currency = None
    if "pipeline" in positions and "cost" in positions:
        currency = next((code for sign, code in CURRENCY_SIGNS.items() if sign in names[positions["cost"][0]]), None)
    elif "pipeline" in positions and len(marked) == 1:
        positions["cost"], currency = positions[marked[0]], marked[0][-3:].upper()
    return Header(list(names), positions, currency)
