"""Every parameter, with its type, default and meaning."""

from datetime import date
from decimal import Decimal
from typing import Annotated, Any, Literal
from zoneinfo import ZoneInfo, available_timezones

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from meterbook.model.deadlines import Deadline
from meterbook.model.errors import suggest
from meterbook.model.periods import Month

DIMENSIONS = ("pipeline", "team", "service", "account", "provider")
EXAMPLE_INPUT = "demo:"
LIST_PRICES_USD = {
    "bigquery_tib": Decimal("6.25"),
    "slot_hour": Decimal("0.06"),
    "node_hour": Decimal("2.304"),
    "snowflake_credit": Decimal("3.00"),
}


def as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


def _timezone(name: str) -> str:
    try:
        ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"no such time zone. {suggest(name, available_timezones())}") from None
    return name


def _dimension(name: str) -> str:
    if name.lower().startswith("tag:") and name[4:].strip():
        return "tag:" + name[4:].strip()
    if name.lower() not in DIMENSIONS:
        raise ValueError(f"cannot group by that. {suggest(name, [*DIMENSIONS, 'tag:KEY'])}")
    return name.lower()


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


MonthText = Annotated[str, AfterValidator(lambda text: str(Month.parse(text)))]
DeadlineText = Annotated[str, AfterValidator(_deadline)]
Currency = Annotated[str, AfterValidator(_currency)]
Amount = Annotated[Decimal, Field(ge=0, lt=10**15)]
Weekday = Annotated[
    Literal["mon", "tue", "wed", "thu", "fri", "sat", "sun"],
    BeforeValidator(lambda day: str(day).lower()[:3]),
]


class Group(BaseModel):
    """Parameters that belong together. An unknown name is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True, coerce_numbers_to_str=True, str_strip_whitespace=True)

    @model_validator(mode="before")
    @classmethod
    def _known_names_only(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        known = [field.alias or name for name, field in cls.model_fields.items()]
        if unknown := [str(name) for name in given if name not in known]:
            raise ValueError(" ".join(f"{name} is not a parameter. {suggest(name, known)}" for name in unknown))
        return {name: value for name, value in given.items() if value is not None}


class Pipeline(Group):
    deadline: DeadlineText | None = Field(None, description="Its own deadline.")
    days: Annotated[list[Weekday], BeforeValidator(as_list)] | None = Field(
        None, description="Weekdays on which the deadline holds. Default: the days on which it usually runs."
    )
    team: str | None = Field(None, description="Its owner. This overrides the `team` tag.")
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


class Capacity(Group):
    baseline: int = Field(0, ge=0, description="Slots of each reservation that are always paid for.")
    slots: int | None = Field(None, gt=0, description="The most slots that a reservation may have.")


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

    inputs: Annotated[list[str], BeforeValidator(as_list)] = Field(
        [], description="Files, folders or globs, relative to the parameter file. `demo:` is the example."
    )
    month: MonthText | None = Field(
        None, description="YYYY-MM. Default: the last complete month in the data, else the latest."
    )
    since: date | None = Field(None, description="Widens the period of incidents back to this day.")
    timezone: Annotated[str, AfterValidator(_timezone)] = Field(
        "UTC", description="Of deadlines, and of plain runs' times that state no offset."
    )
    currency: Currency = Field("USD", description="For inputs that state none.")
    by: Annotated[str, AfterValidator(_dimension)] | None = Field(
        None,
        description="`pipeline`, `team`, `service`, `account`, `provider` or `tag:KEY`. "
        "Default: pipeline where the bill names any, else service.",
    )
    team: str | None = Field(None, description="Report on this team alone.")
    deadline: DeadlineText | None = Field(
        None, description='For every pipeline without its own: "06:00", or `2h30m` after the schedule.'
    )
    pipelines: dict[str, Pipeline] = Field({}, description="Facts about each pipeline, by name.")
    prices: Prices = Field(Prices(), description="Your prices, in the report's currency.")
    capacity: Capacity = Field(Capacity(), description="Your BigQuery reservation.")
    reading: Reading = Field(Reading(), description="How to read files that are ambiguous.")

    def pipeline(self, name: str) -> Pipeline:
        return self.pipelines.get(name) or Pipeline()

    def price(self, name: str, currency: str) -> tuple[Decimal | None, bool]:
        """A unit price, and whether it is a list price. List prices exist in dollars only."""
        if (given := getattr(self.prices, name)) is not None:
            return given, False
        return (LIST_PRICES_USD[name] if currency == "USD" else None), True
