"""Two months of on-demand queries, as BigQuery's JOBS view has them."""

from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from meterbook.demo import story
from meterbook.demo.days import DAYS, random_stream
from meterbook.demo.workload import HOUR, PROJECT, service_account

HISTORY = DAYS[-61:]
DAY, GB = 24 * HOUR, 10**9
TABLES = ("fct_sales", "dim_customers", "stock_cover", "returns_by_store")
TOPICS = ("sales", "stock", "returns", "web", "loyalty", "pricing", "supply")
RUNAWAY_SQL = (
    "SELECT store_id, SUM(net_amount) FROM gold.fct_sales "
    "WHERE sold_date >= (SELECT MAX(sold_date) FROM gold.fct_sales) AND region <> 'test' GROUP BY store_id"
)
REWRITE_DAY = pd.Timestamp("2026-10-26")
JOBS_COLUMNS = f"""
    'job_' || left(md5(number::VARCHAR), 16) AS job_id, '{PROJECT}' AS project_id,
    creation_time, creation_time AS start_time, creation_time + to_seconds(2 + bytes // {8 * GB}) AS end_time,
    user_email, 'QUERY' AS job_type, 'DONE' AS state, 'INTERACTIVE' AS priority, query,
    if(target IS NULL, 'SELECT', 'MERGE') AS statement_type,
    bytes AS total_bytes_processed, bytes AS total_bytes_billed, bytes // 200000 AS total_slot_ms,
    NULL::VARCHAR AS reservation_id, false AS cache_hit,
    if(label IS NULL, [], [{{key: 'dashboard', value: label::VARCHAR}}]) AS labels,
    [{{project_id: '{PROJECT}', dataset_id: 'gold', table_id: source}}] AS referenced_tables,
    if(target IS NULL, NULL, {{project_id: '{PROJECT}', dataset_id: 'gold', table_id: target}}) AS destination_table"""


def write_jobs(path: Path, seed: int, tagged: bool = True) -> None:
    rng = random_stream(seed, "jobs")
    jobs = pd.concat([_runaway(rng), *_dashboards(rng), *_builds(), _exploration(rng)], ignore_index=True)
    jobs = jobs.sort_values("creation_time", kind="stable").reset_index(names="number")
    if not tagged:
        jobs["label"] = None
    with duckdb.connect(config={"threads": 1}) as connection:
        connection.from_df(jobs).select(JOBS_COLUMNS).write_parquet(str(path))


def _jobs(seconds: np.ndarray, query: object, source: object, size_bytes: object, **more: object) -> pd.DataFrame:
    times = HISTORY[0] + pd.to_timedelta(seconds, "s")
    known = {"user_email": service_account("dashboards"), "label": None, "target": None, **more}
    jobs = pd.DataFrame({"creation_time": times, "query": query, "source": source, "bytes": size_bytes, **known})
    return jobs.astype({"bytes": int})


def _runaway(rng: np.random.Generator) -> pd.DataFrame:
    seconds = np.arange(0, len(HISTORY) * DAY, DAY // story.DASHBOARD_REFRESHES_PER_DAY)
    scans = np.repeat([story.dashboard_scan_bytes(day) for day in HISTORY.date], story.DASHBOARD_REFRESHES_PER_DAY)
    return _jobs(seconds + rng.integers(0, 4, len(seconds)), RUNAWAY_SQL, "fct_sales", scans, label="store_wallboard")


def _dashboards(rng: np.random.Generator) -> list[pd.DataFrame]:
    """Twenty-one more dashboards, on slower schedules. One is rewritten in October, and some set no label."""
    found = []
    for n in range(21):
        name, table = f"{TOPICS[n % 7]}_{('overview', 'detail', 'weekly')[n // 7]}", TABLES[n % 4]
        seconds = _refresh_seconds(n)
        size = np.full(len(seconds), rng.uniform(15, 45) * GB)
        sql = f"SELECT {name}, COUNT(*) FROM gold.{table} WHERE loaded_on >= '2026-01-01' GROUP BY 1"
        if n == 1:
            size = np.where(HISTORY[0] + pd.to_timedelta(seconds, "s") < REWRITE_DAY, 160 * GB, 12 * GB)
        label = None if n % 5 == 4 else name
        found.append(_jobs(seconds + rng.integers(0, 20, len(seconds)), sql, table, size, label=label))
    return found


def _refresh_seconds(dashboard: int) -> np.ndarray:
    """When a dashboard refreshes: one hourly, one each quarter of an hour by day, the rest once or four times a day."""
    first, end = dashboard * 37, len(HISTORY) * DAY
    if dashboard == 1:
        return np.arange(first, end, HOUR)
    if dashboard == 2:
        seconds = np.arange(first, end, HOUR // 4)
        return seconds[(seconds % DAY >= 7 * HOUR) & (seconds % DAY < 19 * HOUR)]
    return np.arange(first, end, DAY if dashboard % 2 else 6 * HOUR)


def _builds() -> list[pd.DataFrame]:
    comment = '/* {{"app": "dbt", "dbt_version": "1.9.0", "node_id": "model.retail.{0}"}} */ '
    merge = "MERGE gold.{0} t USING gold.stg_orders s ON t.id = s.id WHEN MATCHED THEN UPDATE SET amount = s.amount"
    nights = np.arange(len(HISTORY)) * DAY + 3 * HOUR
    account = service_account("dbt")
    builds = []
    for n, table in enumerate(TABLES):
        sql, size_bytes = (comment + merge).format(table), (900 - 150 * n) * GB
        builds.append(_jobs(nights + 600 * n, sql, "stg_orders", size_bytes, user_email=account, target=table))
    return builds


def _exploration(rng: np.random.Generator, count: int = 18_000) -> pd.DataFrame:
    """Analysts' own queries: many shapes, each with values that must reach no report."""
    days = rng.choice(np.flatnonzero(HISTORY.day_of_week < 5), count)
    shapes = np.minimum(rng.zipf(1.3, count), 400)
    tables = np.array(TABLES)[shapes % 4]
    queries = [
        f"SELECT {'*' if shape == 1 else f'measure_{shape}'} FROM gold.{table} WHERE email = 'shopper-{n}@example.com'"
        for n, (shape, table) in enumerate(zip(shapes, tables, strict=True))
    ]
    people = [f"analyst-{n:02}@example.com" for n in rng.integers(1, 30, count)]
    sizes = rng.lognormal(np.log(np.where(shapes == 1, 60, 16) * GB), 0.9)
    return _jobs(days * DAY + rng.integers(8 * HOUR, 18 * HOUR, count), queries, tables, sizes, user_email=people)
