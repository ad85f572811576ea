"""The dbt models behind gold_daily: their graph, the Airflow tasks that build them, and who reads them."""

import json
from datetime import date
from pathlib import Path

import numpy as np
import pandas as pd

from meterbook.demo import story
from meterbook.demo.days import DAYS, during, random_stream

PIPELINE = "gold_daily"
# A model's parents, its share of the first night's run, and the days between reads (0: never read directly).
MODELS = {
    "stg_orders": ([], 0.17, 0),
    "stg_customers": ([], 0.08, 0),
    "fct_sales": (["stg_orders", "stg_customers"], 0.25, 1),
    "dim_customers": (["stg_customers"], 0.1, 1),
    "stock_cover": (["stg_orders"], 0.12, 7),
    "board_pack": (["fct_sales"], 0.06, 91),
    "tax_return_lines": (["fct_sales"], 0.05, 365),
    "legacy_funnel": (["stg_orders"], 0.1, 0),
    "legacy_funnel_weekly": (["legacy_funnel"], 0.07, 0),
    "returns_by_store": (["fct_sales"], 0, 1),
    "basket_affinity": (["fct_sales"], 0, 0),
}
# The model that each of the story's longer runs added or slowed, in order.
SLOWED = ("fct_sales", "returns_by_store", "dim_customers", "basket_affinity", "fct_sales")
LAST_RARE_READ = date(2026, 8, 31)


def write_manifest(path: Path) -> None:
    ids = {name: f"model.retail.{name}" for name in MODELS}
    parent_map = {ids[name]: [ids[parent] for parent in parents] for name, (parents, _, _) in MODELS.items()}
    nodes = {
        node: {
            "unique_id": node,
            "name": name,
            "alias": name,
            "resource_type": "model",
            "package_name": "retail",
            "database": "retail-analytics",
            "schema": "gold",
            "config": {"materialized": "table"},
            "meta": {"owner": story.TEAMS[PIPELINE]},
            "depends_on": {"nodes": parent_map[node]},
        }
        for name, node in ids.items()
    }
    metadata = {
        "dbt_schema_version": "https://schemas.getdbt.com/dbt/manifest/v12.json",
        "dbt_version": "1.9.0",
        "generated_at": f"{DAYS[-1]:%Y-%m-%d}T05:00:00Z",
        "project_name": "retail",
        "adapter_type": "bigquery",
    }
    manifest = {"metadata": metadata, "nodes": nodes, "sources": {}, "exposures": {}, "parent_map": parent_map}
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(manifest))


def task_instances(runs: pd.DataFrame) -> pd.DataFrame:
    """Airflow's task instances: one after another, filling each successful run."""
    own = runs[(runs["pipeline"] == PIPELINE) & (runs["status"] == "success")]
    started = own["started_at"].to_numpy()
    seconds = (own["finished_at"] - own["started_at"]).dt.total_seconds().to_numpy()
    run_ids = own["scheduled_at"].dt.strftime("scheduled__%Y-%m-%dT%H:%M:%S+00:00").to_numpy()
    weights = np.tile([share * seconds[:14].mean() for _, share, _ in MODELS.values()], (len(own), 1))
    for (day, minutes), model in zip(story.LONGER_RUN_MINUTES.items(), SLOWED, strict=True):
        weights[started >= np.datetime64(day), list(MODELS).index(model)] += minutes * 60
    durations = (weights / weights.sum(axis=1, keepdims=True) * seconds[:, None]).astype(int)
    ends = started[:, None] + durations.cumsum(axis=1).astype("timedelta64[s]")
    tasks = pd.DataFrame(
        {
            "dag_id": PIPELINE,
            "run_id": run_ids.repeat(len(MODELS)),
            "task_id": np.tile(list(MODELS), len(own)),
            "map_index": -1,
            "try_number": 1,
            "state": "success",
            "start_date": (ends - durations.astype("timedelta64[s]")).ravel(),
            "end_date": ends.ravel(),
            "duration": durations.ravel(),
        }
    )
    return tasks[tasks["duration"] > 0]


def table_reads(seed: int) -> pd.DataFrame:
    rng, frames = random_stream(seed, "reads"), []
    for name, (_, _, gap_days) in MODELS.items():
        if gap_days:
            last = DAYS[-1] if gap_days <= 7 else LAST_RARE_READ
            days = DAYS[during(DAYS[0], last)][::-gap_days].sort_values()
            reads = 1 + rng.poisson(40 / gap_days, len(days))
            frames.append(pd.DataFrame({"table": f"gold.{name}", "read_at": days, "reads": reads}))
    return pd.concat(frames)
