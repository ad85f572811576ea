"""A pipeline's successful runs, and the bytes that a run is billed for."""

from statistics import median

import pandas as pd

from meterbook.database import literal
from meterbook.dataset.dataset import Dataset
from meterbook.dataset.queries.loading import billed_bytes_by_day
from meterbook.model.errors import InputError, quoted, suggest
from meterbook.questions.impact.compute import TYPICAL_RUNS


def successes(data: Dataset, pipeline: str) -> pd.DataFrame:
    name = data.pipeline_named(pipeline)
    runs = dict(list(data.runs[data.runs.status == "success"].groupby("pipeline"))) if data.has_runs else {}
    for spelling, own in runs.items():
        if spelling.lower() == name.lower():
            return own
    hint = suggest(name, set(runs)) or "Add an export of its runs."
    raise InputError(f"{', '.join(data.parameters.inputs)}: no successful run of {quoted(name)}. {hint}")


def billed_bytes(data: Dataset, pipeline: str, runs: pd.DataFrame) -> float | None:
    """A typical run's bytes: from the job history, else from dbt, which counts only each model's last statement."""
    days = billed_bytes_by_day(data, pipeline)
    if not days and data.tasks:
        own = f"{data.tasks} WHERE lower(pipeline) = lower({literal(pipeline)})"
        days = dict(data.db.rows(f"SELECT started_at::DATE, sum(bytes_billed) FROM {own} GROUP BY 1"))
    counts = runs.happened_at.dt.date.value_counts().sort_index()
    per_run = [days[day] / count for day, count in counts.items() if days.get(day)]
    return float(median(per_run[-TYPICAL_RUNS:])) if per_run else None
