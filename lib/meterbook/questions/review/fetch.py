"""The quarter's alerts, and dbt's graph."""

import json

from meterbook.dataset.dataset import Dataset
from meterbook.questions.review.compute import Node, RuleRecord, reviewed


def rule_records(data: Dataset) -> list[RuleRecord]:
    """Each rule's alerts on the reviewed days, the noisiest first. An alert that was acted on was acknowledged."""
    days = reviewed(data.scope.period)
    rows = data.db.rows(f"""SELECT rule, arg_min(team, fired_at), count(*) AS fired,
            sum((acknowledged OR coalesce(acted_on, false))::INT) FILTER (acknowledged IS NOT NULL),
            sum(acted_on::INT) AS acted
        FROM {data.alerts} WHERE fired_at::DATE BETWEEN '{days.first_day}' AND '{days.last_day}'
        GROUP BY rule HAVING rule IS NOT NULL ORDER BY coalesce(acted, 0) - fired, rule""")
    return [RuleRecord(*row) for row in rows]


def nodes(data: Dataset) -> list[Node]:
    rows = data.db.rows(f"SELECT node, kind, table_name, owner, parents FROM {data.models}")
    return [Node(name, kind, table, owner, json.loads(parents or "[]")) for name, kind, table, owner, parents in rows]
