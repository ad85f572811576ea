"""What capacity goes unused, when jobs are short of it, and which size to move to."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Literal

import numpy as np
import pandas as pd

from meterbook.analysis.autoscale import HOUR
from meterbook.analysis.capacity.record import busy_hour
from meterbook.analysis.capacity.suspension import replay_suspension
from meterbook.model.money import cents
from meterbook.model.parameters import Parameters
from meterbook.model.querying import SIZE_CREDITS
from meterbook.questions.capacity.planner import EDITION_PRICES, NOTICED_RATIO, Outcome, Planner
from meterbook.questions.capacity.reservations import DAY, Reservation

TRUSTED_FIT = 0.7
# A saving smaller than this is not worth a change.
LEAST_SAVING = 0.03
# A class of jobs gains or loses once this share of it does.
NOTICED_SHARE = 0.1
FULL_UTILISATION = 0.9
SOLE_PROJECT_SHARE = 0.95
SUSPEND_SECONDS = (30, 60, 120, 300, 600, 1800)
TRUSTED_METER_ERROR = 0.25

Verdict = Literal["too_coarse", "poor_fit", "no_price", "no_size", "no_working_jobs", "no_bytes", "keep", "move"]


@dataclass(frozen=True)
class SlotPrice:
    """The price of a slot-hour in today's edition."""

    amount: float | None
    is_list: bool


def slot_price(main: Reservation, parameters: Parameters, currency: str) -> SlotPrice:
    price, is_list = parameters.price("slot_hour", currency)
    by_edition = EDITION_PRICES[main.today.edition or "enterprise"] / EDITION_PRICES["enterprise"] if is_list else 1
    return SlotPrice(None if price is None else float(price) * by_edition, is_list)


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
    modelled = [bill.billed.sum() / HOUR for bill in bills]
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
    """The size for the main reservation. `best` is None where none that was `searched` meets the grade of service."""

    main: Reservation
    today: Outcome
    searched: list[Outcome]
    best: Outcome | None
    slower_classes: list[str]
    fit: float
    is_approximate: bool
    price: SlotPrice

    @property
    def target(self) -> float:
        return self.main.settings.grade_of_service

    @property
    def busy_hour(self) -> int:
        return busy_hour(self.main.profile)

    @property
    def is_confident(self) -> bool:
        return self.fit >= TRUSTED_FIT and not self.is_approximate

    @property
    def verdict(self) -> Verdict:
        """Whether to move to `best` or keep today's size, or else why no size is recommended."""
        today, best, record = self.today, self.best, self.main.record
        if not self.is_confident:
            return "too_coarse" if self.is_approximate else "poor_fit"
        if best is None or best.yearly_cost is None:
            return "no_price" if self.price.amount is None else "no_size"
        if not record.running[record.is_working].any():
            return "no_working_jobs"
        if today.yearly_cost is None:
            return "no_bytes"
        saves_little = today.yearly_cost and best.yearly_cost > (1 - LEAST_SAVING) * today.yearly_cost
        return "keep" if best is today or (today.poor_share <= self.target and saves_little) else "move"

    @property
    def yearly_change(self) -> float:
        """What a move to `best` adds to the cost, where both are priced."""
        assert self.best and self.best.yearly_cost is not None and self.today.yearly_cost is not None
        return self.best.yearly_cost - self.today.yearly_cost

    def saving(self, months: int) -> Decimal | None:
        return cents(-self.yearly_change / 12 * months) if self.yearly_change < 0 else None


def advise(main: Reservation, planner: Planner, price: SlotPrice, is_approximate: bool) -> Advice:
    """The cheapest size that meets the grade of service. Within half a percent of it, less waiting wins."""
    today, searched, target = planner.outcome(main.today), planner.search(), main.settings.grade_of_service
    passing = [(o.yearly_cost, o) for o in [*searched, today] if o.poor_share <= target and o.yearly_cost is not None]
    least = min((cost for cost, _ in passing), default=0)
    best = min((o for cost, o in passing if cost <= 1.005 * least), key=lambda o: o.waiting_hours, default=None)
    classes = planner.by_class(best or today, today)
    slower = classes.job_class[classes.slower_share > NOTICED_SHARE].tolist()
    return Advice(main, today, searched, best, slower, _fit(planner.jobs, today), is_approximate, price)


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
    if advice.best and advice.best.choice.name not in [outcome.choice.name for outcome in outcomes]:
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


def effect(faster_share: float, slower_share: float) -> Literal["gains", "loses"] | None:
    """What a choice does to a class of jobs, on balance."""
    if faster_share > slower_share + NOTICED_SHARE:
        return "gains"
    return "loses" if slower_share > faster_share + NOTICED_SHARE else None


def probes(planner: Planner, advice: Advice) -> pd.DataFrame:
    """One more query's duration by its start: today, and at the best size."""
    outcomes = [advice.today, advice.best] if advice.best and advice.best is not advice.today else [advice.today]
    return pd.concat(map(planner.probe, outcomes), ignore_index=True)


def share_near_best(seconds: pd.Series) -> float:
    return float((seconds <= NOTICED_RATIO * seconds.min()).mean())


@dataclass(frozen=True)
class Suspensions:
    """Snowflake's warehouses under each auto-suspend setting, and under today's with the model's `error`."""

    replays: pd.DataFrame
    today: pd.DataFrame
    today_seconds: int

    @property
    def idle_share(self) -> float:
        unused = self.today.idle_hours.sum() + self.today.minimum_hours.sum()
        return unused / (self.today.busy_hours.sum() + unused or 1)

    @property
    def is_trusted(self) -> bool:
        return bool((self.today.error.abs() <= TRUSTED_METER_ERROR).all())


def suspensions(
    queries: pd.DataFrame, metered: dict[str, float], today_seconds: int, price: Decimal | None
) -> Suspensions:
    rows = []
    for name, own in queries.groupby("warehouse"):
        rate = own["size"].map(SIZE_CREDITS).median()
        for setting in sorted({*SUSPEND_SECONDS, today_seconds}):
            replay = replay_suspension(own.starts.to_numpy(), own.ends.to_numpy(), setting)
            hours = (seconds / HOUR for seconds in (replay.busy, replay.idle, replay.minimum))
            rows.append((name, setting, *hours, replay.resumes, replay.billed / HOUR * rate))
    columns = ["warehouse", "auto_suspend_seconds", "busy_hours", "idle_hours", "minimum_hours", "resumes", "credits"]
    replays = pd.DataFrame(rows, columns=columns)
    replays["cost"] = replays.credits * float(price or "nan")
    replays["metered_credits"] = replays.warehouse.map(metered).astype(float)
    today = replays[replays.auto_suspend_seconds == today_seconds].sort_values("credits", ascending=False)
    error = today.credits / today.metered_credits.where(today.metered_credits > 0) - 1
    return Suspensions(replays, today.assign(error=error), today_seconds)
