"""The parameters that name teams: spelt one way, and narrowed to one team."""

from collections.abc import Callable
from typing import Any

from meterbook.model.allocation import Pool
from meterbook.model.errors import InputError, quoted
from meterbook.model.parameters import Parameters

# The subject of the health check that is about every input at once.
EVERYTHING = "all"


def named_teams(parameters: Parameters) -> list[str]:
    """Every team to which the parameters give something. A mail's recipients are not among them."""
    pools = parameters.shared.values()
    owners: list[Any] = [*parameters.pipelines.values(), *parameters.rules, *pools, *parameters.tables.values()]
    return [
        *(owner.team for owner in owners if owner.team),
        *parameters.budgets,
        *parameters.teams,
        *parameters.queries.owners.values(),
        *(name for pool in pools if _goes_to_teams(pool) for name in (*pool.among, *pool.shares)),
    ]


def respelt(parameters: Parameters, spelt: Callable[[str], str]) -> Parameters:
    """The same parameters, with each of `named_teams` as `spelt` gives it."""

    def owned(thing: Any) -> Any:
        return thing.model_copy(update={"team": spelt(thing.team)}) if thing.team else thing

    def split(pool: Pool) -> Pool:
        if not _goes_to_teams(pool):
            return pool
        among = list(dict.fromkeys(map(spelt, pool.among)))
        return pool.model_copy(update={"among": among, "shares": _by_team(pool.shares, spelt, "shares")})

    owners = {pattern: spelt(team) for pattern, team in parameters.queries.owners.items()}
    return parameters.model_copy(
        update={
            "pipelines": {name: owned(pipeline) for name, pipeline in parameters.pipelines.items()},
            "rules": [owned(rule) for rule in parameters.rules],
            "shared": {name: split(owned(pool)) for name, pool in parameters.shared.items()},
            "tables": {name: owned(table) for name, table in parameters.tables.items()},
            "budgets": _by_team(parameters.budgets, spelt, "budgets"),
            "teams": _by_team(parameters.teams, spelt, "teams"),
            "queries": parameters.queries.model_copy(update={"owners": owners}),
        }
    )


def narrowed(parameters: Parameters, team: str, owns: Callable[[str], bool]) -> Parameters:
    """What a team's questions may read. `owns` tells whether a pipeline or table is the team's.

    Rules, pools and `queries.owners` stay whole, since they also say what is not the team's.
    """
    mutes = [mute for mute in parameters.health.mutes if owns(mute.subject) or mute.subject.lower() == EVERYTHING]
    return parameters.model_copy(
        update={
            "team": team,
            "pipelines": {name: pipeline for name, pipeline in parameters.pipelines.items() if owns(name)},
            "tables": {name: table for name, table in parameters.tables.items() if table.team == team or owns(name)},
            "budget": parameters.budgets.get(team),
            "budgets": {name: amount for name, amount in parameters.budgets.items() if name == team},
            "teams": {name: facts for name, facts in parameters.teams.items() if name == team},
            "changes": [change for change in parameters.changes if not change.pipeline or owns(change.pipeline)],
            "health": parameters.health.model_copy(update={"mutes": mutes}),
        }
    )


def _goes_to_teams(pool: Pool) -> bool:
    return pool.to == "team" and pool.split != "runs"


def _by_team(values: dict[str, Any], spelt: Callable[[str], str], parameter: str) -> dict[str, Any]:
    written: dict[str, str] = {}
    for name in values:
        if (first := written.setdefault(spelt(name), name)) != name:
            raise InputError(f"{parameter} has {quoted(first)} and {quoted(name)}, which are one team. Keep one.")
    return {team: values[name] for team, name in written.items()}
