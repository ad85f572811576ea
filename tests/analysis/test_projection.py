"""The spend outlook on small, generated and real series."""

from datetime import date

import numpy as np
import pandas as pd
import pytest
from support import ROOT

from meterbook.analysis.outlook import History
from meterbook.model.periods import Month

DEMAND = ROOT.parent / "shared/data/real/vm_demand.csv"
DAYS = pd.date_range("2026-01-01", "2026-10-31")
AGO = np.arange(len(DAYS))[::-1]


def history(first_day, *series, is_known=None):
    cost = np.array(series, dtype=float)
    is_known = np.ones(cost.shape[1], bool) if is_known is None else is_known
    return History(first_day, cost * is_known, is_known, is_fee=np.zeros(len(cost), bool))


def november(*series):
    return history(DAYS[-len(series[0])].date(), *series).estimate(date(2026, 11, 1), date(2026, 11, 30)).amount


def on(*dates):
    return DAYS.isin(pd.to_datetime([f"2026-{day}" for day in dates]))


FIRST_WORKING_DAY = DAYS.isin(pd.date_range("2026-01-01", "2026-10-31", freq="BMS"))
CASES = {
    "a charge on each 1st recurs": (100 + 900 * (DAYS.day == 1), 3900),
    "so does one on each last day": (100 + 900 * DAYS.is_month_end, 3900),
    "and one on the first working day": (100 + 900 * FIRST_WORKING_DAY, 3900),
    "a close of five days is no step": (100 + 200 * (DAYS.days_in_month - DAYS.day < 5), 4000),
    "weekends that are now left on count": (800 * ((DAYS.day_of_week < 5) | (AGO < 14)), 24_000),
    "and those now turned off do not": (800 * ((DAYS.day_of_week < 5) | (AGO > 22)), 16_800),
    "two holidays a week apart change no weekday": (800 * ~on("10-22", "10-29"), 24_000),
    "a monthly job recurs": (500 * (DAYS.day == 15), 500),
    "though it came late": (500 * ((DAYS.day == 15) ^ on("10-15", "10-20")), 500),
    "or early": (100 + 900 * ((DAYS.day == 15) ^ on("10-15", "10-06")), 3900),
    "or was late the month before": (500 * ((DAYS.day == 15) ^ on("09-15", "09-22")), 500),
    "even into the next month": (500 * ((DAYS.day == 28) ^ on("09-28", "10-03")), 500),
    "until it misses a month": (500 * (DAYS.day == 15) * (DAYS.month < 10), 0),
    "one dear month does not set its price": (500 * (DAYS.day == 15) + 4000 * on("10-15"), 500),
    "a monthly credit recurs": (-50 * (DAYS.day == 3), -50),
    "a one-off does not recur": (100 + 9000 * on("10-01"), 3000),
    "nor do spikes on unrelated days": (100 + 900 * on("09-04", "10-20"), 3000),
    "nor two that are a week off each other's date": (100 + 900 * on("09-13", "10-20"), 3000),
    "three dear days are a spike": (100 + 900 * (AGO < 3), 3000),
    "four are a step": (100 + 900 * (AGO < 4), 30000),
    "a fall is a step": (100 - 35 * (AGO < 10), 1950),
    "a burst that ended is out": (100 + 300 * ((AGO >= 5) & (AGO < 17)), 3000),
    "from the first day after it": (100 + 300 * ((AGO >= 1) & (AGO < 11)), 3000),
    "and so is a dip": (100 - 70 * ((AGO >= 3) & (AGO < 13)), 3000),
    "two steps are no growth": (100 + 100 * (AGO < 42) + 100 * (AGO < 11), 9000),
    "a launch counts in full": (100 * (AGO < 5), 3000),
    "three idle days are a stop": (100 * (AGO >= 3), 0),
    "a weekend is not": (100 * (DAYS.day_of_week < 4), 1700),
    "a weekly job runs on its weekdays": (700 * (DAYS.day_of_week == 0), 3500),
    "steady growth goes on": (1000 - 2 * AGO, 30930),
    "growth that ended does not": (1000 - 2 * np.maximum(AGO - 70, 0), 30000),
}


@pytest.mark.parametrize("case", CASES)
def test_next_month(case):
    series, expected = CASES[case]
    assert november(series) == pytest.approx(expected, rel=0.001)


@pytest.mark.parametrize("every_days", [2, 3, 10, 14])
def test_a_job_that_keeps_no_weekday_is_still_expected(every_days):
    assert november(100 * every_days * (AGO % every_days == 1)) == pytest.approx(3000, rel=0.2)


@pytest.mark.parametrize("days", [7, 10, 14, 21])
def test_a_spike_in_a_short_bill_is_no_weekly_habit(days):
    assert november((100 + 900 * (AGO == 4))[-days:]) == pytest.approx(3000, rel=0.02)


def test_a_small_service_that_stopped_is_gone_and_its_growth_with_it():
    assert november(np.full(len(DAYS), 5000), (400 - AGO) * (AGO >= 4)) == pytest.approx(150_000)


@pytest.mark.parametrize(
    ("dear_days", "is_in_doubt"),
    [(range(1), True), (range(3), True), (range(2, 12), True), (range(3, 13), False), ([0, 40], False)],
)
def test_the_range_reaches_a_level_that_the_last_runs_leave_open(dear_days, is_in_doubt):
    series = 300 + 1200 * np.isin(AGO, dear_days)
    said = history(DAYS[0].date(), series).estimate(date(2026, 11, 1), date(2026, 11, 30))
    assert said.amount == pytest.approx(9000)
    assert said.high == pytest.approx(45_000 if is_in_doubt else 9000, rel=0.15)


@pytest.mark.parametrize(("day", "amount", "expected"), [(5, 5000, 5000), (7, 5000, 5000), (20, 5000, 0), (5, 900, 0)])
def test_a_monthly_fee_recurs_under_a_new_name_that_keeps_its_date_and_amount(day, amount, expected):
    old, new = 5000 * (DAYS.day == 5) * (DAYS.month < 10), amount * on(f"10-{day:02}")
    assert november(old, new) == pytest.approx(expected)


def test_a_decline_ends_at_nothing():
    assert 0 <= november(10 + 10 * AGO) < 300


def test_work_that_moved_to_another_series_is_no_growth():
    moved = np.clip(1000 - 4 * (AGO - 20), 0, 1000)
    assert november(moved, 1000 - moved) == pytest.approx(30_000, rel=0.01)


@pytest.mark.parametrize("today", [10, 15, 16, 25])
@pytest.mark.parametrize("charged", ["10-14", "10-15", "10-17"])
def test_a_monthly_charge_counts_once_in_an_unfinished_month(today, charged):
    series = 100 + 900 * (((DAYS.day == 15) & (DAYS.month < 10)) | on(charged))
    past = history(date(2026, 1, 1), series, is_known=31 - today <= AGO)
    assert past.outlook(Month(2026, 10)).month_end.amount == pytest.approx(4000)


def test_the_record_holds_what_was_said_on_each_months_eve():
    series = np.random.default_rng(1).normal(500 + 300 * (AGO < 40) + 900 * (DAYS.day == 1), 20)
    then = history(date(2026, 1, 1), series[:-31]).outlook(Month(2026, 9))
    assert history(date(2026, 1, 1), series).outlook(Month(2026, 10)).record[-1].estimate == then.next_month


def scores(bills):
    """The mean error for each span, in percent, and the share of outcomes in range."""
    rows = []
    for bill in bills:
        total, past = bill.sum(axis=1), history(bill.index[0].date(), *bill.to_numpy().T)
        for day in bill.index[(bill.index.day == 10) | bill.index.is_month_end][3:]:
            spans = {"month_end": day.to_period("M")} if day.day == 10 else {"next_month": day.to_period("M") + 1}
            if day.is_quarter_end and day.month < 12:
                spans["year_end"] = day.to_period("Y")
            for name, span in spans.items():
                first, last = max(span.start_time, bill.index[0]), span.end_time.normalize()
                if last <= bill.index[-1]:
                    said = past.estimate(first.date(), last.date(), seen_days=bill.index.get_loc(day) + 1)
                    actual = total[first:last].sum()
                    rows.append((name, 100 * abs(said.amount / actual - 1), said.low <= actual <= said.high))
    table = pd.DataFrame(rows, columns=["span", "error", "is_within"])
    return table.groupby("span").error.mean(), table.is_within.mean()


def test_a_generated_bill_with_growth_rhythm_spikes_and_a_monthly_charge():
    random, days = np.random.default_rng(0), pd.date_range("2025-01-01", "2026-06-30")
    usual = (100 + 0.1 * np.arange(len(days))) * np.where(days.day_of_week < 5, 1, 0.6)
    cost = usual * random.lognormal(0, 0.1, (8, len(days))) * np.where(random.random((8, len(days))) < 0.005, 5, 1)
    errors, _ = scores([pd.DataFrame(cost.T + 400 * (days.day == 20)[:, None], days)])
    assert errors.month_end < 2 and errors.next_month < 3 and errors.year_end < 5.5


@pytest.mark.skipif(not DEMAND.exists(), reason="the shared folder of real series is absent")
def test_real_demand_for_machines():
    cost = pd.read_csv(DEMAND, parse_dates=["date"]).pivot(index="date", columns="pipeline", values="cost").fillna(0)
    errors, in_range = scores([cost.filter(like=region) for region in ("r1_", "r4_")])
    assert errors.month_end < 2.8 and errors.next_month < 4.7 and errors.year_end < 5
    assert 0.75 < in_range < 0.88
