"""The quarterly questions: which alert rules earn their place, and which models nobody reads."""

import json
from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, timedelta

import pandas as pd

LEAST_ALERTS = 5
KEEP_SHARE = 0.25
JUDGED_DAYS = 400
RECENT_DAYS = 90


@dataclass(frozen=True)
class RuleRecord:
    """Counts are None where the log has no such column."""

    rule: str
    owner: str | None
    alerts: int
    acknowledged: int | None
    acted_on: int | None

    @property
    def proposal(self) -> str:
        if self.acted_on and self.acted_on >= KEEP_SHARE * self.alerts:
            return "keep"
        if self.alerts < LEAST_ALERTS:
            return "too few to tell"
        if self.acknowledged == 0 and not self.acted_on:
            return "remove"
        return "actions not logged" if self.acted_on is None else "demote"


def rule_records(alerts: pd.DataFrame) -> list[RuleRecord]:
    """The noisiest first. An alert that was acted on was acknowledged."""

    def count(flags: pd.Series) -> int | None:
        return None if flags.isna().all() else int(flags.fillna(False).astype(bool).sum())

    acknowledged = alerts.acknowledged.mask(
        alerts.acted_on.fillna(False).astype(bool) & alerts.acknowledged.notna(), True
    )
    records = [
        RuleRecord(
            str(rule),
            next(iter(own.team.dropna()), None),
            len(own),
            count(acknowledged[own.index]),
            count(own.acted_on),
        )
        for rule, own in alerts.groupby("rule")
    ]
    return sorted(records, key=lambda record: (record.acted_on or 0) - record.alerts)


@dataclass(frozen=True)
class QuietModel:
    """A model with no reader lately. `last_read` counts reads of anything built from it."""

    node: str
    table: str
    owner: str | None
    last_read: date | None
    is_unread: bool


def quiet_models(models: pd.DataFrame, last_reads: Mapping[str, date], as_of: date) -> list[QuietModel]:
    """`models` has node, kind, table_name, owner and parents. An exposure counts as a reader."""
    by_name: dict[str, date] = {}
    for name, day in last_reads.items():
        key = ".".join(name.lower().replace('"', "").replace("`", "").split(".")[-2:])
        by_name[key] = max(day, by_name.get(key, day))
    rows = list(models.astype(object).where(models.notna(), None).itertuples(index=False))
    parents = {row.node: json.loads(row.parents or "[]") for row in rows}
    direct = []
    for row in rows:
        table = row.table_name or ""
        days = [by_name[key] for key in (table, table.rpartition(".")[2]) if key in by_name]
        direct += [(as_of, row.node)] if row.kind == "exposure" else [(max(days), row.node)] if days else []
    # From the latest read back, so that each node is reached once, by its latest.
    last_read: dict[str, date] = {}
    for day, node in sorted(direct, reverse=True):
        pending = [node]
        while pending:
            if (node := pending.pop()) not in last_read:
                last_read[node] = day
                pending += parents.get(node, [])

    def is_read_within(node: str, days: int) -> bool:
        return last_read.get(node, date.min) > as_of - timedelta(days)

    return [
        QuietModel(
            row.node,
            row.table_name or row.node,
            row.owner,
            last_read.get(row.node),
            not is_read_within(row.node, JUDGED_DAYS),
        )
        for row in rows
        if row.kind in ("model", "snapshot") and not is_read_within(row.node, RECENT_DAYS)
    ]
