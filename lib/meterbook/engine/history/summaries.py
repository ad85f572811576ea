"""What old detail shrinks to, and which holds where a day is there both as a summary and in detail."""

from dataclasses import dataclass

from meterbook.engine.database import Database, literals
from meterbook.engine.reductions import MAX_QUERY_HOURS


@dataclass(frozen=True)
class Summary:
    """`day` and `amount` are SQL that reads alike on a summary and on detail."""

    table: str
    time: str
    day: str
    amount: str


SUMMARIES = {
    "queries": Summary("query_days", "created_at", "concat(created_at::DATE, '|', project)", "executions"),
    "slot_usage": Summary("slot_seconds", "second", "concat(second::DATE, '|', reservation)", "slot_ms"),
}
DETAIL_OF = {summary.table: table for table, summary in SUMMARIES.items()}


def query_days(queries: str, accesses: str) -> str:
    """A row for each day and kind of query. A warehouse is paid by the hour, so its time is kept by the hour."""
    kind = "provider, project, account, statement, priority, reservation, warehouse, size, text, vendor_hash"
    last = f"greatest(started_at, least(finished_at, started_at + INTERVAL {MAX_QUERY_HOURS} HOUR))"
    return f"""(WITH whole AS (FROM {queries}),
        signed AS (
            SELECT q.* REPLACE (coalesce(q.tables, a.tables) AS tables, coalesce(q.written, a.written) AS written,
                CASE WHEN contains(q.signature, '"signed_named"') THEN q.signature
                     ELSE coalesce(script.signature, q.signature) END AS signature)
            FROM whole q LEFT JOIN (SELECT DISTINCT ON (id) * FROM {accesses} ORDER BY ALL) a USING (id)
            LEFT JOIN (SELECT id, signature FROM whole WHERE statement = 'SCRIPT'
                       AND regexp_matches(signature, '"signed_(named|tool)"')) script ON script.id = q.parent
            WHERE q.statement IS DISTINCT FROM 'SCRIPT'),
        hours AS (
            SELECT *, unnest(CASE WHEN warehouse IS NULL OR started_at IS NULL THEN [NULL::TIMESTAMP]
                ELSE generate_series(date_trunc('hour', started_at), {last}, INTERVAL 1 HOUR) END) AS hour FROM signed)
        SELECT {kind}, signature, tables, written, date_trunc('day', created_at)::TIMESTAMP AS created_at, hour,
            count(*) FILTER (is_first) AS executions, (sum(bytes) FILTER (is_first))::BIGINT AS bytes,
            max(bytes) AS most_bytes, (sum(slot_ms) FILTER (is_first))::BIGINT AS slot_ms,
            sum(epoch_ms(least(finished_at, hour + INTERVAL 1 HOUR)) - epoch_ms(greatest(started_at, hour)))::BIGINT
                AS execution_ms
        FROM (SELECT *, coalesce(hour <= started_at, true) AS is_first FROM hours)
        -- Free and unpriced executions stay apart from the rest.
        GROUP BY {kind}, signature, tables, written, date_trunc('day', created_at), hour, bytes > 0, slot_ms IS NULL)"""


def slot_seconds(timeline: str) -> str:
    return f"""(SELECT reservation, second, sum(slot_ms)::BIGINT AS slot_ms,
        count(*) FILTER (running OR slot_ms > 0) AS jobs FROM {timeline} GROUP BY ALL)"""


def fuller_days(db: Database, table: str, stored: str, fresh: str) -> tuple[str, str]:
    """SQL conditions for the stored and the fresh rows that count. A fresh day wins unless it holds less."""
    summary = SUMMARIES[table]
    old, new = (
        dict(db.rows(f"SELECT {summary.day}, coalesce(sum({summary.amount}), 0) FROM {rows} GROUP BY 1"))
        for rows in (stored, fresh)
    )
    shared = old.keys() & new.keys()
    replaced = {day for day in shared if new[day] >= old[day]}

    def without(days: set[str]) -> str:
        return f"{summary.day} NOT IN ({literals(sorted(days))})" if days else "true"

    return without(replaced), without(shared - replaced)
