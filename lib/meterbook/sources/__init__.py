"""The formats that Meterbook reads. A file is taken for the first whose telltale columns it has."""

from meterbook.sources import aws, azure, bigquery, databricks, focus, gcp, observations, plain, snowflake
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
        plain.RUNS,
        plain.COSTS,
        plain.UNITS,
        observations.READS,
        observations.SNAPSHOTS,
        observations.ALERTS,
    )
}
