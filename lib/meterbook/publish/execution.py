"""Executing a notebook with papermill, and telling success from everything that resembles it."""

import json
import logging
import shutil
from collections.abc import Callable
from pathlib import Path
from typing import Any

import papermill
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat.v4 import new_code_cell
from papermill.iorw import load_notebook_node
from papermill.parameterize import parameterize_notebook

from meterbook.model import handover
from meterbook.model.errors import InputError, MeterbookError
from meterbook.model.notebook_cells import FILE
from meterbook.model.progress import Progress
from meterbook.publish.contents import Executed
from meterbook.publish.kernel import Kernel
from meterbook.publish.plan import Plan
from meterbook.publish.records import Export

NOTEBOOK_ONLY, FOLLOW_UP = "notebook-only", "follow-up"

logging.getLogger("papermill").addHandler(logging.NullHandler())


def execute(
    plan: Plan, kernel: Kernel, published: dict[str, Any], progress: Progress, wait: Callable[[], object]
) -> Executed:
    """Run the plan's notebook. `wait` is called when the kernel is ready, and holds back the first cell."""
    folder, tables = kernel.folder, kernel.folder / handover.TABLES
    shutil.rmtree(tables, ignore_errors=True)  # The kernel may have served another team.
    tables.mkdir()
    handed = {
        handover.TEAM_NAMES: [],
        handover.PRIVATE_PARAMETERS: plan.private,
        handover.PUBLISHED: published,
        handover.MAILED_MONTHS: [month for team, month in plan.request.mailed if plan.teams.same(team, plan.team)],
    }
    for name, value in handed.items():
        (folder / name).write_text(json.dumps(value))
    return Executed(
        notebook=_run_cells(plan, kernel, progress, wait),
        exports={path.stem: _export(path) for path in tables.glob("*.csv")},
        company_teams=json.loads((folder / handover.TEAM_NAMES).read_text()),
    )


def _export(path: Path) -> Export:
    return Export(path.read_bytes(), text_columns=json.loads(path.with_suffix(handover.TEXT_COLUMNS).read_text()))


def _is_in_report(cell: Any) -> bool:
    tags = cell.metadata.get("tags", [])
    return NOTEBOOK_ONLY not in tags or "parameters" in tags


def _is_run(cell: Any) -> bool:
    """A cell that stays off the page may set up later ones. A worked follow-up would only slow the report."""
    return _is_in_report(cell) or FOLLOW_UP not in cell.metadata["tags"]


def _parameterized(path: Path, values: dict[str, Any]) -> Any:
    """The report's cells with their values. Given those itself, `execute_notebook` warns of each undeclared one."""
    notebook = load_notebook_node(str(path.absolute()))
    notebook.cells = list(filter(_is_run, notebook.cells))
    notebook.metadata["kernelspec"] = {"name": "python3", "display_name": "Python 3", "language": "python"}
    return parameterize_notebook(notebook, values)


def _run_cells(plan: Plan, kernel: Kernel, progress: Progress, wait: Callable[[], object]) -> Any:
    """The executed notebook. Nothing is saved on the way, since a failed run publishes nothing."""
    name, timeout_s = plan.notebook.path.name, plan.request.timeout_s
    # The runner has read the notebook's parameter file, or another in its place, so the kernel must not.
    no_file = {FILE: None} if plan.notebook.parameter_file else {}
    notebook = _parameterized(plan.notebook.path, plan.injected | no_file)
    # Nothing of the team before may be left in a kernel that is used again.
    resets = [new_code_cell("get_ipython().reset()")] if kernel.last_client else []
    notebook.cells[:0] = resets
    step = "the start"

    def announce(cell: Any, cell_index: int) -> None:
        nonlocal step
        if cell.cell_type == "markdown" and cell.source.startswith("## "):
            step = f"“{cell.source.splitlines()[0][3:]}”"
            progress(step[1:-1])

    try:
        executed = papermill.execute_notebook(
            notebook,
            output_path=None,
            progress_bar=False,
            request_save_on_cell_execute=False,
            km=kernel,
            execution_timeout=timeout_s,
            on_notebook_start=lambda notebook: wait(),
            on_cell_start=announce,
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == InputError.__name__:
            raise InputError(error.evalue) from None
        place = f"{name}{f' for {plan.team}' if plan.team else ''}, cell {error.exec_count - len(resets)}"
        raise MeterbookError(f"{place}: {error.ename}: {error.evalue}") from None
    except CellTimeoutError:
        raise MeterbookError(
            f"{name}: a cell after {step} ran for over {timeout_s} s. If it needs longer, raise --timeout."
        ) from None
    except (DeadKernelError, RuntimeError) as error:
        raise MeterbookError(f"{name}: the kernel died after {step} ({error}). Is memory short?") from None
    finally:
        if kernel.last_client:
            kernel.last_client.stop_channels()
    # Papermill takes sys.exit(0) for success.
    if any(cell.metadata["papermill"]["status"] != "completed" for cell in executed.cells):
        raise MeterbookError(f"{name} exited after {step}, before its last cell. Remove the exit call.")
    executed.cells = list(filter(_is_in_report, executed.cells[len(resets) :]))
    executed.metadata["papermill"]["input_path"] = name
    return executed
