"""Today's state of each pipeline and table, beside its trend."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from typing import Literal, get_args
from zoneinfo import ZoneInfo

import numpy as np
import pandas as pd

from meterbook.analysis.erosion import forecast
from meterbook.analysis.nights import deadline_of, is_regular, lacks_times, nights, slack_limit, to_utc
from meterbook.analysis.timetable import Due, clock_distance, next_due
from meterbook.model.parameters import Parameters
from meterbook.model.periods import DAYS_PER_MONTH, Period
from meterbook.model.watching import SIGNALS_WORST_FIRST, Mute, Signal, TableFacts

USUAL_RUNS = 14
LEAST_RUNS = 3
LEAST_SNAPSHOTS = 7
TREND_RUNS = 30
RETIRED_DAYS = 35
DISTRIBUTION_SPREADS = 6
MEMORY_MONTHS = 60
NOTABLE_CHANGE = 0.1
HOUR = pd.Timedelta(hours=1)
STALE = 36 * HOUR
# Snapshots that are taken together lie this close.
ONE_ROUND = timedelta(minutes=5)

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
    # The table was well when last seen, and its next snapshot has not come.
    is_unseen: bool = False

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
    moment = _utc(parameters.as_of, zone) if parameters.as_of else latest
    if latest > period_end:  # The runs after the period are not at hand, and would seem absent.
        moment = min(moment, period_end)
    checks = []
    for name, own in _runs_by_pipeline(runs, parameters, moment).items():
        checks += pipeline_checks(name, own, parameters, moment)
    checks += _all_table_checks(snapshots, parameters, moment)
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
    due = _next_run(runs, done, zone)
    silence = moment - happened[-1].item()
    if not is_named and _is_retired(silence, due):
        return []
    came_at = (happened[status != "running"] if len(ended) else happened)[-1].item()
    last_day = _local(came_at, zone).date()
    # A run by hand stands in for the one that was due.
    is_overdue = due is not None and moment > due.overdue_at and not (due.at <= came_at and silence < due.wait)
    if status[-1] == "running":
        is_overdue = len(done) > 0 and silence > _patience(done, happened, came_at)
    is_failed = not ended.empty and status[status != "running"][-1] == "failed"
    slack, is_missing = _slack(name, runs, parameters, moment)
    arrival = _status(is_alert=is_overdue or (is_missing and not is_failed), is_known=due is not None)
    readings = [
        slack,
        against_usual(name, "duration", done.hours * 60, limits.ratio),
        against_usual(name, "rows", done.rows_out if done.rows_out.notna().any() else done.rows_in, limits.ratio),
        against_usual(name, "cost", done.cost, limits.ratio),
    ]
    memory = _memory(name, ended, limits.memory_share, moment)
    if arrival == "alert":
        *readings, memory = _outdated([*readings, memory])
    elif is_failed:
        readings = _outdated(readings)
    checks = [
        Check(name, "absent", arrival, (moment - came_at) / HOUR, when=last_day),
        Check(name, "failed", _status(is_failed, is_known=not ended.empty and arrival != "alert"), when=last_day),
        *(replace(check, when=last_day) for check in readings),
        memory,
    ]
    teams = runs.team.dropna()
    return [replace(check, owner=teams.iloc[-1] if len(teams) else None, runbook=pipeline.runbook) for check in checks]


def _is_retired(silence: timedelta, due: Due | None) -> bool:
    return silence > timedelta(RETIRED_DAYS) and (due is None or silence > 3 * due.wait)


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


def _next_run(runs: pd.DataFrame, done: pd.DataFrame, zone: str) -> Due | None:
    """When the next run is due. It is given the time to end, since an export may hold no run before it has."""
    moments, scheduled = (runs[column].to_numpy("datetime64[us]") for column in ("happened_at", "scheduled_at"))
    # A run that was cleared and run again did come when it was scheduled.
    is_redone = (runs.trigger.to_numpy(object, na_value="") == "backfill") & (scheduled <= moments)
    regular = np.append(moments[is_regular(runs)], scheduled[is_redone])
    # Another program may start every run, which its orchestrator then calls manual.
    if not (due := next_due(regular if len(regular) else moments, zone)):
        return None
    return replace(due, overdue_at=due.overdue_at + 1.5 * _longest(done))


def _slack(name: str, runs: pd.DataFrame, parameters: Parameters, moment: datetime) -> tuple[Check, bool]:
    """The check of slack, and whether the latest deadline has passed without a successful run."""
    if not (deadline := deadline_of(name, parameters)) or lacks_times(runs, parameters.timezone):
        return Check(name, "slack", "unknown"), False
    today = _local(moment, parameters.timezone).date()
    days = Period(min(today, runs.happened_at.iloc[-1].date()), today + timedelta(1))
    history = nights(runs, deadline, parameters.timezone, days, parameters.pipeline(name).days)
    slacks = history.margin_minutes.to_numpy()
    slacks = slacks[(history.due_at.to_numpy() <= np.datetime64(moment)) | ~np.isnan(slacks)]
    trend = tuple(slacks[~np.isnan(slacks)][-TREND_RUNS:])
    if not len(slacks) or np.isnan(slacks[-1]):
        return Check(name, "slack", "unknown", trend=trend), len(slacks) > 0
    is_tight = slacks[-1] < slack_limit(runs, deadline, parameters.health.slack_minutes)
    return Check(name, "slack", _status(is_tight), slacks[-1], trend=trend), False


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


def _all_table_checks(snapshots: pd.DataFrame, parameters: Parameters, moment: datetime) -> list[Check]:
    """The checks of each table that has snapshots, and an unknown one for each that only the parameters name."""
    facts = {name.lower(): table for name, table in parameters.tables.items()}
    checks = []
    if not snapshots.empty:
        snapshots = snapshots[snapshots.observed_at <= moment]
        latest_round = snapshots.observed_at.max()
        for name, own in snapshots.groupby("table_name"):
            checks += table_checks(name, own, facts.get(name.lower(), TableFacts()), parameters, moment, latest_round)
    seen = {check.subject.lower() for check in checks}
    return checks + [
        Check(name, "freshness", "unknown", usual=table.max_age_hours, owner=table.team, runbook=table.runbook)
        for name, table in parameters.tables.items()
        if name.lower() not in seen
    ]


def table_checks(
    name: str,
    snapshots: pd.DataFrame,
    facts: TableFacts,
    parameters: Parameters,
    moment: datetime,
    latest_round: datetime,
) -> list[Check]:
    """One table's checks. `snapshots` are in time order, and an observation may have a row for each metric.

    `latest_round` is when any table was last observed.
    """
    seen = snapshots.groupby("observed_at").last()
    due = next_due(seen.index.to_numpy(), parameters.timezone)
    silence = moment - seen.index[-1]
    if facts == TableFacts() and _is_retired(silence, due):
        return []
    is_unseen = silence > STALE
    if due:
        # A table that is observed in rounds is missing as soon as the others are there.
        is_in_rounds = (seen.index[-LEAST_RUNS:] != seen.updated_at.iloc[-LEAST_RUNS:]).all()
        is_unseen = moment > due.overdue_at or (is_in_rounds and latest_round >= due.at - min(ONE_ROUND, due.wait / 4))
    last_day = _local(seen.index[-1], parameters.timezone).date()
    readings = [
        against_usual(name, "volume", seen.row_count, parameters.health.ratio),
        min(_distributions(name, snapshots), key=lambda check: check.rank),
        _change(name, "schema", seen["columns"]),
        _change(name, "lineage", seen.upstream),
    ]
    freshness = _freshness(name, seen, facts, parameters.timezone, moment if is_unseen else seen.index[-1])
    if is_unseen:
        readings = _outdated(readings)
        was_stale = _freshness(name, seen, facts, parameters.timezone, seen.index[-1]).status == "alert"
        freshness = replace(freshness, is_unseen=not was_stale)
        if freshness.status != "alert":
            # A limit that someone stated may allow for a missed day.
            is_stated = freshness.usual is not None and not freshness.detail
            is_overdue = due is not None and moment > due.overdue_at and not is_stated
            freshness = replace(freshness, status=_status(is_overdue, is_known=False), value=None, detail="")
    teams = snapshots.team.dropna()
    owner = facts.team or (teams.iloc[-1] if len(teams) else None)
    return [replace(check, when=last_day, owner=owner, runbook=facts.runbook) for check in (freshness, *readings)]


def _freshness(name: str, seen: pd.DataFrame, facts: TableFacts, zone: str, moment: datetime) -> Check:
    """The table's age at `moment`, against its stated limit or else the age at which its next update is overdue."""
    updates = seen.updated_at.dropna()
    if updates.empty:
        return Check(name, "freshness", "unknown")
    limit = facts.max_age_hours or next(iter(seen.max_age_hours.dropna()[::-1]), None)
    detail = ""
    if not limit and (due := next_due(updates.to_numpy(), zone)):
        limit, detail = (due.overdue_at - updates.iloc[-1]) / HOUR, f"due {_local(due.at, zone):%Y-%m-%d %H:%M}"
    if (detail or not limit) and (most := _most_age(updates)) and (updates.index[-1] - updates.iloc[-1]) / HOUR > most:
        limit, detail = most, "older than at earlier snapshots"
    ages = ((updates.index - updates) / HOUR).to_numpy()[-TREND_RUNS:]
    age = (moment - updates.iloc[-1]) / HOUR
    status = _status(is_alert=limit is not None and age > limit, is_known=limit is not None)
    return Check(name, "freshness", status, age, limit, (*ages[:-1], age), detail=detail)


def _most_age(updates: pd.Series) -> float | None:
    """The hours of age that are too many at this time of day, for a table that is new at nearly every snapshot.

    It may be loaded more often than it is observed, so its timetable is hidden and only its ages tell.
    """
    earlier = updates.iloc[-TREND_RUNS - 1 : -1]
    is_alike = clock_distance((earlier.index - updates.index[-1]).to_numpy()) <= HOUR.to_timedelta64()
    if is_alike.sum() < LEAST_SNAPSHOTS or earlier.nunique() < 0.9 * len(earlier):
        return None
    ages = np.sort(((earlier.index - earlier) / HOUR).to_numpy()[is_alike])
    return 2 * max(ages[-2 if len(ages) > USUAL_RUNS else -1], 0) + 1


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
    """The checks without their readings: what was seen earlier says nothing of today."""
    return [replace(check, status="unknown", value=None, detail="") for check in checks]


def _muted(check: Check, mutes: Sequence[Mute]) -> Check:
    fits = any(m.subject.lower() == check.subject.lower() and m.signal in (None, check.signal) for m in mutes)
    return replace(check, status="muted") if fits and check.status == "alert" else check
