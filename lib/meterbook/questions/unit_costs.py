"""Is the growth healthy? The cost for each run, order or customer, in three steps: fetch, compute, show."""

from dataclasses import dataclass
from decimal import Decimal

import pandas as pd

from meterbook.database import Table, literals
from meterbook.dataset import spending
from meterbook.dataset.dataset import Dataset, once
from meterbook.dataset.ledger.following import IS_DIRECT_USAGE
from meterbook.dataset.ledger.ledger import Ledger, within
from meterbook.display import words
from meterbook.display.blocks import Block, Section, Text, absent, number_field, table_of, text_field
from meterbook.display.spending import no_bill
from meterbook.display.words import Money
from meterbook.model.money import cents
from meterbook.model.periods import Month, Period
from meterbook.model.scope import Scope

Totals = dict[tuple[str, str | None], tuple[Decimal, float]]
"""Cost and quantity, by unit and subject."""


@dataclass(frozen=True)
class UnitCost:
    """What one unit costs, now and before. `subject` is the team or pipeline whose cost is divided, or None for all."""

    unit: str
    subject: str | None
    cost: Decimal
    quantity: float
    previous: float | None

    @property
    def current(self) -> float:
        return float(self.cost) / self.quantity

    @property
    def growth(self) -> float | None:
        return self.current / self.previous - 1 if self.previous else None

    @property
    def effect(self) -> float:
        """What the change in unit cost came to."""
        return abs(self.current - (self.previous or self.current)) * self.quantity


@once
def section(data: Dataset) -> Section:
    """Cost for each run and each business unit."""
    ledger, scope = data.ledger, data.scope
    if not ledger:
        return no_bill(scope)
    if not (data.units or data.run_rows):
        return absent("Nothing to divide by. Add runs, or a table with date, unit and quantity.")

    def unit_costs(counted: str) -> list[UnitCost]:
        counts = spending.billed_counts(data, ledger, counted)
        return compute(fetch(data, ledger, counts, scope.period), fetch(data, ledger, counts, scope.against))

    found = []
    if data.units:
        found += sorted(unit_costs(f"FROM {data.units}"), key=lambda cost: (cost.subject is not None, -cost.cost))
    if data.run_rows:
        runs = f"""SELECT 'run' AS unit, NULL AS team, pipeline, happened_at::DATE AS day,
            (status = 'success')::INT AS quantity FROM {data.run_rows}"""
        found += sorted(unit_costs(runs), key=lambda cost: (-cost.effect, -cost.cost))
    if not found:
        return absent(f"No count of runs or units covers the same days and owners as this {scope.period.noun}'s costs.")
    return show(found, scope)


def fetch(data: Dataset, ledger: Ledger, counts: Table, period: Period) -> Totals:
    """Cost and count over the same days, unless a month has a single count, which stands for all of it.

    A pipeline's counts are one, whichever teams they name, since its cost is not split by team here. A team that
    took a pipeline over has its usage since then, and all of its part of that month's credits, tax and pools.
    """
    months = Month.between(Month.of(period.first_day), period.last_month)
    whole = [m.last_day for m in months if set(m.days) <= set(period.days) and ledger.coverage.is_complete(m)]
    rows = data.db.rows(f"""
        WITH counts AS (
            SELECT unit, team, pipeline, last_day(day) AS month, any_value(since) AS since,
                sum(quantity) FILTER ({within(period)} AND (since IS NULL OR day >= since)) AS quantity,
                count(DISTINCT day) = 1 AND unit <> 'run' AS is_monthly,
                max(max(day)) OVER (PARTITION BY unit, month) AS counted_through
            FROM (SELECT * REPLACE (CASE WHEN pipeline IS NULL THEN team END AS team) FROM {counts})
            GROUP BY unit, team, pipeline, month),
        costs AS (
            SELECT day, is_usage, team, pipeline, sum(effective) AS cost
            FROM (SELECT *, {IS_DIRECT_USAGE} AS is_usage FROM {ledger.rows} WHERE {within(period)})
            GROUP BY day, is_usage, GROUPING SETS ((), (team), (pipeline))
            HAVING grouping(team, pipeline) = 3 OR coalesce(team, pipeline) IS NOT NULL),
        months AS (
            SELECT unit, coalesce(c.pipeline, c.team) AS subject, month, sum(cost) AS cost, any_value(quantity) AS n
            FROM counts c JOIN costs s ON last_day(day) = month AND s.pipeline IS NOT DISTINCT FROM c.pipeline
                AND s.team IS NOT DISTINCT FROM c.team
            WHERE quantity > 0 AND CASE WHEN is_monthly
                THEN month IN ({literals(whole)}) AND (since IS NULL OR since <= date_trunc('month', month))
                ELSE day <= counted_through AND (since IS NULL OR day >= since OR NOT is_usage) END
            GROUP BY ALL)
        SELECT unit, subject, sum(cost), sum(n)::DOUBLE FROM months GROUP BY ALL ORDER BY ALL""")
    return {(unit, subject): (cost, quantity) for unit, subject, cost, quantity in rows}


def compute(now: Totals, before: Totals) -> list[UnitCost]:
    previous = {key: float(cost) / quantity for key, (cost, quantity) in before.items() if cost}
    return [UnitCost(*key, cost, quantity, previous.get(key)) for key, (cost, quantity) in now.items()]


def show(costs: list[UnitCost], scope: Scope) -> Section:
    money, first = Money.of(scope), costs[0]
    labels = [f"{cost.unit} of {cost.subject}" if cost.subject else cost.unit for cost in costs]
    headline = f"The cost per {labels[0]} is {money.price(first.current)}"
    if first.growth is not None:
        moved = f"{'up' if first.growth > 0 else 'down'} {words.percent(abs(first.growth))} on {scope.against.name}"
        headline += f", {moved}" if abs(first.growth) >= 0.005 else f", the same as {scope.against.during}"
    frame = pd.DataFrame(
        [(c.unit, c.subject, c.quantity, cents(c.cost), c.previous, c.current, c.growth) for c in costs],
        columns=["unit", "subject", "quantity", "cost", "previous_unit_cost", "unit_cost", "growth"],
    )
    fields = [
        text_field("Cost per", "label"),
        number_field("Count", "quantity", words.number, minor=True),
        number_field(scope.against.name, "previous_unit_cost", money.price, minor=True),
        number_field(scope.period.name, "unit_cost", money.price),
        number_field("Change", "growth", words.signed_percent),
    ]
    table = table_of(frame.assign(label=labels), fields, most=12)
    method = "Effective cost, shared cost included, over successful runs or over the units that you count."
    blocks: list[Block] = [Text(words.sentence(headline), "lead"), table, Text(method, "method")]
    return Section(blocks, tables={"unit_costs": frame})
