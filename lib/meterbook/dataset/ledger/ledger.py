"""The bill as one table of owned, daily amounts, and the sums that reports ask of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any

from meterbook.database import Database, Table, literal
from meterbook.dataset.ledger.charges import Charges
from meterbook.dataset.ledger.detail import Detail
from meterbook.dataset.ledger.following import charge_kind
from meterbook.dataset.ledger.ownership import Ownership
from meterbook.dataset.ledger.tags import TagKey, survey
from meterbook.dataset.narrowing import of_team
from meterbook.model.coverage import Coverage
from meterbook.model.money import apportion, cents
from meterbook.model.periods import Month, Period
from meterbook.model.scope import Scope
from meterbook.reading.cache import digest


def within(period: Period, column: str = "day") -> str:
    return f"{column} BETWEEN '{period.first_day}' AND '{period.last_day}'"


def _on_days(period: Period, days_by_feed: Mapping[str, list[int]]) -> str:
    """SQL that is true on each feed's days of the period, which are counted from 0."""
    nth = f"day - DATE '{period.first_day}'"
    feeds = " ".join(f"WHEN {literal(feed)} THEN {nth} IN {[-1, *own]}" for feed, own in days_by_feed.items())
    return f"({within(period)} AND CASE feed {feeds} ELSE true END)" if feeds else "false"


@dataclass(frozen=True)
class Ledger:
    """Cost with a row for each day, kind of charge and owner, and a column for each of the bill's `DIMENSIONS`.

    Its other columns are `day`, `invoice_month`, `billing_account`, `sku`, `unit`, `quantity`, the exact amounts
    `billed` and `effective`, and for the owner `pipeline`, `team`, `pool`, `rule` and `is_owned`. `category` and
    `commitment` take FOCUS's values in lower case. `charge` is NULL on usage, and otherwise a kind such as discount,
    credit, tax or commitment, which `follows` some usage; negative usage is a discount. A charge for several days
    `is_spread` over them. Any label is NULL where the bill gives none, and a page then says "(no service)" or its like.

    `rows` are the `team`'s part of `company_rows`, which hold only what matches the report's filter. Where it
    `uses_teams`, only a team counts as an owner, and otherwise a pipeline does.
    """

    db: Database
    charges: Charges
    ownership: Ownership
    detail: Detail
    rows: Table
    company_rows: Table
    uses_teams: bool
    team: str | None = None

    @property
    def currency(self) -> str:
        return self.charges.conversion.currency

    @property
    def coverage(self) -> Coverage:
        return self.charges.coverage

    def narrowed(self, team: str | None) -> "Ledger":
        return replace(self, team=team, rows=Table(f"(FROM {self.company_rows} WHERE {of_team(team)})"))

    @property
    def columns(self) -> list[str]:
        return [name for name in self.db.values(f"DESCRIBE {self.detail.ledger}") if name != "cell"]

    def company_resources(self, rows: str) -> Table:
        """The effective cost of usage and purchases by resource, from the line items on which `rows` holds.

        It ignores the report's team and filter.
        """
        return self.ownership.place_resources(f"({rows}) AND ({charge_kind()}) IS NULL", [], quantity=1)

    def tag_keys(self, period: Period) -> list[TagKey]:
        """The tag keys on the company's bill, those that cover the most cost first."""
        return survey(self.db, f"{self.charges.rows} WHERE {within(period)}")

    @cached_property
    def by(self) -> str:
        """The column that reports group by."""
        if by := self.ownership.names.parameters.main_dimension:
            return by.partition(":")[0]
        return "pipeline" if self.db.any(f"FROM {self.rows} WHERE pipeline IS NOT NULL") else "service"

    @cached_property
    def span(self) -> tuple[date, date]:
        """The first and last day of the bill."""
        days = self.coverage.known or self.db.values(f"SELECT DISTINCT day FROM {self.charges.rows}")
        return min(days), max(days)

    @cached_property
    def months(self) -> list[Month]:
        """Months with usage or an invoice."""
        days = self.db.rows(f"SELECT DISTINCT day, invoice_month FROM {self.detail.ledger}")
        return sorted({Month.of(day) for pair in days for day in pair})

    def effective(self, period: Period) -> Decimal | None:
        return self._total("effective", within(period))

    def billed(self, period: Period) -> Decimal | None:
        """What whole months' invoices hold. Part of a month has no invoice, and takes what its days were billed."""
        return self._total("billed", within(period, "invoice_month" if period.is_whole_months else "day"))

    def _total(self, amount: str, rows: str) -> Decimal | None:
        """A team's total is its line of the company's, so that team reports add up to the cent."""
        teams = self.db.rows(f"SELECT team, sum({amount}) FROM {self.company_rows} WHERE {rows} GROUP BY 1 ORDER BY 1")
        if not teams:
            return cents(0) if self.db.any(f"FROM {self.detail.ledger} WHERE {rows}") else None
        rounded = zip((team for team, _ in teams), apportion([total for _, total in teams]), strict=True)
        return cents(sum(total for team, total in rounded if self.team in (None, team)))

    def is_daily(self, scope: Scope) -> bool:
        """Whether cost comes on most days, so that a daily rate means something."""
        known = self.coverage.known & {*scope.period.days, *scope.against.days}
        rows = f"({within(scope.period)} OR {within(scope.against)}) AND NOT is_spread"
        return 2 * self.db.values(f"SELECT count(DISTINCT day) FROM {self.detail.ledger} WHERE {rows}")[0] > len(known)

    def sparse_days(self, period: Period) -> int | None:
        """The days with any cost, where they are under half of those that count as known."""
        [days] = self.db.values(f"SELECT count(DISTINCT day) FROM {self.detail.ledger} WHERE {within(period)}")
        return days if 2 * days < len(self.coverage.known & set(period.days)) else None

    def comparable_rows(self, period: Period, other: Period) -> str:
        """SQL that is true on those days of the period which the other has too.

        Tax, credits and fees count only in whole months, since those of an unfinished one may be yet to come.
        """
        days, fee_days = self._comparable_days(period, other)
        rows = _on_days(period, days)
        return rows if days == fee_days else f"if(category = 'usage', {rows}, {_on_days(period, fee_days)})"

    def leaves_out_fees(self, period: Period, against: Period) -> bool:
        """Whether `comparable_rows` leaves out any tax, credit or fee on a day that it compares."""
        tests = []
        for one, other in ((period, against), (against, period)):
            days, fee_days = self._comparable_days(one, other)
            tests += [f"{_on_days(one, days)} AND NOT {_on_days(one, fee_days)}"] if days != fee_days else []
        fees = f"FROM {self.detail.ledger} WHERE category <> 'usage' AND effective <> 0"
        return bool(tests) and self.db.any(f"{fees} AND ({' OR '.join(tests)})")

    def _comparable_days(self, period: Period, other: Period) -> tuple[dict[str, list[int]], dict[str, list[int]]]:
        """By feed, the days on which usage is compared, and those on which other charges are."""
        days, settled = self.coverage.comparable(period, other), self.coverage.whole_months.comparable(period, other)
        return days, {feed: settled.get(feed, []) for feed in days}

    def movement(self, columns: Sequence[str], scope: Scope) -> Any:
        """Effective cost by the columns: `current`, and `previous` and `compared` on comparable days."""
        now = self.comparable_rows(scope.period, scope.against)
        before = self.comparable_rows(scope.against, scope.period)
        return self.db.exact_frame(f"""
            SELECT {", ".join(columns)},
                coalesce(sum(effective) FILTER ({before}), 0) AS previous,
                coalesce(sum(effective) FILTER ({now}), 0) AS compared,
                coalesce(sum(effective) FILTER ({within(scope.period)}), 0) AS current,
                sum(quantity) FILTER ({before}) AS previous_quantity, sum(quantity) FILTER ({now}) AS compared_quantity
            FROM {self.rows} WHERE {within(scope.period)} OR {before} GROUP BY ALL ORDER BY ALL""")

    def categorical(self, label: str, rows: Table) -> str:
        """SQL for a label as an enum. Millions of texts are slow to group, and large in pandas."""
        name = f"labels_{digest(label + rows)}"
        self.db.run(f"CREATE TYPE IF NOT EXISTS {name} AS ENUM (SELECT DISTINCT {label} FROM {rows} ORDER BY 1)")
        return f"({label})::{name}"

    def daily(
        self, columns: Sequence[str], first: date, last: date, rows: str = "true", table: Table | None = None
    ) -> Any:
        """Effective cost by day and the columns, as floats. `table` is a selection of the ledger to read instead."""
        return self.db.frame(f"""
            SELECT day, {", ".join(columns)}, sum(effective)::DOUBLE AS cost FROM {table or self.rows}
            WHERE day BETWEEN '{first}' AND '{last}' AND {rows} GROUP BY ALL ORDER BY day""")
