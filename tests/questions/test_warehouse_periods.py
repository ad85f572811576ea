from datetime import date
from decimal import Decimal

import pytest
from support import write

from meterbook.dataset.loading import load_dataset
from meterbook.dataset.queries.loading import billed_bytes_by_day
from meterbook.model.parameters import Parameters
from meterbook.model.periods import Period, days_between
from meterbook.questions import capacity, queries

TIB = 2**40
DAYS = days_between(date(2026, 6, 1), date(2026, 10, 31))
PERIODS = [Period(date(2026, 7, 1), date(2026, 9, 30)), Period(date(2026, 7, 27), date(2026, 8, 2))]


def daily_jobs():
    """A tebibyte each day, from one pipeline."""
    job = {"query": "SELECT a FROM d.t /* pipeline: etl */", "statement_type": "SELECT", "total_bytes_billed": TIB}
    return str(write("jobs.csv", [{"job_id": str(day), "creation_time": f"{day} 12:00:00 UTC", **job} for day in DAYS]))


@pytest.mark.parametrize("period", PERIODS, ids=str)
def test_queries_cost_the_periods_days_and_savings_stay_monthly(period):
    screen = queries.overview(load_dataset(Parameters(inputs=[daily_jobs()], period=str(period))))
    [limit] = screen.findings
    assert screen.summary["query_cost"] == Decimal("6.25") * period.length
    assert limit.monthly_cost == Decimal("6.25") * period.last_month.length
    assert limit.yearly_cost == Decimal("6.25") * 365


@pytest.mark.parametrize("period", PERIODS, ids=str)
def test_slots_are_those_of_the_periods_days(period):
    second = {"period_slot_ms": 30_000, "reservation_id": "p:US.main"}
    rows = [{"job_id": str(day), "period_start": f"{day} 12:00:00 UTC", **second} for day in DAYS]
    data = load_dataset(Parameters(inputs=[str(write("timeline.csv", rows))], period=str(period)))
    found = capacity.autoscale(data).summary["autoscale"]
    assert found["used_slot_hours"] * 3600 == pytest.approx(30 * period.length)
    assert found["billed_slot_hours"] * 3600 == pytest.approx(50 * 60 * period.length)


def test_a_pipelines_billed_bytes_are_summed_by_day():
    data = load_dataset(Parameters(inputs=[daily_jobs()], month="2026-06"))
    assert billed_bytes_by_day(data, "ETL") == dict.fromkeys(DAYS[:30], TIB)
    assert billed_bytes_by_day(data, "another") == {}
