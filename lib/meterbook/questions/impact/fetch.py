"""The pull-request check: a pipeline's history against a proposed run."""

from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd

from meterbook.analysis.erosion import Outlook
from meterbook.analysis.margin import outlook_of
from meterbook.database import literal
from meterbook.dataset.dataset import Dataset
from meterbook.dataset.loading import load_dataset
from meterbook.dataset.queries.loading import billed_bytes_by_day
from meterbook.display import basis, words
from meterbook.display.words import Money
from meterbook.model.errors import InputError, quoted, suggest
from meterbook.model.parameters import Parameters
from meterbook.questions.impact import show as impact
from meterbook.questions.impact.compute import GATED_RISE, RunCost, project, rise
from meterbook.questions.margin.fetch import Deadlines
from meterbook.remote.bigquery import bytes_to_read

TYPICAL_RUNS = 14


@dataclass(frozen=True)
class Proposal:
    """A trial's record, stated figures and a dry run can be combined. Stated figures win."""

    stated: RunCost
    trial: Path | None = None
    sql: Path | None = None
    base_sql: Path | None = None
    before_bytes: float | None = None


@dataclass(frozen=True)
class Impact:
    markdown: str
    is_held: bool


def assess(parameters: Parameters, pipeline: str, proposal: Proposal, is_reviewed: bool) -> Impact:
    data = load_dataset(parameters, latest=True)
    name = data.names.spelt("pipeline", pipeline) or pipeline
    runs = _successes(data, name)
    before = _typical(runs, own_cost=False)
    usual_bytes = proposal.before_bytes or before.bytes or _billed_bytes(data, name, runs)
    stated = proposal.stated
    if proposal.trial:
        trial = load_dataset(
            parameters.model_copy(
                update={"inputs": [str(proposal.trial)], "month": None, "shared": {}, "rules": [], "by": None}
            ),
            latest=True,
        )
        measured = _typical(_successes(trial, name).tail(1), own_cost=True)
        # What the trial only implies must give way to what is stated.
        if stated.seconds or stated.nodes or stated.node_hours or stated.bytes:
            measured = replace(measured, cost=None, node_hours=None, seconds=measured.seconds if stated.nodes else None)
        stated = replace(measured, **{key: value for key, value in vars(stated).items() if value is not None})
    if proposal.sql and stated.bytes is None:
        # The changed query may be one of several in the pipeline.
        base = bytes_to_read(proposal.base_sql) if proposal.base_sql else None
        usual_bytes = max(usual_bytes or 0, base) if base is not None else usual_bytes
        stated = replace(
            stated, bytes=bytes_to_read(proposal.sql) + ((usual_bytes or 0) - base if base is not None else 0)
        )
    if stated == RunCost():
        raise InputError("Describe the proposed run with --run, --bytes, --node-hours, --seconds, --nodes or --sql.")
    prices = [data.parameters.price(price, data.currency)[0] for price in ("bigquery_tib", "node_hour")]
    before, after = project(
        replace(before, bytes=usual_bytes), stated, *(None if p is None else float(p) for p in prices)
    )
    if (growth := rise(before, after)) is None:
        raise InputError(
            f"Nothing to compare: the history of {quoted(name)} lacks what the proposal states. "
            "Give --run, --node-hours or --seconds; or with --bytes or --sql, add --before-bytes or --base-sql."
        )
    per_year = _runs_per_year(runs)
    notes = [f"Before is the median of the last {words.count(min(len(runs), TYPICAL_RUNS), 'successful run')}."]
    notes += [f"A year is {words.number(per_year)} runs."] * bool(per_year)
    notes += ["The duration assumes that the work divides evenly among the machines."] * (
        stated.seconds is None and after.seconds is not None
    )
    if runs.cost.notna().any():
        notes.append(basis.run_costs(data.trust))
    elif after.cost is not None:
        notes.append(f"Costs are estimates, at {Money.of(data.scope).price(prices[0])} a TiB.")
    text = impact.comment(
        name,
        before,
        after,
        growth,
        per_year,
        _outlooks(data, name, before, after),
        Money.of(data.scope),
        is_reviewed,
        notes,
    )
    return Impact(text, growth > GATED_RISE and not is_reviewed)


def _successes(data: Dataset, name: str) -> pd.DataFrame:
    runs = data.runs[data.runs.status == "success"] if not data.runs.empty else pd.DataFrame({"pipeline": []})
    own = runs[runs.pipeline.str.lower() == name.lower()] if len(runs) else runs
    if own.empty:
        hint = suggest(name, set(runs.pipeline)) or "Add an export of its runs."
        raise InputError(f"{', '.join(data.parameters.inputs)}: no successful run of {quoted(name)}. {hint}")
    return own


def _typical(runs: pd.DataFrame, own_cost: bool) -> RunCost:
    """With `own_cost`, an estimate is left out: a trial is priced as its pipeline is."""
    recent = runs.tail(TYPICAL_RUNS)
    cost = recent.cost.where(recent.cost_basis == "recorded") if own_cost else recent.cost
    medians = (column.median() for column in (recent.bytes, recent.node_hours, recent.hours * 3600, recent.nodes, cost))
    return RunCost(*(None if pd.isna(value) else float(value) for value in medians))


def _billed_bytes(data: Dataset, name: str, runs: pd.DataFrame) -> float | None:
    """From the job history, else from dbt's own figures, which count only each model's last statement."""
    of_pipeline, days = f"lower(pipeline) = lower({literal(name)})", list(billed_bytes_by_day(data, name).items())
    if not days and data.db.has("tasks"):
        days = data.db.rows(f"SELECT started_at::DATE, sum(bytes_billed) FROM own_tasks WHERE {of_pipeline} GROUP BY 1")
    counts = runs.happened_at.dt.date.value_counts()
    per_run = [read / counts[day] for day, read in sorted(d for d in days if d[0] in counts and d[1])][-TYPICAL_RUNS:]
    return float(pd.Series(per_run).median()) if per_run else None


def _runs_per_year(runs: pd.DataFrame) -> float | None:
    """From the usual number of runs in a week, so that an odd missed night does not count."""
    days = runs.happened_at.dt.normalize()
    age_days = (days.iloc[-1] - days).dt.days
    weeks = min((age_days.max() + 1) // 7, 8)
    if weekly := (age_days // 7).value_counts().reindex(range(weeks), fill_value=0).median() if weeks else 0:
        return float(weekly) * 365 / 7
    gap = runs.happened_at.diff().median()
    return round(pd.Timedelta(days=365) / gap) if pd.notna(gap) and gap >= pd.Timedelta(minutes=1) else None


def _outlooks(data: Dataset, name: str, before: RunCost, after: RunCost) -> tuple[Outlook, Outlook] | None:
    """The same history, as if each run had taken as much longer."""
    margins = Deadlines(data).margins
    margin = None if isinstance(margins, str) else next((m for m in margins if m.pipeline == name), None)
    if not margin or not margin.outlook or before.seconds is None or after.seconds is None:
        return None
    lost = (after.seconds - before.seconds) / 60
    shifted = margin.nights.assign(
        margin_minutes=margin.nights.margin_minutes - lost, window_minutes=margin.nights.window_minutes - lost
    )
    return margin.outlook, outlook_of(shifted, data.runs_as_of)
