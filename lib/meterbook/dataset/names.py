"""One spelling for each pipeline and team, across bills, runs and parameters."""

from dataclasses import dataclass, replace

from meterbook.database import Database, Table, literal, literals
from meterbook.model.parameters import Parameters
from meterbook.model.team_parameters import named_teams, respelt
from meterbook.model.teams import Teams

# A label with more values than this holds identifiers. The cheapest are folded into one.
MAX_NAMES = 20_000
FOLDED = "(other values)"


@dataclass(frozen=True)
class Names:
    """The spelling of each name, learnt from the parameters and then from each table that is respelt.

    The first spelling holds, so that `==` compares respelt names. `Teams` says which team names are one; pipelines
    are one if they differ only in case or in how an accent is stored.
    """

    db: Database
    # The given parameters, with their teams respelt.
    parameters: Parameters
    # The name that each of the parameters' other spellings means, by that spelling in lower case.
    aliases: dict[str, str]
    _teams: Teams
    _team_names: dict[str | None, str]
    # The kind, key and name of each pipeline and tag value.
    _known: Table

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
        found = self.db.values(f"SELECT name FROM {self._known} WHERE kind = '{kind}' AND key = {key}")
        return found[0] if found else name

    def unify(self, table: Table, kind: str, weight: str = "1") -> None:
        """Respell the table's column named `kind` in place. Of new spellings, that with the most `weight` holds."""
        counted = f"SELECT {kind} AS spelling, sum({weight}) AS weight FROM {table} WHERE {kind} IS NOT NULL GROUP BY 1"
        with self.db.temporary("spellings", counted) as spellings:
            names = self._learn_teams(spellings) if kind == "team" else self._learn(spellings, kind)
            changes = f"FROM ({names}) WHERE meant IS DISTINCT FROM spelling"
            if self.db.any(changes):
                self.db.run(f"UPDATE {table} SET {kind} = meant FROM ({changes}) WHERE {kind} = spelling")

    def _learn_team(self, spelling: str) -> str | None:
        if not (key := self._teams.key(spelling)):
            return None
        if key not in self._team_names and len(self._team_names) < MAX_NAMES:
            self._team_names[key] = self._teams.stated(spelling) or spelling.strip()
        return self._team_names.get(key, FOLDED)

    def _learn_teams(self, spellings: Table) -> str:
        """SQL for each `spelling` that must change, and the team that is `meant`."""
        ordered = self.db.values(f"SELECT spelling FROM {spellings} ORDER BY weight DESC, spelling DESC")
        changed = {was: name for was in ordered if (name := self._learn_team(was)) != was}
        was, meant = (f"unnest([{literals(names)}]::VARCHAR[])" for names in (changed, changed.values()))
        return f"SELECT {was} AS spelling, {meant} AS meant"

    def _learn(self, spellings: Table, kind: str) -> str:
        """SQL for each `spelling`, and the pipeline or tag value that is `meant`."""
        known = f"(SELECT key, name FROM {self._known} WHERE kind = '{kind}')"
        # Other tags' values may differ by case alone, and stay apart.
        key = "spelling" if kind == "tag" else "lower(nfc_normalize(spelling))"
        self.db.run(f"""INSERT INTO {self._known}
            SELECT '{kind}', {key}, arg_max(spelling, (weight, spelling)) FROM {spellings}
            WHERE {key} NOT IN (SELECT key FROM {known}) AND lower(spelling) NOT IN ({literals(self.aliases or [""])})
            GROUP BY 2 ORDER BY sum(weight) DESC, 2 LIMIT {MAX_NAMES}""")
        return f"""SELECT spelling, coalesce(exact.name, alike.name, '{FOLDED}') AS meant FROM {spellings}
            LEFT JOIN {known} exact ON exact.key = spelling
            LEFT JOIN {known} alike ON alike.key = lower(nfc_normalize(spelling))"""


def stated_names(db: Database, parameters: Parameters) -> Names:
    """The names that the parameters give."""
    spellings = parameters.spellings.values
    aliases = {other.lower(): name for name, others in spellings.items() for other in others}
    known = db.table("names", "SELECT '' AS kind, '' AS key, '' AS name WHERE false")
    pipelines = [*parameters.pipelines, *(rule.pipeline for rule in parameters.rules if rule.pipeline)]
    for kind, given in (("pipeline", pipelines), ("tag", [])):
        stated = {name.lower(): name for name in reversed([*aliases.values(), *given])} | aliases
        if rows := [f"('{kind}', nfc_normalize({literal(key)}), {literal(name)})" for key, name in stated.items()]:
            db.run(f"INSERT INTO {known} VALUES {', '.join(rows)}")
    names = Names(db, parameters, aliases, Teams(spellings), {}, known)
    for team in named_teams(parameters):
        names._learn_team(team)
    return replace(names, parameters=respelt(parameters, lambda team: names.team(team) or team))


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
