"""Each period, comparison and filter has its own folder and its own mail."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from servers import smtp_server
from support import costs, own_notebook, summary, write

import meterbook
from meterbook.publish.destination import Destination
from meterbook.publish.plan import Plan, Request

CFO, LEAD = "cfo@example.com", "lead@example.com"


@pytest.fixture
def inbox():
    with smtp_server("none") as (found, mail):
        mail |= {"to": CFO, "teams": {"ml": LEAD}}
        write("p.yaml", json.dumps({"inputs": "costs.csv", "month": "2026-06", "mail": mail}))
        yield found


def bill(ml=10, last="2026-06-30"):
    write(
        "costs.csv", costs("2026-01-01", last, cost=ml, team="ml") + costs("2026-01-01", last, "x", 20, team="secret")
    )


def subjects(inbox):
    return [message["Subject"].strip() for _, message in inbox.received]


@pytest.mark.parametrize(
    ("report", "in_file", "given", "suffix"),
    [
        ("monthly", "", {"period": "2026-06", "against": "2026-05"}, ""),
        ("monthly", "", {"period": "FY2027", "fiscal_year_starts": 2}, ""),
        ("monthly", "by: team", {}, ""),
        ("explore", "by: team", {}, "-by-team"),
        ("monthly", "by: [team, sku]", {}, "-by-team-sku-"),
        ("monthly", "against: year-before", {}, "-against-year-before"),
        ("monthly", "where: {region: eu}", {}, "-where-region-eu-"),
    ],
)
def test_a_variant_has_a_folder_of_its_own_wherever_it_was_given(report, in_file, given, suffix):
    plan = Plan.of(Request(report, ["costs.csv"], write("p.yaml", in_file), given, None))
    found = Destination.of(plan).suffix
    assert found[:-6] == suffix if suffix.endswith("-") else found == suffix


def test_a_week_is_held_then_sent_once_and_then_corrected(inbox, quick_command):
    line = ("send", "monthly", "-f", "p.yaml", "-p", "period=2026-W26", "--deliver")
    bill(last="2026-06-25")
    held = quick_command(*line)
    assert (held.returncode, inbox.received) == (1, []) and "26–28 June" in held.stderr
    bill()
    assert [quick_command(*line).returncode for _ in range(2)] == [0, 0]
    assert [subject.partition(",")[0] for subject in subjects(inbox)] == ["22 to 28 June: $210", "ml"]
    bill(ml=20)
    assert quick_command(*line, "--correction").returncode == 0
    assert subjects(inbox)[3:] == [
        "Correction: spend in the monthly report of 22 to 28 June 2026 for ml is $140.00, not $70.00"
    ]
    assert 'href="2026-W26/report.html"' in Path("outputs/monthly/index.html").read_text()


def test_a_filtered_or_differently_compared_mail_is_not_the_plain_one(inbox, quick_command):
    bill()
    for given in ("month=2026-06", "period=2026-06", "where.team=!secret", "against=2026-01", "where.team=!secret"):
        done = quick_command("send", "monthly", "-f", "p.yaml", "-p", given, "--deliver")
        assert done.returncode == 0, done.stderr
    assert [subject.partition(":")[0] for subject in subjects(inbox)] == [
        "June", "ml, June",
        "June, where team is not secret", "ml, June, where team is within ml",
        "June against January", "ml, June against January",
    ]  # fmt: skip
    assert summary("outputs/monthly/2026-06")["effective_cost"] == 900
    teams_files = [path for path in Path("outputs/monthly").glob("*-team-ml*/**/*") if path.is_file()]
    assert teams_files and not [path for path in teams_files if b"secret" in bytes(path) + path.read_bytes()]


def test_the_last_report_is_followed_up_only_with_the_same_filter():
    bill()
    notebook = own_notebook("book.follow_up()")
    meterbook.run(notebook, "costs.csv", out="out", period="2026-Q1")
    filtered = meterbook.run(notebook, "costs.csv", out="out", period="2026-Q2", where={"team": "ml"})
    assert "compared_with" not in filtered.summary
    meterbook.run(notebook, "costs.csv", period="2026-Q1", where={"team": "ml"})
    filtered = meterbook.run(notebook, "costs.csv", period="2026-Q2", where={"team": "ml"})
    assert (filtered.summary["compared_with"]["effective_cost"], filtered.summary["findings"]) == (900, [])


def test_a_period_takes_the_place_of_a_notebooks_month_with_and_without_our_runner():
    bill()
    notebook = own_notebook("book.attribution()", parameters='month = "2026-06"')
    assert meterbook.run(notebook, "costs.csv", period="2026-Q1").summary["effective_cost"] == 2700
    line = [
        sys.executable,
        "-m",
        "papermill",
        notebook,
        "out.ipynb",
        "-p",
        "inputs",
        "costs.csv",
        "-p",
        "period",
        "2026",
    ]
    done = subprocess.run(line, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert "$5,430.00" in Path("out.ipynb").read_text()
