"""Each reservation's record, with today's set-up as it is stated, recorded or inferred."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from meterbook.analysis.autoscale import DAY, HOUR, SlotBill, slot_bill
from meterbook.analysis.capacity.record import FULL_SHARE, Record
from meterbook.model.capacity import NO_RESERVATION, Capacity, Edition, Scenario
from meterbook.model.errors import InputError, quoted, suggest
from meterbook.questions.capacity.planner import EDITION_PRICES, on_demand_slots

# Recorded charges stand in for the model only where they cover this much of the jobs' time.
LEAST_RECORDED_SHARE = 0.9


@dataclass(frozen=True)
class Recorded:
    """What RESERVATIONS_TIMELINE says of a reservation, in so many minutes."""

    baseline: int | None = None
    most: int | None = None
    edition: Edition | None = None
    minutes: int = 0
    billed_slot_hours: float | None = None


@dataclass(frozen=True)
class Reservation:
    """A reservation and its use. `settings` are the user's where this is the one that they describe.

    `projects` is how many run on demand.
    """

    name: str
    record: Record
    settings: Capacity
    recorded: Recorded
    projects: int

    @property
    def is_on_demand(self) -> bool:
        return self.name == NO_RESERVATION

    @property
    def short_name(self) -> str:
        return self.name.rpartition(".")[2]

    @property
    def stated_most(self) -> int | None:
        return self.settings.max_slots or self.settings.slots or self.recorded.most or None

    @cached_property
    def today(self) -> Scenario:
        sources = (self.settings.baseline, self.recorded.baseline, self.settings.slots)
        baseline = next((slots for slots in sources if slots is not None), 0)
        edition = self.settings.edition or self.recorded.edition
        most = max(self.stated_most or self.record.peak, baseline)
        return Scenario.model_construct(
            name="Today",
            baseline=baseline,
            max_slots=on_demand_slots(self.projects) if self.is_on_demand else most,
            on_demand=self.is_on_demand,
            fluid=self.settings.fluid,
            edition=edition if edition in EDITION_PRICES else "enterprise",
        )

    @cached_property
    def bill(self) -> SlotBill:
        return slot_bill(
            self.record.used, self.today.baseline or 0, self.stated_most, self.settings.fluid, self.record.span
        )

    @property
    def recorded_slot_hours(self) -> float | None:
        span = self.record.span
        is_covered = 60 * self.recorded.minutes >= LEAST_RECORDED_SHARE * (span.stop - span.start)
        return self.recorded.billed_slot_hours if is_covered else None

    @cached_property
    def modelled_slot_hours(self) -> float:
        return float(self.bill.billed.sum() / HOUR)

    @property
    def size(self) -> int:
        return self.today.max_slots or 1

    @cached_property
    def profile(self) -> pd.DataFrame:
        return self.record.profile(self.size)

    def states(self) -> pd.DataFrame:
        """Each second: whether the reservation is full, and the slots wasted for each job that runs."""
        record = self.record
        waste = self.bill.waste_by_trigger / np.maximum(record.running, 1)
        is_full = record.used >= FULL_SHARE * self.size
        return pd.DataFrame({"second": record.origin + np.arange(len(waste)), "is_full": is_full, "waste": waste})


def records(seconds: pd.DataFrame, settings: Capacity, timezone: str) -> dict[str, Record]:
    """The record of each reservation that did work. The first is the one to replay: as asked, else the busiest."""
    usage = {str(name): own for name, own in seconds.groupby("reservation") if own.slots.sum() > 0}
    if not usage:
        return {}
    names = sorted(usage, key=lambda name: (name == NO_RESERVATION, -usage[name].slots.sum()))
    if wanted := settings.reservation:
        named = [name for name in names if wanted.lower() in (name.lower(), name.lower().rpartition(".")[2])]
        if not named:
            raise InputError(
                f"capacity.reservation is {quoted(wanted)}, but no job ran there. {suggest(wanted, names)}"
            )
        names.sort(key=lambda name: name not in named)
    origin = int(min(own.second.min() for own in usage.values())) // DAY * DAY
    # An hour more, for the last hold and for a replay that runs over.
    length = (int(max(own.second.max() for own in usage.values())) // DAY + 1) * DAY - origin + HOUR
    found = {}
    for name in names:
        used, running = (np.bincount(usage[name].second - origin, usage[name][c], length) for c in ("slots", "jobs"))
        found[name] = Record(origin, used, running.astype(np.int32), timezone, settings.working_hours)
    return found
