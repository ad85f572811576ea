"""Slots by the second, jobs, recorded reservations, and Snowflake's queries and credits."""

import pandas as pd

from meterbook.analysis.capacity.record import FULL_SHARE, Record
from meterbook.database import literal
from meterbook.dataset.dataset import Dataset
from meterbook.dataset.slots import SlotUsage, reservation_minutes, slot_charges, warehouse_queries
from meterbook.model.capacity import NO_RESERVATION
from meterbook.questions.capacity.evidence import BilledSlots
from meterbook.questions.capacity.planner import PROJECT_SLOTS
from meterbook.questions.capacity.reservations import Recorded

BI_TOOLS = "(?i)dashboard|looker|tableau|metabase|power.?bi|sigma|superset"


def seconds(data: Dataset, usage: SlotUsage) -> pd.DataFrame:
    """The slots used and the jobs running, by reservation and second."""
    return data.db.frame(f"""SELECT reservation, second, coalesce(sum(slot_ms), 0) / 1000 AS slots,
        sum(coalesce(summed_jobs, (running OR slot_ms > 0)::INT, 0))::INT AS jobs FROM {usage.seconds} GROUP BY ALL""")


def on_demand_projects(data: Dataset, usage: SlotUsage) -> int:
    """How many projects ran jobs on demand."""
    [count] = data.db.values(f"""SELECT count(DISTINCT project) FROM {usage.jobs}
        WHERE job IN (SELECT job FROM {usage.seconds} WHERE reservation = '{NO_RESERVATION}')""")
    return max(count, 1)


def jobs(data: Dataset, usage: SlotUsage, reservation: str, origin: int, states: pd.DataFrame) -> pd.DataFrame:
    """Each job with its sender and class, and how it fared in the reservation's `states`. Times count from `origin`.

    A job is starved in a second when the reservation, or on demand its project, is full and it has runnable work.
    """
    data.db.connection.register("states", states)
    classes = f"""SELECT *,
            CASE WHEN regexp_matches(concat(tag, ' ', split_part(account, '@', 1)), '{BI_TOOLS}') THEN 'dashboard'
                 WHEN lower(priority) = 'batch' OR is_write OR NOT is_person THEN 'batch'
                 ELSE 'interactive' END AS job_class
        FROM {usage.senders}"""
    same = " AND ".join(f"j.{c} IS NOT DISTINCT FROM k.{c}" for c in ("account", "tag", "priority", "statement"))
    own = f"FROM {usage.seconds} JOIN states USING (second) WHERE reservation = {literal(reservation)}"
    if reservation == NO_RESERVATION:
        is_capped = f"sum(slot_ms) OVER (PARTITION BY project, second) / 1000 >= {FULL_SHARE * PROJECT_SLOTS}"
        own = f"""SELECT * REPLACE (is_full OR {is_capped} AS is_full)
            FROM ({own}) LEFT JOIN (SELECT job, project FROM {usage.jobs}) USING (job)"""
    return data.db.frame(f"""
        WITH lives AS (
            SELECT job, min(second) AS first, max(second) + 1 AS last, sum(slot_ms) / 1000 AS work,
                max(slot_ms) / 1000 AS peak, count(*) FILTER (is_on) AS seconds,
                count(*) FILTER (is_on AND NOT is_starved) AS fed_seconds,
                sum(slot_ms) FILTER (NOT is_starved) / 1000 AS fed_work,
                avg(slot_ms / 1000 + runnable) FILTER (is_starved) AS wanted, sum(waste) FILTER (is_on) AS waste
            FROM (SELECT *, running OR slot_ms > 0 AS is_on, is_full AND coalesce(runnable > 0, true) AS is_starved
                  FROM ({own}))
            GROUP BY job HAVING work > 0)
        SELECT greatest(least(coalesce(floor(epoch(created_at)), first), first) - {origin}, 0)::DOUBLE AS arrival,
            last - {origin} - arrival AS recorded, lives.* EXCLUDE (job, first, last),
            coalesce(project, '') AS project, sender, job_class, bytes::DOUBLE AS bytes
        FROM lives JOIN {usage.jobs} j USING (job) JOIN ({classes}) k ON {same} ORDER BY arrival, job""")


def recorded(data: Dataset, reservation: str, record: Record) -> Recorded:
    """The reservation's latest settings, and the slot-hours billed while its jobs ran."""
    if not (timeline := reservation_minutes(data)):
        return Recorded()
    first, last = record.origin + record.span.start, record.origin + record.span.stop
    minutes = f"""SELECT DISTINCT ON (minute) * FROM {timeline}
        WHERE lower(split_part(reservation, '.', -1)) = lower(split_part({literal(reservation)}, '.', -1))
            AND coalesce(NOT contains(reservation, ':') OR lower(reservation) = lower({literal(reservation)}), true)
            AND epoch(minute) > {first} - 60 AND epoch(minute) < {last} + 60"""
    [row] = data.db.rows(f"""SELECT arg_max(baseline, minute)::INT AS baseline, arg_max(most, minute)::INT AS most,
            arg_max(lower(edition), minute) AS edition, count(*) AS minutes,
            (coalesce(sum(autoscaled_slot_seconds), CASE WHEN max(most - baseline) = 0 THEN 0 END)
                + sum(baseline * greatest(least(epoch(minute) + 60, {last}) - greatest(epoch(minute), {first}), 0)))
                / 3600 AS billed_slot_hours
        FROM ({minutes})""")
    return Recorded(*row)


def billed_slots(data: Dataset, record: Record) -> BilledSlots:
    """The bill's mean cost of slots on the record's days, and whether it shows a commitment in the period."""
    if not (charges := slot_charges(data)):
        return BilledSlots()
    first, last, period = record.origin + record.span.start, record.origin + record.span.stop, data.scope.period
    is_recorded = f"epoch(day) > {first} - 86400 AND epoch(day) < {last}"
    [row] = data.db.rows(f"""SELECT sum(cost) FILTER ({is_recorded}) / count(DISTINCT day) FILTER ({is_recorded}),
        coalesce(bool_or(is_committed), false) FROM {charges}
        WHERE day BETWEEN '{period.first_day}' AND '{period.last_day}'""")
    return BilledSlots(*row)


def snowflake_queries(data: Dataset) -> pd.DataFrame:
    """Snowflake's queries in order of their start, if there are any."""
    queries = warehouse_queries(data)
    return data.db.frame(f"FROM {queries} ORDER BY starts") if queries else pd.DataFrame()


def metered_hours(data: Dataset) -> pd.DataFrame:
    """Each warehouse's compute credits, by the `hour`'s first second."""
    if not data.metering:
        return pd.DataFrame(columns=["warehouse", "hour", "credits"])
    return data.db.frame(f"""SELECT upper(warehouse) AS warehouse, epoch(starts) AS hour,
        sum(compute_credits)::DOUBLE AS credits FROM {data.metering} GROUP BY ALL""")
