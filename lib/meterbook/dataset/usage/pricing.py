"""Usage that comes without money, priced into a bill: Snowflake credits, Databricks DBUs, and runs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date

from meterbook.database import Database, literal, read_parquet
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


@dataclass
class Priced:
    """`all_bills` is what the ledger adds up: the vendors' own bills, and estimates for the usage that none holds.

    `bills` has each vendor's usage at what it cost, by the hour in `lines`. The days are by vendor too.
    """

    all_bills: list[Export] = field(default_factory=list)
    bills: list[Export] = field(default_factory=list)
    prices: list[PriceUsed] = field(default_factory=list)
    unpriced: list[Unpriced] = field(default_factory=list)
    billed_days: dict[str, frozenset[date]] = field(default_factory=dict)
    estimated_days: dict[str, frozenset[date]] = field(default_factory=dict)
    prepaid_days: dict[str, frozenset[date]] = field(default_factory=dict)

    def covering(self, coverage: Coverage) -> Coverage:
        """A vendor's estimates do not lack the days on which a bill took their place."""
        days = {
            feed: known.union(*(days for vendor, days in self.billed_days.items() if feed.startswith(vendor)))
            for feed, known in coverage.days.items()
        }
        return replace(coverage, days=days)


def times(quantity: str, price: object) -> str:
    return f"(({quantity})::DECIMAL(24, 10) * ({price})::DECIMAL(18, 10)::DECIMAL(24, 10))::{SQL_DECIMAL}"


def as_charges(rows: str, known: Mapping[str, str]) -> str:
    """SQL for other rows as charges. `known` gives SQL for their columns, with `cost` for billed and effective."""
    known = {**known, "billed": known["cost"], "effective": known["cost"]}
    kinds = {**TABLES["charges"].columns, "cloud": "VARCHAR"}
    columns = ", ".join(f"({known.get(name, 'NULL')})::{kind} AS {name}" for name, kind in kinds.items())
    return f"SELECT {columns} FROM {rows}"


def as_bill(db: Database, origin: Export, charges: str, parameters: Parameters) -> list[Export]:
    lines = f"SELECT {', '.join(TABLES['charges'].columns)} FROM ({charges}) WHERE effective IS NOT NULL"
    target = db.scratch / f"{origin.source.name}.parquet"
    db.write(daily_charges(lines, origin.source, parameters.resource_patterns), target)
    bill = replace(origin, sql=read_parquet(target), lines=lines)
    return [bill] if db.rows(f"FROM {bill.sql} LIMIT 1") else []


def price_usage(db: Database, inputs: Inputs, parameters: Parameters) -> Priced:
    priced, bills = Priced(), discounted_once(db, inputs.of("charges"))
    usages: dict[str, tuple[Export, str]] = {}
    if metering := inputs.of("metering"):
        usages["Snowflake"] = metering[0], _snowflake(db, metering, parameters)
    if dbus := inputs.of("dbu_usage"):
        usages["Databricks"] = dbus[0], _databricks(db, dbus, inputs.of("dbu_prices"), parameters)
    cost_views = kinds_of(db, bills) if usages else {}
    estimates: list[Export] = []
    for vendor, (origin, usage) in usages.items():
        shared = split(db, vendor, usage, bills, cost_views, parameters)
        own = as_bill(db, origin, shared.estimates, parameters)
        bills, estimates = shared.bills, estimates + own
        if shared.billed_days:
            amounts = f"(SELECT *, starts::DATE AS day, effective AS billed FROM ({shared.lines}))"
            priced.bills.append(replace(origin, sql=amounts, lines=shared.lines))
        else:
            priced.bills += own
        priced.billed_days[vendor], priced.prepaid_days[vendor] = shared.billed_days, shared.prepaid_days
        priced.estimated_days[vendor] = frozenset(day for b in own for day in db.values(f"SELECT day FROM {b.sql}"))
        priced.prices += _prices_used(db, vendor, parameters)
        unpriced = f"""SELECT starts::DATE, sku, coalesce(unit, 'DBU'), sum(quantity::{SQL_DECIMAL})
            FROM ({shared.estimates}) WHERE effective IS NULL GROUP BY ALL
            HAVING sum(quantity::{SQL_DECIMAL}) <> 0 ORDER BY ALL"""
        priced.unpriced += [Unpriced(*row) for row in db.rows(unpriced)]
    priced.all_bills = bills + estimates
    return priced


def _prices_used(db: Database, vendor: str, parameters: Parameters) -> list[PriceUsed]:
    discount = parameters.prices.discounts.get("snowflake" if vendor == "Snowflake" else "databricks")
    if vendor == "Snowflake":
        price, is_list = parameters.price("snowflake_credit", "USD")
        return [PriceUsed(vendor, "list", price, discount) if is_list else PriceUsed(vendor, "contract", price)]
    used = db.values("SELECT DISTINCT is_contract FROM dbu_rates WHERE price IS NOT NULL ORDER BY 1")
    return [PriceUsed(vendor, "contract") if own else PriceUsed(vendor, "list", discount=discount) for own in used]


def _snowflake(db: Database, exports: Sequence[Export], parameters: Parameters) -> str:
    """Cloud services are billed only beyond a tenth of the account's compute on that UTC day."""
    db.run(f"CREATE TABLE metering AS SELECT * EXCLUDE (file, is_open) FROM {each_once(db, exports)}")
    credits = f"""(
        SELECT account, warehouse, starts, 'Compute' AS sku, compute_credits AS credits FROM metering UNION ALL
        SELECT account, warehouse, starts, 'Cloud services', cloud_credits / sum(cloud_credits) OVER day
            * greatest(sum(cloud_credits - {FREE_CLOUD_SHARE} * compute_credits) OVER day, 0)
        FROM metering WINDOW day AS (PARTITION BY account, starts::DATE) QUALIFY cloud_credits > 0)"""
    price, is_list = parameters.price("snowflake_credit", "USD")
    known = {
        **{name: name for name in ("starts", "account", "sku")},
        "ends": "starts + INTERVAL 1 HOUR",
        "currency": literal("USD" if is_list else parameters.currency),
        "provider": "'Snowflake'",
        "service": "concat_ws(' ', 'Snowflake', warehouse)",
        "resource": "warehouse",
        "unit": "'Credits'",
        "quantity": "credits",
        "cost": times("credits", price),
    }
    return as_charges(credits, known)


def _databricks(db: Database, exports: Sequence[Export], lists: Sequence[Export], parameters: Parameters) -> str:
    """Each record takes the one list price that held when it started, in the report's currency if there is one."""
    nothing = ", ".join(f"NULL::{kind} AS {name}" for name, kind in TABLES["dbu_prices"].columns.items())
    prices = each_once(db, lists) if lists else f"(SELECT {nothing})"
    own = [f"WHEN {literal(sku.upper())} THEN {price}" for sku, price in parameters.prices.databricks.items()]
    contract = f"CASE upper(u.sku) {' '.join(own)} END" if own else "NULL::DECIMAL"
    db.run(f"""CREATE TABLE dbu_rates AS
        SELECT u.*, {contract} IS NOT NULL AS is_contract,
            coalesce(({contract})::{SQL_DECIMAL}, {times("p.price", parameters.list_factor("databricks"))}) AS price,
            CASE WHEN is_contract THEN '{parameters.currency}' ELSE coalesce(p.currency, 'USD') END AS currency
        FROM (SELECT DISTINCT sku, cloud, unit, starts FROM {union(exports)}) u
        LEFT JOIN {prices} p ON upper(u.sku) = upper(p.sku) AND u.starts >= p.starts
            AND coalesce(u.starts < p.ends, true) AND coalesce(upper(u.cloud) = upper(p.cloud), true)
            AND coalesce(upper(u.unit) = upper(p.unit), true)
        QUALIFY row_number() OVER (PARTITION BY u.sku, u.cloud, u.unit, u.starts
            ORDER BY p.currency = '{parameters.currency}' DESC, p.currency = 'USD' DESC, p.starts DESC) = 1""")
    unique = each_once(db, exports)
    usage = f"""(SELECT u.*, price, currency FROM {unique} u JOIN dbu_rates r ON u.sku = r.sku AND u.starts = r.starts
        AND u.cloud IS NOT DISTINCT FROM r.cloud AND u.unit IS NOT DISTINCT FROM r.unit)"""
    same = "starts ends currency billing_account account sku unit quantity resource tags"
    known = {
        **{name: name for name in same.split()},
        "provider": "'Databricks'",
        "cloud": "lower(cloud)",
        "service": "concat_ws(' ', 'Databricks', product)",
        "cost": times("quantity", "price"),
    }
    return as_charges(usage, known)


def runs_as_bill(db: Database, runs: Export, parameters: Parameters) -> list[Export]:
    """Where there is no bill, runs stand in for one: at their own cost, else at the node-hour price."""
    stated = db.values("SELECT DISTINCT upper(currency) FROM runs WHERE currency IS NOT NULL")
    price, _ = parameters.price("node_hour", (stated or [parameters.currency])[0])
    known = {
        "starts": "happened_at",
        "currency": "currency",
        "quantity": "node_hours",
        "tags": "to_json({'pipeline': pipeline, 'team': team})",
        "cost": f"coalesce(cost, {times('node_hours', literal(price))})",
    }
    return as_bill(db, runs, as_charges("runs", known), parameters)
