"""SQL that recognises Snowflake and Databricks in a bill, and the kind of work that a line or usage record is for."""

from meterbook.database import literal

# Snowflake's own bill names no provider, and not always its issuer.
OWN_SERVICES = {"Snowflake": "warehouse_metering"}

CLOUD = """CASE WHEN regexp_matches(provider, '(?i)azure|microsoft') THEN 'azure'
    WHEN regexp_matches(provider, '(?i)aws|amazon') THEN 'aws' WHEN provider ILIKE '%google%' THEN 'gcp' END"""

# Azure's meters and Databricks' SKUs use other words for the same work.
FAMILY = {
    "Snowflake": """CASE
        WHEN regexp_matches(concat(service, '|', sku),
            '(?i)warehouse.?metering|virtual.?warehouse|(^|\\|)compute($|\\|)') THEN 'compute'
        WHEN regexp_matches(concat(service, '|', sku), '(?i)cloud.?services') THEN 'cloud services' END""",
    "Databricks": """CASE WHEN sku ILIKE '%serverless%' THEN 'serverless ' ELSE '' END || CASE
        WHEN regexp_matches(sku, '(?i)jobs|automated') THEN 'jobs'
        WHEN regexp_matches(sku, '(?i)all.?purpose|interactive') THEN 'all purpose'
        WHEN regexp_matches(sku, '(?i)sql') THEN 'sql'
        WHEN regexp_matches(sku, '(?i)dlt|delta.?live') THEN 'pipelines' END""",
}

# Azure counts DBUs, though it calls them hours. A marketplace's quantity is often money.
COUNTS_USAGE = f"""quantity IS NOT NULL
    AND (regexp_matches(unit, '(?i)dbu|credit') OR {CLOUD} = 'azure' AND service ILIKE '%databricks%')"""

# Databricks puts these on every cluster, and Azure copies them to its bill.
CLUSTER_TAGS = ["clusterid", "clustername", "creator", "jobid", "runname", "sqlendpointid"]


def is_sold(vendor: str) -> str:
    """SQL that is true on a bill's lines for the vendor's product."""
    named = f"concat_ws(' ', provider, seller, service) ILIKE {literal(f'%{vendor}%')}"
    return f"({named} OR lower(service) = {literal(OWN_SERVICES.get(vendor))})"


def tag_pairs(tags: str) -> str:
    """SQL for a JSON object as a sorted list of key and value."""
    document = f"TRY_CAST({tags} AS JSON)"
    pointer = "'/' || replace(replace(name, '~', '~0'), '/', '~1')"
    pair = f"{{'key': name, 'value': json_extract_string({document}, {pointer})}}"
    return f"list_transform(list_sort(list_distinct(coalesce(json_keys({document}), []))), lambda name: {pair})"
