"""The sections of the queries report."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from meterbook.dataset.dataset import Dataset
from meterbook.display import trust, words
from meterbook.display.blocks import Section, absent, masthead
from meterbook.display.words import Money
from meterbook.model.money import apportion, cents, in_cents
from meterbook.questions.queries import show as queries

if TYPE_CHECKING:
    from meterbook.questions.queries.compute import QueryStudy

GROUP_COLUMNS = [
    "fingerprint",
    "origin",
    "executions",
    "cost",
    "cadence_seconds",
    "account",
    "tables",
    "mean_bytes",
    "unpriced",
]


class Queries:
    def __init__(self, data: Dataset) -> None:
        self.data, self.scope = data, data.scope
        self.lack = (
            f"No queries for {data.scope.period.title}. Add BigQuery's JOBS, "
            f"or Snowflake's or Databricks' query history."
        )

    @cached_property
    def study(self) -> "QueryStudy | None":
        if not self.data.inputs.of("queries"):
            return None
        from meterbook.questions.queries.compute import QueryStudy  # SQLGlot loads only where there are queries.

        study = QueryStudy(self.data)
        return study if len(study.raw) else None

    def answer(self, build: Callable[["QueryStudy"], Section]) -> Section:
        return build(self.study) if self.study else absent(self.lack)

    def _tables(self, study: "QueryStudy") -> dict[str, pd.DataFrame]:
        savings = queries.savings_table(
            study.findings, [s.group.fingerprint for s in study.savings], [s.kind for s in study.savings]
        )
        groups = study.groups[GROUP_COLUMNS].assign(tables=study.groups.tables.map(" ".join))
        return {"query_groups": groups, "savings": savings, "refreshes": study.audit()}

    def summary(self, study: "QueryStudy") -> Section:
        return queries.summary_section(study.groups, study.findings, self._tables(study), self.scope)

    def overview(self) -> Section:
        if not (study := self.study):
            title = f"{self.scope.period.name}: no queries"
            return Section(
                [*masthead("Queries report", title, self.scope), *absent(self.lack).blocks], {"title": title}
            )
        accounts = self._by(study, "account")
        tagged = float(accounts.tagged_cost.sum() / study.raw.cost.sum()) if study.raw.cost.sum() else None
        section = queries.opening(
            study.groups, study.findings, tagged and min(tagged, 1), self._notes(study), self.scope
        )
        return replace(section, tables=self._tables(study))

    def _notes(self, study: "QueryStudy") -> list[str]:
        days = study.days[study.days >= pd.Timestamp(self.scope.since)]
        notes = [
            (
                f"Queries from {words.day(days[0])} to {words.day(days[-1], year=True)}; monthly values carry "
                f"that pace forward."
            )
        ]
        models = self.data.db.values("SELECT DISTINCT model FROM query_days ORDER BY 1")
        for model, name, unit in (
            ("BigQuery on demand", "bigquery_tib", "TiB"),
            ("BigQuery slots", "slot_hour", "slot-hour"),
        ):
            price, is_list = self.data.parameters.price(name, self.data.currency)
            if model in models:
                lowered = (
                    f", lowered {words.percent(1 - scale)} to match the bill"
                    if (scale := study.costs.scales[model]) < 1
                    else ""
                )
                basis = f"at {'the list' if is_list else 'your'} price, {Money.of(self.scope).price(price)}{lowered}"
                notes.append(f"Set prices.{name} to price a {unit}." if price is None else f"A {unit} is {basis}.")
        return notes + trust.notes(self.data.trust)

    def _by(self, study: "QueryStudy", column: str) -> pd.DataFrame:
        frame = study.sums.by(column)
        share = (frame.tagged_cost / frame.cost.where(frame.cost > 0)).clip(upper=1).round(6)
        return frame.assign(cost=in_cents(frame.cost, study.total), tagged_share=share).fillna(
            {column: queries.UNTAGGED}
        )

    def groups(self, study: "QueryStudy") -> Section:
        suspects = [f for f, saving in zip(study.findings, study.savings, strict=True) if saving.kind == "pruning"]
        return queries.groups_section(study.groups, study.hourly, suspects, self.scope)

    def senders(self, study: "QueryStudy") -> Section:
        names = [tables or ("(unknown)",) for tables in study.groups.tables]
        parts = pd.DataFrame({"table": names, "cost": study.groups.exact_cost / [len(own) for own in names]}).explode(
            "table"
        )
        tables = parts.groupby("table").cost.sum(min_count=1).sort_values(ascending=False).reset_index()
        tables["cost"] = in_cents(tables.cost, study.total)
        return queries.senders_section(self._by(study, "origin"), self._by(study, "account"), tables, self.scope)

    def limits(self, study: "QueryStudy") -> Section:
        accounts = self._by(study, "account")
        if accounts.most_bytes.isna().all():
            return absent("No query was billed by its bytes, so a byte limit would save nothing.")
        return queries.limits_section(accounts, study.limit_bytes, self.scope)

    def falls(self, study: "QueryStudy") -> Section:
        rows = [(label, f.since, cents(f.before), cents(f.after), cents(f.saved)) for label, f in study.falls()]
        if not rows:
            return absent("No costly query has become cheaper. This takes two weeks of history to see.")
        return queries.falls_section(
            pd.DataFrame(rows, columns=["query", "since", "daily_before", "daily_after", "saved"]), self.scope
        )

    def reconciliation(self, study: "QueryStudy") -> Section:
        if self.data.team:
            return absent("The warehouse's bill is shared, so it is reconciled in the company's report.")
        lines = study.costs.reconcile("company_query_days")
        rows = [
            (
                line.model,
                cost if cost or not line.unpriced_queries else None,
                *((None, None) if line.billed is None else (cents(line.billed) - cost, cents(line.billed))),
                line.unpriced_queries,
            )
            for line, cost in zip(lines, apportion([line.queries for line in lines], study.total), strict=True)
        ]
        frame = pd.DataFrame(
            rows, columns=["model", "queries", "remainder", "billed", "unpriced_queries"], dtype=object
        )
        return queries.reconciliation_section(frame, self.scope)
