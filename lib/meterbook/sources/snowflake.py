"""Snowflake's ACCOUNT_USAGE views."""

from meterbook.sources.source import Source, field

METERING = Source(
    name="snowflake_metering",
    title="Snowflake WAREHOUSE_METERING_HISTORY",
    table="metering",
    fields={
        "starts": field("time", "start_time", need="value"),
        "warehouse": field("text", "warehouse_name", need="column"),
        "credits": field("number", "credits_used_compute", "credits_used", need="value"),
        "compute_only": field("number", "credits_used_compute"),
        "total": field("number", "credits_used"),
        "cloud": field("number", "credits_used_cloud_services"),
        "attributed_credits": field("number", "credits_attributed_compute_queries"),
        "account": field("text", "account_locator", "account_name"),
        "region": field("text", "region"),  # Only ORGANIZATION_USAGE has it.
    },
    mapping={
        "compute_credits": "coalesce(compute_only, credits - coalesce(cloud, 0))",
        "cloud_credits": "coalesce(cloud, total - compute_only)",
    },
)
