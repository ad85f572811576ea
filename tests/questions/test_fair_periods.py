"""Unequal, unfinished and unknown periods are compared fairly, and the page says how."""

from decimal import Decimal

import pytest
from support import costs, days, focus, nightly, write

import meterbook
from meterbook.model.errors import InputError


def book(rows, **parameters):
    return meterbook.load(write("costs.csv", rows), **parameters)


def test_a_week_against_a_month_is_judged_by_the_day():
    rows = costs("2026-10-01", "2026-10-31", cost=100) + costs("2026-11-01", "2026-11-30", cost=150)
    screen = book(rows, period="2026-W47", against="2026-10", budget=3000).overview()
    assert screen.summary["title"] == (
        "16 to 22 November against October: $1,050 in 7 days, and $3,100 in 31 days; each day cost 50% more"
    )
    assert "of $700, pro rata" in screen.html


def test_an_earlier_quarter_that_is_partly_known_is_compared_on_those_days():
    screen = book(costs("2026-05-15", "2026-09-30"), period="2026-Q3").overview()
    assert screen.summary["previous_cost"] == 470
    assert "Last quarter lacks 1 April to 14 May" in screen.html


def test_an_unknown_period_is_not_zero():
    screen = book(costs("2026-07-01", "2026-09-30"), period="2026-Q3", against="year-before").overview()
    assert screen.summary["previous_cost"] is None
    assert screen.summary["title"] == "Q3 2026 against Q3 2025: $920"


def test_a_later_period_can_be_compared_with():
    rows = costs("2025-11-01", "2026-10-31", cost=10) + costs("2026-11-01", "2026-11-30", cost=30)
    title = book(rows, period="2025-11", against="2026-11").overview().summary["title"]
    assert title.startswith("November 2025 against November 2026: $300, down $600")


def test_a_week_after_the_data_ends_names_what_there_is():
    with pytest.raises(InputError, match=r"period is 2026-W47, .* data for 2026-10-01 to 2026-11-10\."):
        book(costs("2026-10-01", "2026-11-10"), period="2026-W47")


def test_monthly_figures_are_not_cut_into_weeks():
    rows = [{"date": f"2026-{month:02}-01", "pipeline": "etl", "cost": 900} for month in range(4, 10)]
    assert book(rows, period="2026-Q3").totals["effective_cost"] == 2700
    for week in ("2026-W36", "2026-W37"):
        with pytest.raises(InputError, match="only one figure for each month"):
            book(rows, period=week)


def test_a_week_of_charges_for_a_whole_month_is_called_an_estimate():
    screen = book([focus("2026-11-01", 300, ChargePeriodEnd="2026-12-01T00:00:00Z")], period="2026-W47").overview()
    assert screen.summary["effective_cost"] == 70
    assert "They are spread evenly" in screen.html


def test_a_week_does_not_wait_for_the_months_invoice():
    rows = [focus(day, 10, InvoiceId="") for day in days("2026-11-01", "2026-11-30")]
    assert book(rows, month="2026-11").totals["provisional"]
    screen = book(rows, period="2026-W47").overview()
    assert not screen.summary["provisional"] and not screen.summary["invoiced"]
    assert "AWS has not closed November" in screen.html


@pytest.mark.parametrize(("period", "name", "forecast"), [("2026-W24", "month_end", 300), ("2026", "next_month", 310)])
def test_the_outlook_starts_from_the_periods_last_data(period, name, forecast):
    later = costs("2026-06-15", "2026-06-30", cost=10 if period == "2026" else 99)
    outlook = book(costs("2026-01-01", "2026-06-14") + later, period=period).outlook().summary["outlook"]
    assert outlook[name]["forecast"] == forecast


def test_an_unfinished_quarters_budget_is_judged_by_its_outlook():
    teams = book(costs("2026-04-01", "2026-08-15", team="ml"), period="2026-Q3", budgets={"ml": 300}).teams()
    assert [finding.headline for finding in teams.findings] == ["ml is on course to be $20.00 over its budget of $900"]


def test_unused_commitment_is_valued_by_the_months_that_are_known():
    unused = {"CommitmentDiscountId": "plan", "CommitmentDiscountStatus": "Unused"}
    rows = [focus(day, 10, **unused) for day in days("2026-06-01", "2026-06-30")]
    [finding] = book(rows, period="2026").commitments().findings
    assert finding.monthly_cost == Decimal(300)


@pytest.mark.parametrize(("period", "fired"), [("2026-05", 61), ("2026-W20", 7), ("FY2027-Q1", 89)])
def test_a_review_judges_its_periods_alerts(period, fired):
    alerts = [
        {"rule": "late", "fired_at": f"{day} 06:00", "acknowledged": "true", "acted_on": "false"}
        for day in days("2026-01-01", "2026-06-30")
    ]
    opened = meterbook.load(write("alerts.csv", alerts), period=period, fiscal_year_starts=2)
    assert opened.alert_rules().summary["alerts_fired"] == fired


def test_health_refuses_a_period_and_names_the_way_out():
    with pytest.raises(InputError, match="as_of=2026-06-14"):
        meterbook.load(write("runs.csv", nightly()), period="2026-W24").health()


def test_incidents_are_not_counted_in_months_still_to_come():
    counts = book(costs("2026-01-01", "2026-06-30"), period="2026").incidents().tables["incident_counts"]
    assert counts.month.max() == "2026-06"


def test_a_shorter_period_is_not_called_a_fall():
    rows = costs("2026-10-01", "2026-11-30", "etl", 10) + costs("2026-10-01", "2026-11-30", "bi", 1)
    opened = book(rows, period="2026-W47", against="2026-10")
    assert repr(opened.attribution()) == "etl cost the most, at $70.00."
    assert "fall" not in repr(opened.costs())


def test_two_months_of_queries_are_not_called_a_years():
    job = {"query": "SELECT a FROM d.t", "statement_type": "SELECT", "total_bytes_billed": 2**40}
    jobs = [{"job_id": day, "creation_time": f"{day} 12:00:00 UTC", **job} for day in days("2026-05-01", "2026-06-30")]
    assert "from 1 May to 30 June" in meterbook.load(write("jobs.csv", jobs), period="2026").queries_overview().html
