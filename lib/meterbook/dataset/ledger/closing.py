"""What a month's bills show of whether their vendors have closed it, and of whether they are the whole invoice."""

from collections.abc import Sequence
from dataclasses import dataclass

from meterbook.database import Database
from meterbook.dataset.usage.resale import CLOUD
from meterbook.model.periods import Month
from meterbook.reading.scan import Export, union

# Every vendor has sent its invoice by then, so an export that still has no id never gets one.
INVOICED_WITHIN_DAYS = 20


@dataclass(frozen=True)
class Closing:
    """The providers that have not closed the month, and those whose exports do not say. One may have no name."""

    open: list[str]
    unknown: list[str]
    has_vendors_bill: bool
    has_plain_costs: bool
    lacks_azure_tax: bool


def closing(db: Database, bills: Sequence[Export], month: Month) -> Closing:
    in_month = f"invoice_month = '{month.first_day}'"
    plain = [bill for bill in bills if bill.source.name == "costs"]
    has_plain_costs = bool(plain and db.rows(f"FROM {union(plain)} WHERE {in_month} LIMIT 1"))
    if not (vendors := [bill for bill in bills if bill.source.table == "charges" and bill.source.name != "costs"]):
        return Closing([], [], False, has_plain_costs, False)
    # A purchase is invoiced at once, so only usage shows the state of the month. AWS fills in every line's id when it
    # closes; elsewhere some lines are on no invoice.
    states = db.rows(f"""
        WITH lines AS (
            SELECT *, CASE WHEN coalesce(lower(category), 'usage') = 'usage' THEN abs(billed) ELSE 0 END AS amount,
                max(day) OVER payer > DATE '{month.last_day}' + {INVOICED_WITHIN_DAYS}
                    AND NOT bool_or(invoice_state IS NOT DISTINCT FROM 'closed') OVER payer AS has_no_ids
            FROM {union(vendors)} WINDOW payer AS (PARTITION BY provider, billing_account)),
        accounts AS (
            SELECT provider, min(seller) AS seller, bool_or(has_no_ids) AS has_no_ids,
                coalesce(sum(amount) FILTER (invoice_state = 'open'), 0) AS open,
                coalesce(sum(amount) FILTER (invoice_state = 'closed'), 0) AS closed,
                bool_or(invoice_state IS NULL) OR bool_and(invoice_state = 'open') AND sum(abs(billed)) > 0 AS is_unsaid
            FROM lines WHERE {in_month} GROUP BY provider, billing_account, account)
        SELECT coalesce(provider, seller, ''),
            bool_or(CASE WHEN {CLOUD} = 'aws' THEN open > 0 ELSE open > closed AND NOT has_no_ids END),
            bool_or(is_unsaid)
        FROM accounts GROUP BY 1 ORDER BY 1""")
    untaxed = f"""FROM {union(vendors)} WHERE {in_month} AND {CLOUD} = 'azure'"""
    has_azure_tax = db.values(f"SELECT bool_or(lower(category) IS NOT DISTINCT FROM 'tax') {untaxed}")[0]
    return Closing(
        open=[name for name, is_open, _ in states if is_open],
        unknown=[name for name, is_open, is_unsaid in states if is_unsaid and not is_open],
        has_vendors_bill=bool(states),
        has_plain_costs=has_plain_costs,
        lacks_azure_tax=has_azure_tax is False,
    )
