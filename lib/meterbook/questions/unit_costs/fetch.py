"""Cost for each run and each business unit."""

from meterbook.database import literal
from meterbook.dataset.dataset import Dataset
from meterbook.dataset.ledger.ledger import Ledger
from meterbook.display.blocks import Section, absent
from meterbook.model.periods import Month
from meterbook.questions.spend.fetch import NO_BILL
from meterbook.questions.unit_costs import show as efficiency
from meterbook.questions.unit_costs.compute import UnitCost


def unit_cost_section(data: Dataset) -> Section:
    if not (ledger := data.ledger):
        return absent(NO_BILL)
    db, found = data.db, []
    if db.has("units"):
        counted = "FROM own_units"
        found += sorted(_unit_costs(data, ledger, counted), key=lambda cost: (cost.subject is not None, -cost.cost))
    if data.has_runs:
        counted = """SELECT 'run' AS unit, NULL AS team, pipeline, happened_at::DATE AS day,
            (status = 'success')::INT AS quantity FROM own_runs"""
        found += sorted(_unit_costs(data, ledger, counted), key=lambda cost: cost.weight, reverse=True)
    if not found:
        if db.has("units") or data.has_runs:
            return absent("No count of runs or units covers the same days and owners as this month's costs.")
        return absent("Nothing to divide by. Add runs, or a table with date, unit and quantity.")
    return efficiency.unit_cost_section(found, data.scope)


def _unit_costs(data: Dataset, ledger: Ledger, counted: str) -> list[UnitCost]:
    """Cost and count cover the same days, unless a month has a single count, which stands for all of it."""
    # A team that took a pipeline over paid only for the days since.
    taken = f"(SELECT pipeline, since FROM pipeline_owners WHERE {bool(data.team)})"
    counts = f"""SELECT unit, team, pipeline, last_day(day) AS month, any_value(since) AS since,
            sum(quantity) FILTER (since IS NULL OR day >= since) AS quantity,
            count(DISTINCT day) = 1 AND min(unit) <> 'run' AS is_monthly, max(day) AS through
        FROM ({counted}) LEFT JOIN {taken} USING (pipeline)
        WHERE day BETWEEN '{data.scope.against.first_day}' AND '{data.scope.period.last_day}'
            AND (day IN (SELECT day FROM company_ledger) OR unit <> 'run' AND day <= '{data.scope.as_of}')
                GROUP BY ALL"""
    whole = [literal(m.last_day) for m in (data.scope.against, data.scope.period) if ledger.coverage.is_complete(m)]
    rows = data.db.rows(f"""
        WITH counts AS (SELECT *, max(through) OVER (PARTITION BY unit, month) AS counted_through FROM ({counts})),
        costs AS (SELECT day, team, pipeline, sum(effective) AS cost FROM ledger
                  WHERE day >= '{data.scope.against.first_day}' GROUP BY ALL),
        scoped AS (SELECT day, team, pipeline, sum(cost) AS cost FROM costs
                   GROUP BY GROUPING SETS ((day), (day, team), (day, pipeline))
                   HAVING grouping(team, pipeline) = 3 OR coalesce(team, pipeline) IS NOT NULL)
        SELECT unit, coalesce(c.pipeline, c.team), month, sum(cost), any_value(quantity)
        FROM counts c JOIN scoped s ON last_day(day) = month AND s.pipeline IS NOT DISTINCT FROM c.pipeline
            AND s.team IS NOT DISTINCT FROM (CASE WHEN c.pipeline IS NULL THEN c.team END)
        WHERE quantity > 0 AND CASE WHEN is_monthly THEN month IN ({", ".join(whole) or "NULL"})
                                        AND (since IS NULL OR since <= date_trunc('month', month))
                                    ELSE day <= counted_through AND (since IS NULL OR day >= since) END
        GROUP BY ALL ORDER BY ALL""")
    sums = {(unit, subject, Month.of(month)): (cost, float(n)) for unit, subject, month, cost, n in rows}
    return [
        UnitCost(unit, subject, *now, *sums.get((unit, subject, month - 1), (None, None)))
        for (unit, subject, month), now in sums.items()
        if month == data.scope.period
    ]
