"""Bills in the history: their stored form, and how they join fresh ones."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from meterbook.engine.azure_pairs import kinds_of
from meterbook.engine.cache import cached
from meterbook.engine.database import Database, literal, read_parquet
from meterbook.engine.history.identities import canonical
from meterbook.engine.history.restating import judge
from meterbook.engine.reductions import cleaned, daily_charges, daily_lines
from meterbook.engine.scan import Export
from meterbook.sources.source import Source


@dataclass
class Settled:
    """Stored and fresh bills of one format, with no day in both. `stored` holds SQL for stored rows."""

    stored: list[str] = field(default_factory=list)
    fresh: list[Export] = field(default_factory=list)
    outdated: list[str] = field(default_factory=list)


def stored_form(db: Database, bill: Export, cost_view: str | None) -> str:
    """A row for each day, resource and kind of charge. `feed` lets a file's accounts be judged complete together."""
    whose = "lower(tags ->> 'pipeline')" if bill.source.name == "costs" else "concat_ws(' ', provider, billing_account)"
    [feed] = db.values(f"SELECT coalesce(min({whose}), '') FROM {bill.sql}")
    days = daily_lines(f"FROM ({bill.lines}) WHERE {bill.kept}")
    return f"""(SELECT *, {literal(feed)} AS feed, {literal(cost_view)}::VARCHAR AS cost_view
        FROM {canonical("charges", f"({cleaned(days, bill.source)})")})"""


def settle(db: Database, source: str, stored: str, fresh: Sequence[Export], stated: Mapping[Path, str]) -> Settled:
    """Azure's actual and amortized costs each restate only their own kind, or a bill that showed neither."""
    kinds, settled = kinds_of(db, fresh, stated), Settled(fresh=list(fresh))
    views = db.values(f"SELECT DISTINCT cost_view FROM {stored} ORDER BY 1")
    is_paired = {"actual", "amortized"} <= set(views)
    for view in views:
        rows = f"(FROM {stored} WHERE cost_view IS NOT DISTINCT FROM {literal(view)})"
        rivals = [
            bill.label
            for bill in fresh
            if view in (None, kinds.get(bill.label)) or not (kinds.get(bill.label) or is_paired)
        ]
        verdict = judge(db, source, rows, [bill.sql for bill in fresh if bill.label in rivals])
        settled.stored.append(f"(FROM {rows} WHERE {verdict.stored})")
        settled.fresh = [_only(db, b, verdict.fresh) if b.label in rivals else b for b in settled.fresh]
        settled.outdated += verdict.outdated
    return settled


def _only(db: Database, bill: Export, condition: str) -> Export:
    if condition == "true":
        return bill
    sql = f"(FROM {bill.sql} WHERE {condition})"
    is_empty = not db.rows(f"FROM {sql} LIMIT 1")
    why_empty = "the history holds a later delivery"
    return replace(bill, sql=sql, kept=f"{bill.kept} AND {condition}", is_empty=is_empty, why_empty=why_empty)


def as_bills(
    db: Database, folder: Path, source: Source, stored: Sequence[str], patterns: Sequence[str]
) -> tuple[list[Export], dict[Path, str]]:
    """A bill for each feed, and the kind of each of Azure's."""
    bills: list[Export] = []
    kinds: dict[Path, str] = {}
    for rows in stored:
        for feed, view in db.rows(f"SELECT DISTINCT feed, cost_view FROM {rows} ORDER BY ALL"):
            own = f"feed = {literal(feed)} AND cost_view IS NOT DISTINCT FROM {literal(view)}"
            lines = f"SELECT * EXCLUDE (feed, cost_view) FROM {rows} WHERE {own}"
            path = folder / ".".join(filter(None, [source.name, view]))
            label = f"{path} ({feed})" if feed else str(path)
            reduced = _cached(db, daily_charges(lines, source, patterns))
            bills.append(Export(path, label, source, reduced, False, lines, delivery=str(path)))
            kinds |= {path: view} if view else {}
    return bills, kinds


def _cached(db: Database, rows: str) -> str:
    """The SQL is a sufficient key, since it names only files that never change."""
    return read_parquet(cached(rows, lambda entry: db.write(rows, entry / "0.parquet")) / "0.parquet")
