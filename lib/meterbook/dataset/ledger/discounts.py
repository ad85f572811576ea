"""A discount that AWS reports both in its lines' columns and in rows of its own, counted once."""

from collections.abc import Sequence
from dataclasses import replace

from meterbook.database import Database, literals
from meterbook.dataset.amounts import AMOUNTS
from meterbook.reading.scan import Export, union

KIND_OF_ROW = "concat_ws(' ', billing_account, invoice_month, account, discounting)"


def discounted_once(db: Database, bills: Sequence[Export]) -> list[Export]:
    """The bills without the repeats. Those may lie in another file than the lines, so no mapping can find them."""
    reports = [bill for bill in bills if bill.source.name == "aws"]
    repeats = db.values(_repeats(union(reports))) if reports else []
    if not repeats:
        return list(bills)
    counts = f"({KIND_OF_ROW} NOT IN ({literals(repeats)}))"
    amounts = ", ".join(f"CASE WHEN {counts} THEN {name} ELSE 0 END AS {name}" for name in AMOUNTS)
    return [
        replace(bill, sql=f"(SELECT * REPLACE ({amounts}) FROM {bill.sql})", kept=f"{bill.kept} AND {counts}")
        if bill in reports
        else bill
        for bill in bills
    ]


def _repeats(lines: str) -> str:
    """SQL for the kinds of row that repeat their account's lines, or their payer's where the account has no usage.

    A row with a net cost of its own repeats nothing if it exceeds all the discounted lines.
    """
    return f"""
        WITH kinds AS (
            SELECT *, {KIND_OF_ROW} AS kind, concat(billing_account, ' ', invoice_month) AS invoice
            FROM (SELECT billing_account, invoice_month, account, discounting, sum(billed) AS billed FROM {lines}
                  WHERE discounting IS NOT NULL OR billed > 0 AND lower(category) = 'usage' GROUP BY ALL)),
        pairs AS (
            SELECT own.kind, own.discounting, own.billed, line.billed AS line_cost,
                line.account IS NOT DISTINCT FROM own.account AS is_same_account,
                line.discounting = 'net' OR line.discounting || ' row' = own.discounting AS is_discounted
            FROM kinds own JOIN kinds line USING (invoice)
            WHERE own.discounting LIKE '%row' AND own.billed <> 0 AND coalesce(line.discounting, '') NOT LIKE '%row'
            QUALIFY is_same_account = bool_or(is_same_account) OVER (PARTITION BY own.kind))
        SELECT kind FROM pairs WHERE is_discounted GROUP BY kind, discounting, billed
        HAVING discounting <> 'net row' OR abs(billed) <= abs(sum(line_cost))"""
