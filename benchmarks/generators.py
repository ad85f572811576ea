"""Seeded inputs of any size, for timing. Each is written once; its ending picks CSV or Parquet."""

from pathlib import Path

import duckdb
from timing import WORK

BILL = """
WITH pick AS (
    SELECT i, (hash(i, {seed}) % {resources})::BIGINT AS r, hash(i, {seed} + 1) % 1000000 / 1e6 AS noise,
           TIMESTAMP '2026-09-01' + to_hours((i * 91 * 24 // {rows})::BIGINT) AS hour
    FROM range({rows}) t(i)
), line AS (
    SELECT *, ((1 + r % 7) * (0.5 + noise) / 10)::DECIMAL(18, 10) AS cost, r % 60 AS p FROM pick
)
SELECT cost AS BilledCost, cost AS EffectiveCost, cost * 2 AS ListCost, cost AS ContractedCost,
    '123456789012' AS BillingAccountId, 'Example' AS BillingAccountName, 'USD' AS BillingCurrency,
    date_trunc('month', hour) AS BillingPeriodStart,
    date_trunc('month', hour) + INTERVAL 1 MONTH AS BillingPeriodEnd,
    hour AS ChargePeriodStart, hour + INTERVAL 1 HOUR AS ChargePeriodEnd,
    'Usage' AS ChargeCategory, NULL::VARCHAR AS ChargeClass, 'Usage-Based' AS ChargeFrequency,
    'Hourly use of size ' || r % 240 AS ChargeDescription, NULL::VARCHAR AS CommitmentDiscountStatus,
    cost * 4 AS PricingQuantity, 'Hours' AS PricingUnit, 'Standard' AS PricingCategory,
    'AWS' AS ProviderName, 'AWS' AS PublisherName, 'AWS' AS InvoiceIssuerName, 'us-east-1' AS RegionId,
    'arn:aws:ec2:us-east-1:123456789012:instance/app' || r % 500 || '-' || r AS ResourceId,
    'Compute' AS ServiceCategory, 'Service ' || r % 24 AS ServiceName, 'SKU' || r % 240 AS SkuId,
    '00000000000' || r % 8 AS SubAccountId, 'Account ' || r % 8 AS SubAccountName,
    CASE WHEN p >= 6 THEN '{{"pipeline":"pipeline_' || p || '","team":"team_' || p % 6 || '","env":"prod"'
        || CASE WHEN {identifier_tags} THEN ',"run_id":"' || i // 10 || '"' ELSE '' END || '}}' END AS Tags {more}
FROM line
"""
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
FROM (SELECT i, (hash(i) % {texts})::BIGINT AS t FROM range({rows}) r(i))"""
# Jobs of 20 seconds over 30 days, four times as many in working hours, in three projects.
TIMELINE = """
SELECT TIMESTAMP '2026-11-01' + to_seconds(start + s) AS period_start,
    (1000 * (2 + hash(j, 1) % 60))::BIGINT AS period_slot_ms,
    'job_' || md5(j::VARCHAR) AS job_id, 'p' || j % 3 AS project_id, 'admin:US.main' AS reservation_id,
    ['person@example.com', 'looker@p.iam.gserviceaccount.com',
        'dbt@p.iam.gserviceaccount.com'][1 + (hash(j) % 3)::INT] AS user_email,
    TIMESTAMP '2026-11-01' + to_seconds(start) AS job_creation_time, 2e9::BIGINT AS total_bytes_billed
FROM (SELECT j, j * 30 // {jobs} * 86400 + CASE WHEN j % 5 < 3 THEN 25200 + (hash(j, 2) % 43200)::INT
        ELSE (hash(j, 2) % 86380)::INT END AS start FROM range({jobs}) a(j)), range(20) b(s)"""
TWO_YEARS = "FROM range({count}) a(p), range(730) b(d)"
COSTS = f"""SELECT DATE '2024-12-01' + d::INT AS date, 'p' || p AS pipeline, 'team_' || p % 20 AS team,
    round((5 + p % 500) * (0.9 + hash(p, d) % 200 / 1000)
        * CASE WHEN p % 9 = 0 AND d > 100 + p % 600 THEN 3 ELSE 1 END, 2) AS cost {TWO_YEARS}"""
RUNS = f"""SELECT 'p' || p AS pipeline, TIMESTAMP '2024-12-01 01:00' + to_days(d::INT) AS started_at,
    started_at + to_seconds(3600 + d * (p % 18) + hash(p, d) % 900) AS finished_at,
    4 + p % 5 AS nodes, 1000 + hash(d, p) % 100 AS rows_out, 2000 + d AS peak_rss_mb, 8000 AS memory_limit_mb
    {TWO_YEARS}"""
SNAPSHOTS = f"""SELECT 'gold.t' || p AS "table", TIMESTAMP '2024-12-01 07:00' + to_days(d::INT) AS observed_at,
    observed_at - INTERVAL 2 HOUR AS updated_at, 1000 + d + hash(p, d) % 50 AS "rows" {TWO_YEARS}"""
ALERTS = f"""SELECT 'rule_' || p AS rule, TIMESTAMP '2024-12-01 07:00' + to_days(d::INT) AS fired_at,
    hash(p, d) % 3 = 0 AS acknowledged, hash(p, d) % 9 = 0 AS acted_on {TWO_YEARS}"""


def written(name: str, query: str) -> Path:
    path = WORK / name
    if not path.exists():
        WORK.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_name(f"unfinished-{name}")
        duckdb.execute(f"COPY ({query}) TO '{unfinished}'")
        unfinished.rename(path)
    return path


def bill(rows: int, ending: str = "parquet", shape: str = "focus") -> Path:
    """Three months of hourly charges on up to 100,000 resources.

    A `wide` one has 300 more columns. A `varied` one has a resource for every few rows, and a tag that names each run.
    """
    more = "".join(f", 'value_' || r % {n + 2} AS x_Column{n}" for n in range(300 * (shape == "wide")))
    resources = rows // 3 if shape == "varied" else 100_000
    query = BILL.format(rows=rows, resources=resources, seed=1, identifier_tags=shape == "varied", more=more)
    return written(f"{shape}-{rows}.{ending}", query)


def jobs(rows: int, ending: str = "parquet", texts: int = 50_000) -> Path:
    return written(f"jobs-{rows}-{texts}.{ending}", JOBS.format(rows=rows, texts=texts))


def timeline(rows: int) -> Path:
    return written(f"timeline-{rows}.parquet", TIMELINE.format(jobs=rows // 20))


def series(kind: str, count: int) -> Path:
    """Two years of daily costs, runs, snapshots or alerts, for so many pipelines, tables or rules."""
    query = {"costs": COSTS, "runs": RUNS, "snapshots": SNAPSHOTS, "alerts": ALERTS}[kind]
    return written(f"{kind}-of-{count}.csv", query.format(count=count))
