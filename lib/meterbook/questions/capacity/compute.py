"""What capacity goes unused, when jobs are short of it, and which size to move to."""

from dataclasses import dataclass, replace
from datetime import date
from decimal import Decimal
from typing import Literal

import numpy as np
import pandas as pd

from meterbook.analysis.autoscale import DAY, HOUR
from meterbook.analysis.capacity.record import busy_hour
from meterbook.model.money import cents
from meterbook.questions.capacity.evidence import FULL_UTILISATION, Evidence
from meterbook.questions.capacity.planner import EDITION_PRICES, NOTICED_RATIO, SAME_COST, Outcome, Planner
from meterbook.questions.capacity.reservations import Reservation

TRUSTED_FIT = 0.7
# A saving smaller than this is not worth a change.
LEAST_SAVING = 0.03
# A class of jobs gains or loses once this share of it does.
NOTICED_SHARE = 0.1
SOLE_PROJECT_SHARE = 0.95

Verdict = Literal[
    "too_coarse",
    "poor_fit",
    "no_price",
    "no_size",
    "no_working_jobs",
    "no_bytes",
    "partial",
    "overpriced",
    "lends",
    "maybe_committed",
    "committed",
    "keep",
    "move",
]


def slot_price(main: Reservation, price: Decimal | None, is_list: bool) -> float | None:
    """The price of a slot-hour in today's edition. The list price is Enterprise's."""
    by_edition = EDITION_PRICES[main.today.edition or "enterprise"] / EDITION_PRICES["enterprise"] if is_list else 1
    return None if price is None else float(price) * by_edition


@dataclass(frozen=True)
class Overhead:
    """Slot-hours used and billed. `modelled` is set where `billed` was recorded. `causes` are as in a `SlotBill`."""

    used: float
    billed: float
    modelled: float | None
    causes: list[float]
    recorded_seconds: int
    hourly: pd.DataFrame
    baseline: int


def overhead(reserved: list[Reservation]) -> Overhead:
    bills, recorded = [each.bill for each in reserved], [each.recorded_slot_hours for each in reserved]
    modelled = [each.modelled_slot_hours for each in reserved]
    first, last = min(bill.recorded.start for bill in bills), max(bill.recorded.stop for bill in bills)
    hours = np.arange(first // HOUR, last // HOUR + 1)
    hourly = pd.DataFrame({"hour": pd.to_datetime(reserved[0].record.origin + HOUR * hours, unit="s")})
    for name in ("used", "billed"):
        hourly[name] = np.sum([getattr(bill, name) for bill in bills], axis=0).reshape(-1, HOUR).mean(axis=1)[hours]
    return Overhead(
        used=sum(bill.used.sum() for bill in bills) / HOUR,
        billed=sum(model if known is None else known for known, model in zip(recorded, modelled, strict=True)),
        modelled=sum(modelled) if any(known is not None for known in recorded) else None,
        causes=np.sum([bill.causes for bill in bills], axis=0).tolist(),
        recorded_seconds=last - first,
        hourly=hourly,
        baseline=bills[0].baseline,
    )


def waste_by_sender(jobs: pd.DataFrame) -> pd.DataFrame:
    """The slot-hours that each sender used and left unused, most unused first."""
    senders = jobs.groupby("sender").agg(jobs=("work", "size"), used=("work", "sum"), unused=("waste", "sum"))
    senders[["used", "unused"]] /= HOUR
    return senders.nlargest(len(senders), "unused").reset_index()


@dataclass(frozen=True)
class BusyHours:
    """Every reservation in sum and by hour of the week; and the first one's day, jobs, and shares by project."""

    reservations: pd.DataFrame
    weekly: pd.DataFrame
    profile: pd.DataFrame
    classes: pd.DataFrame
    projects: pd.Series

    @property
    def full_hours(self) -> int:
        return int((self.profile.utilisation >= FULL_UTILISATION).sum())

    @property
    def is_even(self) -> bool:
        """Whether jobs get the same slots in each of several hours, so that none is the busy one."""
        slots = self.profile.slots_per_job
        return bool(slots.count() > 1 and slots.min() == slots.max())

    @property
    def is_one_project(self) -> bool:
        return bool(self.projects.max() > SOLE_PROJECT_SHARE)


def busy_hours(reservations: list[Reservation], jobs: pd.DataFrame) -> BusyHours:
    rows, weeks = [], []
    for each in reservations:
        record, used = each.record, each.record.used.sum()
        poor_share = record.grade_of_service(each.settings.slots_per_job)
        rows.append(
            (each.name, used / HOUR, used / (record.days * DAY * each.size), busy_hour(each.profile), poor_share)
        )
        weeks.append(record.profile(each.size, by_weekday=True))
        weeks[-1].insert(0, "reservation", each.name)
    sums = pd.DataFrame(rows, columns=["reservation", "slot_hours", "utilisation", "busy_hour", "grade_of_service"])
    work, total = jobs.groupby("job_class").work, jobs.work.sum()
    classes = pd.DataFrame(
        {"jobs": work.size(), "job_share": work.size() / len(jobs), "work_share": work.sum() / total}
    )
    projects = jobs.groupby("project").work.sum() / total
    return BusyHours(sums, pd.concat(weeks), reservations[0].profile, classes.reset_index(), projects)


@dataclass(frozen=True)
class Advice:
    """The size for the main reservation. `best` is None where none that was `searched` meets the grade of service.

    `freed` is the advice as it would be without the committed slots, if there are any.
    """

    main: Reservation
    today: Outcome
    searched: list[Outcome]
    best: Outcome | None
    slower_classes: list[str]
    fit: float
    is_approximate: bool
    evidence: Evidence
    freed: "Advice | None" = None

    @property
    def target(self) -> float:
        return self.main.settings.grade_of_service

    @property
    def busy_hour(self) -> int:
        return busy_hour(self.main.profile)

    @property
    def verdict(self) -> Verdict:
        """Whether to move to `best` or keep today's size, or else why no size is recommended."""
        today, best, record = self.today, self.best, self.main.record
        if self.is_approximate or self.fit < TRUSTED_FIT:
            return "too_coarse" if self.is_approximate else "poor_fit"
        if self.evidence.gap(self.main):
            return "partial"
        if best is None or best.yearly_cost is None:
            return "no_price" if self.evidence.price is None else "no_size"
        if not record.running[record.is_working].any():
            return "no_working_jobs"
        if today.yearly_cost is None:
            return "no_bytes"
        saves_little = today.yearly_cost and best.yearly_cost > (1 - LEAST_SAVING) * today.yearly_cost
        if best is not today and not (today.poor_share <= self.target and saves_little):
            return self._obstacle(best) or "move"
        freed = self.freed
        if not (freed and freed.best) or (freed.best.yearly_cost or 0) > (1 - LEAST_SAVING) * today.yearly_cost:
            return "keep"
        if freed.verdict != "move":
            return freed.verdict
        return "committed" if self.main.settings.commitment else "maybe_committed"

    def _obstacle(self, best: Outcome) -> Verdict | None:
        """Why a move might hurt jobs that were not replayed, or might not lower the bill."""
        main, evidence, saves = self.main, self.evidence, self.yearly_change < 0
        cuts_baseline = (best.choice.baseline or 0) < (main.today.baseline or 0)
        if (saves or cuts_baseline or (best.choice.max_slots or 0) < main.size) and not evidence.is_whole(main):
            return "partial"
        if cuts_baseline and evidence.borrowers(main):
            return "lends"
        if saves and evidence.is_overpriced(main):
            return "overpriced"
        # A commitment to spend can cover autoscaled slots too.
        return "maybe_committed" if saves and evidence.billed.has_commitment and not main.settings.commitment else None

    @property
    def is_withheld(self) -> bool:
        """Whether the exports leave open what a change would do, so that no choice may be called the best."""
        return self.verdict in ("too_coarse", "poor_fit", "partial", "overpriced", "lends", "maybe_committed")

    @property
    def yearly_change(self) -> float:
        """What a move to `best` adds to the cost, where both are priced."""
        assert self.best and self.best.yearly_cost is not None and self.today.yearly_cost is not None
        return self.best.yearly_cost - self.today.yearly_cost

    def saving(self, months: int) -> Decimal | None:
        return cents(-self.yearly_change / 12 * months) if self.yearly_change < 0 else None


def advise(main: Reservation, planner: Planner, evidence: Evidence, is_approximate: bool) -> Advice:
    """The cheapest size that meets the grade of service. Within half a percent of it, less waiting wins."""
    today, searched, target = planner.outcome(main.today), planner.search(), main.settings.grade_of_service
    passing = [(o.yearly_cost, o) for o in [*searched, today] if o.poor_share <= target and o.yearly_cost is not None]
    least = min((cost for cost, _ in passing), default=0)
    best = min((o for cost, o in passing if cost <= SAME_COST * least), key=lambda o: o.waiting_hours, default=None)
    slower = losers(planner.by_class(best or today, today))
    freed = advise(main, replace(planner, committed=0), evidence, is_approximate) if planner.committed else None
    fit = _fit(planner.jobs, today)
    return Advice(main, today, searched, best, slower, fit, is_approximate, evidence, freed)


def losers(classes: pd.DataFrame) -> list[str]:
    """The classes of job that one choice slows in part, even where more of them gain."""
    return classes.job_class[classes.slower_share > NOTICED_SHARE].tolist()


def committed_slots(main: Reservation, evidence: Evidence, today: date) -> int:
    """The slots that stay on the bill whatever is chosen. A baseline does, until it is known to be free."""
    if commitment := main.settings.commitment:
        return 0 if commitment.ends and commitment.ends <= today else commitment.slots
    return main.today.baseline or 0 if evidence.may_be_committed(main) else 0


def _fit(jobs: pd.DataFrame, today: Outcome) -> float:
    """The share of jobs whose replayed duration is within a quarter, or two seconds, of the recorded one.

    A job that was never starved fits by construction, so the starved ones must fit by themselves too.
    """
    is_close = np.abs(today.seconds - jobs.recorded) <= np.maximum(0.25 * jobs.recorded, 2)
    starved = is_close[jobs.fed_seconds < jobs.seconds]
    return float(min(is_close.mean(), starved.mean() if len(starved) >= 10 else 1))


def scenarios(planner: Planner, advice: Advice) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Today, the user's choices or the usual ones, and the best: each in sum, and by class of job."""
    outcomes = [advice.today, *map(planner.outcome, planner.settings.scenarios or planner.usual_scenarios())]
    names = [outcome.choice.name for outcome in outcomes]
    if advice.best and not advice.is_withheld and advice.best.choice.name not in names:
        outcomes.append(advice.best)
    return compared(outcomes, advice.today), pd.concat(planner.by_class(each, advice.today) for each in outcomes)


def compared(outcomes: list[Outcome], today: Outcome) -> pd.DataFrame:
    """A row for each outcome."""
    return pd.DataFrame(
        {
            "name": outcome.choice.name,
            "yearly_cost": None if outcome.yearly_cost is None else cents(outcome.yearly_cost),
            "p50_seconds": np.quantile(outcome.seconds, 0.5),
            "p95_seconds": np.quantile(outcome.seconds, 0.95),
            "waiting_hours": outcome.waiting_hours,
            "break_even_hour_value": outcome.break_even(today),
            "poor_share": outcome.poor_share,
            "baseline": outcome.choice.baseline,
            "max_slots": outcome.choice.max_slots,
        }
        for outcome in outcomes
    )


def effect(faster_share: float, slower_share: float) -> Literal["gains", "loses", "mixed"] | None:
    """What a choice does to a class of jobs."""
    if faster_share > NOTICED_SHARE:
        return "mixed" if slower_share > NOTICED_SHARE else "gains"
    return "loses" if slower_share > NOTICED_SHARE else None


def probes(planner: Planner, advice: Advice) -> pd.DataFrame:
    """One more query's duration by its start: today, and at the recommended size."""
    outcomes = [advice.today, advice.best] if advice.best and advice.verdict == "move" else [advice.today]
    return pd.concat(map(planner.probe, outcomes), ignore_index=True)


def share_near_best(seconds: pd.Series) -> float:
    return float((seconds <= NOTICED_RATIO * seconds.min()).mean())
