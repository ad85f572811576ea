"""The figures of spend that several questions need: totals, groups, budgets and the outlook."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from datetime import date
from decimal import Decimal

import numpy as np

from meterbook.analysis.attribution import Attribution, attribute
from meterbook.analysis.outlook import History
from meterbook.analysis.projection import RECENT_DAYS
from meterbook.database import Table
from meterbook.dataset.dataset import Dataset, once
from meterbook.dataset.ledger.ledger import Ledger, within
from meterbook.dataset.narrowing import of_team
from meterbook.dataset.watching import present_teams
from meterbook.model.money import cents
from meterbook.model.periods import Month, Period

OUTLOOK_SERIES = 100  # smaller ones are summed, so that a large bill takes no longer
TWO_MONTHS_DAYS = 59


@once
def effective(data: Dataset) -> Decimal | None:
    """The cost of what was used in the period."""
    return data.ledger.effective(data.scope.period) if data.ledger else None


@once
def billed(data: Dataset) -> Decimal | None:
    """The cost of what was invoiced for the period."""
    return data.ledger.billed(data.scope.period) if data.ledger and not data.is_estimate else None


@once
def whole_previous(data: Dataset) -> Decimal | None:
    """The cost of the period that is compared with, if all of it is compared."""
    return data.ledger.effective(data.scope.against) if data.ledger and data.trust.is_compared_whole else None


@once
def previous(data: Dataset) -> Decimal | None:
    """The cost that the period is compared with: that of the other period, on the days that both have."""
    if not data.ledger or not is_comparable(data):
        return None
    if data.trust.is_compared_whole:
        return whole_previous(data)
    rows = data.ledger.comparable_rows(data.scope.against, data.scope.period)
    return cents(data.db.values(f"SELECT coalesce(sum(effective), 0) FROM {data.ledger.rows} WHERE {rows}")[0])


def is_comparable(data: Dataset) -> bool:
    """Whether the two periods share any known days. Usage that lost its price would read as a saving."""
    period, against = data.scope.period, data.scope.against
    if not data.ledger or any(day in period or day in against for day in data.unpriced_days):
        return False
    return any(data.ledger.coverage.comparable(period, against).values())


def owned_share(data: Dataset, period: Period) -> float | None:
    """The share of the company's spend that has an owner. Of a team's own it would always be the whole."""
    if not data.ledger or data.scope.team:
        return None
    # Absolute amounts, so that an unowned credit cannot push the share past 100%.
    return data.db.values(f"""SELECT coalesce(sum(amount) FILTER (is_owned), 0) / nullif(sum(amount), 0)
        FROM (SELECT is_owned, service, abs(sum(effective)) AS amount FROM {data.ledger.rows}
              WHERE {within(period)} GROUP BY ALL)""")[0]


@once
def attribution(data: Dataset) -> Attribution | None:
    """Spend by the report's own dimension."""
    return grouped(data, data.parameters.main_dimension or data.ledger.by) if data.ledger else None


def grouped(data: Dataset, by: str) -> Attribution | None:
    """Spend by a dimension, in the period and the one that it is compared with."""
    ledger, total, period = data.ledger, effective(data), data.scope.period
    if not ledger or total is None:
        return None
    column = by.partition(":")[0]
    movement = ledger.movement([f"{column} AS name", "team"], data.scope)
    if movement.empty:
        return None
    result = attribute(
        movement,
        by=by,
        total=total,
        previous_total=whole_previous(data),
        comparable=is_comparable(data),
        present_teams=dict(data.db.rows(present_teams(by, ledger.rows, period))) if by == "pipeline" else {},
    )
    # A team sees only its part of a line, so its report cannot say who owns the whole.
    return replace(result, shows_owners=False) if data.scope.team else result


def day_ratio(data: Dataset) -> Decimal | None:
    """The period's length over the other's, where whole periods of daily costs are compared."""
    if data.trust.is_daily and not data.trust.like_for_like:
        return Decimal(data.scope.period.length) / data.scope.against.length
    return None


def budget_for(monthly_budget: Decimal, period: Period) -> Decimal:
    return cents(monthly_budget * _months(period.days))


def per_month(amount: Decimal | None, period: Period) -> Decimal | None:
    return None if amount is None else cents(amount / _months(period.days))


def months_billed(data: Dataset) -> Decimal:
    """How many months of the period the bill covers. One unfinished month counts whole, like its other figures."""
    period = data.scope.period
    known = data.ledger.coverage.known & set(period.days) if data.ledger and not isinstance(period, Month) else None
    return _months(known or period.days)


def _months(days: Iterable[date]) -> Decimal:
    return Decimal(sum(Decimal(count) / month.length for month, count in Counter(map(Month.of, days)).items()))


def history(data: Dataset, team: str | None = None) -> History | None:
    """What an outlook rests on: all daily cost or one team's, to the end of the month of the period's last data.

    Days after the period count as unknown, so that the outlook is the one that held then.
    """
    ledger, month, last_day = data.ledger, data.scope.month, data.scope.period.last_day
    if not ledger or effective(data) is None or not data.trust.is_daily or data.unpriced:
        return None
    days = Period(min(ledger.span[0], month.first_day), month.last_day).days
    known = ledger.coverage.days
    feeds = [(min(known[feed]), known[feed]) for feed in ledger.coverage.feeds_due(month, month.previous)]
    # A day is known if every bill that has begun by then covers it.
    is_known = [
        {day in covered for first, covered in feeds if first <= day} == {True} and day <= last_day for day in days
    ]
    # A fee must be seen twice to recur. Tax will come again, even where the bill is too short to show it.
    kinds = "('usage')" if sum(is_known) >= TWO_MONTHS_DAYS else "('usage', 'tax')"
    rows = f"""SELECT day, effective, hash(team, pool, pipeline, service, category, charge, is_spread) AS series,
            is_spread AND category NOT IN {kinds} AND commitment IS NULL AS is_fee
        FROM {ledger.rows} WHERE {within(Period(days[0], min(days[-1], last_day)))} AND {of_team(team)}"""
    found = data.db.frame(f"""
        WITH largest AS (SELECT series, row_number() OVER (ORDER BY sum(abs(effective::DOUBLE))
                    FILTER (day > DATE '{month.last_day}' - {RECENT_DAYS}) DESC NULLS LAST, series) AS place
            FROM ({rows}) GROUP BY series QUALIFY place <= {OUTLOOK_SERIES})
        SELECT 2 * coalesce(place, 0) + is_fee::INT AS code, day - DATE '{days[0]}' AS nth,
            sum(effective)::DOUBLE AS cost
        FROM ({rows}) LEFT JOIN largest USING (series) GROUP BY ALL""")
    codes, series = np.unique(found.code, return_inverse=True)
    cost = np.zeros((len(codes), len(days)))
    cost[series, found.nth] = found.cost.fillna(0)
    return History(days[0], cost, np.array(is_known), is_fee=codes % 2 == 1)


def billed_counts(data: Dataset, ledger: Ledger, counts: str) -> Table:
    """Those `counts` of runs or units that the bill reaches, with the day `since` which a team pays for a pipeline."""
    taken_over = f"(SELECT pipeline, since FROM {data.pipeline_owners} WHERE {bool(data.scope.team)})"
    return data.db.view(
        "billed_counts",
        f"""FROM ({counts}) LEFT JOIN {taken_over} USING (pipeline)
        WHERE day IN (SELECT day FROM {ledger.company_rows}) OR unit <> 'run' AND day <= '{data.scope.as_of}'""",
    )
