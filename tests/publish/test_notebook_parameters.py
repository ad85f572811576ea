"""A notebook shows a few parameters, and takes all of them."""

import logging
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from support import ROOT, command, costs, own_notebook, summary, write

import meterbook
from meterbook.model.notebook_cells import NAMES, literals, notebook_parameters
from meterbook.publish.notebooks import built_in
from meterbook.publish.plan import Plan, Request

MONTHLY = ROOT / "reports/monthly.ipynb"


TEAM_FILE = """inputs: costs.csv
month: 2026-05
currency: EUR
pipelines: {etl: {team: ml}}
mail: {to: [cfo@example.com], teams: {ml: [lead@example.com]}}
"""


@pytest.fixture
def team_file():
    write("conf/costs.csv", costs("2026-04-01", "2026-06-30"))
    return write("conf/meterbook.yaml", TEAM_FILE)


def papermill(notebook, *arguments):
    line = [sys.executable, "-m", "papermill", notebook, "out.ipynb", *arguments]
    return subprocess.run(line, capture_output=True, text=True)


def parameters_after(*cells):
    namespace = {"In": ["", *cells]}
    for cell in cells:
        exec(cell, namespace)
    return notebook_parameters(namespace)[0]


@pytest.mark.parametrize("path", built_in().values(), ids=built_in())
def test_a_notebook_is_stored_without_outputs_and_explains_its_few_parameters(path):
    cells = nbformat.read(path, 4).cells
    (source,) = (cell.source for cell in cells if "parameters" in cell.metadata.get("tags", []))
    assert {"file", "inputs"} < set(literals(source)) < set(NAMES) and len(literals(source)) <= 7
    assert all("# " in line for line in source.splitlines())
    assert not any(cell.get("outputs") for cell in cells)


@pytest.mark.parametrize("arguments", [["-f", ROOT / "params/demo.yaml"], []], ids=["papermill", "as in JupyterLab"])
def test_the_notebook_runs_without_our_runner(arguments):
    done = papermill(MONTHLY, *arguments)
    assert done.returncode == 0, done.stderr
    assert "$20,217.60" in Path("out.ipynb").read_text()


def test_bare_papermill_stops_at_a_misspelt_parameter():
    done = papermill(MONTHLY, "-f", ROOT / "params/demo.yaml", "-p", "mnth", "2026-01")
    assert done.returncode and "Did you mean month?" in done.stderr


def test_the_runner_passes_a_parameter_that_is_not_shown_without_a_warning(caplog):
    with caplog.at_level(logging.WARNING):
        report = meterbook.run("monthly", write("costs.csv", costs("2026-06-01", "2026-06-30")), currency="EUR")
    assert (report.summary["currency"], caplog.messages) == ("EUR", [])


def test_a_copy_from_the_first_release_takes_newer_parameters():
    """Its cell lacks `parts`, without which two files with the same rows are one delivery."""
    for name in ("a", "b"):
        write(f"exports/{name}.csv", costs("2026-06-01", "2026-06-30"))
    old = ROOT / "tests/notebook_v1/monthly.ipynb"
    assert meterbook.run(old, "exports", parts="*.csv").summary["effective_cost"] == 600
    done = papermill(old, "-p", "inputs", "exports", "-p", "parts", "*.csv")
    assert done.returncode == 0 and "$600.00" in Path("out.ipynb").read_text(), done.stderr


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["inputs = []\nbudget = 5"], {"budget": 5}),
        (["inputs = []", "parts = 'a-b'.split('-')\nfor team in 'xy': pass\nimport json as tables"], {}),
        (["budget = 1", "inputs = []", "# Parameters\ninputs = 'x'\n"], {"inputs": "x"}),
        (["inputs = []\nmonth = None", "month = '2026-' + '05'"], {"month": "2026-05"}),
        (["inputs = []", "# Parameters\nbudget = 5\n", "budget = 'mine'"], {"budget": 5}),
        (["top = 3\nbudget = 5", "# Parameters\ntop = 4\n", "parts = 2"], {"budget": 5}),
        (["month = '2026-05'"], {"month": "2026-05"}),
    ],
    ids=["added", "own", "own before", "computed", "hidden", "no inputs", "no parameters cell"],
)
def test_only_the_parameters_cell_and_papermill_name_parameters(cells, expected):
    assert parameters_after(*cells) == expected


def test_a_notebook_opens_a_parameter_file_and_its_cell_overrides_it(team_file):
    def totals(**cell):
        found = meterbook.from_notebook({"file": team_file, "inputs": [], "team": None, **cell}).totals
        return found["month"], found["currency"], found["effective_cost"]

    assert totals() == ("2026-05", "EUR", 310)
    assert totals(period="2026-Q2", currency="GBP") == ("2026-Q2", "GBP", 910)


def test_bare_papermill_overrides_the_file_and_stores_nothing_of_its_mail(team_file):
    done = papermill(ROOT / "tests/notebook_v1/monthly.ipynb", "-p", "file", team_file, "-p", "month", "2026-06")
    assert done.returncode == 0, done.stderr
    assert "€300.00" in Path("out.ipynb").read_text() and "example.com" not in Path("out.ipynb").read_text()


def test_send_mails_by_the_file_beside_the_notebook_and_publishes_no_address(team_file):
    notebook = Path(own_notebook("book.overview()", parameters="file = 'meterbook.yaml'\nmonth = '2026-' + '06'"))
    done = command("send", notebook.rename("conf/mine.ipynb"), "--out", "out")
    assert done.returncode == 0 and "To: cfo@example.com" in done.stdout and "To: lead@example.com" in done.stdout
    for folder in ("out", "out/teams/ml"):
        assert [summary(folder)[key] for key in ("month", "currency", "effective_cost")] == ["2026-06", "EUR", 300]
        assert [path for path in Path(folder).glob("*.*") if b"example.com" in path.read_bytes()] == []


def test_the_command_overrides_the_cell_and_its_file_takes_the_place_of_the_notebooks(team_file):
    notebook = own_notebook("book.overview()", parameters=f"file = '{team_file}'\nmonth = '2026-06'\ntimezone = 'CET'")
    planned = Plan.of(Request(notebook, [], None, {"period": "2026-Q2"}, None)).parameters
    assert (planned.month, planned.period, planned.timezone, planned.currency) == (None, "2026-Q2", "CET", "EUR")
    found = meterbook.run(notebook, file=write("other.yaml", "inputs: conf/costs.csv")).summary
    assert (found["month"], found["currency"]) == ("2026-06", "USD")


def test_a_file_that_is_no_yaml_stays_the_users_own_parameter(team_file):
    notebook = own_notebook("print(file)", parameters="file = 'orders.csv'")
    done = command("run", notebook, "conf/costs.csv", "-p", "file=returns.csv", "--out", "out")
    assert done.returncode == 0 and "<pre>returns.csv" in Path("out/report.html").read_text(), done.stderr
    with pytest.raises(meterbook.InputError, match="Exports go in inputs"):
        meterbook.from_notebook({"file": "conf/costs.csv"})
