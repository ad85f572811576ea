from datetime import datetime, timedelta

import numpy as np
import pytest
from support import summary, table, write
from test_autoscale import timeline

import meterbook
from meterbook.questions.capacity.planner import Outcome, yearly_slot_cost


def by_name(rows):
    return {row["name"]: row for row in rows}


def test_the_demos_day_has_a_busy_hour_that_utilisation_cannot_find(demo):
    hours = {int(row["hour"]): row for row in table(demo / "capacity", "busy_hours")}
    assert summary(demo / "capacity")["busy_hour"] == summary(demo / "monthly")["busy_hour"] == 10
    assert float(hours[2]["utilisation"]) == float(hours[10]["utilisation"]) == 1
    assert float(hours[10]["jobs"]) > 4 * float(hours[2]["jobs"])
    assert float(table(demo / "capacity", "reservations")[0]["utilisation"]) == pytest.approx(0.3583, abs=1e-4)
    tiles = next(row for row in table(demo / "capacity", "job_classes") if row["job_class"] == "dashboard")
    assert (tiles["jobs"], float(tiles["work_share"])) == ("744", pytest.approx(0.179, abs=1e-3))
    assert summary(demo / "capacity")["replay_fit"] > 0.9


def test_the_probe_is_quick_for_most_of_the_day_and_slow_in_the_crush(demo):
    probes = [row for row in table(demo / "capacity", "probe") if row["name"] == "Today"]
    seconds = np.array([float(row["seconds"]) for row in probes])
    assert (len(probes), seconds.min()) == (481, 4)
    assert seconds.max() > 200 and "T10:" in probes[seconds.argmax()]["started_at"]


def test_the_demos_choices_are_priced_and_the_free_remedies_disappoint(demo):
    found = by_name(table(demo / "capacity", "scenarios"))
    cost, waiting = (
        {name: float(row[column]) for name, row in found.items()} for column in ("yearly_cost", "waiting_hours")
    )
    assert (cost["100 fixed slots"], cost["150 fixed slots"]) == (47_304, 70_956)
    assert cost["Fluid scaling to 200"] < cost["Autoscale to 200"] < 47_304 < cost["On demand"] < 70_956
    assert waiting["Tiles 5 s apart"] > 0.9 * waiting["Today"] > waiting["150 fixed slots"]
    losers = {
        row["job_class"]
        for row in table(demo / "capacity", "scenario_classes")
        if row["name"] == "At most 8 jobs at once" and float(row["slower_share"]) > 0.1
    }
    assert losers and losers == set(found["At most 8 jobs at once"]["slower_classes"].split(", "))


def test_no_size_that_meets_the_aim_costs_less_than_the_demos_recommendation(demo):
    best = by_name(table(demo / "capacity", "scenarios"))["Fluid scaling from 0 to 250"]
    passing = [row for row in table(demo / "capacity", "frontier") if float(row["poor_share"]) <= 0.05]
    assert float(best["yearly_cost"]) == min(float(row["yearly_cost"]) for row in passing) < 23_000


def test_waiting_has_a_price():
    today, bigger = (
        Outcome(None, yearly_slot_cost(slots, 0, 0.054), None, hours, 0)
        for slots, hours in ((100, 10_000), (150, 3_032))
    )
    assert (bigger.yearly_cost - today.yearly_cost, round(bigger.break_even(today), 2)) == (pytest.approx(23_652), 3.39)
    assert yearly_slot_cost(0, 1555.3, 0.054) == pytest.approx(30_656, abs=2)
    assert round(1555.3 / 859.8 - 1, 3) == 0.809


@pytest.mark.parametrize(("demand", "billed"), [(dict.fromkeys(range(5), 10), 250), ({0: 100, 30: 200}, 300)])
def test_fluid_scaling_keeps_the_steps_and_drops_the_hold(demand, billed):
    found = meterbook.load(write("t.csv", timeline(demand)), capacity={"fluid": True}).autoscale().summary["autoscale"]
    assert found["billed_slot_hours"] * 3600 == pytest.approx(billed)


def test_editions_and_commitments_change_the_price_of_a_slot():
    scenarios = [
        {"name": "fixed", "slots": 100},
        {"name": "three years", "slots": 100, "commitment_years": 3},
        {"name": "plus", "slots": 100, "edition": "enterprise_plus"},
        {"name": "bytes", "on_demand": True},
    ]
    found = (
        meterbook.load(write("t.csv", timeline({0: 10})), capacity={"scenarios": scenarios})
        .scenarios()
        .tables["scenarios"]
    )
    assert found.yearly_cost[1:5].tolist() == [52_560, 31_536, 87_600, None]


def test_recorded_charges_are_used_and_the_model_is_set_against_them():
    jobs = write("t.csv", timeline(dict.fromkeys(range(120), 110), reservation_id="admin:US.etl"))
    minutes = [
        {
            "period_start": f"2026-06-01 12:0{m}:00",
            "reservation_name": "etl",
            "slots_assigned": 100,
            "autoscale": '{"max_slots": 200}',
            "period_autoscale_slot_seconds": 4000,
        }
        for m in range(2)
    ]
    answer = meterbook.load(jobs, write("r.csv", minutes)).slot_overhead()
    assert answer.summary["autoscale"]["billed_slot_hours"] * 3600 == pytest.approx(20_000)
    assert "our model is -10.0% off" in answer.html


def test_a_replay_that_misses_the_record_recommends_nothing():
    # These jobs ran one after another on all the slots, which fair sharing would never do.
    rows = [
        row
        for n in range(20)
        for row in timeline(dict.fromkeys(range(30 * n, 30 * n + 30), 100), n, job_creation_time="2026-06-01 12:00:00")
    ]
    answer = meterbook.load(write("t.csv", rows), capacity={"slots": 100}).capacity_overview()
    assert answer.summary["replay_fit"] < 0.7 and answer.findings[0].action is None


def test_jobs_alone_are_labelled_approximate():
    times = {
        "creation_time": "2026-06-01 09:00:00",
        "start_time": "2026-06-01 09:00:00",
        "end_time": "2026-06-01 09:00:10",
    }
    book = meterbook.load(
        write("jobs.csv", [{"job_id": "a", **times, "total_slot_ms": 1_000_000, "reservation_id": "r"}])
    )
    assert "Approximate" in book.capacity_overview().html and not book.capacity_overview().findings[0].action
    assert "cheapest size" not in book.frontier().html and "costs least" not in book.scenarios().html
    assert book.slot_overhead().summary["autoscale"]["billed_slot_hours"] * 3600 == pytest.approx(6000)


def test_an_even_load_has_no_busy_hour_or_worst_start():
    book = meterbook.load(write("t.csv", timeline(dict.fromkeys(range(3700), 40))), capacity={"slots": 500})
    assert repr(book.busy_hours()) == "No hour stands out. Jobs get 40 slots each, with 1 running at once."
    assert repr(book.probe()).endswith("whenever it starts.")


def test_a_tiny_timeline_in_another_time_zone_makes_a_whole_report():
    report = meterbook.run("capacity", write("t.csv", timeline({0: 1000})), timezone="Asia/Kolkata")
    assert report.summary["busy_hour"] == 17


def test_snowflakes_idle_time_is_replayed_under_other_settings():
    starts = [datetime(2026, 6, 1) + timedelta(hours=n) for n in range(10)]
    rows = [
        {
            "QUERY_ID": n,
            "START_TIME": t,
            "END_TIME": t + timedelta(seconds=12),
            "WAREHOUSE_NAME": "WH",
            "WAREHOUSE_SIZE": "X-Large",
        }
        for n, t in enumerate(starts)
    ]
    found = meterbook.load(write("q.csv", rows)).auto_suspend().tables["auto_suspend"].set_index("auto_suspend_seconds")
    assert (found.credits[[30, 600]] * 3600 / 16).tolist() == pytest.approx([600, 6120])
