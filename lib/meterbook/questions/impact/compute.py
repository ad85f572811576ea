"""What a proposed change does to a pipeline's work, cost and time."""

from dataclasses import dataclass, replace
from datetime import date

import pandas as pd

from meterbook.analysis.erosion import Outlook
from meterbook.analysis.margin import Margin, outlook_of
from meterbook.model.errors import InputError, quoted
from meterbook.model.querying import BYTES_PER_TIB

GATED_RISE = 0.5
TYPICAL_RUNS = 14


@dataclass(frozen=True)
class RunCost:
    """One run. None is unknown."""

    bytes: float | None = None
    node_hours: float | None = None
    seconds: float | None = None
    nodes: float | None = None
    cost: float | None = None


@dataclass(frozen=True)
class Proposal:
    """A proposed run. `sql_bytes` and `base_sql_bytes` are dry runs of a query after and before the change."""

    stated: RunCost
    before_bytes: float | None
    sql_bytes: float | None
    base_sql_bytes: float | None
    is_reviewed: bool


@dataclass(frozen=True)
class Impact:
    """A typical run before and after a change. `runs` are the pipeline's successful ones."""

    runs: pd.DataFrame
    proposal: Proposal
    before: RunCost
    after: RunCost
    rise: float
    outlooks: tuple[Outlook, Outlook] | None = None

    @property
    def needs_review(self) -> bool:
        return self.rise > GATED_RISE

    @property
    def is_held(self) -> bool:
        return self.needs_review and not self.proposal.is_reviewed


def typical(runs: pd.DataFrame) -> RunCost:
    recent = runs.tail(TYPICAL_RUNS)
    columns = (recent.bytes, recent.node_hours, recent.hours * 3600, recent.nodes, recent.cost)
    return RunCost(*(None if column.isna().all() else float(column.median()) for column in columns))


def with_trial(stated: RunCost, trial: pd.DataFrame) -> RunCost:
    """The stated figures, filled in from the last of a trial's runs."""
    # An estimate is left out: a trial is priced as its pipeline is.
    measured = typical(trial.assign(cost=trial.cost.where(trial.cost_basis == "recorded")).tail(1))
    # What the trial only implies must give way to what is stated.
    if stated.seconds or stated.nodes or stated.node_hours or stated.bytes:
        measured = replace(measured, cost=None, node_hours=None, seconds=measured.seconds if stated.nodes else None)
    return replace(measured, **{key: value for key, value in vars(stated).items() if value is not None})


def impact_of(
    runs: pd.DataFrame,
    proposal: Proposal,
    usual_bytes: float | None,
    tib_price: float | None,
    node_hour_price: float | None,
) -> Impact:
    stated = proposal.stated
    if proposal.sql_bytes is not None:
        other_bytes = 0.0
        if proposal.base_sql_bytes is not None:  # The changed query may be one of several in the pipeline.
            usual_bytes = max(usual_bytes or 0, proposal.base_sql_bytes)
            other_bytes = usual_bytes - proposal.base_sql_bytes
        stated = replace(stated, bytes=proposal.sql_bytes + other_bytes)
    if stated == RunCost():
        raise InputError("Describe the proposed run with --run, --bytes, --node-hours, --seconds, --nodes or --sql.")
    before, after = project(replace(typical(runs), bytes=usual_bytes), stated, tib_price, node_hour_price)
    if (growth := rise(before, after)) is None:
        raise InputError(
            f"Nothing to compare: the history of {quoted(runs.pipeline.iloc[-1])} lacks what the proposal states. "
            "Give --run, --node-hours or --seconds; or with --bytes or --sql, add --before-bytes or --base-sql."
        )
    return Impact(runs, proposal, before, after, growth)


def with_outlooks(impact: Impact, margin: Margin | None, as_of: date) -> Impact:
    """The impact with the margin's outlook today, and as if each run had taken as much longer."""
    if not margin or not margin.outlook or impact.before.seconds is None or impact.after.seconds is None:
        return impact
    nights, lost = margin.nights, (impact.after.seconds - impact.before.seconds) / 60
    shifted = nights.assign(margin_minutes=nights.margin_minutes - lost, window_minutes=nights.window_minutes - lost)
    return replace(impact, outlooks=(margin.outlook, outlook_of(shifted, as_of)))


def runs_per_year(runs: pd.DataFrame) -> float | None:
    """A year's runs, from the usual number in a week, so that an odd missed night does not count."""
    days = runs.happened_at.dt.normalize()
    age_days = (days.iloc[-1] - days).dt.days
    weeks = min((age_days.max() + 1) // 7, 8)
    if weekly := (age_days // 7).value_counts().reindex(range(weeks), fill_value=0).median() if weeks else 0:
        return float(weekly) * 365 / 7
    gap = runs.happened_at.diff().median()
    return round(pd.Timedelta(days=365) / gap) if pd.notna(gap) and gap >= pd.Timedelta(minutes=1) else None


def _growth(before: float | None, after: float | None) -> float | None:
    return after / before if before and after is not None else None


def project(
    before: RunCost, stated: RunCost, tib_price: float | None, node_hour_price: float | None
) -> tuple[RunCost, RunCost]:
    """Both runs in full. What is not stated grows with the work, on today's machines."""
    nodes = stated.nodes or before.nodes
    node_hours = stated.node_hours
    if node_hours is None and nodes and stated.seconds is not None:
        node_hours = nodes * stated.seconds / 3600
    growths = [
        _growth(before.node_hours, node_hours),
        _growth(before.bytes, stated.bytes),
        _growth(before.seconds, stated.seconds),
        _growth(before.cost, stated.cost),
    ]
    growth = next((ratio for ratio in growths if ratio is not None), None)

    def grown(value: float | None) -> float | None:
        return None if value is None or growth is None else value * growth

    def priced(run: RunCost) -> float | None:
        if run.node_hours is not None and node_hour_price is not None:
            return run.node_hours * node_hour_price
        return None if run.bytes is None or tib_price is None else run.bytes / BYTES_PER_TIB * tib_price

    node_hours = grown(before.node_hours) if node_hours is None else node_hours
    seconds = stated.seconds
    if seconds is None:
        seconds = node_hours / nodes * 3600 if node_hours is not None and nodes else grown(before.seconds)
    was = priced(before) if before.cost is None else before.cost
    cost = grown(was) if stated.cost is None else stated.cost
    if before.cost is None and before.node_hours is None and before.bytes is not None and stated.cost is None:
        # A cost that comes from bytes moves with bytes alone.
        cost = priced(RunCost(stated.bytes))
    elif was is None and cost is None:  # A list price is never set against a cost of another kind.
        cost = priced(RunCost(stated.bytes, node_hours))
    return replace(before, cost=was), RunCost(stated.bytes, node_hours, seconds, nodes, cost)


def rise(before: RunCost, after: RunCost) -> float | None:
    """The rise in cost or, where that is unknown, in work."""
    for name in ("cost", "node_hours", "bytes", "seconds"):
        was, now = getattr(before, name), getattr(after, name)
        if was is not None and now is not None:
            return round(now / was - 1, 9) if was else float("inf") if now else 0.0
    return None
