"""Every attempt of the scheduled pipelines, in the plain runs format."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from meterbook.demo import story
from meterbook.demo.days import DAYS, EVEN_WEEK, SHOP_WEEK, Week, during, noise, random_stream, trend

FAILURE_CHANCE = 0.008
RETRY_DELAY_SECONDS = 180
WEDNESDAY = 2


@dataclass(frozen=True)
class Batch:
    """A pipeline's typical run at the end of the two years, before any planted change."""

    pipeline: str
    start_minute: int  # after midnight UTC
    nodes: int
    minutes: float
    rows_in: float
    rows_out: float
    memory_limit_mb: int
    week: Week = SHOP_WEEK
    autoscales: bool = True


ORDERS_ENRICH = Batch("orders_enrich", 60, 24, 78, 42e6, 39e6, 65_536, EVEN_WEEK, autoscales=False)
CLICKSTREAM_SESSIONS = Batch("clickstream_sessions", 45, 30, 144, 610e6, 21e6, 65_536)
INVENTORY_SYNC = Batch("inventory_sync", 30, 16, 126, 88e6, 86e6, 32_768)
PRODUCT_RECS = Batch("product_recs", 90, 36, 120, 240e6, 54e6, 131_072)
DEMAND_FORECAST = Batch("demand_forecast", 120, 32, 90, 130e6, 9.4e6, 65_536)
CHURN_SCORING = Batch("churn_scoring", 60, 20, 120, 75e6, 5.2e6, 65_536, EVEN_WEEK)
FRAUD_FEATURES = Batch("fraud_features", 150, 14, 65, 36e6, 3.1e6, 32_768)
GOLD_DAILY = Batch("gold_daily", 15, 2, 64, 57e6, 2.6e6, 32_768, autoscales=False)
REVENUE_LEDGER = Batch("revenue_ledger", 105, 1, 95, 6.8e6, 1.9e6, 16_384, autoscales=False)
SUPPLIER_FEEDS = Batch("supplier_feeds", 20, 1, 140, 3.3e6, 3.2e6, 16_384, EVEN_WEEK, autoscales=False)


def all_runs(seed: int) -> pd.DataFrame:
    """One row per attempt, in order of starting. Times are UTC; a retry keeps its `scheduled_at`."""
    usual = [
        _clickstream_sessions(seed),
        _demand_forecast(seed),
        _nightly(PRODUCT_RECS, seed),
        _nightly(REVENUE_LEDGER, seed),
        _nightly(SUPPLIER_FEEDS, seed),
        _nightly(CHURN_SCORING, seed)[DAYS.day_of_week == WEDNESDAY],
        _nightly(FRAUD_FEATURES, seed)[during(story.NEW_PIPELINE_DAY)],
    ]
    # Chance failures are kept away from the pipelines whose planted figures are exact.
    planted = [_orders_enrich(seed), _inventory_sync(seed), _gold_daily(seed)]
    runs = pd.concat([*planted, *(_with_failures(nights, seed) for nights in usual)])

    seconds = runs.pop("duration_s").round()
    runs.insert(3, "finished_at", runs["started_at"] + _seconds(seconds))
    runs["node_hours"] = (runs["nodes"] * seconds / 3600).round(4)
    counts = ["peak_rss_mb", "rows_in", "rows_out", "nodes"]
    runs[counts] = runs[counts].round().astype("Int64")
    return runs.sort_values(["started_at", "pipeline"], ignore_index=True)


def _nightly(batch: Batch, seed: int) -> pd.DataFrame:
    """One healthy run for each day."""
    random = random_stream(seed, f"runs/{batch.pipeline}")
    load = trend(batch.week)
    volume = load * noise(random, 0.02)
    # Autoscaling meets load with machines, so cost follows the business while the margin holds.
    work = load if batch.autoscales else np.ones(len(DAYS))
    nodes = np.round(batch.nodes * work)
    scheduled_at = DAYS + pd.Timedelta(minutes=batch.start_minute)
    return pd.DataFrame(
        {
            "pipeline": batch.pipeline,
            "scheduled_at": scheduled_at,
            "started_at": scheduled_at + _seconds(random.integers(5, 90, len(DAYS))),
            "duration_s": 60 * batch.minutes * batch.nodes * work / nodes * noise(random, 0.03),
            "status": "success",
            "peak_rss_mb": batch.memory_limit_mb * random.uniform(0.3, 0.45) * noise(random, 0.025),
            "memory_limit_mb": batch.memory_limit_mb,
            "rows_in": batch.rows_in * volume,
            "rows_out": batch.rows_out * volume * noise(random, 0.005),
            "nodes": nodes,
        }
    )


def _orders_enrich(seed: int) -> pd.DataFrame:
    """Runs that come to read ten times the input for the same output, on a cluster that grows to be on time."""
    runs = _nightly(ORDERS_ENRICH, seed)
    regressed = during(story.REGRESSION_DAY)
    return runs.assign(
        started_at=runs["scheduled_at"],
        duration_s=np.where(regressed, 4.875 * 3600, 60 * ORDERS_ENRICH.minutes),
        nodes=np.where(regressed, 64, ORDERS_ENRICH.nodes),
        rows_in=runs["rows_in"] * np.where(regressed, 10, 1),
    )


def _inventory_sync(seed: int) -> pd.DataFrame:
    """Runs with one night on which a new attempt starts every four minutes; the 40th succeeds."""
    runs = _nightly(INVENTORY_SYNC, seed)
    stormy = during(story.RETRY_STORM_DAY, story.RETRY_STORM_DAY)
    storm = pd.concat([runs[stormy]] * 40, ignore_index=True).assign(nodes=16, duration_s=7200.0)
    storm["started_at"] += _seconds(240 * np.arange(len(storm)))
    return pd.concat([runs[~stormy], _failed(storm[:-1]), storm[-1:]])


def _gold_daily(seed: int) -> pd.DataFrame:
    runs = _nightly(GOLD_DAILY, seed)
    for day, minutes in story.LATER_START_MINUTES.items():
        runs.loc[during(day), ["scheduled_at", "started_at"]] += pd.Timedelta(minutes=minutes)
    for day, minutes in story.LONGER_RUN_MINUTES.items():
        runs.loc[during(day), "duration_s"] += 60 * minutes
    # Waiting for the shared cluster's other tenants moves the finish by a few minutes either way.
    contention_s = random_stream(seed, "runs/contention").normal(-45, 140, len(DAYS))
    return runs.assign(duration_s=runs["duration_s"] + contention_s)


def _clickstream_sessions(seed: int) -> pd.DataFrame:
    """Runs with a backfill, which, unlike a regression, writes more rows as well as reading more."""
    runs = _nightly(CLICKSTREAM_SESSIONS, seed)
    runs.loc[during(*story.BACKFILL_DAYS), ["nodes", "rows_in", "rows_out"]] *= 4
    return runs


def _demand_forecast(seed: int) -> pd.DataFrame:
    """Runs that train on all history, so that their memory creeps towards the limit."""
    runs = _nightly(DEMAND_FORECAST, seed)
    share_of_limit = np.linspace(0.36, 0.65, len(DAYS)) * noise(random_stream(seed, "runs/memory"), 0.01)
    return runs.assign(peak_rss_mb=runs["memory_limit_mb"] * share_of_limit)


def _with_failures(runs: pd.DataFrame, seed: int) -> pd.DataFrame:
    """The runs, of which a few die early and are retried some minutes later."""
    random = random_stream(seed, f"failures/{runs['pipeline'].iloc[0]}")
    unlucky = random.random(len(runs)) < FAILURE_CHANCE
    retries = runs[unlucky]
    lost_s = (retries["duration_s"] * random.uniform(0.03, 0.1, len(retries))).round()
    return pd.concat(
        [
            runs[~unlucky],
            _failed(retries).assign(duration_s=lost_s),
            retries.assign(started_at=retries["started_at"] + _seconds(lost_s + RETRY_DELAY_SECONDS)),
        ]
    )


def _failed(runs: pd.DataFrame) -> pd.DataFrame:
    """The runs as failed attempts. These report no row counts, which is not the same as reporting zero."""
    return runs.assign(status="failed", rows_in=np.nan, rows_out=np.nan)


def _seconds(counts: np.ndarray | pd.Series) -> np.ndarray:
    return np.asarray(counts, dtype="int64").astype("timedelta64[s]")
