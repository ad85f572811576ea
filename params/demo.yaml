# The example company. `meterbook run` and bare papermill both take this file.
inputs: ["demo:"]
month: 2026-11
timezone: UTC
deadline: "06:00"
pipelines:
  gold_daily: {team: analytics, consequence: The sales dashboard opens empty}
  orders_enrich: {team: data-eng, consequence: Warehouses pick from yesterday's orders}
prices: {bigquery_tib: 6.25, slot_hour: 0.054, node_hour: 2.40, snowflake_credit: 3.00}
