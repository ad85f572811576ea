"""What the description of a table states."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from meterbook.model.money import SQL_DECIMAL

SQL_TYPES = {
    "text": "VARCHAR",
    "time": "TIMESTAMP",
    "day": "DATE",
    "number": "DOUBLE",
    "whole": "BIGINT",
    "exact": SQL_DECIMAL,
    "flag": "BOOLEAN",
}
# As `Identity.apart`, it says that no two rows of one file repeat each other.
EVERY_LINE = "_line"


@dataclass(frozen=True)
class Identity:
    """How one table's rows are told apart. All but `remedy` is SQL, and helper columns begin with `_`.

    Rows with one `key` are one record, taken from the file that is furthest by `progress`, else the later one.
    Within a file, rows that differ in `apart` are parts of the record, and all count.
    Different `amounts` are refused, unless `has_grown` holds for the rows `kept` and `other`.
    `prepare` adds helper columns to `{rows}`. A table of millions has a `bulk_key`, without which no rows are one.
    """

    key: str
    progress: tuple[str, ...] = ()
    apart: str = "0"
    amounts: tuple[str, ...] = ()
    has_grown: str = "false"
    prepare: str = "FROM {rows}"
    bulk_key: str | None = None
    title: str = "''"
    remedy: str = ""


@dataclass(frozen=True)
class WallClock:
    """How a row is known again after its local times were read in another zone.

    All is SQL: what the row is about, and what else it shares with its repeat.
    """

    subject: str
    time: str
    ends: str = "NULL::TIMESTAMP"
    label: str = "''"


@dataclass(frozen=True)
class TableSpec:
    """A table's columns with their SQL types, and SQL for the `time` that dates a row.

    Bills have no `identity`, since they are compared as whole deliveries. A history keeps the `stored_columns` too.
    It keeps a table that `is_detail` for some weeks only, and after that the tables `sums` and `ids`, if any.
    """

    columns: Mapping[str, str]
    time: str
    identity: Identity | None = None
    wall_clock: WallClock | None = None
    stored_columns: Mapping[str, str] = field(default_factory=dict)
    is_detail: bool = False
    sums: str | None = None
    ids: str | None = None

    def columns_of(self, sql_type: str) -> list[str]:
        return [name for name, own in self.columns.items() if own == sql_type]


def typed(**names: str) -> dict[str, str]:
    """Columns with their SQL types, from the names of each kind.

    >>> typed(text="rule team", time="fired_at")
    {'rule': 'VARCHAR', 'team': 'VARCHAR', 'fired_at': 'TIMESTAMP'}
    """
    return {name: SQL_TYPES[kind] for kind, listed in names.items() for name in listed.split()}


def fullness(columns: Iterable[str]) -> str:
    """SQL for how many of the columns are known."""
    return " + ".join(f'("{column}" IS NOT NULL)::INT' for column in columns)
