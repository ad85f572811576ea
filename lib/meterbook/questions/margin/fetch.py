"""How long each task took."""

import pandas as pd

from meterbook.dataset.dataset import Dataset


def task_times(data: Dataset) -> dict[str, pd.DataFrame]:
    """By pipeline, each run's task, finished_at and minutes."""
    if not data.tasks:
        return {}
    # Mapped tasks and retries overlap or follow each other, so a task lasts from first start to last finish.
    spans = data.db.frame(f"""SELECT pipeline, split_part(task, '[', 1) AS task, max(finished_at) AS finished_at,
        epoch(max(finished_at) - min(started_at)) / 60 AS minutes FROM {data.tasks}
        GROUP BY 1, 2, coalesce(run_id, started_at::VARCHAR) HAVING minutes IS NOT NULL""")
    return dict(list(spans.groupby("pipeline")))
