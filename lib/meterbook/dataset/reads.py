"""When each table was last read, and when each model was first built."""

from dataclasses import dataclass
from datetime import date

from meterbook.dataset.dataset import Dataset
from meterbook.reading.records import each_once


@dataclass(frozen=True)
class ReadLog:
    """The log of reads up to the period's end. Its days are None if it begins later.

    It has every team's reads, since any reader keeps a model in use.
    """

    first_day: date | None
    last_day: date | None
    last_reads: dict[str, date]


def read_log(data: Dataset) -> ReadLog | None:
    if not (logs := data.inputs.of("reads")):
        return None
    reads = f"{each_once(data.db, logs)} WHERE read_at::DATE <= '{data.scope.period.last_day}'"
    [(first_day, last_day)] = data.db.rows(f"SELECT min(read_at)::DATE, max(read_at)::DATE FROM {reads}")
    last_reads = data.db.rows(f"SELECT table_name, max(read_at)::DATE FROM {reads} AND reads > 0 GROUP BY ALL")
    return ReadLog(first_day, last_day, dict(last_reads))


def first_builds(data: Dataset) -> dict[str, date]:
    """The day on which each task first ran, where its pipeline's record shows that it did not run before.

    That takes a longer absence at the record's start than any between the task's own runs.
    """
    if not data.company_tasks:
        return {}
    days = f"SELECT DISTINCT pipeline, task, finished_at::DATE AS day FROM {data.company_tasks} WHERE day IS NOT NULL"
    gaps = f"""SELECT *, day - lag(day) OVER (PARTITION BY task ORDER BY day) AS gap,
        min(day) OVER (PARTITION BY pipeline) AS begins FROM ({days})"""
    firsts = f"""SELECT task, min(day) FROM ({gaps}) GROUP BY task
        HAVING min(day) - min(begins) > coalesce(max(gap), 1)"""
    return dict(data.db.rows(firsts))
