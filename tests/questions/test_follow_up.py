import ast
import shlex
from pathlib import Path

import pytest
import typer
from support import ROOT, command, costs, days, own_notebook, table, write

import meterbook
from meterbook.cli import app


@pytest.mark.parametrize("out", [None, "same"])
def test_a_month_is_set_against_the_report_before_it(out):
    write(
        "runs.csv",
        [
            {"pipeline": "etl", "finished_at": f"{d} {3 + n // 90:02}:{n * 2 // 3 % 60:02}"}
            for n, d in enumerate(days("2026-01-01", "2026-06-30"))
        ],
    )
    write("costs.csv", costs("2026-01-01", "2026-05-31"))
    write("p.yaml", "inputs: [costs.csv, runs.csv]\ndeadline: '06:00'")
    may = meterbook.run("monthly", file="p.yaml", out=out)
    write("costs.csv", costs("2026-01-01", "2026-05-30") + costs("2026-05-31", "2026-06-30", cost=20))
    for _ in range(1 + bool(out)):
        june = meterbook.run("monthly", file="p.yaml", out=out)
    rows = {row["what"]: (row["published"], row["now"]) for row in table(june.folder, "follow_up")}
    assert (rows["spend"], rows["forecast"]) == (("310.00", "320.00"), ("300.00", "600.00"))
    assert june.summary["compared_with"]["breach_dates"] == may.summary["breach_dates"]
    assert "spend was published as $310.00, and is now $320.00" in june.page.read_text().partition("</section>")[0]
    assert [entry["path"] for entry in june.summary["inputs"]] == ["costs.csv", "runs.csv"]
    assert (june.summary["version"], june.summary["parameters"]["deadline"]) == (meterbook.__version__, "06:00")
    if not out:
        index = Path("outputs/monthly/index.html").read_text()
        assert index.index('href="2026-06/report.html"') < index.index('href="2026-05/report.html"')


def test_a_secret_reaches_no_kernel():
    notebook = own_notebook("import os; print(dict(os.environ))")
    assert (
        command(
            "run",
            notebook,
            write("a.csv", costs("2026-06-01", "2026-06-02")),
            "--out",
            "o",
            METERBOOK_SMTP_PASSWORD="hunter2",
        ).returncode
        == 0
    )
    assert "hunter2" not in Path("o/report.ipynb").read_text()


@pytest.mark.parametrize("name", ["crontab", "monthly.yml", "airflow_dag.py"])
def test_the_schedules_use_real_options_and_name_no_month(name):
    text = (ROOT / "examples" / name).read_text()
    if name.endswith(".py"):
        text = "\n".join(
            node.value
            for node in ast.walk(ast.parse(text))
            if isinstance(node, ast.Constant) and isinstance(node.value, str)
        )
    lines = [
        part.partition("meterbook ")[2]
        for line in text.splitlines()
        if not line.lstrip().startswith("#")
        for part in line.split("&&")
    ]
    verbs, found = typer.main.get_command(app).commands, [shlex.split(line) for line in lines if line]
    assert any("month=last" in words for words in found)
    for verb, *words in found:
        assert verbs[verb].make_context(verb, words).params
