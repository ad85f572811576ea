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
        "resource": "coalesce(job_name, job, warehouse, cluster)",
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
