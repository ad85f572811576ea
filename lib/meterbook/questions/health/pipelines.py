"""The checks of each pipeline."""

from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from meterbook.analysis.erosion import forecast
from meterbook.analysis.nights import deadline_of, is_regular, lacks_times, nights, slack_limit
from meterbook.analysis.timetable import Due, next_due
from meterbook.model.parameters import Parameters
from meterbook.model.periods import DAYS_PER_MONTH, Period
from meterbook.questions.health.checks import (
    HOUR,
    LEAST_RUNS,
    NO_TIMETABLE,
    STALE,
    TREND_RUNS,
    USUAL_RUNS,
    Check,
    against_usual,
    is_retired,
    local_time,
    outdated,
    status_of,
)

MEMORY_MONTHS = 60


def pipeline_checks(runs: pd.DataFrame, parameters: Parameters, moment: datetime) -> list[Check]:
    """The checks of the runs as they stood at `moment` (UTC). A pipeline with a deadline of its own needs no run."""
    if runs.empty:
        return []
    runs = runs[runs.happened_at <= moment]
    is_running = runs.finished_at > moment
    runs = runs.assign(status=runs.status.mask(is_running, "running"), finished_at=runs.finished_at.mask(is_running))
    expected = {name: runs[:0] for name, pipeline in parameters.pipelines.items() if pipeline.deadline}
    pipelines = expected | dict(list(runs.groupby("pipeline")))
    return [check for name, own in pipelines.items() for check in _checks(name, own, parameters, moment)]


def _checks(name: str, runs: pd.DataFrame, parameters: Parameters, moment: datetime) -> list[Check]:
    """One pipeline's checks. `runs` are in time order."""
    limits, zone = parameters.health, parameters.timezone
    own = runs[runs.trigger.to_numpy(object, na_value="") != "backfill"]
    is_named = name in parameters.pipelines
    pipeline = parameters.pipeline(name)
    if own.empty:
        return [
            Check(name, "absent", "alert" if is_named else "unknown", owner=pipeline.team, runbook=pipeline.runbook)
        ]
    status, happened = own.status.to_numpy(), own.happened_at.to_numpy("datetime64[us]")
    done, ended = own[status == "success"], own[status != "running"]
    due = _next_run(runs, done, parameters)
    silence = moment - happened[-1].item()
    if not is_named and is_retired(silence, due):
        return []
    came_at = (happened[status != "running"] if len(ended) else happened)[-1].item()
    last_day = local_time(came_at, zone).date()
    # A run by hand stands in for the one that was due.
    is_overdue = due is not None and moment > due.overdue_at and not (due.at <= came_at and silence < due.wait)
    if status[-1] == "running":
        is_overdue = len(done) > 0 and silence > _patience(done, happened, came_at)
    is_failed = not ended.empty and status[status != "running"][-1] == "failed"
    slack, is_missing = _slack(name, runs, parameters, moment)
    detail = NO_TIMETABLE if due and not due.has_timetable else ""
    arrival = status_of(is_alert=is_overdue or (is_missing and not is_failed), is_known=due is not None and not detail)
    readings = [
        slack,
        against_usual(name, "duration", done.hours * 60, limits.ratio),
        against_usual(name, "rows", done.rows_out if done.rows_out.notna().any() else done.rows_in, limits.ratio),
        against_usual(name, "cost", done.cost, limits.ratio),
    ]
    memory = _memory(name, ended, limits.memory_share, moment)
    if arrival == "alert":
        *readings, memory = outdated([*readings, memory])
    elif is_failed:
        readings = outdated(readings)
    checks = [
        Check(name, "absent", arrival, (moment - came_at) / HOUR, when=last_day, detail=detail),
        Check(name, "failed", status_of(is_failed, is_known=not ended.empty and arrival != "alert"), when=last_day),
        *(replace(check, when=last_day) for check in readings),
        memory,
    ]
    teams = runs.team.dropna()
    return [replace(check, owner=teams.iloc[-1] if len(teams) else None, runbook=pipeline.runbook) for check in checks]


def _longest(done: pd.DataFrame) -> timedelta:
    """How long the latest successful runs took, the very slowest aside."""
    hours = np.sort(np.nan_to_num(done.hours.to_numpy(float)[-USUAL_RUNS:]))
    return timedelta(hours=hours[-2 if len(hours) > LEAST_RUNS else -1] if len(hours) else 0)


def _patience(done: pd.DataFrame, happened: np.ndarray, came_at: datetime) -> timedelta:
    """How long the latest run may go on before it counts as hung. There is none left where the one before hangs too."""
    longest = _longest(done)
    if not longest:
        return STALE
    waiting = happened[happened > np.datetime64(came_at)]
    return 2 * longest + HOUR - (happened[-1] - waiting[0]).item() if len(waiting) else longest


def _next_run(runs: pd.DataFrame, done: pd.DataFrame, parameters: Parameters) -> Due | None:
    """When the next run is due. It is given the time to end, since an export may hold no run before it has."""
    moments, scheduled = (runs[column].to_numpy("datetime64[us]") for column in ("happened_at", "scheduled_at"))
    # A run that was cleared and run again did come when it was scheduled.
    is_redone = (runs.trigger.to_numpy(object, na_value="") == "backfill") & (scheduled <= moments)
    regular = np.append(moments[is_regular(runs)], scheduled[is_redone])
    # Another program may start every run, which its orchestrator then calls manual.
    if not (due := next_due(regular if len(regular) else moments, parameters.timezone, parameters.days_off)):
        return None
    return replace(due, overdue_at=due.overdue_at + 1.5 * _longest(done))


def _slack(name: str, runs: pd.DataFrame, parameters: Parameters, moment: datetime) -> tuple[Check, bool]:
    """The check of slack, and whether the latest deadline has passed without a successful run."""
    if not (deadline := deadline_of(name, parameters)) or lacks_times(runs, parameters.timezone):
        return Check(name, "slack", "unknown"), False
    today = local_time(moment, parameters.timezone).date()
    days = Period(min(today, runs.happened_at.iloc[-1].date()), today + timedelta(1))
    history = nights(runs, deadline, parameters, days)
    slacks = history.margin_minutes.to_numpy()
    slacks = slacks[(history.due_at.to_numpy() <= np.datetime64(moment)) | ~np.isnan(slacks)]
    trend = tuple(slacks[~np.isnan(slacks)][-TREND_RUNS:])
    if not len(slacks) or np.isnan(slacks[-1]):
        return Check(name, "slack", "unknown", trend=trend), len(slacks) > 0
    is_tight = slacks[-1] < slack_limit(runs, deadline, parameters.health.slack_minutes)
    return Check(name, "slack", status_of(is_tight), slacks[-1], trend=trend), False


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
    return Check(name, "memory", status_of(is_high), share, trend=tuple(shares.tail(TREND_RUNS)), when=full_on)
