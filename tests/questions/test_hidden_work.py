"""A nightly job reads ten days of input where it read one, and autoscaling absorbs it."""

from datetime import date
from decimal import Decimal

import pytest
from support import costs, days, write

import meterbook


@pytest.fixture
def runs():
    shapes = {10: ("02:18", 24), 11: ("05:52:30", 64)}
    rows = [
        {
            "pipeline": "etl",
            "started_at": f"{d} 01:00",
            "finished_at": f"{d} {shapes[d.month][0]}",
            "nodes": shapes[d.month][1],
        }
        for d in days("2026-10-01", "2026-11-30")
    ]
    return write("runs.csv", rows)


@pytest.fixture
def bill():
    rows = costs("2026-10-01", "2026-10-31", cost="74.88") + costs("2026-11-01", "2026-11-30", cost="748.80")
    return write("costs.csv", rows + costs("2026-10-01", "2026-11-30", "warehouse", "1728"))


def test_it_is_one_incident_with_its_excess(bill):
    (incident,) = meterbook.load(bill).incidents().tables["incidents"].itertuples()
    assert (incident.name, incident.kind, incident.detected_on) == ("etl", "step", date(2026, 11, 1))
    assert (incident.excess_cost, incident.yearly_cost) == (Decimal("20217.60"), Decimal("245980.80"))


def test_the_change_on_a_31_day_month_is_a_night_less(bill):
    line = meterbook.load(bill).attribution().tables["attribution"].iloc[0]
    assert (line["name"], line.current, line.change) == ("etl", 22464, Decimal("20142.72"))


def test_work_machines_duration_and_cost_stand_together(bill, runs):
    answer = meterbook.load(bill, runs, deadline="06:00").hidden_work()
    rows = answer.tables["hidden_work"][["nodes", "hours", "node_hours", "cost", "ends"]].round(6).values.tolist()
    assert rows == [[24, 1.3, 31.2, 74.88, "02:18"], [64, 4.875, 312, 748.8, "05:52"], [24, 13, 312, 748.8, "14:00"]]
    assert "missed its deadline by 8\N{NO-BREAK SPACE}h" in answer.html


def test_runs_are_never_added_to_the_bill(bill, runs):
    assert meterbook.load(bill, runs).totals == meterbook.load(bill).totals


def test_without_a_bill_runs_are_priced_and_called_estimates(runs):
    book = meterbook.load(runs, prices={"node_hour": "2.40"})
    assert (book.totals["billed_cost"], book.totals["effective_cost"]) == (None, 22464)
    assert "costs are estimates" in book.overview().html


def test_overlapping_extracts_count_a_run_once(runs):
    book = meterbook.load(runs, write("again.csv", runs.read_text()), prices={"node_hour": "2.40"})
    assert (len(book.runs), book.totals["effective_cost"]) == (61, 22464)
