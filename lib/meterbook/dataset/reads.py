"""When each table was last read."""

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
