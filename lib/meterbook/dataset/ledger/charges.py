"""All bills as one view, in one currency, with no spend counted twice."""

from collections.abc import Sequence
from dataclasses import dataclass

from meterbook.database import Database, Table, typed_columns
from meterbook.dataset.ledger.currencies import Conversion, conversion_for
from meterbook.dataset.ledger.tags import Tags, find_tags
from meterbook.dataset.usage.pricing import Priced
from meterbook.model.coverage import Coverage
from meterbook.model.parameters import Parameters
from meterbook.reading.deliveries.azure_pairs import Paired, pair
from meterbook.reading.deliveries.delivery import line_items, with_line_items
from meterbook.reading.deliveries.feeds import account_columns, delivery_column, find_feeds
from meterbook.reading.deliveries.other_formats import refuse_other_formats
from meterbook.reading.reductions import LABELS, cleaned, matches, resource_lines
from meterbook.reading.scan import Export


@dataclass(frozen=True)
class Charges:
    """The bills' daily `rows`, each with its `feed`, and what was learnt in putting them together."""

    db: Database
    rows: Table
    azure: Paired
    conversion: Conversion
    coverage: Coverage
    tags: Tags
    patterns: Sequence[str]

    def resource_lines(self) -> str:
        """SQL for the `resource_lines` of every bill that names any resource."""
        named = set(self.db.values(f"SELECT DISTINCT bill FROM {self.rows} WHERE resource_sample IS NOT NULL"))
        bills = {n: with_line_items(self.db, bill) for n, bill in enumerate(self.azure.bills) if n in named}
        lines = {n: bill.resources or resource_lines(str(bill.lines), self.patterns) for n, bill in bills.items()}
        parts = [f"SELECT * REPLACE ({_own_key(number)}) FROM ({sql})" for number, sql in lines.items()]
        nothing = resource_lines(f"SELECT {typed_columns('charges', present=())} WHERE false", ())
        return " UNION ALL ".join(parts) or nothing

    def resources(self, rows: str, apart: str, patterns: Sequence[str]) -> str:
        """SQL for effective cost by resource, from the line items on which `rows` holds.

        Days with the same value of `apart` are summed, and `day` is the first of them.
        """
        parts = []
        for bill in self.azure.bills:
            billed_only = self.azure.billed_only.get(bill.label, "false")
            grouped = f"""
                SELECT min(day) AS day, resource, {", ".join(LABELS)}, tags, sum(effective) AS effective
                FROM ({self._lines(bill)}) WHERE {rows} AND NOT {billed_only} GROUP BY {apart}, resource,
                    {", ".join(LABELS)}, tags"""
            parts.append(cleaned(grouped, bill.source))
        named = " UNION ALL ".join(f"SELECT *, lower(trim(resource)) AS name FROM ({part})" for part in parts)
        return f"""(SELECT * EXCLUDE (name) REPLACE ({self.conversion.of("effective")} AS effective,
            nullif(trim(resource), '') AS resource), {matches(patterns)} AS matches
                FROM ({named}))"""

    def _lines(self, bill: Export) -> str:
        if not self.db.any(f"FROM {bill.sql} WHERE resource_sample IS NOT NULL"):
            return f"SELECT *, NULL::VARCHAR AS resource FROM {bill.sql}"
        return f"""SELECT * REPLACE (date_trunc('month', coalesce(invoice_month, starts))::DATE AS invoice_month),
            starts::DATE AS day FROM ({line_items(self.db, bill)}) WHERE {bill.kept}"""


def combine_bills(db: Database, bills: Sequence[Export], priced: Priced, parameters: Parameters) -> Charges:
    refuse_other_formats(db, bills)
    azure = pair(db, bills)
    conversion = conversion_for(db, bills, parameters)
    amounts = ", ".join(f"{conversion.of(amount)} AS {amount}" for amount in ("billed", "effective"))
    parts = " UNION ALL BY NAME ".join(
        f"""SELECT * REPLACE ({amounts}, {_own_key(number)}), {number} AS bill,
            {delivery_column(bill, bill.delivery)} AS delivery,
            {account_columns(bill)}, {azure.billed_only.get(bill.label, "false")} AS is_billed_only FROM {bill.sql}"""
        for number, bill in enumerate(azure.bills)
    )
    feeds = find_feeds(db, f"({parts})")
    rows = db.view("charges", f"SELECT *, {feeds.of_row} AS feed FROM ({parts})")
    tags = find_tags(db, rows, parameters.spellings.keys)
    return Charges(db, rows, azure, conversion, priced.covering(feeds.coverage), tags, parameters.resource_patterns)


def _own_key(bill_number: int) -> str:
    """SQL for a `line_key` that no other bill has. Two parts of a delivery hold lines with the same labels."""
    return f"xor(line_key, {bill_number}::UBIGINT) AS line_key"
