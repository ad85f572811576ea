"""Timetables of every kind are learnt: a run on time is never overdue, and a missing one soon is."""

import numpy as np
import pandas as pd
import pytest

from meterbook.analysis.timetable import missed_days, next_due


def every(frequency, clock="03:00", first="2026-01-01", last="2026-11-20", zone="UTC"):
    local = pd.date_range(first, last, freq=frequency) + pd.Timedelta(f"{clock}:00")
    return local.tz_localize(zone, ambiguous=True, nonexistent="shift_forward").tz_convert(None)


def office_hours(zone="UTC"):
    return pd.DatetimeIndex(np.sort(np.concatenate([every("B", f"{hour}:00", zone=zone) for hour in range(8, 19)])))


def monthly(frequency, days=0, first="2024-01-01"):
    return every(frequency, first=first) + pd.Timedelta(days=days)


# Each has the hours within which a missing run must be noticed.
TIMETABLES = {
    "every five minutes": (every("5min", first="2026-11-10"), 0.25),
    "every seven minutes": (every("7min", first="2026-11-10"), 0.25),
    "hourly": (every("h", first="2026-10-01"), 1),
    "every five hours": (every("5h"), 3),
    "twice a day": (every("D", "02:00").union(every("D", "06:00")), 2.1),
    "office hours": (office_hours(), 2),
    "office hours in New York": (office_hours("America/New_York"), 2),
    "nightly": (every("D"), 2),
    "around midnight": (every("D", "23:59"), 2),
    "nightly in New York": (every("D", zone="America/New_York"), 2),
    "weekdays": (every("B"), 2),
    "three days a week": (every(pd.offsets.CustomBusinessDay(weekmask="Mon Wed Fri")), 2),
    "every third day": (every("3D"), 2),
    "weekly": (every("W-SUN", first="2025-06-01"), 2),
    "fortnightly": (every("14D", first="2025-01-01"), 2),
    "the 15th": (monthly("MS", 14), 2),
    "the month's last day": (monthly("ME"), 2),
    "the first working day": (monthly("BMS"), 50),
    "the last working day": (monthly("BME"), 50),
    "the second Tuesday": (monthly("WOM-2TUE"), 170),
    "every second month": (monthly("2MS", 9, "2022-01-01"), 2),
    "the quarter's first day": (monthly("QS", first="2020-01-01"), 2),
    "the quarter's last working day": (monthly("BQE", first="2020-01-01"), 50),
    "yearly": (monthly("YS", 40, "2012-01-01"), 2),
    "every 90 days": (every("90D", first="2020-01-01"), 2),
}


@pytest.mark.parametrize("name", TIMETABLES)
def test_the_next_run_is_overdue_soon_after_its_time_and_not_before(name):
    zone = "Europe/Berlin"
    planned, hours = TIMETABLES[name]
    moments = planned.to_numpy() + np.random.default_rng(1).integers(0, 70, len(planned)).astype("timedelta64[s]")
    tried = range(max(len(moments) - (230 if "office" in name else 40), 8), len(moments))
    patience = [(next_due(moments[:n], zone).overdue_at - pd.Timestamp(moments[n])) / pd.Timedelta("1h") for n in tried]
    assert min(patience) > 0 and np.quantile(patience, 0.8) <= hours
    assert next_due(moments, zone).has_timetable


def test_what_comes_at_random_is_seldom_overdue():
    for mean_hours in (1, 20, 70):
        gaps = np.random.default_rng(mean_hours).exponential(3600 * mean_hours, 400)
        moments = np.datetime64("2026-01-01") + gaps.cumsum().astype("timedelta64[s]")
        assert np.mean([next_due(moments[:n], "UTC").overdue_at < moments[n] for n in range(200, 400)]) < 0.04


def test_a_new_time_of_day_is_accepted_at_once():
    moments = every("D", last="2026-06-10").union(every("D", "09:00", "2026-06-11", "2026-06-11"))
    assert next_due(moments.to_numpy(), "UTC").at == pd.Timestamp("2026-06-12 09:00")


@pytest.mark.parametrize(("first", "last", "due"), [("02", "04", "05"), ("02", "05", "08"), ("04", "06", "07")])
def test_a_new_job_is_due_the_next_day_but_not_at_a_weekend_that_it_has_yet_to_see(first, last, due):
    moments = every("D", first=f"2026-06-{first}", last=f"2026-06-{last}")
    assert next_due(moments.to_numpy(), "UTC").at == pd.Timestamp(f"2026-06-{due} 03:00")


def missed(*stretches, without=()):
    came = np.concatenate([pd.date_range(first, last, freq=frequency) for frequency, first, last in stretches])
    came = np.setdiff1d(came.astype("datetime64[D]"), np.array(without, "datetime64[D]"))
    return missed_days(came, np.datetime64("2026-05-01"), np.datetime64("2026-06-30")).astype(str).tolist()


@pytest.mark.parametrize(
    ("frequency", "days"),
    [
        ("D", ["2026-06-07", "2026-06-14", "2026-06-30"]),
        ("D", [f"2026-06-{day:02}" for day in (*range(2, 19), 23)]),
        ("B", ["2026-06-05", "2026-06-29", "2026-06-30"]),
        ("W-MON", ["2026-06-08", "2026-06-29"]),
        ("14D", ["2026-06-18"]),
        ("MS", ["2026-05-01"]),
    ],
)
def test_the_days_that_were_due_are_missed_and_no_others(frequency, days):
    assert missed((frequency, "2026-01-01", "2026-06-30"), without=days) == days


@pytest.mark.parametrize(
    ("before", "after"),
    [("W-SUN", "W-MON"), ("W-MON", "W-SAT"), ("W-FRI", "W-TUE"), ("D", "B"), ("B", "D"), ("D", "W-WED")],
)
def test_a_schedule_that_moved_missed_nothing(before, after):
    assert missed((before, "2026-01-01", "2026-05-31"), (after, "2026-06-01", "2026-06-30")) == []


def test_a_weekly_run_that_came_a_day_late_once_missed_its_day():
    weekly, once = ("W-SUN", "2026-01-01", "2026-06-30"), ("D", "2026-06-08", "2026-06-08")
    assert missed(weekly, once, without=["2026-06-07"]) == ["2026-06-07"]


@pytest.mark.parametrize(
    ("planned", "extras", "due"),
    [
        (every("D", last="2026-09-15"), ["09-15 19:12"], "09-16"),
        (every("D", last="2026-09-15"), ["09-13 19:30", "09-15 18:00", "09-15 19:12"], "09-16"),
        (every("B", last="2026-09-11"), ["09-13 20:00"], "09-14"),
        (every("W-TUE", last="2026-09-08"), ["09-10 15:12"], "09-15"),
        (every("W-TUE", last="2026-09-08"), ["09-10 03:00"], "09-15"),
        (monthly("MS", 14)[:-3], ["09-03 03:00"], "09-15"),
        (monthly("QS")[:-1], ["08-12 03:00"], "10-01"),
        (every("SMS", last="2026-09-01"), [], "09-15"),
        (every("SMS", last="2026-09-01"), ["09-08 03:00"], "09-15"),
        (every("SME", last="2026-09-15"), [], "09-30"),
    ],
)
def test_the_next_run_is_due_on_its_day_whatever_else_ran(planned, extras, due):
    moments = planned.union(pd.DatetimeIndex([f"2026-{extra}" for extra in extras]))
    assert next_due(moments.to_numpy(), "UTC").at == pd.Timestamp(f"2026-{due} 03:00")


@pytest.mark.parametrize("dates", [range(1, 32, 2), range(1, 32, 3), range(1, 32, 5), (1, 15), (5, 15, 25)])
def test_a_job_that_keeps_dates_misses_only_those(dates):
    stretches = [("D", day, day) for day in pd.date_range("2026-01-01", "2026-06-30") if day.day in dates]
    skipped = [f"2026-06-{dates[1]:02}"]
    assert (missed(*stretches), missed(*stretches, without=skipped)) == ([], skipped)


@pytest.mark.parametrize("frequency", ["2D", "3D"])
def test_a_job_that_comes_every_few_days_missed_none_of_its_first(frequency):
    assert missed((frequency, "2026-05-04", "2026-06-30")) == []
