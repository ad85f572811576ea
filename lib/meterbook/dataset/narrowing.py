"""What a report may see: one team's rows of each table, or all rows for the company.

Questions read these and the ledger, and filter nothing by team themselves. `owners` is `find_pipeline_owners`' table.
"""

from meterbook.database import Database, Table, literal
from meterbook.dataset.names import Names
from meterbook.model.parameters import Parameters
from meterbook.model.periods import Period
from meterbook.model.scope import Scope
from meterbook.model.team_parameters import narrowed


def of_team(team: str | None, column: str = "team") -> str:
    """SQL that is true for a team's rows, and for all rows without a team."""
    return f"{column} = {literal(team)}" if team else "true"


def runs_until(runs: Table, period: Period) -> str:
    """SQL for the runs up to those that can serve the period's last deadline."""
    return f"{runs} WHERE happened_at < DATE '{period.last_day}' + 2"


def own_runs(db: Database, priced_runs: str, owners: Table, team: str | None) -> Table:
    """The runs of the pipelines that the team owns now.

    A team that took a pipeline over sees when its earlier runs ran, but not what they cost the team before.
    """
    is_hidden = "happened_at < since" if team else "false"
    costs = ", ".join(f"CASE WHEN {is_hidden} THEN NULL ELSE {name} END AS {name}" for name in ("cost", "cost_basis"))
    runs = f"""SELECT run.* REPLACE (owner.team AS team, {costs})
        FROM ({priced_runs}) run LEFT JOIN {owners} owner USING (pipeline) WHERE {of_team(team, "owner.team")}"""
    return db.table("own_runs", runs)


def own_tasks(db: Database, tasks: Table, owners: Table, team: str | None) -> Table:
    return db.view("own_tasks", f"FROM {tasks} WHERE {_of_own_pipeline(owners, team)}")


def own_units(db: Database, units: Table, owners: Table, team: str | None) -> Table:
    """The counts of the team and its pipelines. The company's count is the sum of its parts, unless it is stated."""
    counts = f"""SELECT unit, team, pipeline, day, quantity FROM {units}
        WHERE {of_team(team)} OR (team IS NULL AND {_of_own_pipeline(owners, team)})
        UNION ALL SELECT unit, NULL, NULL, day, quantity FROM {units} WHERE {not team}
        QUALIFY bool_and(coalesce(team, pipeline) IS NOT NULL) OVER (PARTITION BY unit)"""
    return db.view("own_units", counts)


def own_snapshots(db: Database, snapshots: Table, parameters: Parameters, scope: Scope) -> Table:
    """The snapshots of the tables that the parameters, or else their latest snapshots, give to the team."""
    stated = " ".join(
        f"WHEN lower({literal(name)}) THEN {literal(table.team)}"
        for name, table in parameters.tables.items()
        if table.team
    )
    latest = f"arg_max(team, observed_at) FILTER (observed_at::DATE <= '{scope.period.last_day}')"
    owner = f"{latest} OVER (PARTITION BY table_name)"
    owner = f"CASE lower(table_name) {stated} ELSE {owner} END" if stated else owner
    owned = f"SELECT * REPLACE ({owner} AS team) FROM {snapshots}"
    return db.view("own_snapshots", f"FROM ({owned}) WHERE {of_team(scope.team)}")


def own_alerts(db: Database, alerts: Table, team: str | None) -> Table:
    return db.view("own_alerts", f"FROM {alerts} WHERE {of_team(team)}")


def own_models(db: Database, models: Table, team: str | None) -> Table:
    """All models. Others' are of no kind, and so are not judged, but a read of one counts for what it is built from."""
    graph = f"""SELECT node, table_name, parents, CASE WHEN {of_team(team)} THEN team END AS owner,
        CASE WHEN {of_team(team)} OR kind = 'exposure' THEN kind END AS kind FROM {models}"""
    return db.view("own_models", graph)


def own_metering(db: Database, metering: Table, company_ledger: Table | None, team: str | None) -> Table | None:
    """Each warehouse's hours on the days when the team paid for all of it."""
    if not team:
        return metering
    if not company_ledger:
        return None
    paid = f"""SELECT service, day FROM {company_ledger} WHERE provider = 'Snowflake'
        GROUP BY ALL HAVING bool_and(({of_team(team)}) IS true)"""
    hours = f"FROM {metering} SEMI JOIN ({paid}) ON service = 'Snowflake ' || warehouse AND day = starts::DATE"
    return db.view("own_metering", hours)


def own_parameters(db: Database, names: Names, owners: Table, snapshots: Table | None, team: str) -> Parameters:
    """The parameters about the team's pipelines, and about the tables in its own `snapshots`."""
    subjects = db.values(f"SELECT pipeline FROM {owners} WHERE {of_team(team)}")
    if snapshots:
        subjects += db.values(f"SELECT DISTINCT table_name FROM {snapshots}")
    own = {name.lower() for name in subjects}
    return narrowed(names.parameters, team, lambda name: names.aliases.get(name.lower(), name).lower() in own)


def _of_own_pipeline(owners: Table, team: str | None) -> str:
    return f"pipeline IN (SELECT pipeline FROM {owners} WHERE {of_team(team)})" if team else "true"
