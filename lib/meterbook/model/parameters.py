"""Every parameter, with its type, default and meaning."""

from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, Self
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BeforeValidator, Discriminator, Field, Tag, model_validator

from meterbook.model.allocation import MAX_RULES, Pool, Rule, Spellings
from meterbook.model.capacity import Capacity
from meterbook.model.deadlines import Deadline
from meterbook.model.dimensions import ORGANISATION, TIME_UNITS, Dimension, Grouping, Patterns, TeamFacts
from meterbook.model.errors import suggest
from meterbook.model.group import Amount, Group, Texts, as_list
from meterbook.model.mail import Mail
from meterbook.model.period_names import compared_with, comparison_name, parse_period, today
from meterbook.model.periods import Month, Period
from meterbook.model.querying import Queries
from meterbook.model.verdicts import Anomalies, Verdict
from meterbook.model.warehouse import Warehouse
from meterbook.model.watching import Change, Health, Link, TableFacts

LATEST = "latest"
EXAMPLE_INPUT = "demo:"
LIST_PRICES_USD = {
    "bigquery_tib": ("bigquery", "6.25"),
    "slot_hour": ("bigquery", "0.06"),
    "node_hour": (None, "2.304"),
    "snowflake_credit": ("snowflake", "3.00"),
}


def _timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"no such time zone. {suggest(name, available_timezones())}") from None
    return name


def _currency(code: str) -> str:
    if not (len(code) == 3 and code.isascii() and code.isalpha()):
        raise ValueError("write a three-letter currency code, such as USD")
    return code.upper()


def _deadline(text: str) -> str:
    Deadline.parse(text)
    return text


def _encoding(name: str) -> str:
    try:
        "".encode(name)
    except LookupError:
        raise ValueError("name an encoding, such as cp1252 or utf-16") from None
    return name


def _end_of_day(value: Any) -> Any:
    return f"{value}T23:59:59" if len(str(value)) == len("2026-11-30") else value


def _month(text: str) -> str:
    if text.lower() == "last":
        return str(Month.of(today()) - 1)
    try:
        return LATEST if text.lower() == LATEST else str(Month.parse(text))
    except ValueError as error:
        raise ValueError(f"{error}. For a week, a quarter or any other days, set period instead") from None


def _period(text: str) -> str:
    parse_period(text)
    return text


def _against(text: str) -> str:
    compared_with(Month.of(today()), text)
    return text


def _date_as_text(value: Any) -> Any:
    return str(value) if isinstance(value, date) else value


def _file_or_list(value: Any) -> str:
    return "file" if isinstance(value, str) else "list"


MonthText = Annotated[str, AfterValidator(_month)]
PeriodText = Annotated[str, BeforeValidator(_date_as_text), AfterValidator(_period)]
AgainstText = Annotated[str, BeforeValidator(_date_as_text), AfterValidator(_against)]
DeadlineText = Annotated[str, AfterValidator(_deadline)]
Currency = Annotated[str, AfterValidator(_currency)]
Percent = Annotated[
    Decimal,
    BeforeValidator(lambda value: str(value).rstrip("% "), json_schema_input_type=float | str),
    Field(ge=0, le=100),
]
Weekday = Annotated[
    Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"],
    BeforeValidator(lambda day: str(day).lower()[:3]),
]


class Pipeline(Group):
    deadline: DeadlineText | None = Field(None, description="Its own deadline.")
    days: Annotated[list[Weekday], BeforeValidator(as_list)] | None = Field(
        None, description="Weekdays on which the deadline holds. Default: the days on which it usually runs."
    )
    team: str | None = Field(None, description="Its owner. This overrides the `team` tag.")
    runbook: Link | None = Field(None, description="Where its alerts link to.")
    consequence: str | None = Field(None, description="Who is hurt, and how, when it is late.")


class Prices(Group):
    bigquery_tib: Amount | None = Field(None, description="A TiB scanned on demand. List: 6.25 USD.")
    slot_hour: Amount | None = Field(None, description="A BigQuery slot-hour. List: 0.06 USD (Enterprise).")
    node_hour: Amount | None = Field(
        None, description="A cluster node-hour. List: 2.304 USD (an m5.12xlarge on demand in us-east-1)."
    )
    snowflake_credit: Amount | None = Field(
        None, description="A Snowflake credit. List: 3.00 USD (Enterprise, US regions)."
    )
    databricks: dict[str, Amount] = Field({}, description="A DBU, by SKU name. These override `list_prices`.")
    discounts: dict[Literal["databricks", "snowflake", "bigquery"], Percent] = Field(
        {}, description="Percent off the list prices of `databricks`, `snowflake` or `bigquery`."
    )


class Reading(Group):
    date_order: Literal["day-first", "month-first"] | None = Field(
        None, description="How to read 01/02/2026, where a file leaves it open."
    )
    decimal_mark: Literal["point", "comma"] | None = Field(
        None, description="How to read 1.234 or 1,234, where a file leaves it open."
    )
    encoding: Annotated[str, AfterValidator(_encoding)] | None = Field(
        None, description="The encoding of CSV files, where it is not UTF-8."
    )


class Parameters(Group):
    """What a report reads, and the questions that it asks."""

    inputs: Texts = Field(
        [], description="Files, folders or globs, relative to the parameter file, or addresses. `demo:` is the example."
    )
    history: str | None = Field(None, description="The folder that [`collect`](history.md) keeps. Reports read it too.")
    parts: Texts = Field(
        [], description="Patterns for files in one folder that are [parts of one export](deliveries.md), and add up."
    )
    month: MonthText | None = Field(
        None,
        description=(
            "YYYY-MM; `last` for the calendar month before today; or `latest` in the data. "
            "Default: the last complete month in the data, else the latest."
        ),
    )
    period: PeriodText | None = Field(
        None, description="[Any period](periods.md), such as `2026-Q3` or `last-week`, instead of `month`."
    )
    against: AgainstText | None = Field(
        None, description="What to compare with: any period, `year-before`, or `previous`, which is the default."
    )
    fiscal_year_starts: int = Field(1, ge=1, le=12, description="The number of the month that opens the fiscal year.")
    since: date | None = Field(None, description="Widens the period of incidents back to this day.")
    timezone: Annotated[str, AfterValidator(_timezone)] = Field(
        "UTC", description="Of deadlines, and of plain runs' times that state no offset."
    )
    currency: Currency = Field("USD", description="For inputs that state none, and the one that `rates` convert to.")
    by: Grouping = Field(
        [],
        description="One or more [dimensions](explore.md#dimensions), or `day`, `week` or `month`. "
        "Default: pipeline where the bill names any, else service.",
    )
    where: dict[Dimension, Patterns] = Field(
        {}, description="Patterns by dimension, which [choose the costs](explore.md#filters) to report on."
    )
    team: str | None = Field(None, description="Report on this team alone.")
    deadline: DeadlineText | None = Field(
        None, description='For every pipeline without its own: "06:00", or `2h30m` after the schedule.'
    )
    days_off: Annotated[list[date], BeforeValidator(as_list)] = Field(
        [], description="Holidays, on which jobs and tables that [rest at weekends](health.md#days-off) are not due."
    )
    pipelines: dict[str, Pipeline] = Field({}, description="Facts about each pipeline, by name.")
    teams: dict[str, TeamFacts] = Field({}, description="Facts about each team, by name.")
    rules: list[Rule] = Field(
        [], max_length=MAX_RULES, description="[Who owns what](allocation.md). The first match wins."
    )
    shared: dict[str, Pool] = Field({}, description="Pools of shared cost, by name.")
    spellings: Spellings = Field(Spellings(), description="Tag keys and names that mean the same.")
    budget: Amount | None = Field(None, description="The company's budget for a month.")
    budgets: dict[str, Amount] = Field({}, description="Each team's budget for a month.")
    rates: dict[Currency, Annotated[Decimal, Field(gt=0, lt=10**7)]] = Field(
        {}, description="What one unit of each other currency is worth in `currency`."
    )
    anomalies: Anomalies = Field(Anomalies(), description="How [incidents](anomalies.md) are looked for.")
    verdicts: Annotated[
        Annotated[str, Tag("file")] | Annotated[list[Verdict], Tag("list")], Discriminator(_file_or_list)
    ] = Field([], description="A YAML file that lists verdicts on incidents, or that list itself.")
    changes: list[Change] = Field([], description="Notes on what changed, shown beside steps in margin.")
    as_of: Annotated[datetime, BeforeValidator(_end_of_day, json_schema_input_type=str)] | None = Field(
        None, description="The moment that `health` judges; a day alone is its end. Default: the latest in the data."
    )
    health: Health = Field(Health(), description="The limits of the [health report](health.md).")
    tables: dict[str, TableFacts] = Field({}, description="Facts about each table, by name.")
    queries: Queries = Field(Queries(), description="Settings of the [queries report](queries.md).")
    prices: Prices = Field(Prices(), description="Your prices, in the report's currency.")
    capacity: Capacity = Field(Capacity(), description="Today's set-up, and the [choices to replay](capacity.md).")
    reading: Reading = Field(Reading(), description="How to read files that are ambiguous.")
    warehouse: Warehouse = Field(Warehouse(), description="Limits on [direct queries](warehouses.md).")
    engine: Literal["duckdb", "spark"] = Field("duckdb", description="What reduces bills. See [Spark](spark.md).")
    mail: Mail = Field(Mail(), description="Who gets the [mail](mail.md), and how. It reaches no notebook.")
    columns: dict[str, str] = Field({}, description="Your own column names, each with the name that it stands for.")

    @model_validator(mode="after")
    def _pools_exist(self) -> Self:
        for number, rule in enumerate(self.rules, 1):
            if rule.pool and rule.pool not in self.shared:
                hint = suggest(rule.pool, self.shared) or "Add it there."
                raise ValueError(f"rules.{number}.pool is {rule.pool!r}, which is not under shared. {hint}")
        return self

    @model_validator(mode="after")
    def _one_period(self) -> Self:
        if self.month and self.period:
            raise ValueError(f"month is {self.month} and period is {self.period}. Give only one of them.")
        return self

    @property
    def asked_period(self) -> Period | None:
        """The period that `period` or `month` names. Otherwise the data decides."""
        if self.period:
            return parse_period(self.period, self.fiscal_year_starts)
        return Month.parse(self.month) if self.month and self.month != LATEST else None

    @property
    def variation(self) -> dict[str, Any]:
        """The filter and the comparison, each in one spelling, where they are not those of the plain report."""
        against = comparison_name(self.asked_period, self.against, self.fiscal_year_starts)
        where = {name: sorted(set(self.where[name]), key=repr) for name in sorted(self.where)}
        return {name: value for name, value in (("against", against), ("where", where)) if value}

    @property
    def main_dimension(self) -> str | None:
        """The first of `by`, where the ledger has a column for it. A first screen groups by that."""
        return next((name for name in self.by[:1] if name not in ("resource", *ORGANISATION, *TIME_UNITS)), None)

    def compared_with(self, period: Period) -> Period:
        return compared_with(period, self.against, self.fiscal_year_starts)

    @property
    def resource_patterns(self) -> list[str]:
        return sorted({pattern.lower() for rule in self.rules for pattern in rule.resource})

    @property
    def fetched_from(self) -> Month:
        """The first month to ask a service for: the usual history before the period, and all that is compared."""
        period = self.asked_period or Month.of(today()).previous
        usual = Month.of(min(period.first_day, self.since or date.max)) - self.warehouse.months
        return min(usual, Month.of(self.compared_with(period).first_day)) if self.period or self.against else usual

    def list_factor(self, vendor: Any) -> Decimal:
        """What is left of a list price after the user's discount."""
        return 1 - self.prices.discounts.get(vendor, Decimal(0)) / 100

    def pipeline(self, name: str) -> Pipeline:
        return self.pipelines.get(name) or Pipeline()

    def price(self, name: str, currency: str) -> tuple[Decimal | None, bool]:
        """A unit price, and whether it is a list price. List prices are in dollars, and need a rate otherwise."""
        if (given := getattr(self.prices, name)) is not None:
            return given, False
        vendor, dollars = LIST_PRICES_USD[name]
        rate = Decimal(1) if currency == "USD" else self.rates.get("USD") if currency == self.currency else None
        return (None if rate is None else Decimal(dollars) * rate * self.list_factor(vendor)), True


def json_schema() -> dict[str, Any]:
    return {"$schema": "https://json-schema.org/draft/2020-12/schema", **Parameters.model_json_schema()}
