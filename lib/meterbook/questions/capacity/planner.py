"""Each choice of capacity, replayed and priced."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd

from meterbook.analysis.autoscale import DAY, HOLD_SECONDS, HOUR, SLOT_STEP, slot_bill
from meterbook.analysis.capacity.record import Record
from meterbook.analysis.capacity.simulator import Load, Replay, Rules, simulate
from meterbook.model.capacity import STANDARD_SLOTS, Capacity, Scenario
from meterbook.model.querying import BYTES_PER_TIB

CLASSES = ("interactive", "dashboard", "batch")
EDITION_PRICES = {"standard": 0.04, "enterprise": 0.06, "enterprise_plus": 0.10}
COMMITTED_SHARE = {0: 1.0, 1: 0.8, 3: 0.6}
PROJECT_SLOTS, ORGANISATION_SLOTS = 2_000, 20_000
# Costs that are this close count as equal.
SAME_COST = 1.005
HOURS_PER_YEAR = 8_760
BURST_SECONDS = 5
NOTICED_RATIO = 1.25
SEARCHED_SIZES = 12
LOAD_COLUMNS = ("arrival", "work", "limit", "project")
PROBE_STEP_SECONDS = 120
PROBE_PATIENCE_SECONDS = 4 * HOUR


@dataclass(frozen=True)
class Outcome:
    """A choice as replayed, with its baseline and maximum filled in. `poor_share` is of working time."""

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


def on_demand_slots(projects: int) -> int:
    """The most slots that so many projects get on demand."""
    return min(PROJECT_SLOTS * projects, ORGANISATION_SLOTS)


def yearly_slot_cost(
    baseline: int, autoscaled_slot_hours_a_day: float, price: float, commitment_years: int = 0
) -> float:
    """A year of a baseline and of autoscaling above it.

    >>> round(yearly_slot_cost(100, 0, 0.054)), round(yearly_slot_cost(0, 1555.3, 0.054))
    (47304, 30655)
    """
    return price * (baseline * HOURS_PER_YEAR * COMMITTED_SHARE[commitment_years] + autoscaled_slot_hours_a_day * 365)


@dataclass(frozen=True)
class Planner:
    """Replays a reservation's `jobs`, which come in order of arrival, under other choices than today's.

    Every choice pays for the `committed` slots, at a discount if the settings describe their commitment.
    """

    jobs: pd.DataFrame
    record: Record
    today: Scenario
    settings: Capacity
    slot_price: float | None
    tib_price: float | None
    committed: int = 0

    def resolved(self, scenario: Scenario) -> Scenario:
        """The scenario, with what it leaves out as it is today."""
        today, edition = self.today, scenario.edition or self.today.edition
        is_sized = scenario.slots or scenario.max_slots or scenario.baseline is not None
        on_demand = scenario.on_demand or (today.on_demand and not is_sized)
        kept_baseline = 0 if is_sized or scenario.edition == "standard" else today.baseline or 0
        baseline = scenario.slots or scenario.baseline or kept_baseline
        most = scenario.slots or scenario.max_slots or max(today.max_slots or 0, baseline)
        if on_demand:
            baseline, most = 0, on_demand_slots(scenario.projects or self.jobs.project.nunique())
        elif edition == "standard":
            most = min(most, STANDARD_SLOTS)
        fluid = today.fluid if scenario.fluid is None else scenario.fluid
        filled = {"baseline": baseline, "max_slots": most, "on_demand": on_demand, "fluid": fluid, "edition": edition}
        return scenario.model_copy(update=filled)

    @cached_property
    def _load(self) -> Load:
        return Load.of(*(self.jobs[name].to_numpy() for name in LOAD_COLUMNS))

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
            starts_burst = tiles.groupby("sender").arrival.diff().fillna(np.inf) > BURST_SECONDS
            place = tiles.groupby([tiles.sender, starts_burst.groupby(tiles.sender).cumsum()]).cumcount()
            delay = place.reindex(jobs.index, fill_value=0) * choice.stagger_seconds
            jobs = jobs.assign(arrival=jobs.arrival + delay).sort_values("arrival", kind="stable")
        return jobs

    def _rules(self, choice: Scenario) -> Rules:
        return Rules(
            most=choice.max_slots or 0,
            baseline=choice.baseline or 0,
            lag_seconds=choice.lag_seconds,
            hold_seconds=0 if choice.fluid else HOLD_SECONDS,
            concurrency=choice.concurrency,
            poor_slots=self.settings.slots_per_job,
            project_most=PROJECT_SLOTS if choice.on_demand else np.inf,
        )

    def _replay(self, choice: Scenario) -> Replay:
        jobs, rules, seconds = self._arranged(choice), self._rules(choice), len(self.record.used)
        if jobs is self.jobs:
            return simulate(self._load, rules, seconds)
        replay = simulate(Load.of(*(jobs[name].to_numpy() for name in LOAD_COLUMNS)), rules, seconds)
        return replace(replay, finish=replay.finish[np.argsort(jobs.index)])

    def _cost(self, choice: Scenario, used: np.ndarray) -> float | None:
        years = self.settings.commitment.years if self.settings.commitment else 0
        sunk = yearly_slot_cost(self.committed, 0, self.slot_price or 0, years)
        if choice.on_demand:
            if self.tib_price is None or self.jobs.bytes.notna().mean() <= 0.9:
                return None
            return sunk + self.jobs.bytes.sum() / BYTES_PER_TIB * self.tib_price * 365 / self.record.days
        if self.slot_price is None:
            return None
        chosen, present = (EDITION_PRICES[each.edition or "enterprise"] for each in (choice, self.today))
        # Committed slots serve their own edition, and are taken before any that autoscale.
        paid = self.committed if chosen == present else 0
        baseline, most = max(choice.baseline or 0, paid), max(choice.max_slots or 0, paid)
        granted = slot_bill(used, baseline, most, bool(choice.fluid), self.record.span).granted.sum()
        # A backlog past the end of the record is worked off at full size.
        granted += max(used[-1] - most, 0) * (most - baseline) / most
        price, daily = self.slot_price * chosen / present, granted / HOUR / self.record.days
        return sunk + yearly_slot_cost(baseline - paid, daily, price, choice.commitment_years)

    def _outcome(self, choice: Scenario, replay: Replay) -> Outcome:
        seconds = replay.finish - self.jobs.arrival.to_numpy()
        waiting = seconds[(self.jobs.job_class == "interactive").to_numpy()].sum() / HOUR * 365 / self.record.days
        poor = float(replay.poor.mean(where=self.record.is_working))
        return Outcome(choice, self._cost(choice, replay.used), seconds, float(waiting), poor)

    def outcome(self, scenario: Scenario) -> Outcome:
        choice = self.resolved(scenario)
        return self._outcome(choice, self._replay(choice))

    def usual_scenarios(self) -> list[Scenario]:
        most = self.record.peak if self.today.on_demand else self.today.max_slots or SLOT_STEP
        larger = int(np.ceil(1.5 * most / SLOT_STEP) * SLOT_STEP)
        usual = [] if self.today.baseline == most else [Scenario(name=f"{most:,} fixed slots", slots=most)]
        usual += [
            Scenario(name=f"{larger:,} fixed slots", slots=larger),
            Scenario(name=f"Autoscale to {2 * most:,}", max_slots=2 * most),
            Scenario(name=f"Fluid scaling to {2 * most:,}", max_slots=2 * most, fluid=True),
        ]
        if not self.today.on_demand:
            usual.append(Scenario(name="On demand", on_demand=True))
        usual += [Scenario(name="At most 8 jobs at once", concurrency=8), Scenario(name="Four projects", projects=4)]
        if (self.jobs.job_class == "dashboard").any():
            usual.append(Scenario(name="Tiles 5 s apart", stagger_seconds=5))
        return usual

    def search(self) -> list[Outcome]:
        """For each maximum, its cheapest baseline and scaling. Without a lag, they change only the cost."""
        least = max(SLOT_STEP, self.committed, self.jobs.work.sum() / (self.record.days * DAY))
        most = max(8 * self.record.peak, least)
        most = min(most, STANDARD_SLOTS) if self.today.edition == "standard" else most
        spaced = np.geomspace(min(least, most), most, SEARCHED_SIZES)
        sizes = {int(np.ceil(size / SLOT_STEP - 1e-9) * SLOT_STEP) for size in spaced}
        sizes.add(min(max(self.record.peak, self.committed), max(sizes)))
        found = {size: self._cheapest(size) for size in sorted(sizes)}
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
        usual = np.quantile(granted, [0.02, 0.1, 0.3], method="lower").astype(int).tolist()
        levels = {0} if choice.edition == "standard" else {max(level, self.committed) for level in (0, *usual)}
        options = [
            choice.model_copy(update={"baseline": level, "fluid": fluid})
            for fluid in sorted({bool(choice.fluid), True})
            for level in sorted(levels)
        ]
        costs = [self._cost(option, replay.used) or 0 for option in options]
        best = next(option for option, cost in zip(options, costs, strict=True) if cost <= SAME_COST * min(costs))
        name = f"{'Fluid scaling' if best.fluid else 'Autoscale'} from {best.baseline:,} to {most:,}"
        if best.baseline == most:
            name = f"{most:,} fixed slots"
        return self._outcome(best.model_copy(update={"name": name}), replay)

    def probe(self, outcome: Outcome) -> pd.DataFrame:
        """One more query at each even minute from two hours before the fullest working day to two hours after it."""
        record, settings, jobs = self.record, self.settings, self._arranged(outcome.choice)
        arrival, work, limit, project = (jobs[name].to_numpy() for name in LOAD_COLUMNS)
        people = project[(jobs.job_class == "interactive").to_numpy()]
        own_project = np.bincount(people if len(people) else project).argmax()
        opens = np.flatnonzero(np.diff(record.is_working.astype(np.int8), prepend=0) > 0)
        length = (settings.working_hours[1] - settings.working_hours[0]) * HOUR
        day = int(opens[np.argmax([record.running[start : start + length].sum() for start in opens])])
        latest = min(day + length + 2 * HOUR, len(record.used) - 1)
        starts = np.arange(max(day - 2 * HOUR, 0), latest + 1, PROBE_STEP_SECONDS)
        # Nothing before the last moment at which the reservation stood empty can matter.
        finish = (self.jobs.arrival.to_numpy() + outcome.seconds)[jobs.index]
        held = HOLD_SECONDS if outcome.choice.lag_seconds else 0
        fresh = np.flatnonzero(arrival >= np.maximum.accumulate(np.r_[0, finish[:-1] + held]))
        durations = []
        for start in starts:
            at, last = np.searchsorted(arrival, [start, start + PROBE_PATIENCE_SECONDS], side="right")
            first = fresh[max(np.searchsorted(fresh, at) - 1, 0)] if at else 0
            added = np.array([start, settings.probe_slot_seconds, settings.probe_slots, own_project], float)
            columns = zip((arrival, work, limit, project), added, strict=True)
            load = Load.of(*(np.insert(column[first:last], at - first, value) for column, value in columns))
            durations.append(simulate(load, self._rules(outcome.choice), 1, at - first).finish[at - first] - start)
        return pd.DataFrame({"second": record.origin + starts, "seconds": durations, "name": outcome.choice.name})

    def by_class(self, outcome: Outcome, today: Outcome) -> pd.DataFrame:
        """Each class's durations, and the shares of its jobs that are noticeably faster or slower than today."""
        rows = []
        for name in CLASSES:
            if (own := (self.jobs.job_class == name).to_numpy()).any():
                now, then = outcome.seconds[own], today.seconds[own]
                shares = (then > NOTICED_RATIO * now + 1).mean(), (now > NOTICED_RATIO * then + 1).mean()
                rows.append((outcome.choice.name, name, *np.quantile(now, [0.5, 0.95]), *shares))
        columns = ["name", "job_class", "p50_seconds", "p95_seconds", "faster_share", "slower_share"]
        return pd.DataFrame(rows, columns=columns)
