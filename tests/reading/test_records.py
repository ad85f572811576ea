"""Two rows are one record, or two, by the same rule in files and in the history."""

import random
import shutil
from datetime import datetime, timedelta
from pathlib import Path

import duckdb
import pytest
from support import totals, write

import meterbook
from meterbook.database import Database
from meterbook.dataset.inputs import scan_inputs
from meterbook.history import collecting
from meterbook.history.index import Index, read_index
from meterbook.model.errors import InputError
from meterbook.model.parameters import Parameters
from meterbook.model.tables import TABLES
from meterbook.reading.records import each_once, repeats

JUNE = datetime(2026, 6, 1)
HISTORY = Path("history")


def at(hours):
    return str(JUNE + timedelta(hours=hours))


def collect(*paths, **parameters):
    return collecting.collect(Parameters(inputs=list(map(str, paths)), **parameters), HISTORY)


def contents():
    return {path.name: path.read_bytes() for path in HISTORY.iterdir() if path.suffix != ".lock"}


def scanned(*paths, **parameters):
    db = Database()
    return db, scan_inputs(db, Parameters(inputs=list(map(str, paths)), **parameters)).checked()


def counted(table, sums, *paths, **parameters):
    db, inputs = scanned(*paths, **parameters)
    return db.rows(f"SELECT {sums} FROM {each_once(db, inputs.of(table))}")[0]


def executions(*paths):
    return counted("queries", "sum(coalesce(summed_executions, 1)), sum(bytes)", *paths)


def as_version_1():
    """Takes from the history what format version 1 did not have."""
    parts = []
    for part in read_index(HISTORY).parts:
        if part.table not in ("query_ids", "slot_spans"):
            file, older = HISTORY / part.file, "COLUMNS(lambda c: c NOT IN ('has_ids', 'timezone', 'is_open'))"
            duckdb.sql(f"COPY (SELECT {older} FROM '{file}') TO 'older.parquet'")
            shutil.move("older.parquet", file)
            parts.append(type(part)(**vars(part) | {"size": file.stat().st_size}))
    (HISTORY / "meterbook-history.json").write_text(Index(HISTORY, parts).text())


def hour(number, credits, **more):
    return {"START_TIME": at(number), "WAREHOUSE_NAME": "W", "CREDITS_USED": credits, **more}


def run(starts, status="success", cost=10, run_id="r", hours=0.5):
    ends = "" if status == "running" else at(starts + hours)
    times = {"started_at": at(starts), "finished_at": ends}
    return {"pipeline": "p", "run_id": run_id, **times, "status": status, "cost": cost}


def job(name, hours=0, size=1, project="p", **more):
    times = {"creation_time": at(hours), "project_id": project}
    return {"job_id": name, **times, "total_bytes_billed": size, "query": "SELECT 1", **more}


def second(name, number, slot_ms=1000):
    start = str(JUNE + timedelta(seconds=number))
    return {"period_start": start, "job_id": name, "period_slot_ms": slot_ms, "reservation_id": "r"}


def test_every_table_but_bills_says_what_a_record_is():
    assert [name for name, spec in TABLES.items() if not spec.identity] == ["charges"]


@pytest.mark.parametrize(
    ("table", "rows"),
    [
        ("metering", lambda amount: [hour(0, amount), hour(1, amount)]),
        ("runs", lambda amount: [run(1, cost=amount)]),
        ("queries", lambda amount: [job("a", size=amount)]),
        ("slot_usage", lambda amount: [second("a", 0, amount), second("a", 1, amount)]),
    ],
)
def test_one_record_with_two_amounts_is_refused_by_reports_and_by_collect(table, rows):
    dev, prod = write("dev.csv", rows(17)), write("prod.csv", rows(230))
    with pytest.raises(InputError, match=r"17 in dev\.csv and 230 in prod\.csv"):
        counted(table, "count(*)", dev, prod)
    collect(dev)
    before = contents()
    with pytest.raises(InputError, match=r"17 in history and 230 in prod\.csv"):
        collect(prod)
    assert contents() == before


def test_two_snowflake_accounts_need_their_names():
    dev, prod = (write(f"{size}.csv", [hour(0, size), hour(24, size)]) for size in (1, 10))
    with pytest.raises(InputError, match="ACCOUNT_LOCATOR"):
        totals(dev, prod)
    assert totals(dev, write(prod, [hour(n, 10, ACCOUNT_LOCATOR="prod") for n in (0, 24)]))[1] == 66


def test_a_last_hour_may_grow_even_after_later_hours_were_collected():
    early, late = write("early.csv", [hour(0, 4), hour(1, 1)]), write("late.csv", [hour(50, 4)])
    for path in (early, late, write("middle.csv", [hour(1, 4), hour(2, 4)]), early):
        collect(path)
    assert counted("metering", "sum(compute_credits)", HISTORY) == (16,)


def test_each_attempt_costs_money_and_the_one_that_succeeded_meets_the_deadline():
    attempts = [
        run(hours + later, status, run_id=f"r{hours}", hours=0.25)
        for hours in range(0, 240, 4)
        for later, status in ((0, "failed"), (0.25, "success"))
    ]
    book = meterbook.load(write("a.csv", attempts), write("b.csv", [run(0.25, "running", 1, "r0")]), deadline="2h")
    assert book.totals["effective_cost"] == 1200
    assert book.runs.status.value_counts().to_dict() == {"failed": 60, "success": 60}
    [forecast] = book.margin().tables["forecasts"].itertuples()
    assert forecast.met == forecast.due == 10


def test_two_tools_that_time_a_run_differently_describe_one_attempt():
    paths = write("a.csv", [run(1)]), write("b.csv", [run(1.01, cost="")]), write("c.csv", [run(1, run_id="")])
    db, inputs = scanned(*paths)
    assert sum(repeats(db, inputs.exports).values()) == 2
    assert counted("runs", "count(*), sum(cost)", *paths) == (1, 10)


def test_a_job_id_is_unique_only_in_its_project_and_children_find_their_own_script():
    rows = []
    for project in ("dev", "prod"):
        script = f"/* dashboard: {project} */ BEGIN END"
        rows.append(job("nightly", 0, 2**40, project, query=script, statement_type="SCRIPT", parent_job_id=""))
        rows.append(job("step", 0, 2**40, project, statement_type="SELECT", parent_job_id="nightly"))
    write("jobs.csv", rows)
    collect("jobs.csv", write("later.csv", [job("z", 2400)]))
    for paths in (["jobs.csv"], [HISTORY], [HISTORY, "jobs.csv"]):
        book = meterbook.load(*paths, month="2026-06")
        assert book.queries().tables["query_groups"].cost.sum() == 12.5
        assert all(f"Dashboard {project}" in book.query_senders().html for project in ("dev", "prod"))


def test_jobs_in_two_regions_are_two_and_an_extract_without_regions_repeats_them():
    both = write("both.csv", [job("a", region="us"), job("a", size=5, region="eu")])
    assert executions(both, write("one.csv", [job("a", size=5, project="")])) == (2, 6)


def test_a_summarised_job_with_another_amount_is_refused():
    collect(write("a.csv", [job("a", size=3), job("z", 2400)]))
    with pytest.raises(InputError, match=r"4 in b\.csv and 3 in history"):
        collect(write("b.csv", [job("a", size=4)]))


def test_a_summary_without_ids_is_neither_doubled_nor_silently_lost():
    day = [job(f"j{n}", 24 + n) for n in range(24)]
    collect(write("morning.csv", day[:10]), write("later.csv", [job("z", 2400)]))
    as_version_1()
    assert executions(HISTORY) == executions(HISTORY, "morning.csv") == (11, 11)
    assert collect(write("less.csv", day[20:])).outdated
    with pytest.raises(InputError, match="Export that whole day"):
        collect(write("afternoon.csv", day[10:]))
    with pytest.raises(InputError, match="nothing tells which are the same"):
        collect(write("elsewhere.csv", [job(f"e{n}", 24 + n, size=2) for n in (*range(9), 23)]))
    collect(write("other.csv", [job("j1", 25, project="q")]))
    assert executions(HISTORY, write("whole.csv", day)) == (26, 26)
    collect("whole.csv")
    collect("afternoon.csv")
    assert executions(HISTORY) == (26, 26)


@pytest.mark.parametrize("is_old", [False, True])
def test_setting_the_timezone_after_collecting_doubles_nothing(is_old):
    write("in/runs.csv", [run(n, run_id="") for n in range(48)] + [run(60) | {"pipeline": "q"}])
    write("in/alerts.csv", [{"rule": "late", "fired_at": at(n)} for n in (3, 27)])
    collect("in")
    if is_old:
        as_version_1()

    def counts(*paths):
        return [counted(table, "count(*)", *paths, timezone="Asia/Kolkata")[0] for table in ("runs", "alerts")]

    assert counts(HISTORY, "in") == [49, 2]
    collect("in", timezone="Asia/Kolkata")
    assert counts(HISTORY) == [49, 2]
    assert counted("runs", "count(*)", HISTORY, "in", timezone="America/New_York") == (49,)


def extracts_of(rng, rows, unfinished=lambda row: row):
    """Three overlapping extracts that hold every row. One that stops early may catch its last row unfinished."""
    cuts = [0, *sorted(rng.sample(range(2, len(rows) - 3), 2)), len(rows)]
    pieces = [rows[first : cuts[n + 1] + rng.randint(1, 3)] for n, first in enumerate(cuts[:3])]
    return [[*piece[:-1], unfinished(piece[-1])] for piece in pieces[:2]] + pieces[2:]


@pytest.mark.parametrize("seed", range(2))
def test_overlapping_extracts_collected_in_any_order_give_what_the_files_give(seed):
    rng = random.Random(seed)
    hours = [hour(n, rng.randint(2, 9)) for n in range(30)]
    runs = [run(n, rng.choice(["failed", "success"]), rng.randint(2, 9), f"r{n // 2}") for n in range(30)]
    jobs = [job(f"j{n // 2}", n // 2 * 200, rng.randint(1, 99), "ab"[n % 2]) for n in range(30)]
    seconds = [second("ab"[n % 2], n // 2, rng.randint(1, 999)) for n in range(30)]
    cut = {
        "metering": extracts_of(rng, hours, lambda row: row | {"CREDITS_USED": 1}),
        "runs": extracts_of(rng, runs, lambda row: row | {"finished_at": "", "status": "running", "cost": 1}),
        "queries": extracts_of(rng, jobs),
        "slot_usage": extracts_of(rng, seconds),
    }
    for table, extracts in cut.items():
        for number, rows in enumerate(rng.sample(extracts, 3)):
            write(f"in/{number}/{table}.csv", rows)
    expected = {
        "metering": ("compute_credits", sum(row["CREDITS_USED"] for row in hours)),
        "runs": ("cost", sum(row["cost"] for row in runs)),
        "queries": ("bytes", sum(row["total_bytes_billed"] for row in jobs)),
        "slot_usage": ("slot_ms", sum(row["period_slot_ms"] for row in seconds)),
    }

    def check(*paths):
        db, inputs = scanned(*paths)
        for table, (amount, total) in expected.items():
            assert db.values(f"SELECT sum({amount}) FROM {each_once(db, inputs.of(table))}") == [total], (table, paths)

    check("in")
    collect("in/0")
    collect("in/1")
    check(HISTORY, "in/2")
    collect("in/2")
    check(HISTORY)
    check(HISTORY, "in")
    assert not collect("in").changes
