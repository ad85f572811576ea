"""Each run with its team and cost."""

from decimal import Decimal

from meterbook.engine.database import Database
from meterbook.engine.names import stated_team
from meterbook.model.parameters import Parameters


def own_runs(db: Database, parameters: Parameters, node_hour_price: Decimal | None, cost: str, billed: bool) -> None:
    """Builds `company_runs`: each run with its team and cost. A run splits its pipeline's bill for the day.

    `cost` is SQL for a run's own cost in the report's currency.
    """
    lines = (
        "company_ledger" if billed else "(SELECT '' AS pipeline, '' AS team, DATE '2000-01-01' AS day, 0 AS effective)"
    )
    weight = "coalesce(node_hours, hours, 1)"
    share = f"day_cost * {weight} / nullif(sum({weight}) OVER (PARTITION BY pipeline, day), 0)"
    db.run(f"""CREATE TABLE company_runs AS
        WITH days AS (SELECT pipeline, day, sum(effective)::DOUBLE AS day_cost FROM {lines} GROUP BY ALL),
        owners AS (SELECT pipeline, arg_max(team, (day, effective)) AS billed_team FROM {lines} GROUP BY ALL),
        joined AS (
            SELECT *, {share} AS billed_cost, node_hours * {node_hour_price or "NULL"} AS estimate
            FROM (SELECT *, happened_at::DATE AS day FROM runs)
            LEFT JOIN days USING (pipeline, day) LEFT JOIN owners USING (pipeline))
        SELECT * EXCLUDE (day, day_cost, billed_team, billed_cost, estimate)
            REPLACE (coalesce({stated_team(parameters)}, team, billed_team) AS team,
                     coalesce(({cost})::DOUBLE, billed_cost, estimate) AS cost),
            CASE WHEN {cost} IS NOT NULL THEN 'recorded' WHEN billed_cost IS NOT NULL THEN 'bill'
                 WHEN estimate IS NOT NULL THEN 'estimate' END AS cost_basis
        FROM joined""")
