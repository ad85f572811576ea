"""The ledger's lines that the bridges are made of."""

import pandas as pd

from meterbook.dataset.dataset import Dataset
from meterbook.dataset.ledger.ledger import Ledger, within
from meterbook.model.scope import Scope


def items(ledger: Ledger, scope: Scope) -> pd.DataFrame:
    """Each SKU of each pipeline, with its cost and quantity in both periods."""
    is_usage = "category = 'usage' AND NOT is_spread AS is_usage"
    return ledger.movement(["provider", "service", "sku", "unit", "pipeline", is_usage], scope)


def invoice_lines(data: Dataset, ledger: Ledger) -> pd.DataFrame:
    """What was used or invoiced in the period, by provider and category. Part of a month goes by its days."""
    period = data.scope.period
    used, invoiced = within(period), within(period, "invoice_month" if period.is_whole_months else "day")
    lines = data.db.exact_frame(f"""
        SELECT coalesce(provider, 'Other') AS provider, category, {used} AS is_used, {invoiced} AS is_invoiced,
            sum(billed) AS billed, sum(effective) AS effective
        FROM {ledger.rows} WHERE is_used OR is_invoiced GROUP BY ALL ORDER BY ALL""")
    return lines.astype({"is_used": bool, "is_invoiced": bool})
