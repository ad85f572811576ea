# The example company. Under bare papermill, paths are relative to the working directory and not to this file.
inputs: ["demo:"]
month: 2026-11
timezone: UTC
deadline: "06:00"
pipelines:
  gold_daily: {team: analytics, consequence: The sales dashboard opens empty}
  orders_enrich: {team: data-eng, consequence: Warehouses pick from yesterday's orders}
  revenue_ledger: {team: finance-data}
  supplier_feeds: {team: data-eng}
rules:
  - {resource: shared-etl-cluster, pool: etl-cluster}
  - {resource: retail-data-lake, team: data-eng}
  - {resource: "ml-*", untagged: true, team: ml}
  - {provider: Snowflake, untagged: true, team: finance-data}
  - {name: Support and networking, service: [AWS Support, Amazon VPC], pool: overhead}
shared:
  etl-cluster: {split: runs, among: [gold_daily, revenue_ledger, supplier_feeds], team: data-eng}
  overhead: {split: direct}
budget: 52000
budgets: {analytics: 18000, data-eng: 16000, ml: 11500, finance-data: 7000}
prices: {bigquery_tib: 6.25, slot_hour: 0.054, node_hour: 2.40, snowflake_credit: 2.00}
# In real use, name a file here and keep it in version control: verdicts: verdicts.yaml
verdicts:
  - {name: inventory_sync, started_on: 2026-03-12, verdict: fixed, note: Retries are now capped at three}
  - {name: fraud_features, started_on: 2026-06-15, verdict: planned}
  - {name: clickstream_sessions, started_on: 2026-07-14, verdict: planned, note: Backfill of 2025}
changes:
  - {date: 2025-06-10, pipeline: gold_daily, note: Added returns by store}
  - {date: 2025-10-07, pipeline: gold_daily, note: Now waits for the supplier feeds}
  - {date: 2026-05-26, pipeline: gold_daily, note: Added the basket affinity trial}
health:
  mutes:
    - {subject: churn_scoring, signal: duration, since: 2026-08-03, reason: Varies with the size of the campaign}
capacity: {max_slots: 100}
mail:
  sender: finops@example.com
  to: [cfo@example.com]
  teams: {analytics: [analytics-lead@example.com], data-eng: [data-eng-lead@example.com]}
