"""Times `queries` on 5 million BigQuery jobs with 50,000 distinct texts, beside a tuned pandas notebook."""

import sys
from pathlib import Path

import duckdb
from timing import HERE, WORK, measure, meterbook, side_by_side, stock

# Ten texts share each shape, and differ in a literal. There is no vendor hash.
JOBS = """
SELECT 'job_' || md5(i::VARCHAR) AS job_id, 'p' AS project_id,
    TIMESTAMP '2026-11-01' + to_seconds(i * 2592000 // {rows}) AS creation_time,
    creation_time AS start_time, creation_time + INTERVAL 3 SECOND AS end_time,
    'svc-' || t % 20 || '@p.iam.gserviceaccount.com' AS user_email, 'QUERY' AS job_type, 'SELECT' AS statement_type,
    'SELECT store_id, region, SUM(measure_' || t // 10 || ') AS total FROM gold.table_' || t // 10 % 200
        || ' f JOIN gold.stores s USING (store_id) WHERE sold_date >= ''2026-01-01'' AND customer = ''c' || t
        || ''' GROUP BY 1, 2 ORDER BY total DESC LIMIT 100 /* dashboard: board_' || t // 500 || ' */' AS query,
    (1e7 * (1 + t // 10 % 997))::BIGINT AS total_bytes_billed, 1000 AS total_slot_ms
FROM (SELECT i, (hash(i) % 50000)::BIGINT AS t FROM range({rows}) r(i))"""


def compare(path: Path) -> None:
    costs = side_by_side(
        {
            "pandas notebook": lambda: measure(*stock(HERE / "pandas_queries.ipynb", f"{{inputs: ['{path}']}}")),
            "command": lambda: measure(meterbook("queries", path)),
        }
    )
    for name, cost in costs.items():
        print(f"{path.name:24}{name:18}{cost}", flush=True)


if __name__ == "__main__":
    WORK.mkdir(parents=True, exist_ok=True)
    for ending in sys.argv[1:] or ("parquet", "csv"):
        jobs = WORK / f"jobs-5000000.{ending}"
        if not jobs.exists():
            duckdb.execute(f"COPY ({JOBS.format(rows=5_000_000)}) TO '{jobs}'")
        compare(jobs)
