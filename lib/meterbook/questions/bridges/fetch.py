"""Bridges, outlook and commitments, from the ledger."""

from decimal import Decimal
from functools import cached_property

import pandas as pd

from meterbook.analysis.outlook import SpendOutlook, spend_outlook
from meterbook.dataset.ledger.ledger import Ledger, within
from meterbook.display.blocks import Section, absent
from meterbook.model.findings import Finding
from meterbook.model.money import ZERO, apportion, cents
from meterbook.questions.bridges import show as bridges
from meterbook.questions.bridges.compute import Bridge, change_bridge, invoice_bridge
from meterbook.questions.commitments.compute import Commitments, commitments
from meterbook.questions.outlook import show as outlook
from meterbook.questions.spend.fetch import Spending
from meterbook.questions.unit_costs import show as efficiency


class Explanation:
    def __init__(self, spending: Spending) -> None:
        self.spending, self.data, self.scope, self.month = spending, spending.data, spending.data.scope, spending.month

    @property
    def ledger(self) -> Ledger:
        assert self.data.ledger
        return self.data.ledger

    def change_section(self) -> Section:
        total = self.spending.attribution.total if self.spending.attribution else None
        if total is None or total.previous is None or total.compared is None:
            return absent(f"Nothing to compare. Add the bills of {(self.month - 1).title} and {self.month.title}.")
        like_for_like = self.data.trust.like_for_like
        columns = ["provider", "service", "sku", "unit", "pipeline", "category = 'usage' AND NOT is_spread AS is_usage"]
        items = self.ledger.movement(columns, self.scope)
        by_day = self.data.trust.is_daily and not like_for_like
        day_ratio = Decimal(self.month.length) / (self.month - 1).length if by_day else Decimal(1)
        bridge = change_bridge(items, day_ratio, total.previous, total.compared)
        return bridges.change_section(bridge, self.scope, like_for_like)

    @cached_property
    def _invoice_lines(self) -> pd.DataFrame:
        used, invoiced = within(self.month), within(self.month, "invoice_month")
        return self.data.db.exact_frame(f"""
            SELECT coalesce(provider, 'Other') AS provider, category, {used} AS is_used, {invoiced} AS is_invoiced,
                sum(billed) AS billed, sum(effective) AS effective
            FROM ledger WHERE is_used OR is_invoiced GROUP BY ALL ORDER BY ALL""").astype(
            {"is_used": bool, "is_invoiced": bool}
        )

    @cached_property
    def invoice(self) -> Bridge | None:
        effective, billed = self.spending.effective, self.spending.billed
        return None if effective is None or billed is None else invoice_bridge(self._invoice_lines, effective, billed)

    def invoice_section(self) -> Section:
        if self.invoice is None:
            return absent(
                f"No invoice to compare. Add a bill with both the usage and the invoice of {self.month.title}."
            )
        lines = self._invoice_lines
        used, invoiced = lines[lines.is_used], lines[lines.is_invoiced]
        providers = pd.DataFrame({"provider": lines.provider.unique()})
        for rows, amount, total in ((used, "effective", self.invoice.start), (invoiced, "billed", self.invoice.end)):
            providers[amount] = apportion(
                [sum(rows[amount][rows.provider == p], ZERO) for p in providers.provider], total
            )
        included = {
            name: cents(sum(invoiced.billed[invoiced.category == category], ZERO))
            for name, category in (("tax", "tax"), ("credits", "credit"))
        }
        return bridges.invoice_section(
            self.invoice, providers.sort_values("billed", ascending=False), included, self.scope
        )

    def outlook_of(self, rows: str = "true") -> SpendOutlook | None:
        if self.spending.effective is None or not self.data.trust.is_daily or self.data.unpriced:
            return None
        days = pd.date_range(min(self.ledger.span[0], self.month.first_day), self.month.last_day)
        daily = self.ledger.daily(["1"], days[0].date(), self.month.last_day, rows)
        return spend_outlook(
            daily.set_index("day").cost.reindex(days, fill_value=0), self._known_days[days], self.month
        )

    @cached_property
    def _known_days(self) -> pd.Series:
        """Days that every bill covers, from the day on which each begins."""
        days = pd.date_range(min(self.ledger.span[0], self.month.first_day), self.month.last_day)
        coverage = self.ledger.coverage
        feeds = [
            (min(known), known)
            for feed in coverage.feeds_due(self.month, self.month - 1)
            if (known := coverage.days[feed])
        ]
        return pd.Series(
            [{day in known for first, known in feeds if first <= day} == {True} for day in days.date], days
        )

    @cached_property
    def outlook(self) -> SpendOutlook | None:
        return self.outlook_of()

    def outlook_section(self) -> Section:
        if not self.outlook:
            return absent("Too little history for a forecast. Add at least a week of fully priced daily costs.")
        return outlook.section(self.outlook, self.scope)

    @cached_property
    def commitments(self) -> Commitments | None:
        if self.spending.effective is None:
            return None
        lines = f"""SELECT service, sku, unit, category = 'usage' AND charge IS NULL AS is_usage, commitment,
            sum(effective) AS effective FROM ledger WHERE {within(self.month)}"""
        return commitments(self.data.db.exact_frame(f"{lines} GROUP BY ALL"))

    def commitment_findings(self) -> list[Finding]:
        return efficiency.commitment_findings(self.commitments, self.scope, self.spending.effective or ZERO)

    def commitment_section(self) -> Section:
        if not self.commitments and self.scope.team:
            return absent(f"No commitment covered usage of {self.scope.team} this month.")
        if not self.commitments:
            return absent("No commitments on this month's bill. FOCUS, AWS and Azure's amortized export show them.")
        return efficiency.commitment_section(self.commitments, self.commitment_findings(), self.scope)
