"""Usage that comes without money, priced into a bill: Snowflake credits, Databricks DBUs, and runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from meterbook.database import Database, Table, literal
from meterbook.dataset.amounts import times
from meterbook.dataset.ledger.discounts import discounted_once
from meterbook.dataset.usage.splitting import split
from meterbook.inputs.exports import Inputs
from meterbook.model.coverage import Coverage
from meterbook.model.money import SQL_DECIMAL
from meterbook.model.parameters import Parameters
from meterbook.model.prices import PriceUsed, Unpriced
from meterbook.model.tables import TABLES
from meterbook.reading.deliveries.azure_pairs import kinds_of
from meterbook.reading.records import each_once
from meterbook.reading.reductions import daily_charges
from meterbook.reading.scan import Export, union

FREE_CLOUD_SHARE = "0.1"


@dataclass(frozen=True)
class Priced:
    """The bills, with usage priced into them. The days are by vendor."""

    # What the ledger adds up: the vendors' own bills, and estimates for the usage that none holds.
    all_bills: list[Export]
    # Each vendor's usage at what it cost, by the hour in `lines`.
    bills: list[Export]
    metering: Table | None
    prices: list[PriceUsed]
    unpriced: list[Unpriced]
    billed_days: dict[str, frozenset[date]]
    estimated_days: dict[str, frozenset[date]]
    prepaid_days: dict[str, frozenset[date]]

    def covering(self, coverage: Coverage) -> Coverage:
        """The coverage in which a vendor's estimates do not lack the days on which a bill took their place."""
        days = {
            feed: known.union(*(days for vendor, days in self.billed_days.items() if feed.startswith(vendor)))
            for feed, known in coverage.days.items()
        }
        return replace(coverage, days=days)


@dataclass(frozen=True)
class Usage:
    """A vendor's usage as SQL for `charges`, with an export that it came from and the prices that it took."""

    vendor: str
    origin: Export
    charges: str
    prices: list[PriceUsed]


def as_charges(rows: str, known: Mapping[str, str]) -> str:
    """SQL for other rows as charges. `known` gives SQL for their columns, with `cost` for billed and effective."""
    known = {**known, "billed": known["cost"], "effective": known["cost"]}
    kinds = {**TABLES["charges"].columns, "cloud": "VARCHAR"}
    columns = ", ".join(f"({known.get(name, 'NULL')})::{kind} AS {name}" for name, kind in kinds.items())
    return f"SELECT {columns} FROM {rows}"


def as_bill(db: Database, origin: Export, charges: str, parameters: Parameters) -> list[Export]:
    """A bill of the charges that have a cost, or none if none has."""
    lines = f"SELECT {', '.join(TABLES['charges'].columns)} FROM ({charges}) WHERE effective IS NOT NULL"
    rows = db.table("estimates", daily_charges(lines, origin.source, parameters.resource_patterns))
    return [replace(origin, sql=rows, lines=lines)] if db.any(f"FROM {rows}") else []


def price_usage(db: Database, inputs: Inputs, parameters: Parameters) -> Priced:
    """Set each vendor's usage against the bills that hold it, and estimate the rest."""
    bills, usages, metering = discounted_once(db, inputs.of("charges")), [], None
    if exports := inputs.of("metering"):
        metering = db.table("metering", f"SELECT * EXCLUDE (file, is_open) FROM {each_once(db, exports)}")
        usages.append(_snowflake(exports[0], metering, parameters))
    if exports := inputs.of("dbu_usage"):
        usages.append(_databricks(db, exports, inputs.of("dbu_prices"), parameters))
    cost_views = kinds_of(db, bills) if usages else {}
    splits, estimates, costs = {}, {}, []
    for usage in usages:
        splits[usage.vendor] = shared = split(db, usage.vendor, usage.charges, bills, cost_views, parameters)
        estimates[usage.vendor] = as_bill(db, usage.origin, shared.estimates, parameters)
        amounts = f"(SELECT *, starts::DATE AS day, effective AS billed FROM ({shared.lines}))"
        as_billed = [replace(usage.origin, sql=amounts, lines=shared.lines)]
        costs += as_billed if shared.billed_days else estimates[usage.vendor]
        bills = shared.bills
    return Priced(
        all_bills=bills + [bill for own in estimates.values() for bill in own],
        bills=costs,
        metering=metering,
        prices=[price for usage in usages for price in usage.prices],
        unpriced=[usage for shared in splits.values() for usage in _unpriced(db, shared.estimates)],
        billed_days={vendor: shared.billed_days for vendor, shared in splits.items()},
        estimated_days={
            vendor: frozenset(day for bill in own for day in db.values(f"SELECT DISTINCT day FROM {bill.sql}"))
            for vendor, own in estimates.items()
        },
        prepaid_days={vendor: shared.prepaid_days for vendor, shared in splits.items()},
    )


def _unpriced(db: Database, charges: str) -> list[Unpriced]:
    rows = db.rows(f"""SELECT starts::DATE, sku, coalesce(unit, 'DBU'), sum(quantity::{SQL_DECIMAL}) AS total
        FROM ({charges}) WHERE effective IS NULL GROUP BY ALL HAVING total <> 0 ORDER BY ALL""")
    return [Unpriced(*row) for row in rows]


def _snowflake(origin: Export, metering: Table, parameters: Parameters) -> Usage:
    """Credits at their price. Cloud services are billed only beyond a tenth of the account's compute on a UTC day."""
    credits = f"""(
        SELECT account, region, warehouse, starts, 'Compute' AS sku, compute_credits AS credits FROM {metering}
        UNION ALL SELECT account, region, warehouse, starts, 'Cloud services',
            cloud_credits / sum(cloud_credits) OVER day
                * greatest(sum(cloud_credits - {FREE_CLOUD_SHARE} * compute_credits) OVER day, 0)
        FROM {metering} WINDOW day AS (PARTITION BY account, starts::DATE) QUALIFY cloud_credits > 0)"""
    price, is_list = parameters.price("snowflake_credit", "USD")
    known = {
        **{name: name for name in ("starts", "account", "region", "sku")},
        "ends": "starts + INTERVAL 1 HOUR",
        "currency": literal("USD" if is_list else parameters.currency),
        "provider": "'Snowflake'",
        "service": "concat_ws(' ', 'Snowflake', warehouse)",
        "resource": "warehouse",
        "unit": "'Credits'",
        "quantity": "credits",
        "cost": times("credits", price),
    }
    discount = parameters.prices.discounts.get("snowflake") if is_list else None
    used = PriceUsed("Snowflake", "list" if is_list else "contract", price, discount)
    return Usage("Snowflake", origin, as_charges(credits, known), [used])


def _databricks(db: Database, exports: Sequence[Export], lists: Sequence[Export], parameters: Parameters) -> Usage:
    """DBUs, each at the one list price that held when it started, in the report's currency if there is one."""
    nothing = ", ".join(f"NULL::{kind} AS {name}" for name, kind in TABLES["dbu_prices"].columns.items())
    prices = each_once(db, lists) if lists else f"(SELECT {nothing})"
    own = [f"WHEN {literal(sku.upper())} THEN {price}" for sku, price in parameters.prices.databricks.items()]
    contract = f"CASE upper(u.sku) {' '.join(own)} END" if own else "NULL::DECIMAL"
    rated = f"""
        SELECT u.*, {contract} IS NOT NULL AS is_contract,
            coalesce(({contract})::{SQL_DECIMAL}, {times("p.price", parameters.list_factor("databricks"))}) AS price,
            CASE WHEN is_contract THEN '{parameters.currency}' ELSE coalesce(p.currency, 'USD') END AS currency
        FROM (SELECT DISTINCT sku, cloud, unit, starts FROM {union(exports)}) u
        LEFT JOIN {prices} p ON upper(u.sku) = upper(p.sku) AND u.starts >= p.starts
            AND coalesce(u.starts < p.ends, true) AND coalesce(upper(u.cloud) = upper(p.cloud), true)
            AND coalesce(upper(u.unit) = upper(p.unit), true)
        QUALIFY row_number() OVER (PARTITION BY u.sku, u.cloud, u.unit, u.starts
            ORDER BY p.currency = '{parameters.currency}' DESC, p.currency = 'USD' DESC, p.starts DESC) = 1"""
    rates, unique = db.table("dbu_rates", rated), each_once(db, exports)
    usage = f"""(SELECT u.*, price, currency FROM {unique} u JOIN {rates} r ON u.sku = r.sku AND u.starts = r.starts
        AND u.cloud IS NOT DISTINCT FROM r.cloud AND u.unit IS NOT DISTINCT FROM r.unit)"""
    same = "starts ends currency billing_account account sku unit quantity resource tags"
    known = {
        **{name: name for name in same.split()},
        "provider": "'Databricks'",
        "cloud": "lower(cloud)",
        "service": "concat_ws(' ', 'Databricks', product)",
        "cost": times("quantity", "price"),
    }
    kinds = db.values(f"SELECT DISTINCT is_contract FROM {rates} WHERE price IS NOT NULL ORDER BY 1")
    listed = PriceUsed("Databricks", "list", discount=parameters.prices.discounts.get("databricks"))
    used = [PriceUsed("Databricks", "contract") if is_contract else listed for is_contract in kinds]
    return Usage("Databricks", exports[0], as_charges(usage, known), used)


def runs_as_bill(db: Database, runs: Table, origin: Export, parameters: Parameters) -> list[Export]:
    """Runs in place of a bill: at their own cost, else at the node-hour price."""
    stated = db.values(f"SELECT DISTINCT upper(currency) FROM {runs} WHERE currency IS NOT NULL")
    price, _ = parameters.price("node_hour", (stated or [parameters.currency])[0])
    known = {
        "starts": "happened_at",
        "currency": "currency",
        "quantity": "node_hours",
        "tags": "to_json({'pipeline': pipeline, 'team': team})",
        "cost": f"coalesce(cost, {times('node_hours', literal(price))})",
    }
    return as_bill(db, origin, as_charges(runs, known), parameters)
