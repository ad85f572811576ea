"""A dataset is about any period, compared with any other, and its ledger has each of the bill's dimensions."""

from datetime import date

import pytest
from support import focus, write

from meterbook.dataset.loading import load_dataset
from meterbook.display import trust
from meterbook.model.errors import InputError
from meterbook.model.parameters import Parameters
from meterbook.model.periods import Period, days_between
from meterbook.model.tables import DIMENSIONS

QUARTER = Period(date(2026, 7, 1), date(2026, 9, 30))
YEAR_BEFORE = Period(date(2025, 7, 1), date(2025, 9, 30))
WEEK = Period(date(2026, 8, 31), date(2026, 9, 6))


def load(period, against=None, last_day=date(2026, 10, 31), **parameters):
    """Each day, ml spends 10 in 2025 and the month's number in 2026, and risk spends 1."""
    rows = []
    for day in days_between(date(2025, 7, 1), last_day):
        rows.append(focus(str(day), 10 if day.year == 2025 else day.month, tags={"team": "ml"}, RegionId="eu"))
        rows.append(focus(str(day), 1, tags={"team": "risk"}, RegionId="us"))
    given = Parameters(
        inputs=[str(write("bill.csv", rows))], period=str(period), against=against and str(against), **parameters
    )
    return load_dataset(given)


def movement(data, column="team"):
    moved = data.ledger.movement([column], data.scope)
    return {row[0]: row[1:] for row in moved[[column, "previous", "compared", "current"]].itertuples(index=False)}


def test_a_quarter_is_compared_with_the_same_quarter_a_year_before():
    data = load(QUARTER, YEAR_BEFORE)
    ml = 31 * 7 + 31 * 8 + 30 * 9
    assert data.ledger.effective(QUARTER) == data.ledger.billed(QUARTER) == ml + 92
    assert movement(data) == {"ml": (920, ml, ml), "risk": (92, 92, 92)}
    assert (data.scope.as_of, data.trust.has_every_day, data.trust.like_for_like) == (QUARTER.last_day, True, False)


def test_an_unfinished_quarter_is_compared_on_the_days_that_it_has():
    data = load(QUARTER, YEAR_BEFORE, last_day=date(2026, 8, 10), team="ml")
    assert movement(data) == {"ml": (410, 31 * 7 + 10 * 8, 31 * 7 + 10 * 8)}
    assert not data.trust.is_complete
    assert "month" not in trust.warning(data.trust, comparable=True) + trust.statement(data.trust, data.scope, None)


def test_a_week_across_two_months_is_compared_with_the_week_before():
    data = load(WEEK)
    assert data.ledger.effective(WEEK) == data.ledger.billed(WEEK) == 8 + 6 * 9 + 7
    assert movement(data) == {"ml": (56, 62, 62), "risk": (7, 7, 7)}
    assert not data.trust.is_invoiced


def test_a_period_without_data_is_refused():
    with pytest.raises(InputError, match=r"2024-01-01\.\.2024-01-07, but there is no data"):
        load(Period(date(2024, 1, 1), date(2024, 1, 7)))


def test_the_ledger_can_be_grouped_by_every_dimension():
    data = load(WEEK)
    assert movement(data, "region") == {"eu": (56, 62, 62), "us": (7, 7, 7)}
    assert data.ledger.movement(DIMENSIONS, data.scope).current.sum() == 69
