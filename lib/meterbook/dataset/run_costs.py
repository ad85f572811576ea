"""What each run and each task cost."""

from dataclasses import dataclass
from decimal import Decimal

from meterbook.database import Database
from meterbook.dataset.ledger.ledger import within
from meterbook.model.periods import Month
from meterbook.model.querying import BYTES_PER_TIB


@dataclass(frozen=True)
class RunPricing:
    """How a report's runs were priced. `bases` lists those in use, of recorded, bill and estimate, in that order."""

    bases: list[str]
    has_unpriced: bool
    node_hour_price: Decimal | None
    is_list_price: bool


def priced_runs(node_hour_price: Decimal | None, cost: str, is_billed: bool) -> str:
    """SQL for `runs` with `cost` and `cost_basis`. A run splits what `ledger` has for its pipeline and day.

    `cost` is SQL for a run's own cost in the report's currency.
    """
    lines = "ledger" if is_billed else "(SELECT '' AS pipeline, DATE '2000-01-01' AS day, 0 AS effective)"
    weight = "coalesce(node_hours, hours, 1)"
    share = f"day_cost * {weight} / nullif(sum({weight}) OVER (PARTITION BY pipeline, day), 0)"
    return f"""WITH days AS (SELECT pipeline, day, sum(effective)::DOUBLE AS day_cost FROM {lines} GROUP BY ALL),
        joined AS (
            SELECT *, {share} AS billed_cost, node_hours * {node_hour_price or "NULL"} AS estimate
            FROM (SELECT *, happened_at::DATE AS day FROM runs) LEFT JOIN days USING (pipeline, day))
        SELECT * EXCLUDE (day, day_cost, billed_cost, estimate)
            REPLACE (coalesce(({cost})::DOUBLE, billed_cost, estimate) AS cost),
            CASE WHEN {cost} IS NOT NULL THEN 'recorded' WHEN billed_cost IS NOT NULL THEN 'bill'
                 WHEN estimate IS NOT NULL THEN 'estimate' END AS cost_basis
        FROM joined"""


def model_efforts(
    db: Database, month: Month, tib_price: Decimal | None, has_ledger: bool
) -> dict[str, tuple[float | None, float | None]]:
    """By node of `own_models`, its typical minutes and the month's cost, whoever's pipeline builds it.

    The cost is its time's share of that pipeline's bill, else its bytes.
    """
    if not db.has("tasks"):
        return {}
    bill = f"SELECT pipeline, sum(effective) AS cost FROM company_ledger WHERE {within(month)} GROUP BY ALL"
    rows = db.rows(f"""
        SELECT task, max(minutes), sum(coalesce(cost * share, bytes / {BYTES_PER_TIB} * {tib_price or "NULL"})) FROM (
            SELECT pipeline, task, median(seconds) / 60 AS minutes, sum(bytes_billed) AS bytes,
                sum(seconds) / nullif(sum(sum(seconds)) OVER (PARTITION BY pipeline), 0) AS share
            FROM (SELECT *, epoch(finished_at - started_at) AS seconds FROM tasks)
            WHERE {within(month, "finished_at::DATE")} GROUP BY pipeline, task)
        LEFT JOIN ({bill if has_ledger else "SELECT '' AS pipeline, 0 AS cost"}) USING (pipeline) GROUP BY task""")
    tasks = {task: (minutes, cost) for task, minutes, cost in rows}
    nodes = db.values("SELECT node FROM own_models WHERE kind IS NOT NULL")
    return {node: tasks.get(node, tasks.get(node.rpartition(".")[2], (None, None))) for node in nodes}
