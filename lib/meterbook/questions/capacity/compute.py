"""The sections of the capacity report, and what `monthly` takes from it."""

from functools import cached_property

import numpy as np
import pandas as pd

from meterbook.analysis.autoscale import HOUR
from meterbook.analysis.capacity.record import busy_hour
from meterbook.analysis.capacity.scenarios import Outcome, fit, recommended
from meterbook.dataset.dataset import Dataset
from meterbook.display.blocks import Section, absent
from meterbook.questions.capacity import show as capacity
from meterbook.questions.capacity import show_busy_hours as busy_hours
from meterbook.questions.capacity import show_overhead as autoscale
from meterbook.questions.capacity.reservations import Reservations

NO_JOBS = "The history keeps only total slots for this month, so its jobs cannot be replayed."


class CapacityStudy:
    def __init__(self, data: Dataset) -> None:
        self.data, self.scope, self.settings = data, data.scope, data.parameters.capacity
        self.reservations = Reservations(data)

    @cached_property
    def _profiles(self) -> list[pd.DataFrame]:
        return [each.record.profile(each.today.max_slots or 1) for each in self.reservations.all]

    def overhead(self, with_senders: bool = False) -> Section:
        reserved = [each for each in self.reservations.all if not each.is_on_demand]
        if not reserved:
            return absent("No job used a reservation's slots, so nothing was autoscaled.")
        bills, record = [each.bill for each in reserved], reserved[0].record
        modelled = [bill.billed.sum() / HOUR for bill in bills]
        recorded = [each.recorded_slot_hours for each in reserved]
        billed = [model if hours is None else hours for hours, model in zip(recorded, modelled, strict=True)]
        first, last = min(b.recorded.start for b in bills), max(b.recorded.stop for b in bills)
        hours = slice(first // HOUR, last // HOUR + 1)
        means = {
            name: np.sum([getattr(bill, name) for bill in bills], axis=0).reshape(-1, HOUR).mean(axis=1)[hours]
            for name in ("used", "billed")
        }
        hourly = pd.DataFrame(
            {"hour": pd.to_datetime(record.origin + HOUR * np.arange(hours.start, hours.stop), unit="s"), **means}
        )
        result = autoscale.Overhead(
            sum(bill.used.sum() for bill in bills) / HOUR,
            sum(billed),
            sum(modelled) if any(hours is not None for hours in recorded) else None,
            np.sum([bill.causes for bill in bills], axis=0).tolist(),
            last - first,
            hourly,
            reserved[0].bill.baseline,
            self.reservations.slots.is_approximate,
        )
        senders = None
        if with_senders and not self.reservations.slots.is_summary:
            senders = self.reservations.jobs.groupby("sender").agg(
                jobs=("work", "size"), used=("work", "sum"), unused=("waste", "sum")
            )
            senders = (
                senders.assign(used=senders.used / HOUR, unused=senders.unused / HOUR)
                .nlargest(len(senders), "unused")
                .reset_index()
            )
        return autoscale.overhead_section(result, self.scope, *self.reservations.slot_price, senders)

    def busy_hours(self) -> Section:
        every, jobs, poor = self.reservations.all, self.reservations.jobs, self.settings.slots_per_job
        rows = [
            (
                r.name,
                r.record.used.sum() / HOUR,
                r.record.used.sum() / (r.record.days * 86_400 * (r.today.max_slots or 1)),
                busy_hour(profile),
                r.record.grade_of_service(poor),
            )
            for r, profile in zip(every, self._profiles, strict=True)
        ]
        summary = pd.DataFrame(
            rows, columns=["reservation", "slot_hours", "utilisation", "busy_hour", "grade_of_service"]
        )
        weekly = pd.concat(
            r.record.profile(r.today.max_slots or 1, by_weekday=True).assign(reservation=r.name) for r in every
        )
        classes = jobs.groupby("job_class").agg(jobs=("work", "size"), work=("work", "sum"))
        classes = (
            classes.assign(job_share=classes.jobs / len(jobs), work_share=classes.work / jobs.work.sum())
            .drop(columns="work")
            .reset_index()
        )
        projects = jobs.groupby("project").work.sum() / jobs.work.sum()
        if self.reservations.slots.is_summary:
            classes, projects = classes[:0], projects[:0]
        return busy_hours.section(summary, self._profiles[0], weekly, classes, projects, self.settings, self.scope)

    @cached_property
    def _today(self) -> Outcome:
        return self.reservations.planner.outcome(self.reservations.all[0].today)

    @cached_property
    def _searched(self) -> list[Outcome]:
        return self.reservations.planner.search()

    @cached_property
    def advice(self) -> capacity.Advice:
        planner, main, today = self.reservations.planner, self.reservations.all[0], self._today
        best = recommended([*self._searched, today], self.settings.grade_of_service)
        return capacity.Advice(
            main.name,
            today,
            best,
            planner.by_class(best or today, today),
            fit(planner.jobs, today),
            self.reservations.slots.is_approximate or self.reservations.slots.is_summary,
            bool(main.stated_most or main.is_on_demand),
            main.record.days,
            busy_hour(self._profiles[0]),
            self.settings,
            self.reservations.slot_price[1],
            planner.slot_price,
            bool(main.record.running[main.record.is_working].any()),
        )

    def scenarios(self) -> Section:
        if self.reservations.slots.is_summary:
            return absent(NO_JOBS)
        planner, today, best = self.reservations.planner, self._today, self.advice.best
        outcomes = [today, *map(planner.outcome, self.settings.scenarios or planner.usual_scenarios())]
        outcomes += [best] if best and best.choice.name not in [outcome.choice.name for outcome in outcomes] else []
        classes = pd.concat(planner.by_class(outcome, today) for outcome in outcomes)
        return capacity.scenarios_section(outcomes, classes, self.scope)

    def frontier(self) -> Section:
        if self.reservations.slots.is_summary:
            return absent(NO_JOBS)
        return capacity.frontier_section(self._searched, self.advice, self.scope)

    def probe(self) -> Section:
        if self.reservations.slots.is_summary:
            return absent(NO_JOBS)
        outcomes = [self._today] + [best for best in [self.advice.best] if best and best is not self._today]
        frames = [self.reservations.planner.probe(outcome).assign(name=outcome.choice.name) for outcome in outcomes]
        return busy_hours.probe_section(pd.concat(frames), self.settings, self.scope)
