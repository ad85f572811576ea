"""What a team's executed notebook may hold."""

from collections.abc import Iterable, Mapping
from copy import deepcopy
from typing import Any

from meterbook.model.errors import InputError, quoted
from meterbook.model.teams import Teams

WITHHELD = "# A team's copy has no code, since code can name other teams' files, rules and budgets."


def check_answers(answers: Iterable[Mapping[str, Any]], team: str, teams: Teams, notebook: str) -> None:
    """Refuse a team's report that shows an answer about anything but that team."""
    for answer in answers:
        if not teams.same(answer.get("team"), team):
            about = f"the team {quoted(answer['team'])}" if answer.get("team") else "the whole company"
            raise InputError(
                f"{notebook} shows an answer about {about} in the report of {quoted(team)}, so nothing was published. "
                "Open its book with meterbook.from_notebook(globals()), and show only that book's answers."
            )


def team_copy(executed: Any, parameters: Mapping[str, Any], keeps_code: bool) -> Any:
    """The notebook with no parameters but these, and no warnings, which can quote any input."""
    notebook = deepcopy(executed)
    notebook.metadata["papermill"] |= {"parameters": dict(parameters), "default_parameters": {}}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
            if not keeps_code:
                cell.source = WITHHELD
    return notebook
