"""The quarterly review, from alert logs, dbt's graph and table reads."""

from dataclasses import asdict

import pandas as pd

from meterbook.analysis.review import quiet_models, rule_records
from meterbook.book.data import Data
from meterbook.engine.database import literal
from meterbook.engine.ledger import within
from meterbook.engine.scan import union
from meterbook.model.periods import Month
from meterbook.model.querying import BYTES_PER_TIB
from meterbook.views import review
from meterbook.views.blocks import Section, absent


def quarter_start(month: Month) -> Month:
    return month - (month.number - 1) % 3


def quarter_name(month: Month) -> str:
    return f"Q{(month.number + 2) // 3} {month.year}" + " so far" * bool(month.number % 3)


def _own(data: Data, column: str) -> str:
    return f"lower({column}) = lower({literal(data.team)})" if data.team else "true"


def alerts_section(data: Data) -> Section:
    month, exports = data.scope.month, data.inputs.of("alerts")
    if not exports:
        return absent("No alert log. Add a table with rule, fired_at, acknowledged and acted_on.")
    # An alert counts as often as any one file holds it, since extracts can overlap.
    alerts = data.db.frame(f"""FROM {union(exports)}
        WHERE fired_at::DATE BETWEEN '{quarter_start(month).first_day}' AND '{month.last_day}' AND {_own(data, "team")}
        QUALIFY file = max(file) OVER (PARTITION BY rule, fired_at)""")
    return (
        review.alerts_section(rule_records(alerts))
        if len(alerts)
        else absent(f"The log has no alert in {quarter_name(month)}.")
    )


def models_section(data: Data) -> Section:
    graphs, logs, month = data.inputs.of("models"), data.inputs.of("reads"), data.scope.month
    if not graphs or not logs:
        return absent("To find unread models, add dbt's manifest.json and a table with table and read_at.")
    reads = f"{union(logs)} WHERE read_at::DATE <= '{month.last_day}'"
    first, last = data.db.rows(f"SELECT min(read_at)::DATE, max(read_at)::DATE FROM {reads}")[0]
    if first is None:
        return absent(f"The log of reads begins after {month.title}.")
    last_reads = dict(data.db.rows(f"SELECT table_name, max(read_at)::DATE FROM {reads} AND reads > 0 GROUP BY ALL"))
    # The latest manifest of each project holds, so that a deleted model is not asked about.
    graph = data.db.frame(f"""FROM {union(graphs)}
        QUALIFY dense_rank() OVER (PARTITION BY split_part(node, '.', 2) ORDER BY observed_at DESC, file DESC) = 1""")
    quiet = [
        m
        for m in quiet_models(graph, last_reads, last)
        if not data.team or (m.owner or "").lower() == data.team.lower()
    ]
    effort = _effort(data)
    rows = [
        (*asdict(m).values(), *effort.get(m.node, effort.get(m.node.rpartition(".")[2], (None, None)))) for m in quiet
    ]
    columns = ["node", "table", "owner", "last_read", "is_unread", "minutes", "monthly_cost"]
    models = pd.DataFrame(rows, columns=columns).astype({"is_unread": bool, "minutes": float, "monthly_cost": float})
    return review.models_section(
        models.sort_values(["monthly_cost", "table"], ascending=[False, True]), (last - first).days + 1, data.scope
    )


def _effort(data: Data) -> dict[str, tuple[float | None, float | None]]:
    """Each task's typical minutes and the month's cost: its time's share of its pipeline's bill, else its bytes."""
    if not data.db.has("tasks"):
        return {}
    month, (price, _) = data.scope.month, data.parameters.price("bigquery_tib", data.currency)
    bill = f"SELECT pipeline, sum(effective) AS cost FROM company_ledger WHERE {within(month)} GROUP BY ALL"
    rows = data.db.rows(f"""
        SELECT task, max(minutes), sum(coalesce(cost * share, bytes / {BYTES_PER_TIB} * {price or "NULL"})) FROM (
            SELECT pipeline, task, median(seconds) / 60 AS minutes, sum(bytes_billed) AS bytes,
                sum(seconds) / nullif(sum(sum(seconds)) OVER (PARTITION BY pipeline), 0) AS share
            FROM (SELECT *, epoch(finished_at - started_at) AS seconds FROM tasks)
            WHERE {within(month, "finished_at::DATE")} GROUP BY pipeline, task)
        LEFT JOIN ({bill if data.ledger else "SELECT '' AS pipeline, 0 AS cost"}) USING (pipeline) GROUP BY task""")
    return {task: (minutes, cost) for task, minutes, cost in rows}
