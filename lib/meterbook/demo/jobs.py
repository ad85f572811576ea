"""Two months of on-demand queries, as BigQuery's JOBS view has them."""

from pathlib import Path

import duckdb
import numpy as np
import pandas as pd

from meterbook.demo import story
from meterbook.demo.days import DAYS, random_stream
from meterbook.demo.workload import PROJECT

HISTORY = DAYS[-61:]
DAY, GB = 86_400, 10**9
BI_ACCOUNT = f"dashboards@{PROJECT}.iam.gserviceaccount.com"
DBT_ACCOUNT = f"dbt@{PROJECT}.iam.gserviceaccount.com"
TABLES = ("fct_sales", "dim_customers", "stock_cover", "returns_by_store")
TOPICS = ("sales", "stock", "returns", "web", "loyalty", "pricing", "supply")
RUNAWAY_SQL = (
    "SELECT store_id, SUM(net_amount) FROM gold.fct_sales "
    "WHERE sold_date >= (SELECT MAX(sold_date) FROM gold.fct_sales) AND region <> 'test' GROUP BY store_id"
)
REWRITE_DAY = pd.Timestamp("2026-10-26")


def write_jobs(path: Path, seed: int, tagged: bool = True) -> None:
    rng = random_stream(seed, "jobs")
    jobs = pd.concat([_runaway(rng), *_dashboards(rng), *_builds(), _exploration(rng)], ignore_index=True)
    jobs = jobs.sort_values("creation_time", kind="stable").reset_index(names="number")
    jobs["label"] = jobs["label"] if tagged else None
    connection = duckdb.connect(config={"threads": 1})
    connection.register("jobs", jobs)
    table = "{{'project_id': '{}', 'dataset_id': 'gold', 'table_id': {}}}"
    connection.execute(f"""COPY (SELECT 'job_' || left(md5(number::VARCHAR), 16) AS job_id, '{PROJECT}' AS project_id,
        creation_time, creation_time AS start_time, creation_time + to_seconds(2 + bytes // {8 * GB}) AS end_time,
        user_email, 'QUERY' AS job_type, 'DONE' AS state, 'INTERACTIVE' AS priority, query,
        CASE WHEN target IS NULL THEN 'SELECT' ELSE 'MERGE' END AS statement_type,
        bytes AS total_bytes_processed, bytes AS total_bytes_billed, bytes // 200000 AS total_slot_ms,
        NULL::VARCHAR AS reservation_id, false AS cache_hit,
        CASE WHEN label IS NULL THEN [] ELSE [{{'key': 'dashboard', 'value': label::VARCHAR}}] END AS labels,
        [{table.format(PROJECT, "source")}] AS referenced_tables,
        CASE WHEN target IS NOT NULL THEN {table.format(PROJECT, "target")} END AS destination_table
        FROM jobs) TO '{str(path).replace("'", "''")}' (FORMAT parquet)""")


def _jobs(seconds: np.ndarray, query: object, source: object, size_bytes: object, **more: object) -> pd.DataFrame:
    times = HISTORY[0] + pd.to_timedelta(seconds, "s")
    known = {"user_email": BI_ACCOUNT, "label": None, "target": None, **more}
    return pd.DataFrame(
        {"creation_time": times, "query": query, "source": source, "bytes": size_bytes, **known}
    ).astype({"bytes": int})


def _runaway(rng: np.random.Generator) -> pd.DataFrame:
    seconds = np.arange(0, len(HISTORY) * DAY, DAY // story.DASHBOARD_REFRESHES_PER_DAY)
    scans = np.repeat([story.dashboard_scan_bytes(day) for day in HISTORY.date], story.DASHBOARD_REFRESHES_PER_DAY)
    return _jobs(seconds + rng.integers(0, 4, len(seconds)), RUNAWAY_SQL, "fct_sales", scans, label="store_wallboard")


def _dashboards(rng: np.random.Generator) -> list[pd.DataFrame]:
    """Twenty-one more, on slower schedules. One is rewritten in October, and some set no label."""
    found = []
    for n in range(21):
        name, table = f"{TOPICS[n % 7]}_{('overview', 'detail', 'weekly')[n // 7]}", TABLES[n % 4]
        seconds = np.arange(
            n * 37, len(HISTORY) * DAY, 3600 if n == 1 else 900 if n == 2 else 6 * 3600 * (1 + 3 * (n % 2))
        )
        seconds = seconds[(seconds % DAY >= 7 * 3600) & (seconds % DAY < 19 * 3600)] if n == 2 else seconds
        size = np.full(len(seconds), rng.uniform(15, 45) * GB)
        sql = f"SELECT {name}, COUNT(*) FROM gold.{table} WHERE loaded_on >= '2026-01-01' GROUP BY 1"
        if n == 1:
            size = np.where(HISTORY[0] + pd.to_timedelta(seconds, "s") < REWRITE_DAY, 160 * GB, 12 * GB)
        found.append(
            _jobs(seconds + rng.integers(0, 20, len(seconds)), sql, table, size, label=None if n % 5 == 4 else name)
        )
    return found


def _builds() -> list[pd.DataFrame]:
    comment = '/* {{"app": "dbt", "dbt_version": "1.9.0", "node_id": "model.retail.{0}"}} */ '
    merge = "MERGE gold.{0} t USING gold.stg_orders s ON t.id = s.id WHEN MATCHED THEN UPDATE SET amount = s.amount"
    nights = np.arange(len(HISTORY)) * DAY + 3 * 3600
    return [
        _jobs(
            nights + 600 * n,
            (comment + merge).format(table),
            "stg_orders",
            (900 - 150 * n) * GB,
            user_email=DBT_ACCOUNT,
            target=table,
        )
        for n, table in enumerate(TABLES)
    ]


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
    return _jobs(days * DAY + rng.integers(8 * 3600, 18 * 3600, count), queries, tables, sizes, user_email=people)
