"""What was asked for, and each report that it comes to."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from meterbook.model.handover import CELL_TIMEOUT_S
from meterbook.model.loading import gather
from meterbook.publish.arguments import Arguments, arguments_for
from meterbook.publish.notebooks import Notebook, find_notebook

StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Request:
    """`also` names further formats: xlsx, pdf. `mailed` has the team and month of each earlier mail."""

    report: str
    paths: Sequence[StrPath]
    file: StrPath | None
    overrides: dict[str, Any]
    out: StrPath | None
    timeout_s: int = CELL_TIMEOUT_S
    also: Sequence[str] = ()
    mailed: Sequence[tuple[str | None, str]] = ()

    @cached_property
    def given(self) -> dict[str, Any]:
        """The file's parameters, under the paths and overrides."""
        return gather(self.paths, self.file, self.overrides)


@dataclass(frozen=True)
class Plan:
    """One report to build. `is_extra` marks a team's report beside the one that was asked for."""

    request: Request
    notebook: Notebook
    arguments: Arguments
    is_extra: bool

    @classmethod
    def of(cls, request: Request, team: str | None = None) -> "Plan":
        notebook = find_notebook(request.report)
        given = request.given | ({"team": team} if team else {})
        return cls(request, notebook, arguments_for(notebook, given), bool(team))

    @property
    def name(self) -> str:
        return self.notebook.name + f" for {self.arguments.parameters.team}" * self.is_extra
