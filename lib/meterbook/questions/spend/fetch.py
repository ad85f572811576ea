"""What was spent, from the ledger."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import cached_property

import pandas as pd

from meterbook.analysis.attribution import Attribution, attribute
from meterbook.database import literal
from meterbook.dataset.dataset import Dataset
from meterbook.dataset.watching import present_teams
from meterbook.display import trust
from meterbook.display.blocks import Section, Stat, absent
from meterbook.questions.spend import show as attribution

NO_BILL = "No costs for this month. Add a cloud bill, or a table with date, pipeline and cost."


@dataclass(frozen=True)
class Spend:
    """`daily` has day, name and cost for the chart, where name is the largest cause or None."""

    attribution: Attribution | None
    billed: Decimal | None
    daily: pd.DataFrame | None = None
    owned_share: float | None = None
    invoice_differs_by: str = ""
    outlook: Sequence[Stat] = ()


class Spending:
    def __init__(self, data: Dataset) -> None:
        self.data, self.ledger, self.month = data, data.ledger, data.scope.period

    @cached_property
    def billed(self) -> Decimal | None:
        return self.ledger.billed(self.month) if self.ledger and not self.data.is_estimate else None

    @cached_property
    def effective(self) -> Decimal | None:
        return self.ledger.effective(self.month) if self.ledger else None

    @cached_property
    def owned_share(self) -> float | None:
        """The company's. Of a team's own spend it would always be the whole."""
        if not self.ledger or self.data.team:
            return None
        return self.ledger.owned_shares(self.month, self.month).get(str(self.month))

    @cached_property
    def attribution(self) -> Attribution | None:
        return self.grouped(self.data.parameters.by or self.ledger.by) if self.ledger else None

    def grouped(self, by: str) -> Attribution | None:
        if not self.ledger or self.effective is None:
            return None
        column = by.partition(":")[0]
        columns = [f"{column} AS name", "team", f"CASE WHEN {column} IS NULL THEN service END AS service"]
        movement = self.ledger.movement(columns, self.data.scope)
        if movement.empty:
            return None
        # Usage that lost its price would read as a saving.
        is_priced = not any(
            usage.day in self.month or usage.day in self.month - 1 for usage in self.data.priced.unpriced
        )
        comparable = is_priced and any(self.ledger.coverage.comparable(self.month, self.month - 1).values())
        previous = None if self.data.trust.like_for_like else self.ledger.effective(self.month - 1)
        teams = self.data.db.rows(present_teams("pipeline", "ledger", self.month)) if by == "pipeline" else []
        result = attribute(movement, by, self.effective, previous, comparable, present_teams=dict(teams))
        # A team sees only its part of a line, so its report cannot say who owns the whole.
        return replace(result, shows_owners=False) if self.data.team else result

    def section(self) -> Section:
        if not self.attribution:
            return absent(" ".join(trust.alerts(self.data.trust)) or NO_BILL)
        section = attribution.section(
            self.attribution, self.data.scope, self.data.trust.like_for_like, self.owned_share
        )
        return attribution.with_unpriced(section, self.data.unpriced, self.data.scope)

    def overview(self) -> Spend:
        if not self.ledger or not self.attribution:
            return Spend(None, self.billed)
        cause = next((line.name for line in self.attribution.causes[:1]), None)
        name = f"CASE WHEN {self.ledger.by} = {literal(cause)} THEN {self.ledger.by} END AS name"
        first = (self.month - 2).first_day
        return Spend(
            self.attribution, self.billed, self.ledger.daily([name], first, self.data.scope.as_of), self.owned_share
        )
