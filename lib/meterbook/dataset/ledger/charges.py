"""All bills as one `charges` view, in one currency, with no spend counted twice."""

from collections.abc import Sequence

from meterbook.database import Database
from meterbook.dataset.ledger.currencies import conversion_for
from meterbook.dataset.ledger.tags import Tags
from meterbook.inputs.exports import Inputs
from meterbook.model.parameters import Parameters
from meterbook.reading.deliveries.azure_pairs import pair
from meterbook.reading.deliveries.delivery import line_items
from meterbook.reading.deliveries.feeds import account_columns, delivery_column, find_feeds
from meterbook.reading.deliveries.other_formats import refuse_other_formats
from meterbook.reading.reductions import LABELS, cleaned, matches
from meterbook.reading.scan import Export


class Charges:
    def __init__(self, db: Database, bills: Sequence[Export], inputs: Inputs, parameters: Parameters) -> None:
        self.db, self.parameters = db, parameters
        refuse_other_formats(db, bills)
        self.azure = azure = pair(db, bills)
        self.conversion = conversion_for(db, bills, parameters)
        amounts = ", ".join(f"{self.conversion.of(amount)} AS {amount}" for amount in ("billed", "effective"))
        parts = [
            f"""SELECT * REPLACE ({amounts}), {delivery_column(bill, bill.delivery)} AS delivery,
                {account_columns(bill)}, {azure.billed_only.get(bill.label, "false")} AS is_billed_only
                FROM {bill.sql}"""
            for bill in azure.bills
        ]
        rows = f"({' UNION ALL BY NAME '.join(parts)})"
        feeds = find_feeds(db, rows)
        db.run(f"CREATE VIEW charges AS SELECT *, {feeds.of_row} AS feed FROM {rows}")
        self.coverage = feeds.coverage
        self.tags = Tags(db, "charges", parameters.spellings.keys)

    def resources(self, rows: str, period: str) -> str:
        """SQL for effective cost by resource, from the line items on which `rows` holds.

        Days with the same value of `period` are summed, and `day` is the first of them.
        """
        parts = []
        for bill in self.azure.bills:
            billed_only = self.azure.billed_only.get(bill.label, "false")
            grouped = f"""
                SELECT min(day) AS day, resource, {", ".join(LABELS)}, tags, sum(effective) AS effective
                FROM ({self._lines(bill)}) WHERE {rows} AND NOT {billed_only} GROUP BY {period}, resource,
                    {", ".join(LABELS)}, tags"""
            parts.append(cleaned(grouped, bill.source))
        named = " UNION ALL ".join(f"SELECT *, lower(trim(resource)) AS name FROM ({part})" for part in parts)
        return f"""(SELECT * EXCLUDE (name) REPLACE ({self.conversion.of("effective")} AS effective,
            nullif(trim(resource), '') AS resource), {matches(self.parameters.resource_patterns)} AS matches
                FROM ({named}))"""

    def _lines(self, bill: Export) -> str:
        if not self.db.rows(f"FROM {bill.sql} WHERE resource_sample IS NOT NULL LIMIT 1"):
            return f"SELECT *, NULL::VARCHAR AS resource FROM {bill.sql}"
        return f"""SELECT * REPLACE (date_trunc('month', coalesce(invoice_month, starts))::DATE AS invoice_month),
            starts::DATE AS day FROM ({line_items(self.db, bill)}) WHERE {bill.kept}"""
