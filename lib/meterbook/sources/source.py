"""What a format must state: its columns, and one SQL mapping to a canonical table."""

import dataclasses
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Literal

# `time` is UTC unless it states an offset; `local` is in the user's time zone; `date` is taken as written.
Kind = Literal["text", "number", "time", "local", "date", "json", "nested"]


@dataclass(frozen=True)
class Field:
    """A column, under any of its names. A dot in a name also reaches into a struct, map or JSON cell.

    `need` is "column" where the format is recognised by it, and "value" where no row may leave it blank.
    """

    kind: Kind
    names: tuple[str, ...]
    need: Literal["column", "value"] | None = None


def field(kind: Kind, *names: str, need: Literal["column", "value"] | None = None) -> Field:
    return Field(kind, names, need)


@dataclass(frozen=True)
class Source:
    """An export format. One that is nested JSON has no fields, since Python reads it.

    `mapping` gives SQL over the fields for each canonical column; a field that is named after a canonical
    column needs no entry, and `has_FIELD` says whether the file has that column. `tags_json` turns the mapped
    `tags` into a JSON object; it runs after grouping, where it is cheap. `tag_column` picks out
    one-column-per-tag headers, and gives the key. `table_names` turns a query's lists of
    tables into text with commas, also after grouping. `left_out` names the rows that fail `where`, and follows their
    number in `check`, as in "3 rows of unfinished jobs". In a bill that `may_hold_totals`, rows of totals are found
    by their `pipeline` and passed over.
    """

    name: str
    title: str
    table: str
    fields: Mapping[str, Field] = dataclasses.field(default_factory=dict)
    mapping: Mapping[str, str] = dataclasses.field(default_factory=dict)
    where: str = "true"
    tags_json: str = "tags"
    tag_column: Callable[[str], str | None] | None = None
    month_first: bool = False
    table_names: Mapping[str, str] | None = None
    left_out: str = "rows that this format does not count"
    may_hold_totals: bool = False

    def __post_init__(self) -> None:
        if self.table == "charges" and (lacking := {"starts", "billed", "effective"} - {*self.fields, *self.mapping}):
            raise ValueError(f"The bill {self.name} gives no {' or '.join(sorted(lacking))}. Add a field or a mapping.")
        if self.may_hold_totals and "pipeline" not in self.fields:
            raise ValueError(f"{self.name} may hold totals, so it needs a field named pipeline, for each row's label.")

    @property
    def is_plain(self) -> bool:
        """Whether people write it, and no vendor."""
        return self.title.startswith("plain")

    @property
    def filters_on_figures(self) -> bool:
        """Whether `where` needs a number or a time, and so the file's spelling."""
        return any(self.fields[word].kind != "text" for word in re.findall(r"\w+", self.where) if word in self.fields)

    @property
    def required_fields(self) -> list[Field]:
        return [field for field in self.fields.values() if field.need]

    @property
    def column_names(self) -> set[str]:
        return {name for field in self.fields.values() for name in field.names}


def plain_name(header: str) -> str:
    """A header without case, spacing or punctuation.

    >>> plain_name(" lineItem/UnblendedCost") == plain_name("line_item_unblended_cost")
    True
    """
    return re.sub(r"[\W_]", "", header).casefold()
