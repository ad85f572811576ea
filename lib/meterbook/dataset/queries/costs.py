"""Pricing each query by its billing model, as a part of the bill."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal

from meterbook.database import Database, literal
from meterbook.dataset.ledger.ledger import Ledger
from meterbook.dataset.queries.kinds import load_kinds, short_names
from meterbook.inputs.exports import Inputs
from meterbook.model.parameters import Parameters
from meterbook.model.querying import BYTES_PER_TIB, MS_PER_HOUR, SIZE_CREDITS
from meterbook.reading.records import each_once
from meterbook.reading.reductions import MAX_QUERY_HOURS
from meterbook.reading.scan import Export

ON_DEMAND, RESERVED = "BigQuery on demand", "BigQuery slots"
# The lines of a bill that each of BigQuery's models is a part of.
BILL_LINES = {
    ON_DEMAND: "regexp_matches(sku, '(?i)analysis|on.?demand') OR (unit ILIKE 'tib' AND sku NOT ILIKE '%storage%')",
    RESERVED: "regexp_matches(concat(service, sku, unit), '(?i)slot|reservation|edition')",
}

IS_CALL = "coalesce(provider = 'Snowflake' AND statement IN ('CALL', 'MULTI_STATEMENT'), false)"


@dataclass(frozen=True)
class Reconciliation:
    """One billing model over the days that the history covers. `billed` is None where no bill covers it."""

    model: str
    queries: Decimal
    billed: Decimal | None
    unpriced_queries: int
    scaled_by: float = 1


class QueryCosts:
    """Builds the `queries` view: each execution from `first` to `last`, with its model and cost. NULL is unpriced."""

    def __init__(
        self,
        db: Database,
        inputs: Inputs,
        ledger: Ledger | None,
        priced: list[Export],
        parameters: Parameters,
        currency: str,
        first: date,
        since: date,
        last: date,
    ) -> None:
        self.db, self.ledger, self.parameters, self.currency = db, ledger, parameters, currency
        self.metering = next((bill.lines for bill in priced if bill.source.table == "metering"), None)
        self.period = f"day BETWEEN '{since}' AND '{last}'"
        self._load_executions(inputs, first, last)
        load_kinds(db, inputs.of("queries"), parameters)
        self._share_warehouses(priced, since)
        self.scales = {model: self._scale(model) for model in BILL_LINES}
        cases = " ".join(
            f"WHEN '{model}' THEN {self._list_cost(model)} * {scale}" for model, scale in self.scales.items()
        )
        # A script's children lack the comment that says whose they are.
        db.run("""CREATE TABLE signed_children AS SELECT child.id, script.kind AS signed_as
            FROM executions script JOIN executions child ON child.parent = script.id
            WHERE script.is_script AND script.kind IN (SELECT kind FROM kinds WHERE origin IS NOT NULL)
                AND child.kind NOT IN (SELECT kind FROM kinds WHERE is_tagged)""")

        def joined(table: str, column: str) -> str:
            """Even a join with an empty table costs a pass over every execution."""
            return (
                f"LEFT JOIN {table} USING (id)"
                if db.rows(f"FROM {table} LIMIT 1")
                else f"CROSS JOIN (SELECT NULL AS {column})"
            )

        db.run(f"""CREATE VIEW queries AS
            SELECT * REPLACE (coalesce(signed_as, kind) AS signed_as,
                CASE model {cases} ELSE CASE WHEN warehouse IS NULL AND model = 'Snowflake' THEN 0
                    ELSE cost END END AS cost)
            FROM executions {joined("warehouse_costs", "cost")} {joined("signed_children", "signed_as")}
            WHERE NOT is_script""")

    def _load_executions(self, inputs: Inputs, first: date, last: date) -> None:
        model = f"""CASE WHEN provider <> 'BigQuery' THEN provider WHEN reservation IS NULL THEN '{ON_DEMAND}'
            WHEN reservation <> 'default-pipeline' THEN '{RESERVED}' ELSE '{ON_DEMAND}' END"""
        period = f"created_at >= '{first}' AND created_at < DATE '{last}' + 1"
        unique = each_once(self.db, inputs.of("queries"), period)
        rows = f"SELECT *, created_at::DATE AS day, {model} AS model FROM {unique}"
        self.db.run(f"CREATE VIEW executions AS {rows}")
        accesses = inputs.of("accesses")
        known = (
            each_once(self.db, accesses)
            if accesses
            else "(SELECT '' AS id, '' AS tables, '' AS written, now() AS created_at WHERE false)"
        )
        self.db.run(f"""CREATE VIEW accesses AS SELECT hash(id) AS id, created_at, {short_names("tables")} AS tables,
            {short_names("written")} AS written FROM {known}""")

    def _list_cost(self, model: str) -> str:
        name, units = (
            ("bigquery_tib", f"bytes / {BYTES_PER_TIB}")
            if model == ON_DEMAND
            else ("slot_hour", f"slot_ms / {MS_PER_HOUR}")
        )
        return f"({units} * {literal(self.parameters.price(name, self.currency)[0])}::DOUBLE)"

    def _billed_days(self, model: str) -> str | None:
        """SQL for the bill's cost of a model on each of the period's days that the history covers."""
        if not self.ledger:
            return None
        lines = (
            f"service ILIKE '%bigquery%' AND ({BILL_LINES[model]})" if model in BILL_LINES else f"provider = '{model}'"
        )
        if model == "Databricks":
            return (
                f"SELECT hour::DATE AS day, sum(cost) AS cost FROM warehouse_hours WHERE model = '{model}' "
                f"AND {self.period} GROUP BY ALL"
            )
        covered = f"SELECT min(day) AS first, max(day) AS last FROM executions WHERE model = '{model}'"
        if model == "Snowflake" and self.metering:
            return f"""SELECT starts::DATE AS day, sum({self.ledger.charges.conversion.of("effective")}) AS cost
                FROM ({self.metering}), ({covered}) WHERE {self.period} AND day BETWEEN first AND last GROUP BY day"""
        return f"""SELECT day, sum(effective) AS cost FROM company_ledger, ({covered})
            WHERE {lines} AND {self.period} AND day BETWEEN first AND last GROUP BY day"""

    def _scale(self, model: str) -> float:
        """Queries never cost more than the bill: a discount or free tier on it lowers them all alike."""
        if not (days := self._billed_days(model)) or not (
            billed := self.db.values(f"SELECT sum(cost) FROM ({days})")[0]
        ):
            return 1.0
        listed = self.db.values(f"""SELECT sum({self._list_cost(model)}) FROM executions
            WHERE model = '{model}' AND NOT is_script AND day IN (SELECT day FROM ({days}))""")[0]
        return min(1.0, max(float(billed), 0) / listed) if listed else 1.0

    def _share_warehouses(self, priced: list[Export], since: date) -> None:
        """Each warehouse-hour's cost goes to its queries by their time in that hour. What no query took is idle."""
        db, hours = (
            self.db,
            ["SELECT '' AS model, '' AS warehouse, now()::TIMESTAMP AS hour, 0.0::DOUBLE AS cost WHERE false"],
        )
        for bill in priced if self.ledger else ():
            assert self.ledger
            hours.append(f"""SELECT provider, upper(resource), date_trunc('hour', starts),
                sum({self.ledger.charges.conversion.of("effective")})::DOUBLE FROM ({bill.lines})
                WHERE sku <> 'Cloud services' AND effective IS NOT NULL
                    AND upper(resource) IN (SELECT upper(warehouse) FROM executions) GROUP BY ALL""")
        busy = "SELECT '' AS warehouse, now()::TIMESTAMP AS hour, 1 AS busy_share WHERE false"
        if db.has("metering"):
            busy = """SELECT upper(warehouse) AS warehouse, date_trunc('hour', starts) AS hour,
                least(sum(attributed_credits) / nullif(sum(compute_credits), 0), 1) AS busy_share FROM metering
                WHERE attributed_credits IS NOT NULL GROUP BY ALL"""
        db.run(f"""CREATE TABLE warehouse_hours AS SELECT *, hour::DATE AS day FROM ({" UNION ALL ".join(hours)})
            LEFT JOIN ({busy}) USING (warehouse, hour)""")
        credits = " ".join(f"WHEN '{size}' THEN {count}" for size, count in SIZE_CREDITS.items())
        price = literal(self.parameters.price("snowflake_credit", self.currency)[0])
        # Hours on the other side of the period's edge are another period's cost.
        db.run(f"""CREATE TABLE warehouse_costs AS
            WITH slices AS ({self._slices()}),
            totals AS (SELECT model, warehouse, hour, sum(ms) AS all_ms FROM slices GROUP BY ALL)
            SELECT id, sum(CASE WHEN model IN (SELECT model FROM warehouse_hours)
                THEN h.cost * coalesce(busy_share, 1) * coalesce(ms / nullif(all_ms, 0), 0)
                     * ((s.day >= '{since}') = (h.day >= '{since}') AND (h.day < '{since}' OR h.{self.period}))::INT
                ELSE ms / {MS_PER_HOUR} * {price}::DOUBLE * CASE regexp_replace(lower(size), '\\W', '',
                    'g') {credits} END END) AS cost
            FROM slices s JOIN totals USING (model, warehouse, hour) LEFT JOIN warehouse_hours h USING (model,
                warehouse, hour)
            GROUP BY id""")

    def _slices(self) -> str:
        """SQL for the time that each execution took of each hour of its warehouse."""
        slices = f"""SELECT id, model, size, day, upper(warehouse) AS warehouse, hour, kind, started_at, finished_at,
                coalesce(summed_ms,
                    epoch_ms(least(finished_at, hour + INTERVAL 1 HOUR)) - epoch_ms(greatest(started_at, hour))) AS ms
            FROM (SELECT *, unnest(generate_series(date_trunc('hour', started_at),
                      CASE WHEN summed_executions IS NOT NULL THEN started_at
                           ELSE least(finished_at, started_at + INTERVAL {MAX_QUERY_HOURS} HOUR) END,
                      INTERVAL 1 HOUR)) AS hour
                  FROM executions WHERE warehouse IS NOT NULL)"""
        if not self.db.rows(f"FROM kinds WHERE {IS_CALL} LIMIT 1"):
            return slices
        # The history does not name a query's procedure. Its children are its user's queries that ran within it,
        # and it keeps only the time that they leave.
        return f"""WITH callers AS (SELECT DISTINCT ON (kind) kind, account, {IS_CALL} AS is_call FROM kind_texts),
            nested AS (
                SELECT *, max(finished_at) FILTER (is_call) OVER (PARTITION BY account, hour
                    ORDER BY started_at, finished_at DESC, is_call DESC, id
                    ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) >= finished_at AS is_child
                FROM ({slices}) LEFT JOIN callers USING (kind))
            SELECT * REPLACE (CASE WHEN is_call AND ms > 0 THEN ms * greatest(0, 1 - coalesce(
                sum(ms) FILTER (is_child) OVER caller / sum(ms) FILTER (is_call) OVER caller, 0)) ELSE ms END AS ms)
            FROM nested WINDOW caller AS (PARTITION BY account, hour)"""

    def reconcile(self, costs: str) -> list[Reconciliation]:
        """`costs` is a table with model, day, cost and unpriced. Days that the bill lacks are estimates,
        on a line apart."""
        found = []
        for model in self.db.values(f"SELECT DISTINCT model FROM {costs} WHERE {self.period} ORDER BY 1"):
            days = self._billed_days(model) or "SELECT NULL::DATE AS day, 0 AS cost WHERE false"
            billed = self.db.values(f"SELECT sum(cost) FROM ({days})")[0]
            parts = self.db.rows(f"""SELECT day IN (SELECT day FROM ({days})) AS is_billed, coalesce(sum(cost),
                0), sum(unpriced)
                FROM {costs} WHERE model = '{model}' AND {self.period} GROUP BY ALL ORDER BY is_billed DESC""")
            found += [
                Reconciliation(
                    model,
                    Decimal(cost),
                    Decimal(billed) if is_billed else None,
                    int(unpriced),
                    self.scales.get(model, 1),
                )
                for is_billed, cost, unpriced in parts
            ]
        return found
