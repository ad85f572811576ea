"""A weekday that is clearly the tightest is forecast on its own."""

from datetime import date, datetime, time, timedelta

import numpy as np
import pytest
from support import days, write

import meterbook


def margin_of(monday_minutes, other_minutes=lambda night: 100):
    """A job that starts five hours before its deadline, from February to July."""
    noise, rows = np.random.default_rng(0), []
    for night, day in enumerate(days("2026-02-01", "2026-07-31")):
        start, minutes = datetime.combine(day, time(1)), (other_minutes if day.weekday() else monday_minutes)(night)
        finish = start + timedelta(minutes=round(minutes * noise.normal(1, 0.03)))
        rows.append({"pipeline": "gold", "started_at": start, "finished_at": finish})
    section = meterbook.load(write("runs.csv", rows), deadline="06:00").margin()
    return section, section.tables["forecasts"].iloc[0]


def test_mondays_that_erode_alone_get_their_own_date():
    section, row = margin_of(lambda night: 150 + 0.65 * night)
    assert date(2026, 9, 1) <= row.weekday_breach_date <= date(2026, 10, 10)
    assert (row.weekday, row.due) == ("Monday", 31)
    assert "on course to miss its 06:00 deadline on Mondays" in section.findings[0].headline
    assert "Slack in gold on Mondays has fallen" in section.html


def test_mondays_that_are_always_late_are_a_breach():
    section, row = margin_of(lambda night: 340)
    assert (row.breach_date, row.weekday_breach_date) == (None, date(2026, 7, 31))
    assert "already misses its 06:00 deadline on Mondays" in section.findings[0].headline


def test_a_slow_monday_with_hours_of_slack_is_quiet():
    section, row = margin_of(lambda night: 160)
    assert not section.findings and "No pipeline is on course to miss" in section.html
    assert (row.margin_minutes, row.weekday_margin_minutes) == pytest.approx((200, 140), abs=5)


def test_a_slow_monday_does_not_hide_a_new_breach_on_every_night():
    _, row = margin_of(lambda night: 160 if night < 174 else 390, lambda night: 100 if night < 174 else 330)
    assert (row.status, row.weekday) == ("already breaching", None)


@pytest.mark.parametrize(("monday", "other"), [(110, 100), (280, 280)])
def test_neither_a_small_gap_nor_noise_singles_out_a_weekday(monday, other):
    assert margin_of(lambda night: monday, lambda night: other)[1].weekday is None
