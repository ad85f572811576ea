"""One spelling for each pipeline and team, across bills, runs and parameters."""

from meterbook.engine.database import Database, literal, literals
from meterbook.model.allocation import Pool, Rule
from meterbook.model.parameters import Parameters, Pipeline

# A label with more values than this holds identifiers. The cheapest are folded into one.
MAX_NAMES = 20_000
FOLDED = "(other values)"


class Names:
    """Names that differ only in case are one. The parameters' spelling wins, then the first table's."""

    def __init__(self, db: Database, parameters: Parameters) -> None:
        self.db = db
        self.aliases = {other.lower(): name for name, others in parameters.spellings.values.items() for other in others}
        self.stated: dict[str, dict[str, str]] = {}
        db.run("CREATE TABLE names (kind VARCHAR, key VARCHAR, name VARCHAR)")
        for kind, names in _stated_names(parameters).items():
            self.stated[kind] = {
                name.lower(): name for name in reversed([*self.aliases.values(), *names])
            } | self.aliases
            if rows := [f"('{kind}', {literal(key)}, {literal(name)})" for key, name in self.stated[kind].items()]:
                db.run(f"INSERT INTO names VALUES {', '.join(rows)}")

    def spelt(self, kind: str, name: str | None) -> str | None:
        """A name from the parameters as tables have it."""
        found = self.db.values(f"SELECT name FROM names WHERE kind = '{kind}' AND key = lower({literal(name)})")
        return found[0] if found else name

    def unify(self, table: str, kind: str, weight: str = "1") -> None:
        """Respell the table's column named `kind`."""
        self.db.run(f"""CREATE OR REPLACE TABLE spellings AS
            SELECT {kind} AS spelling, sum({weight}) AS weight FROM {table} WHERE {kind} IS NOT NULL GROUP BY ALL""")
        names = f"(SELECT key, name FROM names WHERE kind = '{kind}')"
        # Other tags' values may differ by case alone, and stay apart.
        key = "spelling" if kind == "tag" else "lower(spelling)"
        self.db.run(f"""INSERT INTO names
            SELECT '{kind}', {key}, arg_max(spelling, (weight, spelling)) FROM spellings
            WHERE {key} NOT IN (SELECT key FROM {names}) AND lower(spelling) NOT IN ({literals(self.aliases or [""])})
            GROUP BY 2 ORDER BY sum(weight) DESC, 2 LIMIT {MAX_NAMES}""")

        def respelt(rows: str, column: str) -> str:
            name = f"CASE WHEN t.{column} IS NOT NULL THEN coalesce(a.name, b.name, '{FOLDED}') END"
            return f"""SELECT t.* REPLACE ({name} AS {column}), t.{column} AS was FROM {rows} t
                LEFT JOIN {names} a ON a.key = t.{column} LEFT JOIN {names} b ON b.key = lower(t.{column})"""

        if self.db.rows(f"FROM ({respelt('spellings', 'spelling')}) WHERE spelling <> was LIMIT 1"):
            self.db.run(f"CREATE OR REPLACE TABLE {table} AS SELECT * EXCLUDE (was) FROM ({respelt(table, kind)})")


def _stated_names(parameters: Parameters) -> dict[str, list[str]]:
    owners: list[Pipeline | Rule | Pool] = [
        *parameters.pipelines.values(),
        *parameters.rules,
        *parameters.shared.values(),
    ]
    return {
        "pipeline": [*parameters.pipelines, *(rule.pipeline for rule in parameters.rules if rule.pipeline)],
        "team": [*(owner.team for owner in owners if owner.team), *parameters.budgets],
        "tag": [],
    }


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
