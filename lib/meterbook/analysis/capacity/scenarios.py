"""Each choice of capacity, replayed and priced."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from meterbook.analysis.autoscale import HOLD_SECONDS, HOUR, SLOT_STEP, granted_slot_seconds, slot_bill
from meterbook.analysis.capacity.record import Record
from meterbook.analysis.capacity.simulator import Load, Replay, Rules, simulate
from meterbook.model.capacity import STANDARD_SLOTS, Capacity, Scenario
from meterbook.model.querying import BYTES_PER_TIB

CLASSES = ("interactive", "dashboard", "batch")
EDITION_PRICES = {"standard": 0.04, "enterprise": 0.06, "enterprise_plus": 0.10}
COMMITTED_SHARE = {0: 1.0, 1: 0.8, 3: 0.6}
ON_DEMAND_SLOTS = 2_000
HOURS_PER_YEAR = 8_760
BURST_SECONDS = 5
NOTICED_RATIO = 1.25
SEARCHED_SIZES = 12
PROBE_STEP_SECONDS = 120
PROBE_PATIENCE_SECONDS = 4 * HOUR


@dataclass(frozen=True)
class Outcome:
    """`choice` has its baseline and maximum filled in. `poor_share` is of working time, short of slots."""

    choice: Scenario
    yearly_cost: float | None
    seconds: np.ndarray
    waiting_hours: float
    poor_share: float

    def break_even(self, today: "Outcome") -> float | None:
        """The value of an analyst's hour at which this and today are equally good, if they trade cost for waiting."""
        if self.yearly_cost is None or today.yearly_cost is None or abs(today.waiting_hours - self.waiting_hours) < 1:
            return None
        value = (self.yearly_cost - today.yearly_cost) / (today.waiting_hours - self.waiting_hours)
        return value if value > 0 else None


def yearly_slot_cost(
    baseline: int, autoscaled_slot_hours_a_day: float, price: float, commitment_years: int = 0
) -> float:
    """
    >>> round(yearly_slot_cost(100, 0, 0.054)), round(yearly_slot_cost(0, 1555.3, 0.054))
    (47304, 30655)
    """
    return price * (baseline * HOURS_PER_YEAR * COMMITTED_SHARE[commitment_years] + autoscaled_slot_hours_a_day * 365)


@dataclass(frozen=True)
class Planner:
    """`jobs` come in order of arrival, with arrival, work, limit, project, sender, job_class, bytes and recorded."""

    jobs: pd.DataFrame
    record: Record
    today: Scenario
    settings: Capacity
    slot_price: float | None
    tib_price: float | None

    def resolved(self, scenario: Scenario) -> Scenario:
        today = self.today
        is_sized = scenario.slots or scenario.max_slots or scenario.baseline is not None
        on_demand = scenario.on_demand or (today.on_demand and not is_sized)
        baseline = (
            scenario.slots
            or scenario.baseline
            or (0 if is_sized or scenario.edition == "standard" else today.baseline or 0)
        )
        most = (
            ON_DEMAND_SLOTS
            if on_demand
            else scenario.slots or scenario.max_slots or max(today.max_slots or 0, baseline)
        )
        edition = scenario.edition or today.edition
        filled = {
            "baseline": 0 if on_demand else baseline,
            "max_slots": min(most, STANDARD_SLOTS) if edition == "standard" and not on_demand else most,
        }
        fluid = today.fluid if scenario.fluid is None else scenario.fluid
        return scenario.model_copy(update={**filled, "on_demand": on_demand, "fluid": fluid, "edition": edition})

    @cached_property
    def _load(self) -> Load:
        return Load.of(*(self.jobs[name].to_numpy() for name in ("arrival", "work", "limit", "project")))

    @cached_property
    def _is_interactive(self) -> np.ndarray:
        return (self.jobs.job_class == "interactive").to_numpy()

    def _arranged(self, choice: Scenario) -> pd.DataFrame:
        """The jobs as the choice would send them."""
        jobs = self.jobs
        if choice.projects:
            kind, classes = pd.factorize(jobs.job_class, sort=True)
            # Each class has projects of its own, and its senders take turns among them.
            own = np.maximum((choice.projects - kind + len(classes) - 1) // len(classes), 1)
            jobs = jobs.assign(project=(kind + len(classes) * (jobs.sender.to_numpy() % own)) % choice.projects)
        if choice.stagger_seconds:
            tiles = jobs[jobs.job_class == "dashboard"]
            burst = (
                (tiles.groupby("sender").arrival.diff().fillna(np.inf) > BURST_SECONDS).groupby(tiles.sender).cumsum()
            )
            delay = tiles.groupby([tiles.sender, burst]).cumcount() * choice.stagger_seconds
            jobs = jobs.assign(arrival=jobs.arrival + delay.reindex(jobs.index, fill_value=0)).sort_values(
                "arrival", kind="stable"
            )
        return jobs

    def _rules(self, choice: Scenario) -> Rules:
        hold = 0 if choice.fluid else HOLD_SECONDS
        return Rules(
            choice.max_slots or 0,
            choice.baseline or 0,
            choice.lag_seconds,
            hold,
            choice.concurrency,
            self.settings.slots_per_job,
        )

    def _replay(self, choice: Scenario) -> Replay:
        jobs = self._arranged(choice)
        load = (
            self._load
            if jobs is self.jobs
            else Load.of(*(jobs[n].to_numpy() for n in ("arrival", "work", "limit", "project")))
        )
        replay = simulate(load, self._rules(choice), len(self.record.used))
        return replay if jobs is self.jobs else replace(replay, finish=replay.finish[np.argsort(jobs.index)])

    def _cost(self, choice: Scenario, used: np.ndarray) -> float | None:
        if choice.on_demand:
            is_known = self.tib_price is not None and self.jobs.bytes.notna().mean() > 0.9
            return (
                self.jobs.bytes.sum() / BYTES_PER_TIB * (self.tib_price or 0) * 365 / self.record.days
                if is_known
                else None
            )
        if self.slot_price is None:
            return None
        price = (
            self.slot_price
            * EDITION_PRICES[choice.edition or "enterprise"]
            / EDITION_PRICES[self.today.edition or "enterprise"]
        )
        baseline, most = choice.baseline or 0, choice.max_slots or 0
        granted = granted_slot_seconds(used, baseline, most, bool(choice.fluid))
        # A backlog past the end of the record is worked off at full size.
        granted += max(used[-1] - most, 0) * (most - baseline) / most
        return yearly_slot_cost(baseline, granted / HOUR / self.record.days, price, choice.commitment_years)

    def _outcome(self, choice: Scenario, replay: Replay) -> Outcome:
        seconds = replay.finish - self.jobs.arrival.to_numpy()
        waiting = seconds[self._is_interactive].sum() / HOUR * 365 / self.record.days
        poor = float(replay.poor.mean(where=self.record.is_working))
        return Outcome(choice, self._cost(choice, replay.used), seconds, float(waiting), poor)

    def outcome(self, scenario: Scenario) -> Outcome:
        choice = self.resolved(scenario)
        return self._outcome(choice, self._replay(choice))

    def usual_scenarios(self) -> list[Scenario]:
        most = self.record.peak if self.today.on_demand else self.today.max_slots or SLOT_STEP
        larger = int(np.ceil(1.5 * most / SLOT_STEP) * SLOT_STEP)
        return [
            *[Scenario(name=f"{most:,} fixed slots", slots=most)] * (self.today.baseline != most),
            Scenario(name=f"{larger:,} fixed slots", slots=larger),
            Scenario(name=f"Autoscale to {2 * most:,}", max_slots=2 * most),
            Scenario(name=f"Fluid scaling to {2 * most:,}", max_slots=2 * most, fluid=True),
            *[Scenario(name="On demand", on_demand=True)] * (not self.today.on_demand),
            Scenario(name="At most 8 jobs at once", concurrency=8),
            Scenario(name="Four projects", projects=4),
            *[Scenario(name="Tiles 5 s apart", stagger_seconds=5)] * bool((self.jobs.job_class == "dashboard").any()),
        ]

    def search(self) -> list[Outcome]:
        """For each maximum, its cheapest baseline. Without a lag, the baseline changes the cost and not the timing."""
        least = max(SLOT_STEP, self.jobs.work.sum() / (self.record.days * 86_400))
        most = max(8 * self.record.peak, least)
        most = min(most, STANDARD_SLOTS) if self.today.edition == "standard" else most
        sizes = {
            int(np.ceil(size / SLOT_STEP - 1e-9) * SLOT_STEP)
            for size in np.geomspace(min(least, most), most, SEARCHED_SIZES)
        }
        found = {size: self._cheapest(size) for size in sorted(sizes | {min(self.record.peak, max(sizes))})}
        # Close in on the smallest size that meets the grade of service.
        while passing := [size for size in found if found[size].poor_share <= self.settings.grade_of_service]:
            low, high = max((size for size in found if size < min(passing)), default=min(passing)), min(passing)
            if high - low <= max(SLOT_STEP, high // 20):
                break
            middle = (low + high) // (2 * SLOT_STEP) * SLOT_STEP
            found[middle] = self._cheapest(middle)
        return [found[size] for size in sorted(found)]

    def _cheapest(self, most: int) -> Outcome:
        choice = self.resolved(Scenario(name="searched", max_slots=most))
        replay = self._replay(choice)
        # A baseline pays only up to the level that is granted nearly all the time.
        granted = slot_bill(replay.used, 0, most, bool(choice.fluid), self.record.span).granted[self.record.whole_days]
        levels = (
            {0}
            if choice.edition == "standard"
            else {0, *np.quantile(granted, [0.02, 0.1, 0.3], method="lower").astype(int).tolist()}
        )
        options = [choice.model_copy(update={"baseline": level}) for level in sorted(levels)]
        best = min(options, key=lambda option: self._cost(option, replay.used) or 0)
        name = f"{most:,} fixed slots" if best.baseline == most else f"Autoscale from {best.baseline:,} to {most:,}"
        return self._outcome(best.model_copy(update={"name": name}), replay)

    def probe(self, outcome: Outcome) -> pd.DataFrame:
        """One more query at each even minute from two hours before the fullest working day to two hours after it."""
        record, settings, jobs = self.record, self.settings, self._arranged(outcome.choice)
        arrival, work, limit, project = (jobs[name].to_numpy() for name in ("arrival", "work", "limit", "project"))
        people = project[(jobs.job_class == "interactive").to_numpy()]
        own_project = np.bincount(people if len(people) else project).argmax()
        opens = np.flatnonzero(np.diff(record.is_working.astype(np.int8), prepend=0) > 0)
        length = (settings.working_hours[1] - settings.working_hours[0]) * HOUR
        day = int(opens[np.argmax([record.running[start : start + length].sum() for start in opens])])
        starts = np.arange(
            max(day - 2 * HOUR, 0), min(day + length + 2 * HOUR, len(record.used) - 1) + 1, PROBE_STEP_SECONDS
        )
        # Nothing before the last moment at which the reservation stood empty can matter.
        finish = (self.jobs.arrival.to_numpy() + outcome.seconds)[jobs.index]
        fresh = np.flatnonzero(
            arrival >= np.maximum.accumulate(np.r_[0, finish[:-1] + HOLD_SECONDS * bool(outcome.choice.lag_seconds)])
        )
        durations = []
        for start in starts:
            at, last = np.searchsorted(arrival, [start, start + PROBE_PATIENCE_SECONDS], side="right")
            first = fresh[max(np.searchsorted(fresh, at) - 1, 0)] if at else 0
            added = np.array([start, settings.probe_slot_seconds, settings.probe_slots, own_project], float)
            load = Load.of(
                *(
                    np.insert(v[first:last], at - first, x)
                    for v, x in zip((arrival, work, limit, project), added, strict=True)
                )
            )
            durations.append(simulate(load, self._rules(outcome.choice), 1, at - first).finish[at - first] - start)
        return pd.DataFrame({"second": record.origin + starts, "seconds": durations})

    def by_class(self, outcome: Outcome, today: Outcome) -> pd.DataFrame:
        rows = []
        for name in CLASSES:
            if (own := (self.jobs.job_class == name).to_numpy()).any():
                now, then = outcome.seconds[own], today.seconds[own]
                shares = (then > NOTICED_RATIO * now + 1).mean(), (now > NOTICED_RATIO * then + 1).mean()
                rows.append((outcome.choice.name, name, *np.quantile(now, [0.5, 0.95]), *shares))
        return pd.DataFrame(
            rows, columns=["name", "job_class", "p50_seconds", "p95_seconds", "faster_share", "slower_share"]
        )


def fit(jobs: pd.DataFrame, today: Outcome) -> float:
    """The share of jobs whose replayed duration is within a quarter, or two seconds, of the recorded one.

    A job that was never starved fits by construction, so the starved ones must fit by themselves too.
    """
    is_close = np.abs(today.seconds - jobs.recorded) <= np.maximum(0.25 * jobs.recorded, 2)
    starved = is_close[jobs.fed_seconds < jobs.seconds]
    return float(min(is_close.mean(), starved.mean() if len(starved) >= 10 else 1))


def recommended(searched: Sequence[Outcome], target: float) -> Outcome | None:
    """The cheapest that meets the grade of service. Within half a percent of it, less waiting wins."""
    passing = [o for o in searched if o.poor_share <= target and o.yearly_cost is not None]
    least = min((o.yearly_cost or 0 for o in passing), default=0)
    return min(
        (o for o in passing if (o.yearly_cost or 0) <= 1.005 * least), key=lambda o: o.waiting_hours, default=None
    )
