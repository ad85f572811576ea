"""Query groups and their savings, from a warehouse's history."""

from collections.abc import Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from meterbook.analysis.nights import to_local
from meterbook.analysis.sql_shapes import shape_of
from meterbook.dataset.dataset import Dataset
from meterbook.dataset.queries.costs import QueryCosts
from meterbook.dataset.queries.groups import QueryGroups
from meterbook.dataset.queries.owners import find_overrulings, find_payers, settle_teams
from meterbook.model.findings import Finding
from meterbook.model.money import cents, in_cents
from meterbook.questions.queries import wording as query_words
from meterbook.questions.queries.cadence import cadences
from meterbook.questions.queries.savings import (
    LEAST_SHARE,
    Fall,
    QueryGroup,
    Saving,
    Shape,
    change_interval,
    fall_in,
    find_savings,
    least_week,
    source_interval,
)

# Parsing is slow, so only the dearest groups are parsed.
STUDIED_GROUPS = 300
PARSED_WRITES = 500
FALL_SHARE = 0.01


class QueryStudy:
    def __init__(self, data: Dataset) -> None:
        self.data, self.scope, self.db = data, data.scope, data.db
        scope = self.scope
        self.limit_bytes = data.parameters.queries.byte_limit_gb * 1e9
        first = min(scope.since, (scope.period - 2).first_day)
        ledger = None if data.is_estimate else data.ledger
        self.costs = QueryCosts(
            self.db,
            data.inputs,
            ledger,
            data.priced.bills,
            data.parameters,
            data.currency,
            first,
            scope.since,
            scope.period.last_day,
        )
        settle_teams(self.db, data.names)
        payers = find_payers(self.db, ledger, self.costs.period)
        self.sums = QueryGroups(
            self.db, data.team, payers, find_overrulings(self.db, ledger), scope.since, self.limit_bytes
        )
        self.raw = self.sums.groups()
        self.days = pd.DatetimeIndex(self.db.values("SELECT DISTINCT day FROM company_query_days ORDER BY 1"))

    @cached_property
    def _times(self) -> tuple[np.ndarray, np.ndarray]:
        packed = np.sort(self.sums.times())
        return packed >> 32, packed & 0xFFFFFFFF

    @cached_property
    def period_days(self) -> float:
        """The time that the history covers. One that is much shorter than its days is taken by the clock."""
        days, seconds = int((self.days >= pd.Timestamp(self.scope.since)).sum()), self._times[1]
        span_days = (seconds.max() - seconds.min()) / 86_400 if len(seconds) else days
        return max(days, np.ceil(span_days)) if days > 2 else max(span_days, 1)

    @cached_property
    def _shapes(self) -> dict[int, Shape]:
        top = self.raw.head(STUDIED_GROUPS)
        # A group too cheap for any saving is parsed only to learn its tables.
        top = top[(top.cost >= LEAST_SHARE * self.raw.cost.sum()) | top.tables.isna()]
        texts = self.sums.texts(top.example.tolist())
        return {
            row.group_id: shape_of(texts[row.example], row.provider) for row in top.itertuples() if row.example in texts
        }

    @cached_property
    def groups(self) -> pd.DataFrame:
        texts = self.raw[["origin", "team", "pipeline", "tables"]].astype(object)
        raw = self.raw.assign(**texts.where(texts.notna(), None))
        tables = [
            tuple(listed.split(",")) if listed else self._shapes.get(key, Shape()).tables
            for key, listed in zip(raw.group_id, raw.tables, strict=True)
        ]
        labels = list(map(query_words.name, raw.origin, raw.account, tables))
        return raw.assign(
            tables=tables,
            label=labels,
            exact_cost=raw.cost,
            cost=in_cents(raw.cost),
            cadence_seconds=raw.group_id.map(cadences(*self._times)),
        )

    @cached_property
    def total(self) -> Decimal:
        return cents(sum(self.groups.cost.dropna()))

    @cached_property
    def hourly(self) -> pd.DataFrame:
        """Executions of the dearest groups by local hour of the day."""
        top = self.raw.head(STUDIED_GROUPS).set_index("group_id").fingerprint
        group, seconds = self._times
        is_top = np.zeros(self.raw.group_id.max() + 1, bool)
        is_top[top.index] = True
        kept = is_top[group]
        local = to_local(seconds[kept].astype("datetime64[s]"), self.scope.timezone).astype("datetime64[h]").astype(int)
        cells, counts = np.unique(group[kept] * 24 + local % 24, return_counts=True)
        return pd.DataFrame({"fingerprint": top[cells // 24].to_numpy(), "hour": cells % 24, "executions": counts})

    @cached_property
    def intervals(self) -> dict[str, float | None]:
        """Seconds between each table's changes, from writes and snapshots. The more frequent holds."""
        writes = self.sums.writes()
        untold = writes[writes.table_name.isna()]
        providers = dict(zip(untold.kind, untold.provider, strict=True))
        texts = self.sums.texts(untold.kind.value_counts().head(PARSED_WRITES).index.tolist())
        targets = {kind: next(iter(shape_of(text, providers[kind]).written), None) for kind, text in texts.items()}
        changes = [writes.assign(table_name=writes.table_name.astype(object).fillna(writes.kind.map(targets)))]
        if self.db.has("snapshots"):
            changes.append(self.sums.updates())
        found: dict[str, float | None] = {}
        for frame in changes:
            for table, seconds in frame.groupby("table_name").second:
                interval = change_interval(np.unique(seconds))
                # A query may name a table without its schema.
                for name in (table, table.rpartition(".")[2]):
                    found[name] = min(filter(None, [interval, found.get(name)]), default=None)
        return found

    @cached_property
    def _history(self) -> pd.DataFrame:
        """Daily figures of the groups that are dearest now, or were before the period."""
        earlier = self.db.values(
            f"SELECT group_id FROM query_days GROUP BY 1 ORDER BY sum(cost) DESC NULLS LAST LIMIT {STUDIED_GROUPS}"
        )
        return self.sums.daily(sorted({*earlier, *self.raw.group_id.head(STUDIED_GROUPS).tolist()}))

    @cached_property
    def studied(self) -> list[QueryGroup]:
        history, found = self._history.set_index(["group_id", "day"]), []
        costs = self._by_day(history.cost, 0)
        scanned = self._by_day(history.mean_bytes, np.nan)
        is_before = self.days < pd.Timestamp(self.scope.since)
        handed = {row[0]: row[1:] for row in self.db.rows("SELECT pipeline, team, former, since FROM pipeline_owners")}
        for row in self.groups.head(STUDIED_GROUPS).dropna(subset="exact_cost").itertuples():
            # What is yet to be saved is the present owner's, at the pace of the days that it has had the pipeline.
            owner, former, since = handed.get(row.pipeline, (None, None, None))
            team, days = owner if since and row.team in former else row.team, self.period_days
            if self.data.team and team != self.data.team:
                continue
            if self.data.team and since and team == owner and since > self.scope.since:
                days = max(int((self.days >= pd.Timestamp(since)).sum()), 1)
            fall = fall_in(costs[row.group_id], self.days.to_numpy(), 1e-9)
            group = QueryGroup(
                row.fingerprint,
                row.origin,
                row.account,
                team,
                row.pipeline,
                row.tables,
                row.is_write,
                row.is_on_demand,
                fall.after if fall else row.exact_cost / days,
                None if pd.isna(row.cadence_seconds) else row.cadence_seconds,
                row.oversized_cost / row.exact_cost if row.exact_cost else 0,
                self._shapes.get(row.group_id, Shape()),
                None if pd.isna(row.mean_bytes) else row.mean_bytes,
                least_week(scanned[row.group_id][is_before]),
            )
            found.append(group)
        return found

    @property
    def daily_total(self) -> float:
        return float(self.total) / self.period_days

    @cached_property
    def savings(self) -> list[Saving]:
        return find_savings(self.studied, self.intervals, self.daily_total)

    @cached_property
    def findings(self) -> list[Finding]:
        return [query_words.finding(saving, self.scope, self.daily_total, self.limit_bytes) for saving in self.savings]

    def audit(self) -> pd.DataFrame:
        rows = [
            (g.fingerprint, g.cadence_seconds, source_interval(g, self.intervals))
            for g in self.studied
            if g.cadence_seconds
        ]
        frame = pd.DataFrame(rows, columns=["fingerprint", "cadence_seconds", "change_seconds"]).astype(
            {"change_seconds": float}
        )
        return frame.assign(ratio=frame.change_seconds / frame.cadence_seconds)

    def _by_day(self, values: pd.Series, absent: float) -> dict[Any, np.ndarray]:
        """Values by key and day, as an array over the history's days for each key."""
        row, keys = pd.factorize(values.index.get_level_values(0))
        table = np.full((len(keys), len(self.days)), absent, float)
        table[row, self.days.get_indexer(values.index.get_level_values(1))] = values.to_numpy(float)
        return dict(zip(keys, table, strict=True))

    def falls(self) -> Sequence[tuple[str, Fall]]:
        """By family, since a fix changes the fingerprint."""
        families = self.db.frame(f"""SELECT group_id, arg_max_null(origin, cost) AS origin, arg_max(account,
            cost) AS account, any_value(t) AS tables
            FROM query_days JOIN (SELECT group_id, array_to_string(max(tables), ',') AS t FROM own_kinds
                GROUP BY 1) USING (group_id)
            WHERE group_id IN (SELECT unnest({self._history.group_id.unique().tolist()}::INT[]))
                AND cost IS NOT NULL AND NOT EXISTS (FROM pipeline_owners o WHERE {bool(self.data.team)}
                    AND o.pipeline = query_days.pipeline AND o.team <> query_days.team AND since IS NOT NULL)
            GROUP BY 1""")
        labels = {
            row.group_id: query_words.name(row.origin or None, row.account, tuple(filter(None, row.tables.split(","))))
            for row in families.astype(object).fillna("").itertuples()
        }
        daily = self._history.groupby([self._history.group_id.map(labels), "day"]).cost.sum(min_count=1)
        least = FALL_SHARE * self.daily_total
        costs = self._by_day(daily, 0)
        found = [(str(label), fall_in(costs[label], self.days.to_numpy(), least)) for label in costs]
        return sorted(((label, fall) for label, fall in found if fall), key=lambda pair: -pair[1].saved)
