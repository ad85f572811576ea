"""The outlook of whole bills: fees, teams and budgets."""

import pytest
from support import ROOT, costs, cur, days, write

import meterbook

WORKSHOP = ROOT.parent / "shared/data/billing/aws/workshop"


def forecast(path, period="next_month", **parameters):
    return float(meterbook.load(path, **parameters).outlook().summary["outlook"][period]["forecast"])


def charge(cost, kind, first, end, service):
    return cur(cost, kind, first, **{"lineItem/UsageEndDate": f"{end}T00:00:00Z", "lineItem/ProductCode": service})


def usage(first, last):
    return [cur(200, day=day) for day in days(first, last)]


@pytest.mark.parametrize(
    ("first", "end"), [("2026-04-01", "2027-06-01"), ("2026-06-01", "2027-06-01"), ("2026-04-01", "2026-06-02")]
)
def test_a_yearly_or_one_off_fee_neither_recurs_nor_widens_the_range(first, end):
    rows = [*usage(first, "2026-06-30"), charge(60_000, "Fee", "2026-06-01", end, "licence")]
    said = meterbook.load(write("cur.csv", rows), month="2026-06").outlook().summary["outlook"]["next_month"]
    assert said["forecast"] == 31 * 200 and said["high"] < 31 * 240


@pytest.mark.parametrize("last", ["2026-06-10", "2026-06-30"])
def test_a_monthly_fee_recurs_beside_a_yearly_one(last):
    rows = [*usage("2026-04-01", last), charge(60_000, "Fee", "2026-06-01", "2027-06-01", "licence")]
    rows += [charge(900, "Fee", f"2026-0{n}-01", f"2026-0{n + 1}-01", "AWSSupport") for n in (4, 5, 6)]
    path = write("cur.csv", rows)
    assert forecast(path, month="2026-06") == 31 * 200 + 900
    assert forecast(path, "year_end", month="2026-06") == 275 * 200 + 9 * 900 + 60_000


def test_tax_goes_on_after_a_bill_of_one_month():
    rows = [*usage("2026-06-01", "2026-06-30"), charge(600, "Tax", "2026-06-01", "2026-07-01", "AmazonEC2")]
    assert forecast(write("cur.csv", rows), month="2026-06") == 31 * 220


def test_a_pipeline_that_changed_hands_is_in_its_new_teams_outlook_only():
    rows = costs("2026-04-01", "2026-06-15", "moved", 400, team="old")
    rows += costs("2026-06-16", "2026-06-30", "moved", 400, team="new")
    rows += costs("2026-04-01", "2026-06-30", "kept", 20, team="old")
    path = write("costs.csv", rows)
    said = [forecast(path, month="2026-06", team=team) for team in ("old", "new", None)]
    assert said == [31 * 20, 31 * 400, 31 * 420]


def test_a_budget_is_set_against_the_level_since_a_step():
    rows = costs("2026-04-01", "2026-06-10", cost=10, team="ml") + costs("2026-06-11", "2026-06-20", cost=50, team="ml")
    book = meterbook.load(write("costs.csv", rows), month="2026-06", budgets={"ml": 1000})
    assert repr(book.teams()) == "ml is on course to be $100 over its budget of $1,000."


def test_the_small_series_of_a_large_bill_all_count():
    rows = [row for n in range(1, 131) for row in costs("2026-06-01", "2026-06-30", f"job{n}", n)]
    assert forecast(write("costs.csv", rows), month="2026-06") == 31 * sum(range(131))


@pytest.mark.skipif(not WORKSHOP.exists(), reason="the shared folder of real bills is absent")
def test_a_real_bill_whose_largest_services_stopped():
    assert forecast(WORKSHOP, month="2018-11") == pytest.approx(540, rel=0.1)
