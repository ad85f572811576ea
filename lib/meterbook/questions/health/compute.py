"""Today's state of each pipeline and table, beside its trend."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal, get_args
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from meterbook.analysis.erosion import forecast
from meterbook.analysis.nights import deadline_of, lacks_times, nights, to_utc
from meterbook.model.parameters import Parameters
from meterbook.model.periods import DAYS_PER_MONTH, Period
from meterbook.model.watching import SIGNALS_WORST_FIRST, Mute, Signal, TableFacts

USUAL_RUNS = 14
LEAST_RUNS = 3
TREND_RUNS = 30
OVERDUE = 1.25
RETIRED_DAYS = 35
DISTRIBUTION_SPREADS = 6
MEMORY_MONTHS = 60
NOTABLE_CHANGE = 0.1
HOUR = pd.Timedelta(hours=1)
STALE = 36 * HOUR

Status = Literal["alert", "muted", "unknown", "ok"]


@dataclass(frozen=True)
class Check:
    """One signal of one subject. `value` and `usual` are in the signal's unit; `when` is a day that matters to it."""

    subject: str
    signal: Signal
    status: Status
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
    def change(self) -> float | None:
        """The change from the usual, where it is worth a mention. Freshness has a limit, and no usual value."""
        if self.signal == "freshness" or self.ratio is None or abs(self.ratio - 1) < NOTABLE_CHANGE:
            return None
        return self.ratio - 1

    @property
    def rank(self) -> tuple[int, int, float, str]:
        """A key that sorts the worst first."""
        size = -abs(np.log(self.ratio)) if self.ratio and self.ratio > 0 else 0
        if self.signal == "slack":
            size = self.value or 0
        return get_args(Status).index(self.status), SIGNALS_WORST_FIRST.index(self.signal), size, self.subject


@dataclass(frozen=True)
class State:
    """Every check at a local `moment`, worst first, and the mutes that hold then."""

    moment: datetime
    checks: list[Check]
    mutes: list[Mute]

    @property
    def alerts(self) -> list[Check]:
        """The findings."""
        return [check for check in self.checks if check.status == "alert"]


def state_of(
    runs: pd.DataFrame,
    snapshots: pd.DataFrame,
    parameters: Parameters,
    period: Period,
    last_observed: datetime | None,
    now: datetime,
) -> State:
    """The state at `as_of`, else when the exports or the period end. Times are given in UTC."""
    zone = parameters.timezone
    period_end = _utc(datetime.combine(period.next_day, time()), zone) - timedelta(seconds=1)
    latest = last_observed or period_end
    moment = _utc(parameters.as_of, zone) if parameters.as_of else min(latest, period_end)
    checks = []
    for name, own in _runs_by_pipeline(runs, parameters, moment).items():
        checks += pipeline_checks(name, own, parameters, moment)
    if not snapshots.empty:
        facts = {name.lower(): table for name, table in parameters.tables.items()}
        for name, own in snapshots[snapshots.observed_at <= moment].groupby("table_name"):
            checks += table_checks(name, own, facts.get(name.lower(), TableFacts()), parameters.health.ratio, moment)
    # A run that never happened raises no event, and neither does an export that stopped.
    silence = (moment if parameters.as_of or parameters.month else now) - latest
    if silence > STALE:
        checks.append(Check("all", "stale", "alert", silence / HOUR, when=latest.date()))
    local = _local(moment, zone).replace(microsecond=0)
    mutes = [mute for mute in parameters.health.mutes if mute.since <= local.date() <= (mute.until or date.max)]
    checks = sorted((_muted(check, mutes) for check in checks), key=lambda check: check.rank)
    return State(local, checks, sorted(mutes, key=lambda mute: mute.since))


def _utc(moment: datetime, zone: str) -> datetime:
    if moment.tzinfo:
        return moment.astimezone(UTC).replace(tzinfo=None)
    return to_utc(np.array([moment], "datetime64[us]"), zone)[0].item()


def _local(moment: datetime, zone: str) -> datetime:
    return moment.replace(tzinfo=UTC).astimezone(ZoneInfo(zone)).replace(tzinfo=None)


def _runs_by_pipeline(runs: pd.DataFrame, parameters: Parameters, moment: datetime) -> dict[str, pd.DataFrame]:
    """The runs as they stood at `moment`. A pipeline with a deadline of its own is there even if it has none."""
    if runs.empty:
        return {}
    runs = runs[runs.happened_at <= moment]
    is_running = runs.finished_at > moment
    runs = runs.assign(status=runs.status.mask(is_running, "running"), finished_at=runs.finished_at.mask(is_running))
    expected = {name: runs[:0] for name, pipeline in parameters.pipelines.items() if pipeline.deadline}
    return expected | dict(list(runs.groupby("pipeline")))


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
    """One pipeline's checks. `runs` are in time order, up to `moment` (UTC)."""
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
    silence = moment - came.happened_at.iloc[-1]
    if len(done) and len(ended) < len(own):
        silence -= pd.Timedelta(hours=done.hours.tail(USUAL_RUNS).fillna(0).max())
    last_day = _local(came.happened_at.iloc[-1], parameters.timezone).date()
    is_overdue = len(own) > LEAST_RUNS and silence > OVERDUE * usual_gap
    is_failed = not ended.empty and ended.status.iloc[-1] == "failed"
    slack, is_missing = _slack(name, runs, parameters, moment)
    arrival = _status(is_alert=is_overdue or (is_missing and not is_failed), is_known=len(own) > LEAST_RUNS)
    checks = [
        Check(name, "absent", arrival, silence / HOUR, when=last_day),
        Check(name, "failed", _status(is_alert=is_failed, is_known=not ended.empty), when=last_day),
        slack,
        against_usual(name, "duration", done.hours * 60, limits.ratio),
        against_usual(name, "rows", done.rows_out if done.rows_out.notna().any() else done.rows_in, limits.ratio),
        against_usual(name, "cost", done.cost, limits.ratio),
        _memory(name, ended, limits.memory_share, moment),
    ]
    if arrival == "alert" or is_failed:
        checks[2:] = _outdated(checks[2:])
    teams = runs.team.dropna()
    return [replace(check, owner=teams.iloc[-1] if len(teams) else None, runbook=pipeline.runbook) for check in checks]


def _slack(name: str, runs: pd.DataFrame, parameters: Parameters, moment: datetime) -> tuple[Check, bool]:
    """The check of slack, and whether the latest deadline has passed without a successful run."""
    if not (deadline := deadline_of(name, parameters)) or lacks_times(runs, parameters.timezone):
        return Check(name, "slack", "unknown"), False
    now = _local(moment, parameters.timezone)
    history = nights(runs, deadline, parameters.timezone, now.date() + timedelta(1), parameters.pipeline(name).days)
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
    return Check(name, "memory", _status(is_high), share, trend=tuple(shares.tail(TREND_RUNS)), when=full_on)


def table_checks(name: str, snapshots: pd.DataFrame, facts: TableFacts, ratio: float, moment: datetime) -> list[Check]:
    """One table's checks. `snapshots` are in time order, and an observation may have a row for each metric."""
    seen = snapshots.groupby("observed_at").last()
    checks = [
        _freshness(name, seen, facts, moment),
        against_usual(name, "volume", seen.row_count, ratio),
        min(_distributions(name, snapshots), key=lambda check: check.rank),
        _change(name, "schema", seen["columns"]),
        _change(name, "lineage", seen.upstream),
    ]
    usual_gap = seen.index.to_series().diff().tail(TREND_RUNS).max()
    if moment - seen.index[-1] > max(2 * usual_gap if pd.notna(usual_gap) else HOUR, STALE):
        checks = _outdated(checks)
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
    status = _status(is_alert=limit is not None and age > limit, is_known=limit is not None)
    return Check(name, "freshness", status, age, limit, (*ages[:-1], age))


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
    before, after = known
    changes = [f"+{item}" for item in sorted(after - before)] + [f"−{item}" for item in sorted(before - after)]
    return Check(name, signal, "alert" if changes else "ok", len(after), detail=", ".join(changes))


def _status(is_alert: bool, is_known: bool = True) -> Status:
    if is_alert:
        return "alert"
    return "ok" if is_known else "unknown"


def _outdated(checks: list[Check]) -> list[Check]:
    """The checks with `ok` made unknown: what was seen earlier says nothing good of today."""
    return [replace(check, status="unknown") if check.status == "ok" else check for check in checks]


def _muted(check: Check, mutes: Sequence[Mute]) -> Check:
    fits = any(m.subject.lower() == check.subject.lower() and m.signal in (None, check.signal) for m in mutes)
    return replace(check, status="muted") if fits and check.status == "alert" else check
