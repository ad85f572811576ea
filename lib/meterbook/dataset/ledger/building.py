"""From charges to the ledger: each is placed, follows its usage, is spread over its days, and is shared out."""

from datetime import date

from meterbook.database import Database, Table, literals
from meterbook.dataset.amounts import portions
from meterbook.dataset.ledger.charges import Charges
from meterbook.dataset.ledger.detail import Detail
from meterbook.dataset.ledger.following import IS_REDUCTION, OWNER, charge_kind, follow_usage
from meterbook.dataset.ledger.ledger import Ledger
from meterbook.dataset.ledger.ownership import Ownership
from meterbook.dataset.ledger.sharing import share_pools
from meterbook.dataset.names import Names
from meterbook.model.parameters import Parameters

KEPT = ("last_day", "invoice_month", "feed", "unit")


def build_ledger(charges: Charges, names: Names, runs: Table | None, units: Table | None, holds_lines: bool) -> Ledger:
    """The company's ledger. It can be large, so each step changes only the rows that it is about."""
    db, ownership = charges.db, Ownership(charges, names)
    placed = ownership.place(charges.rows, KEPT, ("billed", "effective", "quantity"))
    follow_usage(db, placed, by_resource=lambda: _named_resources(ownership, placed))
    _spread_over_days(db, placed)
    share_pools(db, placed, names, runs, units)
    uses_teams = _names_teams(names.parameters) or db.any(f"FROM {placed} WHERE team IS NOT NULL")
    is_owned = "team IS NOT NULL" if uses_teams else "pipeline IS NOT NULL AND NOT is_idle"
    columns = f"* EXCLUDE (last_day, is_tagged, is_claimed, is_named, is_idle), {is_owned} AS is_owned"
    rows = db.view("company_ledger", f"SELECT {columns} FROM {placed}")
    return Ledger(
        db,
        charges,
        ownership,
        Detail(ownership, rows, KEPT, holds_lines),
        rows=rows,
        company_rows=rows,
        uses_teams=uses_teams,
    )


def _named_resources(ownership: Ownership, placed: Table) -> Table | None:
    """Cost by resource, for which line items are read again, in the months where a resource can decide an owner."""
    charges, sku = ownership.charges, "(service, sku, last_day(day))"
    # Another month's owner may be that of a resource which is no longer used.
    owners = (
        f"SELECT DISTINCT {sku} AS key, service, sku, {OWNER} FROM {placed} WHERE charge IS NULL AND sku IS NOT NULL"
    )
    with_one_owner = f"""SELECT key FROM ({owners})
        QUALIFY count(DISTINCT ({OWNER})) OVER (PARTITION BY service, sku) = 1"""
    months = charges.db.values(f"""SELECT DISTINCT last_day(day)
        FROM (FROM {charges.rows} WHERE resource_sample IS NOT NULL
            AND ({charge_kind()}) IN ('discount', 'credit', 'tax'))
        ANTI JOIN ({with_one_owner}) owned(key) ON key = {sku}
        WHERE coalesce({charges.tags.value("team")}, {charges.tags.value("pipeline")}) IS NULL""")
    if not months:
        return None
    rows = f"last_day(day) IN ({literals(months)}) AND (effective >= 0 OR {IS_REDUCTION})"
    resources = ownership.place_resources(rows, apart=["last_day(day)", IS_REDUCTION], quantity=0)
    _add_last_use(ownership, resources, first_day=charges.db.values(f"SELECT min(day) FROM {placed}")[0])
    return resources


def _add_last_use(ownership: Ownership, resources: Table, first_day: date) -> None:
    """Where a charge names a resource that was not used in its month, let the last day of use stand in for it."""
    db = ownership.charges.db
    unused = f"""SELECT provider, lower(resource) AS name, date_trunc('month', day)::DATE AS month FROM {resources}
        WHERE resource IS NOT NULL AND month > '{first_day}' GROUP BY ALL
        HAVING bool_or(charge IN ('discount', 'credit', 'tax') AND NOT is_claimed)
            AND NOT bool_or(charge IS NULL AND effective > 0)"""
    with db.temporary("unused", unused) as wanted:
        if not db.any(f"FROM {wanted}"):
            return
        rows = f"lower(trim(resource)) IN (SELECT name FROM {wanted}) AND effective > 0"
        earlier = ownership.place_resources(rows, apart=["day"], quantity=0)
        db.run(f"""INSERT INTO {resources} BY NAME SELECT used.* REPLACE (month AS day)
            FROM {earlier} used JOIN {wanted} wanted ON lower(resource) = name AND used.day < month
                AND used.provider IS NOT DISTINCT FROM wanted.provider
            WHERE charge IS NULL QUALIFY used.day = max(used.day) OVER (PARTITION BY used.provider, name, month);
            DROP TABLE {earlier}""")


def _spread_over_days(db: Database, placed: Table) -> None:
    """Replace each charge that spans days with an equal part on each of them."""
    db.run(f"""INSERT INTO {placed} SELECT * EXCLUDE (nth, days) REPLACE (day + nth::INT AS day, true AS is_spread,
            {portions("nth / days", "(nth + 1) / days")}, quantity / days AS quantity)
        FROM (SELECT *, last_day - day + 1 AS days, unnest(range(last_day - day + 1)) AS nth
              FROM {placed} WHERE last_day > day);
        DELETE FROM {placed} WHERE NOT is_spread AND (last_day = day) IS NOT true""")


def _names_teams(parameters: Parameters) -> bool:
    owners = (parameters.pipelines.values(), parameters.rules, parameters.shared.values())
    return bool(parameters.budgets) or any(owner.team for group in owners for owner in group)
