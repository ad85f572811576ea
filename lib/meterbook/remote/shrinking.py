"""An export query, wrapped so that the warehouse sends as little as the reports allow.

The wrapper is DuckDB's SQL, which SQLGlot translates. Its result has the format's own columns, so the format's
one mapping reads it.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from meterbook.database import identifier
from meterbook.model.money import SQL_DECIMAL
from meterbook.reading.reductions import day_keys
from meterbook.sources.export_queries import Selected, View

TEXT_KEY = "meterbook_text"
COSTS = ("billed", "cost", "credit_total")


@dataclass(frozen=True)
class Shrunk:
    """A wrapped export query. `once` names the columns that come on only one of the rows that share `keys`."""

    sql: str
    names: list[str]
    keys: Sequence[str] = ()
    once: Sequence[str] = ()

    def restored(self, rows: str) -> str:
        """DuckDB's SQL for the rows that came, with those columns on all of them again."""
        keys = ", ".join(self.keys)
        carried = f"SELECT {keys}, {', '.join(f'any_value({c}) AS {c}' for c in self.once)} FROM {rows} GROUP BY ALL"
        same = " AND ".join(f"line.{key} IS NOT DISTINCT FROM carried.{key}" for key in self.keys)
        filled = ", ".join(f"carried.{column} AS {column}" for column in self.once)
        return f"SELECT line.* REPLACE ({filled}) FROM {rows} line JOIN ({carried}) carried ON {same}"


def shrink(view: View, columns: Sequence[Selected], export: str) -> Shrunk:
    name_of = {column.field: column.name for column in columns if column.field}
    outer = {column.name: f"line.{_name(column.name)}" for column in columns}
    keys: list[str] = []
    once: list[str] = []
    groups: list[str] = []
    if view.source.table == "charges":
        outer, groups = _by_day(view, columns, outer, name_of)
    elif view.source.table == "queries":
        keys, once = [TEXT_KEY], [name_of["text"]]
        outer[TEXT_KEY] = f"md5({outer[name_of['text']]})"
    elif view.source.table == "slot_usage":
        keys, once = [name_of["project"], name_of["job"]], [name_of[f] for f in ("account", "tag", "created_at")]
    else:
        return Shrunk(export, list(outer))
    for name in once:
        place = f"row_number() OVER (PARTITION BY {', '.join(outer[key] for key in keys)} ORDER BY {outer[name]})"
        outer[name] = f"CASE WHEN {place} = 1 THEN {outer[name]} END"
    selected = ", ".join(f"{sql} AS {_name(name)}" for name, sql in outer.items())
    wrapper = f"SELECT {selected} FROM export AS line"
    if groups:
        wrapper += f" GROUP BY {', '.join(groups)}"
    return Shrunk(_around(export, wrapper, view.dialect.name), list(outer), keys, once)


def _by_day(
    view: View, columns: Sequence[Selected], cells: Mapping[str, str], name_of: Mapping[str, str]
) -> tuple[dict[str, str], list[str]]:
    """A bill's columns and groups by day. Its mapping is linear among rows with the same labels and blanks."""
    starts, ends = name_of["starts"], name_of.get("ends")
    outer, groups = {}, day_keys(cells[starts], cells[ends or starts])
    # Negative lines stay apart, as they do when a file is read.
    costs = [f"coalesce(CAST({cells[name_of[field]]} AS {SQL_DECIMAL}), 0)" for field in COSTS if field in name_of]
    groups.append(f"{' + '.join(costs)} < 0")
    for column in columns:
        cell = cells[column.name]
        if column.name in (starts, ends):
            outer[column.name] = f"{'min' if column.name == starts else 'max'}({cell})"
        elif column.field and view.source.fields[column.field].kind == "number":
            outer[column.name] = f"sum(CAST({cell} AS {SQL_DECIMAL}))"
            groups.append(f"{cell} IS NULL")
        else:
            outer[column.name] = cell
            groups.append(cell)
    return outer, groups


def _name(name: str) -> str:
    """A column's name, in quotes only if it must be, since they make Snowflake mind the case."""
    return name if name.isascii() and name.isidentifier() else identifier(name)


def _around(export: str, wrapper: str, dialect: str) -> str:
    """The wrapper in the dialect, around the export query as it was written, with that one's comment first."""
    import sqlglot

    comment, _, query = export.partition("SELECT\n")
    translated = sqlglot.transpile(wrapper, "duckdb", dialect)[0]
    return comment + translated.replace("FROM export AS line", f"FROM (SELECT\n{query}\n) AS line")
