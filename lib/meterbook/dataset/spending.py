"""The figures of spend that several questions need: totals, groups, budgets and the outlook."""

from collections import Counter
from dataclasses import replace
from decimal import Decimal

import pandas as pd

from meterbook.analysis.attribution import Attribution, attribute
from meterbook.analysis.outlook import SpendOutlook, spend_outlook
from meterbook.database import Table, literal
from meterbook.dataset.dataset import Dataset, once
from meterbook.dataset.ledger.ledger import Ledger, within
from meterbook.dataset.watching import present_teams
from meterbook.model.money import cents
from meterbook.model.periods import Month, Period


@once
def effective(data: Dataset) -> Decimal | None:
    """The cost of what was used in the period."""
    return data.ledger.effective(data.scope.period) if data.ledger else None


@once
def billed(data: Dataset) -> Decimal | None:
    """The cost of what was invoiced for the period."""
    return data.ledger.billed(data.scope.period) if data.ledger and not data.is_estimate else None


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
    return grouped(data, data.parameters.by or data.ledger.by) if data.ledger else None


def grouped(data: Dataset, by: str) -> Attribution | None:
    """Spend by a dimension, in the period and the one that it is compared with."""
    ledger, total, period, against = data.ledger, effective(data), data.scope.period, data.scope.against
    if not ledger or total is None:
        return None
    column = by.partition(":")[0]
    columns = [f"{column} AS name", "team", f"CASE WHEN {column} IS NULL THEN service END AS service"]
    movement = ledger.movement(columns, data.scope)
    if movement.empty:
        return None
    # Usage that lost its price would read as a saving.
    is_priced = not any(usage.day in period or usage.day in against for usage in data.priced.unpriced)
    result = attribute(
        movement,
        by=by,
        total=total,
        previous_total=None if data.trust.like_for_like else ledger.effective(against),
        comparable=is_priced and any(ledger.coverage.comparable(period, against).values()),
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
    return cents(monthly_budget * _months(period))


def per_month(amount: Decimal | None, period: Period) -> Decimal | None:
    return None if amount is None else cents(amount / _months(period))


def _months(period: Period) -> Decimal:
    days = Counter(map(Month.of, period.days))
    return Decimal(sum(Decimal(count) / month.length for month, count in days.items()))


def outlook(data: Dataset, team: str | None = None) -> SpendOutlook | None:
    """Where all cost or one team's is heading, from the month in which the period ends."""
    ledger, month = data.ledger, data.scope.period.last_month
    if not ledger or effective(data) is None or not data.trust.is_daily or data.unpriced:
        return None
    days = pd.date_range(min(ledger.span[0], month.first_day), month.last_day)
    rows = f"team = {literal(team)}" if team else "true"
    daily = ledger.daily(["1"], days[0].date(), month.last_day, rows).set_index("day").cost
    known = ledger.coverage.days
    feeds = [(min(known[feed]), known[feed]) for feed in ledger.coverage.feeds_due(month, month.previous)]
    # A day is known if every bill that has begun by then covers it.
    is_known = [{day in covered for first, covered in feeds if first <= day} == {True} for day in days.date]
    return spend_outlook(daily.reindex(days, fill_value=0), pd.Series(is_known, days), month)


def billed_counts(data: Dataset, ledger: Ledger, counts: str) -> Table:
    """Those `counts` of runs or units that the bill reaches, with the day `since` which a team pays for a pipeline."""
    taken_over = f"(SELECT pipeline, since FROM {data.pipeline_owners} WHERE {bool(data.scope.team)})"
    return data.db.view(
        "billed_counts",
        f"""FROM ({counts}) LEFT JOIN {taken_over} USING (pipeline)
        WHERE day IN (SELECT day FROM {ledger.company_rows}) OR unit <> 'run' AND day <= '{data.scope.as_of}'""",
    )
