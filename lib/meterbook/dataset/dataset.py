"""A report's inputs as canonical tables, with the month and team that it is about."""

import json
import os
from collections.abc import Callable
from datetime import date, datetime
from difflib import get_close_matches
from functools import cached_property, wraps
from pathlib import Path
from typing import TypeVar, cast

import pandas as pd

from meterbook.analysis.nights import to_local
from meterbook.database import Database, Table
from meterbook.dataset import activity, narrowing
from meterbook.dataset.inputs import scan_inputs
from meterbook.dataset.ledger.charges import Charges
from meterbook.dataset.ledger.currencies import run_cost
from meterbook.dataset.ledger.ledger import Ledger
from meterbook.dataset.names import Names
from meterbook.dataset.pipeline_owners import find_pipeline_owners
from meterbook.dataset.run_costs import RunPricing, priced_runs
from meterbook.dataset.trust import Trust, judge_trust
from meterbook.dataset.usage import pricing
from meterbook.inputs.exports import Inputs
from meterbook.model import handover
from meterbook.model.errors import InputError, quoted
from meterbook.model.loading import confined, refuse_blank_team
from meterbook.model.parameters import LATEST, Parameters
from meterbook.model.periods import Month, default_month
from meterbook.model.scope import Scope
from meterbook.model.team_parameters import narrowed
from meterbook.model.teams import name_key

Result = TypeVar("Result")


class Dataset:
    """In a team's report, `parameters`, `runs`, the `ledger` view and the `own_` tables are that team's alone."""

    def __init__(self, parameters: Parameters, inputs: Inputs | None = None, latest: bool = False) -> None:
        """With `latest`, the default month is the last with any data, complete or not."""
        parameters = confined(parameters)
        refuse_blank_team(parameters.team)
        if parameters.month == LATEST:
            parameters, latest = parameters.model_copy(update={"month": None}), True
        self.db = Database()
        keep_lines = os.environ.get(handover.LINES_VARIABLE) == "1"
        self.inputs = (inputs or scan_inputs(self.db, parameters, keep_lines=keep_lines)).checked()
        self.names = Names(self.db, parameters)
        self.parameters = parameters = self.names.parameters
        self.has_runs = bool(self.inputs.of("runs"))
        if self.has_runs:
            activity.load_runs(self.db, self.inputs.of("runs"), self.names)
        if tasks := self.inputs.of("tasks"):
            activity.load_tasks(self.db, tasks, self.names)
        if units := self.inputs.of("units"):
            activity.load_units(self.db, units, self.names)
        self.priced = pricing.price_usage(self.db, self.inputs, parameters)
        bills = self.priced.all_bills
        self.is_estimate = not bills
        if self.has_runs and not bills:
            bills = pricing.runs_as_bill(self.db, self.inputs.of("runs")[0], parameters)
        self.ledger = Ledger(Charges(self.db, bills, self.inputs, parameters), self.names) if bills else None
        if self.ledger:
            self.ledger.coverage = self.priced.covering(self.ledger.coverage)
        self.currency = self.ledger.currency if self.ledger else parameters.currency
        narrowing.load_observations(self.db, self.inputs, self.names)
        self.team = self._known_team(parameters.team, latest) if parameters.team else None
        self.scope = self._scope(latest, self.team)
        self.unpriced = [usage for usage in self.priced.unpriced if usage.day in self.scope.period]
        self._narrow()
        self.results: dict[object, object] = {}
        self.pipeline_owners = Table("pipeline_owners")
        self.run_rows = Table("own_runs") if self.has_runs else None
        self.tasks, self.units, self.snapshots, self.alerts, self.models = (
            Table(f"own_{name}") if self.db.has(name) else None
            for name in ("tasks", "units", "snapshots", "alerts", "models")
        )
        self.metering, self.company_snapshots = (
            Table(name) if self.db.has(name) else None for name in ("metering", "snapshots")
        )

    def _known_team(self, given: str, latest: bool) -> str:
        if not self.names.team(given) and (queries := self.inputs.of("queries")):
            from meterbook.dataset.queries.kinds import learn_labelled_teams  # SQLGlot loads only with queries.

            learn_labelled_teams(self.db, queries, self.names)
        if team := self.names.team(given):
            return team
        if folder := os.environ.get(handover.FOLDER_VARIABLE):
            mailed = Path(folder) / handover.MAILED_MONTHS
            if mailed.exists() and str(self._scope(latest, None).period) in json.loads(mailed.read_text()):
                return given
        # Whoever asked may be one team, so the others are not listed.
        close = get_close_matches(name_key(given), {name_key(team) for team in self.names.teams}, n=1, cutoff=0.75)
        hint = f"Did you mean {self.names.team(close[0])}?" if close else "Check its spelling, or add it to spellings."
        raise InputError(f"team is {quoted(given)}, but no input or parameter names that team. {hint}")

    def _narrow(self) -> None:
        db, names, month = self.db, self.names, self.scope.period
        find_pipeline_owners(db, names, month, is_billed=not self.is_estimate)
        if self.has_runs:
            price, _ = self.parameters.price("node_hour", self.currency)
            runs = priced_runs(price, run_cost(self.currency, self.parameters), is_billed=not self.is_estimate)
            narrowing.narrow_runs(db, runs, self.team)
        narrowing.narrow_tables(db, names, self.team, month)
        if self.team:
            own = narrowing.own_subjects(db, self.team)
            self.parameters = narrowed(
                self.parameters, self.team, lambda name: names.aliases.get(name.lower(), name).lower() in own
            )

    @cached_property
    def last_observed(self) -> datetime | None:
        """When the exports of runs and snapshots end. Another team's row shows that they went on after this team's."""
        times = {"runs": "coalesce(finished_at, happened_at)", "snapshots": "observed_at"}
        ends = [
            self.db.values(f"SELECT max({at}) FROM {table}")[0] for table, at in times.items() if self.db.has(table)
        ]
        return max(filter(None, ends), default=None)

    @cached_property
    def _run_days(self) -> list[date]:
        if self.has_runs:
            ended = self.db.frame("SELECT coalesce(finished_at, happened_at) AS at FROM runs")["at"]
            return sorted(set(to_local(ended.to_numpy(), self.parameters.timezone).astype("datetime64[D]").tolist()))
        return []

    def _days_of(self, *tables: str) -> list[date]:
        exports = [export for table in tables for export in self.inputs.of(table)]
        return [day for export in exports for day in activity.days_of(self.db, export)]

    def _scope(self, takes_latest: bool, team: str | None) -> Scope:
        parameters = self.parameters
        days = self._run_days
        others = self._days_of("slot_usage", "queries") + [usage.day for usage in self.priced.unpriced]
        if takes_latest:
            others += self._days_of("snapshots")
        if not (self.ledger or days or others):
            others = self._days_of("tasks", "models", "snapshots", "reads", "alerts")
        if self.ledger and not self.is_estimate:
            first, last = self.ledger.span
        elif not days and not others:
            names = ", ".join(export.label for export in self.inputs.exports[:5])
            raise InputError(f"{names}: nothing to report on. Add a bill, runs or usage.")
        else:
            first, last = min(days or others), max(days or others)
        month = Month.parse(parameters.month) if parameters.month else default_month(first, last)
        months = sorted({*(self.ledger.months if self.ledger else ()), *map(Month.of, days + others)})
        if (takes_latest or month not in months) and not parameters.month:
            month = months[-1]
            if takes_latest and parameters.as_of:
                month = max((m for m in months if m <= Month.of(parameters.as_of)), default=month)
        if month not in months:
            listed = ", ".join(map(str, months)) if len(months) <= 6 else f"{months[0]} to {months[-1]}"
            raise InputError(f"month is {month}, but there is no data for it. The inputs have data for {listed}.")
        since = parameters.since or month.first_day
        if since > month.last_day:
            raise InputError(f"since is {since}, which is after {month.title}. Give an earlier day.")
        latest = last if last >= month.first_day else max([last, *days, *others])
        as_of = max(min(latest, month.last_day), month.first_day)
        since = min(since, month.first_day)
        return Scope(month, month.previous, since, as_of, self.currency, parameters.timezone, team)

    @property
    def files_read(self) -> list[dict[str, object]]:
        """File names may be other teams', so a team's report has none."""
        return [] if self.team else [file.facts for file in self.inputs.files + self.inputs.histories]

    @cached_property
    def runs_as_of(self) -> date:
        """Runs are exported on their own, and may stop before the bill does."""
        return min(self._run_days[-1], self.scope.period.last_day)

    @cached_property
    def runs(self) -> pd.DataFrame:
        """The team's runs in time order, up to those that can serve the month's last deadline."""
        if not self.has_runs:
            return pd.DataFrame()
        last_day = self.scope.period.last_day
        return self.db.frame(f"FROM own_runs WHERE happened_at < DATE '{last_day}' + 2 ORDER BY happened_at, pipeline")

    @cached_property
    def trust(self) -> Trust:
        used = set(self.runs.cost_basis.fillna("none")) if self.has_runs else set()
        bases = [basis for basis in ("recorded", "bill", "estimate") if basis in used]
        runs = RunPricing(bases, "none" in used, *self.parameters.price("node_hour", self.currency))
        return judge_trust(self.inputs, self.parameters, self.scope, self.ledger, self.priced, runs)


def once(work: Callable[[Dataset], Result]) -> Callable[[Dataset], Result]:
    """Work a result out once for each dataset, however many answers need it."""

    @wraps(work)
    def remembered(data: Dataset) -> Result:
        if work not in data.results:
            data.results[work] = work(data)
        return cast(Result, data.results[work])

    return remembered
