"""What old detail shrinks to: sums, and beside them the identities of what was summed."""

from meterbook.database import Database, Table
from meterbook.reading.reductions import MAX_QUERY_HOURS

ADDENDS = ("executions", "bytes", "slot_ms", "execution_ms", "jobs")


def query_days(queries: Table, accesses: str) -> str:
    """A row for each day and kind of query. A warehouse is paid by the hour, so its time is kept by the hour."""
    kind = "provider, project, account, statement, priority, reservation, warehouse, size, text, vendor_hash"
    last = f"greatest(started_at, least(finished_at, started_at + INTERVAL {MAX_QUERY_HOURS} HOUR))"
    return f"""(WITH signed AS (
            SELECT q.* REPLACE (coalesce(q.tables, a.tables) AS tables, coalesce(q.written, a.written) AS written,
                CASE WHEN contains(q.signature, '"signed_named"') THEN q.signature
                     ELSE coalesce(script.signature, q.signature) END AS signature)
            FROM {queries} q LEFT JOIN (SELECT DISTINCT ON (id) * FROM {accesses} ORDER BY ALL) a USING (id)
            LEFT JOIN (SELECT id, hash(project, region) AS place, max(signature) AS signature FROM {queries}
                       WHERE statement = 'SCRIPT' AND regexp_matches(signature, '"signed_(named|tool)"') GROUP BY ALL
                ) script ON script.id = q.parent AND script.place = hash(q.project, q.region)
            WHERE q.statement IS DISTINCT FROM 'SCRIPT'),
        hours AS (
            SELECT *, unnest(CASE WHEN warehouse IS NULL OR started_at IS NULL THEN [NULL::TIMESTAMP]
                ELSE generate_series(date_trunc('hour', started_at), {last}, INTERVAL 1 HOUR) END) AS hour FROM signed)
        SELECT {kind}, signature, tables, written, date_trunc('day', created_at)::TIMESTAMP AS created_at, hour,
            count(*) FILTER (is_first) AS executions, (sum(bytes) FILTER (is_first))::BIGINT AS bytes,
            max(bytes) AS most_bytes, (sum(slot_ms) FILTER (is_first))::BIGINT AS slot_ms,
            sum(epoch_ms(least(finished_at, hour + INTERVAL 1 HOUR)) - epoch_ms(greatest(started_at, hour)))::BIGINT
                AS execution_ms, true AS has_ids
        FROM (SELECT *, coalesce(hour <= started_at, true) AS is_first FROM hours)
        -- Free and unpriced executions stay apart from the rest.
        GROUP BY {kind}, signature, tables, written, date_trunc('day', created_at), hour, bytes > 0, slot_ms IS NULL)"""


def slot_seconds(timeline: str) -> str:
    return f"""(SELECT reservation, second, sum(slot_ms)::BIGINT AS slot_ms,
        count(*) FILTER (running OR slot_ms > 0) AS jobs, true AS has_ids FROM {timeline} GROUP BY ALL)"""


def identities(table: str, detail: str) -> str:
    """Each query's id, or each job's unbroken spans of seconds. Ids stay text, since DuckDB's hashes may change."""
    if table == "queries":
        return f"""(SELECT id, project, region, date_trunc('minute', created_at)::TIMESTAMP AS created_at, bytes
            FROM {detail} WHERE statement IS DISTINCT FROM 'SCRIPT')"""
    job = "project, job, reservation"
    return f"""(SELECT {job}, min(second) AS second, max(second) AS last_second
        FROM (SELECT {job}, second,
            epoch(second) - row_number() OVER (PARTITION BY {job} ORDER BY second) AS span FROM {detail})
        GROUP BY {job}, span, last_day(second))"""


def added_up(db: Database, table: str, stored: str, fresh: str) -> str:
    """Two summaries of different detail as one."""
    rows = f"(FROM {stored} UNION ALL BY NAME FROM {fresh})"
    columns = db.values(f"DESCRIBE FROM {rows}")
    sums = {name: f"sum({name})::BIGINT" for name in ADDENDS} | {"most_bytes": "max(most_bytes)"}
    kinds = [f'"{name}"' for name in columns if name not in sums]
    if table == "queries":
        kinds += ["line.most_bytes > 0", "line.slot_ms IS NULL"]
    selected = ", ".join(f"{sums[name]} AS {name}" if name in sums else f'"{name}"' for name in columns)
    return f"(SELECT {selected} FROM {rows} line GROUP BY {', '.join(kinds)})"
