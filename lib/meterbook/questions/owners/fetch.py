"""The ledger by team and by rule, and its part without an owner."""

from decimal import Decimal

import pandas as pd

from meterbook.dataset.dataset import Dataset
from meterbook.dataset.ledger.ledger import Ledger, within
from meterbook.dataset.spending import owned_share
from meterbook.model.money import SQL_DECIMAL, apportion, cents
from meterbook.model.periods import Month
from meterbook.model.scope import Scope

MAX_UNOWNED = 100_000
# What stands in place of a rule for a charge without an owner of its own.
FOLLOWED = """'Follows usage: ' || CASE WHEN charge IN ('discount', 'negation') THEN 'a discount'
    WHEN charge = 'credit' THEN 'a credit' WHEN charge = 'tax' THEN 'tax' ELSE 'a commitment' END
    || ' on the same ' || replace(follows, 'payer', 'bill')"""


def direct_and_shared(ledger: Ledger, scope: Scope) -> pd.DataFrame:
    return ledger.movement(["team", "pool IS NOT NULL AS is_shared"], scope)


def placed(data: Dataset, ledger: Ledger) -> pd.DataFrame:
    """The period's cost by owner and by the `rule` that placed it, whose `kind` is rule, tag, usage or None."""
    return data.db.exact_frame(f"""
        SELECT team, pipeline, coalesce({FOLLOWED}, rule) AS rule, pool, sum(effective) AS amount,
            CASE WHEN follows IS NOT NULL THEN 'usage' WHEN rule ^@ 'Rule' THEN 'rule' WHEN rule ^@ 'Tag' THEN 'tag'
            END AS kind
        FROM {ledger.rows} WHERE {within(data.scope.period)}
        GROUP BY ALL HAVING amount <> 0 OR bool_or(follows IS NULL) ORDER BY abs(amount) DESC, 1, 2, 3""")


def owned_shares(data: Dataset) -> pd.DataFrame:
    """The share of spend that had an owner, in each of twelve months."""
    last = data.scope.month
    shares = [(str(month), owned_share(data, month)) for month in Month.between(last - 11, last)]
    return pd.DataFrame([row for row in shares if row[1] is not None], columns=["month", "owned_share"])


def unowned_total(data: Dataset, ledger: Ledger) -> Decimal:
    rows = f"{within(data.scope.period)} AND NOT is_owned"
    return cents(data.db.values(f"SELECT coalesce(sum(effective), 0) FROM {ledger.rows} WHERE {rows}")[0])


def unowned(data: Dataset, ledger: Ledger, total: Decimal, by_resource: bool) -> pd.DataFrame:
    """Unowned items that sum to `total`, with what no receiver took of a pool. `by_resource` reads the line items."""
    days = within(data.scope.period)
    parts = f"""SELECT CASE WHEN pool IS NOT NULL THEN coalesce(pipeline, pool) END AS resource, service, account,
        effective, CASE WHEN pool IS NULL THEN pipeline END AS pipeline, charge FROM {ledger.rows}
        WHERE {days} AND NOT is_owned AND coalesce(pool, charge) IS NOT NULL"""
    if by_resource and data.costs:
        direct = {"effective": ("effective", f"{days} AND NOT is_owned AND coalesce(pool, charge) IS NULL")}
        resources = data.costs.sums(["resource", "service", "account", "pipeline"], direct)
        parts += f""" UNION ALL SELECT resource, service, account, round(effective, 9)::{SQL_DECIMAL}, pipeline, NULL
            FROM ({resources})"""
    items = data.db.exact_frame(f"""
        WITH items AS (SELECT resource, service, account, sum(effective) AS amount, pipeline, charge
                       FROM ({parts}) GROUP BY ALL),
        ranked AS (SELECT *, row_number() OVER (
                   ORDER BY abs(amount) DESC, resource, service, account, pipeline, charge) AS rank
                   FROM items WHERE amount <> 0)
        SELECT * EXCLUDE (rank) FROM (
            FROM ranked WHERE rank <= {MAX_UNOWNED} UNION ALL
            SELECT '(smaller items)', NULL, NULL, sum(amount), NULL, NULL, min(rank) FROM ranked
            WHERE rank > {MAX_UNOWNED} HAVING count(*) > 0) ORDER BY rank""")
    return items.assign(amount=apportion(list(items.amount), total))
