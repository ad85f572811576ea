"""dbt's artifacts: run_results.json, manifest.json and sources.json."""

import json
from collections import Counter
from datetime import timedelta
from pathlib import PurePath

from meterbook.sources.documents import Part, Row, at, count, required_utc, utc
from meterbook.sources.source import Source

RUNS = Source("dbt_runs", "dbt run_results.json", "runs")
TASKS = Source("dbt_tasks", "dbt run_results.json, nodes", "tasks")
MODELS = Source("dbt_models", "dbt manifest.json", "models")
FRESHNESS = Source("dbt_freshness", "dbt sources.json", "freshness")
OTHER = Source("dbt_other", "dbt artifact", "models")

BUILDING_COMMANDS = ("run", "build", "seed", "snapshot")
KINDS = ("model", "seed", "snapshot", "source", "exposure")
STATUSES = {
    **dict.fromkeys(("success", "pass", "warn"), "success"),
    **dict.fromkeys(("error", "fail", "runtime error", "partial success"), "failed"),
    **dict.fromkeys(("skipped", "no-op", "reused"), None),
}
PERIOD_HOURS = {"minute": 1 / 60, "hour": 1, "day": 24}
# These can bring more nodes than the project that installs them has.
MONITORING_PACKAGES = ("elementary", "dbt_artifacts", "dbt_project_evaluator", "re_data", "dbt_snowflake_monitoring")


def is_artifact(head: bytes) -> bool:
    marks = (b'"dbt_schema_version"', b'"child_map"', b'"_invocation_id"')
    return head.startswith(b"{") and any(mark in head for mark in marks)


def read(document: Row) -> list[Part]:
    schema = str(at(document, "metadata", "dbt_schema_version"))
    if "/run-results/" in schema:
        return _run_results(document)
    if "/manifest/" in schema:
        return [Part(MODELS, _models(document), "it has no models")]
    if "/sources/" in schema:
        rows = [_freshness(result, document["metadata"]) for result in document["results"]]
        return [Part(FRESHNESS, rows, "no source was checked")]
    return [Part(OTHER, [], "only run results, manifests and source freshness are read")]


def _run_results(document: Row) -> list[Part]:
    command, results, metadata = document["args"]["which"], document["results"], document["metadata"]
    if command not in BUILDING_COMMANDS:
        return [Part(RUNS, [], f"`{command}` builds nothing, so it is not a run")]
    if not results:
        return [Part(RUNS, [], f"`{command}` selected no nodes, so it is not a run")]
    identity = {"pipeline": _project(document), "run_id": metadata["invocation_id"]}
    tasks = [identity | _task(result) for result in results]
    finished_at = required_utc(metadata["generated_at"])
    run = {
        "status": "failed" if any(task["status"] == "failed" for task in tasks) else "success",
        "started_at": finished_at - timedelta(seconds=document["elapsed_time"]),
        "finished_at": finished_at,
    }
    return [Part(RUNS, [identity | run]), Part(TASKS, tasks)]


def _project(document: Row) -> str:
    """The project's name. Run results seldom give it, but each node's id names its package."""
    packages = Counter(result["unique_id"].split(".")[1] for result in document["results"])
    folder = PurePath(at(document, "args", "project_dir") or "").name.replace("-", "_")
    likeliest = max(
        sorted(packages), key=lambda name: (name == folder, name not in MONITORING_PACKAGES, packages[name])
    )
    return at(document, "metadata", "project_name") or likeliest


def _task(result: Row) -> Row:
    if result["status"] not in STATUSES:
        raise ValueError(f"{result['status']!r} is not a status")
    status, response = STATUSES[result["status"]], result.get("adapter_response")
    steps = (result.get("timing") or []) if status else []
    # Snowflake answers CREATE TABLE with one row, whatever the table holds.
    is_counted = at(response, "code") != "SUCCESS"
    return {
        "task": result["unique_id"],
        "status": status,
        "attempt": 1,
        "started_at": min(filter(None, (utc(step.get("started_at")) for step in steps)), default=None),
        "finished_at": max(filter(None, (utc(step.get("completed_at")) for step in steps)), default=None),
        "rows_out": count(at(response, "rows_affected")) if is_counted else None,
        "bytes_billed": count(at(response, "bytes_billed")),
        "slot_ms": count(at(response, "slot_ms")),
    }


def _models(manifest: Row) -> list[Row]:
    nodes = manifest["nodes"] | (manifest.get("sources") or {}) | (manifest.get("exposures") or {})
    observed_at = required_utc(manifest["metadata"]["generated_at"])
    return [
        {
            "node": name,
            "kind": node["resource_type"],
            "table_name": _table_name(node),
            "materialized": at(node, "config", "materialized"),
            "owner": _owner(node, manifest),
            "parents": json.dumps(
                sorted(set(at(manifest, "parent_map", name) or at(node, "depends_on", "nodes") or []))
            ),
            "observed_at": observed_at,
        }
        for name, node in nodes.items()
        if node["resource_type"] in KINDS
    ]


def _table_name(node: Row) -> str | None:
    table = node.get("alias") or node.get("identifier") or node.get("name")
    return f"{node['schema']}.{table}".lower() if node.get("schema") and table else None


def _owner(node: Row, manifest: Row) -> str | None:
    group = at(manifest, "groups", f"group.{node.get('package_name')}.{node.get('group')}")
    for holder in (node, node.get("meta"), at(node, "config", "meta"), group):
        owner = at(holder, "owner")
        if isinstance(owner, dict):
            owner = owner.get("name") or owner.get("email")
        if owner:
            return ", ".join(map(str, owner)) if isinstance(owner, list) else str(owner)
    return None


def _freshness(result: Row, metadata: Row) -> Row:
    limits = (at(result, "criteria", level) for level in ("warn_after", "error_after"))
    hours = [limit["count"] * PERIOD_HOURS[limit["period"]] for limit in limits if at(limit, "period")]
    updated_at = utc(result.get("max_loaded_at"))
    return {
        "node": result["unique_id"],
        "table_name": result["unique_id"].split(".", 2)[2].lower(),
        "observed_at": required_utc(result.get("snapshotted_at") or metadata["generated_at"]),
        # dbt dates an empty table to the year 1.
        "updated_at": updated_at if updated_at and updated_at.year > 1 else None,
        "max_age_hours": hours[0] if hours else None,
    }
