"""Parameters of the queries report."""

from pydantic import Field

from meterbook.model.group import Group, Texts

BYTES_PER_TIB = 2**40
MS_PER_HOUR = 3_600_000
# BigQuery's two billing models, and the parameter that prices a unit of each.
ON_DEMAND, RESERVED = "BigQuery on demand", "BigQuery slots"
UNIT_PRICES = {ON_DEMAND: "bigquery_tib", RESERVED: "slot_hour"}


class Queries(Group):
    byte_limit_gb: float = Field(50, gt=0, description="The limit for one query that is replayed, in 10⁹ bytes.")
    service_accounts: Texts = Field([], description="Patterns for further accounts that are not people.")
    name_people: bool = Field(False, description="Show individuals by name, not pooled.")
    owners: dict[str, str] = Field({}, description="A team for each pattern of an origin or account.")

    @property
    def limit_bytes(self) -> float:
        return self.byte_limit_gb * 1e9


# What a first-generation Snowflake warehouse uses in an hour.
SIZE_CREDITS = {"xsmall": 1, "small": 2, "medium": 4, "large": 8, "xlarge": 16} | {
    f"{n}xlarge": 2 ** (n + 3) for n in range(2, 7)
}
