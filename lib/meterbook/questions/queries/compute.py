"""Query groups ranked by cost, who sends them, and what could be or was saved."""

from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

from meterbook.analysis.timetable import to_local
from meterbook.model.money import apportion, cents, in_cents
from meterbook.model.scope import Scope
from meterbook.questions.queries.cadence import cadences
from meterbook.questions.queries.savings import (
    LEAST_SHARE,
    TOO_OFTEN_TO_TELL,
    WEEK,
    QueryGroup,
    Shape,
    change_interval,
    fall_in,
    least_week,
    outpaces_snapshots,
    recurs,
)
from meterbook.questions.queries.tables import completed, intervals_of, may_match, short, shown_names

# Parsing is slow, so only the dearest groups are studied.
STUDIED_GROUPS = 300
FALL_SHARE = 0.01
Arrivals = tuple[np.ndarray, np.ndarray]


@dataclass(frozen=True)
class Ranking:
    """The period's `groups`, dearest first. `days` are all that the history covers; `span_days`, its counted time."""

    groups: pd.DataFrame
    shapes: dict[int, Shape]
    total: Decimal
    days: pd.DatetimeIndex
    span_days: float

    @property
    def daily_total(self) -> float:
        return float(self.total) / self.span_days


def label(origin: str | None, account: str, tables: tuple[str, ...]) -> str:
    """What a query is known by, which outlasts a rewrite. Its text is never shown."""
    on = f" on {tables[0]}" if tables else ""
    if len(tables) > 1:
        on += f" and {len(tables) - 1} more"
    return origin or f"a query{on} by {account.partition('@')[0].strip('()')}"


def worth_parsing(groups: pd.DataFrame) -> pd.DataFrame:
    """The groups whose text is read. One that is too cheap for any saving is parsed only to learn its tables."""
    top = groups.head(STUDIED_GROUPS)
    return top[(top.cost >= LEAST_SHARE * groups.cost.sum()) | top.tables.isna()]


def rank(groups: pd.DataFrame, texts: dict[int, str], arrivals: Arrivals, days: list[date], since: date) -> Ranking:
    """The groups with their tables, labels and schedules. `texts` are of those worth parsing."""
    from meterbook.questions.queries.shapes import shape_of  # SQLGlot loads only where there are queries.

    parsed = [row for row in worth_parsing(groups).itertuples() if row.example in texts]
    shapes = {row.group_id: shape_of(texts[row.example], row.provider) for row in parsed}
    names = groups[["origin", "team", "pipeline", "tables"]].astype(object)
    groups = groups.assign(**names.where(names.notna(), None))
    listed = [tuple(sorted(set(text.split(",")))) if text else () for text in groups.tables]
    full = [completed(own, shapes.get(key, Shape()).tables) for key, own in zip(groups.group_id, listed, strict=True)]
    shown = shown_names(set().union(*full))
    tables = [tuple(sorted({shown[name] for name in own})) for own in full]
    labels = list(map(label, groups.origin, groups.account, tables))
    groups = groups.assign(tables=tables, full_tables=full, is_listed=list(map(bool, listed)), label=labels)
    schedules = groups.group_id.map(cadences(*arrivals))
    groups = groups.assign(exact_cost=groups.cost, cost=in_cents(groups.cost), cadence_seconds=schedules)
    # A history that is much shorter than its days is taken by the clock.
    counted, (_, seconds) = sum(day >= since for day in days), arrivals
    by_clock = np.ptp(seconds) / 86_400 if len(seconds) else counted
    span_days = max(counted, np.ceil(by_clock)) if counted > 2 else max(by_clock, 1)
    return Ranking(groups, shapes, cents(sum(groups.cost.dropna())), pd.DatetimeIndex(days), span_days)


def by_hour(ranking: Ranking, arrivals: Arrivals, timezone: str) -> pd.DataFrame:
    """Executions of the dearest groups by local hour of the day."""
    top, (group, seconds) = ranking.groups.head(STUDIED_GROUPS).set_index("group_id").fingerprint, arrivals
    kept = np.isin(group, top.index, kind="table")
    local = to_local(seconds[kept].astype("datetime64[s]"), timezone).astype("datetime64[h]").astype(int)
    cells, counts = np.unique(group[kept] * 24 + local % 24, return_counts=True)
    return pd.DataFrame({"fingerprint": top[cells // 24].to_numpy(), "hour": cells % 24, "executions": counts})


def runs_around_the_clock(executions_by_hour: pd.Series) -> bool:
    return bool((executions_by_hour > executions_by_hour.max() / 2).sum() == 24)


def needing_projects(ranking: Ranking) -> list[int]:
    """The scheduled groups whose tables are known only from a text that names no project or database."""
    top = ranking.groups.head(STUDIED_GROUPS).dropna(subset="cadence_seconds")
    return [r.group_id for r in top.itertuples() if not r.is_listed and any(t.count(".") == 1 for t in r.full_tables)]


def change_intervals(
    ranking: Ranking, changes: pd.DataFrame, snapshots: pd.DataFrame, projects: dict[int, list[str]]
) -> dict[int, float]:
    """Seconds between changes of each studied group's tables, if all are known. The most frequent holds."""
    written: dict[str, float] = {}
    for table, seconds in zip(changes.table_name, changes.seconds, strict=True):
        if interval := change_interval(seconds):
            written[table] = min(interval, written.get(table, interval))
    writes = changes[changes.source == "writes"]
    for table, taken, updated in snapshots.itertuples(index=False):
        own = (row.seconds for row in writes.itertuples() if may_match(table, row.table_name))
        if outpaces_snapshots(taken, updated, own):
            written[table] = TOO_OFTEN_TO_TELL
    top, read = ranking.groups.head(STUDIED_GROUPS), {}
    for key, tables in zip(top.group_id, top.full_tables, strict=True):
        homes = [f"{project}." for project in projects.get(key, [])] or [""]
        read[key] = {home + name if name.count(".") == 1 else name for name in tables for home in homes}
    known = set(changes.table_name).union(*set(ranking.groups.full_tables))
    intervals = intervals_of(set().union(*read.values()), written, known)
    return {key: min(intervals[t] for t in own) for key, own in read.items() if own and own <= intervals.keys()}


def study(
    ranking: Ranking, daily: pd.DataFrame, intervals: dict[int, float], handovers: pd.DataFrame, scope: Scope
) -> list[QueryGroup]:
    """The dearest groups as they are today: their owner, their pace, and how often their tables change."""
    days, daily = ranking.days, daily.set_index(["group_id", "day"])
    costs, scanned = _by_day(daily.cost, days, absent=0), _by_day(daily.mean_bytes, days, absent=np.nan)
    oversized, paid = _by_day(daily.oversized_cost, days, absent=0), _by_day(daily.paid_share, days, absent=np.nan)
    handed, found = {row.pipeline: row for row in handovers.itertuples()}, []
    for row in ranking.groups.head(STUDIED_GROUPS).dropna(subset="exact_cost").itertuples():
        team, span_days = row.team, ranking.span_days
        # What is yet to be saved is the present owner's, at the pace of the days that it has had the pipeline.
        if handover := handed.get(row.pipeline):
            team = handover.team if team in handover.former else team
            if scope.team and team == handover.team and handover.since > scope.since:
                span_days = max(int((days >= pd.Timestamp(handover.since)).sum()), 1)
        if scope.team and team != scope.team:
            continue
        priced = costs[row.group_id].dropna()
        fall = fall_in(priced, 1e-9)
        cadence = None if pd.isna(row.cadence_seconds) else row.cadence_seconds
        is_habit = recurs(oversized[row.group_id][priced.index] > 0, is_scheduled=bool(cadence))
        group = QueryGroup(
            group_id=row.group_id,
            fingerprint=row.fingerprint,
            label=row.label,
            account=row.account,
            owner=team or (None if is_pooled(row.account) else row.account),
            pipeline=row.pipeline,
            is_write=row.is_write,
            is_on_demand=row.is_on_demand,
            daily_cost=fall.after if fall else row.exact_cost / span_days,
            is_recurring=recurs(priced > 0, is_scheduled=bool(cadence)),
            paid_share=paid[row.group_id].dropna().tail(WEEK).median(),
            cadence_seconds=cadence,
            change_seconds=intervals.get(row.group_id),
            oversized_share=row.oversized_cost / row.exact_cost if row.exact_cost and is_habit else 0,
            oversized_once=0 if is_habit else row.oversized_cost,
            shape=ranking.shapes.get(row.group_id, Shape()),
            mean_bytes=None if pd.isna(row.mean_bytes) else row.mean_bytes,
            least_bytes=least_week(scanned[row.group_id][days < pd.Timestamp(scope.since)]),
        )
        found.append(group)
    return found


def is_pooled(account: str) -> bool:
    """Whether an account stands for people or for nobody known, and so can neither own nor be tagged."""
    return account.startswith("(")


def refreshes(studied: list[QueryGroup]) -> pd.DataFrame:
    """Each scheduled query's interval, beside that of its tables' changes."""
    rows = [(g.fingerprint, g.cadence_seconds, g.change_seconds or np.nan) for g in studied if g.cadence_seconds]
    frame = pd.DataFrame(rows, columns=["fingerprint", "cadence_seconds", "change_seconds"])
    return frame.assign(ratio=frame.change_seconds / frame.cadence_seconds)


def falls(ranking: Ranking, daily: pd.DataFrame, families: list[tuple[Any, ...]]) -> pd.DataFrame:
    """The queries that became cheaper, by what they saved. They are followed by label, as a fix changes the SQL.

    `saved` is None in a warehouse or a reservation, where a query's share can fall while the bill stays.
    """
    labels = {
        key: label(origin, account, tuple(sorted(set(map(short, tables or ())))))
        for key, origin, account, tables, _ in families
    }
    shared = {labels[key] for key, *_, is_on_demand in families if not is_on_demand}
    # A sum that lacks one of its parts is unknown, or the missing part would read as a saving.
    costs = _by_day(daily.groupby([daily.group_id.map(labels), "day"]).cost.sum(skipna=False), ranking.days, absent=0)
    found = [(name, fall) for name, own in costs.items() if (fall := fall_in(own, FALL_SHARE * ranking.daily_total))]
    found.sort(key=lambda pair: -pair[1].saved)
    rows = [
        (name, fall.since, cents(fall.before), cents(fall.after), None if name in shared else cents(fall.saved))
        for name, fall in found
    ]
    return pd.DataFrame(rows, columns=["query", "since", "daily_before", "daily_after", "saved"])


def _by_day(values: pd.Series, days: pd.DatetimeIndex, absent: float) -> pd.DataFrame:
    """Values by key and day, with a column for each key and a row for each of the days."""
    return values.unstack(0, fill_value=absent).reindex(days, fill_value=absent)


def tagged_share(accounts: pd.DataFrame) -> float | None:
    """The share of all cost that names its origin."""
    return min(float(accounts.tagged_cost.sum() / accounts.cost.sum()), 1) if accounts.cost.sum() else None


def rounded(senders: pd.DataFrame, total: Decimal) -> pd.DataFrame:
    """The senders with costs in cents that sum to the total, and the share of each that is tagged."""
    share = (senders.tagged_cost / senders.cost.where(senders.cost > 0)).clip(upper=1).round(6)
    return senders.assign(cost=in_cents(senders.cost, total), tagged_share=share)


def most_untagged(accounts: pd.DataFrame) -> pd.Series | None:
    """The service account with the most `untagged` cost, if any has half a cent."""
    accounts = accounts.assign(untagged=accounts.cost.astype(float) * (1 - accounts.tagged_share.astype(float)))
    named = accounts[(accounts.untagged > 0.005) & ~accounts.account.map(is_pooled)]
    return named.loc[named.untagged.idxmax()] if len(named) else None


def by_table(ranking: Ranking) -> pd.DataFrame:
    """Each table's cost, with a query's split evenly among its tables."""
    names = [tables or ("(unknown)",) for tables in ranking.groups.tables]
    parts = pd.DataFrame({"table": names, "cost": ranking.groups.exact_cost / [len(own) for own in names]})
    tables = parts.explode("table").groupby("table").cost.sum(min_count=1).sort_values(ascending=False).reset_index()
    return tables.assign(cost=in_cents(tables.cost, ranking.total))


def reconcile(lines: pd.DataFrame, total: Decimal) -> pd.DataFrame:
    """Each model's queries and the remainder of its bill or metered usage, in cents. Unit prices leave none."""
    rows = []
    for line, cost in zip(lines.itertuples(), apportion(list(map(Decimal, lines.queries)), total), strict=True):
        billed = None if line.billed is None else cents(Decimal(line.billed))
        known = cost if cost or not line.unpriced_queries else None
        remainder = None if billed is None else billed - cost
        rows.append((line.model, known, remainder, billed, line.unpriced_queries, line.basis))
    columns = ["model", "queries", "remainder", "billed", "unpriced_queries", "basis"]
    return pd.DataFrame(rows, columns=columns, dtype=object)
