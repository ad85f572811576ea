"""Executions summed by fingerprint, sender and day."""

import numpy as np
import pandas as pd

from meterbook.database import Table, literal, literals
from meterbook.dataset.dataset import Dataset, once
from meterbook.dataset.queries.costs import PLAIN_SIZE, is_counted
from meterbook.dataset.queries.loading import QueryHistory, query_history
from meterbook.model.querying import ON_DEMAND, RESERVED
from meterbook.questions.queries.freed import Place

# One query can read other tables each time, as in another database.
ALL_TABLES = "string_agg(DISTINCT array_to_string(tables, ','), ',')"


def history(data: Dataset) -> QueryHistory:
    found = query_history(data)
    assert found, "asked only where there are queries"
    return found


def _among(group_ids: list[int]) -> str:
    return f"group_id IN (SELECT unnest({group_ids}::INT[]))"


@once
def _days(data: Dataset) -> Table:
    """A few rows for each group, sender and day. The one pass over all priced executions is here."""
    limit_bytes = data.parameters.queries.limit_bytes
    # Conditions are cheaper as keys of a first grouping than as filters on every execution.
    alike = f"""SELECT group_id, signer_id, model, day, cost IS NULL AS is_unpriced, bytes > 0 AS is_scan,
            cost = 0 AS is_free, hash(provider, project) AS place,
            model = '{ON_DEMAND}' AND bytes / runs > {limit_bytes} AS is_oversized, sum(runs)::BIGINT AS runs,
            sum(cost) AS cost, sum(bytes) AS bytes, max(coalesce(most_bytes, bytes)) AS most_bytes
        FROM (SELECT *, coalesce(summed_executions, 1) AS runs FROM {history(data).executions})
        GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9"""
    rows = f"""SELECT group_id, signer_id, model, day, runs AS executions, cost, bytes::DOUBLE AS bytes, most_bytes,
            if(is_unpriced, runs, 0) AS unpriced, if(is_scan, runs, 0) AS scans, if(is_oversized, runs, 0) AS oversized,
            if(is_oversized, coalesce(cost, 0), 0) AS oversized_cost, if(is_free, runs, 0) AS free, place
        FROM ({alike})"""
    sums = data.db.table("query_sums", rows)
    return data.db.view("query_days", f"FROM {sums} JOIN {history(data).signers} USING (signer_id)")


@once
def groups(data: Dataset) -> pd.DataFrame:
    """A row for each fingerprint of the period, dearest first, with the sender of most of its cost."""
    queries = history(data)
    senders = f"""SELECT group_id, signer_id, sum(executions) AS executions, sum(cost) AS cost,
            sum(unpriced) AS unpriced, sum(bytes) AS bytes, sum(scans) AS scans, sum(oversized_cost) AS oversized_cost,
            bool_and(model = '{ON_DEMAND}') AS is_on_demand
        FROM {_days(data)} WHERE {is_counted(data.scope)} GROUP BY ALL"""
    return data.db.frame(f"""
        SELECT g.*, fingerprint, example, provider, is_write, origin, account, team, pipeline,
            coalesce(k.tables, a.tables) AS tables
        FROM (SELECT group_id, arg_max(signer_id, (coalesce(cost, 0), executions, signer_id)) AS signer_id,
                  sum(executions)::BIGINT AS executions, sum(cost) AS cost, sum(unpriced)::BIGINT AS unpriced,
                  sum(bytes) / nullif(sum(scans), 0) AS mean_bytes, sum(oversized_cost) AS oversized_cost,
                  bool_and(is_on_demand) AS is_on_demand FROM ({senders}) GROUP BY group_id) g
        JOIN (SELECT group_id, any_value(fingerprint) AS fingerprint, min(kind) AS example,
                  any_value(provider) AS provider, bool_or(is_write) AS is_write, {ALL_TABLES} AS tables
              FROM {queries.kinds} GROUP BY group_id) k USING (group_id)
        JOIN {queries.signers} USING (signer_id)
        LEFT JOIN (SELECT group_id, {ALL_TABLES} AS tables FROM {queries.accesses} GROUP BY 1) a USING (group_id)
        ORDER BY cost DESC NULLS LAST, executions DESC, fingerprint""")


def senders(data: Dataset, column: str) -> pd.DataFrame:
    """The period's sums by origin or account, dearest first."""
    return data.db.frame(f"""
        SELECT {column}, sum(executions)::BIGINT AS executions, sum(cost) AS cost,
            coalesce(sum(cost) FILTER (is_tagged), 0) AS tagged_cost, sum(oversized)::BIGINT AS oversized,
            sum(oversized_cost) AS oversized_cost, max(most_bytes) FILTER (model = '{ON_DEMAND}') AS most_bytes,
            arg_max(model, (executions, model)) AS model
        FROM {_days(data)} WHERE {is_counted(data.scope)} GROUP BY ALL ORDER BY cost DESC NULLS LAST, 1""")


@once
def arrivals(data: Dataset) -> tuple[np.ndarray, np.ndarray]:
    """The group and the second of each of the period's executions, in that order. One number sorts faster than two."""
    packed = data.db.array(f"""SELECT (group_id::BIGINT << 32) + epoch(created_at)::BIGINT FROM {history(data).arrivals}
        WHERE day >= '{data.scope.since}' AND summed_executions IS NULL""")
    packed = np.sort(packed)
    return packed >> 32, packed & 0xFFFFFFFF


def daily(data: Dataset, most: int) -> pd.DataFrame:
    """Each day's cost and mean bytes, before the period too, of the `most` dearest groups now and over all days.

    One project's export may end before another's. The days after that have a row whose cost is unknown.
    """
    return data.db.frame(f"""WITH chosen AS (FROM {_days(data)} WHERE group_id IN (
            SELECT unnest({groups(data).group_id.head(most).tolist()}::INT[])
            UNION (SELECT group_id FROM {_days(data)} GROUP BY 1 ORDER BY sum(cost) DESC NULLS LAST LIMIT {most}))),
        ends AS (SELECT group_id, max(last) AS last FROM (SELECT DISTINCT group_id, place FROM chosen)
                 JOIN (SELECT place, max(day) AS last FROM {_days(data)} GROUP BY 1) USING (place) GROUP BY 1)
        SELECT group_id, day, sum(cost) AS cost, sum(bytes) / nullif(sum(scans), 0) AS mean_bytes,
            sum(oversized_cost) AS oversized_cost, 1 - sum(free) / sum(executions) AS paid_share
        FROM chosen GROUP BY ALL
        UNION ALL BY NAME
        SELECT group_id, (last + unnest(range(1, DATE '{history(data).days[-1]}' - last + 1))::INT) AS day FROM ends""")


def families(data: Dataset, group_ids: list[int]) -> list[tuple[int, str | None, str, list[str] | None, bool]]:
    """Each group's main origin and account, its tables, and whether it ran on demand.

    A team does not follow a pipeline that it gave away.
    """
    queries = history(data)
    return data.db.rows(f"""SELECT group_id, arg_max_null(origin, cost), arg_max(account, cost), any_value(tables),
            bool_and(model = '{ON_DEMAND}')
        FROM {_days(data)} d
        JOIN (SELECT group_id, max(tables) AS tables FROM {queries.kinds} GROUP BY 1) USING (group_id)
        WHERE {_among(group_ids)} AND cost IS NOT NULL AND NOT EXISTS (
            FROM {queries.handovers} h WHERE {bool(data.scope.team)} AND h.pipeline = d.pipeline AND h.team <> d.team)
        GROUP BY 1""")


def texts(data: Dataset, kinds: list[int]) -> dict[int, str]:
    wanted = f"kind IN (SELECT unnest({kinds}::UBIGINT[])) AND text <> ''"
    return dict(data.db.rows(f"SELECT kind, text FROM {history(data).texts} WHERE {wanted}"))


def projects(data: Dataset, group_ids: list[int]) -> dict[int, list[str]]:
    """The projects or databases in which each group ran, where the history states them."""
    rows = f"""SELECT group_id, list(DISTINCT lower(project)) FROM {history(data).arrivals}
        WHERE {_among(group_ids)} AND project <> '' AND {is_counted(data.scope)} GROUP BY 1"""
    return dict(data.db.rows(rows))


def places(data: Dataset, group_ids: list[int]) -> list[Place]:
    """The warehouses and reservations in which the groups ran."""
    if not group_ids:
        return []
    tables, found = history(data).places, []
    sizes = f"""SELECT model, place, size, count(*) AS executions FROM {tables.work}
        WHERE {_among(group_ids)} AND place IS NOT NULL GROUP BY ALL"""
    used = f"SELECT model, place, arg_max({PLAIN_SIZE}, executions) FROM ({sizes}) GROUP BY ALL ORDER BY ALL"
    for model, place, size in data.db.rows(used):
        here = f"model = {literal(model)} AND place = {literal(place)}"
        work = data.db.frame(f"""SELECT group_id, starts, ends, coalesce(slot_ms, 0) AS slot_ms, cost::DOUBLE AS cost
            FROM {tables.work} WHERE {here} ORDER BY starts""")
        during = f"starts > {work.starts.iloc[0]} - 3600 AND starts < {work.ends.max()}"
        paid = pd.DataFrame()
        if model != RESERVED:
            paid = data.db.frame(f"FROM {tables.hours} WHERE {here} AND {during} AND cost > 0")
        elif tables.minutes:
            paid = data.db.frame(f"""FROM {tables.minutes} WHERE {during} AND autoscaled_slot_seconds IS NOT NULL
                AND ends_with({literal("." + place)}, '.' || reservation)""")
        found.append(Place(model, size, work, paid))
    return found


def changes(data: Dataset) -> pd.DataFrame:
    """The seconds at which each table changed, in a row for each source that tells."""
    return data.db.frame(f"""SELECT source, table_name, list_sort(list(DISTINCT second)) AS seconds
        FROM {history(data).changes} WHERE table_name IS NOT NULL GROUP BY ALL""")


def snapshots(data: Dataset) -> pd.DataFrame:
    """For each table, the seconds at which its snapshots were `taken`, and at which each found it last `updated`."""
    return data.db.frame(f"""SELECT table_name, list(seen ORDER BY seen) AS taken, list(second ORDER BY seen) AS updated
        FROM (SELECT table_name, seen, max(second) AS second FROM {history(data).changes}
              WHERE seen IS NOT NULL AND table_name IS NOT NULL GROUP BY ALL) GROUP BY table_name""")


def handovers(data: Dataset) -> pd.DataFrame:
    """The pipelines that changed hands, with their team, their former ones, and since when."""
    return data.db.exact_frame(f"FROM {history(data).handovers}")


def models(data: Dataset) -> list[str]:
    """The billing models that the queries use."""
    return data.db.values(f"SELECT DISTINCT model FROM {_days(data)} ORDER BY 1")


def against_bills(data: Dataset) -> pd.DataFrame:
    """Each model's queries and the whole that they are part of, on a line for each `basis` of that whole.

    It is the bill, or an estimate from the vendor's usage. On days that have neither, `billed` is None.
    """
    lines = []
    for model in models(data):
        bill = history(data).bills.get(model, "(SELECT NULL::DATE AS day, 0 AS cost WHERE false)")
        estimated = literals(sorted(data.estimated_days(model)))
        used = f"""SELECT day, sum(cost) AS queries, sum(unpriced) AS unpriced FROM {_days(data)}
            WHERE model = '{model}' AND {is_counted(data.scope)} GROUP BY day"""
        sql = f"""SELECT '{model}' AS model, coalesce(sum(queries), 0) AS queries, sum(cost) AS billed,
                coalesce(sum(unpriced), 0) AS unpriced_queries,
                CASE WHEN cost IS NULL THEN 'unit prices' WHEN day IN ({estimated}) THEN 'metered usage'
                     ELSE 'bill' END AS basis
            FROM ({used}) FULL JOIN {bill} USING (day) GROUP BY basis ORDER BY basis"""
        lines.append(data.db.exact_frame(sql))
    return pd.concat(lines)
