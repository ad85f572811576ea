"""Choosing what a report is about: its period and its team."""

import json
import os
from dataclasses import dataclass
from datetime import date
from difflib import get_close_matches
from pathlib import Path
from typing import Literal

from meterbook.database import Database
from meterbook.dataset.activity import days_of
from meterbook.dataset.ledger.ledger import Ledger
from meterbook.dataset.names import Names
from meterbook.dataset.queries.kinds import learn_labelled_teams
from meterbook.dataset.usage.pricing import Priced
from meterbook.inputs.exports import Inputs
from meterbook.model import handover
from meterbook.model.errors import InputError, quoted
from meterbook.model.parameters import Parameters
from meterbook.model.periods import Month, Period, default_month
from meterbook.model.scope import Scope
from meterbook.model.teams import name_key

# Whether the default month is the last with any data, or with runs, rather than the last complete one.
Latest = bool | Literal["runs"]


@dataclass(frozen=True)
class Extent:
    """The time that the inputs cover. `first` and `last` are the days of the bill, else of the runs, else of the rest.

    `last_of_all`, `days` and `months` count any input. A month with only an invoice has no days.
    """

    first: date
    last: date
    last_of_all: date
    days: frozenset[date]
    months: list[Month]
    run_months: list[Month]


def extent_of(
    db: Database, inputs: Inputs, ledger: Ledger | None, priced: Priced, run_days: list[date], latest: Latest
) -> Extent:
    others = days_of(db, inputs, "slot_usage", "queries") + [usage.day for usage in priced.unpriced]
    if latest:
        others += days_of(db, inputs, "snapshots")
    if not (ledger or run_days or others):
        others = days_of(db, inputs, "tasks", "models", "snapshots", "reads", "alerts")
    if not (leading := ledger.span if ledger and priced.all_bills else run_days or others):
        labels = ", ".join(export.label for export in inputs.exports[:5])
        raise InputError(f"{labels}: nothing to report on. Add a bill, runs or usage.")
    months = {*(ledger.months if ledger else ()), *map(Month.of, run_days + others)}
    last_of_all = max([*leading, *run_days, *others])
    days = frozenset([*((ledger.coverage.known or ledger.span) if ledger else ()), *run_days, *others])
    run_months = sorted({*map(Month.of, run_days)})
    return Extent(min(leading), max(leading), last_of_all, days, sorted(months), run_months)


def choose_month(extent: Extent, parameters: Parameters, latest: Latest) -> Month:
    """The last complete month, or with `latest` the last with any data."""
    if latest:
        last_day = parameters.as_of.date() if parameters.as_of else date.max
        months = extent.run_months if latest == "runs" and extent.run_months else extent.months
        return ([month for month in months if month.first_day <= last_day] or months)[-1]
    month = default_month(extent.first, extent.last)
    return month if month in extent.months else extent.months[-1]


def scope_for(
    period: Period, against: Period, extent: Extent, parameters: Parameters, currency: str, team: str | None
) -> Scope:
    """The scope of a report on the period, which must have data."""
    _refuse_without_data(period, extent)
    if period.first_day <= against.last_day and against.first_day <= period.last_day:
        raise InputError(f"against is {against}, which overlaps {period}. Compare periods that share no day.")
    since = parameters.since or period.first_day
    if since > period.last_day:
        raise InputError(f"since is {since}, which is after {period.title}. Give an earlier day.")
    last = extent.last if extent.last >= period.first_day else extent.last_of_all
    as_of = max(min(last, period.last_day), period.first_day)
    if against.shows_year and against > period:  # A name without a year is taken for the later one.
        period = period.with_year()
    return Scope(period, against, min(since, period.first_day), as_of, currency, parameters.timezone, team)


def _refuse_without_data(period: Period, extent: Extent) -> None:
    months, days = extent.months, extent.days
    if period.is_whole_months:
        if not set(months).isdisjoint(period.months):
            return
        there = ", ".join(map(str, months)) if len(months) <= 6 else f"{months[0]} to {months[-1]}"
    else:
        if not days.isdisjoint(period.days):
            return
        there = f"{min(days)} to {max(days)}"
        if min(days) < period.first_day < max(days):
            before, after = max(d for d in days if d < period.first_day), min(d for d in days if d > period.last_day)
            there = f"{min(days)} to {before}, and {after} to {max(days)}"
    name = "month" if isinstance(period, Month) else "period"
    raise InputError(f"{name} is {period}, but there is no data for it. The inputs have data for {there}.")


def known_team(db: Database, inputs: Inputs, names: Names, period: Period) -> str | None:
    """The team that was asked for, as the tables spell it. One that nothing names is refused."""
    if not (given := names.parameters.team):
        return None
    if not names.team(given) and (queries := inputs.of("queries")):
        learn_labelled_teams(db, queries, names)
    if team := names.team(given):
        return team
    if folder := os.environ.get(handover.FOLDER_VARIABLE):
        mailed = Path(folder) / handover.MAILED_MONTHS
        if mailed.exists() and str(period) in json.loads(mailed.read_text()):
            return given
    # Whoever asked may be one team, so the others are not listed.
    close = get_close_matches(name_key(given), {name_key(team) for team in names.teams}, n=1, cutoff=0.75)
    hint = f"Did you mean {names.team(close[0])}?" if close else "Check its spelling, or add it to spellings."
    raise InputError(f"team is {quoted(given)}, but no input or parameter names that team. {hint}")
