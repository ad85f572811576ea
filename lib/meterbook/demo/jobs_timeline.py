"""The reservation's day in the shape of BigQuery's INFORMATION_SCHEMA.JOBS_TIMELINE."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from meterbook.demo import story
from meterbook.demo.workload import PROJECT, Job

RESERVATION_ID = f"{PROJECT}:US.analytics"
BYTES_PER_SLOT_SECOND = 8_800_000
LABELS = pa.list_(pa.struct([("key", pa.string()), ("value", pa.string())]))


def write_jobs_timeline(jobs: list[Job], usage: pd.DataFrame, path: Path) -> None:
    """Write one row per job per second, from the `usage` that `share_slots` gives for `jobs`."""
    jobs, usage = _with_script_parents(jobs, usage)
    job, second = usage["job"].to_numpy(), usage["second"].to_numpy()
    last_second = usage.groupby("job")["second"].max().to_numpy()
    start_second = np.array([each.start_second for each in jobs])

    def per_job(values: list[str | None]) -> pa.Array:
        return pa.array(values, pa.string()).dictionary_encode().take(job)

    timeline = {
        "period_start": _timestamps(second),
        "period_slot_ms": usage["slot_ms"].to_numpy(),
        "period_estimated_runnable_units": usage["unmet_slot_ms"].to_numpy() // 1000,
        # Each second repeats the whole job's figure.
        "total_bytes_billed": np.array([int(each.slot_seconds * BYTES_PER_SLOT_SECOND) for each in jobs])[job],
        "project_id": per_job([PROJECT] * len(jobs)),
        "user_email": per_job([each.user_email for each in jobs]),
        "job_id": per_job([each.job_id for each in jobs]),
        "job_type": per_job(["QUERY"] * len(jobs)),
        "statement_type": per_job([each.statement_type for each in jobs]),
        "priority": per_job([each.priority for each in jobs]),
        "parent_job_id": per_job([each.parent_job_id for each in jobs]),
        "job_creation_time": _timestamps(start_second[job]),
        "job_start_time": _timestamps(start_second[job]),
        "job_end_time": _timestamps(last_second[job] + 1),
        # The state is the one at the end of the period.
        "state": pa.DictionaryArray.from_arrays((second == last_second[job]).astype("int8"), ["RUNNING", "DONE"]),
        "reservation_id": per_job([None if _is_script(each) else RESERVATION_ID for each in jobs]),
        "edition": per_job([None if _is_script(each) else "ENTERPRISE" for each in jobs]),
        "labels": pa.array([list(each.labels) for each in jobs], LABELS).take(job),
    }
    # Without Arrow's own schema, readers see the plain strings that BigQuery exports.
    pq.write_table(pa.table(timeline), path, compression="zstd", store_schema=False)


def _with_script_parents(jobs: list[Job], usage: pd.DataFrame) -> tuple[list[Job], pd.DataFrame]:
    """The jobs and usage with each script added, since BigQuery lists it too and repeats its children's slots."""
    parents: list[Job] = []
    repeats: list[pd.DataFrame] = []
    for parent_id in sorted({job.parent_job_id for job in jobs if job.parent_job_id}):
        children = [position for position, job in enumerate(jobs) if job.parent_job_id == parent_id]
        seconds = usage[usage["job"].isin(children)].groupby("second", as_index=False).sum()
        repeats.append(seconds.assign(job=len(jobs) + len(repeats)))
        parents.append(replace(jobs[children[0]], job_id=parent_id, statement_type="SCRIPT", parent_job_id=None))
    return jobs + parents, pd.concat([usage, *repeats])


def _is_script(job: Job) -> bool:
    return job.statement_type == "SCRIPT"


def _timestamps(seconds: np.ndarray) -> np.ndarray:
    """Seconds of the day as times. They are UTC but not flagged as such, as in BigQuery's Parquet extracts."""
    return np.datetime64(story.TIMELINE_DAY, "us") + seconds.astype("timedelta64[s]")
