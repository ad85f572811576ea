"""Parameters of the capacity report."""

from datetime import date
from typing import Literal, Self

from pydantic import Field, model_validator

from meterbook.model.group import Group

Edition = Literal["standard", "enterprise", "enterprise_plus"]
MOST_SLOTS = 1_000_000
STANDARD_SLOTS = 1_600
NO_RESERVATION = "(on demand)"


class Scenario(Group):
    name: str = Field(description="Its name in the report. What it leaves out is as today.")
    slots: int | None = Field(None, gt=0, le=MOST_SLOTS, description="A fixed number of slots.")
    baseline: int | None = Field(None, ge=0, le=MOST_SLOTS, description="Or: slots that are always paid for, and...")
    max_slots: int | None = Field(
        None, gt=0, le=MOST_SLOTS, description="...the most that autoscaling reaches, baseline included."
    )
    on_demand: bool = Field(False, description="Or: pay by the byte, with 2,000 slots for each project.")
    fluid: bool | None = Field(None, description="Autoscaling without the one-minute hold.")
    lag_seconds: float = Field(0, ge=0, le=3600, description="How long autoscaling takes to react.")
    edition: Edition | None = Field(None, description="`standard`, `enterprise` or `enterprise_plus`.")
    commitment_years: int = Field(0, description="1 or 3: a commitment on the baseline.")
    concurrency: int | None = Field(None, gt=0, description="The most jobs at once; others queue in order of arrival.")
    projects: int | None = Field(
        None, gt=0, le=1000, description="Spread the senders over this many projects, class by class."
    )
    stagger_seconds: float = Field(0, ge=0, le=3600, description="The gap between a dashboard's tiles.")

    @model_validator(mode="after")
    def _can_be_bought(self) -> Self:
        if sum([bool(self.slots), self.baseline is not None or bool(self.max_slots), self.on_demand]) > 1:
            raise ValueError("give one of slots, baseline with max_slots, or on_demand")
        if self.max_slots and (self.baseline or 0) > self.max_slots:
            raise ValueError("max_slots includes the baseline, so it cannot be less")
        if self.commitment_years not in (0, 1, 3):
            raise ValueError("commitment_years is 1 or 3")
        is_reserved = self.slots or self.baseline or self.commitment_years
        if self.edition == "standard" and (is_reserved or (self.max_slots or 0) > STANDARD_SLOTS):
            raise ValueError(
                f"the standard edition has no baseline or commitment, and at most {STANDARD_SLOTS:,} slots"
            )
        return self


class Commitment(Group):
    slots: int = Field(ge=0, le=MOST_SLOTS, description="The reservation's slots that are committed; 0 if none are.")
    years: int = Field(1, description="The term, 1 or 3, which sets the discount.")
    ends: date | None = Field(None, description="The day on which the term ends.")

    @model_validator(mode="after")
    def _can_be_bought(self) -> Self:
        if self.years not in (1, 3):
            raise ValueError("years is 1 or 3")
        return self


class Capacity(Group):
    reservation: str | None = Field(None, description="The one to replay. Default: the one with the most work.")
    slots: int | None = Field(None, gt=0, le=MOST_SLOTS, description="Today's slots, if they are fixed.")
    baseline: int | None = Field(
        None, ge=0, le=MOST_SLOTS, description="Today's baseline. Default: as recorded, else none."
    )
    max_slots: int | None = Field(
        None, gt=0, le=MOST_SLOTS, description="Today's maximum. Default: as recorded, else the peak."
    )
    fluid: bool = Field(False, description="Whether fluid scaling is on today.")
    edition: Edition | None = Field(
        None, description="The edition that `prices.slot_hour` is for. Default: as recorded, else Enterprise."
    )
    commitment: Commitment | None = Field(
        None, description="Today's commitment. Default: any baseline may be committed, so cutting it saves nothing."
    )
    all_projects: bool = Field(False, description="Whether the timeline holds every project that uses the slots.")
    working_hours: tuple[int, int] = Field(
        (7, 19), description="The hours at which a working day starts and ends: `[7, 19]`."
    )
    slots_per_job: float = Field(10, gt=0, description="Under this many slots for each running job, service is poor.")
    grade_of_service: float = Field(0.05, ge=0, le=1, description="The share of working time that may be poor.")
    probe_slot_seconds: float = Field(400, gt=0, description="The work of the query that is replayed across the day.")
    probe_slots: int = Field(200, gt=0, description="The most slots that it can use.")
    auto_suspend_seconds: int = Field(600, ge=0, description="Snowflake's setting today.")
    scenarios: list[Scenario] = Field([], max_length=50, description="Choices to replay. Default: a few usual ones.")

    @model_validator(mode="after")
    def _is_consistent(self) -> Self:
        if not 0 <= self.working_hours[0] < self.working_hours[1] <= 24:
            raise ValueError("working_hours runs from an earlier hour to a later one, within 0 to 24")
        names = [scenario.name for scenario in self.scenarios]
        if len(set(names)) < len(names):
            raise ValueError("two scenarios have the same name")
        return self
