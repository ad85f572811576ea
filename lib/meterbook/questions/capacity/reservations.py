"""Each reservation's month, with today's set-up as it is stated, recorded or inferred."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from meterbook.analysis.autoscale import HOUR, SlotBill, slot_bill
from meterbook.analysis.capacity.record import FULL_SHARE, Record, parallelism
from meterbook.analysis.capacity.scenarios import EDITION_PRICES, ON_DEMAND_SLOTS, Planner
from meterbook.dataset.dataset import Dataset
from meterbook.dataset.slots import ON_DEMAND, Slots, recorded_reservation
from meterbook.model.capacity import Capacity, Scenario
from meterbook.model.errors import InputError, quoted, suggest

DAY = 86_400
# Recorded charges stand in for the model only where they cover this much of the jobs' time.
LEAST_RECORDED_SHARE = 0.9


@dataclass(frozen=True)
class Reservation:
    """`settings` are the user's where this is the reservation that they describe."""

    name: str
    record: Record
    settings: Capacity
    recorded: Any | None

    @property
    def is_on_demand(self) -> bool:
        return self.name == ON_DEMAND

    @cached_property
    def stated_most(self) -> int | None:
        return self.settings.max_slots or self.settings.slots or (self.recorded and self.recorded.most) or None

    @cached_property
    def stated_baseline(self) -> int | None:
        return (
            self.settings.baseline if self.settings.baseline is not None else self.recorded and self.recorded.baseline
        )

    @cached_property
    def today(self) -> Scenario:
        baseline = self.settings.slots or 0 if self.stated_baseline is None else self.stated_baseline
        edition = self.settings.edition or (self.recorded and self.recorded.edition)
        return Scenario.model_construct(
            name="Today",
            baseline=baseline,
            max_slots=ON_DEMAND_SLOTS if self.is_on_demand else max(self.stated_most or self.record.peak, baseline),
            on_demand=self.is_on_demand,
            fluid=self.settings.fluid,
            edition=edition if edition in EDITION_PRICES else "enterprise",
        )

    @cached_property
    def bill(self) -> SlotBill:
        return slot_bill(
            self.record.used, self.stated_baseline or 0, self.stated_most, self.settings.fluid, self.record.span
        )

    @property
    def recorded_slot_hours(self) -> float | None:
        span = self.record.span
        is_covered = self.recorded and 60 * self.recorded.minutes >= LEAST_RECORDED_SHARE * (span.stop - span.start)
        return self.recorded.billed_slot_hours if self.recorded and is_covered else None


class Reservations:
    """`all` has the one to replay first."""

    def __init__(self, data: Dataset) -> None:
        self.data, parameters = data, data.parameters
        self.slots = Slots(data.db, data.inputs, data.scope.period, parameters)
        usage, settings = self.slots.usage(), parameters.capacity
        names = list(usage)
        if wanted := settings.reservation:
            names.sort(key=lambda name: wanted.lower() not in (name.lower(), name.lower().rpartition(".")[2]))
            if names and wanted.lower() not in (names[0].lower(), names[0].lower().rpartition(".")[2]):
                raise InputError(
                    f"capacity.reservation is {quoted(wanted)}, but no job ran there. {suggest(wanted, names)}"
                )
        self.all: list[Reservation] = []
        if not usage:
            return
        origin = int(min(frame.second.min() for frame in usage.values())) // DAY * DAY
        # An hour more, for the last hold and for a replay that runs over.
        length = (int(max(frame.second.max() for frame in usage.values())) // DAY + 1) * DAY - origin + HOUR
        others = Capacity(working_hours=settings.working_hours, slots_per_job=settings.slots_per_job)
        for name in names:
            used, running = (
                np.bincount(usage[name].second - origin, usage[name][c], length) for c in ("slots", "jobs")
            )
            record = Record(origin, used, running.astype(np.int32), parameters.timezone, settings.working_hours)
            recorded = recorded_reservation(
                data.db, data.inputs, name, origin + record.span.start, origin + record.span.stop
            )
            self.all.append(Reservation(name, record, others if self.all else settings, recorded))

    @cached_property
    def jobs(self) -> pd.DataFrame:
        main = self.all[0]
        record, slots = main.record, main.today.max_slots or 0
        waste = main.bill.waste_by_trigger / np.maximum(record.running, 1)
        jobs = self.slots.jobs(main.name, record.origin, record.used >= FULL_SHARE * slots, waste)
        return jobs.assign(limit=parallelism(jobs, slots))

    @property
    def slot_price(self) -> tuple[float | None, bool]:
        """The price of a slot-hour in today's edition, and whether it is the list price."""
        price, is_list = self.data.parameters.price("slot_hour", self.data.currency)
        edition = self.all[0].today.edition or "enterprise"
        by_edition = EDITION_PRICES[edition] / EDITION_PRICES["enterprise"] if is_list else 1
        return None if price is None else float(price) * by_edition, is_list

    @cached_property
    def planner(self) -> Planner:
        data, main = self.data, self.all[0]
        tib, _ = data.parameters.price("bigquery_tib", data.currency)
        jobs = self.jobs.assign(**{name: pd.factorize(self.jobs[name])[0] for name in ("project", "sender")})
        prices = self.slot_price[0], None if tib is None else float(tib)
        return Planner(jobs.astype({"job_class": "category"}), main.record, main.today, main.settings, *prices)
