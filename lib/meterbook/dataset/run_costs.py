"""What each run and each task cost."""

from meterbook.database import Database, Table
from meterbook.dataset.dataset import Dataset
from meterbook.dataset.ledger.currencies import run_cost
from meterbook.dataset.ledger.ledger import Ledger, within
from meterbook.dataset.narrowing import runs_until
from meterbook.model.parameters import Parameters
from meterbook.model.periods import default_month
from meterbook.model.prices import RunPricing
from meterbook.model.querying import BYTES_PER_TIB
from meterbook.model.scope import Scope

NO_BILL = "(SELECT '' AS pipeline, DATE '2000-01-01' AS day, 0 AS effective)"


def priced_runs(runs: Table, bill: Ledger | None, parameters: Parameters, currency: str) -> str:
    """SQL for the runs with `cost` and `cost_basis`. A run splits what the bill has for its pipeline and day."""
    price, _ = parameters.price("node_hour", currency)
    cost, lines = run_cost(currency, parameters), bill.rows if bill else NO_BILL
    weight = "coalesce(node_hours, hours, 1)"
    share = f"day_cost * {weight} / nullif(sum({weight}) OVER (PARTITION BY pipeline, day), 0)"
    return f"""WITH days AS (SELECT pipeline, day, sum(effective)::DOUBLE AS day_cost FROM {lines} GROUP BY ALL),
        joined AS (
            SELECT *, {share} AS billed_cost, node_hours * {price or "NULL"} AS estimate
            FROM (SELECT *, happened_at::DATE AS day FROM {runs}) LEFT JOIN days USING (pipeline, day))
        SELECT * EXCLUDE (day, day_cost, billed_cost, estimate)
            REPLACE (coalesce(({cost})::DOUBLE, billed_cost, estimate) AS cost),
            CASE WHEN {cost} IS NOT NULL THEN 'recorded' WHEN billed_cost IS NOT NULL THEN 'bill'
                 WHEN estimate IS NOT NULL THEN 'estimate' END AS cost_basis
        FROM joined"""


def run_pricing(db: Database, runs: Table | None, parameters: Parameters, scope: Scope) -> RunPricing:
    used = db.values(f"SELECT DISTINCT cost_basis FROM {runs_until(runs, scope.period)}") if runs else []
    price, is_list = parameters.price("node_hour", scope.currency)
    bases = [basis for basis in ("recorded", "bill", "estimate") if basis in used]
    return RunPricing(bases, has_unpriced=None in used, node_hour_price=price, is_list_price=is_list)


def model_efforts(data: Dataset) -> dict[str, tuple[float | None, float | None]]:
    """By node of the team's models, its typical minutes and the last month's cost, whoever's pipeline builds it.

    The cost is its time's share of that pipeline's bill, else its bytes.
    """
    if not (data.company_tasks and data.models):
        return {}
    month, lines = data.scope.month, data.ledger.company_rows if data.ledger else NO_BILL
    if month != data.scope.period:
        month = default_month(data.extent.first, min(data.extent.last, month.last_day))
    price, _ = data.parameters.price("bigquery_tib", data.scope.currency)
    rows = data.db.rows(f"""
        SELECT task, max(minutes), sum(coalesce(cost * share, bytes / {BYTES_PER_TIB} * {price or "NULL"})) FROM (
            SELECT pipeline, task, median(seconds) / 60 AS minutes, sum(bytes_billed) AS bytes,
                sum(seconds) / nullif(sum(sum(seconds)) OVER (PARTITION BY pipeline), 0) AS share
            FROM (SELECT *, epoch(finished_at - started_at) AS seconds FROM {data.company_tasks})
            WHERE {within(month, "finished_at::DATE")} GROUP BY pipeline, task)
        LEFT JOIN (SELECT pipeline, sum(effective) AS cost FROM {lines} WHERE {within(month)} GROUP BY ALL)
            USING (pipeline) GROUP BY task""")
    tasks = {task: (minutes, cost) for task, minutes, cost in rows}
    nodes = data.db.values(f"SELECT node FROM {data.models} WHERE kind IS NOT NULL")
    return {node: tasks.get(node, tasks.get(node.rpartition(".")[2], (None, None))) for node in nodes}
