"""Discounts, credits, tax and commitment fees without an owner go to the usage that they arose from."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from meterbook.database import Database, Table
from meterbook.dataset.amounts import portions
from meterbook.dataset.ledger.sharing import cumulative_shares

CATEGORY = "coalesce(lower(category), 'usage')"
IS_SAVINGS_PLAN = "regexp_matches(coalesce(service, ''), '(?i)savings ?plan')"
# Negative usage that has a quantity corrects the usage itself.
IS_REDUCTION = "coalesce(least(billed, effective) < 0 AND coalesce(quantity, 0) = 0, false)"
OWNER = "team, pipeline, pool, tag"
# The ledger's only evidence of who had a thing on a day. Other charges, and a pool's parts, are placed by the month.
IS_DIRECT_USAGE = "(category = 'usage' AND charge IS NULL AND pool IS NULL)"


def charge_kind(is_reduction: str = IS_REDUCTION) -> str:
    """SQL for what a row is where it is not usage or a purchase that stands on its own."""
    return f"""CASE {CATEGORY}
        WHEN 'usage' THEN CASE WHEN NOT {is_reduction} THEN NULL
                               WHEN lower(commitment) = 'used' THEN 'negation' ELSE 'discount' END
        WHEN 'tax' THEN 'tax'
        WHEN 'purchase' THEN CASE WHEN effective = 0 OR commitment IS NOT NULL THEN 'commitment'
                                  WHEN effective < 0 THEN 'credit' END
        ELSE CASE WHEN effective = 0 AND {IS_SAVINGS_PLAN} THEN 'commitment'
                  WHEN {CATEGORY} = 'credit' OR least(billed, effective) < 0 THEN 'credit' END END"""


PAYER = ("provider", "billing_account")
LEVELS = {
    "SKU": (*PAYER, "account", "service", "sku"),
    "service": (*PAYER, "account", "service"),
    "account": (*PAYER, "account"),
    "payer's SKU": (*PAYER, "service", "sku"),
    "payer's service": (*PAYER, "service"),
    "payer": PAYER,
}


@dataclass(frozen=True)
class Match:
    """Splits the waiting rows on which `charges` holds over the `usage` rows of the same `level` and invoice.

    With `by_days`, it takes the usage of the charge's own days. Where no owner has any `weight`, `fallback` serves.
    """

    charges: str
    usage: str
    level: str
    weight: str = "billed"
    fallback: str = "effective"
    by_days: bool = False


def _matches(table: Table) -> list[Match]:
    """The matches in order, since later ones are levied on earlier. A charge takes the first that finds usage."""
    negation, fee, tax = "charge = 'negation'", "charge = 'commitment'", "charge = 'tax'"
    credit, covered = "charge IN ('discount', 'credit')", "commitment = 'used'"
    # AWS names each reservation's service on its fee, and bills reserved usage at nothing.
    is_reservation = f"commitment = 'unused' AND category = 'purchase' AND NOT {IS_SAVINGS_PLAN}"
    is_reserved = f"""service IN (SELECT service FROM {table} WHERE {is_reservation})
        AND coalesce({fee}, billed = 0)"""
    is_used_in_service = f"service IN (SELECT service FROM {table} WHERE {covered})"
    is_prepaid = f"commitment IS NOT NULL OR {fee} OR (category = 'usage' AND billed = 0)"
    is_tagged_elsewhere = f"""(account, sku, day) IN
        (SELECT (account, sku, day) FROM {table} WHERE charge = 'discount' AND is_tagged)"""
    gross = f"({credit} OR {tax}) IS NOT true"
    return [
        Match(negation, covered, "SKU", fallback="0", by_days=True),
        *(Match(negation, covered, level, fallback="0") for level in LEVELS),
        # A commitment serves all of a payer's accounts. What it did not cover weighs too, and so keeps its part.
        Match(f"{fee} AND effective > 0", f"{covered} AND charge IS NULL", "payer"),
        Match(
            f"{fee} AND (({is_reservation}) OR {is_used_in_service})",
            "commitment IS NOT NULL AND billed = 0",
            "payer's service",
            weight="effective",
        ),
        Match(fee, f"({is_prepaid}) AND ({is_reserved}) IS NOT true", "payer", "effective - billed", fallback="0"),
        # Where a vendor copies tags to a SKU's discounts, the one without tags is for the usage without.
        Match(f"charge = 'discount' AND {is_tagged_elsewhere}", "charge IS NULL AND NOT is_tagged", "SKU"),
        *(Match(credit, gross, level, by_days=by_days) for level in LEVELS for by_days in (True, False)),
        # Tax is levied on an invoice, whichever day it is dated.
        *(Match(tax, f"({tax}) IS NOT true", level) for level in LEVELS),
    ]


def follow_usage(db: Database, table: Table, by_resource: Callable[[], Table | None]) -> None:
    """Give the table's unclaimed charges to the owners of their usage, and say in `follows` how they were matched.

    `by_resource` builds a table of placed cost by resource, where a waiting charge names one.
    """
    if not db.any(f"FROM {table} WHERE charge IS NOT NULL AND NOT is_claimed"):
        return
    if not db.any(f"FROM {table} WHERE coalesce({OWNER}) IS NOT NULL"):
        return
    waiting = _set_aside(db, table)
    if db.any(f"FROM {waiting} WHERE charge IN ('discount', 'credit', 'tax')") and (resources := by_resource()):
        keys = [*LEVELS["SKU"], "category", "charge", "month"]
        _hand_over(db, table, waiting, "true", keys, _resource_weights(resources, keys), "resource")
    for match in _matches(table):
        keys = [*LEVELS[match.level], *(("day", "last_day") if match.by_days else ("invoice_month",))]
        # A row without a SKU says nothing of the usage that has none either.
        named = "true" if match.level == "payer" else f"{LEVELS[match.level][-1]} IS NOT NULL"
        charges = f"({match.charges}) AND {named}"
        if db.any(f"FROM {waiting} WHERE {charges}"):
            level = match.level.removeprefix("payer's ")
            _hand_over(db, table, waiting, charges, keys, _weights(table, waiting, match, charges, keys), level)
    db.run(f"INSERT INTO {table} SELECT * EXCLUDE (month) FROM {waiting}; DROP TABLE {waiting}")


def _set_aside(db: Database, table: Table) -> Table:
    """The charges that may follow, taken out of the table. A fee's effective cost is what went unused, and stays."""
    # A rule that places usage is about that usage, and not about the charges that it happens to match.
    is_waiting = f"""charge IS NOT NULL AND NOT is_claimed AND (NOT is_named OR (rule, invoice_month) IN
        (SELECT (rule, invoice_month) FROM {table} WHERE is_named AND charge IS NULL AND category = 'usage'))"""
    # Without AWS's amortisation columns, a plan's negation and whole fee count as effective cost.
    is_unamortised = f"""{IS_SAVINGS_PLAN} AND invoice_month IN
        (SELECT invoice_month FROM {table} WHERE charge = 'negation' AND effective < 0)"""
    stays = f"charge IN ('commitment', 'negation') AND effective > 0 AND NOT ({is_unamortised})"
    waiting = db.table("waiting", f"SELECT *, last_day(day) AS month, {stays} AS stays FROM {table} WHERE {is_waiting}")
    db.run(f"""DELETE FROM {table} WHERE {is_waiting};
        INSERT INTO {table} SELECT * EXCLUDE (month, stays) REPLACE (0 AS billed) FROM {waiting} WHERE stays;
        UPDATE {waiting} SET effective = 0, quantity = NULL WHERE stays;
        DELETE FROM {waiting} WHERE billed = 0 AND effective = 0 AND stays;
        ALTER TABLE {waiting} DROP stays""")
    return waiting


def _same(keys: Sequence[str], one: str, other: str) -> str:
    return " AND ".join(f"{one}.{key} IS NOT DISTINCT FROM {other}.{key}" for key in keys)


def _weights(table: Table, waiting: Table, match: Match, charges: str, keys: Sequence[str]) -> str:
    """SQL for the keys, the owner and its weight."""
    listed = ", ".join(keys)
    wanted = f"SELECT {listed}, abs(sum(billed)) AS size FROM {waiting} WHERE {charges} GROUP BY ALL"
    usage = f"""SELECT {listed}, {OWNER}, sum({match.weight}) AS chosen, sum({match.fallback}) AS fallback
        FROM {table} WHERE {match.usage} GROUP BY ALL"""
    # A charge that is larger than its own day's usage is the month's, and than the paying account's, everybody's.
    is_enough = "sum(weight) OVER whole >= size * 0.999999"
    if match.by_days:
        wanted = f"SELECT *, day + unnest(range(last_day - day + 1))::INT AS on_day FROM ({wanted})"
        usage = f"SELECT *, day + unnest(range(last_day - day + 1))::INT AS on_day FROM ({usage})"
        joined, part = _same([*LEVELS[match.level], "on_day"], "c", "u"), "1 / (u.last_day - u.day + 1)"
    else:
        joined, part = _same(keys, "c", "u"), "1"
        # QUALIFY needs its window function even where every row passes.
        is_enough += " OR (account = billing_account) IS NOT true" if "account" in keys else " OR true"
    # Sums of decimals, so that the shares are the same in every run.
    sums = [f"sum((u.{name} * {part})::DECIMAL(38, 12)) AS {name}" for name in ("chosen", "fallback")]
    owners = f"""SELECT {", ".join(f"c.{key}" for key in keys)}, size, {OWNER}, {", ".join(sums)}
        FROM ({wanted}) c JOIN ({usage}) u ON {joined} GROUP BY ALL"""
    return f"""SELECT {listed}, {OWNER}, weight::DOUBLE AS weight, false AS is_rest
        FROM (SELECT *, CASE WHEN max(chosen) OVER (PARTITION BY {listed}) > 0 THEN chosen ELSE fallback END AS weight
              FROM ({owners}))
        WHERE weight > 0 WINDOW whole AS (PARTITION BY {listed}) QUALIFY {is_enough}"""


def _resource_weights(resources: Table, keys: Sequence[str]) -> str:
    """SQL for weights that split each kind of charge as its month's line items are, since the ledger has no resources.

    `is_rest` marks the part that names no resource with usage, which goes on waiting.
    """
    lines = f"(SELECT *, last_day(day) AS month, lower(resource) AS name FROM {resources})"
    usage = f"""SELECT *, cost / sum(cost) OVER (PARTITION BY provider, name, month) AS share
        FROM (SELECT provider, name, month, {OWNER}, sum(effective) AS cost FROM {lines}
              WHERE charge IS NULL AND name IS NOT NULL GROUP BY ALL HAVING cost > 0)"""
    return f"""SELECT {", ".join(f"c.{key}" for key in keys)}, u.team, u.pipeline, u.pool, u.tag,
            share IS NULL AS is_rest, sum((abs(c.effective) * coalesce(share, 1))::DECIMAL(38, 12))::DOUBLE AS weight
        FROM (FROM {lines} WHERE charge IN ('discount', 'credit', 'tax') AND NOT is_claimed) c
        LEFT JOIN ({usage}) u ON c.name = u.name AND {_same(["provider", "month"], "c", "u")}
        GROUP BY ALL HAVING weight > 0"""


def _hand_over(
    db: Database, table: Table, waiting: Table, charges: str, keys: Sequence[str], weights: str, level: str
) -> None:
    """Split the waiting rows that have weights, exactly, and move the parts into the table."""
    split = f"""SELECT w.* REPLACE ({portions("opens", "closes")}, quantity * (closes - opens) AS quantity), is_rest,
            p.team AS new_team, p.pipeline AS new_pipeline, p.pool AS new_pool, p.tag AS new_tag
        FROM (SELECT *, rowid AS position FROM {waiting} WHERE {charges}) w
        JOIN ({cumulative_shares(weights, ", ".join(keys), f"is_rest, {OWNER}")}) p ON {_same(keys, "w", "p")}"""
    added = "position, is_rest, new_team, new_pipeline, new_pool, new_tag"
    with db.temporary("parts", split) as parts:
        db.run(f"""DELETE FROM {waiting} WHERE rowid IN (SELECT position FROM {parts});
            INSERT INTO {waiting} BY NAME SELECT * EXCLUDE ({added}) FROM {parts} WHERE is_rest;
            INSERT INTO {table} BY NAME SELECT * EXCLUDE (month, {added}) REPLACE (
                new_team AS team, new_pipeline AS pipeline, new_pool AS pool, coalesce(tag, new_tag) AS tag,
                CASE WHEN charge = 'negation' THEN commitment END AS commitment, NULL AS rule, '{level}' AS follows)
            FROM {parts} WHERE NOT is_rest""")
