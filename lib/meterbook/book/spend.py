"""What was spent, from the ledger."""

from decimal import Decimal
from functools import cached_property

from meterbook.analysis.attribution import Attribution, attribute
from meterbook.book.data import Data
from meterbook.engine.database import literal
from meterbook.views import attribution
from meterbook.views.blocks import Section, absent
from meterbook.views.opening import Spend

NO_BILL = "No costs for this month. Add a FOCUS or AWS export, or a table with date, pipeline and cost."


class Spending:
    def __init__(self, data: Data) -> None:
        self.data, self.ledger, self.month = data, data.ledger, data.scope.month

    @cached_property
    def billed(self) -> Decimal | None:
        return self.ledger.billed(self.month) if self.ledger and not self.data.is_estimate else None

    @cached_property
    def effective(self) -> Decimal | None:
        return self.ledger.effective(self.month) if self.ledger else None

    @cached_property
    def attribution(self) -> Attribution | None:
        if not self.ledger or self.effective is None:
            return None
        by = self.ledger.by
        columns = [f"{by} AS name", "team", "coalesce(team, pipeline) IS NOT NULL AS is_owned"]
        movement = self.ledger.movement([*columns, f"CASE WHEN {by} IS NULL THEN service END AS service"], self.month)
        if movement.empty:
            return None
        comparable = any(self.ledger.coverage.comparable(self.month).values())
        previous = None if self.data.trust.like_for_like else self.ledger.effective(self.month - 1)
        return attribute(movement, self.data.parameters.by or by, self.effective, previous, comparable)

    def section(self) -> Section:
        if not self.attribution:
            return absent(NO_BILL)
        return attribution.section(self.attribution, self.data.scope, self.data.trust.like_for_like)

    def overview(self) -> Spend:
        if not self.ledger or not self.attribution:
            return Spend(None, self.billed)
        cause = next((line.name for line in self.attribution.causes[:1]), None)
        name = f"CASE WHEN {self.ledger.by} = {literal(cause)} THEN {self.ledger.by} END AS name"
        first = (self.month - 2).first_day
        return Spend(self.attribution, self.billed, self.ledger.daily([name], first, self.data.scope.as_of))
