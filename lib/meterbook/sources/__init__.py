"""The formats that Meterbook reads. A file is taken for the first whose required columns it has."""

from meterbook.sources import (
    airflow,
    aws,
    azure,
    bigquery,
    databricks,
    dbt,
    focus,
    gcp,
    observations,
    openlineage,
    plain,
    query_history,
    snowflake,
)
from meterbook.sources.source import Source

SOURCES: dict[str, Source] = {
    source.name: source
    for source in (
        focus.FOCUS,
        aws.CUR,
        azure.COST_DETAILS,
        gcp.BILLING,
        snowflake.METERING,
        databricks.USAGE,
        databricks.LIST_PRICES,
        bigquery.JOBS_TIMELINE,
        bigquery.RESERVATIONS_TIMELINE,
        query_history.BIGQUERY_JOBS,
        query_history.SNOWFLAKE_ACCESS,
        query_history.SNOWFLAKE_QUERIES,
        query_history.DATABRICKS_QUERIES,
        databricks.JOB_RUNS,
        databricks.JOBS,
        airflow.TASK_INSTANCES,
        airflow.DAG_RUNS,
        plain.RUNS,
        plain.COSTS,
        plain.UNITS,
        observations.READS,
        observations.SNAPSHOTS,
        observations.ALERTS,
    )
}

# Nested JSON, which is recognised by its opening and not by columns.
DOCUMENTS: dict[str, Source] = {
    source.name: source
    for source in (dbt.RUNS, dbt.TASKS, dbt.MODELS, dbt.FRESHNESS, dbt.OTHER, openlineage.EVENTS, openlineage.DATASETS)
}
FORMATS = SOURCES | DOCUMENTS
