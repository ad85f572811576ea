"""The use of a warehouse's capacity in the period. Teams share it, so a team's report has none of these tables."""

from dataclasses import dataclass

from meterbook.database import Table
from meterbook.dataset.dataset import Dataset, once
from meterbook.dataset.queries.costs import BILL_LINES, PLAIN_SIZE
from meterbook.dataset.queries.kinds import WRITES, origin_among, shown_account
from meterbook.model.capacity import NO_RESERVATION
from meterbook.model.periods import Period
from meterbook.model.querying import RESERVED
from meterbook.reading.records import each_once
from meterbook.reading.scan import Export

MAX_JOB_SECONDS = 86_400


@dataclass(frozen=True)
class SlotUsage:
    """BigQuery's `jobs`, and each of their `seconds`, counted from 1970. `senders` describes who sends what.

    It `is_approximate` if it comes from JOBS alone, and `is_summary` if the history kept only total slots.
    """

    seconds: Table
    jobs: Table
    senders: Table
    is_approximate: bool
    is_summary: bool


def has_timeline(data: Dataset) -> bool:
    return bool(data.inputs.of("slot_usage"))


@once
def slot_usage(data: Dataset) -> SlotUsage | None:
    """Slots by the second: from BigQuery's timeline, else spread evenly over each job of its list."""
    db, period = data.db, data.scope.period
    timelines, histories = data.inputs.of("slot_usage"), _histories(data, "bigquery_jobs")
    if data.scope.team or not (timelines or histories):
        return None
    if timelines:
        seconds = f"""SELECT job, reservation, epoch(second)::BIGINT AS second, slot_ms, runnable, running,
            summed_jobs FROM {each_once(db, timelines, _during(period, "second"))}"""
        jobs = "SELECT DISTINCT ON (job) * FROM (" + " UNION ALL ".join(f"({e.lines})" for e in timelines) + ")"
    else:
        listed = f"""(SELECT *, floor(epoch(started_at))::BIGINT AS first,
                least(greatest(ceil(epoch(finished_at))::BIGINT - first, 1), {MAX_JOB_SECONDS}) AS length
            FROM {each_once(db, histories, _during(period, "started_at"))} WHERE slot_ms > 0 AND NOT is_script
                AND summed_executions IS NULL AND reservation IS DISTINCT FROM 'default-pipeline')"""
        seconds = f"""SELECT id AS job, reservation, unnest(range(first, first + length)) AS second,
            slot_ms / length AS slot_ms, NULL::DOUBLE AS runnable, true AS running,
            NULL::BIGINT AS summed_jobs FROM {listed}"""
        texts = " UNION ALL ".join(f"SELECT kind, account, tag, statement FROM ({e.lines})" for e in histories)
        jobs = f"""SELECT id AS job, project, account, tag, priority, statement, created_at, bytes
            FROM {listed} JOIN (SELECT DISTINCT ON (kind) * FROM ({texts})) USING (kind)"""
    seconds = f"SELECT * REPLACE (coalesce(reservation, '{NO_RESERVATION}') AS reservation) FROM ({seconds})"
    by_second, by_job = db.view("job_seconds", seconds), db.view("slot_jobs", jobs)
    senders = f"""SELECT *, {WRITES} AS is_write,
            coalesce({origin_among(db, by_job, "tag")}, {shown_account(data.parameters)}) AS sender,
            {shown_account(data.parameters, name_people=False)} IN ('(individuals)', '(unknown)') AS is_person
        FROM (SELECT DISTINCT account, tag, priority, statement FROM {by_job})"""
    is_summary = bool(timelines) and db.any(f"FROM {by_second} WHERE summed_jobs IS NOT NULL")
    return SlotUsage(
        by_second, by_job, db.view("senders", senders), is_approximate=not timelines, is_summary=is_summary
    )


def slot_charges(data: Dataset) -> Table | None:
    """The bill's lines for BigQuery's slots and commitments, by `day`, with their `cost` and `is_committed`."""
    if data.scope.team or not data.ledger or data.is_estimate:
        return None
    is_committed = """commitment IS NOT NULL OR charge IS NOT DISTINCT FROM 'commitment'
        OR regexp_matches(concat(sku), '(?i)commit|annual|flat.?rate|[13].?(year|yr)')"""
    rows = f"""SELECT day, effective::DOUBLE AS cost, ({is_committed}) AS is_committed FROM {data.ledger.company_rows}
        WHERE ({BILL_LINES[RESERVED]}) OR (concat(service, sku) ILIKE '%bigquery%' AND is_committed)"""
    return data.db.view("slot_charges", rows)


@once
def reservation_minutes(data: Dataset) -> Table | None:
    """RESERVATIONS_TIMELINE: each reservation's settings and charges, by the minute."""
    if data.scope.team or not (exports := data.inputs.of("reservations")):
        return None
    return data.db.view("reservation_minutes", f"FROM {each_once(data.db, exports)}")


def warehouse_queries(data: Dataset) -> Table | None:
    """Snowflake's queries with their warehouse and its size. `starts` and `ends` are seconds from 1970."""
    if data.scope.team or not (exports := _histories(data, "snowflake_queries")):
        return None
    rows = f"""SELECT upper(warehouse) AS warehouse, {PLAIN_SIZE} AS size, epoch(started_at) AS starts,
        epoch(finished_at) AS ends FROM {each_once(data.db, exports, _during(data.scope.period, "started_at"))}
        WHERE warehouse IS NOT NULL AND finished_at >= started_at"""
    return data.db.view("warehouse_queries", rows)


def _histories(data: Dataset, source: str) -> list[Export]:
    return [export for export in data.inputs.of("queries") if export.source.name == source]


def _during(period: Period, time: str) -> str:
    return f"{time} >= '{period.first_day}' AND {time} < '{period.next_day}'"
