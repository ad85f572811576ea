"""Building a report: validate, scan, execute, render, place."""

import json
import os
import tempfile
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from meterbook.model import handover
from meterbook.model.loading import gather
from meterbook.publish.arguments import arguments_for
from meterbook.publish.kernel import started_kernel
from meterbook.publish.notebooks import find_notebook

CELL_TIMEOUT_S = 1800
StrPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Report:
    """A built report. `summary` is the content of its `summary.json`."""

    folder: Path
    summary: dict[str, Any]

    @property
    def page(self) -> Path:
        return self.folder / "report.html"

    def __repr__(self) -> str:
        return f"{self.summary.get('title', 'Report')}\n{self.page}"


def run(
    report: StrPath,
    *paths: StrPath,
    file: StrPath | None = None,
    out: StrPath | None = None,
    **parameters: Any,
) -> Report:
    """Build a report, as `meterbook run` does. Paths and keywords override the parameter `file`."""
    return build(Request(str(report), paths, file, parameters, Path(out) if out else None))


@dataclass(frozen=True)
class Request:
    report: str
    paths: Sequence[StrPath]
    file: StrPath | None
    overrides: dict[str, Any]
    out: Path | None
    timeout_s: int = CELL_TIMEOUT_S


def build(request: Request, progress: Callable[[str], None] = lambda _: None) -> Report:
    notebook = find_notebook(request.report)
    arguments = arguments_for(notebook, gather(request.paths, request.file, request.overrides))
    with (
        tempfile.TemporaryDirectory(prefix="meterbook-") as scratch,
        started_kernel(Path(scratch), notebook.needs_lines) as kernel,
    ):
        # These load while the kernel starts, not before it.
        from meterbook.engine.inputs import scan_ahead
        from meterbook.publish import folders

        if request.out:
            folders.check_free(request.out)
        tables = Path(scratch) / handover.TABLES
        tables.mkdir()
        (Path(scratch) / handover.PRIVATE_PARAMETERS).write_text(json.dumps(arguments.private))
        with ThreadPoolExecutor(1) as pool:
            pool.map(import_module, ["meterbook.publish.execution", "meterbook.publish.page"])
            scan_ahead(arguments.parameters, progress, notebook.needs_lines)
        from meterbook.publish.execution import execute

        progress("Working out the findings")
        executed = execute(notebook.path, arguments.injected, kernel, request.timeout_s, progress)
        files = {f"tables/{table.name}": table.read_bytes() for table in tables.iterdir()}
    progress("Writing the page")
    from meterbook.publish.page import render_page

    summary = summary_of(executed)
    texts = {
        "report.html": render_page(executed, summary.get("title", notebook.name), bool(files)),
        "report.ipynb": json.dumps(executed, indent=1, ensure_ascii=False),
        "summary.json": json.dumps(summary, indent=2, ensure_ascii=False),
    }
    variation = {name: value for name, value in request.overrides.items() if name not in ("month", "inputs")}
    variation |= {"team": arguments.parameters.team} if arguments.parameters.team else {}
    month = summary.get("month") or arguments.parameters.month or "undated"
    folder = request.out or Path("outputs", notebook.name, month + folders.variant_suffix(variation))
    folders.place(files | {name: f"{text}\n".encode() for name, text in texts.items()}, folder)
    return Report(folder, summary)


def summary_of(notebook: Any) -> dict[str, Any]:
    """The keys and findings of every answer that the notebook displayed. The first to state a key holds."""
    outputs = [output.get("data", {}) for cell in notebook.cells for output in cell.get("outputs", [])]
    answers = [data[handover.MIME_TYPE] for data in outputs if handover.MIME_TYPE in data]
    summary: dict[str, Any] = {}
    for answer in answers:
        summary |= {key: value for key, value in answer["summary"].items() if key not in summary}
    findings: dict[tuple[str, ...], Any] = {}
    for finding in (finding for answer in answers for finding in answer["findings"]):
        findings.setdefault((finding["kind"], finding["subject"], finding["headline"]), finding)
    return {**summary, "findings": list(findings.values())}
