"""Making a series hold given rows, by rewriting only the months that differ."""

from dataclasses import dataclass

from meterbook.history.index import Part, Series
from meterbook.history.store import Store
from meterbook.history.summaries import SUMMARIES
from meterbook.model.tables import TIME_COLUMNS
from meterbook.reading.deliveries.delivery import MONTH

TIMES = TIME_COLUMNS | {summary.table: summary.time for summary in SUMMARIES.values()}


@dataclass(frozen=True)
class Change:
    """Rows that came into one month of a series, rows that left it, and rows that it now has."""

    series: Series
    month: str
    added: int
    removed: int
    rows: int


def month_of(table: str) -> str:
    return MONTH if table == "charges" else f"coalesce(strftime({TIMES[table]}, '%Y-%m'), 'undated')"


def revise(store: Store, series: Series, before: list[Part], rows: str) -> list[Change]:
    """`rows` take the place of the parts in `before`. They are read several times, so they should be a table's."""
    db, changes, part_month = store.db, [], month_of(series.table)
    counts = dict(db.rows(f"SELECT {part_month}, count(*) FROM {rows} GROUP BY 1"))
    held = {part.month: part for part in before}
    for month in sorted(counts.keys() | held.keys()):
        new = f"FROM {rows} WHERE {part_month} = '{month}'"
        count = added = counts.get(month, 0)
        removed = 0
        if part := held.get(month):
            columns = ", ".join(f'"{name}"' for name in db.values(f"DESCRIBE {new}"))
            old = f"SELECT {columns} FROM ({new} AND false UNION ALL BY NAME FROM {store.index.rows([part])})"
            hashes = [f"SELECT hash({columns}) FROM ({side})" for side in (new, old)]
            [added] = db.values(f"SELECT count(*) FROM ({' EXCEPT ALL '.join(hashes)})")
            removed = part.rows - (count - added)
            if not added and not removed:
                continue
            store.index.parts.remove(part)
        if count:
            store.write(series, month, new, count)
        changes.append(Change(series, month, added, removed, count))
    return changes
