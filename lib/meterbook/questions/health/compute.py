"""Today's state of each pipeline and table, beside its trend."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import Literal

import numpy as np
import pandas as pd

from meterbook.analysis.erosion import forecast
from meterbook.analysis.nights import lacks_times, nights, to_local
from meterbook.model.deadlines import Deadline
from meterbook.model.parameters import Parameters
from meterbook.model.periods import DAYS_PER_MONTH
from meterbook.model.watching import SIGNALS_WORST_FIRST, Mute, Signal, TableFacts

USUAL_RUNS = 14
LEAST_RUNS = 3
TREND_RUNS = 30
OVERDUE = 1.25
RETIRED_DAYS = 35
DISTRIBUTION_SPREADS = 6
MEMORY_MONTHS = 60
HOUR = pd.Timedelta(hours=1)


@dataclass(frozen=True)
class Check:
    """One signal of one subject. `value` and `usual` are in the signal's unit; `when` is a day that matters to it."""

    subject: str
    signal: Signal
    status: Literal["alert", "ok", "unknown", "muted"]
    value: float | None = None
    usual: float | None = None
    trend: tuple[float, ...] = ()
    when: date | None = None
    detail: str = ""
    owner: str | None = None
    runbook: str | None = None

    @property
    def ratio(self) -> float | None:
        return self.value / self.usual if self.value is not None and self.usual else None

    @property
    def rank(self) -> tuple[int, int, float, str]:
        """Worst first."""
        order = ("alert", "muted", "unknown", "ok").index(self.status)
        size = (
            (self.value or 0)
            if self.signal == "slack"
            else -abs(np.log(self.ratio or 1))
            if (self.ratio or 0) > 0
            else 0
        )
        return order, SIGNALS_WORST_FIRST.index(self.signal), size, self.subject


def against_usual(subject: str, signal: Signal, values: pd.Series, limit: float) -> Check:
    """The latest value against the median of those before it."""
    trend = values.dropna().to_numpy(float)[-TREND_RUNS:]
    if not len(trend) or pd.isna(values.iloc[-1]):
        return Check(subject, signal, "unknown", trend=tuple(trend))
    if len(trend) <= LEAST_RUNS:
        return Check(subject, signal, "unknown", trend[-1], trend=tuple(trend))
    usual = float(np.median(trend[-USUAL_RUNS - 1 : -1]))
    is_usual = usual / limit <= trend[-1] <= usual * limit
    if signal in ("rows", "volume") and not trend[-1] and trend.any():
        return Check(subject, signal, "alert", 0, usual or float(np.median(trend[trend > 0])), tuple(trend))
    return Check(subject, signal, "ok" if is_usual else "alert", trend[-1], usual, tuple(trend))


def pipeline_checks(name: str, runs: pd.DataFrame, parameters: Parameters, moment: datetime) -> list[Check]:
    """`runs` are in time order, up to `moment` (UTC)."""
    limits, own = parameters.health, runs[runs.trigger.fillna("scheduled") != "backfill"]
    is_named = name in parameters.pipelines
    pipeline = parameters.pipeline(name)
    if own.empty:
        return [
            Check(name, "absent", "alert" if is_named else "unknown", owner=pipeline.team, runbook=pipeline.runbook)
        ]
    usual_gap = own.happened_at.diff().tail(TREND_RUNS).quantile(0.9, interpolation="higher")
    silence = moment - own.happened_at.iloc[-1]
    if not is_named and silence > max(pd.Timedelta(days=RETIRED_DAYS), 3 * usual_gap if pd.notna(usual_gap) else HOUR):
        return []
    done, ended = own[own.status == "success"], own[own.status != "running"]
    # A run that hangs has not come either.
    came = ended if len(ended) else own
    silence = (
        moment
        - came.happened_at.iloc[-1]
        - pd.Timedelta(hours=done.hours.tail(USUAL_RUNS).fillna(0).max() if len(done) and len(ended) < len(own) else 0)
    )
    last_day = to_local(came.happened_at.tail(1).to_numpy(), parameters.timezone).astype("datetime64[D]")[0].item()
    is_overdue = len(own) > LEAST_RUNS and silence > OVERDUE * usual_gap
    is_failed = len(ended) and ended.status.iloc[-1] == "failed"
    slack, is_missing = _slack(name, runs, parameters, moment)
    arrival = "alert" if is_overdue or (is_missing and not is_failed) else "ok" if len(own) > LEAST_RUNS else "unknown"
    checks = [
        Check(name, "absent", arrival, silence / HOUR, when=last_day),  # type: ignore[arg-type]
        Check(name, "failed", "alert" if is_failed else "ok" if len(ended) else "unknown", when=last_day),
        slack,
        against_usual(name, "duration", done.hours * 60, limits.ratio),
        against_usual(name, "rows", done.rows_out if done.rows_out.notna().any() else done.rows_in, limits.ratio),
        against_usual(name, "cost", done.cost, limits.ratio),
        _memory(name, ended, limits.memory_share, moment),
    ]
    # The figures of an earlier run say nothing good of today.
    if arrival == "alert" or is_failed:
        checks[2:] = [replace(check, status="unknown") if check.status == "ok" else check for check in checks[2:]]
    teams = runs.team.dropna()
    return [replace(check, owner=teams.iloc[-1] if len(teams) else None, runbook=pipeline.runbook) for check in checks]


def _slack(name: str, runs: pd.DataFrame, parameters: Parameters, moment: datetime) -> tuple[Check, bool]:
    """Also, whether the latest deadline has passed without a successful run."""
    pipeline = parameters.pipeline(name)
    if not (written := pipeline.deadline or parameters.deadline) or lacks_times(runs, parameters.timezone):
        return Check(name, "slack", "unknown"), False
    now = pd.Timestamp(to_local(np.array([moment], "datetime64[us]"), parameters.timezone)[0])
    deadline = Deadline.parse(written)
    history = nights(runs, deadline, parameters.timezone, (now + pd.Timedelta(days=1)).date(), pipeline.days)
    passed = history.day + pd.Timedelta(minutes=24 * 60 if deadline.relative else deadline.minutes) <= now
    history = history[passed | history.margin_minutes.notna()]
    trend = tuple(history.margin_minutes.dropna().tail(TREND_RUNS))
    if history.empty or pd.isna(slack := history.margin_minutes.iloc[-1]):
        return Check(name, "slack", "unknown", trend=trend), not history.empty
    return Check(name, "slack", "alert" if slack < parameters.health.slack_minutes else "ok", slack, trend=trend), False


def _memory(name: str, runs: pd.DataFrame, limit: float, moment: datetime) -> Check:
    shares = (runs.peak_rss_mb / runs.memory_limit_mb.where(runs.memory_limit_mb > 0)).dropna()
    if shares.empty or shares.index[-1] != runs.index[-1]:
        return Check(name, "memory", "unknown")
    share, full_on = float(shares.iloc[-1]), None
    if is_high := round(share, 6) >= limit:
        daily = shares.groupby(runs.happened_at.dt.normalize()).max()
        outlook = forecast(daily.index.to_numpy("datetime64[D]"), 100 * (1 - daily.to_numpy()), moment.date())
        full_on, loss = outlook.breach_date, -(outlook.slope_minutes_per_month or 0)
        # Memory creeps slowly, so a date beyond the forecast's year is still worth giving.
        if not full_on and outlook.status == "eroding" and 0 < outlook.margin_minutes < MEMORY_MONTHS * loss:
            full_on = moment.date() + timedelta(round(outlook.margin_minutes / loss * DAYS_PER_MONTH))
    return Check(
        name, "memory", "alert" if is_high else "ok", share, trend=tuple(shares.tail(TREND_RUNS)), when=full_on
    )


def table_checks(name: str, snapshots: pd.DataFrame, facts: TableFacts, ratio: float, moment: datetime) -> list[Check]:
    """`snapshots` are in time order. One observation may have a row for each metric."""
    seen = snapshots.groupby("observed_at").last()
    checks = [
        _freshness(name, seen, facts, moment),
        against_usual(name, "volume", seen.row_count, ratio),
        min(_distributions(name, snapshots), key=lambda check: check.rank),
        _change(name, "schema", seen["columns"]),
        _change(name, "lineage", seen.upstream),
    ]
    # What was seen long ago says nothing good of today.
    usual_gap = seen.index.to_series().diff().tail(TREND_RUNS).max()
    if moment - seen.index[-1] > max(2 * usual_gap if pd.notna(usual_gap) else HOUR, 36 * HOUR):
        checks = [replace(check, status="unknown") if check.status == "ok" else check for check in checks]
    teams = snapshots.team.dropna()
    owner = facts.team or (teams.iloc[-1] if len(teams) else None)
    return [replace(check, owner=owner, runbook=facts.runbook) for check in checks]


def _freshness(name: str, seen: pd.DataFrame, facts: TableFacts, moment: datetime) -> Check:
    updates = seen.updated_at.dropna()
    if updates.empty:
        return Check(name, "freshness", "unknown")
    gaps = updates.drop_duplicates().diff().dropna().tail(TREND_RUNS) / HOUR
    stated = facts.max_age_hours or next(iter(seen.max_age_hours.dropna()[::-1]), None)
    limit = stated or (max(2 * gaps.median(), OVERDUE * gaps.quantile(0.9)) if len(gaps) >= LEAST_RUNS else None)
    ages = ((updates.index - updates) / HOUR).to_numpy()[-TREND_RUNS:]
    # If the snapshots themselves have stopped, no later update is known.
    age = (moment - updates.iloc[-1]) / HOUR if limit and (moment - updates.index[-1]) / HOUR > limit else ages[-1]
    status = "unknown" if limit is None else "alert" if age > limit else "ok"
    return Check(name, "freshness", status, age, limit, (*ages[:-1], age))  # type: ignore[arg-type]


def _distributions(name: str, snapshots: pd.DataFrame) -> Iterator[Check]:
    measured = snapshots.dropna(subset="value")
    if measured.empty:
        yield Check(name, "distribution", "unknown")
    for metric, own in measured.groupby(measured.metric.fillna("value")):
        check = replace(against_usual(name, "distribution", own.value, 1), detail=str(metric))
        if check.usual is not None and check.value is not None:
            spread = 1.4826 * np.median(np.abs(np.array(check.trend[-USUAL_RUNS - 1 : -1]) - check.usual))
            is_far = abs(check.value - check.usual) > max(DISTRIBUTION_SPREADS * spread, 0.1 * abs(check.usual))
            check = replace(check, status="alert" if is_far else "ok")
        yield check


def _change(name: str, signal: Signal, lists: pd.Series) -> Check:
    known = [{part.strip() for part in text.replace(";", ",").split(",")} - {""} for text in lists.dropna().tail(2)]
    if len(known) < 2:
        return Check(name, signal, "unknown")
    changes = [f"+{item}" for item in sorted(known[1] - known[0])] + [
        f"−{item}" for item in sorted(known[0] - known[1])
    ]
    return Check(name, signal, "alert" if changes else "ok", len(known[1]), detail=", ".join(changes))


def active(mutes: Sequence[Mute], today: date) -> list[Mute]:
    return sorted((mute for mute in mutes if mute.since <= today <= (mute.until or date.max)), key=lambda m: m.since)


def muted(check: Check, mutes: Sequence[Mute]) -> Check:
    fits = any(m.subject.lower() == check.subject.lower() and m.signal in (None, check.signal) for m in mutes)
    return replace(check, status="muted") if fits and check.status == "alert" else check
