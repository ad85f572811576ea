import json
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import nbformat
import psutil
import pytest
from support import command, costs, own_notebook, summary, table, write

import meterbook
from meterbook.model.loading import parse_overrides, read_parameter_file, validate
from meterbook.model.parameters import Parameters


@pytest.fixture
def bill():
    rows = costs("2026-05-01", "2026-06-30", team="ml") + costs(
        "2026-05-01", "2026-06-30", "ledger", 777, team="finance"
    )
    return write("exports/costs.csv", rows)


def bare_notebook(*sources):
    """One that opens no book."""
    cells = [nbformat.v4.new_code_cell("inputs = []", metadata={"tags": ["parameters"]})]
    nbformat.write(nbformat.v4.new_notebook(cells=[*cells, *map(nbformat.v4.new_code_cell, sources)]), "bare.ipynb")
    return "bare.ipynb"


def snapshot(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_a_misspelt_parameter_is_an_error_with_a_suggestion(bill):
    done = command("run", "monthly", bill, "-p", "mnth=2026-05")
    assert (done.returncode, done.stderr) == (2, "Error: Parameters: mnth is not a parameter. Did you mean month?\n")


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("month=202605", "month is '202605': write a month as YYYY-MM"),
        ("prices.slot_hr=1", "Did you mean slot_hour"),
        ("timezone=Europe/Berln", "Did you mean Europe/Berlin"),
        ("deadline=25:00", "deadline is '25:00'"),
        ("by=teams", "Did you mean team"),
        ("prices.node_hour=-1", "prices.node_hour is '-1'"),
    ],
)
def test_a_bad_parameter_is_named_with_its_value(assignment, message):
    with pytest.raises(meterbook.InputError, match=message):
        validate(Parameters, parse_overrides([assignment]))


def test_yaml_scalars_stay_as_typed_and_inputs_lie_beside_the_file():
    values = read_parameter_file(write("conf/p.yaml", "inputs: data\ndeadline: 6:00\nteam: NO\npipelines: {0123: {}}"))
    found = validate(Parameters, values)
    assert (found.inputs, found.deadline, found.team, list(found.pipelines)) == (["conf/data"], "6:00", "NO", ["0123"])


def test_failures_leave_earlier_outputs_and_strangers_untouched(bill):
    assert command("run", "monthly", bill, "--out", "out").returncode == 0
    write("out/tables/mine.csv", "keep")
    before = snapshot("out")
    mixed = write("mixed.csv", costs("2026-06-01", "2026-06-01", currency="EUR") + costs("2026-06-02", "2026-06-02"))
    for arguments in ([write("empty.csv", "")], [bill, "-p", "month=2020-01"], [mixed]):
        done = command("run", "monthly", *arguments, "--out", "out")
        assert (done.returncode, "Traceback" in done.stderr, snapshot("out")) == (2, False, before)
    assert (
        command("run", "monthly", write("runs.csv", "pipeline,finished_at\na,2026-06-01"), "--out", "out").returncode
        == 0
    )
    assert sorted(path.name for path in Path("out/tables").iterdir()) == ["incidents.csv", "mine.csv"]


def test_a_strangers_report_is_not_overwritten(bill):
    write("out/report.html", "mine")
    assert command("run", "monthly", bill, "--out", "out").returncode == 2
    assert Path("out/report.html").read_text() == "mine"


def test_parallel_runs_and_variants_get_folders_of_their_own(bill):
    write("p.yaml", "pipelines: {ledger: {team: finance, consequence: Payroll slips}}")
    variants = [[], [], ["-p", "by=team"], ["-p", "team=ml", "-f", "p.yaml"]]
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda extra: command("run", "monthly", bill, *extra), variants))
    assert [done.returncode for done in results] == [0] * 4
    assert {path.name for path in Path("outputs/monthly").glob("2*")} == {
        "2026-06",
        "2026-06-by-team",
        "2026-06-team-ml",
    }
    assert summary("outputs/monthly/2026-06-team-ml")["effective_cost"] == 300
    for content in snapshot("outputs/monthly/2026-06-team-ml").values():
        assert not any(secret in content for secret in (b"finance", b"ledger", b"Payroll", b"23,310"))


def test_a_users_notebook_is_treated_like_ours(bill):
    chart = "import altair as alt\nalt.Chart(book.charges).mark_bar().encode(x='pipeline', y='sum(effective_cost)')"
    path = own_notebook(
        "book.attribution()", chart, "print(top + 1)", parameters="top = 3", markdown="From $5 to **far** over $7"
    )
    report = meterbook.run(path, bill, top="41")
    page = report.page.read_text()
    assert report.folder == Path("outputs/mine/2026-06-top-41")
    assert [row["name"] for row in table(report.folder, "attribution")] == ["ledger", "etl"]
    assert all(text in page for text in ("<svg", "<pre>42", "From $5 to <strong>far</strong> over $7"))
    assert "<script" not in page
    assert [command("new", name).returncode for name in ("other", "mine")] == [0, 2]


def test_a_teams_copy_of_a_notebook_holds_no_parameter_of_another_team(bill):
    defaults = "budgets = {'finance': 4321}\ntargets = {'finance': 1}"
    warning = "import sys; print('finance.csv', file=sys.stderr)"
    path = own_notebook("book.attribution()", warning, parameters=defaults)
    report = meterbook.run(path, bill, team="ml", targets={"finance": 2}, also=["xlsx"])
    assert report.summary["effective_cost"] == 300
    assert not any(word in content for content in report.files.values() for word in (b"finance", b"costs.csv"))


def test_a_teams_report_that_shows_the_companys_answer_is_not_published(bill):
    unconfined = "import os; del os.environ['METERBOOK_HANDOVER']"
    path = own_notebook("book.attribution()", unconfined, f"meterbook.load('{bill}').attribution()")
    with pytest.raises(meterbook.InputError, match="an answer about the whole company in the report of 'ml'"):
        meterbook.run(path, bill, team="ml")
    assert not Path("outputs").exists()


@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("import os; os._exit(1)", "the kernel died"),
        ("import time; time.sleep(600)", "ran for over 2 s"),
        ("import sys; sys.exit(0)", "before its last cell"),
        ("1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_notebook_that_does_not_finish_publishes_nothing(bill, source, message):
    done = command("run", bare_notebook(source, "1"), bill, "--timeout", 2 if "sleep" in source else 60)
    assert (done.returncode, message in done.stderr, "Traceback" in done.stderr) == (3, True, False), done.stderr
    assert not Path("outputs").exists()


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupt_leaves_no_kernel(bill, stop):
    path = bare_notebook("open('started', 'w').close(); import time; time.sleep(600)")
    process = psutil.Popen([sys.executable, "-m", "meterbook", "run", path, bill], stderr=subprocess.PIPE, text=True)
    while not Path("started").exists() and process.poll() is None:
        time.sleep(0.05)
    kernels = process.children()
    process.send_signal(stop)
    _, errors = process.communicate(timeout=30)
    assert (process.returncode, "Traceback" in errors) == (130, False), errors
    assert kernels and not any(kernel.is_running() for kernel in kernels)


def test_a_users_own_python3_kernel_and_time_zone_change_nothing(bill):
    write(
        "jupyter/kernels/python3/kernel.json",
        json.dumps({"argv": ["false"], "display_name": "x", "language": "python"}),
    )
    for name, zone in (("west", "America/Los_Angeles"), ("east", "Asia/Tokyo")):
        assert command("run", "monthly", bill, "--out", name, TZ=zone, JUPYTER_PATH="jupyter").returncode == 0
    assert Path("west/report.html").read_text() == Path("east/report.html").read_text()


def test_a_report_is_no_input_and_a_password_is_never_published():
    write("costs.csv", costs("2026-06-01", "2026-06-30"))
    assert command("run", "monthly", ".", "--also", "xlsx").returncode == 0
    assert [file["path"] for file in meterbook.load(".").overview().summary["inputs"]] == ["costs.csv"]
    done = command("run", "monthly", ".", "-p", "history=postgresql://me:hidden@db/x", "--out", "out")
    assert done.returncode == 2 and "hidden" not in done.stderr and not Path("out").exists()
