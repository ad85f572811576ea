"""The tables of queries and slots, and the summaries that a history keeps of them."""

from meterbook.model.tables.spec import Identity, TableSpec, typed

# A BigQuery job's id is unique only in its project and region, and an extract may name neither.
WITH_PLACES = """WITH jobs AS (
        SELECT *, CASE WHEN provider = 'BigQuery' THEN date_trunc('minute', created_at) END AS _minute FROM {rows})
    SELECT *, coalesce(region, max(region) OVER (PARTITION BY id, _minute, _project, bytes),
        max(region) OVER (PARTITION BY id, _minute, _project)) AS _region
    FROM (SELECT *, coalesce(project, max(project) OVER (PARTITION BY id, _minute, bytes),
        max(project) OVER (PARTITION BY id, _minute)) AS _project FROM jobs)"""

# `reservation` is the name that the source gives where an extract has no such column.
WITH_RESERVATIONS = """SELECT *, coalesce(nullif(reservation, 'reservation'),
        max(nullif(reservation, 'reservation')) OVER (PARTITION BY _bulk_key)) AS _place,
    count(*) OVER (PARTITION BY job, file ORDER BY second
        RANGE BETWEEN INTERVAL 1 SECOND FOLLOWING AND INTERVAL 1 SECOND FOLLOWING) = 0 AS _is_last FROM {rows}"""

TABLES = {
    # One execution. `bytes` is billed on BigQuery and scanned elsewhere; `started_at` is after any queueing.
    # `project` is Snowflake's database.
    "queries": TableSpec(
        columns=typed(
            text="id parent provider project region account statement priority reservation warehouse size "
            "text vendor_hash tag tables written",
            time="created_at started_at finished_at",
            whole="bytes slot_ms",
        ),
        time="created_at",
        identity=Identity(
            key="id, _minute, _project, _region",
            progress=("finished_at", "bytes", "slot_ms", "project IS NOT NULL", "region IS NOT NULL"),
            amounts=("bytes", "slot_ms"),
            has_grown="other.provider <> 'BigQuery' AND other.finished_at IS DISTINCT FROM kept.finished_at",
            prepare=WITH_PLACES,
            bulk_key="id",
            title="concat('the query that was created at ', created_at, ' UTC', ' in ' || project)",
            remedy="If these are two jobs with one id, add the columns project_id and region.",
        ),
        stored_columns=typed(text="signature"),
        is_detail=True,
        sums="query_days",
        ids="query_ids",
    ),
    # The tables that a query read and wrote, as lists with commas.
    "accesses": TableSpec(
        columns=typed(text="id tables written", time="created_at"),
        time="created_at",
        # An older history also lists a column's sources as written, so the shorter list is the better.
        identity=Identity("id", bulk_key="id", progress=("tables", "written <> ''", "-length(written)", "written")),
        is_detail=True,
    ),
    # One reservation in one minute. `most` includes the baseline.
    "reservations": TableSpec(
        columns=typed(text="reservation edition", time="minute", number="baseline most autoscaled_slot_seconds"),
        time="minute",
        identity=Identity(
            key="reservation, minute",
            progress=("autoscaled_slot_seconds",),
            amounts=("baseline", "autoscaled_slot_seconds"),
            has_grown="other._is_last AND other.file <> kept.file",
            prepare="""SELECT *, lead(minute) OVER (PARTITION BY reservation, file ORDER BY minute)
            IS DISTINCT FROM minute + INTERVAL 1 MINUTE AS _is_last FROM {rows}""",
            title="concat('the reservation ', reservation, ' at ', minute, ' UTC')",
            remedy="If these are two reservations, export reservation_id, which names the project and region.",
        ),
    ),
    # One job in one second. A job without a reservation ran on demand.
    "slot_usage": TableSpec(
        columns=typed(
            text="reservation project job account tag priority statement",
            time="created_at second",
            number="runnable bytes",
            whole="slot_ms",
            flag="running",
        ),
        time="second",
        identity=Identity(
            key="_bulk_key, _place",
            progress=("slot_ms", "nullif(reservation, 'reservation') IS NOT NULL"),
            amounts=("slot_ms",),
            has_grown="other._is_last AND other.file <> kept.file",
            prepare=WITH_RESERVATIONS,
            bulk_key="project, job, second",
            title="concat('a job at ', second, ' UTC')",
            remedy="If these are two jobs with one id, add the columns project_id and reservation_id.",
        ),
        is_detail=True,
        sums="slot_seconds",
        ids="slot_spans",
    ),
}

# Format version 1 of the history kept no ids, and its sums lack `has_ids`.
SUMMARIES = {
    "query_days": TableSpec(
        columns=typed(
            text="provider project account statement priority reservation warehouse size "
            "text vendor_hash signature tables written",
            time="created_at hour",
            whole="executions bytes most_bytes slot_ms execution_ms",
            flag="has_ids",
        ),
        time="created_at",
    ),
    "query_ids": TableSpec(
        columns=typed(text="id project region", time="created_at", whole="bytes"),
        time="created_at",
    ),
    "slot_seconds": TableSpec(
        columns=typed(text="reservation", time="second", whole="slot_ms jobs", flag="has_ids"),
        time="second",
    ),
    "slot_spans": TableSpec(
        columns=typed(text="project job reservation", time="second last_second"),
        time="second",
    ),
}
