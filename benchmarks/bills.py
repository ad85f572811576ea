"""Seeded FOCUS bills of any size, for timing."""

from pathlib import Path

import duckdb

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
        || CASE WHEN {identifier_tags} THEN ',"run_id":"' || i || '"' ELSE '' END || '}}' END AS Tags
FROM line
"""


def write_bill(path: Path, rows: int, resources: int = 100_000, seed: int = 1, identifier_tags: bool = False) -> Path:
    """Three months of hourly charges; the file's ending picks CSV or Parquet."""
    if not path.exists():
        query = BILL.format(rows=rows, resources=resources, seed=seed, identifier_tags=identifier_tags)
        unfinished = path.with_name(f"unfinished-{path.name}")
        duckdb.execute(f"COPY ({query}) TO '{unfinished}'")
        unfinished.rename(path)
    return path
