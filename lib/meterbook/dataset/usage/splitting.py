"""One vendor's usage inside a bill. The bill is the total, and usage says only whose its matching lines are.

Lines and usage meet in a pool: one account or cloud, one kind of work, and one day, or one month where the bill is
not daily. A pool's usage takes as much of its lines as it accounts for, so that a workspace which the export lacks is
not charged to the others.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from meterbook.database import Database, Table, literal, literals, read_parquet, typed_columns
from meterbook.dataset.amounts import AMOUNTS, part, portions
from meterbook.dataset.usage import resale
from meterbook.model.money import SQL_DECIMAL
from meterbook.model.parameters import Parameters
from meterbook.reading.reductions import LABELS, cleaned, daily_charges, resource_lines
from meterbook.reading.scan import Export, union

POOL = "scope, family, period"
IS_USAGE = "coalesce(lower(category), 'usage') = 'usage'"
IS_PURCHASE = "lower(category) = 'purchase' AND effective > 0"
# A purchase is a prepayment if it runs for longer than this, or stands alone and is worth more months of usage.
LONGEST_FEE_DAYS = 35
LARGEST_FEE_MONTHS = 2


@dataclass(frozen=True)
class Split:
    """The bills after a split, with SQL for the `estimates` that none holds and for all usage's `lines` at cost."""

    bills: list[Export]
    estimates: str
    lines: str
    billed_days: frozenset[date] = frozenset()
    prepaid_days: frozenset[date] = frozenset()


def line_key(file: object, day: str) -> str:
    """SQL that is equal for a line item and for the row of the reduction that holds it."""
    return f"hash({file}::INT, {day}, {', '.join(LABELS)})"


def split(
    db: Database,
    vendor: str,
    usage: str,
    bills: Sequence[Export],
    cost_views: Mapping[str, str | None],
    parameters: Parameters,
) -> Split:
    """Split the bills by `usage`: SQL for canonical charges with a `cloud`, whose cost is NULL if they are unpriced.

    `cost_views` tells Azure's actual bills from its amortized ones by label. Usage splits both.
    """
    vendors_bills = [bill for bill in bills if bill.source.name != "costs"]
    sellers = [bill for bill in vendors_bills if db.any(f"FROM {bill.sql} WHERE {resale.is_sold(vendor)}")]
    if not sellers:
        return Split(list(bills), usage, usage)
    rates = " ".join(f"WHEN {literal(code)} THEN {rate}" for code, rate in parameters.rates.items())
    worth = f"effective::DOUBLE * CASE upper(currency) WHEN '' THEN 1 {rates} ELSE 1 END"
    facts = f"{resale.FAMILY[vendor]} AS work, {worth} AS worth"
    used = db.table("used", f"SELECT *, starts::DATE AS day, last_day(starts) AS month, {facts} FROM ({usage})")
    sold = db.table("sold", _sold(vendor, sellers, cost_views, facts, used))
    hosts = db.table("hosts", _hosts(vendor, sold, used))
    covered = db.table("covered", _covered_days(hosts, vendors_bills))
    used = db.view("scoped", _scoped(used, covered))
    grains = db.table("grains", _grains(hosts, used))
    hosts, used = (db.table("pooled", _pooled(rows, grains)) for rows in (hosts, used))
    drawn = db.table("drawn", _prepaid_days(sold, used))
    pools = db.table("pools", _pools(vendor, hosts, used))
    taken = db.table("taken", _taken(hosts, pools, sold, drawn))
    parts = db.table("parts", _parts(vendor, hosts, used, pools))
    rewritten = {bill.label: _rewritten(db, bill, file, parts, taken, parameters) for file, bill in enumerate(sellers)}
    return Split(
        bills=[rewritten.get(bill.label, bill) for bill in bills],
        estimates=_estimates(used, drawn),
        lines=_usage_at_cost(used, pools),
        billed_days=frozenset(db.values(f"SELECT day FROM {covered}")),
        prepaid_days=frozenset(db.values(f"SELECT day FROM {drawn}")),
    )


def _sold(vendor: str, bills: Sequence[Export], cost_views: Mapping[str, str | None], facts: str, used: Table) -> str:
    """SQL for the bills' rows for the vendor, and which of those are prepayments."""
    views = literals(cost_views.get(bill.label) or "" for bill in bills)
    return f"""WITH sold AS (
            SELECT *, {line_key("file", "day")} AS key, [{views}][file + 1] AS cost_view, last_day(day) AS month,
                {resale.CLOUD} AS cloud, {facts}, coalesce({resale.COUNTS_USAGE}, false) AS counts_usage
            FROM {union(bills)} WHERE {resale.is_sold(vendor)}),
        rate AS (SELECT 31 * sum(worth) / count(DISTINCT day) AS monthly_worth FROM {used})
        SELECT sold.*, coalesce({IS_PURCHASE} AND (ends > starts + INTERVAL {LONGEST_FEE_DAYS} DAY
            OR worth > {LARGEST_FEE_MONTHS} * monthly_worth AND NOT EXISTS (FROM sold other WHERE {IS_PURCHASE}
                AND abs(date_diff('month', other.day, sold.day)) = 1)), false) AS is_prepaid
        FROM sold, rate"""


def _hosts(vendor: str, sold: Table, used: Table) -> str:
    """SQL for the rows that can hold usage, each with the `scope` of that usage: an account, a cloud, or any."""
    accounts = f"(SELECT lower(account) FROM {used})"
    # Snowflake's own bill also has storage and serverless work. A marketplace's line of no cost was prepaid.
    is_other_work = "work IS NULL AND count(work) OVER bill > 0" if vendor == "Snowflake" else "false"
    return f"""WITH named AS (
            SELECT *, CASE WHEN lower(account) IN {accounts} THEN lower(account)
                WHEN lower(account_name) IN {accounts} THEN lower(account_name) END AS own_account
            FROM {sold} WHERE {IS_USAGE} OR {IS_PURCHASE} AND NOT is_prepaid)
        SELECT *, CASE WHEN own_account IS NOT NULL THEN 'account ' || own_account
            WHEN count(own_account) OVER bill > 0 THEN NULL
            WHEN cloud IN (SELECT cloud FROM {used}) THEN cloud
            WHEN cloud IS NULL OR EXISTS (FROM {used} u WHERE u.cloud IS NULL) THEN 'any' END AS scope
        FROM named WINDOW bill AS (PARTITION BY provider, billing_account, month)
        QUALIFY NOT ({is_other_work}) AND bool_or(effective <> 0 OR counts_usage OR work IS NOT NULL) OVER bill"""


def _covered_days(hosts: Table, bills: Sequence[Export]) -> str:
    """SQL for the days that each scope's bill covers."""
    return f"""WITH exported AS (
            SELECT DISTINCT provider, billing_account, day, last_day FROM {union(bills)} WHERE {IS_USAGE}
            UNION SELECT provider, billing_account, day, last_day FROM {hosts})
        SELECT DISTINCT scope, unnest(generate_series(e.day, e.last_day, INTERVAL 1 DAY))::DATE AS day
        FROM exported e JOIN (SELECT DISTINCT scope, provider, billing_account, month FROM {hosts}) h
            ON (h.provider, h.billing_account) IS NOT DISTINCT FROM (e.provider, e.billing_account)
                AND h.month = last_day(e.day)
        WHERE scope IS NOT NULL"""


def _scoped(used: Table, covered: Table) -> str:
    """SQL for the usage with its `scope`. It has none on a day that its bill does not cover."""
    return f"""SELECT u.*, coalesce(by_account.scope, by_cloud.scope, by_any.scope) AS scope FROM {used} u
        LEFT JOIN {covered} by_account ON by_account.day = u.day AND by_account.scope = 'account ' || lower(u.account)
        LEFT JOIN {covered} by_cloud ON by_cloud.day = u.day AND by_cloud.scope = u.cloud
        LEFT JOIN {covered} by_any ON by_any.day = u.day AND by_any.scope = 'any'"""


def _grains(hosts: Table, used: Table) -> str:
    """SQL for how finely each scope's month can be matched. A marketplace may bill it in one line, or in a few."""
    counts = "scope, month, list(DISTINCT work) AS works, count(DISTINCT day) AS days"
    return f"""WITH billed AS (
            SELECT {counts}, bool_or(last_day > day) AS is_long,
                bool_or(counts_usage OR work IS NOT NULL) AS is_itemised FROM {hosts} GROUP BY ALL)
        SELECT scope, month, list_intersect(billed.works, used.works) AS shared_works,
            is_long OR NOT is_itemised AND 2 * billed.days <= used.days AS is_monthly
        FROM billed JOIN (SELECT {counts} FROM {used} GROUP BY ALL) used USING (scope, month)"""


def _pooled(rows: Table, grains: Table) -> str:
    """SQL for lines or usage with the `family` and `period` of their pool."""
    return f"""SELECT rows.*, CASE WHEN is_monthly THEN month ELSE day END AS period,
            CASE WHEN list_contains(shared_works, work) THEN work ELSE 'other' END AS family
        FROM {rows} rows LEFT JOIN {grains} USING (scope, month)"""


def _prepaid_days(sold: Table, used: Table) -> str:
    """SQL for the days whose usage was paid for in advance: until the prepayments or their terms run out."""
    term_ends = f"""CASE WHEN p.ends > p.starts + INTERVAL {LONGEST_FEE_DAYS} DAY THEN p.ends
        ELSE p.starts + INTERVAL 1 YEAR END"""
    return f"""WITH days AS (SELECT day, cloud, sum(worth) AS worth FROM {used} WHERE scope IS NULL GROUP BY ALL),
        funded AS (
            SELECT d.day, d.cloud, d.worth, sum(p.worth) FILTER (p.day <= d.day) AS paid
            FROM days d JOIN {sold} p ON is_prepaid AND coalesce(p.cloud = d.cloud, true)
            GROUP BY ALL HAVING bool_or(d.day >= p.day AND d.day < {term_ends}))
        SELECT day, cloud, worth FROM funded QUALIFY sum(worth) OVER (ORDER BY day) <= paid + 0.005"""


def _pools(vendor: str, hosts: Table, used: Table) -> str:
    """SQL for each pool, with the share of its lines that is `taken` by its usage."""
    # Metering holds every warehouse of an account, whatever a credit costs there.
    is_all = "family <> 'other' AND count(DISTINCT account) <= 1" if vendor == "Snowflake" else "false"
    return f"""WITH used AS (
            SELECT {POOL}, sum(quantity) AS used_quantity, sum(worth) AS used_worth,
                count(worth) = count(*) AND sum(worth) > 0 AS is_priced,
                list_distinct(flatten(list(DISTINCT {resale.tag_pairs("lower(tags)")}))) AS used_tags
            FROM {used} GROUP BY ALL HAVING sum(quantity) > 0),
        billed AS (
            SELECT {POOL}, cost_view, sum(worth) AS worth, sum(effective) AS effective, max(currency) AS currency,
                sum(quantity) FILTER (counts_usage) AS quantity, {is_all} AS is_all
            FROM {hosts} GROUP BY {POOL}, cost_view)
        SELECT *, least(1, round(CASE WHEN quantity > 0 THEN used_quantity / quantity
            WHEN is_priced AND worth > 0 AND NOT is_all THEN used_worth / worth ELSE 1 END, 9)) AS taken
        FROM billed JOIN used USING ({POOL})"""


def _weighed(used: Table, pools: Table) -> str:
    """SQL for the usage in pools, with its `weight`: cost where the whole pool is priced, else quantity."""
    return f"""(SELECT u.*, CASE WHEN is_priced THEN u.effective ELSE u.quantity::{SQL_DECIMAL} END AS weight
        FROM {used} u JOIN (SELECT DISTINCT {POOL}, is_priced FROM {pools}) USING ({POOL}))"""


def _taken(hosts: Table, pools: Table, sold: Table, drawn: Table) -> str:
    """SQL for the share of each row's amounts that usage takes, by `key`."""
    return f"""SELECT key, min(of_billed) AS of_billed, min(of_effective) AS of_effective FROM (
            SELECT key, taken AS of_billed, taken AS of_effective FROM {hosts} JOIN {pools} USING ({POOL}, cost_view)
            UNION ALL SELECT key, 0, (SELECT coalesce(sum(worth), 0) FROM {drawn}) / sum(worth) OVER ()
            FROM {sold} WHERE is_prepaid) GROUP BY key"""


def _parts(vendor: str, hosts: Table, used: Table, pools: Table) -> str:
    """SQL for the line items that take the place of what the usage took."""
    taken = ", ".join(f"sum({part(f'h.{name}', 'taken')}) AS {name}" for name in AMOUNTS)
    # A tag of the bill's that the usage has too came from that usage. The others are the workspace's.
    inherited = f"""list_filter({resale.tag_pairs("h.tags")}, lambda tag: lower(tag.key) NOT IN {resale.CLUSTER_TAGS}
        AND NOT list_contains(used_tags, {{'key': lower(tag.key), 'value': lower(tag.value)}}))"""
    tags = """own_tags || list_filter(inherited, lambda tag:
        NOT list_contains(list_transform(own_tags, lambda own: lower(own.key)), lower(tag.key)))"""
    # Reports show each of Snowflake's warehouses as a service.
    own_service = "service" if vendor == "Snowflake" else "NULL::VARCHAR"
    return f"""WITH lines AS (
            SELECT file, {POOL}, day, last_day, invoice_month, {", ".join(f"h.{label}" for label in LABELS)},
                {inherited} AS inherited, min(starts) AS starts, max(ends) AS ends, {taken},
                sum(h.quantity * taken) AS quantity
            FROM {hosts} h JOIN {pools} USING ({POOL}, cost_view) GROUP BY ALL),
        users AS (SELECT {POOL}, resource, {own_service} AS own_service, tags, sum(weight) AS weight
            FROM {_weighed(used, pools)} GROUP BY ALL),
        shares AS (
            SELECT {POOL}, resource, own_service, {resale.tag_pairs("tags")} AS own_tags,
                sum(weight) OVER running / sum(weight) OVER pool AS upto,
                (sum(weight) OVER running - weight) / sum(weight) OVER pool AS before
            FROM users WHERE weight <> 0
            WINDOW pool AS (PARTITION BY {POOL}), running AS (PARTITION BY {POOL} ORDER BY resource, tags, own_service))
        SELECT file, starts, ends, invoice_month, {", ".join(LABELS)}, resource, NULL AS variant,
            nullif(to_json(map_from_entries({tags}))::VARCHAR, '{{}}') AS tags, {portions("before", "upto")},
            quantity * (upto - before) AS quantity
        FROM (SELECT * REPLACE (coalesce(own_service, service) AS service) FROM lines JOIN shares USING ({POOL}))"""


def _estimates(used: Table, drawn: Table) -> str:
    """SQL for the usage that no bill holds. Prepaid usage has its cost when it is used, and was billed before."""
    is_drawn = f"EXISTS (FROM {drawn} d WHERE d.day = u.day AND d.cloud IS NOT DISTINCT FROM u.cloud)"
    return f"SELECT * REPLACE (CASE WHEN {is_drawn} THEN 0 ELSE billed END AS billed) FROM {used} u WHERE scope IS NULL"


def _usage_at_cost(used: Table, pools: Table) -> str:
    """SQL for all usage, at its part of the bill or else at its estimate."""
    same = "provider, resource, sku, starts"
    return f"""SELECT {same}, currency, CASE WHEN scope IS NULL THEN effective ELSE 0 END AS effective
        FROM {used} ANTI JOIN {pools} USING ({POOL})
        UNION ALL SELECT {same}, pool.currency,
            (pool.effective::DOUBLE * taken * (weight / sum(weight) OVER (PARTITION BY {POOL})))::{SQL_DECIMAL}
        FROM {_weighed(used, pools)} JOIN (FROM {pools}
            QUALIFY row_number() OVER (PARTITION BY {POOL} ORDER BY cost_view = 'actual', cost_view) = 1) pool
            USING ({POOL})"""


def _rewritten(db: Database, bill: Export, file: int, parts: Table, taken: Table, parameters: Parameters) -> Export:
    """The bill with the usage's parts in place of what they took."""
    source = replace(bill.source, tags_json="tags")
    own_parts = f"SELECT {typed_columns('charges')} FROM {parts} WHERE file = {file}"
    target = db.scratch / f"{parts}-{file}.parquet"
    patterns = parameters.resource_patterns
    reduced = _rekeyed(daily_charges(own_parts, source, patterns))
    db.write(f"{_rest(bill.sql, line_key(file, 'day'), taken)} UNION ALL BY NAME {reduced}", target)

    def with_parts(export: Export) -> Export:
        if export.label != bill.label or not export.lines:
            return export
        lines = cleaned(export.lines, source)
        rest = _rest(f"({lines})", line_key(file, "starts::DATE"), taken)
        resources = export.resources or resource_lines(export.lines, patterns)
        return replace(
            export,
            lines=f"{rest} UNION ALL BY NAME {own_parts}",
            resources=f"({resources}) UNION ALL ({_rekeyed(resource_lines(own_parts, patterns))})",
        )

    def with_lines(db: Database) -> list[Export]:
        return [with_parts(export) for export in (bill.with_lines(db) if bill.with_lines else [])]

    return replace(with_parts(bill), sql=read_parquet(target), with_lines=bill.with_lines and with_lines)


def _rekeyed(parts: str) -> str:
    """SQL for the parts under keys of their own. One can have all the labels of the line that it was taken from."""
    return f"SELECT * REPLACE (hash(line_key) AS line_key) FROM ({parts})"


def _rest(rows: str, key: str, taken: Table) -> str:
    """SQL for what usage left of the rows."""
    left = ", ".join(f"{name} - coalesce({part(name, f'of_{name}')}, 0) AS {name}" for name in AMOUNTS)
    return f"""SELECT * EXCLUDE (key, of_billed, of_effective)
            REPLACE ({left}, quantity * (1 - coalesce(of_billed, 0)) AS quantity)
        FROM {rows} LEFT JOIN {taken} ON key = {key} WHERE of_billed IS DISTINCT FROM 1"""
