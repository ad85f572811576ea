"""OpenLineage run events. A run's events may lie in several files, so they are folded later."""

from collections.abc import Iterable, Iterator

from meterbook.sources.documents import Part, Row, at, count, required_utc, utc
from meterbook.sources.source import Source

EVENTS = Source("openlineage_events", "OpenLineage run events", "run_events")
DATASETS = Source("openlineage_datasets", "OpenLineage run events, datasets", "run_datasets")

ENDINGS = {"COMPLETE": "success", "FAIL": "failed", "ABORT": "failed"}


def is_events(head: bytes) -> bool:
    return head.startswith((b"{", b"[")) and b'"eventTime"' in head and b'"namespace"' in head


def read(events: Iterable[Row]) -> list[Part]:
    runs: list[Row] = []
    datasets: list[Row] = []
    for event in events:
        if event.get("run"):
            runs.append(_event(event))
            datasets += _datasets(event)
    of_runs = Part(EVENTS, runs, "no event belongs to a run")
    return [of_runs, Part(DATASETS, datasets)] if datasets else [of_runs]


def _event(event: Row) -> Row:
    facets, kind = event["run"].get("facets"), str(event.get("eventType")).upper()
    dag_run = at(facets, "airflowDagRun", "dagRun")
    # Airflow's nominal start is that of the data interval, a period before the run is due.
    due = at(dag_run, "run_after") or at(dag_run, "data_interval_end") or at(facets, "nominalTime", "nominalStartTime")
    return {
        "run": event["run"]["runId"],
        "job": event["job"]["name"],
        "namespace": event["job"].get("namespace"),
        "parent": at(facets, "parent", "run", "runId"),
        "parent_job": at(facets, "parent", "job", "name"),
        "parent_namespace": at(facets, "parent", "job", "namespace"),
        "seen_at": required_utc(event["eventTime"]),
        "is_start": kind == "START",
        "status": ENDINGS.get(kind),
        "scheduled_at": utc(due),
        "dag_run_id": at(dag_run, "run_id"),
        "run_type": at(dag_run, "run_type"),
        "clear_number": count(at(dag_run, "clear_number")),
        "attempt": count(at(facets, "airflow", "taskInstance", "try_number")),
    }


def _datasets(event: Row) -> Iterator[Row]:
    for side in ("inputs", "outputs"):
        for dataset in event.get(side) or []:
            fields = at(dataset, "facets", "schema", "fields") or []
            statistics = at(dataset, "outputFacets", "outputStatistics") or at(dataset, "facets", "outputStatistics")
            yield {
                "run": event["run"]["runId"],
                "seen_at": required_utc(event["eventTime"]),
                "is_output": side == "outputs",
                "table_name": dataset["name"].lower(),
                "namespace": dataset.get("namespace"),
                "row_count": count(at(statistics, "rowCount")),
                "columns": ",".join(field["name"] for field in fields) or None,
            }
