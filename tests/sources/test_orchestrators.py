"""Airflow, dbt, OpenLineage and Databricks as runs, tasks, models and snapshots."""

import csv
import json
import sqlite3
import sys
from collections import Counter
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest
from support import command, write

from meterbook.dataset.loading import load_dataset
from meterbook.model.errors import InputError
from meterbook.model.parameters import Parameters
from meterbook.reading.scan import union


def load(*inputs):
    return load_dataset(Parameters(inputs=list(map(str, inputs))))


def rows(data, table, columns="*"):
    handles = {"runs": data.run_rows, "tasks": data.tasks, "snapshots": data.snapshots}
    source = handles.get(table) or union(data.inputs.of(table))
    return data.db.rows(f"SELECT {columns} FROM {source} ORDER BY ALL")


def march(day, hour=0, minute=0):
    return datetime(2026, 3, day, hour, minute)


def dag_run(day, **columns):
    times = {"execution_date": march(day), "start_date": march(day + 1, 0, 5), "end_date": march(day + 1, 1, 30)}
    return {"dag_id": "etl", "run_id": f"scheduled__{day}", "state": "success", **times, **columns}


def run_results(which, *results):
    schema = "https://schemas.getdbt.com/dbt/run-results/v6.json"
    metadata = {"dbt_schema_version": schema, "generated_at": "2026-03-01T01:00:00Z", "invocation_id": "i"}
    document = {"metadata": metadata, "args": {"which": which}, "elapsed_time": 60, "results": results}
    return write("run_results.json", json.dumps(document))


def event(kind, run, hour, parent=None, **more):
    facets = {"parent": {"run": {"runId": parent}, "job": {"name": "etl"}}} if parent else {}
    job = {"namespace": "n", "name": f"etl.{run}" if parent else "etl"}
    head = {"eventType": kind, "eventTime": march(1, hour).isoformat()}
    return {**head, "job": job, "run": {"runId": run, "facets": facets}, **more}


@pytest.fixture
def expected(samples):
    def under(folder):
        known = json.loads((samples / "expected.json").read_text())
        return {samples / name: facts for name, facts in known.items() if name.startswith(f"platform/{folder}/")}

    return under


def test_airflow_samples(expected):
    for path, facts in expected("airflow").items():
        data, is_runs = load(path, path), "by_dag" in facts
        found = rows(data, "runs" if is_runs else "tasks", "status, epoch(finished_at - started_at)")
        statuses = Counter(status for status, _ in found)
        assert len(found) == facts["rows"]
        assert all(statuses[state] == facts["state"].get(state, 0) for state in ("success", "failed"))
        assert sum(seconds or 0 for _, seconds in found) == pytest.approx(facts["sum_seconds_start_to_end"], abs=0.01)
        if landing := facts.get("scheduled_success_landing_s_after_interval_end"):
            late = "epoch(finished_at - scheduled_at)"
            scheduled = "trigger = 'scheduled' AND status = 'success'"
            query = f"SELECT count(*), max({late}) FROM {data.run_rows} WHERE {scheduled}"
            assert data.db.rows(query)[0] == pytest.approx((landing["n"], landing["max"]))


def test_inferred_due_times_match_the_stated_ones(samples):
    path = samples / "platform" / "airflow" / "mlflow_dag_run.csv"
    with path.open(newline="") as file:
        old = [{name: cell for name, cell in row.items() if "interval" not in name} for row in csv.DictReader(file)]
    due = "pipeline, run_id, CASE WHEN trigger = 'scheduled' THEN scheduled_at END"
    assert rows(load(write("old.csv", old)), "runs", due) == rows(load(path), "runs", due)


def test_dbt_samples(expected):
    for path, facts in expected("dbt").items():
        if "nodes" in facts:
            kinds = {**facts["nodes"], "source": facts["sources"], "exposure": facts["exposures"]}
            wanted = {kind: n for kind, n in kinds.items() if n and kind not in ("test", "operation")}
            assert Counter(kind for (kind,) in rows(load(path), "models", "kind")) == wanted
        elif facts["command"] in ("run", "build"):
            data = load(path)
            [(project, status, seconds)] = rows(data, "runs", "pipeline, status, hours * 3600")
            assert project in ("jaffle_shop", "dbt_bigquery_test")
            assert (status == "failed", seconds) == ("error" in facts["status"], pytest.approx(facts["elapsed_time"]))
            billed = facts.get("bytes_billed", {}).get("sum")
            assert rows(data, "tasks", "count(*), sum(bytes_billed)") == [(facts["results"], billed)]
        elif facts["results"] and not facts["command"]:
            assert rows(load(path), "snapshots", "count(updated_at)") == [(facts["results"],)]
        else:
            with pytest.raises(InputError, match=r"not a run|no source was checked"):
                load(path)


def test_openlineage_samples(expected):
    for path, facts in expected("openlineage").items():
        data = load(path)
        tasks = rows(data, "tasks", "status")
        assert len(tasks) == facts["runs"] - len(rows(data, "runs")) > 0
        assert set(tasks + rows(data, "runs", "status")) == {("success",)}
        assert rows(data, "snapshots")


def test_check_describes_every_sample(samples):
    done = command("check", *(samples / "platform" / name for name in ("airflow", "dbt", "openlineage")))
    assert done.returncode == 0, done.stderr
    assert "`compile` builds nothing" in done.stdout


@pytest.mark.parametrize("stated", [{}, {"data_interval_end": march(2)}, {"run_after": march(2)}])
def test_a_daily_run_is_due_a_day_after_its_logical_date(stated):
    data = load(write("a.csv", [dag_run(1, **stated)]), write("b.csv", [dag_run(2), dag_run(3), dag_run(6)]))
    assert rows(data, "runs", "scheduled_at") == [(march(day),) for day in (2, 3, 4, 7)]
    assert rows(data, "runs", "finished_at - (scheduled_at + INTERVAL 1 HOUR)")[0][0].seconds == 30 * 60


def test_a_failed_manual_run_without_a_logical_date_is_not_the_latest():
    manual = dag_run(1, execution_date="", run_type="manual", state="failed")
    assert list(load(write("a.csv", [dag_run(2), manual])).runs.status) == ["failed", "success"]


def test_triggers_and_overlapping_extracts():
    old = write("old.csv", [dag_run(1, state="running", end_date="")])
    queued = dag_run(4, state="queued", start_date="", end_date="", run_after=march(5))
    on_event = dag_run(3, run_type="asset_triggered", run_after=march(4))
    new = write("new.csv", [dag_run(1), dag_run(2, clear_number=1), on_event, queued])
    assert rows(load(new, old), "runs", "run_id[-1], trigger, status, scheduled_at") == [
        ("1", "scheduled", "success", march(2)),
        ("2", "backfill", "success", march(3)),
        ("3", "scheduled", "success", None),
        ("4", "scheduled", "running", march(5)),
    ]


def test_tries_and_mapped_tasks_count_once():
    first, second = dag_run(1, task_id="t", try_number=1, state="failed"), dag_run(1, task_id="t", try_number=2)
    others = [dag_run(1, task_id="m", map_index=0), dag_run(1, task_id="u", state="upstream_failed")]
    data = load(write("now.csv", [second, *others]), write("history.csv", [first, second]))
    found = rows(data, "tasks", "task, status, started_at IS NOT NULL")
    assert found == [("m[0]", "success", True), ("t", "failed", True), ("t", "success", True), ("u", None, False)]


def test_the_database_is_read_afresh_and_left_unchanged():
    for day in (1, 2):
        with closing(sqlite3.connect("airflow.db")) as connection, connection:
            connection.execute(f"CREATE TABLE IF NOT EXISTS dag_run ({', '.join(dag_run(day))})")
            connection.execute("INSERT INTO dag_run VALUES (?, ?, ?, ?, ?, ?)", list(map(str, dag_run(day).values())))
        before = Path("airflow.db").read_bytes()
        assert len(rows(load("sqlite:///airflow.db"), "runs")) == day
        assert Path("airflow.db").read_bytes() == before
    assert command("check", "sqlite:///airflow.db").returncode == 0


def test_database_problems_name_the_fix(monkeypatch):
    with pytest.raises(InputError, match="Check the URL"):
        load("sqlite:///absent.db")
    assert not Path("absent.db").exists()
    monkeypatch.setitem(sys.modules, "sqlalchemy", None)
    with pytest.raises(InputError, match=r"the airflow extra"):
        load("sqlite:///absent.db")


@pytest.mark.parametrize("address", ["sqlite://me:hunter2@/a.db", "sqlite:///a.db?password=hunter2"])
def test_a_password_in_the_url_is_refused_unseen(address):
    done = command("check", address)
    said = done.stdout + done.stderr
    assert done.returncode and "METERBOOK_DATABASE_PASSWORD" in said and "hunter2" not in said


def test_unknown_dbt_rows_stay_unknown():
    skipped = {"unique_id": "model.shop.a", "status": "skipped", "adapter_response": {}, "timing": []}
    built = {"unique_id": "model.shop.b", "status": "success", "adapter_response": {"rows_affected": "-1"}}
    data = load(run_results("run", skipped, built))
    assert rows(data, "tasks", "pipeline, status, rows_out") == [("shop", "success", None), ("shop", None, None)]


def test_compiling_is_not_a_run():
    compiled = run_results("compile", {"unique_id": "model.shop.a", "status": "success"})
    assert rows(load(compiled, write("a.csv", [dag_run(1)])), "runs", "pipeline") == [("etl",)]


def test_a_cut_document_names_the_file():
    path = run_results("run")
    with pytest.raises(InputError, match=r"run_results\.json cannot be read as a dbt artifact"):
        load(write(path, path.read_text()[:-9]))


def test_events_fold_across_files():
    output = {"name": "Shop.Orders", "outputFacets": {"outputStatistics": {"rowCount": 5}}}
    starts = [event("START", "r", 1), event("START", "t", 2, "r", inputs=[{"name": "raw"}])]
    ends = [event("COMPLETE", "t", 3, outputs=[output], parent="r"), event("FAIL", "r", 4), event("OTHER", "r", 5)]
    data = load(write("a.json", json.dumps(starts, indent=1)), write("b.jsonl", "\n".join(map(json.dumps, ends))))
    assert rows(data, "runs", "pipeline, status, hours") == [("etl", "failed", 3)]
    assert rows(data, "tasks", "run_id, task, rows_out") == [("r", "t", 5)]
    assert rows(data, "snapshots", "table_name, upstream, updated_at") == [("shop.orders", "raw", march(1, 3))]


def test_databricks_slices_become_runs_under_the_latest_name():
    def piece(workspace, hour, result=""):
        period = {"period_start_time": march(1, hour), "period_end_time": march(1, hour + 1)}
        return {"workspace_id": workspace, "job_id": 7, "run_id": 1, **period, "result_state": result}

    names = [{"workspace_id": 1, "job_id": 7, "name": n, "change_time": march(d)} for d, n in ((2, "new"), (1, "old"))]
    first, second = write("a.csv", [piece(1, 1), piece(2, 1)]), write("b.csv", [piece(1, 1), piece(1, 2, "SUCCEEDED")])
    found = rows(load(first, second, write("jobs.csv", names)), "runs", "pipeline, status, hours")
    assert found == [("job 7", "running", None), ("new", "success", 2)]
