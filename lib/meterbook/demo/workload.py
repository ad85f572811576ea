"""The jobs that one working day brings to the analytics team's BigQuery reservation."""

import math
from dataclasses import dataclass

import numpy as np

from meterbook.demo.days import random_stream

PROJECT = "retail-analytics"
HOUR = 3600

DASHBOARDS = ("sales_overview", "store_performance", "stock_levels", "web_funnel")
TILES_PER_DASHBOARD = 6
NIGHT_MODELS = (
    "fct_orders",
    "fct_returns",
    "fct_stock",
    "fct_sessions",
    "fct_promotions",
    "dim_customers",
    "dim_products",
    "dim_stores",
)


@dataclass(frozen=True)
class Job:
    """A fixed amount of work, and a ceiling on how many slots can do it at once."""

    job_id: str
    start_second: int  # after midnight UTC
    slot_seconds: float
    max_slots: int
    user_email: str
    statement_type: str = "SELECT"
    priority: str = "INTERACTIVE"
    labels: tuple[tuple[str, str], ...] = ()
    parent_job_id: str | None = None


def working_day(seed: int) -> list[Job]:
    """1,117 jobs and about 860 slot-hours of work, in order of arrival."""
    random = random_stream(seed, "workload")
    kinds = (_night_batch, _dashboard_tiles, _stock_merges, _trading_review, _exploration, _closing_script)
    return sorted((job for kind in kinds for job in kind(random)), key=lambda job: job.start_second)


def _night_batch(random: np.random.Generator) -> list[Job]:
    """A few large jobs that fill the reservation while nobody is waiting for them."""
    work = _split_work(random, slot_hours=330, jobs=len(NIGHT_MODELS), spread=0.12)
    return [
        Job(
            _job_id(random),
            start_second=HOUR + 20 * position,
            slot_seconds=work[position],
            max_slots=int(random.integers(150, 400)),
            user_email=service_account("dbt"),
            statement_type="CREATE_TABLE_AS_SELECT",
            priority="BATCH",
            labels=(("dbt_model", model),),
        )
        for position, model in enumerate(NIGHT_MODELS)
    ]


def _dashboard_tiles(random: np.random.Generator) -> list[Job]:
    """The refresh of every tile, each half hour from 05:00 to 20:00: most of the jobs, little of the work."""
    tiles = [
        (second, dashboard)
        for second in range(5 * HOUR, 20 * HOUR + 1, HOUR // 2)
        for dashboard in DASHBOARDS
        for _ in range(TILES_PER_DASHBOARD)
    ]
    work = _split_work(random, slot_hours=154, jobs=len(tiles), spread=0.4)
    return [
        Job(
            _job_id(random),
            start_second=second + int(random.integers(0, 3)),
            slot_seconds=slot_seconds,
            max_slots=int(random.integers(40, 200)),
            user_email=service_account("dashboards"),
            labels=(("dashboard", dashboard),),
        )
        for (second, dashboard), slot_seconds in zip(tiles, work, strict=True)
    ]


def _stock_merges(random: np.random.Generator) -> list[Job]:
    """A narrow job each quarter of an hour, for which autoscaling grants 50 slots all the same."""
    work = _split_work(random, slot_hours=46, jobs=96, spread=0.15)
    return [
        Job(
            _job_id(random),
            start_second=position * HOUR // 4 + 20,
            slot_seconds=slot_seconds,
            max_slots=10,
            user_email=service_account("ingest"),
            statement_type="MERGE",
            priority="BATCH",
            labels=(("task", "merge_stock_levels"),),
        )
        for position, slot_seconds in enumerate(work)
    ]


def _trading_review(random: np.random.Generator) -> list[Job]:
    """The queries of analysts who all prepare for the same late-morning meeting."""
    starts = random.uniform(9.7 * HOUR, 10.1 * HOUR, 40)
    return _analyst_queries(random, starts, _split_work(random, slot_hours=108, jobs=40, spread=0.25))


def _exploration(random: np.random.Generator) -> list[Job]:
    """Queries of all sizes, spread through office hours."""
    starts = np.linspace(7.5 * HOUR, 18.5 * HOUR, 226) + random.normal(0, 240, 226)
    return _analyst_queries(random, starts, _split_work(random, slot_hours=218, jobs=226, spread=0.7))


def _closing_script(random: np.random.Generator) -> list[Job]:
    """A script's statements, which run in turn, late enough that each gets all the slots it can use."""
    parent_job_id = _job_id(random)
    second, max_slots = 22 * HOUR + 300, 40
    work = _split_work(random, slot_hours=3.8, jobs=3, spread=0.3)
    children = []
    for position, statement_type in enumerate(("DELETE", "INSERT", "MERGE")):
        children.append(
            Job(
                f"script_{parent_job_id}_{position}",
                start_second=second,
                slot_seconds=work[position],
                max_slots=max_slots,
                user_email=service_account("scheduler"),
                statement_type=statement_type,
                parent_job_id=parent_job_id,
            )
        )
        second += math.ceil(work[position] / max_slots)
    return children


def _analyst_queries(random: np.random.Generator, starts: np.ndarray, work: list[float]) -> list[Job]:
    return [
        Job(
            _job_id(random),
            start_second=int(start),
            slot_seconds=slot_seconds,
            max_slots=int(random.choice((10, 12, 15, 30, 60, 200))),
            user_email=f"analyst-{random.integers(1, 41):02}@example.com",
        )
        for start, slot_seconds in zip(starts, work, strict=True)
    ]


def _split_work(random: np.random.Generator, slot_hours: float, jobs: int, spread: float) -> list[float]:
    """Uneven slot-seconds for each job, with a total that no seed changes."""
    weights = random.lognormal(0, spread, jobs)
    return (weights / weights.sum() * slot_hours * HOUR).tolist()


def _job_id(random: np.random.Generator) -> str:
    return f"job_{random.bytes(10).hex()}"


def service_account(name: str) -> str:
    return f"{name}@{PROJECT}.iam.gserviceaccount.com"
