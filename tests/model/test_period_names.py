"""Each name stands for the right days, and `period` and `month` take each other's place."""

from datetime import date

import pytest
from support import write

from meterbook.model import period_names
from meterbook.model.errors import InputError
from meterbook.model.loading import gather, validate
from meterbook.model.parameters import Parameters


@pytest.fixture(autouse=True)
def on_a_wednesday(monkeypatch):
    monkeypatch.setattr(period_names, "today", lambda: date(2027, 1, 6))


def span(period):
    return f"{period.first_day} {period.last_day}"


@pytest.mark.parametrize(
    ("name", "fiscal_year_starts", "days", "previous"),
    [
        ("2026-Q1", 2, "2026-01-01 2026-03-31", "2025-10-01 2025-12-31"),
        ("FY2027", 2, "2026-02-01 2027-01-31", "2025-02-01 2026-01-31"),
        ("FY2027-Q1", 10, "2026-10-01 2026-12-31", "2026-07-01 2026-09-30"),
        ("2026-W01", 1, "2025-12-29 2026-01-04", "2025-12-22 2025-12-28"),
        ("2026-03..2026-04", 1, "2026-03-01 2026-04-30", "2026-01-01 2026-02-28"),
        ("last-week", 1, "2026-12-28 2027-01-03", "2026-12-21 2026-12-27"),
        ("last-quarter", 2, "2026-08-01 2026-10-31", "2026-05-01 2026-07-31"),
        ("last-3-days", 1, "2027-01-03 2027-01-05", "2026-12-31 2027-01-02"),
        ("ytd", 7, "2026-07-01 2027-01-05", "2025-07-01 2026-01-05"),
    ],
)
def test_a_name_gives_its_days_and_those_before(name, fiscal_year_starts, days, previous):
    parameters = Parameters(period=name, fiscal_year_starts=fiscal_year_starts)
    period = parameters.asked_period
    assert (span(period), span(parameters.compared_with(period))) == (days, previous)


@pytest.mark.parametrize(
    ("in_file", "given", "period"),
    [("month: 2026-11", {"period": "2026-Q3"}, "2026-Q3"), ("period: 2026-Q3", {"month": "2026-11"}, "2026-11")],
)
def test_either_parameter_overrides_the_other(in_file, given, period):
    assert str(validate(Parameters, gather([], write("p.yaml", in_file), given)).asked_period) == period


def test_both_in_one_place_are_refused():
    with pytest.raises(InputError, match="Give only one"):
        validate(Parameters, gather([], write("p.yaml", "month: 2026-11\nperiod: 2026-Q3"), {}))


def test_a_service_is_asked_for_all_that_is_compared():
    parameters = Parameters(period="2026-W47", against="2024-Q2", warehouse={"months": 2})
    assert str(parameters.fetched_from) == "2024-04"
    assert str(Parameters(period="2026", warehouse={"months": 2}).fetched_from) == "2025-01"


def test_the_usual_comparison_is_no_variation_however_it_is_spelt():
    assert Parameters(month="2026-11", against="2026-10").variation == Parameters(against="previous").variation == {}
    assert Parameters(where={"region": ["b", "a"]}).variation == Parameters(where={"Region": ["a", "b"]}).variation
