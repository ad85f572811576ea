"""Odd paths, currencies and addresses are read as they stand, or refused with a message."""

from pathlib import Path

import pytest
from support import costs, nightly, write

import meterbook
from meterbook.model.loading import read_parameter_file
from meterbook.model.parameters import Parameters
from meterbook.starting.starter import write_starter


def test_a_starter_in_another_folder_names_the_same_files():
    write("bill.csv", costs("2026-06-01", "2026-06-30"))
    given = {"inputs": "bill.csv", "history": "kept", "verdicts": "said.yaml", "mail": {"ca_file": "ca.pem"}}
    write_starter(Parameters(**given), Path("conf/p.yaml"))
    found = read_parameter_file(Path("conf/p.yaml"))
    paths = [*found["inputs"], found["history"], found["verdicts"], found["mail"]["ca_file"]]
    assert [Path(path).resolve() for path in paths] == [
        Path(name).resolve() for name in ("bill.csv", "kept", "said.yaml", "ca.pem")
    ]


@pytest.mark.parametrize("currency", ["EUR", "US$", "D'OR"])
def test_a_bills_currency_stays_text(currency):
    write("exports/bill.csv", costs("2026-06-01", "2026-06-30", currency=currency))
    write("exports/runs.csv", nightly())
    write_starter(Parameters(inputs="exports"), Path("p.yaml"))
    totals = meterbook.load(file="p.yaml").totals
    assert (totals["currency"], totals["effective_cost"]) == (currency, 300)


def test_a_name_that_starts_with_a_tilde_and_is_no_users_is_a_plain_path():
    write("~old bills/june.csv", costs("2026-06-01", "2026-06-30"))
    write("p.yaml", "{inputs: ~old bills, history: ~old history}")
    assert meterbook.load(file="p.yaml").totals["effective_cost"] == 300


def test_a_malformed_heartbeat_address_is_refused_before_any_work(quick_command):
    done = quick_command("run", "monthly", "absent.csv", "--heartbeat", METERBOOK_HEARTBEAT_URL="https://[")
    assert (done.returncode, "needs an https address" in done.stderr) == (2, True)


def test_check_names_a_problem_once(quick_command):
    done = quick_command("check", "sqlite:///a.db?password=hunter2")
    assert (done.returncode, done.stderr.count("holds a password")) == (2, 1)
