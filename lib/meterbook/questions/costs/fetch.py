"""Sums of cost by dimensions and by time."""

from collections.abc import Sequence

import pandas as pd

from meterbook.database import identifier
from meterbook.dataset.dataset import Dataset
from meterbook.dataset.ledger.ledger import within
from meterbook.model.dimensions import TIME_UNITS
from meterbook.model.periods import Period
from meterbook.model.scope import Scope

TIME_LABELS = {"day": "%Y-%m-%d", "week": "%G-W%V", "month": "%Y-%m"}


def sums(data: Dataset, by: Sequence[str]) -> pd.DataFrame:
    """A column for each of `by`, then `previous`, `compared` and `current`. A sum of no rows is NaN."""
    assert data.costs
    times = {unit: _time_label(unit, data.scope, data.trust.like_for_like) for unit in by if unit in TIME_UNITS}
    rows = data.costs.movement([name for name in by if name not in times], data.scope, times)
    levels = ", ".join(map(identifier, by))
    # A sum that is not selected is not worked out.
    taken = {
        "previous": "previous",
        "compared": "current" if data.trust.is_compared_whole else "compared",
        "current": "current",
    }
    amounts = ", ".join(f"round(sums.{own}, 6) AS {name}" for name, own in taken.items())
    order = ", ".join([*map(identifier, times), "coalesce(current, 0) DESC", "previous DESC", levels])
    return data.db.frame(f"FROM (SELECT {levels}, {amounts} FROM ({rows}) sums) ORDER BY {order}").set_axis(
        [*by, "previous", "compared", "current"], axis="columns"
    )


def _time_label(unit: str, scope: Scope, is_day_by_day: bool) -> str:
    """SQL for a row's day, week or month. An earlier day goes with its counterpart in the period, if there is one."""
    period, against = scope.period, scope.against
    shift = f"INTERVAL ({(period.first_day - against.first_day).days}) DAY"
    if unit == "month" and not is_day_by_day and period.first_day.day == against.first_day.day:
        shift = f"to_months(date_diff('month', DATE '{against.first_day}', DATE '{period.first_day}')::INT)"
    counterpart = f"CASE WHEN day + {shift} <= DATE '{period.last_day}' THEN day + {shift} END"
    return f"strftime(CASE WHEN {within(period)} THEN day ELSE {counterpart} END, '{TIME_LABELS[unit]}')"


def series(data: Dataset, dimension: str, span: Period, unit: str, most: int) -> pd.DataFrame:
    """Cost by `day`, which opens a unit of time, and by `name` for the costliest groups. The others have no name."""
    assert data.costs
    opening = {"opening": f"date_trunc('{unit}', day)::DATE"}
    rows = data.costs.sums([dimension], {"cost": ("effective", within(span))}, opening)
    return data.db.frame(f"""
        WITH sums AS MATERIALIZED (SELECT {identifier(dimension)} AS name, opening, cost FROM ({rows})),
        costliest AS (SELECT name, row_number() OVER (ORDER BY sum(cost) DESC, name) AS place FROM sums
                    WHERE name IS NOT NULL GROUP BY name QUALIFY place <= {most})
        SELECT opening AS day, costliest.name, round(sum(cost), 2) AS cost
        FROM sums LEFT JOIN costliest USING (name) GROUP BY opening, costliest.name, place ORDER BY place, opening""")
