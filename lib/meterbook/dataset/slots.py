"""BigQuery's jobs second by second: from its timeline or, approximately, from its list of jobs."""

from typing import Any

import numpy as np
import pandas as pd

from meterbook.database import Database, like, literal
from meterbook.dataset.queries.groups import WRITES
from meterbook.dataset.queries.kinds import origin_among, shown_account
from meterbook.inputs.exports import Inputs
from meterbook.model.parameters import Parameters
from meterbook.model.periods import Month
from meterbook.reading.records import each_once

ON_DEMAND = "(on demand)"
BI_TOOLS = "(?i)dashboard|looker|tableau|metabase|power.?bi|sigma|superset"
MAX_JOB_SECONDS = 86_400


class Slots:
    """Builds the view `job_seconds` and the table `slot_jobs`, for one month. `second` counts from 1970."""

    def __init__(self, db: Database, inputs: Inputs, month: Month, parameters: Parameters) -> None:
        self.db, timelines = db, inputs.of("slot_usage")
        histories = [export for export in inputs.of("queries") if export.source.name == "bigquery_jobs"]
        self.is_approximate = not timelines
        during = f"{{0}} >= '{month.first_day}' AND {{0}} < '{(month + 1).first_day}'"
        if timelines:
            seconds = f"""SELECT job, reservation, epoch(second)::BIGINT AS second, slot_ms, runnable, running,
                    summed_jobs
                FROM {each_once(db, timelines, during.format("second"))}"""
            jobs = "SELECT DISTINCT ON (job) * FROM (" + " UNION ALL ".join(f"({e.lines})" for e in timelines) + ")"
        else:
            listed = f"""(SELECT *, floor(epoch(started_at))::BIGINT AS first,
                    least(greatest(ceil(epoch(finished_at))::BIGINT - first, 1), {MAX_JOB_SECONDS}) AS length
                FROM {each_once(db, histories, during.format("started_at"))} WHERE slot_ms > 0 AND NOT is_script
                    AND summed_executions IS NULL
                    AND reservation IS DISTINCT FROM 'default-pipeline')"""
            seconds = f"""SELECT id AS job, reservation, unnest(range(first, first + length)) AS second,
                slot_ms / length AS slot_ms, NULL::DOUBLE AS runnable, true AS running,
                NULL::BIGINT AS summed_jobs FROM {listed}"""
            texts = " UNION ALL ".join(f"SELECT kind, account, tag, statement FROM ({e.lines})" for e in histories)
            jobs = f"""SELECT id AS job, project, account, tag, priority, statement, created_at, bytes
                FROM {listed} JOIN (SELECT DISTINCT ON (kind) * FROM ({texts})) USING (kind)"""
        db.run(
            f"CREATE VIEW job_seconds AS SELECT * REPLACE (coalesce(reservation, "
            f"'{ON_DEMAND}') AS reservation) FROM ({seconds})"
        )
        db.run(f"CREATE VIEW slot_jobs AS {jobs}")
        self.is_summary = bool(timelines and db.rows("FROM job_seconds WHERE summed_jobs IS NOT NULL LIMIT 1"))
        self.account = shown_account(parameters)
        self.is_person = f"{shown_account(parameters, name_people=False)} IN ('(individuals)', '(unknown)')"

    def usage(self) -> dict[str, Any]:
        """For each reservation, most work first: a frame of second, slots and jobs."""
        frame = self.db.frame("""SELECT reservation, second, coalesce(sum(slot_ms), 0) / 1000 AS slots,
            sum(coalesce(summed_jobs, (running OR slot_ms > 0)::INT, 0))::INT AS jobs FROM job_seconds GROUP BY ALL""")
        found = {name: own for name, own in frame.groupby("reservation") if own.slots.sum() > 0}
        return dict(sorted(found.items(), key=lambda pair: (pair[0] == ON_DEMAND, -pair[1].slots.sum())))

    def jobs(self, reservation: str, origin: int, is_full: np.ndarray, waste: np.ndarray) -> Any:
        """Each job with its sender and class, and how it fared. The arrays run by second from `origin`.

        A job is starved in a second when the reservation is full and it has work that could start.
        `waste` is for each job that runs in that second.
        """
        self.db.connection.register(
            "states", pd.DataFrame({"second": origin + np.arange(len(waste)), "is_full": is_full, "waste": waste})
        )
        kinds = f"""SELECT account, tag, priority, statement,
                coalesce({origin_among(self.db, "slot_jobs", "tag")}, {self.account}) AS sender,
                CASE WHEN regexp_matches(concat(tag, ' ', split_part(account, '@', 1)), '{BI_TOOLS}') THEN 'dashboard'
                     WHEN {like("lower(priority)", "batch")} OR {WRITES} OR NOT {self.is_person} THEN 'batch'
                     ELSE 'interactive' END AS job_class
            FROM (SELECT DISTINCT account, tag, priority, statement FROM slot_jobs)"""
        same = " AND ".join(f"j.{c} IS NOT DISTINCT FROM k.{c}" for c in ("account", "tag", "priority", "statement"))
        return self.db.frame(f"""
            WITH lives AS (
                SELECT job, min(second) AS first, max(second) + 1 AS last, sum(slot_ms) / 1000 AS work,
                    max(slot_ms) / 1000 AS peak, count(*) FILTER (is_on) AS seconds,
                    count(*) FILTER (is_on AND NOT is_starved) AS fed_seconds,
                    sum(slot_ms) FILTER (NOT is_starved) / 1000 AS fed_work,
                    avg(slot_ms / 1000 + runnable) FILTER (is_starved) AS wanted, sum(waste) FILTER (is_on) AS waste
                FROM (SELECT *, running OR slot_ms > 0 AS is_on, is_full AND coalesce(runnable > 0, true) AS is_starved
                      FROM job_seconds JOIN states USING (second) WHERE reservation = {literal(reservation)})
                GROUP BY job HAVING work > 0)
            SELECT greatest(least(coalesce(floor(epoch(created_at)), first), first) - {origin}, 0)::DOUBLE AS arrival,
                last - {origin} - arrival AS recorded, lives.* EXCLUDE (job, first, last),
                coalesce(project, '') AS project, sender, job_class, bytes::DOUBLE AS bytes
            FROM lives JOIN slot_jobs j USING (job) JOIN ({kinds}) k ON {same} ORDER BY arrival, job""")


def recorded_reservation(db: Database, inputs: Inputs, reservation: str, first: int, last: int) -> Any | None:
    """From RESERVATIONS_TIMELINE: the latest settings, and the slot-hours billed from one second to another."""
    if not (exports := inputs.of("reservations")):
        return None
    minutes = f"""SELECT DISTINCT ON (minute) * FROM {each_once(db, exports)}
        WHERE lower(split_part(reservation, '.', -1)) = lower(split_part({literal(reservation)}, '.', -1))
            AND coalesce(NOT contains(reservation, ':') OR lower(reservation) = lower({literal(reservation)}), true)
            AND epoch(minute) > {first} - 60 AND epoch(minute) < {last} + 60"""
    frame = db.exact_frame(f"""SELECT arg_max(baseline, minute)::INT AS baseline, arg_max(most, minute)::INT AS most,
            arg_max(lower(edition), minute) AS edition, count(*) AS minutes,
            (coalesce(sum(autoscaled_slot_seconds), CASE WHEN max(most - baseline) = 0 THEN 0 END)
                + sum(baseline * greatest(least(epoch(minute) + 60, {last}) - greatest(epoch(minute), {first}),
                    0))) / 3600
                AS billed_slot_hours
        FROM ({minutes}) HAVING count(*) > 0""")
    return next(frame.itertuples(), None)
