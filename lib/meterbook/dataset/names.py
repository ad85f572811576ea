"""One spelling for each pipeline and team, across bills, runs and parameters."""

from meterbook.database import Database, literal, literals
from meterbook.model.parameters import Parameters
from meterbook.model.team_parameters import named_teams, respelt
from meterbook.model.teams import Teams

# A label with more values than this holds identifiers. The cheapest are folded into one.
MAX_NAMES = 20_000
FOLDED = "(other values)"


class Names:
    """The parameters' spelling wins, then the first table's. Once a name is respelt, `==` compares it.

    `Teams` says which team names are one; pipelines are one if they differ only in case or in how an accent
    is stored.
    `parameters` are the given ones, with their teams respelt.
    """

    def __init__(self, db: Database, parameters: Parameters) -> None:
        self.db = db
        self.aliases = {other.lower(): name for name, others in parameters.spellings.values.items() for other in others}
        self._teams = Teams(parameters.spellings.values)
        self._preferred = {self._teams.key(name): name for name in parameters.spellings.values}
        self._team_names: dict[str | None, str] = {}
        for name in named_teams(parameters):
            self._learn_team(name)
        self.parameters = respelt(parameters, lambda name: self.team(name) or name)
        db.run("CREATE TABLE names (kind VARCHAR, key VARCHAR, name VARCHAR)")
        pipelines = [*parameters.pipelines, *(rule.pipeline for rule in parameters.rules if rule.pipeline)]
        for kind, names in (("pipeline", pipelines), ("tag", [])):
            stated = {name.lower(): name for name in reversed([*self.aliases.values(), *names])} | self.aliases
            if rows := [f"('{kind}', nfc_normalize({literal(key)}), {literal(name)})" for key, name in stated.items()]:
                db.run(f"INSERT INTO names VALUES {', '.join(rows)}")

    @property
    def teams(self) -> list[str]:
        """Every team that the parameters or a respelt table name."""
        return list(self._team_names.values())

    def team(self, name: str | None) -> str | None:
        """A team as tables have it, or None if nothing names it."""
        return self._team_names.get(self._teams.key(name))

    def spelt(self, kind: str, name: str | None) -> str | None:
        """A name from the parameters as tables have it."""
        if kind == "team":
            return self.team(name) or name
        key = f"lower(nfc_normalize({literal(name)}))"
        found = self.db.values(f"SELECT name FROM names WHERE kind = '{kind}' AND key = {key}")
        return found[0] if found else name

    def _learn_team(self, spelling: str) -> str | None:
        if not (key := self._teams.key(spelling)):
            return None
        if key not in self._team_names and len(self._team_names) < MAX_NAMES:
            self._team_names[key] = self._preferred.get(key, spelling.strip())
        return self._team_names.get(key, FOLDED)

    def _unify_teams(self, table: str, weight: str) -> None:
        spellings = self.db.values(
            f"SELECT team FROM {table} WHERE team IS NOT NULL GROUP BY team ORDER BY sum({weight}) DESC, team DESC"
        )
        if changed := {was: name for was in spellings if (name := self._learn_team(was)) != was}:
            self.db.connection.execute(
                f"""UPDATE {table} SET team = respelling.name
                FROM (SELECT unnest(?::VARCHAR[]) AS was, unnest(?::VARCHAR[]) AS name) respelling
                WHERE team = respelling.was""",
                [list(changed), list(changed.values())],
            )

    def unify(self, table: str, kind: str, weight: str = "1") -> None:
        """Respell the table's column named `kind`."""
        if kind == "team":
            self._unify_teams(table, weight)
            return
        self.db.run(f"""CREATE OR REPLACE TABLE spellings AS
            SELECT {kind} AS spelling, sum({weight}) AS weight FROM {table} WHERE {kind} IS NOT NULL GROUP BY ALL""")
        names = f"(SELECT key, name FROM names WHERE kind = '{kind}')"
        # Other tags' values may differ by case alone, and stay apart.
        key = "spelling" if kind == "tag" else "lower(nfc_normalize(spelling))"
        self.db.run(f"""INSERT INTO names
            SELECT '{kind}', {key}, arg_max(spelling, (weight, spelling)) FROM spellings
            WHERE {key} NOT IN (SELECT key FROM {names}) AND lower(spelling) NOT IN ({literals(self.aliases or [""])})
            GROUP BY 2 ORDER BY sum(weight) DESC, 2 LIMIT {MAX_NAMES}""")

        def renamed(rows: str, column: str) -> str:
            name = f"CASE WHEN t.{column} IS NOT NULL THEN coalesce(a.name, b.name, '{FOLDED}') END"
            return f"""SELECT t.* REPLACE ({name} AS {column}), t.{column} AS was FROM {rows} t
                LEFT JOIN {names} a ON a.key = t.{column}
                LEFT JOIN {names} b ON b.key = lower(nfc_normalize(t.{column}))"""

        if self.db.rows(f"FROM ({renamed('spellings', 'spelling')}) WHERE spelling <> was LIMIT 1"):
            self.db.run(f"CREATE OR REPLACE TABLE {table} AS SELECT * EXCLUDE (was) FROM ({renamed(table, kind)})")


def stated_team(parameters: Parameters) -> str:
    """SQL for the team that the parameters give to a row's `pipeline`."""
    others = parameters.spellings.values
    owners = [
        f"WHEN {literal(spelling.lower())} THEN {literal(pipeline.team)}"
        for name, pipeline in parameters.pipelines.items()
        for spelling in (name, *others.get(name, ()))
        if pipeline.team
    ]
    return f"CASE lower(pipeline) {' '.join(owners)} END" if owners else "NULL"
