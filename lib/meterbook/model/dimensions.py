"""What costs can be grouped by and filtered on."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field, PlainSerializer

from meterbook.model.errors import suggest
from meterbook.model.group import Group, as_list
from meterbook.model.tables import DIMENSIONS

TAG = "tag:"
ORGANISATION = ("department", "cost_center")
NAMED = (*DIMENSIONS, "sku", "resource", "category", "pipeline", "team", *ORGANISATION)
TIME_UNITS = ("day", "week", "month")
MAX_LEVELS, MAX_PATTERNS = 8, 1000

Filter = Mapping[str, Sequence[str | None]]
"""Patterns by dimension. One that starts with ! excludes, and None stands for no value."""


class TeamFacts(Group):
    department: str | None = Field(None, description="The department that it belongs to.")
    cost_center: str | None = Field(None, description="Its cost centre.")


def _known(name: str, others: Sequence[str] = ()) -> str:
    if name.lower().startswith(TAG) and (key := name[len(TAG) :].strip()):
        return TAG + key
    plain = name.lower().replace("-", "_").replace(" ", "_").replace("centre", "center")
    if plain in TIME_UNITS and plain not in others:
        raise ValueError("choose the days with period, and not with a filter")
    if plain not in (*NAMED, *others):
        raise ValueError(f"there is no such dimension. {suggest(name, [*NAMED, *others, 'tag:KEY'])}")
    return plain


def _levels(value: Any) -> Any:
    return value.split(",") if isinstance(value, str) else as_list(value)


def _grouping(names: list[str]) -> list[str]:
    if len(set(names) & set(TIME_UNITS)) > 1:
        raise ValueError("group by only one of day, week and month")
    return list(dict.fromkeys(names))


def _patterns(value: Any) -> Any:
    return [pattern if pattern != "" else None for pattern in as_list(list(value) if isinstance(value, set) else value)]


Dimension = Annotated[str, AfterValidator(_known)]
Grouping = Annotated[
    list[Annotated[str, AfterValidator(lambda name: _known(name, TIME_UNITS))]],
    Field(max_length=MAX_LEVELS),
    BeforeValidator(_levels, json_schema_input_type=str | list[str]),
    AfterValidator(_grouping),
    # A notebook and summary.json get one level as it is written: as text.
    PlainSerializer(lambda names: names[0] if len(names) == 1 else names),
]
Patterns = Annotated[
    list[str | None],
    Field(min_length=1, max_length=MAX_PATTERNS),
    BeforeValidator(_patterns, json_schema_input_type=str | int | list[str | int | None] | None),
]
