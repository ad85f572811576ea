"""The bill as one table of owned, daily amounts, and the sums that reports ask of it."""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any

from meterbook.engine.currencies import report_currency
from meterbook.engine.database import Database, literal
from meterbook.engine.feeds import find_coverage, name_feeds
from meterbook.engine.overlaps import refuse_overlaps
from meterbook.engine.scan import Export
from meterbook.engine.tags import Tags
from meterbook.model.errors import InputError, quoted, suggest
from meterbook.model.money import SQL_DECIMAL, apportion, cents
from meterbook.model.parameters import Parameters
from meterbook.model.periods import Month

AMOUNTS = ("billed", "effective")


def portion(amount: str, start: str, end: str) -> str:
    """SQL for the part of an amount between two cumulative shares. The parts from 0 to 1 sum exactly."""

    def up_to(share: str) -> str:
        return f"CASE WHEN {share} >= 1 THEN {amount} ELSE ({amount}::DOUBLE * {share})::{SQL_DECIMAL} END"

    return f"({up_to(f'({end})')} - {up_to(f'({start})')})"


def within(month: Month, column: str = "day") -> str:
    return f"{column} BETWEEN '{month.first_day}' AND '{month.last_day}'"


def stated_team(parameters: Parameters) -> str:
    """SQL for the team that the parameters give to a row's `pipeline`."""
    owners = [f"WHEN {literal(n)} THEN {literal(p.team)}" for n, p in parameters.pipelines.items() if p.team]
    return f"CASE pipeline {' '.join(owners)} END" if owners else "NULL"


class Ledger:
    """Builds the `ledger` view: one row for each day and kind of charge, for the report's team."""

    def __init__(self, db: Database, bills: Sequence[Export], parameters: Parameters) -> None:
        self.db, self.parameters = db, parameters
        refuse_overlaps(db, bills)
        self.currency = report_currency(self._currencies(bills), parameters)
        feeds = name_feeds(db, bills)
        parts = [f"SELECT *, {literal(feed)} AS feed FROM {b.sql}" for b, feed in zip(bills, feeds, strict=True)]
        db.run(f"CREATE VIEW charges AS {' UNION ALL '.join(parts)}")
        self.coverage = find_coverage(db)
        self.tags = Tags(db, "charges")
        self._build()

    def _currencies(self, bills: Sequence[Export]) -> dict[str, str]:
        currency = f"coalesce(upper(currency), '{self.parameters.currency}')"
        for condition in ("billed <> 0 OR effective <> 0", "true"):
            found = {
                code: bill.label
                for bill in reversed(bills)
                for code in self.db.values(f"SELECT DISTINCT {currency} FROM {bill.sql} WHERE {condition}")
            }
            if found:
                return found
        return {}

    def _build(self) -> None:
        by = self.parameters.by or ""
        if by.startswith("tag:") and not self.tags.spellings(by[4:]):
            raise InputError(f"by is {quoted(by)}, but the bill has no such tag. {suggest(by[4:], self.tags.keys)}")
        tagged = f"""SELECT *, {self.tags.value("pipeline")} AS pipeline, {self.tags.value("team")} AS team,
            {self.tags.value(by[4:]) if by.startswith("tag:") else "NULL::VARCHAR"} AS tag FROM charges"""
        owned = f"""
            SELECT day, last_day, invoice_month, feed, provider, service, sku, unit, pipeline, tag,
                coalesce(account_name || ' (' || account || ')', account, account_name) AS account,
                coalesce(lower(category), 'usage') AS category, lower(commitment) AS commitment,
                coalesce({stated_team(self.parameters)}, team) AS team,
                sum(billed) AS billed, sum(effective) AS effective, sum(quantity) AS quantity
            FROM ({tagged}) GROUP BY ALL"""
        spread = ", ".join(f"{portion(a, 'nth / days', '(nth + 1) / days')} AS {a}" for a in AMOUNTS)
        self.db.run(f"""CREATE TABLE company_ledger AS
            SELECT * EXCLUDE (last_day, nth, days) REPLACE (day + nth::INT AS day, {spread},
                   quantity / days AS quantity), days > 1 AS is_spread
            FROM (SELECT *, last_day - day + 1 AS days, unnest(range(last_day - day + 1)) AS nth FROM ({owned}))""")
        self.db.run(f"CREATE VIEW ledger AS FROM company_ledger WHERE {self.own_rows}")

    @property
    def own_rows(self) -> str:
        return f"team = {literal(self.parameters.team)}" if self.parameters.team else "true"

    @cached_property
    def teams(self) -> list[str]:
        return self.db.values("SELECT DISTINCT team FROM company_ledger WHERE team IS NOT NULL")

    @cached_property
    def by(self) -> str:
        """The column that reports group by."""
        if self.parameters.by:
            return self.parameters.by.partition(":")[0]
        return "pipeline" if self.db.rows("FROM ledger WHERE pipeline IS NOT NULL LIMIT 1") else "service"

    @cached_property
    def span(self) -> tuple[date, date]:
        known = self.coverage.known
        return (min(known), max(known)) if known else self.db.rows("SELECT min(day), max(day) FROM charges")[0]

    @cached_property
    def months(self) -> list[Month]:
        """Months with usage or an invoice."""
        days = self.db.values("SELECT DISTINCT unnest([last_day(day), invoice_month]) FROM company_ledger")
        return sorted({Month.of(day) for day in days})

    def effective(self, month: Month) -> Decimal | None:
        return self._total("effective", within(month))

    def billed(self, month: Month) -> Decimal | None:
        return self._total("billed", within(month, "invoice_month"))

    def _total(self, amount: str, rows: str) -> Decimal | None:
        """A team's total is its line of the company's, so that team reports add up to the cent."""
        teams = self.db.rows(f"SELECT team, sum({amount}) FROM company_ledger WHERE {rows} GROUP BY 1 ORDER BY 1")
        if not teams:
            return None
        rounded = zip((team for team, _ in teams), apportion([total for _, total in teams]), strict=True)
        return cents(sum(total for team, total in rounded if self.parameters.team in (None, team)))

    def comparable_rows(self, month: Month) -> str:
        """SQL that is true on the days which this month and the one before both have."""
        days = self.coverage.comparable(month)
        feeds = [f"WHEN feed = {literal(feed)} THEN day(day) IN {[0, *d]}" for feed, d in days.items()]
        return f"CASE {' '.join(feeds)} ELSE true END" if feeds else "false"

    def movement(self, columns: Sequence[str], month: Month) -> Any:
        """Effective cost by the columns: `current`, and `previous` and `compared` on comparable days."""
        like, now, before = self.comparable_rows(month), within(month), within(month - 1)
        return self.db.exact_frame(f"""
            SELECT {", ".join(columns)},
                coalesce(sum(effective) FILTER ({before} AND {like}), 0) AS previous,
                coalesce(sum(effective) FILTER ({now} AND {like}), 0) AS compared,
                coalesce(sum(effective) FILTER ({now}), 0) AS current
            FROM ledger WHERE {now} OR ({before} AND {like}) GROUP BY ALL ORDER BY ALL""")

    def daily(self, columns: Sequence[str], first: date, last: date, rows: str = "true") -> Any:
        """Effective cost by day and the columns, as floats."""
        return self.db.frame(f"""
            SELECT day, {", ".join(columns)}, sum(effective)::DOUBLE AS cost FROM ledger
            WHERE day BETWEEN '{first}' AND '{last}' AND {rows} GROUP BY ALL ORDER BY day""")
