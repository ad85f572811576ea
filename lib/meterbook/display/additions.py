"""A user's own finding, table or title. Each shows in its cell, and publishing moves it to the first screen."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from typing import Any

import pandas as pd
from pandas.api.types import is_datetime64_any_dtype, is_float_dtype

from meterbook.dataset.dataset import Dataset
from meterbook.display import words
from meterbook.display.answer import Answer
from meterbook.display.blocks import Block, Item, Items, Section, Text, masthead
from meterbook.display.description import describe
from meterbook.display.frames import blocks_of_frame, flat, is_missing
from meterbook.display.spending import with_filter
from meterbook.display.trust import warning
from meterbook.model.errors import InputError, quoted
from meterbook.model.findings import Finding
from meterbook.model.money import cents

# The first screen is also the mail, which is read on phones.
SHOWN_ROWS, SHOWN_COLUMNS = 10, 6
LONGEST_FILE_NAME = 50


@dataclass(frozen=True, repr=False)
class Addition(Answer):
    """A section for the first screen. `masthead` opens that screen in a notebook that has no overview."""

    masthead: Sequence[Block] = ()

    def __repr__(self) -> str:
        return "\n".join([finding.headline for finding in self.findings]) or super().__repr__()

    def record(self) -> dict[str, Any]:
        return super().record() | {"masthead": describe(self.masthead)}


def add(section: Section, data: Dataset, totals: dict[str, object]) -> None:
    """Display the section at once, so that it counts in a loop as it does at a cell's end."""
    from IPython.display import display

    if section.blocks:
        opening = masthead("", "", data.scope, warning(data.trust, comparable=False))
        display(Addition(section, totals, data.scope.team, data.names.teams, masthead=opening))


def finding(
    data: Dataset, headline: str, action: str | None, owner: str | None, monthly_cost: Any, subject: str | None
) -> Section:
    """A finding of the kind `custom`. A team's report leaves out one that belongs to another team."""
    headline, team = _one_line(headline, "A finding's headline"), data.scope.team
    action, owner, subject = (None if is_missing(text) else str(text).strip() for text in (action, owner, subject))
    owning_team = data.names.team(owner)
    if team and owning_team not in (None, team):
        return Section([])
    owner, amount = owning_team or owner or team, _amount(monthly_cost)
    found = Finding("custom", subject or headline, headline, owner, monthly_cost=amount, action=action or None)
    parts = [action, f"Owner: {owner}" if owner != team else None]
    value = "" if amount is None else f"{words.Money.of(data.scope).rough(amount)}/month"
    item = Item(headline, " ".join(words.sentence(part) for part in parts if part), value)
    return Section([Items([item])], findings=[found])


def table(name: str, frame: pd.DataFrame | pd.Series) -> Section:
    """A table under its name. Its file is named by the letters and digits of that, and so stays in its folder."""
    name = _one_line(name, "A table's name")
    file_name = "_".join(re.findall(r"\w+", name.lower()))[:LONGEST_FILE_NAME]
    if not file_name:
        raise InputError(f"The table's name, {quoted(name)}, names its file too, so it needs a letter or digit.")
    if not isinstance(frame, pd.DataFrame | pd.Series):
        raise InputError(f"The table {quoted(name)} must be a pandas frame. Of an answer, pass `answer.frame`.")
    rows = flat(frame)
    if rows.columns.empty:
        raise InputError(f"The table {quoted(name)} has no columns. Pass a frame that has some.")
    exported = pd.concat([_exported(column) for _, column in rows.items()], axis="columns")
    return Section(
        [Text(name, "heading"), *blocks_of_frame(rows, SHOWN_ROWS, SHOWN_COLUMNS)], tables={file_name: exported}
    )


def title(data: Dataset, text: str) -> Section:
    """A title. Like the report's own, it names any filter."""
    text = _one_line(text, "The title")
    return with_filter(Section([Text(text, "title")], {"title": text}), data.scope, is_follow_up=False)


def _one_line(text: str, what: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise InputError(f"{what} must be some text.")
    return " ".join(text.split())


def _amount(value: Any) -> Decimal | None:
    try:
        return None if is_missing(value) else cents(value)
    except InvalidOperation:
        raise InputError(f"monthly_cost is {quoted(value)}: give a bare number, such as 1200.50.") from None


def _exported(column: pd.Series) -> pd.Series:
    """The column as its file should have it. A user's numbers can be far smaller than a cent, so none is rounded."""
    if is_float_dtype(column):
        return column.astype(object).map(lambda value: Decimal(f"{value:.15g}"), na_action="ignore")
    if is_datetime64_any_dtype(column) and (column.dropna() == column.dropna().dt.normalize()).all():
        return column.dt.date
    return column
