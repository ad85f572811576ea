"""A notebook shows a few parameters, and takes all of them."""

import logging
import subprocess
import sys
from pathlib import Path

import nbformat
import pytest
from support import ROOT, costs, write

import meterbook
from meterbook.model.notebook_cells import literals, notebook_parameters
from meterbook.model.parameters import Parameters
from meterbook.publish.notebooks import built_in

MONTHLY = ROOT / "reports/monthly.ipynb"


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
    assert {"inputs"} < set(literals(source)) < set(Parameters.model_fields) and len(literals(source)) <= 6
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
