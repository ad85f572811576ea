"""The bill as one table of owned, daily amounts, and the sums that reports ask of it."""

from collections.abc import Sequence
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Any

from meterbook.database import Table, literal, literals
from meterbook.dataset.ledger.charges import Charges
from meterbook.dataset.ledger.following import IS_REDUCTION, OWNER, charge_kind, follow_usage
from meterbook.dataset.ledger.ownership import Ownership
from meterbook.dataset.ledger.sharing import portion, share_pools
from meterbook.dataset.ledger.tags import TagKey, survey
from meterbook.dataset.names import Names
from meterbook.model.money import apportion, cents
from meterbook.model.periods import Month, Period
from meterbook.model.scope import Scope
from meterbook.reading.cache import digest

KEPT = ("last_day", "invoice_month", "feed", "unit")


def within(period: Period, column: str = "day") -> str:
    return f"{column} BETWEEN '{period.first_day}' AND '{period.last_day}'"


class Ledger:
    """Builds `company_ledger`, with a row for each day, kind of charge and owner, and its view for the
    report's team, `ledger`. A charge that spans days is spread over them."""

    def __init__(self, charges: Charges, names: Names) -> None:
        self.charges, self.db, self.parameters = charges, charges.db, charges.parameters
        self.currency, self.coverage = charges.conversion.currency, charges.coverage
        self.ownership = Ownership(charges, names)
        self.ownership.place("charges", "company_ledger", KEPT, ("billed", "effective", "quantity"))
        follow_usage(self.db, "company_ledger", self._named_resources)
        spread = ", ".join(f"{portion(a, 'nth / days', '(nth + 1) / days')} AS {a}" for a in ("billed", "effective"))
        self.db.run(f"""CREATE OR REPLACE TABLE company_ledger AS
            SELECT * EXCLUDE (last_day, nth, days, is_tagged, is_claimed, is_named)
                REPLACE (day + nth::INT AS day, {spread}, quantity / days AS quantity),
                days > 1 AS is_spread, coalesce(team, pipeline) IS NOT NULL AS is_owned
            FROM (SELECT *, last_day - day + 1 AS days, unnest(range(last_day - day + 1)) AS nth
                FROM company_ledger)""")
        share_pools(self.db, "company_ledger", self.parameters, names)
        if self.uses_teams:
            self.db.run("UPDATE company_ledger SET is_owned = false WHERE team IS NULL AND is_owned")
        self.team = names.spelt("team", self.parameters.team)
        self.own_rows = f"team = {literal(self.team)}" if self.team else "true"
        self.db.run(f"CREATE VIEW ledger AS FROM company_ledger WHERE {self.own_rows}")
        self.rows, self.company_rows = Table("ledger"), Table("company_ledger")

    def company_resources(self, table: str, rows: str, period: str = "") -> None:
        """Build `table`: the effective cost of usage and purchases by resource, on the days where `rows` holds."""
        self._place_lines(table, f"({rows}) AND ({charge_kind()}) IS NULL", [period], quantity="1")

    def resources(self, table: str, rows: str, period: str = "") -> None:
        """The team's direct part of `company_resources`."""
        self.company_resources(table, rows, period)
        self.db.run(f"DELETE FROM {table} WHERE ({self.own_rows}) IS NOT true")

    def _named_resources(self) -> str | None:
        """Reads the line items again, but only for months in which a resource can decide whose a charge is."""
        tags, sku = self.charges.tags, "(service, sku, last_day(day))"
        with_one_owner = f"""SELECT {sku} FROM company_ledger WHERE charge IS NULL AND sku IS NOT NULL
            GROUP BY 1 HAVING count(DISTINCT ({OWNER})) = 1"""
        months = self.db.values(f"""SELECT DISTINCT last_day(day) FROM (FROM charges WHERE resource_sample IS NOT NULL
                AND ({charge_kind()}) IN ('discount', 'credit', 'tax'))
            ANTI JOIN ({with_one_owner}) owned(key) ON key = {sku}
            WHERE coalesce({tags.value("team")}, {tags.value("pipeline")}) IS NULL""")
        if not months:
            return None
        rows = f"last_day(day) IN ({literals(months)}) AND (effective >= 0 OR {IS_REDUCTION})"
        self._place_lines("named_resources", rows, ["last_day(day)", IS_REDUCTION], quantity="0")
        return "named_resources"

    def _place_lines(self, table: str, rows: str, periods: Sequence[str], quantity: str) -> None:
        """Line items come with effective cost alone. With a `quantity` of 0, negative usage is a discount."""
        lines = self.charges.resources(rows, ", ".join(filter(None, [*periods, self.ownership.era])))
        measured = f"(SELECT *, effective AS billed, {quantity} AS quantity FROM {lines})"
        self.ownership.place(measured, table, ["resource"], ["billed", "effective"])

    def tag_keys(self, period: Period) -> list[TagKey]:
        return survey(self.db, within(period))

    @cached_property
    def uses_teams(self) -> bool:
        """Whether only a team counts as an owner. Where nothing names one, a pipeline does."""
        given = self.parameters
        stated = [
            owner.team for group in (given.pipelines.values(), given.rules, given.shared.values()) for owner in group
        ]
        return bool(self.teams or given.budgets or any(stated))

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

    def effective(self, period: Period) -> Decimal | None:
        return self._total("effective", within(period))

    def billed(self, period: Period) -> Decimal | None:
        return self._total("billed", within(period, "invoice_month"))

    def _total(self, amount: str, rows: str) -> Decimal | None:
        """A team's total is its line of the company's, so that team reports add up to the cent."""
        teams = self.db.rows(f"SELECT team, sum({amount}) FROM company_ledger WHERE {rows} GROUP BY 1 ORDER BY 1")
        if not teams:
            return None
        rounded = zip((team for team, _ in teams), apportion([total for _, total in teams]), strict=True)
        return cents(sum(total for team, total in rounded if self.team in (None, team)))

    def is_daily(self, scope: Scope) -> bool:
        """Whether cost comes on most days, so that a daily rate means something."""
        known = self.coverage.known & {*scope.period.days, *scope.against.days}
        rows = f"({within(scope.period)} OR {within(scope.against)}) AND NOT is_spread"
        return 2 * self.db.values(f"SELECT count(DISTINCT day) FROM company_ledger WHERE {rows}")[0] > len(known)

    def sparse_days(self, period: Period) -> int | None:
        """The days with any cost, where they are under half of those that count as known."""
        [days] = self.db.values(f"SELECT count(DISTINCT day) FROM company_ledger WHERE {within(period)}")
        return days if 2 * days < len(self.coverage.known & set(period.days)) else None

    def owned_shares(self, first: Month, last: Month) -> dict[str, float]:
        """By month. Of absolute amounts, so that an unowned credit cannot push a share past 100%."""
        return dict(
            self.db.rows(f"""
            SELECT month, coalesce(sum(amount) FILTER (is_owned), 0) / sum(amount)
            FROM (SELECT strftime(day, '%Y-%m') AS month, is_owned, service, abs(sum(effective)) AS amount FROM ledger
                  WHERE day BETWEEN '{first.first_day}' AND '{last.last_day}' GROUP BY ALL)
            GROUP BY month HAVING sum(amount) > 0 ORDER BY month""")
        )

    def comparable_rows(self, scope: Scope) -> str:
        """SQL that is true on the days which both periods have."""
        days, period = self.coverage.comparable(scope.period, scope.against), scope.period
        nth = f"day - CASE WHEN {within(period)} THEN DATE '{period.first_day}' ELSE '{scope.against.first_day}' END"
        feeds = [f"WHEN feed = {literal(feed)} THEN {nth} IN {[-1, *d]}" for feed, d in days.items()]
        return f"CASE {' '.join(feeds)} ELSE true END" if feeds else "false"

    def movement(self, columns: Sequence[str], scope: Scope) -> Any:
        """Effective cost by the columns: `current`, and `previous` and `compared` on comparable days."""
        like, now, before = self.comparable_rows(scope), within(scope.period), within(scope.against)
        return self.db.exact_frame(f"""
            SELECT {", ".join(columns)},
                coalesce(sum(effective) FILTER ({before} AND {like}), 0) AS previous,
                coalesce(sum(effective) FILTER ({now} AND {like}), 0) AS compared,
                coalesce(sum(effective) FILTER ({now}), 0) AS current,
                sum(quantity) FILTER ({before} AND {like}) AS previous_quantity,
                sum(quantity) FILTER ({now} AND {like}) AS compared_quantity
            FROM ledger WHERE {now} OR ({before} AND {like}) GROUP BY ALL ORDER BY ALL""")

    def categorical(self, label: str, rows: str = "ledger") -> str:
        """SQL for a label as an enum. Millions of texts are slow to group, and large in pandas."""
        name = f"labels_{digest(label + rows)}"
        self.db.run(f"CREATE TYPE IF NOT EXISTS {name} AS ENUM (SELECT DISTINCT {label} FROM {rows} ORDER BY 1)")
        return f"({label})::{name}"

    def daily(self, columns: Sequence[str], first: date, last: date, rows: str = "true", table: str = "ledger") -> Any:
        """Effective cost by day and the columns, as floats."""
        return self.db.frame(f"""
            SELECT day, {", ".join(columns)}, sum(effective)::DOUBLE AS cost FROM {table}
            WHERE day BETWEEN '{first}' AND '{last}' AND {rows} GROUP BY ALL ORDER BY day""")
