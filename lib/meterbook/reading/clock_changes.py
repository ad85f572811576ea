"""Runs whose local times fall in the hour that a clock change repeats or skips.

Such a time has two readings. The run takes the pair that fits its stated duration, else the shortest that does not
end before it starts.
"""

from meterbook.database import literal
from meterbook.reading.spelling import in_utc

TIMES = ("scheduled_at", "started_at", "finished_at")


def earlier_reading(written: str, zone: str) -> str:
    """SQL for the earlier of a local time's two readings in UTC, NULL where it has one. DuckDB takes the later."""
    before = f"({in_utc(f'{written} - INTERVAL 3 HOUR', zone)} + INTERVAL 3 HOUR)"
    after = f"({in_utc(f'{written} + INTERVAL 3 HOUR', zone)} - INTERVAL 3 HOUR)"
    fits = [f"(timezone({literal(zone)}, {time}::TIMESTAMPTZ) = {written})" for time in (before, after)]
    return f"CASE WHEN {before} <> {after} AND {fits[0]} = {fits[1]} THEN least({before}, {after}) END"


def settled(rows: str, zone: str) -> str:
    """SQL for the rows with their times settled. They have each time in UTC, and as `written_TIME` if it was local."""
    earlier = ", ".join(f"{earlier_reading(f'written_{time}', zone)} AS earlier_{time}" for time in TIMES)
    starts, finishes = ([f"coalesce(earlier_{time}, {time})", time] for time in TIMES[1:])
    pairs = []
    for start in starts:
        for finish in finishes:
            seconds = f"epoch({finish} - {start})"
            lateness = f"epoch(coalesce({finish}, {start}))"
            pairs.append(f"""{{'backwards': {seconds} < 0, 'misfit': abs({seconds} - coalesce(duration_s, 0)),
                'order': CASE WHEN is_first_of_two THEN {lateness} ELSE -{lateness} END,
                'started_at': {start}, 'finished_at': {finish}}}""")
    # An hourly job runs in both of the repeated hours, and writes the same times twice.
    return f"""(SELECT * REPLACE (pair.started_at AS started_at, pair.finished_at AS finished_at,
            CASE WHEN scheduled_at > coalesce(pair.started_at, pair.finished_at)
                 THEN coalesce(earlier_scheduled_at, scheduled_at) ELSE scheduled_at END AS scheduled_at)
        FROM (SELECT *, list_sort([{", ".join(pairs)}])[1] AS pair
            FROM (SELECT *, count(*) OVER alike = 2 AND row_number() OVER alike = 1
                            AND (run_id IS NULL OR min(run_id) OVER alike <> max(run_id) OVER alike) AS is_first_of_two
                FROM (SELECT *, {earlier} FROM {rows})
                WINDOW alike AS (PARTITION BY pipeline, started_at, finished_at ORDER BY run_id
                                 ROWS BETWEEN UNBOUNDED PRECEDING AND UNBOUNDED FOLLOWING))))"""
