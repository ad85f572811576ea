"""The margin forecast on histories whose answer is known."""

import datetime as dt
import math
import subprocess
import sys
import time

import numpy as np
import pytest

from meterbook.analysis.erosion import forecast

AS_OF = dt.date(2025, 12, 31)


def nights(count):
    return np.datetime64(AS_OF) - np.arange(count)[::-1]


def noisy(margin, sd=5.0, seed=1):
    return margin + np.random.default_rng(seed).normal(0, sd, len(margin))


def outlook_of(margin, **options):
    return forecast(nights(len(margin)), margin, AS_OF, **options)


def days_left(date):
    return (date - AS_OF).days


SIX_STEPS = 281 - 40.0 * (np.arange(700) // 100)
STRAIGHT = np.linspace(281, 41, 700)


@pytest.mark.parametrize("margin", [SIX_STEPS, STRAIGHT], ids=["steps", "straight"])
@pytest.mark.parametrize("sd", [0, 4])
def test_281_to_41_minutes_in_23_months_leaves_just_under_four(margin, sd):
    outlook = outlook_of(noisy(margin, sd))
    assert outlook.status == "eroding"
    assert outlook.margin_minutes == pytest.approx(41, abs=1)
    assert outlook.slope_minutes_per_month == pytest.approx(-10.4, abs=0.1)
    assert days_left(outlook.breach_date) == pytest.approx(119, abs=3)
    assert outlook.earliest < outlook.breach_date < (outlook.latest or dt.date.max)


def test_steps_are_dated_and_sized():
    outlook = outlook_of(noisy(SIX_STEPS))
    assert [step.day for step in outlook.steps] == nights(700)[100::100].tolist()
    assert [step.minutes for step in outlook.steps] == pytest.approx([-40] * 6, abs=2.5)
    assert outlook.drift_minutes == pytest.approx(0, abs=1e-6)


def test_a_staircase_is_less_certain_than_a_line():
    assert days_left(outlook_of(noisy(SIX_STEPS)).earliest) < 45
    assert days_left(outlook_of(noisy(STRAIGHT)).earliest) > 100


def test_a_step_on_a_slope_is_told_apart_from_the_drift():
    outlook = outlook_of(noisy(np.linspace(200, 100, 400) - 50 * (np.arange(400) >= 150)))
    (step,) = outlook.steps
    assert (step.day, step.minutes) == (nights(400)[150].item(), pytest.approx(-50, abs=3))
    assert outlook.drift_minutes == pytest.approx(-100, abs=4)
    assert days_left(outlook.breach_date) == pytest.approx(200, abs=15)


@pytest.mark.parametrize(
    "margin",
    [
        np.full(300, 60.0),
        noisy(np.full(300, 60.0)),
        noisy(np.repeat([150.0, 60], [100, 200])),
        noisy(np.repeat([150.0, 60], [290, 10]), sd=2),
        noisy(np.repeat([60.0, 10, 60, 10, 60], [100, 12, 100, 12, 76])),
        np.append(noisy(np.full(300, 60.0)), [-80, -40]),
        noisy(np.append(np.linspace(200, 20, 300), np.full(90, 60))),
    ],
    ids=["constant", "noise", "old step", "new step", "two incidents", "two bad nights", "fixed"],
)
def test_no_trend(margin):
    outlook = outlook_of(margin)
    assert (outlook.status, outlook.breach_date, outlook.latest) == ("no trend", None, None)
    assert outlook.margin_minutes == pytest.approx(60, abs=2)


def test_a_growing_margin_is_no_trend_with_a_positive_slope():
    outlook = outlook_of(noisy(np.linspace(50, 110, 366)))
    assert (outlook.status, outlook.slope_minutes_per_month) == ("no trend", pytest.approx(5, abs=0.3))


def test_slow_erosion_has_no_date():
    outlook = outlook_of(noisy(np.linspace(260, 200, 366)))
    assert (outlook.status, outlook.breach_date) == ("eroding", None)


def test_erosion_that_resumes_after_a_fix_counts_from_the_new_level():
    margin = 200 - 0.6 * np.arange(380) + 130 * (np.arange(380) >= 300)
    assert days_left(outlook_of(noisy(margin)).breach_date) == pytest.approx(171, abs=10)


def test_erosion_that_began_lately_is_not_averaged_with_the_calm_before():
    margin = np.append(np.full(600, 150.0), 150 - np.arange(70))
    assert days_left(outlook_of(noisy(margin)).breach_date) == pytest.approx(81, abs=8)


@pytest.mark.parametrize("window", [300, None])
def test_compounding_comes_sooner_than_a_straight_line(window):
    duration = 100 * 3 ** (np.arange(600) / 749)
    outlook = outlook_of(noisy(300 - duration), window_minutes=window)
    assert days_left(outlook.breach_date) == pytest.approx(150, abs=15)


def test_weekday_and_month_end_habits_leave_the_typical_margin_alone():
    days = nights(400)
    closing = days.astype("datetime64[M]") != (days + 4).astype("datetime64[M]")
    outlook = outlook_of(noisy(80 + 40.0 * ~np.is_busday(days) - 50 * closing))
    assert (outlook.status, outlook.steps) == ("no trend", ())
    assert outlook.margin_minutes == pytest.approx(80, abs=1.5)


@pytest.mark.parametrize("weekmask", ["Wed", "Mon Tue Wed Thu Fri"])
def test_sparse_schedules_give_the_same_date(weekmask):
    runs = np.is_busday(nights(700), weekmask=weekmask)
    outlook = forecast(nights(700)[runs], noisy(STRAIGHT)[runs], AS_OF)
    assert days_left(outlook.breach_date) == pytest.approx(119, abs=6)


def test_the_date_does_not_depend_on_the_unit_or_the_call():
    margin = noisy(SIX_STEPS)
    outlooks = [outlook_of(margin * unit) for unit in (1, 1, 2.0**-10, 2.0**30)]
    assert len({(each.earliest, each.breach_date, each.latest) for each in outlooks}) == 1


@pytest.mark.parametrize("count", [1, 6, 20])
def test_a_few_noisy_runs_are_too_little_history(count):
    outlook = outlook_of(noisy(np.linspace(90, 40, count), sd=10))
    assert outlook.status == "too little history"
    assert outlook.slope_minutes_per_month is outlook.breach_date is outlook.late_night_chance is None
    assert len(outlook.typical) == count


def test_no_runs_give_no_margin():
    assert math.isnan(outlook_of(np.array([])).margin_minutes)


@pytest.mark.parametrize("margin", [noisy(np.linspace(100, -20, 200)), np.array([-25.0, -15, -20])])
def test_already_breaching(margin):
    outlook = outlook_of(margin)
    assert (outlook.status, outlook.margin_minutes) == ("already breaching", pytest.approx(-20, abs=2))
    assert outlook.earliest == outlook.breach_date == outlook.latest == AS_OF


def test_an_old_history_keeps_its_date_until_that_has_passed():
    def date_seen_after(days):
        return forecast(nights(700), STRAIGHT, AS_OF + dt.timedelta(days)).breach_date

    assert date_seen_after(30) == date_seen_after(0)
    assert days_left(date_seen_after(200)) == 201


def test_late_night_chance_follows_bad_nights_and_run_frequency():
    margin = noisy(np.full(360, 60.0))
    assert outlook_of(margin).late_night_chance < 0.02
    margin[5::20] -= 100
    assert outlook_of(margin).late_night_chance == pytest.approx(1 - 0.95**30, abs=0.02)
    weekly = forecast(nights(360 * 7)[6::7], margin, AS_OF)
    assert weekly.late_night_chance == pytest.approx(1 - 0.95 ** (30 / 7), abs=0.02)


@pytest.mark.parametrize(("date", "quiet_after"), [(1, dt.date(2025, 12, 1)), (15, dt.date(2025, 10, 15))])
def test_a_date_that_is_always_late_counts_only_if_it_is_coming(date, quiet_after):
    days = nights(450)
    margin = noisy(np.array([-40.0 if day.day == date else 240.0 for day in days.tolist()]))
    assert forecast(days, margin, AS_OF).late_night_chance > 0.97
    known = days <= quiet_after
    assert forecast(days[known], margin[known], quiet_after).late_night_chance < 0.03


def test_late_night_chance_sees_the_trend():
    assert outlook_of(noisy(np.linspace(200, 15, 200), sd=2)).late_night_chance > 0.99


def test_unknown_margins_are_skipped():
    margin = STRAIGHT.copy()
    margin[[10, 300]] = np.nan, -np.inf
    assert outlook_of(margin).typical == pytest.approx(STRAIGHT, abs=0.01)


@pytest.mark.parametrize("step_run", [500, 3500, 3640])
def test_ten_years_keep_each_step_once_and_stay_quick(step_run):
    margin = 200 - 60.0 * (np.arange(3650) >= step_run)
    started = time.process_time()
    outlook = outlook_of(noisy(margin))
    assert time.process_time() - started < 1
    assert [step.day for step in outlook.steps] == [nights(3650)[step_run].item()]
    assert outlook.typical == pytest.approx(margin, abs=3)


@pytest.mark.parametrize(
    ("days", "message"),
    [(nights(4), "one margin for each day"), (nights(3)[::-1], "ascending"), (nights(3) + 1, "cut it off")],
)
def test_bad_input_is_refused(days, message):
    with pytest.raises(ValueError, match=message):
        forecast(days, np.ones(3), AS_OF)


def test_scipy_is_not_loaded_until_there_is_a_margin_to_forecast():
    program = """
import datetime, sys
import numpy as np
import meterbook.book
from meterbook.analysis import detector, erosion

detector.detect(np.array([[10.0] * 40 + [90.0] * 30]), datetime.date(2025, 1, 1))
print([name for name in ("scipy.linalg", "scipy.ndimage", "scipy.special") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True).strip() == "[]"


@pytest.mark.parametrize("window", [300, None])
@pytest.mark.parametrize("sd", [0, 3, 12])
def test_a_steady_job_with_hours_of_slack_has_a_small_chance(window, sd):
    outlook = outlook_of(noisy(np.full(300, 180.0), sd), window_minutes=window)
    assert outlook.chance_90_days <= outlook.chance_365_days < 0.05
    assert outlook.earliest is outlook.breach_date is None


def test_many_odd_runs_raise_the_chance_but_not_with_hours_of_slack():
    def chance(slack, odd_every):
        margin = noisy(np.full(300, slack), sd=2)
        margin[3::odd_every] -= 30
        return outlook_of(margin, window_minutes=slack + 60).chance_365_days

    assert chance(30, odd_every=100) < 0.1 < chance(30, odd_every=9)
    assert chance(180, odd_every=9) < 0.1


def test_a_calm_job_close_to_its_deadline_is_not_safe():
    outlook = outlook_of(noisy(np.full(300, 20.0), sd=3), window_minutes=300)
    assert (outlook.status, outlook.breach_date) == ("no trend", None)
    assert 0.2 < outlook.chance_365_days < 0.5


@pytest.mark.parametrize("window", [300, None])
def test_a_job_that_jumps_about_has_a_chance_without_a_date(window):
    margin = np.repeat([70.0, 30, 110, 40, 120, 35, 70], 50)
    outlook = outlook_of(noisy(margin), window_minutes=window)
    assert outlook.breach_date is None
    assert 0.05 < outlook.chance_90_days < outlook.chance_365_days < 0.8
    assert days_left(outlook.earliest) <= 180


def test_the_chances_follow_a_clear_trend():
    outlook = outlook_of(noisy(STRAIGHT))
    assert outlook.chance_90_days < 0.05 < 0.95 < outlook.chance_365_days


def test_a_breach_is_certain_and_a_short_history_has_no_chance():
    assert outlook_of(np.full(5, -10.0)).chance_90_days == 1
    assert outlook_of(np.full(5, 10.0)).chance_365_days is None
