"""Executions summed by fingerprint, origin, account, table and hour."""

from datetime import date
from typing import Any

from meterbook.engine.database import Database, literal
from meterbook.engine.query_costs import ON_DEMAND

WRITES = "regexp_matches(statement, 'INSERT|MERGE|UPDATE|DELETE|CREATE|TRUNCATE|LOAD|COPY|REPLACE')"


def counted(condition: str) -> str:
    return f"CASE WHEN {condition} THEN runs ELSE 0 END"


class QueryGroups:
    """Reads the `queries` view. `query_days` has a few rows for each kind of query and day."""

    def __init__(self, db: Database, team: str | None, since: date, limit_bytes: float) -> None:
        self.db, self.period = db, f"day >= '{since}'"
        oversized = f"model = '{ON_DEMAND}' AND bytes / runs > {limit_bytes}"
        # Conditions are cheaper as keys of a first grouping than as filters on every execution.
        alike = f"""SELECT group_id, signer_id, model, day, cost IS NULL AS is_unpriced, bytes > 0 AS is_scan,
                {oversized} AS is_oversized, sum(runs)::BIGINT AS runs, sum(cost) AS cost, sum(bytes) AS bytes,
                max(coalesce(most_bytes, bytes)) AS most_bytes
            FROM (SELECT *, coalesce(summed_executions, 1) AS runs FROM {self._identified(db)})
            GROUP BY 1, 2, 3, 4, 5, 6, 7"""
        db.run(f"""CREATE TABLE company_query_days AS
            SELECT group_id, signer_id, model, day, runs AS executions, cost, bytes::DOUBLE AS bytes, most_bytes,
                {counted("is_unpriced")} AS unpriced, {counted("is_scan")} AS scans,
                {counted("is_oversized")} AS oversized, CASE WHEN is_oversized THEN coalesce(cost, 0) ELSE 0 END
                    AS oversized_cost
            FROM ({alike})""")
        self.own = f"lower(team) = lower({literal(team)})" if team else "true"
        db.run(f"CREATE VIEW query_days AS FROM company_query_days JOIN signers USING (signer_id) WHERE {self.own}")

    def _identified(self, db: Database) -> str:
        """Small whole numbers stand for fingerprints and senders, since grouping by them is fast."""
        db.run(f"""CREATE OR REPLACE TABLE kinds AS SELECT *, coalesce({WRITES}, false) AS is_write,
                dense_rank() OVER (ORDER BY fingerprint)::INT AS group_id,
                dense_rank() OVER (ORDER BY origin, account, team, pipeline, is_tagged)::INT AS signer_id FROM kinds;
            CREATE TABLE signers AS SELECT DISTINCT signer_id, origin, account, team, pipeline, is_tagged FROM kinds;
            CREATE VIEW identified AS FROM queries JOIN (SELECT kind, group_id, is_write FROM kinds) USING (kind)
                JOIN (SELECT kind AS signed_as, signer_id FROM kinds) USING (signed_as)""")
        return "identified"

    def groups(self) -> Any:
        """A row for each fingerprint of the period, dearest first, with the sender of most of its cost."""
        accessed = "SELECT NULL::INT AS group_id, NULL::VARCHAR[] AS tables WHERE false"
        if self.db.rows("FROM accesses LIMIT 1"):
            accessed = (
                "SELECT group_id, max(a.tables) AS tables FROM identified JOIN accesses a USING (id) GROUP BY ALL"
            )
        senders = f"""SELECT group_id, signer_id, sum(executions) AS executions, sum(cost) AS cost,
            sum(unpriced) AS unpriced,
                sum(bytes) AS bytes, sum(scans) AS scans, sum(oversized_cost) AS oversized_cost,
                bool_and(model = '{ON_DEMAND}') AS is_on_demand FROM query_days WHERE {self.period} GROUP BY ALL"""
        return self.db.frame(f"""
            SELECT g.*, fingerprint, example, provider, is_write, origin, account, team, pipeline,
                array_to_string(coalesce(k.tables, a.tables), ',') AS tables
            FROM (SELECT group_id, arg_max(signer_id, (coalesce(cost, 0), executions, signer_id)) AS signer_id,
                      sum(executions)::BIGINT AS executions, sum(cost) AS cost, sum(unpriced)::BIGINT AS unpriced,
                      sum(bytes) / nullif(sum(scans), 0) AS mean_bytes, sum(oversized_cost) AS oversized_cost,
                      bool_and(is_on_demand) AS is_on_demand FROM ({senders}) GROUP BY group_id) g
            JOIN (SELECT group_id, any_value(fingerprint) AS fingerprint, min(kind) AS example,
                any_value(provider) AS provider,
                      bool_or(is_write) AS is_write, max(tables) AS tables FROM kinds
                          GROUP BY group_id) k USING (group_id)
            JOIN signers USING (signer_id) LEFT JOIN ({accessed}) a USING (group_id)
            ORDER BY cost DESC NULLS LAST, executions DESC, fingerprint""")

    def by(self, column: str) -> Any:
        return self.db.frame(f"""
            SELECT {column}, sum(executions)::BIGINT AS executions, sum(cost) AS cost,
                coalesce(sum(cost) FILTER (is_tagged), 0) AS tagged_cost, sum(oversized)::BIGINT AS oversized,
                sum(oversized_cost) AS oversized_cost, max(most_bytes) FILTER (model = '{ON_DEMAND}') AS most_bytes,
                arg_max(model, (executions, model)) AS model
            FROM query_days WHERE {self.period} GROUP BY ALL ORDER BY cost DESC NULLS LAST, 1""")

    def times(self) -> Any:
        """The period's executions as numbers: group_id in the high half, and the second in the low."""
        rows = "executions JOIN kinds USING (kind) WHERE NOT is_script"
        if self.own != "true":
            rows = f"identified WHERE signer_id IN (SELECT signer_id FROM signers WHERE {self.own})"
        packed = "(group_id::BIGINT << 32) + epoch(created_at)::BIGINT"
        return self.db.array(f"SELECT {packed} FROM {rows} AND {self.period} AND summed_executions IS NULL")

    def daily(self, group_ids: list[int]) -> Any:
        """Also before the period."""
        return self.db.frame(f"""SELECT group_id, day, sum(cost) AS cost, sum(bytes) / nullif(sum(scans),
            0) AS mean_bytes
            FROM query_days WHERE group_id IN (SELECT unnest({group_ids}::INT[])) GROUP BY ALL""")

    def texts(self, kinds: list[int]) -> dict[int, str]:
        return dict(
            self.db.rows(
                f"SELECT kind, text FROM kind_texts WHERE kind IN (SELECT unnest({kinds}::UBIGINT[])) AND text <> ''"
            )
        )

    def writes(self) -> Any:
        """When each kind of write ran, with its target where the history states it."""
        return self.db.frame("""
            SELECT kind, provider, unnest(coalesce(k.written, a.written, [NULL])) AS table_name,
                epoch(coalesce(finished_at, e.created_at))::BIGINT AS second
            FROM (SELECT * EXCLUDE (provider) FROM executions) e JOIN (FROM kinds
                WHERE is_write) k USING (kind) LEFT JOIN accesses a USING (id)
            WHERE summed_executions IS NULL""")
