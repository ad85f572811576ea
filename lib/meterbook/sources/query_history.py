"""Warehouses' query histories. `tag` holds labels or tags as text; `tables` and `written` are lists with commas."""

from meterbook.sources.source import Source, field


def _bigquery_tables(column: str) -> str:
    def parts(name: str) -> str:
        return f"""regexp_extract_all({column}, '{name}_?(?:id|Id)["'']\\s*:\\s*["'']([^"'']+)', 1)"""

    zipped = f"list_zip({parts('project')}, {parts('dataset')}, {parts('table')})"
    names = f"list_transform({zipped}, lambda t: concat_ws('.', t[1], t[2], t[3]))"
    return f"CASE WHEN contains({column}, '{{') THEN array_to_string({names}, ',') ELSE nullif({column}, '[]') END"


def _snowflake_objects(column: str) -> str:
    """SQL for the objects' own names. A written column also names the tables it came from, which did not change."""
    own = rf"""regexp_replace({column}, '"(?:base|direct)Sources"\s*:\s*\[[^\]]*', '', 'g')"""
    return rf"""array_to_string(regexp_extract_all({own}, '"objectName"\s*:\s*"((?:[^"\\]|\\.)+)', 1), ',')"""


FAILED = r"""regexp_matches(error, '"reason"\s*:\s*"|''reason'': ''|^\w+$')"""

BIGQUERY_JOBS = Source(
    name="bigquery_jobs",
    title="BigQuery JOBS",
    table="queries",
    fields={
        "id": field("text", "job_id", need="value"),
        "created_at": field("time", "creation_time", need="value"),
        "started_at": field("time", "start_time"),
        "finished_at": field("time", "end_time"),
        "parent": field("text", "parent_job_id"),
        "project": field("text", "project_id"),
        "region": field("text", "region", "location"),
        "account": field("text", "user_email"),
        "job_type": field("text", "job_type"),
        "statement": field("text", "statement_type"),
        "priority": field("text", "priority"),
        "text": field("text", "query"),
        "vendor_hash": field(
            "text", "query_info.query_hashes.normalized_literals", "normalized_literals", "query_hash"
        ),
        "tag": field("json", "labels"),
        "tables": field("json", "referenced_tables"),
        "written": field("json", "destination_table"),
        "billed": field("number", "total_bytes_billed"),
        "slot_ms": field("number", "total_slot_ms"),
        "reservation": field("text", "reservation_id"),
        "cache_hit": field("text", "cache_hit"),
        "error": field("json", "error_result", "error_result_reason", "error_reason"),
        "state": field("text", "state"),
    },
    mapping={
        "provider": "'BigQuery'",
        # A write that failed changed nothing.
        "statement": (
            f"CASE WHEN {FAILED} AND statement IS DISTINCT FROM 'SCRIPT' THEN 'FAILED' "
            f"ELSE upper(coalesce(statement, job_type)) END"
        ),
        "reservation": "nullif(reservation, '')",
        # Cache hits, failures and other kinds of job are free. A cancelled job need not be.
        "bytes": f"""coalesce(billed, CASE WHEN lower(cache_hit) = 'true' OR upper(job_type) <> 'QUERY'
            OR {FAILED} AND NOT contains(error, 'stopped') THEN 0 END)""",
    },
    where="coalesce(upper(state), 'DONE') = 'DONE'",
    left_out="rows of unfinished jobs",
    table_names={"tables": _bigquery_tables("tables"), "written": _bigquery_tables("written")},
)

END = "coalesce(ended, created_at + to_milliseconds(coalesce(elapsed_ms, execution_ms)::BIGINT))"

SNOWFLAKE_QUERIES = Source(
    name="snowflake_queries",
    title="Snowflake QUERY_HISTORY",
    table="queries",
    fields={
        "id": field("text", "query_id", need="value"),
        "created_at": field("time", "start_time", need="value"),
        "ended": field("time", "end_time"),
        "execution_ms": field("number", "execution_time"),
        "elapsed_ms": field("number", "total_elapsed_time"),
        "account": field("text", "user_name"),
        "project": field("text", "database_name"),
        "statement": field("text", "query_type"),
        "text": field("text", "query_text"),
        "vendor_hash": field("text", "query_parameterized_hash"),
        "tag": field("text", "query_tag"),
        "warehouse": field("text", "warehouse_name", need="column"),
        "size": field("text", "warehouse_size"),
        "bytes": field("number", "bytes_scanned"),
    },
    mapping={
        "provider": "'Snowflake'",
        "statement": "upper(statement)",
        # Compiling and queueing come first, and use no warehouse time.
        "finished_at": END,
        "started_at": f"coalesce({END} - to_milliseconds(execution_ms::BIGINT), created_at)",
        "warehouse": "CASE WHEN size <> '' OR NOT has_size THEN nullif(warehouse, '') END",
    },
)

SNOWFLAKE_ACCESS = Source(
    name="snowflake_access",
    title="Snowflake ACCESS_HISTORY",
    table="accesses",
    fields={
        "id": field("text", "query_id", need="value"),
        "created_at": field("time", "query_start_time", need="value"),
        "tables": field("json", "base_objects_accessed", "direct_objects_accessed"),
        "written": field("json", "objects_modified"),
    },
    mapping={"tables": _snowflake_objects("tables"), "written": _snowflake_objects("written")},
)

DATABRICKS_QUERIES = Source(
    name="databricks_queries",
    title="Databricks query.history",
    table="queries",
    fields={
        "id": field("text", "statement_id", need="value"),
        "created_at": field("time", "start_time", need="value"),
        "finished_at": field("time", "end_time"),
        "execution_ms": field("number", "execution_duration_ms"),
        "account": field("text", "executed_by"),
        "statement": field("text", "statement_type"),
        "text": field("text", "statement_text"),
        "query_tags": field("json", "query_tags"),
        "query_source": field("json", "query_source"),
        "warehouse": field("text", "compute.warehouse_id", "warehouse_id"),
        "bytes": field("number", "read_bytes"),
    },
    mapping={
        "provider": "'Databricks'",
        "statement": "upper(statement)",
        "started_at": "coalesce(finished_at - to_milliseconds(execution_ms::BIGINT), created_at)",
        "text": "CASE WHEN text NOT ILIKE '<redacted>' THEN text END",
        "tag": "concat_ws(' ', query_tags, query_source)",
    },
)
