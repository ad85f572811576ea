"""A discount that AWS reports both in its lines' columns and in rows of its own, counted once."""

from collections.abc import Sequence
from dataclasses import replace

from meterbook.database import Database, literals
from meterbook.reading.scan import Export, union

PAYERS_MONTH = "concat(billing_account, ' ', invoice_month)"


def discounted_once(db: Database, bills: Sequence[Export]) -> list[Export]:
    """The rows may lie in another file than the lines, so no mapping of one row can decide this."""
    reports = [bill for bill in bills if bill.source.name == "aws"]
    both = "bool_or(discounting = 'net') AND bool_or(discounting = 'row' AND billed <> 0)"
    months = db.values(f"SELECT {PAYERS_MONTH} FROM {union(reports)} GROUP BY 1 HAVING {both}") if reports else []
    if not months:
        return list(bills)
    counts = f"(discounting IS DISTINCT FROM 'row' OR {PAYERS_MONTH} NOT IN ({literals(months)}))"
    amounts = ", ".join(f"CASE WHEN {counts} THEN {name} ELSE 0 END AS {name}" for name in ("billed", "effective"))
    return [
        replace(bill, sql=f"(SELECT * REPLACE ({amounts}) FROM {bill.sql})", kept=f"{bill.kept} AND {counts}")
        if bill in reports
        else bill
        for bill in bills
    ]
