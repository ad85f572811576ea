"""The state of every pipeline and table at one moment."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta
from zoneinfo import ZoneInfo

import pandas as pd

from meterbook.model.parameters import Parameters
from meterbook.model.periods import Period
from meterbook.model.watching import Mute
from meterbook.questions.health.checks import HOUR, NO_TIMETABLE, STALE, Check, local_time
from meterbook.questions.health.pipelines import pipeline_checks
from meterbook.questions.health.tables import table_checks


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
    checks = pipeline_checks(runs, parameters, moment) + table_checks(snapshots, parameters, moment)
    # A run that never happened raises no event, and neither does an export that stopped.
    today = moment if parameters.as_of or parameters.asked_period else now
    if today - latest > STALE and not _is_resting(runs, snapshots, parameters, today):
        checks.append(Check("all", "stale", "alert", (today - latest) / HOUR, when=latest.date()))
    local = local_time(moment, zone).replace(microsecond=0)
    mutes = [mute for mute in parameters.health.mutes if mute.since <= local.date() <= (mute.until or date.max)]
    checks = sorted((_muted(check, mutes) for check in checks), key=lambda check: check.rank)
    return State(local, checks, sorted(mutes, key=lambda mute: mute.since))


def _is_resting(runs: pd.DataFrame, snapshots: pd.DataFrame, parameters: Parameters, moment: datetime) -> bool:
    """Whether nothing is overdue at the moment, as on the Sunday of a platform that works on weekdays."""
    checks = pipeline_checks(runs, parameters, moment) + table_checks(snapshots, parameters, moment)
    # What keeps no timetable is never due, so it counts only once it is overdue.
    timed = [check for check in checks if check.detail != NO_TIMETABLE or check.status == "alert"]
    return {check.status for check in timed if check.signal in ("absent", "freshness")} == {"ok"}


def _utc(moment: datetime, zone: str) -> datetime:
    return moment.replace(tzinfo=moment.tzinfo or ZoneInfo(zone)).astimezone(UTC).replace(tzinfo=None)


def _muted(check: Check, mutes: Sequence[Mute]) -> Check:
    fits = any(m.subject.lower() == check.subject.lower() and m.signal in (None, check.signal) for m in mutes)
    return replace(check, status="muted") if fits and check.status == "alert" else check
