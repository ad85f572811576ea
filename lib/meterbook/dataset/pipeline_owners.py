"""The one team that owns each pipeline at the end of a period."""

from meterbook.database import Database, Table, literal
from meterbook.dataset.ledger.following import IS_DIRECT_USAGE
from meterbook.dataset.ledger.ledger import Ledger
from meterbook.dataset.names import Names
from meterbook.model.periods import Period

# A week holds a weekly job's run, and not only the storage that it leaves behind.
DECIDING_DAYS = 7


def find_pipeline_owners(db: Database, names: Names, period: Period, runs: Table | None, bill: Ledger | None) -> Table:
    """A table of pipeline, team, `former` teams, `handovers`, and `since`, the day of the last.

    The parameters decide. Otherwise the bill's usage and the runs do, and where they differ, the one that recorded a
    handover last. Where neither did, the owner is the team that pays.
    """
    claims = ["SELECT '' AS pipeline, '' AS team, NULL::TIMESTAMP AS seen_at, false AS is_bill WHERE false"]
    if runs:
        claims.append(f"SELECT pipeline, team, happened_at, false FROM {runs} WHERE team IS NOT NULL")
    if bill:
        claims.append(f"""SELECT pipeline, team, min(day), true
            FROM (SELECT *, max(day) OVER (PARTITION BY pipeline, month) - day < {DECIDING_DAYS} AS is_deciding
                  FROM (SELECT pipeline, team, day, last_day(day) AS month, sum(effective) AS cost
                        FROM {bill.company_rows} WHERE pipeline IS NOT NULL AND {IS_DIRECT_USAGE}
                        GROUP BY ALL HAVING cost > 0))
            GROUP BY pipeline, team, month
            QUALIFY team IS NOT NULL AND 2 * sum(cost) FILTER (is_deciding)
                > sum(sum(cost) FILTER (is_deciding)) OVER (PARTITION BY pipeline, month)""")
    stated = ", ".join(
        f"({literal(names.spelt('pipeline', name))}, {literal(pipeline.team)})"
        for name, pipeline in names.parameters.pipelines.items()
        if pipeline.team
    )
    owners = f"""
        WITH claims AS (
            SELECT *, lag(team) OVER (PARTITION BY pipeline, is_bill ORDER BY seen_at, team) AS giver,
                team <> giver AS is_handover
            FROM ({" UNION ALL ".join(claims)}) WHERE seen_at::DATE <= '{period.last_day}'
        ), latest AS (
            SELECT pipeline, is_bill, arg_max(team, (seen_at, team)) AS team, list(DISTINCT team) AS teams,
                list({{day: seen_at::DATE, giver: giver}}) FILTER (is_handover) AS handovers,
                max(seen_at::DATE) FILTER (is_handover) AS since FROM claims GROUP BY pipeline, is_bill
        ), seen AS (
            SELECT pipeline, first(team ORDER BY since DESC NULLS LAST, is_bill DESC) AS team, max(since) AS since,
                first(handovers ORDER BY since DESC NULLS LAST, is_bill DESC) AS handovers,
                flatten(list(teams) FILTER (since IS NOT NULL)) AS former FROM latest GROUP BY pipeline
        ), stated AS (SELECT DISTINCT ON (pipeline) * FROM (VALUES {stated or "('', NULL)"}) t(pipeline, team))
        SELECT pipeline, coalesce(stated.team, seen.team) AS team, former,
            CASE WHEN stated.team IS NULL THEN since END AS since,
            CASE WHEN stated.team IS NULL THEN handovers END AS handovers
        FROM seen FULL JOIN stated USING (pipeline) WHERE coalesce(stated.team, seen.team) IS NOT NULL"""
    return db.table("pipeline_owners", owners)
