"""One vendor's usage inside a bill. The bill is the total, and usage says only whose its matching lines are.

Lines and usage meet in a pool: one account or cloud, one kind of work, and one day, or one month where the bill is
not daily. A pool's usage takes as much of its lines as it accounts for, so that a workspace which the export lacks is
not charged to the others.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date

from meterbook.database import Database, literal, read_parquet
from meterbook.dataset.usage import resale
from meterbook.model.money import SQL_DECIMAL
from meterbook.model.parameters import Parameters
from meterbook.model.tables import TABLES
from meterbook.reading.reductions import LABELS, clean, daily_charges
from meterbook.reading.scan import Export, union

POOL = "scope, family, period"
IS_USAGE = "coalesce(lower(category), 'usage') = 'usage'"
IS_PURCHASE = "lower(category) = 'purchase' AND effective > 0"
AMOUNTS = ("billed", "effective")
# A purchase is a prepayment if it runs for longer than this, or stands alone and is worth more months of usage.
LONGEST_FEE_DAYS = 35
LARGEST_FEE_MONTHS = 2


@dataclass(frozen=True)
class Split:
    """`estimates` is SQL for the usage that no bill holds, and `lines` for all usage at what it cost."""

    bills: list[Export]
    estimates: str
    lines: str
    billed_days: frozenset[date] = frozenset()
    prepaid_days: frozenset[date] = frozenset()


def part(amount: str, share: str) -> str:
    """SQL for a share of an amount. The whole is exact, so differences of running shares add up to it."""
    return f"CASE WHEN {share} = 1 THEN {amount} ELSE ({amount}::DOUBLE * {share})::{SQL_DECIMAL} END"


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
    """`usage` is SQL for canonical charges with a `cloud`, whose cost is NULL where they are unpriced.

    `cost_views` tells Azure's actual bills from its amortized ones by label. Usage splits both.
    """
    hosts = [
        bill
        for bill in bills
        if bill.source.name != "costs" and db.rows(f"FROM {bill.sql} WHERE {resale.is_sold(vendor)} LIMIT 1")
    ]
    if not hosts:
        return Split(list(bills), usage, usage)
    splitter = Splitter(db, vendor, parameters)
    splitter.load(usage, hosts, [cost_views.get(bill.label) or "" for bill in hosts])
    splitter.match([bill for bill in bills if bill.source.name != "costs"])
    splitter.draw_down()
    splitter.share()
    rewritten = {bill.label: splitter.rewritten(bill, file) for file, bill in enumerate(hosts)}
    return Split(
        bills=[rewritten.get(bill.label, bill) for bill in bills],
        estimates=splitter.estimates,
        lines=splitter.lines,
        billed_days=frozenset(db.values(f"SELECT day FROM {vendor}_covered")),
        prepaid_days=frozenset(db.values(f"SELECT day FROM {vendor}_drawn")),
    )


class Splitter:
    """Its steps build tables whose names start with the vendor's."""

    def __init__(self, db: Database, vendor: str, parameters: Parameters) -> None:
        self.db, self.vendor, self.parameters = db, vendor, parameters
        rates = " ".join(f"WHEN {literal(code)} THEN {rate}" for code, rate in parameters.rates.items())
        self.worth = f"effective::DOUBLE * CASE upper(currency) WHEN '' THEN 1 {rates} ELSE 1 END"

    def load(self, usage: str, hosts: Sequence[Export], cost_views: Sequence[str]) -> None:
        """The usage, the bills' rows for the vendor, and which of those are prepayments."""
        vendor, family = self.vendor, resale.FAMILY[self.vendor]
        self.db.run(f"""CREATE TABLE {vendor}_usage AS SELECT *, starts::DATE AS day, last_day(starts) AS month,
            {family} AS work, {self.worth} AS worth FROM ({usage})""")
        views = ", ".join(map(literal, cost_views))
        self.db.run(f"""CREATE TABLE {vendor}_sold AS
            WITH sold AS (
                SELECT *, {line_key("file", "day")} AS key, [{views}][file + 1] AS cost_view, last_day(day) AS month,
                    {resale.CLOUD} AS cloud, {family} AS work, {self.worth} AS worth,
                    coalesce({resale.COUNTS_USAGE}, false) AS counts_usage
                FROM {union(hosts)} WHERE {resale.is_sold(vendor)}),
            rate AS (SELECT 31 * sum(worth) / count(DISTINCT day) AS monthly_worth FROM {vendor}_usage)
            SELECT sold.*, coalesce({IS_PURCHASE} AND (ends > starts + INTERVAL {LONGEST_FEE_DAYS} DAY
                OR worth > {LARGEST_FEE_MONTHS} * monthly_worth AND NOT EXISTS (FROM sold other WHERE {IS_PURCHASE}
                    AND abs(date_diff('month', other.day, sold.day)) = 1)), false) AS is_prepaid
            FROM sold, rate""")

    def match(self, bills: Sequence[Export]) -> None:
        """Put lines and usage in pools. Usage has no `scope` on a day that its bill does not cover."""
        db, vendor = self.db, self.vendor
        accounts = f"(SELECT lower(account) FROM {vendor}_usage)"
        # Snowflake's own bill also has storage and serverless work. A marketplace's line of no cost was prepaid.
        is_other_work = "work IS NULL AND count(work) OVER bill > 0" if vendor == "Snowflake" else "false"
        db.run(f"""CREATE TABLE {vendor}_hosts AS
            WITH named AS (
                SELECT *, CASE WHEN lower(account) IN {accounts} THEN lower(account)
                    WHEN lower(account_name) IN {accounts} THEN lower(account_name) END AS own_account
                FROM {vendor}_sold WHERE {IS_USAGE} OR {IS_PURCHASE} AND NOT is_prepaid)
            SELECT *, CASE WHEN own_account IS NOT NULL THEN 'account ' || own_account
                WHEN count(own_account) OVER bill > 0 THEN NULL
                WHEN cloud IN (SELECT cloud FROM {vendor}_usage) THEN cloud
                WHEN cloud IS NULL OR EXISTS (FROM {vendor}_usage u WHERE u.cloud IS NULL) THEN 'any' END AS scope
            FROM named WINDOW bill AS (PARTITION BY provider, billing_account, month)
            QUALIFY NOT ({is_other_work}) AND bool_or(effective <> 0 OR counts_usage OR work IS NOT NULL) OVER bill""")
        db.run(f"""CREATE TABLE {vendor}_covered AS
            WITH exported AS (
                SELECT DISTINCT provider, billing_account, day, last_day FROM {union(bills)} WHERE {IS_USAGE}
                UNION SELECT provider, billing_account, day, last_day FROM {vendor}_hosts)
            SELECT DISTINCT scope, unnest(generate_series(e.day, e.last_day, INTERVAL 1 DAY))::DATE AS day
            FROM exported e JOIN (SELECT DISTINCT scope, provider, billing_account, month FROM {vendor}_hosts) h
                ON (h.provider, h.billing_account) IS NOT DISTINCT FROM (e.provider, e.billing_account)
                    AND h.month = last_day(e.day)
            WHERE scope IS NOT NULL""")
        db.run(f"""CREATE OR REPLACE TABLE {vendor}_usage AS
            SELECT u.*, coalesce(by_account.scope, by_cloud.scope, by_any.scope) AS scope FROM {vendor}_usage u
            LEFT JOIN {vendor}_covered by_account
                ON by_account.day = u.day AND by_account.scope = 'account ' || lower(u.account)
            LEFT JOIN {vendor}_covered by_cloud ON by_cloud.day = u.day AND by_cloud.scope = u.cloud
            LEFT JOIN {vendor}_covered by_any ON by_any.day = u.day AND by_any.scope = 'any'""")
        # A marketplace may bill a month's usage in one line, or in a few.
        db.run(f"""CREATE TABLE {vendor}_grains AS
            WITH billed AS (
                SELECT scope, month, list(DISTINCT work) AS works, count(DISTINCT day) AS days,
                    bool_or(last_day > day) AS is_long, bool_or(counts_usage OR work IS NOT NULL) AS is_itemised
                FROM {vendor}_hosts GROUP BY ALL),
            used AS (SELECT scope, month, list(DISTINCT work) AS works, count(DISTINCT day) AS days
                FROM {vendor}_usage GROUP BY ALL)
            SELECT scope, month, list_intersect(billed.works, used.works) AS shared_works,
                is_long OR NOT is_itemised AND 2 * billed.days <= used.days AS is_monthly
            FROM billed JOIN used USING (scope, month)""")
        for table in (f"{vendor}_hosts", f"{vendor}_usage"):
            db.run(f"""CREATE OR REPLACE TABLE {table} AS SELECT rows.*,
                    CASE WHEN list_contains(shared_works, work) THEN work ELSE {resale.NO_FAMILY} END AS family,
                    CASE WHEN is_monthly THEN month ELSE day END AS period
                FROM {table} rows LEFT JOIN {vendor}_grains USING (scope, month)""")

    def draw_down(self) -> None:
        """The days whose usage was paid for in advance: until the prepayments or their terms run out."""
        vendor = self.vendor
        term_ends = f"""CASE WHEN p.ends > p.starts + INTERVAL {LONGEST_FEE_DAYS} DAY THEN p.ends
            ELSE p.starts + INTERVAL 1 YEAR END"""
        self.db.run(f"""CREATE TABLE {vendor}_drawn AS
            WITH days AS (
                SELECT day, cloud, sum(worth) AS worth FROM {vendor}_usage WHERE scope IS NULL GROUP BY ALL),
            funded AS (
                SELECT d.day, d.cloud, d.worth, sum(p.worth) FILTER (p.day <= d.day) AS paid
                FROM days d JOIN {vendor}_sold p ON is_prepaid AND coalesce(p.cloud = d.cloud, true)
                GROUP BY ALL HAVING bool_or(d.day >= p.day AND d.day < {term_ends}))
            SELECT day, cloud, worth FROM funded QUALIFY sum(worth) OVER (ORDER BY day) <= paid + 0.005""")

    def share(self) -> None:
        """How much of each row the usage takes, and the line items that take its place."""
        db, vendor = self.db, self.vendor
        # Metering holds every warehouse of an account, whatever a credit costs there.
        is_all = "family <> 'other' AND count(DISTINCT account) <= 1" if vendor == "Snowflake" else "false"
        db.run(f"""CREATE TABLE {vendor}_pools AS
            WITH used AS (
                SELECT {POOL}, sum(quantity) AS used_quantity, sum(worth) AS used_worth,
                    count(worth) = count(*) AND sum(worth) > 0 AS is_priced,
                    list_distinct(flatten(list(DISTINCT {resale.tag_pairs("lower(tags)")}))) AS used_tags
                FROM {vendor}_usage GROUP BY ALL HAVING sum(quantity) > 0),
            billed AS (
                SELECT {POOL}, cost_view, sum(worth) AS worth, sum(effective) AS effective, max(currency) AS currency,
                    sum(quantity) FILTER (counts_usage) AS quantity, {is_all} AS is_all
                FROM {vendor}_hosts GROUP BY {POOL}, cost_view)
            SELECT *, least(1, round(CASE WHEN quantity > 0 THEN used_quantity / quantity
                WHEN is_priced AND worth > 0 AND NOT is_all THEN used_worth / worth ELSE 1 END, 9)) AS taken
            FROM billed JOIN used USING ({POOL})""")
        db.run(f"""CREATE VIEW {vendor}_weighed AS SELECT u.*,
                CASE WHEN is_priced THEN u.effective ELSE u.quantity::{SQL_DECIMAL} END AS weight
            FROM {vendor}_usage u JOIN (SELECT DISTINCT {POOL}, is_priced FROM {vendor}_pools) USING ({POOL})""")
        db.run(f"""CREATE TABLE {vendor}_taken AS
            SELECT DISTINCT key, taken AS of_billed, taken AS of_effective
            FROM {vendor}_hosts JOIN {vendor}_pools USING ({POOL}, cost_view)
            UNION SELECT key, 0, (SELECT coalesce(sum(worth), 0) FROM {vendor}_drawn) / sum(worth) OVER ()
            FROM {vendor}_sold WHERE is_prepaid""")
        taken = ", ".join(f"sum({part(f'h.{name}', 'taken')}) AS {name}" for name in AMOUNTS)
        shared = ", ".join(f"{part(name, 'upto')} - {part(name, 'before')} AS {name}" for name in AMOUNTS)
        # A tag of the bill's that the usage has too came from that usage. The others are the workspace's.
        inherited = f"""list_filter({resale.tag_pairs("h.tags")}, lambda tag:
            lower(tag.key) NOT IN {resale.CLUSTER_TAGS}
            AND NOT list_contains(used_tags, {{'key': lower(tag.key), 'value': lower(tag.value)}}))"""
        tags = """own_tags || list_filter(inherited, lambda tag:
            NOT list_contains(list_transform(own_tags, lambda own: lower(own.key)), lower(tag.key)))"""
        # Reports show each of Snowflake's warehouses as a service.
        own_service = "service" if vendor == "Snowflake" else "NULL::VARCHAR"
        db.run(f"""CREATE TABLE {vendor}_parts AS
            WITH lines AS (
                SELECT file, {POOL}, day, last_day, invoice_month, {", ".join(f"h.{label}" for label in LABELS)},
                    {inherited} AS inherited, min(starts) AS starts, max(ends) AS ends, {taken},
                    sum(h.quantity * taken) AS quantity
                FROM {vendor}_hosts h JOIN {vendor}_pools USING ({POOL}, cost_view) GROUP BY ALL),
            users AS (SELECT {POOL}, resource, {own_service} AS own_service, tags, sum(weight) AS weight
                FROM {vendor}_weighed GROUP BY ALL),
            shares AS (
                SELECT {POOL}, resource, own_service, {resale.tag_pairs("tags")} AS own_tags,
                    sum(weight) OVER running / sum(weight) OVER pool AS upto,
                    (sum(weight) OVER running - weight) / sum(weight) OVER pool AS before
                FROM users WHERE weight <> 0
                WINDOW pool AS (PARTITION BY {POOL}),
                    running AS (PARTITION BY {POOL} ORDER BY resource, tags, own_service))
            SELECT file, starts, ends, invoice_month, {", ".join(LABELS)}, resource, NULL AS variant,
                nullif(to_json(map_from_entries({tags}))::VARCHAR, '{{}}') AS tags, {shared},
                quantity * (upto - before) AS quantity
            FROM (SELECT * REPLACE (coalesce(own_service, service) AS service)
                FROM lines JOIN shares USING ({POOL}))""")

    @property
    def estimates(self) -> str:
        """Prepaid usage has its cost when it is used, and was billed before."""
        is_drawn = f"EXISTS (FROM {self.vendor}_drawn d WHERE d.day = u.day AND d.cloud IS NOT DISTINCT FROM u.cloud)"
        return f"""SELECT * REPLACE (CASE WHEN {is_drawn} THEN 0 ELSE billed END AS billed)
            FROM {self.vendor}_usage u WHERE scope IS NULL"""

    @property
    def lines(self) -> str:
        vendor, same = self.vendor, "provider, resource, sku, starts"
        return f"""SELECT {same}, currency, effective FROM ({self.estimates})
            UNION ALL SELECT {same}, pool.currency,
                (pool.effective::DOUBLE * taken * (weight / sum(weight) OVER (PARTITION BY {POOL})))::{SQL_DECIMAL}
            FROM {vendor}_weighed JOIN (FROM {vendor}_pools
                QUALIFY row_number() OVER (PARTITION BY {POOL} ORDER BY cost_view = 'actual', cost_view) = 1) pool
                USING ({POOL})
            UNION ALL SELECT {same}, currency, 0 FROM {vendor}_usage ANTI JOIN {vendor}_pools USING ({POOL})
            WHERE scope IS NOT NULL"""

    def rewritten(self, bill: Export, file: int) -> Export:
        """The bill with the usage's parts in place of what they took."""
        columns = ", ".join(f"{name}::{kind} AS {name}" for name, kind in TABLES["charges"].columns.items())
        parts = f"SELECT {columns} FROM {self.vendor}_parts WHERE file = {file}"
        target = self.db.scratch / f"{self.vendor}-split-{file}.parquet"
        reduced = daily_charges(parts, replace(bill.source, tags_json="tags"), self.parameters.resource_patterns)
        self.db.write(f"{self._rest(bill.sql, line_key(file, 'day'))} UNION ALL BY NAME {reduced}", target)

        def with_parts(export: Export) -> Export:
            if export.label != bill.label or not export.lines:
                return export
            as_text = "CASE WHEN typeof(tags) IN ('VARCHAR', 'JSON') THEN tags::VARCHAR ELSE to_json(tags)::VARCHAR END"
            lines = f"(SELECT * REPLACE ({', '.join(map(clean, LABELS))}, {as_text} AS tags) FROM ({export.lines}))"
            rest = self._rest(lines, line_key(file, "starts::DATE"))
            return replace(export, lines=f"{rest} UNION ALL BY NAME {parts}")

        def with_lines(db: Database) -> list[Export]:
            return [with_parts(export) for export in (bill.with_lines(db) if bill.with_lines else [])]

        return replace(with_parts(bill), sql=read_parquet(target), with_lines=bill.with_lines and with_lines)

    def _rest(self, rows: str, key: str) -> str:
        left = ", ".join(f"{name} - coalesce({part(name, f'of_{name}')}, 0) AS {name}" for name in AMOUNTS)
        return f"""SELECT * EXCLUDE (key, of_billed, of_effective)
                REPLACE ({left}, quantity * (1 - coalesce(of_billed, 0)) AS quantity)
            FROM {rows} LEFT JOIN (SELECT key, min(of_billed) AS of_billed, min(of_effective) AS of_effective
                FROM {self.vendor}_taken GROUP BY key) ON key = {key}
            WHERE of_billed IS DISTINCT FROM 1"""
