"""Executions summed by fingerprint, origin, account, table and hour."""

from collections.abc import Sequence
from datetime import date
from typing import Any

from meterbook.database import Database, literal
from meterbook.dataset.narrowing import of_team
from meterbook.dataset.queries.costs import ON_DEMAND
from meterbook.dataset.queries.kinds import short_names
from meterbook.dataset.queries.owners import Payer

WRITES = "regexp_matches(statement, 'INSERT|MERGE|UPDATE|DELETE|CREATE|TRUNCATE|LOAD|COPY|REPLACE')"


def counted(condition: str) -> str:
    return f"CASE WHEN {condition} THEN runs ELSE 0 END"


class QueryGroups:
    """Reads the `queries` view. `query_days` has a few rows for each kind of query and day.

    With a team, it and `own_kinds` hold only what that team's own executions show.
    """

    def __init__(
        self,
        db: Database,
        team: str | None,
        payers: Sequence[Payer],
        overrulings: Sequence[tuple[str, str]],
        since: date,
        limit_bytes: float,
    ) -> None:
        self.db, self.team, self.period = db, team, f"day >= '{since}'"
        self._identify(payers, overrulings)
        oversized = f"model = '{ON_DEMAND}' AND bytes / runs > {limit_bytes}"
        # Conditions are cheaper as keys of a first grouping than as filters on every execution.
        alike = f"""SELECT group_id, signer_id, model, day, cost IS NULL AS is_unpriced, bytes > 0 AS is_scan,
                {oversized} AS is_oversized, sum(runs)::BIGINT AS runs, sum(cost) AS cost, sum(bytes) AS bytes,
                max(coalesce(most_bytes, bytes)) AS most_bytes
            FROM (SELECT *, coalesce(summed_executions, 1) AS runs FROM identified)
            GROUP BY 1, 2, 3, 4, 5, 6, 7"""
        db.run(f"""CREATE TABLE company_query_days AS
            SELECT group_id, signer_id, model, day, runs AS executions, cost, bytes::DOUBLE AS bytes, most_bytes,
                {counted("is_unpriced")} AS unpriced, {counted("is_scan")} AS scans,
                {counted("is_oversized")} AS oversized, CASE WHEN is_oversized THEN coalesce(cost, 0) ELSE 0 END
                    AS oversized_cost
            FROM ({alike})""")
        own = of_team(team)
        db.run(f"CREATE VIEW query_days AS FROM company_query_days JOIN signers USING (signer_id) WHERE {own}")
        if team:
            db.run(f"""CREATE VIEW own_executions AS FROM identified
                    WHERE signer_id IN (SELECT signer_id FROM signers WHERE {own});
                CREATE TABLE own_kinds AS SELECT * REPLACE (CASE WHEN bool_and(is_borrowed) OVER (PARTITION BY group_id)
                    THEN left(md5(fingerprint), 16) ELSE fingerprint END AS fingerprint)
                FROM kinds WHERE kind IN (SELECT DISTINCT kind FROM own_executions)""")
        else:
            db.run("CREATE VIEW own_executions AS FROM identified; CREATE VIEW own_kinds AS FROM kinds")

    def _identify(self, payers: Sequence[Payer], overrulings: Sequence[tuple[str, str]]) -> None:
        """Small whole numbers stand for fingerprints and senders, since grouping by them is fast.

        A sender has one number for each owner that the bill can give its queries.
        """
        owners = list(dict.fromkeys([(None, None), *((payer.team, payer.pipeline) for payer in payers)]))
        first_overruling, teams = len(owners), list(dict.fromkeys(team for _, team in overrulings))
        owners += [(team, None) for team in teams]
        listed = ", ".join(f"({n}, {literal(team)}, {literal(pipeline)})" for n, (team, pipeline) in enumerate(owners))
        cases = " ".join(f"WHEN {payer.pays} THEN {owners.index((payer.team, payer.pipeline))}" for payer in payers)
        paid_by = f"CASE WHEN is_open THEN CASE {cases} ELSE 0 END ELSE 0 END" if payers else "0"
        if overrulings:
            cases = " ".join(f"WHEN {when} THEN {first_overruling + teams.index(team)}" for when, team in overrulings)
            paid_by = f"CASE WHEN is_assigned THEN 0 {cases} ELSE {paid_by} END"
        self.db.run(f"""CREATE OR REPLACE TABLE kinds AS SELECT *, coalesce({WRITES}, false) AS is_write,
                dense_rank() OVER (ORDER BY fingerprint)::INT AS group_id, team IS NULL AS is_open,
                dense_rank() OVER (ORDER BY origin, account, team, pipeline, is_tagged) * {len(owners)} AS sender_id
            FROM kinds;
            CREATE TABLE signers AS SELECT DISTINCT sender_id + number AS signer_id, origin, account, is_tagged,
                CASE WHEN number >= {first_overruling} THEN paying_team ELSE coalesce(team, paying_team) END AS team,
                coalesce(pipeline, paying_pipeline) AS pipeline
            FROM kinds JOIN (VALUES {listed}) owners(number, paying_team, paying_pipeline)
                ON is_open OR number = 0 OR number >= {first_overruling};
            CREATE VIEW identified AS SELECT *, sender_id + {paid_by} AS signer_id
            FROM queries JOIN (SELECT kind, group_id, is_write FROM kinds) USING (kind)
                JOIN (SELECT kind AS signed_as, sender_id, is_open, is_assigned, pipeline AS own_pipeline,
                    team AS own_team FROM kinds) USING (signed_as)""")

    def groups(self) -> Any:
        """A row for each fingerprint of the period, dearest first, with the sender of most of its cost."""
        accessed = "SELECT NULL::INT AS group_id, NULL::VARCHAR[] AS tables WHERE false"
        if self.db.rows("FROM accesses LIMIT 1"):
            accessed = (
                "SELECT group_id, max(a.tables) AS tables FROM own_executions JOIN accesses a USING (id) GROUP BY ALL"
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
                      bool_or(is_write) AS is_write, max(tables) AS tables FROM own_kinds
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
        if self.team:
            rows = "own_executions WHERE true"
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

    def updates(self) -> Any:
        """When snapshots say that each table changed, whoever changed it."""
        return self.db.frame(f"""SELECT DISTINCT {short_names("table_name")}[1] AS table_name,
            epoch(updated_at)::BIGINT AS second FROM snapshots WHERE updated_at IS NOT NULL""")

    def writes(self) -> Any:
        """When each kind of write ran, whoever ran it, with its target where the history states it."""
        return self.db.frame("""
            SELECT kind, provider, unnest(coalesce(k.written, a.written, [NULL])) AS table_name,
                epoch(coalesce(finished_at, e.created_at))::BIGINT AS second
            FROM (SELECT * EXCLUDE (provider) FROM executions) e JOIN (FROM kinds
                WHERE is_write) k USING (kind) LEFT JOIN accesses a USING (id)
            WHERE summed_executions IS NULL""")
