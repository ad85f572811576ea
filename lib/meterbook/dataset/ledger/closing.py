"""What a period's bills show of whether their vendors have closed it, and of whether they are the whole invoice."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from meterbook.database import Database
from meterbook.dataset.usage.resale import CLOUD
from meterbook.model.periods import Period
from meterbook.reading.scan import Export, union

# Every vendor has sent its invoice by then, so an export that still has no id never gets one.
INVOICED_WITHIN_DAYS = 20


@dataclass(frozen=True)
class Closing:
    """The providers that have not closed the period, and those whose exports do not say. One may have no name."""

    open: list[str] = field(default_factory=list)
    unknown: list[str] = field(default_factory=list)
    has_vendors_bill: bool = False
    has_plain_costs: bool = False
    lacks_azure_tax: bool = False

    @property
    def is_whole_invoice(self) -> bool:
        return self.has_vendors_bill and not (self.unknown or self.has_plain_costs or self.lacks_azure_tax)


def closing(db: Database, bills: Sequence[Export], period: Period) -> Closing:
    """The state of the invoices of every month that the period touches."""
    in_period = f"invoice_month BETWEEN '{period.first_day.replace(day=1)}' AND '{period.last_day}'"
    plain = [bill for bill in bills if bill.source.name == "costs"]
    has_plain_costs = bool(plain) and db.any(f"FROM {union(plain)} WHERE {in_period}")
    if not (vendors := [bill for bill in bills if bill.source.table == "charges" and bill.source.name != "costs"]):
        return Closing(has_plain_costs=has_plain_costs)
    # A purchase is invoiced at once, so only usage shows the state of a month. AWS fills in every line's id when it
    # closes; elsewhere some lines are on no invoice.
    states = db.rows(f"""
        WITH lines AS (
            SELECT provider, billing_account, account, seller, invoice_month, invoice_state,
                coalesce(lower(category), 'usage') AS kind, sum(abs(billed)) AS amount, max(day) AS last
            FROM {union(vendors)} GROUP BY ALL),
        payers AS (
            SELECT *, max(last) OVER payer > last_day(invoice_month) + {INVOICED_WITHIN_DAYS}
                AND NOT bool_or(invoice_state IS NOT DISTINCT FROM 'closed') OVER payer AS has_no_ids
            FROM lines WINDOW payer AS (PARTITION BY provider, billing_account)),
        accounts AS (
            SELECT provider, min(seller) AS seller, bool_or(has_no_ids) AS has_no_ids, bool_or(kind = 'tax') AS has_tax,
                coalesce(sum(amount) FILTER (kind = 'usage' AND invoice_state = 'open'), 0) AS open,
                coalesce(sum(amount) FILTER (kind = 'usage' AND invoice_state = 'closed'), 0) AS closed,
                bool_or(invoice_state IS NULL) OR bool_and(invoice_state = 'open') AND sum(amount) > 0 AS is_unsaid
            FROM payers WHERE {in_period} GROUP BY provider, billing_account, account, invoice_month)
        SELECT coalesce(provider, seller, ''),
            bool_or(CASE WHEN {CLOUD} = 'aws' THEN open > 0 ELSE open > closed AND NOT has_no_ids END),
            bool_or(is_unsaid), bool_or(has_tax) FILTER ({CLOUD} = 'azure')
        FROM accounts GROUP BY 1 ORDER BY 1""")
    azure_taxes = [has_tax for *_, has_tax in states if has_tax is not None]
    return Closing(
        open=[name for name, is_open, *_ in states if is_open],
        unknown=[name for name, is_open, is_unsaid, _ in states if is_unsaid and not is_open],
        has_vendors_bill=bool(states),
        has_plain_costs=has_plain_costs,
        lacks_azure_tax=bool(azure_taxes) and not any(azure_taxes),
    )
