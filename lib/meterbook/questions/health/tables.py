"""The checks of each table."""

from collections.abc import Iterator
from dataclasses import replace
from datetime import datetime, timedelta

import numpy as np
import pandas as pd

from meterbook.analysis.days_off import days_off
from meterbook.analysis.timetable import clock_distance, next_due, to_local
from meterbook.model.parameters import Parameters
from meterbook.model.watching import Signal, TableFacts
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

LEAST_SNAPSHOTS = 7
DISTRIBUTION_SPREADS = 6
# Snapshots that are taken together lie this close.
ONE_ROUND = timedelta(minutes=5)
# Snapshots that lack a value may be from another source, until this share of the usual wait for the value has passed.
STANDING_SHARE = 0.75


def table_checks(snapshots: pd.DataFrame, parameters: Parameters, moment: datetime) -> list[Check]:
    """The checks of each table that has snapshots, and an unknown one for each that only the parameters name."""
    facts = {name.lower(): table for name, table in parameters.tables.items()}
    checks = []
    if not snapshots.empty:
        snapshots = snapshots[snapshots.observed_at <= moment]
        latest_round = snapshots.observed_at.max()
        for name, own in snapshots.groupby("table_name"):
            checks += _checks(name, own, facts.get(name.lower(), TableFacts()), parameters, moment, latest_round)
    seen = {check.subject.lower() for check in checks}
    return checks + [
        Check(name, "freshness", "unknown", usual=table.max_age_hours, owner=table.team, runbook=table.runbook)
        for name, table in parameters.tables.items()
        if name.lower() not in seen
    ]


def _checks(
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
    due = next_due(seen.index.to_numpy(), parameters.timezone, parameters.days_off)
    silence = moment - seen.index[-1]
    if facts == TableFacts() and is_retired(silence, due):
        return []
    is_unseen = silence > STALE
    if due:
        # A table that is observed in rounds is missing as soon as the others are there.
        is_in_rounds = (seen.index[-LEAST_RUNS:] != seen.updated_at.iloc[-LEAST_RUNS:]).all()
        is_unseen = moment > due.overdue_at or (is_in_rounds and latest_round >= due.at - min(ONE_ROUND, due.wait / 4))
    last_day = local_time(seen.index[-1], parameters.timezone).date()
    readings = [
        against_usual(name, "volume", seen.row_count, parameters.health.ratio),
        min(_distributions(name, snapshots, parameters), key=lambda check: check.rank),
        _as_read(_change(name, "schema", seen["columns"]), seen["columns"], parameters),
        _as_read(_change(name, "lineage", seen.upstream), seen.upstream, parameters),
    ]
    freshness = _freshness(name, seen, facts, parameters, seen.updated_at.last_valid_index())
    freshness = _as_read(freshness, seen.updated_at, parameters)
    if is_unseen:
        readings = outdated(readings)
        freshness = replace(_freshness(name, seen, facts, parameters, moment), is_unseen=freshness.status != "alert")
        if freshness.status != "alert":
            # A limit that someone stated may allow for a missed day.
            is_stated = freshness.usual is not None and not freshness.detail
            is_overdue = due is not None and moment > due.overdue_at and not is_stated
            freshness = replace(freshness, status=status_of(is_overdue, is_known=False), value=None, detail="")
    teams = snapshots.team.dropna()
    owner = facts.team or (teams.iloc[-1] if len(teams) else None)
    return [
        replace(check, when=check.when or last_day, owner=owner, runbook=facts.runbook)
        for check in (freshness, *readings)
    ]


def _as_read(check: Check, values: pd.Series, parameters: Parameters) -> Check:
    """The check of `values`, which are by snapshot. Where the latest is blank, it is dated earlier or else unknown."""
    stated, latest = values.dropna().index, values.index[-1]
    if stated.empty or stated[-1] == latest:
        return check
    due = next_due(stated.to_numpy(), parameters.timezone, parameters.days_off)
    if latest - stated[-1] >= STANDING_SHARE * (due.wait if due else 24 * HOUR):
        return outdated([check])[0]
    return replace(check, when=local_time(stated[-1], parameters.timezone).date())


def _freshness(name: str, seen: pd.DataFrame, facts: TableFacts, parameters: Parameters, moment: datetime) -> Check:
    """The table's age at `moment`, against its stated limit or else the age at which its next update is overdue."""
    updates, zone = seen.updated_at.dropna(), parameters.timezone
    if updates.empty:
        return Check(name, "freshness", "unknown")
    limit = facts.max_age_hours or next(iter(seen.max_age_hours.dropna()[::-1]), None)
    detail = ""
    if not limit and (due := next_due(updates.to_numpy(), zone, parameters.days_off)):
        limit, detail = (due.overdue_at - updates.iloc[-1]) / HOUR, f"due {local_time(due.at, zone):%Y-%m-%d %H:%M}"
        detail = detail if due.has_timetable else NO_TIMETABLE
    ages = ((updates.index - updates) / HOUR).to_numpy()[-TREND_RUNS:]
    if (detail or not limit) and (most := _most_age(updates)) and ages[-1] > most:
        # It is older than usual on a day off, and until the next load.
        off = days_off(to_local(updates.to_numpy(), zone), parameters.days_off)
        if not any(local_time(at, zone).date() in off for at in (updates.index[-1], updates.index[-1] - 24 * HOUR)):
            limit, detail = most, "older than at earlier snapshots"
    age = (moment - updates.iloc[-1]) / HOUR
    status = status_of(
        is_alert=limit is not None and age > limit, is_known=limit is not None and detail != NO_TIMETABLE
    )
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


def _distributions(name: str, snapshots: pd.DataFrame, parameters: Parameters) -> Iterator[Check]:
    measured = snapshots.dropna(subset="value")
    if measured.empty:
        yield Check(name, "distribution", "unknown")
    for metric, own in measured.groupby(measured.metric.fillna("value")):
        check = replace(against_usual(name, "distribution", own.value, 1), detail=str(metric))
        if check.usual is not None and check.value is not None:
            spread = 1.4826 * np.median(np.abs(np.array(check.trend[-USUAL_RUNS - 1 : -1]) - check.usual))
            is_far = abs(check.value - check.usual) > max(DISTRIBUTION_SPREADS * spread, 0.1 * abs(check.usual))
            check = replace(check, status="alert" if is_far else "ok")
        values = own.groupby("observed_at").value.last().reindex(snapshots.observed_at.unique())
        yield _as_read(check, values, parameters)


def _change(name: str, signal: Signal, lists: pd.Series) -> Check:
    known = [{part.strip() for part in text.replace(";", ",").split(",")} - {""} for text in lists.dropna().tail(2)]
    if len(known) < 2:
        return Check(name, signal, "unknown")
    before, after = known
    changes = [f"+{item}" for item in sorted(after - before)] + [f"−{item}" for item in sorted(before - after)]
    return Check(name, signal, "alert" if changes else "ok", len(after), detail=", ".join(changes))
