"""Incidents and timing: late invoices, moved schedules, recurring fees, slides and idle weekends."""

import numpy as np
import pandas as pd
import pytest
from support import write

import meterbook

DAYS = pd.date_range("2025-09-01", "2026-12-31")
DECEMBER = DAYS >= "2026-12-01"
MONDAY, THURSDAY = DAYS.day_of_week == 0, DAYS.day_of_week == 3
EARLIER_INVOICES = (DAYS.day == 12) & ~DECEMBER


def on(*dates):
    return DAYS.isin(pd.to_datetime(dates))


def incidents(**by_service):
    """December's incidents in a pipeline with these daily costs, beside a steady one."""
    rows = [{"date": day.date(), "pipeline": "core", "service": "EMR", "cost": 1000} for day in DAYS]
    for service, amounts in by_service.items():
        charged = [(day.date(), float(cost)) for day, cost in zip(DAYS, amounts, strict=True) if cost]
        rows += [{"date": day, "pipeline": "job", "service": service, "cost": cost} for day, cost in charged]
    return meterbook.load(write("costs.csv", rows), month="2026-12").incidents()


def amounts(found):
    return [float(amount) for amount in found.tables["incidents"].period_excess_cost]


RESCHEDULED = {
    "a late invoice": 3000 * (EARLIER_INVOICES | on("2026-12-17")),
    "an early one": 3000 * (EARLIER_INVOICES | on("2026-12-04")),
    "the third of a short history": 3000 * on("2026-10-12", "2026-11-12", "2026-12-17"),
    "a late fee on top of daily use": 300 + 7000 * (EARLIER_INVOICES | on("2026-12-17")),
    "a schedule that moved later": 900 * np.where(DECEMBER, THURSDAY, MONDAY),
    "one that moved earlier": 900 * np.where(DAYS > "2026-12-05", MONDAY, THURSDAY),
    "one late run": 900 * (MONDAY ^ on("2026-12-14", "2026-12-16")),
    "a weekly peak that moved": 200 + 900 * np.where(DECEMBER, THURSDAY, MONDAY),
}


@pytest.mark.parametrize("case", RESCHEDULED)
def test_cost_that_came_on_another_day_is_no_saving_and_no_excess(case):
    noise = np.random.default_rng(1).normal(1, 0.03, len(DAYS))
    assert amounts(incidents(Okta=RESCHEDULED[case] * noise)) == []


NOT_RESCHEDULED = {
    "an invoice that never came": (3000 * EARLIER_INVOICES, [-3000]),
    "a trifle in its place": (3000 * EARLIER_INVOICES + 5 * on("2026-12-17"), [-3000]),
    "a fee that came twice": (300 + 7000 * ((DAYS.day == 12) | on("2026-12-17")), [7000]),
    "a skipped run": (900 * (MONDAY & ~on("2026-12-14")), [-900]),
    "an early run and then no more": (900 * ((MONDAY & ~DECEMBER) | on("2026-12-05")), [-3600]),
    "an outage": (900 * ~on("2026-12-14", "2026-12-15"), [-1800]),
}


@pytest.mark.parametrize("case", NOT_RESCHEDULED)
def test_cost_that_is_really_missing_or_extra_is_still_raised(case):
    costs, expected = NOT_RESCHEDULED[case]
    assert amounts(incidents(Okta=costs))[:1] == pytest.approx(expected)


def test_a_late_invoice_leaves_an_earlier_price_rise_its_own_excess():
    price = np.where(DAYS >= "2026-11-01", 5000, 2000)
    found = incidents(Okta=price * (EARLIER_INVOICES | on("2026-12-17")))
    assert amounts(found) == pytest.approx([3000])
    assert float(found.tables["incidents"].yearly_cost[0]) == pytest.approx(36_000)


@pytest.mark.parametrize("daily_cost", [0, 300])
def test_a_monthly_fee_that_rose_is_not_new(daily_cost):
    fee = np.where(DECEMBER, 9000, 2000) * (DAYS.day == 10)
    found = incidents(Tableau=fee, Compute=np.full(len(DAYS), daily_cost))
    assert list(found.tables["incidents"].cause) == ["Tableau moved most"]


def test_the_cause_calls_a_first_fee_new_but_not_its_renewal():
    assert list(incidents(Tableau=9000 * on("2026-12-10")).tables["incidents"].cause) == ["Tableau is new"]
    renewed = incidents(Tableau=9000 * on("2025-12-08", "2026-12-10"))
    assert list(renewed.tables["incidents"].cause) == ["Tableau moved most"]


def test_a_slide_is_told_by_its_start_and_its_full_depth():
    found = incidents(CDN=np.clip(500 - 25 * (DAYS - pd.Timestamp("2026-12-01")).days, 150, 500))
    assert amounts(found) == pytest.approx([-8225])
    assert "job fell by 70%, starting on 2 December" in found.html


def test_weekends_that_now_cost_nothing_are_one_saving():
    found = incidents(EC2=700 * ~(DECEMBER & (DAYS.day_of_week > 4)))
    assert amounts(found) == pytest.approx([-8 * 700])
    assert "job dropped to nothing on Saturdays and Sundays, starting on 5 December" in found.html
    assert float(found.tables["incidents"].yearly_cost[0]) == pytest.approx(-200 * 365)
