"""One execution of a notebook, and all the files that derive from it."""

import json
import shutil
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from meterbook.model import handover
from meterbook.model.progress import Progress
from meterbook.model.teams import Teams
from meterbook.publish import attachments
from meterbook.publish.arguments import TEAM_VISIBLE
from meterbook.publish.confinement import check_answers, team_copy
from meterbook.publish.execution import execute
from meterbook.publish.kernel import Kernel
from meterbook.publish.page import page_exporter, render_page
from meterbook.publish.plan import Plan
from meterbook.version import __version__


@dataclass(frozen=True)
class Edition:
    summary: dict[str, Any]
    files: dict[str, bytes]
    company_teams: list[str]


def make_edition(plan: Plan, kernel: Kernel, published: dict[str, Any], progress: Progress) -> Edition:
    notebook, arguments, also = plan.notebook, plan.arguments, plan.request.also
    folder = kernel.folder / handover.TABLES
    # The kernel may have served another team.
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    (kernel.folder / handover.TEAM_NAMES).write_text("[]")
    (kernel.folder / handover.PRIVATE_PARAMETERS).write_text(json.dumps(arguments.private))
    (kernel.folder / handover.PUBLISHED).write_text(json.dumps(published))
    teams = Teams(arguments.parameters.spellings.values)
    months = [month for team, month in plan.request.mailed if teams.same(team, arguments.parameters.team)]
    (kernel.folder / handover.MAILED_MONTHS).write_text(json.dumps(months))
    with ThreadPoolExecutor(1) as aside:
        exporter = aside.submit(page_exporter)
        executed = execute(notebook.path, arguments.injected, kernel, plan.request.timeout_s, progress)
    progress("Writing the page")
    parameters = arguments.injected
    if team := arguments.parameters.team:
        check_answers(answers_of(executed), team, teams, notebook.path.name)
        parameters = {name: value for name, value in parameters.items() if name in TEAM_VISIBLE}
        executed = team_copy(executed, parameters, keeps_code=notebook.is_built_in)
    tables = {table.stem: table.read_bytes() for table in folder.glob("*.csv")}
    origin = {
        "report": notebook.name,
        "team": arguments.parameters.team,
        "version": __version__,
        "parameters": parameters,
    }
    summary: dict[str, Any] = summary_of(executed) | origin
    page = render_page(exporter.result(), executed, summary.get("title", notebook.name), bool(tables))
    texts = {
        "report.html": page,
        "report.ipynb": json.dumps(executed, indent=1, ensure_ascii=False),
        "summary.json": json.dumps(summary, indent=2, ensure_ascii=False),
    }
    files = {f"tables/{name}.csv": table for name, table in tables.items()} | {
        n: f"{text}\n".encode() for n, text in texts.items()
    }
    if "xlsx" in also:
        text_columns = {
            name: json.loads((folder / name).with_suffix(handover.TEXT_COLUMNS).read_text()) for name in tables
        }
        files["report.xlsx"] = attachments.workbook(summary, tables, text_columns)
    if "pdf" in also:
        files["report.pdf"] = attachments.pdf(page)
    return Edition(summary, files, json.loads((kernel.folder / handover.TEAM_NAMES).read_text()))


def answers_of(notebook: Any) -> list[dict[str, Any]]:
    outputs = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    return [data[handover.MIME_TYPE] for data in outputs if handover.MIME_TYPE in data]


def summary_of(notebook: Any) -> dict[str, Any]:
    """The keys and findings of every answer that the notebook displayed. The first to state a key holds."""
    answers = answers_of(notebook)
    summary: dict[str, Any] = {}
    for answer in answers:
        summary |= {key: value for key, value in answer["summary"].items() if key not in summary}
    findings: dict[tuple[str, ...], Any] = {}
    for finding in (finding for answer in answers for finding in answer["findings"]):
        findings.setdefault((finding["kind"], finding["subject"], finding["headline"]), finding)
    return {**summary, "findings": list(findings.values())}
