"""Which environment variable holds a team's webhook."""

import hashlib
import os
import re
from collections.abc import Collection
from dataclasses import dataclass

from meterbook.model.errors import quoted
from meterbook.model.secrets import WEBHOOK
from meterbook.model.teams import Teams


def short_variable(team: str) -> str:
    """The variable named after a team. Several teams can have the same one.

    >>> short_variable("data-eng") == short_variable("Data_Eng") == "METERBOOK_WEBHOOK_URL_DATA_ENG"
    True
    """
    return f"{WEBHOOK}_{re.sub(r'[^A-Z0-9]', '_', team.upper())}"


@dataclass(frozen=True)
class Webhooks:
    """The teams' webhooks. `names` holds every team, whether or not it has a finding today."""

    teams: Teams
    names: Collection[str]

    def exact_variable(self, team: str) -> str:
        """The variable that only this team has."""
        key = self.teams.key(team) or ""
        return f"{short_variable(key)}__{hashlib.sha256(key.encode()).hexdigest()[:8].upper()}"

    def variable(self, team: str) -> str | None:
        """The one that is set, and is this team's alone."""
        own = [short for short in self._short_variables(team) if not self._rivals(team, short)]
        return next(filter(os.environ.get, [self.exact_variable(team), *own]), None)

    def problem(self, team: str) -> str | None:
        """Why a variable that is set, and may be meant for this team, is not used."""
        if self.variable(team) or not (shared := next(filter(os.environ.get, self._short_variables(team)), None)):
            return None
        ways = [f"{self.exact_variable(name)} for {quoted(name)}" for name in (team, *self._rivals(team, shared))]
        return f"{shared} fits more than one team, so nothing was posted to it. In its place, set {' or '.join(ways)}."

    def _short_variables(self, team: str) -> list[str]:
        spellings = [team, *sorted(name for name in self.names if self.teams.same(name, team))]
        return list(dict.fromkeys(map(short_variable, spellings)))

    def _rivals(self, team: str, variable: str) -> list[str]:
        fitting = sorted(name for name in self.names if variable in (short_variable(name), self.exact_variable(name)))
        return list({self.teams.key(name): name for name in fitting if not self.teams.same(name, team)}.values())
