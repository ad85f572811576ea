"""The files of a report, which all derive from its executed notebook."""

import json
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

from meterbook.model.errors import InputError, quoted
from meterbook.publish import attachments
from meterbook.publish.page import render_page
from meterbook.publish.plan import TEAM_VISIBLE, Plan
from meterbook.publish.records import Export, Record, is_addition, records_of, summary_of, table_names
from meterbook.version import __version__

WITHHELD = "# A team's copy has no code, since code can name other teams' files, rules and budgets."


@dataclass(frozen=True)
class Executed:
    """A notebook with its outputs, and what its answers handed over beside it. `exports` are by key."""

    notebook: Any
    exports: dict[str, Export]
    company_teams: list[str]


def contents_of(plan: Plan, executed: Executed) -> tuple[dict[str, Any], dict[str, bytes]]:
    """The report's summary, and each of its files by name."""
    notebook, parameters = executed.notebook, plan.injected
    answers = records_of(notebook)
    tables = {name: executed.exports[key] for name, key in table_names(answers).items()}
    if additions := list(filter(is_addition, answers)):
        from meterbook.publish.first_screen import with_additions_moved  # It loads Altair, which takes a second.

        notebook = with_additions_moved(notebook, additions)
    if plan.team:
        _refuse_other_teams(answers, plan)
        parameters = {name: value for name, value in parameters.items() if name in TEAM_VISIBLE}
        notebook = _team_copy(notebook, parameters, keeps_code=plan.notebook.is_built_in)
    origin = {"report": plan.notebook.name, "team": plan.team, "version": __version__, "parameters": parameters}
    summary: dict[str, Any] = summary_of(records_of(notebook)) | origin
    summary |= {"variant": plan.variant, "tables": sorted(tables)}
    page = render_page(notebook, title=summary.get("title", plan.notebook.name), has_tables=bool(tables))
    texts = {
        "report.html": page,
        "report.ipynb": json.dumps(notebook, indent=1, ensure_ascii=False),
        "summary.json": json.dumps(summary, indent=2, ensure_ascii=False),
    }
    files = {f"tables/{name}.csv": table.csv for name, table in tables.items()}
    files |= {name: f"{text}\n".encode() for name, text in texts.items()}
    if "xlsx" in plan.request.also:
        files["report.xlsx"] = attachments.workbook(summary, tables)
    if "pdf" in plan.request.also:
        files["report.pdf"] = attachments.pdf(page)
    return summary, files


def _refuse_other_teams(answers: list[Record], plan: Plan) -> None:
    for answer in answers:
        if not plan.teams.same(answer.get("team"), plan.team):
            about = f"the team {quoted(answer['team'])}" if answer.get("team") else "the whole company"
            raise InputError(
                f"{plan.notebook.path.name} shows an answer about {about} in the report of {quoted(plan.team)}, "
                "so nothing was published. "
                "Open its book with meterbook.from_notebook(globals()), and show only that book's answers."
            )


def _team_copy(executed: Any, parameters: dict[str, Any], keeps_code: bool) -> Any:
    """The notebook with no parameters but these, and no warnings, which can quote any input."""
    notebook = deepcopy(executed)
    notebook.metadata["papermill"] |= {"parameters": dict(parameters), "default_parameters": {}}
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs = [output for output in cell.outputs if output.get("name") != "stderr"]
            if not keeps_code:
                cell.source = WITHHELD
    return notebook
