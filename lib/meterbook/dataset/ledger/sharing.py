"""Splitting pools of shared cost, month by month, without creating or losing any."""

from decimal import Decimal

from meterbook.database import Database, Table, literal, literals
from meterbook.dataset.amounts import portions
from meterbook.dataset.names import Names, stated_team
from meterbook.model.allocation import Pool
from meterbook.model.errors import InputError, quoted, suggest
from meterbook.model.parameters import Parameters

MONTH = "last_day(day)"


def cumulative_shares(weights: str, whole: str, order: str) -> str:
    """SQL that adds to positive weights where each one's share of its `whole` `opens` and `closes`."""
    # Whole numbers, so that one receiver's end is exactly the next one's start.
    return f"""
        SELECT *, (sum(units) OVER running - units) / sum(units) OVER whole AS opens,
            sum(units) OVER running / sum(units) OVER whole AS closes
        FROM (SELECT *, ceil(weight / max(weight) OVER (PARTITION BY {whole}) * 1e14)::HUGEINT AS units
            FROM ({weights}))
        WINDOW whole AS (PARTITION BY {whole}),
            running AS (PARTITION BY {whole} ORDER BY {order} ROWS UNBOUNDED PRECEDING)"""


def share_pools(db: Database, table: Table, names: Names, runs: Table | None, units: Table | None) -> None:
    """Hand the table's pooled rows to their receivers."""
    parameters = names.parameters
    if not parameters.shared:
        return
    receivers = " UNION ALL ".join(
        f"""SELECT {literal(name)} AS pool, month, {"name" if _to(pool) == "pipeline" else "NULL"}::VARCHAR AS pipeline,
            {"name" if _to(pool) == "team" else "NULL"}::VARCHAR AS team, weight::DOUBLE AS weight, false AS is_idle
            FROM ({_weights(db, table, name, names, runs, units)}) WHERE weight > 0 AND name IS NOT NULL"""
        for name, pool in parameters.shared.items()
    )
    weights = db.table("weights", receivers)
    names.unify(weights, "pipeline")
    # A pipeline's share goes to the team that paid most for it in that month, or else in the latest with any sign.
    known = f"""SELECT pipeline, team, last_day(day) AS month, abs(sum(effective)) AS cost, max(day) AS seen_on
        FROM {table} WHERE charge IS NULL GROUP BY ALL"""
    if runs:
        known += f" UNION ALL SELECT pipeline, team, last_day(happened_at), 0, happened_at FROM {runs}"
    db.run(f"""UPDATE {weights} w SET team = coalesce({stated_team(parameters)}, (
        SELECT arg_max(k.team, (k.month, cost, seen_on, k.team)) FROM ({known}) k
        WHERE k.pipeline = w.pipeline AND k.month <= w.month))
        WHERE pipeline IS NOT NULL""")
    for name in parameters.shared:
        db.run(f"INSERT INTO {weights} {_remainder(db, table, weights, name, parameters)}")
    names.unify(weights, "team")
    shares = cumulative_shares(f"FROM {weights}", "pool, month", "is_idle, team, pipeline")
    split = f"""SELECT t.* REPLACE ({portions("opens", "closes")}, quantity * (closes - opens) AS quantity,
            s.pipeline AS pipeline, s.team AS team, s.is_idle AS is_idle)
        FROM {table} t JOIN ({shares}) s ON s.pool = t.pool AND s.month = {MONTH}"""
    with db.temporary("shares", split) as parts:
        db.run(f"DELETE FROM {table} WHERE pool IS NOT NULL; INSERT INTO {table} FROM {parts}")


def _to(pool: Pool) -> str:
    return "pipeline" if pool.split == "runs" else pool.to


def _weights(db: Database, table: Table, name: str, names: Names, runs: Table | None, units: Table | None) -> str:
    """SQL for the month, name and weight of a pool's receivers."""
    pool = names.parameters.shared[name]
    to, months = _to(pool), f"(SELECT DISTINCT {MONTH} AS month FROM {table})"
    among = [names.spelt(to, receiver) for receiver in pool.among]
    chosen = f"{to} IN ({literals(among)})" if among else "true"
    if pool.split == "fixed" or (pool.split == "even" and among):
        shares = pool.shares or dict.fromkeys(pool.among, Decimal(1))
        rows = ", ".join(f"({literal(receiver)}, {share})" for receiver, share in shares.items())
        return f"FROM {months}, (VALUES {rows}) AS shares(name, weight)"
    if pool.split in ("even", "direct"):
        rows = f"(FROM {table} WHERE follows IS NULL)"
        weight = "sign(sum(effective))" if pool.split == "even" else "sum(effective)"
    elif pool.split == "usage":
        counted = db.values(f"SELECT DISTINCT unit FROM {units}") if units else []
        if (pool.unit or "").lower() not in map(str.lower, counted):
            hint = suggest(pool.unit or "", counted) or "Add a table with date, unit, quantity and team."
            raise InputError(f"shared.{name}.unit is {quoted(pool.unit)}, but no input counts that. {hint}")
        rows, weight = f"(FROM {units} WHERE lower(unit) = lower({literal(pool.unit)}))", "sum(quantity)"
    else:
        if not (runs and db.any(f"FROM {runs} WHERE node_hours IS NOT NULL")):
            raise InputError(
                f"shared.{name} splits by runs, but none has node-hours. Add runs with nodes or node_hours."
            )
        # Only runs on days that the pool's bill covers, so that a part month is not overfilled.
        billed = f"SELECT day FROM {table} WHERE pool = {literal(name)} AND follows IS NULL"
        rows, weight = f"(SELECT *, happened_at::DATE AS day FROM {runs} WHERE day IN ({billed}))", "sum(node_hours)"
    known = db.values(f"SELECT DISTINCT {to} FROM {runs if pool.split == 'runs' else rows} WHERE {to} IS NOT NULL")
    for receiver in among:
        if receiver not in known:
            hint = suggest(receiver or "", known)
            raise InputError(f"shared.{name}.among has {quoted(receiver)}, who has nothing to split by. {hint}")
    return f"SELECT {MONTH} AS month, {to} AS name, {weight} AS weight FROM {rows} WHERE {chosen} GROUP BY ALL"


def _remainder(db: Database, table: Table, weights: Table, name: str, parameters: Parameters) -> str:
    """SQL for the weights of a cluster's idle time, and of the whole of a month that has no receiver."""
    pool = parameters.shared[name]
    capacity, pooled = "0", f"{table} WHERE pool = {literal(name)}"
    if pool.split == "runs":
        # One machine can be on the bill twice, as EC2 and as EMR, so services are not added up.
        hours = "sum(quantity) FILTER (regexp_matches(unit, '(?i)^(1 |(node|instance).?)?(hours?|hrs?)$'))"
        by_service = f"SELECT {hours} AS hours FROM {pooled} AND {MONTH} = m.month GROUP BY service"
        billed = f"(SELECT max(hours) FROM ({by_service}))"
        priced = f"cost / nullif({parameters.prices.node_hour or 'NULL'}, 0)"
        capacity = f"days * 24 * {pool.nodes}" if pool.nodes else f"coalesce({billed}, {priced})"
    months = f"""SELECT *, {capacity} AS capacity FROM (SELECT {MONTH} AS month,
        count(DISTINCT day) FILTER (follows IS NULL) AS days,
        coalesce(sum(effective) FILTER (follows IS NULL), 0) AS cost FROM {pooled} GROUP BY ALL) m"""
    if db.any(f"FROM ({months}) WHERE capacity IS NULL"):
        raise InputError(
            f"shared.{name}: its bill shows no node-hours, so idle time is unknown. Give shared.{name}.nodes."
        )
    label = literal(f"{name} (idle)" if pool.split == "runs" else None)
    used = f"SELECT month, sum(weight) AS used FROM {weights} WHERE pool = {literal(name)} GROUP BY month"
    return f"""SELECT {literal(name)}, month, {label}, {literal(pool.team)},
            CASE WHEN used IS NULL THEN 1 ELSE capacity - used END AS weight, true
        FROM ({months}) LEFT JOIN ({used}) USING (month) WHERE weight > 1e-9"""
