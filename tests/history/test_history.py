"""`meterbook collect`, and reports that read what it kept."""

import json
import resource
import shutil
import subprocess
import sys
from pathlib import Path

import duckdb
import pytest
from support import ROOT, command, costs, cur, current, days, focus, totals, write

import meterbook
from meterbook.history import collecting
from meterbook.model.errors import InputError
from meterbook.model.parameters import Parameters
from meterbook.model.shipped import EXAMPLE_PARAMETERS

HISTORY = Path("history")
INDEX = HISTORY / "meterbook-history.json"
KILLED_AT_SYNC = """
import itertools, os, sys
from meterbook.cli import main
calls, fatal = itertools.count(1), int(sys.argv.pop(1))
os.fsync = lambda _: next(calls) == fatal and os.kill(os.getpid(), 9)
main()
"""


def collect(*paths):
    return collecting.collect(Parameters(inputs=list(map(str, paths))), HISTORY)


def contents():
    return {path.name: path.read_bytes() for path in HISTORY.iterdir() if path.suffix != ".lock"}


def bill(name, first, last, cost):
    return write(name, [focus(day, cost, BillingAccountId="A") for day in days(f"2026-{first}", f"2026-{last}")])


def june(*paths):
    return totals(*paths, history="history", month="2026-06")[0]


def figures(answer):
    return {name: value for name, value in answer.summary.items() if name != "inputs"}


def test_the_demo_reads_the_same_from_history():
    collect("demo:")
    before = contents()
    assert not collect("demo:").changes
    assert contents() == before
    fresh = meterbook.load(file=EXAMPLE_PARAMETERS)
    for paths in (["history"], ["history", "demo:"]):
        kept = meterbook.load(*paths, file=EXAMPLE_PARAMETERS)
        assert kept.totals == fresh.totals
        assert current(kept) == current(fresh)
        assert kept.queries().tables["query_groups"].cost.sum() == fresh.queries().tables["query_groups"].cost.sum()
        for name in ("overview", "attribution", "teams", "margin", "queries", "slot_overhead"):
            assert figures(getattr(kept, name)()) == figures(getattr(fresh, name)()), name


def test_azure_keeps_actual_and_amortized_apart():
    for name, cost in (("actual", 30), ("amortized", 10)):
        row = {"Date": "2026-06-01", "CostInBillingCurrency": cost, "MeterCategory": "VM", "SubscriptionId": "s"}
        collect(write(f"{name}.csv", [row]))
    assert totals("history") == totals("history", "actual.csv") == (30, 10)


def test_the_same_spend_in_another_format_is_refused():
    collect(bill("focus.csv", "06-01", "06-02", 1))
    before = contents()
    with pytest.raises(InputError, match="same spend"):
        collect(write("cur.csv", [cur(1)]))
    assert contents() == before


def test_a_finished_run_outlasts_an_older_record_of_it():
    run = {"pipeline": "etl", "run_id": "1", "started_at": "2026-06-01 01:00:00"}
    collect(write("done.csv", [{**run, "finished_at": "2026-06-01 02:00:00"}]))
    assert not collect(write("running.csv", [{**run, "finished_at": ""}])).changes


def job(number, day):
    return {
        "job_id": f"{day}-{number}",
        "creation_time": f"{day} 0{number}:00:00",
        "total_bytes_billed": 2**40,
        "query": f"/* dashboard: sales, by secret */ SELECT a FROM s.t WHERE b = 'secret{number}' OR c = \"secret\"",
    }


def warehouse_query(number, day):
    return {
        "query_id": f"{day}-{number}",
        "start_time": f"{day} 0{number}:30:00",
        "end_time": f"{day} 0{number + 1}:30:00",
        "warehouse_name": "W",
        "warehouse_size": "Small",
        "query_text": "select $$secret$$ from s.t",
    }


@pytest.mark.parametrize("query", [job, warehouse_query])
def test_old_queries_keep_their_costs_and_no_literal(query):
    def groups(*paths):
        book = meterbook.load(*paths, month="2026-06")
        book.queries_overview(), book.query_groups()
        return book.queries().tables["query_groups"][["fingerprint", "origin", "executions", "cost"]].to_dict()

    collect(write("june.csv", [query(n, day) for n in range(3) for day in days("2026-06-01", "2026-06-04")]))
    assert groups("history") == groups("june.csv")
    changes = collect(write("september.csv", [query(1, "2026-09-01")])).changes
    assert any(change.month == "2026-06" and not change.rows for change in changes)
    assert groups("history") == groups("history", "june.csv") == groups("june.csv")
    assert not collect("june.csv").changes
    assert not any("secret" in str(duckdb.sql(f"FROM '{file}'").fetchall()) for file in HISTORY.glob("*.parquet"))


def test_an_old_timeline_keeps_its_overhead_and_is_not_replayed():
    rows = [
        {"period_start": f"2026-06-01 01:00:{s:02}", "job_id": j, "period_slot_ms": 70_000, "reservation_id": "r"}
        for s in range(30)
        for j in "ab"
    ]
    collect(write("timeline.csv", rows), write("later.csv", [job(1, "2026-09-01")]))
    fresh, kept = (meterbook.load(path, "later.csv", month="2026-06") for path in ("timeline.csv", "history"))
    assert kept.autoscale().summary == fresh.autoscale().summary
    assert kept.busy_hours().summary == fresh.busy_hours().summary
    assert not kept.scenarios().tables
    kept.capacity_overview()


@pytest.mark.parametrize("sync", range(1, 6))
def test_a_kill_leaves_the_old_history_or_the_new(sync):
    collect(bill("old.csv", "06-01", "07-31", 1))
    mine = write("history/mine.parquet", "not Meterbook's")
    new = bill("new.csv", "06-01", "07-31", 2)
    assert subprocess.run([sys.executable, "-c", KILLED_AT_SYNC, str(sync), "collect", new]).returncode == -9
    assert june() == totals(history="history", month="2026-07")[0] - (2 if sync == 5 else 1)
    collect(new)
    assert june() == 60
    assert mine.exists()
    assert len(list(HISTORY.glob("*.history.parquet"))) == 4


def test_two_at_once_both_count():
    files = [write(f"{name}.csv", costs("2026-06-01", "2026-06-30", name)) for name in "ab"]
    running = [subprocess.Popen([sys.executable, "-m", "meterbook", "collect", file]) for file in files]
    assert [process.wait() for process in running] == [0, 0]
    assert june() == 600


def test_a_full_disk_changes_nothing():
    collect(bill("old.csv", "06-01", "06-30", 1))
    before, new = contents(), bill("new.csv", "06-01", "06-30", 2)
    assert command("collect", new, "--history", "elsewhere").returncode == 0  # So that only the history is written.
    done = subprocess.run(
        [sys.executable, "-m", "meterbook", "collect", new],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 3
    assert "Nothing in it is lost" in done.stderr
    assert contents() == before


def test_version_1_opens_and_a_newer_version_is_refused():
    shutil.copytree(ROOT / "tests" / "history_v1", HISTORY)
    book = meterbook.load("history", month="2026-06")
    assert book.totals["billed_cost"] == 30
    assert len(book.runs) == 1
    assert book.queries().tables["query_groups"].origin.tolist() == ["Dashboard sales"]
    INDEX.write_text(json.dumps({"format_version": 3}))
    for attempt in (june, lambda: collect(bill("new.csv", "06-01", "06-02", 1))):
        with pytest.raises(InputError, match="Upgrade Meterbook"):
            attempt()
