"""Parameters that say whose cost is whose."""

from datetime import date
from typing import Literal, Self

from pydantic import Field, model_validator

from meterbook.model.group import Amount, Group, Texts
from meterbook.model.periods import Period

PLACEHOLDER = "TEAM"
MAX_RULES = 2_000


class Rule(Group):
    name: str | None = Field(None, description="Shown beside the amounts that it places.")
    tags: dict[str, Texts] = Field({}, description="Patterns for the value of each of these tag keys.")
    provider: Texts = Field([], description="Patterns for the provider.")
    account: Texts = Field([], description="Patterns for the account's id or name.")
    service: Texts = Field([], description="Patterns for the service.")
    sku: Texts = Field([], description="Patterns for the SKU.")
    resource: Texts = Field([], description="Patterns for the resource id.")
    charge: list[Literal["discount", "credit", "tax", "commitment"]] = Field(
        [], description="Match only these charges, which otherwise follow their usage."
    )
    untagged: bool = Field(False, description="Match only cost that has no `pipeline` or `team` tag.")
    first_day: date | None = Field(None, alias="from", description="The first day on which it holds.")
    until: date | None = Field(None, description="The last day on which it holds.")
    pipeline: str | None = Field(None, description="The pipeline that gets the cost.")
    team: str | None = Field(None, description="The team that gets the cost.")
    pool: str | None = Field(None, description="Or: the entry of `shared` that splits it.")

    @model_validator(mode="after")
    def _places_cost_once(self) -> Self:
        if bool(self.pool) == bool(self.pipeline or self.team):
            raise ValueError("give a rule either a pipeline or team, or a pool")
        if self.team == PLACEHOLDER:
            raise ValueError(f"write the team's name in place of {PLACEHOLDER}")
        if self.first_day and self.until and self.until < self.first_day:
            raise ValueError("until is before from")
        return self

    def holds_in(self, period: Period) -> bool:
        return (self.first_day or date.min) <= period.last_day and period.first_day <= (self.until or date.max)

    def label(self, number: int, with_patterns: bool = True) -> str:
        conditions = {f"tag {key}": patterns for key, patterns in self.tags.items()}
        fields = ("provider", "account", "service", "sku", "resource", "charge")
        conditions |= {name: getattr(self, name) for name in fields}
        parts = [
            f"{name} {' or '.join(patterns)}" if with_patterns else f"by {name}"
            for name, patterns in conditions.items()
            if patterns
        ]
        if self.untagged:
            parts.append("untagged")
        return f"Rule {number}: {self.name or ', '.join(parts) or 'everything else'}"


class Pool(Group):
    split: Literal["even", "fixed", "direct", "usage", "runs"] = Field(
        description="`even`, `fixed` (by `shares`), `direct` (by direct cost), `usage` (by `unit`) or `runs`."
    )
    to: Literal["team", "pipeline"] = Field("team", description="Who receives it. `runs` always goes to pipelines.")
    among: Texts = Field([], description="The receivers. Default: all that have direct cost, or units, that month.")
    shares: dict[str, Amount] = Field({}, description="For `fixed`: a weight for each receiver.")
    unit: str | None = Field(None, description="For `usage`: the unit, in a table of units, to split by.")
    nodes: Amount | None = Field(
        None, description="For `runs`: nodes that are up all day. Default: the hours on the pool's bill."
    )
    team: str | None = Field(None, description="The owner of idle time, and of a month that has no receiver.")

    @model_validator(mode="after")
    def _has_what_its_split_needs(self) -> Self:
        needs = {
            "fixed": ("shares", sum(self.shares.values())),
            "usage": ("unit", self.unit),
            "runs": ("among", self.among),
        }
        name, value = needs.get(self.split, ("", True))
        if not value:
            raise ValueError(f"split: {self.split} needs {name}")
        if self.shares and self.split != "fixed":
            raise ValueError("shares go with split: fixed")
        return self


class Spellings(Group):
    keys: dict[str, Texts] = Field({}, description="For a tag key, the other keys that mean it: `team: [squad]`.")
    values: dict[str, Texts] = Field({}, description="For a name, its other spellings: `analytics: [bi]`.")
