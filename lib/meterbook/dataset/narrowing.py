"""What a report may see: the `own_` tables, which hold one team's rows, or all rows for the company.

Questions read these and `ledger`, and filter nothing by team themselves.
"""

from meterbook.database import Database, literal
from meterbook.dataset.names import Names
from meterbook.inputs.exports import Inputs
from meterbook.model.periods import Month
from meterbook.reading.records import each_once


def of_team(team: str | None, column: str = "team") -> str:
    """SQL that is true for a team's rows, and for all rows without a team."""
    return f"{column} = {literal(team)}" if team else "true"


def load_observations(db: Database, inputs: Inputs, names: Names) -> None:
    """Builds `snapshots`, `alerts` and `models`, where there are any, with their teams respelt."""
    if exports := inputs.of("snapshots"):
        db.run(f"CREATE TABLE snapshots AS SELECT * EXCLUDE (file) FROM {each_once(db, exports)}")
        names.unify("snapshots", "team")
    if exports := inputs.of("alerts"):
        db.run(f"CREATE TABLE alerts AS FROM {each_once(db, exports)}")
        names.unify("alerts", "team")
    if exports := inputs.of("models"):
        # The latest manifest of each project holds, so that a deleted model is not asked about.
        db.run(f"""CREATE TABLE models AS SELECT * RENAME (owner AS team) FROM {each_once(db, exports)}
            QUALIFY dense_rank() OVER (
                PARTITION BY split_part(node, '.', 2) ORDER BY observed_at DESC, file DESC) = 1""")
        names.unify("models", "team")


def narrow_runs(db: Database, runs: str, team: str | None) -> None:
    """Builds `own_runs` from SQL for priced runs. A run's team is the one that owns its pipeline now.

    A team that took a pipeline over sees when its earlier runs ran, but not what they cost the team before.
    """
    is_hidden = "happened_at < since" if team else "false"
    costs = ", ".join(f"CASE WHEN {is_hidden} THEN NULL ELSE {name} END AS {name}" for name in ("cost", "cost_basis"))
    db.run(f"""CREATE TABLE own_runs AS SELECT run.* REPLACE (owner.team AS team, {costs})
        FROM ({runs}) run LEFT JOIN pipeline_owners owner USING (pipeline) WHERE {of_team(team, "owner.team")}""")


def narrow_tables(db: Database, names: Names, team: str | None, month: Month) -> None:
    """Builds the `own_` view of tasks, units, snapshots, alerts and models, where there are any."""
    own = of_team(team)
    own_pipeline = f"pipeline IN (SELECT pipeline FROM pipeline_owners WHERE {own})" if team else "true"
    if db.has("tasks"):
        db.run(f"CREATE VIEW own_tasks AS FROM tasks WHERE {own_pipeline}")
    if db.has("units"):
        # The company's count is the sum of its parts, unless it is stated.
        db.run(f"""CREATE VIEW own_units AS
            SELECT unit, team, pipeline, day, quantity FROM units WHERE {own} OR (team IS NULL AND {own_pipeline})
            UNION ALL SELECT unit, NULL, NULL, day, quantity FROM units WHERE {not team}
            QUALIFY bool_and(coalesce(team, pipeline) IS NOT NULL) OVER (PARTITION BY unit)""")
    if db.has("snapshots"):
        stated = " ".join(
            f"WHEN lower({literal(name)}) THEN {literal(table.team)}"
            for name, table in names.parameters.tables.items()
            if table.team
        )
        latest = f"arg_max(team, observed_at) FILTER (observed_at::DATE <= '{month.last_day}')"
        owner = f"{latest} OVER (PARTITION BY table_name)"
        owner = f"CASE lower(table_name) {stated} ELSE {owner} END" if stated else owner
        db.run(f"CREATE VIEW own_snapshots AS FROM (SELECT * REPLACE ({owner} AS team) FROM snapshots) WHERE {own}")
    if db.has("alerts"):
        db.run(f"CREATE VIEW own_alerts AS FROM alerts WHERE {own}")
    if db.has("models"):
        # Others' models are of no kind, and so are not judged. A read of one still counts for what it is built from.
        db.run(f"""CREATE VIEW own_models AS SELECT node, table_name, parents, CASE WHEN {own} THEN team END AS owner,
            CASE WHEN {own} OR kind = 'exposure' THEN kind END AS kind FROM models""")


def own_subjects(db: Database, team: str) -> set[str]:
    """The team's pipelines and tables, in lower case."""
    names = db.values(f"SELECT pipeline FROM pipeline_owners WHERE {of_team(team)}")
    if db.has("snapshots"):
        names += db.values("SELECT DISTINCT table_name FROM own_snapshots")
    return {name.lower() for name in names}
