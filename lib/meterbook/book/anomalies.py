"""Incidents, from the ledger."""

from functools import cached_property

from meterbook.analysis.detector import detect
from meterbook.analysis.incidents import Incident, by_money, counts_by_month, incidents_of
from meterbook.analysis.series import Series, cost_series
from meterbook.book.data import Data
from meterbook.book.spend import NO_BILL
from meterbook.engine.database import literal
from meterbook.model.periods import Month
from meterbook.views import attribution, incidents
from meterbook.views.blocks import Section, absent

COUNTED_MONTHS = 12
LEAST_DAYS = 8
# Fees, taxes and credits land on one day or change with the month, which is no incident.
USAGE = "category = 'usage' AND NOT is_spread"


class Anomalies:
    def __init__(self, data: Data) -> None:
        self.data, self.scope = data, data.scope

    @cached_property
    def _name(self) -> str:
        """SQL for a series' name. Cost that has no group is watched service by service."""
        assert self.data.ledger
        by = self.data.ledger.by
        unassigned = literal(attribution.unassigned(self.data.parameters.by or by))
        return f"coalesce(pool || ' (shared)', {by}, concat_ws(' ', service, {unassigned}))"

    @cached_property
    def costs(self) -> Series | None:
        ledger = self.data.ledger
        if not ledger or ledger.span[0] > self.scope.as_of:
            return None
        first, last = ledger.span[0], self.scope.as_of
        # A team's share of a pool moves with the other teams, so a pool is watched whole or not at all.
        rows = USAGE + " AND pool IS NULL" * bool(self.data.team)
        daily = ledger.daily([f"{self._name} AS name", "feed"], first, last, rows)
        return cost_series(daily, ledger.coverage, first, last) if daily.day.nunique() >= LEAST_DAYS else None

    @cached_property
    def history(self) -> list[Incident]:
        if not self.costs:
            return []
        owners = self.data.db.rows(f"""
            SELECT name, arg_max_null(team, (month, cost)) FROM (
                SELECT {self._name} AS name, team, last_day(day) AS month, sum(effective) AS cost
                FROM ledger WHERE day <= '{self.scope.as_of}' GROUP BY ALL) GROUP BY name""")
        return incidents_of(self.costs, detect(self.costs.values, self.costs.first_day), dict(owners))

    @cached_property
    def listed(self) -> list[Incident]:
        return by_money([i for i in self.history if i.is_listed(self.scope.since)], self.scope.since)

    def section(self, spend: float | None) -> Section:
        if spend is None:
            return absent(NO_BILL)
        if not self.costs:
            text = f"Too little history to judge. Add at least {LEAST_DAYS} days of daily costs."
            return Section(absent(text).blocks, tables={"incidents": incidents.table([])})
        months = [self.scope.month - back for back in reversed(range(COUNTED_MONTHS))]
        counts = counts_by_month(self.history, [m for m in months if m >= Month.of(self.costs.first_day)])
        return incidents.section(self.listed, counts, self.scope, spend)
