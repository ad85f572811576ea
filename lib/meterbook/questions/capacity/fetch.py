"""Capacity and autoscaling: from slot usage, from Snowflake's queries, and from runs."""

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from meterbook.analysis.capacity.suspension import SETTINGS, replay_suspension
from meterbook.dataset.dataset import Dataset
from meterbook.dataset.ledger.ledger import within
from meterbook.display.blocks import Section, absent, masthead
from meterbook.model.querying import SIZE_CREDITS
from meterbook.questions.capacity import show as capacity
from meterbook.questions.capacity import show_suspension as suspension
from meterbook.reading.records import each_once

if TYPE_CHECKING:
    from meterbook.questions.capacity.compute import CapacityStudy


class Scaling:
    def __init__(self, data: Dataset) -> None:
        self.data, self.month = data, data.scope.period
        self.lack = f"No slot usage for {self.month.title}. Add an export of BigQuery's JOBS_TIMELINE."
        if data.team:
            self.lack = "Capacity is shared among teams, so it is in the company's report."

    @cached_property
    def study(self) -> "CapacityStudy | None":
        inputs = self.data.inputs
        if self.data.team or not (
            inputs.of("slot_usage") or any(e.source.name == "bigquery_jobs" for e in inputs.of("queries"))
        ):
            return None
        from meterbook.questions.capacity.compute import CapacityStudy  # Numba loads only where there are slots.

        study = CapacityStudy(self.data)
        return study if study.reservations.all else None

    def answer(self, build: Callable[["CapacityStudy"], Section], from_timeline: bool = False) -> Section:
        """With `from_timeline`, JOBS alone will not do: `monthly` shows nothing approximate."""
        is_usable = not from_timeline or self.data.inputs.of("slot_usage")
        return build(self.study) if is_usable and self.study else absent(self.lack)

    def overview(self) -> Section:
        if self.study:
            return capacity.opening(self.study.advice, self.data.scope)
        findings = self.suspension().findings
        title = findings[0].headline if findings else f"{self.month.name}: no slot usage"
        return Section(masthead("Capacity report", title, self.data.scope), {"title": title}, findings=findings)

    def suspension(self) -> Section:
        data, today = self.data, self.data.parameters.capacity.auto_suspend_seconds
        exports = [export for export in data.inputs.of("queries") if export.source.name == "snowflake_queries"]
        lack = absent(self.lack if data.team else "No Snowflake queries. Add QUERY_HISTORY, with its warehouse sizes.")
        if data.team or not exports:
            return lack
        executions = each_once(data.db, exports, within(self.month, "started_at::DATE"))
        queries = data.db.frame(f"""SELECT upper(warehouse) AS warehouse, regexp_replace(lower(size), '\\W',
            '', 'g') AS size,
                epoch(started_at) AS starts, epoch(finished_at) AS ends FROM {executions}
            WHERE warehouse IS NOT NULL AND finished_at >= started_at ORDER BY starts""")
        metered = {}
        if data.db.has("metering") and len(queries):
            span = f"epoch(starts) BETWEEN {queries.starts.min()} - 3599 AND {queries.ends.max() + today}"
            metered = dict(
                data.db.rows(
                    f"SELECT upper(warehouse), sum(compute_credits)::DOUBLE FROM metering WHERE {span} GROUP BY 1"
                )
            )
        price, _ = data.parameters.price("snowflake_credit", data.currency)
        rows = []
        for name, own in queries.groupby("warehouse"):
            rate = own["size"].map(SIZE_CREDITS).median()
            for setting in sorted({*SETTINGS, today}):
                replay = replay_suspension(own.starts.to_numpy(), own.ends.to_numpy(), setting)
                credits = replay.billed / 3600 * rate
                hours = (seconds / 3600 for seconds in (replay.busy, replay.idle, replay.minimum))
                rows.append(
                    (name, setting, *hours, replay.resumes, credits, credits * float(price or "nan"), metered.get(name))
                )
        columns = [
            "warehouse",
            "auto_suspend_seconds",
            "busy_hours",
            "idle_hours",
            "minimum_hours",
            "resumes",
            "credits",
            "cost",
            "metered_credits",
        ]
        return (
            suspension.section(
                pd.DataFrame(rows, columns=columns).astype({"metered_credits": float}), today, data.scope
            )
            if rows
            else lack
        )
