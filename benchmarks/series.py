"""Many series at once: 10,000 of daily cost, and 1,000 of nightly runs, over two years."""

import duckdb
from timing import WORK, measure, meterbook

COSTS = """SELECT DATE '2024-12-01' + d::INT AS date, 'p' || p AS pipeline,
    round((5 + p % 500) * (0.9 + hash(p, d) % 200 / 1000) * CASE WHEN p % 9 = 0 AND d > 100 + p % 600 THEN 3
        ELSE 1 END, 2) AS cost
    FROM range({count}) a(p), range(730) b(d)"""
RUNS = """SELECT 'p' || p AS pipeline, TIMESTAMP '2024-12-01 01:00' + to_days(d::INT) AS started_at,
    started_at + to_seconds(3600 + d * (p % 18) + hash(p, d) % 900) AS finished_at FROM range({count}) a(p),
        range(730) b(d)"""

if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    for report, query, count in (("anomalies", COSTS, 1_000), ("anomalies", COSTS, 10_000), ("margin", RUNS, 1_000)):
        path = WORK / f"{report}-{count}.csv"
        duckdb.execute(f"COPY ({query.format(count=count)}) TO '{path}'")
        print(f"{report}, {count:,} series: {measure(meterbook(report, path, '-p', 'deadline=06:00'))}", flush=True)
