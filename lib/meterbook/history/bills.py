"""Bills in the history: their stored form, and how fresh ones meet them."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from meterbook.database import Database, literal, literals, read_parquet, typed_columns
from meterbook.history.index import Index, Part, stored_source
from meterbook.reading.cache import cached, digest
from meterbook.reading.deliveries.delivery import MONTH, REACH, Delivery, Facts, Loss, fresh_deliveries
from meterbook.reading.deliveries.manifests import Origin
from meterbook.reading.deliveries.settling import settle
from meterbook.reading.deliveries.spend import HOURS, names_in
from meterbook.reading.reductions import cleaned, daily_charges, daily_lines
from meterbook.reading.scan import Export
from meterbook.sources.source import Source

ARRIVAL = f"coalesce(delivery, concat({MONTH}, ' ', feed))"
# Small bills of flat fees can agree in every sum, and differ only in a detail such as the region.
FEW_LINES = 50_000


def stored_form(delivery: Delivery) -> str:
    """SQL for what counts of a fresh delivery, as a row for each day, resource and kind of charge."""
    lines = f"FROM ({delivery.lines()}) WHERE {delivery.kept}"
    days = daily_lines(lines, also=[f"bit_or({HOURS}) AS hours"], apart=["variant"])
    return f"""SELECT {typed_columns("charges")}, NULL::VARCHAR AS feed, hours,
        {literal(delivery.id)} AS delivery, {literal(delivery.kind)}::VARCHAR AS cost_view
        FROM ({cleaned(days, delivery.source)})"""


def delivery_of_row(source: Source) -> str:
    """SQL for a stored row's delivery. Version 1 did not record any, and let each account be replaced on its own."""
    return f"coalesce(delivery, concat({MONTH}, ' ', cost_view, ' ', {names_in(source)['account']}))"


def settle_with_history(db: Database, index: Index, fresh: Sequence[Delivery], force: bool = False) -> list[Delivery]:
    """Settles fresh deliveries with each other and with the stored ones of their months, which it gives back."""
    unseen = []
    for delivery in fresh:
        delivery.id = _fingerprint(db, delivery)
        if not force and _was_collected(index, delivery):
            delivery.losses.append(Loss("the history", is_repeat=True))
        else:
            unseen.append(delivery)
    months = {(delivery.facts.source, delivery.facts.month) for delivery in unseen}
    stored = [
        delivery
        for part in index.parts
        if part.table == "charges" and (part.source, part.month) in months
        for delivery in _deliveries_in(db, index, part, stored_source(index, part.series))
    ]
    settle(db, unseen, stored, force)
    return stored


def ids_of(db: Database, delivery: Delivery) -> list[str]:
    """The ids to remember a collected delivery by. Parts that the user grouped may come again without `parts`."""
    parts = []
    if len(delivery.bills) > 1 and not (delivery.facts.series or delivery.version or delivery.runs_in):
        parts = fresh_deliveries(db, [replace(bill, origin=Origin(kind=delivery.kind)) for bill in delivery.bills])
    return [str(delivery.id), *(_fingerprint(db, part) for part in parts if part.facts.month == delivery.facts.month)]


def _fingerprint(db: Database, delivery: Delivery) -> str:
    """An id that every copy of a delivery shares, whatever its name, and whichever rules split its reduction."""
    names = "day, billing_account, account, service, sku, category, invoice_id, invoice_state, tags"
    [content] = db.values(f"""SELECT sum(md5_number_lower(cell)) FROM (
        SELECT concat_ws('|', {names}, sum(billed), sum(effective), sum(line_count), min(line_sample)) AS cell
        FROM {delivery.summed} GROUP BY {names})""")
    details = []
    if delivery.line_count < FEW_LINES:
        details = db.values(f"SELECT DISTINCT variant FROM ({delivery.lines()}) ORDER BY 1")
    return digest(delivery.facts.source, delivery.facts.month, delivery.kind, delivery.version, content, details)


def _was_collected(index: Index, delivery: Delivery) -> bool:
    """Whether the history has seen it. A version that was replaced must not come back because it still lies in the
    folder. But a warehouse's answer is current, even where it is what an earlier one was."""
    facts = delivery.facts
    if facts.series and not delivery.version:
        answers = [id for id, known in index.deliveries if (known.series, known.month) == (facts.series, facts.month)]
        return answers[-1:] == [delivery.id]
    return any(id == delivery.id for id, _ in index.deliveries)


def _deliveries_in(db: Database, index: Index, part: Part, source: Source) -> list[Delivery]:
    rows, whose, recorded = index.rows([part]), delivery_of_row(source), dict(index.deliveries)
    found = []
    for id, kind, first, last in db.rows(f"SELECT {whose}, cost_view, {REACH} FROM {rows} GROUP BY ALL ORDER BY ALL"):
        facts = recorded.get(id) or Facts(source.name, part.month, f"the {part.month} bill", first, last)
        lines = f"FROM {rows} WHERE {whose} = {literal(id)}"
        found.append(
            Delivery(
                replace(facts, label=f"{facts.label} in the history"),
                source=source,
                kind=kind,
                summed=f"({daily_charges(lines, source)})",
                lines=partial(str, lines),
                id=id,
            )
        )
    return found


def rows_kept(index: Index, parts: Sequence[Part], source: Source, stored: Sequence[Delivery]) -> str:
    """SQL for the parts' rows, without those that the stored deliveries have lost."""
    losing = [delivery for delivery in stored if delivery.losses and delivery.facts.source == source.name]
    if not losing:
        return index.rows(parts)
    cases = " ".join(f"WHEN {literal(delivery.id)} THEN {delivery.kept}" for delivery in losing)
    return f"(FROM {index.rows(parts)} WHERE CASE {delivery_of_row(source)} {cases} ELSE true END)"


def as_bills(db: Database, folder: Path, source: Source, rows: str, patterns: Sequence[str]) -> list[Export]:
    """Stored rows as bills. No bill holds two deliveries of one month, since what each delivery reaches says whether
    the month is complete."""
    lines = f"SELECT *, {ARRIVAL} AS arrival FROM {rows}"
    days = daily_charges(lines, source, patterns, apart=["arrival", "cost_view"])
    # The SQL is a sufficient key, since it names only files that never change.
    reduced = read_parquet(cached(days, lambda entry: db.write(days, entry / "0.parquet")) / "0.parquet")
    arrivals = db.rows(f"""SELECT cost_view, number, list(arrival ORDER BY arrival)
        FROM (SELECT *, row_number() OVER (PARTITION BY cost_view, invoice_month ORDER BY arrival) AS number
              FROM (SELECT DISTINCT cost_view, invoice_month, arrival FROM {reduced}))
        GROUP BY ALL ORDER BY ALL""")
    bills = []
    for kind, number, own in arrivals:
        file = str(folder / ".".join(filter(None, [source.name, kind])))
        is_own = f"arrival IN ({literals(own)}) AND cost_view IS NOT DISTINCT FROM {literal(kind)}"
        bill = Export(
            file,
            label=f"{file} ({number})" if number > 1 else file,
            source=source,
            sql=f"(SELECT * EXCLUDE (arrival, cost_view) FROM {reduced} WHERE {is_own})",
            origin=Origin(kind=kind),
            lines=f"SELECT {typed_columns('charges')} FROM ({lines}) WHERE {is_own}",
        )
        bills.append(bill)
    return bills
