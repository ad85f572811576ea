"""Each warehouse's tables in the vendor's shape, in DuckDB, and its SQL translated to run on them."""

import duckdb
import sqlglot
from sqlglot import exp

# `t` is each row's time: one before June and one within it.
JOB = """'j' || t AS job_id, 'p' AS project_id, 'bi@p.iam.gserviceaccount.com' AS user_email,
    'SELECT' AS statement_type,
    'DONE' AS state, 'BATCH' AS priority, NULL::TEXT AS reservation_id, 1099511627776 AS total_bytes_billed,
    [{key: 'dashboard', value: 'sales'}] AS labels"""
GOOGLE = """10.5 AS cost, t AS usage_start_time, t + INTERVAL 1 HOUR AS usage_end_time, [{amount: -0.5}] AS credits,
    {month: strftime(t, '%Y%m')} AS invoice, 'regular' AS cost_type, 'USD' AS currency, 'b' AS billing_account_id,
    {id: 'p', name: 'P', labels: [{key: 'team', value: 'core'}]} AS project, {description: 'Run'} AS service,
    {location: 'us-east1', region: 'us-east1'} AS location,
    {description: 'CPU'} AS sku, {pricing_unit: 'h', amount_in_pricing_units: 1} AS usage,
    [{key: 'pipeline', value: 'etl'}] AS labels, [{key: 'env', value: 'live'}] AS tags"""
AWS = """10 AS line_item_unblended_cost, t::TIMESTAMP AS line_item_usage_start_date,
    t::TIMESTAMP + INTERVAL 1 HOUR AS line_item_usage_end_date,
    date_trunc('month', t)::TIMESTAMP AS bill_billing_period_start_date, 'Usage' AS line_item_line_item_type"""
DAG_RUN = """'etl' AS dag_id, 'r' || t AS run_id, 'success' AS state, 'scheduled' AS run_type, t AS start_date,
    t + INTERVAL 1 HOUR AS end_date, t AS data_interval_end, 0 AS clear_number, 'a secret' AS conf"""
TASK = f"{DAG_RUN}, 'load' AS task_id, -1 AS map_index, 1 AS try_number"
TABLES = {
    "bigquery_jobs": f"""{JOB}, t AS creation_time, t AS start_time, t AS end_time, NULL AS parent_job_id,
        'QUERY' AS job_type, 'SELECT 1' AS query, {{query_hashes: {{normalized_literals: 'h'}}}} AS query_info,
        [{{dataset_id: 'd', table_id: 't'}}] AS referenced_tables, NULL AS destination_table, 5 AS total_slot_ms,
        false AS cache_hit, NULL AS error_result""",
    "bigquery_timeline": f"""{JOB}, t AS period_start, 1000 AS period_slot_ms, t AS job_creation_time,
        0 AS period_estimated_runnable_units""",
    "bigquery_reservations": """t AS period_start, 0 AS slots_assigned, 'r' AS reservation_id, 'ENTERPRISE' AS edition,
        {max_slots: 100} AS autoscale, NULL AS max_slots, 3000 AS period_autoscale_slot_seconds""",
    "gcp": GOOGLE,
    "gcp_detailed": f"{GOOGLE}, {{global_name: 'vm'}} AS resource",
    "snowflake_metering": """t AS start_time, 'W' AS warehouse_name, 2 AS credits_used, 2 AS credits_used_compute,
        0 AS credits_used_cloud_services, 1 AS credits_attributed_compute_queries""",
    "snowflake_queries": """'q' || t AS query_id, t AS start_time, t AS end_time, 5 AS execution_time,
        6 AS total_elapsed_time, 'SVC' AS user_name, 'SELECT' AS query_type, 'SELECT 1' AS query_text,
        'h' AS query_parameterized_hash, '' AS query_tag, 'D' AS database_name,
        'W' AS warehouse_name, 'Small' AS warehouse_size,
        1 AS bytes_scanned""",
    "snowflake_access": """'q' || t AS query_id, t AS query_start_time,
        [{objectName: 'D.S.T'}] AS base_objects_accessed,
        [] AS objects_modified""",
    "databricks_usage": """4 AS usage_quantity, 'JOBS' AS sku_name, t AS usage_start_time, t::DATE AS usage_date,
        t + INTERVAL 1 HOUR AS usage_end_time, 'r' || t AS record_id, 'ORIGINAL' AS record_type, 'AWS' AS cloud,
        'DBU' AS usage_unit, 'a' AS account_id, 'w' AS workspace_id, 'JOBS' AS billing_origin_product,
        {job_name: 'n', job_id: '1', warehouse_id: NULL, cluster_id: 'c'} AS usage_metadata,
        MAP {'pipeline': 'etl'} AS custom_tags""",
    "databricks_prices": """'JOBS' AS sku_name, t AS price_start_time, t + INTERVAL 31 DAY AS price_end_time,
        {"default": 3, promotional: {"default": 2.5}, effective_list: {"default": 2.5}} AS pricing, 'AWS' AS cloud,
        'DBU' AS usage_unit, 'USD' AS currency_code""",
    "databricks_queries": """'s' || t AS statement_id, t AS start_time, t AS end_time, 5 AS execution_duration_ms,
        'svc' AS executed_by, 'SELECT' AS statement_type, 'SELECT 1' AS statement_text, MAP {'a': 'b'} AS query_tags,
        {dashboard_id: 'd'} AS query_source, {warehouse_id: 'w'} AS compute, 1 AS read_bytes""",
    "databricks_job_runs": """'1' AS job_id, 'r' || t AS run_id, t AS period_start_time, 'w' AS workspace_id,
        t + INTERVAL 1 HOUR AS period_end_time, 'SUCCEEDED' AS result_state, 'n' AS run_name, 'CRON' AS trigger_type,
        'JOB_RUN' AS run_type""",
    "databricks_jobs": "'1' AS job_id, 'n' AS name, t AS change_time, 'w' AS workspace_id",
    "athena_cur": f"{AWS}, 'etl' AS resource_tags_user_pipeline",
    "athena_cur2": f"""{AWS}, MAP {{'user_pipeline': 'etl'}} AS resource_tags, 'USD' AS line_item_currency_code, """
    + ", ".join(
        f"NULL AS {name}"
        for name in [
            "line_item_line_item_description",
            "bill_payer_account_id",
            "line_item_usage_account_id",
            "line_item_usage_account_name",
            "line_item_product_code",
            "line_item_usage_type",
            "pricing_unit",
            "product_region_code",
            "line_item_usage_amount",
            "line_item_resource_id",
            "savings_plan_savings_plan_effective_cost",
            "savings_plan_total_commitment_to_date",
            "savings_plan_used_commitment",
            "reservation_reservation_a_r_n",
            "reservation_effective_cost",
            "reservation_unused_amortized_upfront_fee_for_billing_period",
            "reservation_unused_recurring_fee",
            "line_item_net_unblended_cost",
            "savings_plan_net_savings_plan_effective_cost",
            "savings_plan_net_amortized_upfront_commitment_for_billing_period",
            "savings_plan_net_recurring_commitment_for_billing_period",
            "reservation_net_effective_cost",
            "reservation_net_unused_amortized_upfront_fee_for_billing_period",
            "reservation_net_unused_recurring_fee",
            "bill_invoice_id",
            "line_item_legal_entity",
        ]
    ),
    "airflow2_dag_run": f"{DAG_RUN}, t AS execution_date",
    "airflow3_dag_run": f"{DAG_RUN}, t AS logical_date, t AS run_after",
    "airflow_task_instance": TASK,
    "airflow_task_history": TASK,
}


def seeded(name):
    """A database whose table `vendor` is the source's."""
    db = duckdb.connect()
    db.execute(f"""SET GLOBAL TimeZone = 'UTC'; CREATE TABLE vendor AS SELECT {TABLES[name]}
        FROM (VALUES (TIMESTAMPTZ '2026-05-02 10:00'), (TIMESTAMPTZ '2026-06-02 10:00')) times(t)""")
    db.execute("CREATE MACRO json_format(value) AS value::TEXT; CREATE MACRO current_account() AS 'ab123'")
    return db


def answer(db, sql, dialect):
    query = sqlglot.parse_one(sql, dialect)
    query.find(exp.Table).replace(exp.to_table("vendor"))
    for numeric in query.find_all(exp.DataType):
        if dialect == "bigquery" and numeric.is_type("decimal", "bigdecimal"):  # SQLGlot gives these too few places.
            numeric.replace(exp.DataType.build("DECIMAL(38, 9)"))
    return db.cursor().sql(query.sql("duckdb"))
