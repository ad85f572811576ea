"""The quarterly review, from alert logs, dbt's graph and table reads."""

from dataclasses import asdict

import pandas as pd

from meterbook.dataset.dataset import Dataset
from meterbook.dataset.run_costs import model_efforts
from meterbook.display.blocks import Section, absent
from meterbook.model.periods import Month
from meterbook.questions.review import show as review
from meterbook.questions.review.compute import quiet_models, rule_records
from meterbook.reading.records import each_once


def quarter_start(month: Month) -> Month:
    return month - (month.number - 1) % 3


def quarter_name(month: Month) -> str:
    return f"Q{(month.number + 2) // 3} {month.year}" + " so far" * bool(month.number % 3)


def alerts_section(data: Dataset) -> Section:
    month = data.scope.period
    if not data.db.has("alerts"):
        return absent("No alert log. Add a table with rule, fired_at, acknowledged and acted_on.")
    first_day = quarter_start(month).first_day
    alerts = data.db.frame(f"FROM own_alerts WHERE fired_at::DATE BETWEEN '{first_day}' AND '{month.last_day}'")
    return (
        review.alerts_section(rule_records(alerts))
        if len(alerts)
        else absent(f"The log has no alert in {quarter_name(month)}.")
    )


def models_section(data: Dataset) -> Section:
    graphs, logs, month = data.inputs.of("models"), data.inputs.of("reads"), data.scope.period
    if not graphs or not logs:
        return absent("To find unread models, add dbt's manifest.json and a table with table and read_at.")
    reads = f"{each_once(data.db, logs)} WHERE read_at::DATE <= '{month.last_day}'"
    first, last = data.db.rows(f"SELECT min(read_at)::DATE, max(read_at)::DATE FROM {reads}")[0]
    if first is None:
        return absent(f"The log of reads begins after {month.title}.")
    last_reads = dict(data.db.rows(f"SELECT table_name, max(read_at)::DATE FROM {reads} AND reads > 0 GROUP BY ALL"))
    quiet = quiet_models(data.db.frame("FROM own_models"), last_reads, last)
    efforts = model_efforts(data)
    rows = [(*asdict(model).values(), *efforts.get(model.node, (None, None))) for model in quiet]
    columns = ["node", "table", "owner", "last_read", "is_unread", "minutes", "monthly_cost"]
    models = pd.DataFrame(rows, columns=columns).astype({"is_unread": bool, "minutes": float, "monthly_cost": float})
    return review.models_section(
        models.sort_values(["monthly_cost", "table"], ascending=[False, True]), (last - first).days + 1, data.scope
    )
