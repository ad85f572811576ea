"""The sums that drivers are looked for in, and the evidence on those that were found.

The bill's lines are passed over once. Only a driver that is a single resource needs them again.
"""

from collections.abc import Mapping, Sequence
from datetime import date, timedelta

import pandas as pd

from meterbook.database import Table, identifier, literal
from meterbook.dataset.dataset import Dataset
from meterbook.dataset.ledger.ledger import within
from meterbook.model.dimensions import TAG
from meterbook.model.periods import Period
from meterbook.model.scope import Scope
from meterbook.model.tables import DIMENSIONS
from meterbook.questions.drivers.compute import Resources, SliceName, shown_days

NAMED_RESOURCES = 5_000
MOST_TAGS = 3
FOUR_WEEKS_DAYS = 28
# The share of a slice's change that its counted resources make up.
COUNTED_SHARE = 0.95


def dimensions(data: Dataset) -> list[str]:
    assert data.costs
    resource = ["resource"] if data.costs.has_resources else []
    tags = data.costs.grouping_tags(data.scope.period)[:MOST_TAGS]
    return [*DIMENSIONS, "sku", "category", "pipeline", "team", *tags, *resource]


def movement(data: Dataset, dimensions: Sequence[str]) -> str:
    """SQL for the `previous`, `expected` and `current` cost on comparable days, by the dimensions."""
    assert data.costs
    before, now = _compared_rows(data)
    amounts = {"previous": ("effective", before), "current": ("effective", now)}
    sums = data.costs.sums(dimensions, amounts, {"stretch": _stretch(data)})
    return f"""SELECT *, previous * stretch AS expected FROM (
        SELECT * REPLACE (coalesce(previous, 0) AS previous, coalesce(current, 0) AS current) FROM ({sums}))"""


def leaves(data: Dataset, movement: Table, dimensions: Sequence[str]) -> pd.DataFrame:
    """The movement, with all but the largest resources summed. `parts` counts what a row holds."""
    columns = [identifier(name) for name in dimensions if name != "resource"]
    if "resource" in dimensions:
        largest = f"""SELECT resource FROM {movement} WHERE resource IS NOT NULL GROUP BY 1
            ORDER BY round(sum(abs(expected) + abs(current)), 6) DESC, 1 LIMIT {NAMED_RESOURCES}"""
        columns.append(f"CASE WHEN resource IN ({largest}) THEN resource END AS resource")
    sums = ", ".join(f"round(sum({name}), 9) AS {name}" for name in ("previous", "expected", "current"))
    return data.db.frame(
        f"SELECT {', '.join(columns)}, {sums}, count(*) AS parts FROM {movement} GROUP BY ALL ORDER BY ALL"
    )


def resources(data: Dataset, movement: Table, slices: Sequence[SliceName]) -> dict[int, Resources]:
    """By the number of each slice, the resources that make up its change, where the bill names them."""
    number = _slice_number(slices, {name: identifier(name) for conditions in slices for name in conditions})
    found = data.db.rows(f"""
        WITH moved AS (SELECT {number} AS number, resource, sum(current - expected) AS excess
                       FROM {movement} WHERE number IS NOT NULL GROUP BY 1, 2),
        shares AS (SELECT number, resource, round(excess / sum(excess) OVER (PARTITION BY number), 9) AS share
                   FROM moved),
        ranked AS (SELECT *, sum(share) OVER (PARTITION BY number ORDER BY share DESC, resource) - share AS larger
                   FROM shares WHERE share > 0 AND resource IS NOT NULL)
        SELECT number, count(*), arg_min(resource, larger), max(share), sum(share)
        FROM ranked WHERE larger < {COUNTED_SHARE} GROUP BY number""")
    return {number: Resources(*facts) for number, *facts in found}


def items(data: Dataset, slices: Sequence[SliceName]) -> pd.DataFrame:
    """Cost and quantity by the `number` of the slice, day and `item`, which is NULL without a SKU.

    `is_previous` and `is_current` mark the rows that are compared.
    """
    assert data.costs
    named = {name for conditions in slices for name in conditions}
    tags = "".join(f", {data.costs.column(name)}" for name in named if name.startswith(TAG))
    labels = f"day, feed, {', '.join(DIMENSIONS)}, sku, unit, category, is_spread, pipeline, team{tags}"
    rows = (
        f"SELECT {labels}, NULL::VARCHAR AS resource, effective, quantity FROM {data.costs.rows(named - {'resource'})}"
    )
    if "resource" in named:
        chosen = [resource for conditions in slices if (resource := conditions.get("resource"))]
        # These few resources' lines are taken out of the sums that hold them, so that no others need be read.
        rows = f"""WITH chosen AS MATERIALIZED (FROM {data.costs.rows_of(chosen, named)})
            {rows} UNION ALL SELECT {labels}, resource, effective, quantity FROM chosen
            UNION ALL SELECT {labels}, NULL, -effective, -quantity FROM chosen"""
    before, now = _compared_rows(data)
    days = _either(shown_days(data.scope), _usual_days(data.scope))
    return data.db.frame(f"""
        SELECT {_slice_number(slices, {name: data.costs.column(name) for name in named})} AS number, day,
            CASE WHEN sku IS NOT NULL THEN hash(provider, service, region, sku, unit)::VARCHAR END AS item,
            {before} AS is_previous, {now} AS is_current, {_stretch(data)} AS stretch,
            round(sum(effective)::DOUBLE, 9) AS cost, round(sum(quantity), 9) AS quantity
        FROM ({rows}) WHERE number IS NOT NULL AND {days} GROUP BY ALL ORDER BY ALL""")


def known_days(data: Dataset) -> dict[date, bool]:
    """The period's days and the usual ones on which no bill is missing, each with whether it is compared."""
    assert data.ledger
    period, against, coverage = data.scope.period, data.scope.against, data.ledger.coverage
    days = {*period.days, *_usual_days(data.scope).days}.intersection(
        *(coverage.days[feed] for feed in coverage.feeds_due(period, against))
    )
    numbers = set().union(*coverage.comparable(period, against).values())
    compared = {day for each in (period, against) for number, day in enumerate(each.days) if number in numbers}
    return {day: day in compared for day in sorted(days)}


def _usual_days(scope: Scope) -> Period:
    """The days that show how a cost varies anyway: the earlier period, and four weeks before it if either is short."""
    against = scope.against
    if min(scope.period.length, against.length) >= FOUR_WEEKS_DAYS:
        return against
    return Period(against.first_day - timedelta(FOUR_WEEKS_DAYS), against.last_day)


def _compared_rows(data: Dataset) -> tuple[str, str]:
    assert data.ledger
    period, against = data.scope.period, data.scope.against
    return data.ledger.comparable_rows(against, period), data.ledger.comparable_rows(period, against)


def _stretch(data: Dataset) -> str:
    """SQL for what carries a row's cost to the length of the period. Usage goes by days, and a fee by months."""
    assert data.ledger
    period, against = data.scope.period, data.scope.against
    if data.trust.like_for_like:
        return "1::DOUBLE"
    by_days = period.length / against.length
    if not (period.is_whole_months and against.is_whole_months):
        return f"CASE WHEN category = 'usage' OR is_spread THEN {by_days} ELSE 1 END::DOUBLE"
    by_months = len(period.months) / len(against.months)
    if not data.trust.is_daily:
        return f"{by_months}::DOUBLE"
    charge = "hash(service, sku, pipeline)"
    once_a_month = f"""SELECT {charge} FROM {data.ledger.rows} WHERE {_either(period, against)} AND effective <> 0
        GROUP BY 1 HAVING count(DISTINCT day) = count(DISTINCT last_day(day))"""
    is_fee = f"category <> 'usage' OR is_spread OR {charge} IN ({once_a_month})"
    return f"CASE WHEN {is_fee} THEN {by_months} ELSE {by_days} END::DOUBLE"


def _either(period: Period, against: Period) -> str:
    return f"({within(period)} OR {within(against)})"


def _slice_number(slices: Sequence[SliceName], columns: Mapping[str, str]) -> str:
    """SQL for the position of the first slice that holds a row."""

    def holds(conditions: SliceName) -> str:
        return " AND ".join(f"({columns[name]}) IS NOT DISTINCT FROM {literal(v)}" for name, v in conditions.items())

    return f"CASE {' '.join(f'WHEN {holds(conditions)} THEN {n}' for n, conditions in enumerate(slices))} END"
