"""What people have said of incidents, and how incidents are looked for."""

from datetime import date
from typing import Annotated, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from meterbook.model.group import Group

VerdictName = Annotated[
    Literal["planned", "accepted", "fixed", "not real", "muted"],
    BeforeValidator(lambda text: str(text).strip().lower().replace("_", " ").replace("-", " ")),
]


class Verdict(Group):
    verdict: VerdictName = Field(description="`planned`, `accepted`, `fixed`, `not real` or `muted`.")
    id: str | None = Field(None, description="The incident's id.")
    name: str | None = Field(None, description="Or its name, with `started_on`. Alone, it mutes all of that name.")
    started_on: date | None = Field(None, description="The day it started, give or take three.")
    until: date | None = Field(None, description="For `muted`: the last day of silence.")
    note: str | None = Field(None, description="Shown with the incident.")

    @model_validator(mode="after")
    def _points_at_something(self) -> Self:
        if (self.verdict == "muted") != bool(self.until):
            raise ValueError("a mute needs until, and no other verdict takes it")
        if not (self.id or (self.name and (self.started_on or self.until))):
            raise ValueError("give the incident's id, or its name and started_on")
        return self


class Verdicts(Group):
    verdicts: list[Verdict] = Field([])


class Anomalies(Group):
    sensitivity: float = Field(1.0, ge=0.25, le=4, description="Higher finds smaller changes, and more false ones.")
    detector: Literal["default", "day_over_day", "trailing_median"] = Field(
        "default", description="`default`, or a plain rule: `day_over_day` or `trailing_median`."
    )
    threshold: float | None = Field(None, gt=1, description="A plain rule's ratio. Default: 1.4 and 2.")

    @model_validator(mode="after")
    def _threshold_has_a_rule(self) -> Self:
        if self.threshold and self.detector == "default":
            raise ValueError("threshold is for a plain rule; the default detector takes sensitivity")
        return self
