"""What was asked for, and each report that it comes to."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import TypeAdapter, ValidationError

from meterbook.model.errors import InputError, quoted, suggest
from meterbook.model.handover import CELL_TIMEOUT_S
from meterbook.model.loading import gather, no_input, overridden, refuse_passwords, validate
from meterbook.model.notebook_cells import FILE, is_parameter_file
from meterbook.model.parameters import Parameters
from meterbook.model.teams import Teams
from meterbook.publish.notebooks import Notebook, find_notebook
from meterbook.reading.cache import digest

StrPath = str | os.PathLike[str]
# Papermill stores every injected parameter. These say nothing of any other team.
TEAM_VISIBLE = (
    "month",
    "period",
    "against",
    "fiscal_year_starts",
    "since",
    "timezone",
    "currency",
    "by",
    "team",
    "deadline",
)


@dataclass(frozen=True)
class Request:
    """What was asked for. `also` names further formats, and `mailed` has the team and month of each earlier mail."""

    report: str
    paths: Sequence[StrPath]
    file: StrPath | None
    overrides: dict[str, Any]
    out: StrPath | None
    timeout_s: int = CELL_TIMEOUT_S
    also: Sequence[str] = ()
    mailed: Sequence[tuple[str | None, str]] = ()

    @cached_property
    def notebook(self) -> Notebook:
        return find_notebook(self.report)

    @property
    def parameter_file(self) -> StrPath | None:
        """The command's parameter file, or else the notebook's. Two are never mixed, lest they be two companies'."""
        if self.file or FILE not in self.overrides:
            return self.file or self.notebook.parameter_file
        return self.overrides[FILE] if is_parameter_file(self.overrides[FILE]) else None

    @cached_property
    def given(self) -> dict[str, Any]:
        """The file's parameters, under the paths and overrides. The notebook's own file is under its cell too."""
        overrides, file = self.overrides, self.parameter_file
        if is_parameter_file(overrides.get(FILE)):
            overrides = {name: value for name, value in overrides.items() if name != FILE}
        if file and not self.file:
            in_cell = {
                name: self.notebook.defaults[name] for name in self.notebook.given & set(Parameters.model_fields)
            }
            overrides = overridden(in_cell, overrides)
        return gather(self.paths, file, overrides)


@dataclass(frozen=True)
class Plan:
    """One report to build. `is_extra` marks a team's report beside the one that was asked for.

    `injected` goes into the notebook, where its readers see it. `private` reaches a team's kernel by a file.
    """

    request: Request
    notebook: Notebook
    parameters: Parameters
    injected: dict[str, Any]
    private: dict[str, Any]
    is_extra: bool

    @classmethod
    def of(cls, request: Request, team: str | None = None) -> "Plan":
        notebook, known = request.notebook, Parameters.model_fields
        given = request.given | ({"team": team} if team else {})
        allowed = [*known, *notebook.defaults]
        if unknown := [str(name) for name in given if name not in allowed]:
            raise InputError("\n".join(f"Parameters: {n} is not a parameter. {suggest(n, allowed)}" for n in unknown))
        values = overridden(notebook.defaults, given)
        parameters = validate(Parameters, {name: value for name, value in values.items() if name in known})
        if not (parameters.inputs or parameters.history):
            raise no_input()
        refuse_passwords([*parameters.inputs, parameters.history])
        stated = parameters.model_dump(mode="json", exclude_unset=True, by_alias=True, exclude={"mail"})
        visible = {name: value for name, value in stated.items() if not parameters.team or name in TEAM_VISIBLE}
        own = {name: _like(notebook.defaults[name], value, name) for name, value in given.items() if name not in known}
        private = stated if parameters.team else {}
        return cls(request, notebook, parameters, injected=visible | own, private=private, is_extra=bool(team))

    @property
    def team(self) -> str | None:
        return self.parameters.team

    @property
    def variant(self) -> str | None:
        """What tells a filtered or differently compared report from the plain one. It gives no name away."""
        return digest(self.parameters.variation) if self.parameters.variation else None

    @property
    def teams(self) -> Teams:
        return Teams(self.parameters.spellings.values)

    @property
    def name(self) -> str:
        return f"{self.notebook.name} for {self.team}" if self.is_extra else self.notebook.name


def _like(default: Any, value: Any, name: str) -> Any:
    """The value of a notebook's own parameter, in the type of its default."""
    if default is None or not isinstance(value, str):
        return value
    try:
        return TypeAdapter(type(default)).validate_python(value)
    except ValidationError:
        raise InputError(f"Parameters: {name} is {quoted(value)}: give a value like {default!r}.") from None
