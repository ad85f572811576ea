"""A report's inputs as canonical tables, with the month and team that it is about."""

import os
from collections.abc import Iterable
from datetime import date
from functools import cached_property

import pandas as pd

from meterbook.analysis.nights import to_local
from meterbook.book.trust import trust_in
from meterbook.engine import activity, pricing
from meterbook.engine.charges import Charges
from meterbook.engine.currencies import run_cost
from meterbook.engine.database import Database, literal
from meterbook.engine.inputs import Inputs, scan_inputs
from meterbook.engine.ledger import Ledger
from meterbook.engine.names import Names
from meterbook.engine.run_costs import own_runs
from meterbook.engine.scan import union
from meterbook.model import handover
from meterbook.model.errors import InputError, quoted, suggest
from meterbook.model.parameters import LATEST, Parameters
from meterbook.model.periods import Month, default_month
from meterbook.views import words
from meterbook.views.blocks import Scope
from meterbook.views.trust import Trust


class Data:
    def __init__(self, parameters: Parameters, inputs: Inputs | None = None, latest: bool = False) -> None:
        """With `latest`, the default month is the last with any data, complete or not."""
        if parameters.month == LATEST:
            parameters, latest = parameters.model_copy(update={"month": None}), True
        self.parameters = parameters
        self.db = Database()
        keep_lines = os.environ.get(handover.LINES_VARIABLE) == "1"
        self.inputs = (inputs or scan_inputs(self.db, parameters, keep_lines=keep_lines)).checked()
        self.names = Names(self.db, parameters)
        self.has_runs = bool(self.inputs.of("runs"))
        if self.has_runs:
            activity.load_runs(self.db, self.inputs.of("runs"), self.names)
        if tasks := self.inputs.of("tasks"):
            activity.load_tasks(self.db, tasks, self.names)
        if units := self.inputs.of("units"):
            activity.load_units(self.db, units, self.names)
        self.priced = pricing.price_usage(self.db, self.inputs, parameters)
        bills = self.inputs.of("charges") + self.priced.bills
        self.is_estimate = not bills
        if self.has_runs and not bills:
            bills = pricing.runs_as_bill(self.db, self.inputs.of("runs")[0], parameters)
        self.ledger = Ledger(Charges(self.db, bills, self.inputs, parameters), self.names) if bills else None
        self.currency = self.ledger.currency if self.ledger else parameters.currency
        if self.has_runs:
            price, _ = parameters.price("node_hour", self.currency)
            cost = run_cost(self.currency, parameters)
            own_runs(self.db, parameters, price, cost, billed=not self.is_estimate)
        self.team = self.names.spelt("team", parameters.team)
        # Teams in query labels are known only once the texts have been read.
        if self.inputs.of("charges") or not self.inputs.of("queries"):
            self.check_team()
        self.scope = self._scope(latest)
        self.unpriced = [usage for usage in self.priced.unpriced if usage.day in self.scope.month]

    def check_team(self, others: Iterable[str] = ()) -> None:
        if not (team := self.team):
            return
        teams = {*(self.ledger.teams if self.ledger else []), *others}
        teams |= set(self.parameters.queries.owners.values())
        teams |= set(self.db.values("SELECT DISTINCT team FROM company_runs") if self.has_runs else []) - {None}
        for table in ("snapshots", "alerts"):
            if exports := self.inputs.of(table):
                teams |= set(self.db.values(f"SELECT DISTINCT team FROM {union(exports)} WHERE team IS NOT NULL"))
        if team.lower() not in map(str.lower, teams):
            raise InputError(f"team is {quoted(team)}, but no cost or run is theirs. {suggest(team, teams)}")

    @cached_property
    def _run_days(self) -> list[date]:
        if self.has_runs:
            ended = self.db.frame("SELECT coalesce(finished_at, happened_at) AS at FROM company_runs")["at"]
            return sorted(set(to_local(ended.to_numpy(), self.parameters.timezone).astype("datetime64[D]").tolist()))
        return []

    def _days_of(self, *tables: str) -> list[date]:
        exports = [export for table in tables for export in self.inputs.of(table)]
        return [day for export in exports for day in activity.days_of(self.db, export)]

    def _scope(self, takes_latest: bool) -> Scope:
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
        return Scope(month, since, as_of, words.Money(self.currency), parameters.timezone, self.team)

    @property
    def files_read(self) -> list[dict[str, object]]:
        """File names may be other teams', so a team's report has none."""
        return [] if self.team else [file.facts for file in self.inputs.files + self.inputs.histories]

    @cached_property
    def runs_as_of(self) -> date:
        """Runs are exported on their own, and may stop before the bill does."""
        return min(self._run_days[-1], self.scope.month.last_day)

    @cached_property
    def runs(self) -> pd.DataFrame:
        """The team's runs in time order, up to those that can serve the month's last deadline."""
        if not self.has_runs:
            return pd.DataFrame()
        # A pipeline that was handed over is its new team's, or the old one would be told that it has stopped.
        latest_team = "arg_max(team, happened_at) OVER (PARTITION BY pipeline)"
        return self.db.frame(f"""FROM company_runs WHERE happened_at < DATE '{self.scope.month.last_day}' + 2
            {f"QUALIFY team = {literal(self.team)} AND {latest_team} = team" if self.team else ""}
            ORDER BY happened_at, pipeline""")

    @cached_property
    def trust(self) -> Trust:
        return trust_in(self)

    @cached_property
    def run_cost_basis(self) -> str:
        price, is_list = self.parameters.price("node_hour", self.currency)
        whose = "a list price" if is_list else "your price"
        bases = {
            "recorded": "the cost that they record",
            "bill": "their share of the pipeline's bill",
            "estimate": f"{whose} of {self.scope.money.price(price)} a node-hour",
        }
        used = [text for basis, text in bases.items() if (self.runs.cost_basis == basis).any()]
        unpriced = " Runs with neither cost nor node-hours are left out." * bool(self.runs.cost.isna().any())
        return (
            f"Runs are priced at {', else '.join(used)}.{unpriced}" if used else "Set prices.node_hour to price runs."
        )
