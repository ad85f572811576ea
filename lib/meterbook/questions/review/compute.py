"""The quarterly questions: which alert rules earn their place, and which models nobody reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

LEAST_ALERTS = 5
KEEP_SHARE = 0.25
JUDGED_DAYS = 400
RECENT_DAYS = 90


@dataclass(frozen=True)
class RuleRecord:
    """A rule's alerts. Counts are None where the log has no such column."""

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

    @property
    def is_finding(self) -> bool:
        return self.proposal in ("remove", "demote")


@dataclass(frozen=True)
class Node:
    """A model, source or exposure in dbt's graph."""

    name: str
    kind: str | None
    table: str | None
    owner: str | None
    parents: list[str]


@dataclass(frozen=True)
class QuietModel:
    """A model with no reader lately. `last_read` counts reads of anything built from it; `minutes` are a run's."""

    node: str
    table: str
    owner: str | None
    last_read: date | None
    is_unread: bool
    minutes: float | None
    monthly_cost: float | None


def is_long_enough(history_days: int) -> bool:
    """Whether a log would show even a yearly reader. Only then is an unread model a finding."""
    return history_days >= JUDGED_DAYS


def quiet_models(
    nodes: list[Node],
    table_reads: Mapping[str, date],
    efforts: Mapping[str, tuple[float | None, float | None]],
    as_of: date,
) -> list[QuietModel]:
    """The models without a recent reader, the dearest first. `efforts` has their minutes and monthly cost."""
    last_reads, quiet = _last_reads(nodes, table_reads, as_of), []
    for node in nodes:
        last_read = last_reads.get(node.name)
        quiet_days = (as_of - (last_read or date.min)).days
        if node.kind in ("model", "snapshot") and quiet_days >= RECENT_DAYS:
            is_unread, effort = quiet_days >= JUDGED_DAYS, efforts.get(node.name, (None, None))
            quiet.append(QuietModel(node.name, node.table or node.name, node.owner, last_read, is_unread, *effort))
    return sorted(quiet, key=lambda model: (model.monthly_cost is None, -(model.monthly_cost or 0), model.table))


def _last_reads(nodes: list[Node], table_reads: Mapping[str, date], as_of: date) -> dict[str, date]:
    """By node, the last read of it or of anything built from it. An exposure counts as a reader."""
    by_name: dict[str, date] = {}
    for name, day in table_reads.items():
        key = ".".join(name.lower().replace('"', "").replace("`", "").split(".")[-2:])
        by_name[key] = max(day, by_name.get(key, day))
    direct = [(as_of, node.name) for node in nodes if node.kind == "exposure"]
    for node in nodes:
        table = node.table or ""
        direct += [(by_name[key], node.name) for key in (table, table.rpartition(".")[2]) if key in by_name]
    parents = {node.name: node.parents for node in nodes}
    # From the latest read back, so that each node is reached once, by its latest.
    last_read: dict[str, date] = {}
    for day, name in sorted(direct, reverse=True):
        pending = [name]
        while pending:
            if (name := pending.pop()) not in last_read:
                last_read[name] = day
                pending += parents.get(name, [])
    return last_read
