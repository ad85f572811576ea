"""A holiday is no miss for what rests on holidays, and every other day that was due still is."""

import pandas as pd
import pytest
from support import write

import meterbook

CHRISTMAS = ["2026-12-25", "2027-01-01"]


def starts(last, without=(), first="2026-09-01", frequency="B", clocks=("03:00",)):
    days = pd.date_range(first, last, freq=frequency).difference(pd.DatetimeIndex(without))
    return [day + pd.Timedelta(f"{clock}:00") for day in days for clock in clocks]


def runs(moments):
    rows = [{"pipeline": "a", "started_at": at, "finished_at": at + pd.Timedelta("20min")} for at in moments]
    return write("runs.csv", rows)


def alerts(path, as_of, **parameters):
    book = meterbook.load(path, month="latest", as_of=as_of, **parameters)
    return [finding.kind for finding in book.health().findings if finding.kind != "stale"]


@pytest.mark.parametrize("deadline", [None, "06:00"])
@pytest.mark.parametrize("clocks", [("03:00",), ("22:00",), tuple(f"{hour:02}:00" for hour in range(8, 19))])
def test_a_named_day_off_is_no_miss_and_the_next_working_day_is(clocks, deadline):
    path = runs(starts("2026-12-24", clocks=clocks))
    assert alerts(path, "2026-12-26 12:00", deadline=deadline) == ["absent"]
    assert alerts(path, "2026-12-26 12:00", deadline=deadline, days_off=CHRISTMAS) == []
    assert alerts(path, "2026-12-29 07:00", deadline=deadline, days_off=CHRISTMAS) == ["absent"]


@pytest.mark.parametrize(
    ("rested", "last", "today", "kinds"),
    [
        (["2024-12-25", "2025-12-25"], "2026-12-24", "2026-12-25", []),
        (["2025-04-18", "2025-04-21"], "2026-04-02", "2026-04-06", []),
        (["2025-04-18", "2025-04-21"], "2026-04-20", "2026-04-21", ["absent"]),
        (["2024-11-28", "2025-11-27"], "2026-11-25", "2026-11-26", []),
        (["2024-11-28", "2025-11-27"], "2026-11-25", "2026-11-27", ["absent"]),
        (["2024-12-25"], "2026-12-24", "2026-12-25", ["absent"]),
        (pd.date_range("2025-12-01", "2025-12-28"), "2026-12-24", "2026-12-25", ["absent"]),
    ],
    ids=["same date", "Easter", "last Easter's date", "fourth Thursday", "its old date", "worked since", "an outage"],
)
def test_days_off_are_learnt_from_earlier_years(rested, last, today, kinds):
    path = runs(starts(last, without=rested, first="2024-10-01"))
    assert alerts(path, f"{today} 12:00", deadline="06:00") == kinds


@pytest.mark.parametrize("frequency", ["D", "B"])
def test_a_job_that_works_at_weekends_or_on_holidays_is_due_on_one(frequency):
    path = runs(starts("2026-12-24", frequency=frequency))
    assert alerts(path, "2026-12-25 12:00", days_off=["2026-11-11", *CHRISTMAS]) == ["absent"]


def test_two_fridays_off_leave_the_third_due():
    path = runs(starts("2027-01-07", without=CHRISTMAS))
    assert alerts(path, "2027-01-08 12:00", days_off=CHRISTMAS) == ["absent"]


def test_a_monthly_job_waits_only_for_the_next_working_day():
    path = runs(starts("2026-04-01", first="2025-06-01", frequency="BMS"))
    assert alerts(path, "2026-05-02 12:00", days_off="2026-05-01") == []
    assert alerts(path, "2026-05-05 12:00", days_off="2026-05-01") == ["absent"]


@pytest.mark.parametrize("observed", ["B", "D"])
def test_a_table_is_not_late_on_a_day_off(observed):
    loads = pd.DatetimeIndex(starts("2026-12-24"))
    seen = starts("2026-12-25", frequency=observed, clocks=("07:00",))
    path = write("tables.csv", [{"table": "t", "observed_at": at, "updated_at": loads.asof(at)} for at in seen])
    assert alerts(path, "2026-12-25 12:00") == ["freshness"]
    assert alerts(path, "2026-12-25 12:00", days_off=CHRISTMAS) == []


@pytest.mark.parametrize("pipelines", [{}, {"a": {"days": ["mon", "tue", "wed", "thu", "fri"]}}])
def test_a_day_off_has_no_deadline(pipelines):
    path = runs(starts("2026-12-31", without=["2026-12-09", "2026-12-25"]))
    book = meterbook.load(path, deadline="06:00", days_off=CHRISTMAS, pipelines=pipelines)
    assert book.margin().tables["forecasts"][["met", "due"]].to_numpy().tolist() == [[21, 22]]


@pytest.mark.parametrize(("as_of", "kinds"), [("2026-12-20 18:00", []), ("2026-12-21 12:00", ["stale", "absent"])])
def test_a_quiet_weekend_is_no_stopped_export(as_of, kinds):
    book = meterbook.load(runs(starts("2026-12-18")), month="2026-12", as_of=as_of)
    assert [finding.kind for finding in book.health().findings] == kinds
