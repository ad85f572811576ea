"""Health, from the runs and the table snapshots."""

from datetime import UTC, datetime, timedelta

import numpy as np
import pandas as pd

from meterbook.analysis.nights import to_local, to_utc
from meterbook.dataset.dataset import Dataset
from meterbook.display.blocks import Section
from meterbook.model.watching import TableFacts
from meterbook.questions.health import show as health
from meterbook.questions.health.compute import Check, active, muted, pipeline_checks, table_checks

STALE = timedelta(hours=36)


def health_section(data: Dataset) -> Section:
    parameters, zone = data.parameters, data.parameters.timezone
    runs, snapshots = data.runs, _snapshots(data)
    month_end = _utc(datetime.combine(data.scope.period.next_day, datetime.min.time()), zone) - timedelta(seconds=1)
    latest = data.last_observed or month_end
    moment = _utc(parameters.as_of, zone) if parameters.as_of else min(latest, month_end)
    checks = []
    own: dict[str, pd.DataFrame] = {}
    if not runs.empty:
        runs = runs[runs.happened_at <= moment]
        is_unfinished = runs.finished_at > moment
        runs = runs.assign(
            status=runs.status.mask(is_unfinished, "running"), finished_at=runs.finished_at.mask(is_unfinished)
        )
        own = {name: runs[:0] for name, facts in parameters.pipelines.items() if facts.deadline}
        own |= dict(list(runs.groupby("pipeline")))
    for name, its_runs in own.items():
        checks += pipeline_checks(name, its_runs, parameters, moment)
    facts = {name.lower(): table for name, table in parameters.tables.items()}
    for name, rows in snapshots[snapshots.observed_at <= moment].groupby("table_name"):
        checks += table_checks(name, rows, facts.get(name.lower(), TableFacts()), parameters.health.ratio, moment)
    # A run that never happened raises no event, and neither does an export that stopped.
    now = moment if parameters.as_of or parameters.month else datetime.now(UTC).replace(tzinfo=None)
    if now - latest > STALE:
        checks.append(Check("all", "stale", "alert", (now - latest) / timedelta(hours=1), when=latest.date()))
    local = to_local(np.array([moment], "datetime64[s]"), zone).astype("datetime64[s]")[0].item()
    mutes = active(parameters.health.mutes, local.date())
    checks = sorted((muted(check, mutes) for check in checks), key=lambda check: check.rank)
    return health.section(checks, mutes, local, parameters.health.runbook, data.scope)


def _utc(moment: datetime, zone: str) -> datetime:
    if moment.tzinfo:
        return moment.astimezone(UTC).replace(tzinfo=None)
    return to_utc(np.array([moment], "datetime64[us]"), zone).astype("datetime64[us]")[0].item()


def _snapshots(data: Dataset) -> pd.DataFrame:
    if data.db.has("snapshots"):
        return data.db.frame("FROM own_snapshots ORDER BY observed_at")
    return pd.DataFrame({"table_name": [], "observed_at": pd.to_datetime([])})
