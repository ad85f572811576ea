"""Which of an orchestrator's records are runs, whose they are, and when they ended."""

import json
from datetime import datetime
from pathlib import Path

from support import write

import meterbook
from meterbook.history import collecting
from meterbook.model.parameters import Parameters


def job_run(job, day, hour=1, **columns):
    times = {"period_start_time": datetime(2026, 3, day, hour), "period_end_time": datetime(2026, 3, day, hour, 30)}
    usual = {"result_state": "SUCCEEDED", "trigger_type": "CRON", "run_type": "JOB_RUN"}
    return {"job_id": job, "run_id": f"{job}-{day}-{hour}", **times, **usual, **columns}


def test_calls_are_manual_only_beside_a_schedule():
    rows = [job_run(1, day, trigger_type="ONETIME") for day in range(1, 6)]
    rows += [job_run(2, day) for day in range(1, 6)]
    rows += [job_run(2, day, 9, trigger_type="ONETIME") for day in range(2, 6)]
    runs = meterbook.load(write("runs.csv", rows)).runs
    assert runs[runs.trigger == "manual"].pipeline.tolist() == ["job 2"] * 4


def test_skipped_and_nested_runs_are_no_runs():
    rows = [job_run(1, 1), job_run(1, 2, result_state="SKIPPED"), job_run(9, 1, run_type="WORKFLOW_RUN")]
    assert meterbook.load(write("runs.csv", rows)).runs.run_id.tolist() == ["1-1-1"]


def test_a_run_that_was_marked_by_hand_ends_with_its_tasks_if_they_succeeded():
    runs, tasks = [], []
    for day, state, closed in ((1, "success", 1), (2, "success", 1), (3, "success", 20), (4, "failed", 20)):
        run = {"dag_id": "etl", "run_id": f"scheduled__{day}", "start_date": datetime(2026, 3, day)}
        times = {"execution_date": datetime(2026, 3, day), "end_date": datetime(2026, 3, day, closed, 1)}
        runs.append(run | times | {"state": "success"})
        tasks.append(run | {"task_id": "load", "state": state, "end_date": datetime(2026, 3, day, 1)})
    found = meterbook.load(write("dag_run.csv", runs), write("task_instance.csv", tasks)).runs
    assert found.finished_at.dt.strftime("%H:%M").tolist() == ["01:01", "01:01", "01:00", "20:01"]


def test_namespaces_are_apart_and_count_once_beside_a_history_that_lacks_them():
    events = [
        {"eventType": kind, "eventTime": f"2026-03-01T0{hour}:00:00Z", "run": {"runId": name + space}}
        | {"job": {"namespace": space, "name": name}}
        for name, space in (("etl", "live"), ("etl", "test"), ("solo", "live"))
        for hour, kind in enumerate(("START", "COMPLETE"))
    ]
    older = [event | {"job": event["job"] | {"namespace": None}} for event in events]
    history = Path("history")
    collecting.collect(Parameters(inputs=[str(write("older.jsonl", "\n".join(map(json.dumps, older))))]), history)
    export = write("events.jsonl", "\n".join(map(json.dumps, events)))
    assert sorted(meterbook.load(history, export).runs.pipeline) == ["etl (live)", "etl (test)", "solo"]
