"""Databricks system tables."""

from meterbook.sources.source import Source, field

USAGE = Source(
    name="databricks_usage",
    title="Databricks billing.usage",
    table="dbu_usage",
    fields={
        "quantity": field("number", "usage_quantity", need="value"),
        "sku": field("text", "sku_name", need="value"),
        "starts": field("time", "usage_start_time", "usage_date", need="value"),
        "ends": field("time", "usage_end_time"),
        "record": field("text", "record_id"),
        "record_type": field("text", "record_type"),
        "cloud": field("text", "cloud"),
        "unit": field("text", "usage_unit"),
        "billing_account": field("text", "account_id"),
        "account": field("text", "workspace_id"),
        "product": field("text", "billing_origin_product"),
        "job_name": field("text", "usage_metadata.job_name"),
        "job": field("text", "usage_metadata.job_id"),
        "warehouse": field("text", "usage_metadata.warehouse_id"),
        "cluster": field("text", "usage_metadata.cluster_id"),
        "custom_tags": field("json", "custom_tags"),
    },
    mapping={
        # A retraction may carry the id of the record that it cancels.
        "record": "record || ':' || coalesce(record_type, '')",
        "resource": "coalesce(warehouse, job_name, job, cluster)",
        "tags": "custom_tags",
    },
)

LIST_PRICES = Source(
    name="databricks_prices",
    title="Databricks billing.list_prices",
    table="dbu_prices",
    fields={
        "sku": field("text", "sku_name", need="value"),
        "starts": field("time", "price_start_time", need="value"),
        "ends": field("time", "price_end_time"),
        "effective": field("number", "pricing.effective_list.default"),
        "promotional": field("number", "pricing.promotional.default"),
        "standard": field("number", "pricing.default"),
        "cloud": field("text", "cloud"),
        "unit": field("text", "usage_unit"),
        "currency": field("text", "currency_code"),
    },
    mapping={"price": "coalesce(effective, promotional, standard)"},
)

JOB_RUNS = Source(
    name="databricks_job_runs",
    title="Databricks lakeflow.job_run_timeline",
    table="job_slices",
    fields={
        "job": field("text", "job_id", need="value"),
        "run_id": field("text", "run_id", need="value"),
        "starts": field("time", "period_start_time", need="value"),
        "ends": field("time", "period_end_time", need="value"),
        "result": field("text", "result_state", need="column"),
        "workspace": field("text", "workspace_id"),
        "run_name": field("text", "run_name"),
        "trigger_type": field("text", "trigger_type"),
        "run_type": field("text", "run_type"),
        "task_key": field("text", "task_key"),
    },
    mapping={
        "status": """CASE WHEN upper(trim(result)) IN ('SUCCEEDED', 'SUCCESS') THEN 'success'
            WHEN upper(trim(result)) = 'SKIPPED' THEN 'skipped' WHEN trim(result) <> '' THEN 'failed' END""",
        # A notebook that another one calls is listed as a run, with a job id of its own.
        "trigger": """CASE WHEN upper(trim(run_type)) = 'WORKFLOW_RUN' THEN 'nested'
            WHEN regexp_matches(trigger_type, '(?i)one_?time') THEN 'manual'
            WHEN trigger_type IS NOT NULL THEN 'scheduled' END""",
    },
    # The timeline of tasks has the same columns, and would count each task as a run.
    where="""CASE WHEN task_key IS NULL THEN true ELSE
        error('task_key is ''' || left(task_key, 60) || '''. Export job_run_timeline, which has whole runs') END""",
)

JOBS = Source(
    name="databricks_jobs",
    title="Databricks lakeflow.jobs",
    table="job_names",
    fields={
        "job": field("text", "job_id", need="value"),
        "name": field("text", "name", need="column"),
        "changed_at": field("time", "change_time", need="value"),
        "workspace": field("text", "workspace_id"),
    },
)
