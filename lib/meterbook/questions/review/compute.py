"""The quarterly questions: which alert rules earn their place, and which models nobody reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date

from meterbook.model.periods import Month, Period

LEAST_ALERTS = 5
KEEP_SHARE = 0.25
JUDGED_DAYS = 400
RECENT_DAYS = 90
PROPOSALS = ("remove", "demote", "actions not logged", "keep", "too few to tell")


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


def proposals_first(records: list[RuleRecord]) -> list[RuleRecord]:
    return sorted(records, key=lambda record: PROPOSALS.index(record.proposal))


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
    """A model with no reader lately. `last_read` counts reads of anything built from it; `minutes` are a run's.

    It cannot be judged if it, or something built from it, is `too young` or is `not logged`: that is its `doubt`.
    """

    node: str
    table: str
    owner: str | None
    last_read: date | None
    is_unread: bool
    minutes: float | None
    monthly_cost: float | None
    first_built: date | None
    doubt: str | None


def reviewed(period: Period) -> Period:
    """The days whose alerts are judged: the period's own, but for a month those of its quarter so far."""
    if not isinstance(period, Month):
        return period
    return Period((period - (period.number - 1) % 3).first_day, period.last_day)


def is_long_enough(history_days: int) -> bool:
    """Whether a log would show even a yearly reader. Only then is an unread model a finding."""
    return history_days >= JUDGED_DAYS


def quiet_models(
    nodes: list[Node],
    table_reads: Mapping[str, date],
    efforts: Mapping[str, tuple[float | None, float | None]],
    first_builds: Mapping[str, date],
    as_of: date,
) -> list[QuietModel]:
    """The models without a recent reader, the dearest first. `efforts` has their minutes and monthly cost."""
    last_reads, quiet = _last_reads(nodes, table_reads, as_of), []
    born = {node.name: first_builds.get(node.name) or first_builds.get(node.name.rpartition(".")[2]) for node in nodes}
    young = _upstream(nodes, [(day, name) for name, day in born.items() if day and (as_of - day).days < JUDGED_DAYS])
    schemas, built_on = logged_schemas(nodes, table_reads), {name for node in nodes for name in node.parents}
    # Staging models are often read by dbt alone, so it is the schemas of the graph's ends that the log must show.
    ends = [node for node in nodes if node.table and node.name not in built_on]
    unlogged = _upstream(nodes, [(as_of, node.name) for node in ends if _schema(node.table) not in schemas])
    for node in nodes:
        last_read = last_reads.get(node.name)
        quiet_days = (as_of - (last_read or date.min)).days
        if node.kind in ("model", "snapshot") and quiet_days >= RECENT_DAYS:
            doubt = None
            if quiet_days >= JUDGED_DAYS:
                doubt = "not logged" if node.name in unlogged else "too young" if node.name in young else None
            minutes, cost = efforts.get(node.name, (None, None))
            model = QuietModel(
                node=node.name,
                table=node.table or node.name,
                owner=node.owner,
                last_read=last_read,
                is_unread=quiet_days >= JUDGED_DAYS and not doubt,
                minutes=minutes,
                monthly_cost=cost,
                first_built=born[node.name],
                doubt=doubt,
            )
            quiet.append(model)
    return sorted(quiet, key=lambda model: (model.monthly_cost is None, -(model.monthly_cost or 0), model.table))


def _key(logged: str) -> str:
    """A logged name as schema.table. A read in any project or database keeps a model in use."""
    return ".".join(logged.lower().replace('"', "").replace("`", "").split(".")[-2:])


def _schema(table: str | None) -> str:
    return (table or "").rpartition(".")[0]


def logged_schemas(nodes: list[Node], table_reads: Mapping[str, date]) -> set[str]:
    """The graph's schemas that the log is known to cover, since it has a read of some model in each."""
    keys = set(map(_key, table_reads))
    tables = [node.table for node in nodes if node.table and not node.name.startswith("source.")]
    return {_schema(table) for table in tables if table in keys or table.rpartition(".")[2] in keys}


def _last_reads(nodes: list[Node], table_reads: Mapping[str, date], as_of: date) -> dict[str, date]:
    """By node, the last read of it or of anything built from it. An exposure counts as a reader."""
    by_name: dict[str, date] = {}
    for name, day in table_reads.items():
        key = _key(name)
        by_name[key] = max(day, by_name.get(key, day))
    direct = [(as_of, node.name) for node in nodes if node.kind == "exposure"]
    for node in nodes:
        table = node.table or ""
        direct += [(by_name[key], node.name) for key in (table, table.rpartition(".")[2]) if key in by_name]
    return _upstream(nodes, direct)


def _upstream(nodes: list[Node], marks: list[tuple[date, str]]) -> dict[str, date]:
    """The marked nodes and all that they are built from, each with the latest day that reaches it."""
    parents = {node.name: node.parents for node in nodes}
    # From the latest day back, so that each node is reached once.
    reached: dict[str, date] = {}
    for day, name in sorted(marks, reverse=True):
        pending = [name]
        while pending:
            if (name := pending.pop()) not in reached:
                reached[name] = day
                pending += parents.get(name, [])
    return reached
