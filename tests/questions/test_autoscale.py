from datetime import datetime, timedelta

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import write

import meterbook
from meterbook.analysis.autoscale import slot_bill


def timeline(demand, job="job", **columns):
    noon = datetime(2026, 6, 1, 12)
    return [
        {"period_start": f"{noon + timedelta(seconds=t)} UTC", "period_slot_ms": slots * 1000, "job_id": job, **columns}
        for t, slots in demand.items()
    ]


def slot_seconds(*paths, **parameters):
    found = meterbook.load(*paths, **parameters).autoscale().summary["autoscale"]
    assert found["overhead"] == pytest.approx(found["billed_slot_hours"] / found["used_slot_hours"] - 1)
    return round(found["used_slot_hours"] * 3600), round(found["billed_slot_hours"] * 3600)


@pytest.mark.parametrize(
    ("demand", "used", "billed"),
    [
        (dict.fromkeys(range(5), 10), 50, 3000),
        (dict.fromkeys(range(120), 100), 12_000, 12_000),
        ({0: 100, 30: 200}, 300, 15_000),
    ],
)
def test_slots_come_in_fifties_and_are_held_for_a_minute(demand, used, billed):
    assert slot_seconds(write("t.csv", timeline(demand))) == (used, billed)


def test_a_script_and_a_second_extract_add_nothing():
    rows = timeline({0: 1}, "a") + timeline({0: 2}, "b") + timeline({0: 3}, "parent", statement_type="SCRIPT")
    assert slot_seconds(write("a.csv", rows), write("b.csv", rows[:1])) == (3, 3000)


def test_reservations_scale_apart_and_on_demand_jobs_not_at_all():
    rows = [
        row
        for job, name in enumerate(["a", "b", "", "default-pipeline"])
        for row in timeline({0: 10}, job, reservation_id=name)
    ]
    assert slot_seconds(write("t.csv", rows)) == (20, 6000)


def test_the_baseline_is_always_paid_for():
    capacity = {"baseline": 100, "all_projects": True}
    assert slot_seconds(write("t.csv", timeline({0: 110, 99: 10})), capacity=capacity) == (120, 13_000)


@given(st.lists(st.tuples(st.integers(0, 300), st.integers(1, 90)), min_size=1, max_size=12))
@settings(derandomize=True)
def test_the_grant_matches_the_rule_followed_second_by_second(stretches):
    used = np.repeat(*np.array(stretches).T).astype(float)
    need = np.ceil(used / 50) * 50
    level, raised_at, expected = 0, 0, []
    for second, wanted in enumerate(need):
        if wanted > level:
            level, raised_at = wanted, second
        elif second - raised_at >= 60:
            level = wanted
        expected.append(level)
    bill = slot_bill(used, 0, None, False, slice(None))
    assert bill.granted.tolist() == expected
    assert bill.waste_by_trigger.sum() == sum(expected) - used.sum()
