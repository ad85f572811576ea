"""Making a series hold given rows, by rewriting only the months that differ."""

from dataclasses import dataclass

from meterbook.database import Table, identifier
from meterbook.history.index import Part, Series
from meterbook.history.store import Store
from meterbook.model.tables import STORED_TABLES
from meterbook.reading.deliveries.delivery import MONTH


@dataclass(frozen=True)
class Change:
    """Rows that came into one month of a series, rows that left it, and rows that it now has."""

    series: Series
    month: str
    added: int
    removed: int
    rows: int


def month_of(table: str) -> str:
    return MONTH if table == "charges" else f"coalesce(strftime({STORED_TABLES[table].time}, '%Y-%m'), 'undated')"


def revise(store: Store, series: Series, before: list[Part], rows: Table) -> list[Change]:
    """Puts `rows` in the place of the parts in `before`."""
    db, changes, part_month = store.db, [], month_of(series.table)
    counts = dict(db.rows(f"SELECT {part_month}, count(*) FROM {rows} GROUP BY 1"))
    held = {part.month: part for part in before}
    for month in sorted(counts.keys() | held.keys()):
        new = f"FROM {rows} WHERE {part_month} = '{month}'"
        count = added = counts.get(month, 0)
        removed = 0
        if part := held.get(month):
            columns = ", ".join(map(identifier, db.values(f"DESCRIBE {new}")))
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
