"""Pricing each query by its billing model, as a part of the bill."""

from dataclasses import dataclass
from datetime import date

from meterbook.database import Database, Table, literal
from meterbook.dataset.dataset import Dataset
from meterbook.model.querying import BYTES_PER_TIB, MS_PER_HOUR, ON_DEMAND, RESERVED, SIZE_CREDITS, UNIT_PRICES
from meterbook.model.scope import Scope
from meterbook.reading.reductions import MAX_QUERY_HOURS

MODEL = f"""CASE WHEN provider <> 'BigQuery' THEN provider
    WHEN reservation <> 'default-pipeline' THEN '{RESERVED}' ELSE '{ON_DEMAND}' END"""
UNITS = {ON_DEMAND: f"bytes / {BYTES_PER_TIB}", RESERVED: f"slot_ms / {MS_PER_HOUR}"}
# The lines of a bill that each of BigQuery's models is a part of.
BILL_LINES = {
    ON_DEMAND: """service ILIKE '%bigquery%' AND (regexp_matches(sku, '(?i)analysis|on.?demand')
        OR (unit ILIKE 'tib' AND sku NOT ILIKE '%storage%'))""",
    RESERVED: """service ILIKE '%bigquery%'
        AND regexp_matches(concat(service, sku, unit), '(?i)slot|reservation|edition')""",
}
IS_CALL = "coalesce(provider = 'Snowflake' AND statement IN ('CALL', 'MULTI_STATEMENT'), false)"
PLAIN_SIZE = "regexp_replace(lower(size), '\\W', '', 'g')"


@dataclass(frozen=True)
class PricedQueries:
    """The executions with their `cost`, which is NULL where it is unknown, and the `days` that have any.

    By billing model, `bills` has the bill's day and cost, and `scales` what a price was multiplied by to fit it.
    """

    executions: Table
    days: list[date]
    bills: dict[str, Table]
    scales: dict[str, float]
    warehouse_hours: Table


def is_counted(scope: Scope, day: str = "day") -> str:
    """SQL that is true for the days whose queries the report counts."""
    return f"{day} BETWEEN '{scope.since}' AND '{scope.period.last_day}'"


def price_queries(data: Dataset, executions: Table, kinds: Table, texts: Table) -> PricedQueries:
    """Each execution's cost. A script is left out, since its children cost what it does."""
    db, listed = data.db, {}
    for model, units in UNITS.items():
        price, _ = data.parameters.price(UNIT_PRICES[model], data.scope.currency)
        listed[model] = f"({units} * {literal(price)}::DOUBLE)"
    cases = " ".join(f"WHEN '{model}' THEN {cost}" for model, cost in listed.items())
    sums = f"""SELECT model, day, is_script, sum(CASE model {cases} END) AS list_cost,
        count(warehouse) AS in_warehouses FROM {executions} GROUP BY ALL"""
    days = db.table("model_days", sums)
    hours = _warehouse_hours(data, executions)
    bills = _bills(data, days, hours)
    scales = {model: _scale(db, model, days, bills.get(model)) for model in UNITS}
    # Even a join with an empty table costs a pass over every execution.
    shares, signatures = "CROSS JOIN (SELECT NULL AS cost)", "CROSS JOIN (SELECT NULL AS signed_as)"
    if db.any(f"FROM {days} WHERE in_warehouses > 0"):
        shares = f"LEFT JOIN {_warehouse_costs(data, _slices(db, executions, kinds, texts), hours)} USING (id)"
    if db.any(f"FROM {days} WHERE is_script") and (children := _signed_children(db, executions, kinds)):
        signatures = f"LEFT JOIN {children} USING (id)"
    cases = " ".join(f"WHEN '{model}' THEN {listed[model]} * {scale}" for model, scale in scales.items())
    priced = f"""SELECT * REPLACE (coalesce(signed_as, kind) AS signed_as,
            CASE model {cases} ELSE if(warehouse IS NULL AND model = 'Snowflake', 0, cost) END AS cost)
        FROM {executions} {shares} {signatures} WHERE NOT is_script"""
    covered = db.values(f"SELECT DISTINCT day FROM {days} WHERE NOT is_script ORDER BY 1")
    return PricedQueries(db.view("priced_queries", priced), covered, bills, scales, hours)


def _signed_children(db: Database, executions: Table, kinds: Table) -> Table | None:
    """The script's kind for each child that lacks the comment that says whose it is."""
    rows = f"""SELECT child.id, script.kind AS signed_as
        FROM {executions} script JOIN {executions} child ON child.parent = script.id
        WHERE script.is_script AND script.kind IN (SELECT kind FROM {kinds} WHERE origin IS NOT NULL)
            AND child.kind NOT IN (SELECT kind FROM {kinds} WHERE is_tagged)"""
    children = db.table("signed_children", rows)
    return children if db.any(f"FROM {children}") else None


def _bills(data: Dataset, days: Table, warehouse_hours: Table) -> dict[str, Table]:
    """The bill's cost of each model, on each counted day that the history covers."""
    if not data.ledger or data.is_estimate:
        return {}
    metering = next((bill.lines for bill in data.priced.bills if bill.source.table == "metering"), None)
    bills = {}
    for model, first, last in data.db.rows(f"SELECT model, min(day), max(day) FROM {days} GROUP BY 1"):
        covered, of_vendor = f"day BETWEEN '{first}' AND '{last}'", f"provider = {literal(model)}"
        if model == "Databricks":
            rows = f"SELECT day, cost FROM {warehouse_hours} WHERE model = '{model}'"
        elif model == "Snowflake" and metering:
            cost = data.ledger.charges.conversion.of("effective")
            rows = f"SELECT starts::DATE AS day, {cost} AS cost FROM ({metering}) WHERE {covered}"
        else:
            lines = BILL_LINES.get(model, of_vendor)
            rows = f"SELECT day, effective AS cost FROM {data.ledger.company_rows} WHERE {lines} AND {covered}"
        sums = f"SELECT day, sum(cost) AS cost FROM ({rows}) WHERE {is_counted(data.scope)} GROUP BY day"
        bills[model] = data.db.table("billed_days", sums)
    return bills


def _scale(db: Database, model: str, days: Table, bill: Table | None) -> float:
    """What lowers all of a model's queries alike, so that a discount or free tier keeps them within the bill."""
    if not bill:
        return 1.0
    [(billed, listed)] = db.rows(f"""SELECT (SELECT sum(cost) FROM {bill}), sum(list_cost) FROM {days}
        WHERE model = '{model}' AND NOT is_script AND day IN (SELECT day FROM {bill})""")
    return min(1.0, max(float(billed), 0) / listed) if billed and listed else 1.0


def _warehouse_hours(data: Dataset, executions: Table) -> Table:
    """What each hour of a warehouse cost, with the share of it that the vendor attributes to queries."""
    hours = ["SELECT '' AS model, '' AS warehouse, now()::TIMESTAMP AS hour, 0.0::DOUBLE AS cost WHERE false"]
    if data.ledger and not data.is_estimate:
        for bill in data.priced.bills:
            hours.append(f"""SELECT provider, upper(resource), date_trunc('hour', starts),
                sum({data.ledger.charges.conversion.of("effective")})::DOUBLE FROM ({bill.lines})
                WHERE sku <> 'Cloud services' AND effective IS NOT NULL
                    AND upper(resource) IN (SELECT upper(warehouse) FROM {executions}) GROUP BY ALL""")
    busy = "SELECT '' AS warehouse, now()::TIMESTAMP AS hour, 1 AS busy_share, 0 AS credits WHERE false"
    if data.priced.metering:
        busy = f"""SELECT upper(warehouse) AS warehouse, date_trunc('hour', starts) AS hour,
            least(sum(attributed_credits)
                / nullif(sum(compute_credits) FILTER (attributed_credits IS NOT NULL), 0), 1) AS busy_share,
            sum(compute_credits)::DOUBLE AS credits FROM {data.priced.metering} GROUP BY ALL"""
    rows = f"""SELECT *, hour::DATE AS day FROM ({" UNION ALL ".join(hours)})
        LEFT JOIN ({busy}) USING (warehouse, hour)"""
    return data.db.table("warehouse_hours", rows)


def _warehouse_costs(data: Dataset, slices: str, hours: Table) -> Table:
    """Each execution's share of its warehouse's hours, by its time in each. What no query took is idle."""
    credits = " ".join(f"WHEN '{size}' THEN {count}" for size, count in SIZE_CREDITS.items())
    price, _ = data.parameters.price("snowflake_credit", data.scope.currency)
    since, last = data.scope.since, data.scope.period.last_day
    # Hours on the other side of the period's edge are another period's cost.
    is_same_period = f"(s.day >= '{since}') = (h.day >= '{since}') AND h.day <= '{last}'"
    rows = f"""WITH slices AS ({slices}),
        totals AS (SELECT model, warehouse, hour, sum(ms) AS all_ms FROM slices GROUP BY ALL)
        SELECT id, sum(CASE WHEN model IN (SELECT model FROM {hours})
            THEN h.cost * coalesce(busy_share, 1) * coalesce(ms / nullif(all_ms, 0), 0) * ({is_same_period})::INT
            ELSE ms / {MS_PER_HOUR} * {literal(price)}::DOUBLE * CASE {PLAIN_SIZE} {credits} END END) AS cost
        FROM slices s JOIN totals USING (model, warehouse, hour) LEFT JOIN {hours} h USING (model, warehouse, hour)
        GROUP BY id"""
    return data.db.table("warehouse_costs", rows)


def _slices(db: Database, executions: Table, kinds: Table, texts: Table) -> str:
    """SQL for the time that each execution took of each hour of its warehouse."""
    slices = f"""SELECT id, model, size, day, upper(warehouse) AS warehouse, hour, kind, started_at, finished_at,
            coalesce(summed_ms,
                epoch_ms(least(finished_at, hour + INTERVAL 1 HOUR)) - epoch_ms(greatest(started_at, hour))) AS ms
        FROM (SELECT *, unnest(generate_series(date_trunc('hour', started_at),
                  CASE WHEN summed_executions IS NOT NULL THEN started_at
                       ELSE least(finished_at, started_at + INTERVAL {MAX_QUERY_HOURS} HOUR) END,
                  INTERVAL 1 HOUR)) AS hour
              FROM {executions} WHERE warehouse IS NOT NULL)"""
    if not db.any(f"FROM {kinds} WHERE {IS_CALL}"):
        return slices
    # The history does not name a query's procedure. Its children are its user's queries that ran within it,
    # and it keeps only the time that they leave.
    return f"""WITH callers AS (SELECT DISTINCT ON (kind) kind, account, {IS_CALL} AS is_call FROM {texts}),
        nested AS (
            SELECT *, max(finished_at) FILTER (is_call) OVER (PARTITION BY account, hour
                ORDER BY started_at, finished_at DESC, is_call DESC, id
                ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) >= finished_at AS is_child
            FROM ({slices}) LEFT JOIN callers USING (kind))
        SELECT * REPLACE (CASE WHEN is_call AND ms > 0 THEN ms * greatest(0, 1 - coalesce(
            sum(ms) FILTER (is_child) OVER caller / sum(ms) FILTER (is_call) OVER caller, 0)) ELSE ms END AS ms)
        FROM nested WINDOW caller AS (PARTITION BY account, hour)"""
