"""Executing a notebook with papermill, and telling success from everything that resembles it."""

import logging
from pathlib import Path
from typing import Any

import papermill
from nbclient.exceptions import CellTimeoutError, DeadKernelError
from nbformat.v4 import new_code_cell
from papermill.iorw import load_notebook_node

from meterbook.model.errors import InputError, MeterbookError
from meterbook.model.progress import Progress
from meterbook.publish.kernel import Kernel

logging.getLogger("papermill").addHandler(logging.NullHandler())


def execute(path: Path, values: dict[str, Any], kernel: Kernel, timeout_s: int, progress: Progress) -> Any:
    """The executed notebook. Nothing is saved on the way, since a failed run publishes nothing."""
    notebook = load_notebook_node(str(path.absolute()))
    notebook.metadata["kernelspec"] = {"name": "python3", "display_name": "Python 3", "language": "python"}
    # Nothing of the team before may be left in a kernel that is used again.
    is_reused = kernel.last_client is not None
    if is_reused:
        notebook.cells.insert(0, new_code_cell("get_ipython().reset()", metadata={"tags": [], "papermill": {}}))
    step = "the start"

    def announce(cell: Any, cell_index: int) -> None:
        nonlocal step
        if cell.cell_type == "markdown" and cell.source.startswith("## "):
            step = f"“{cell.source.splitlines()[0][3:]}”"
            progress(step[1:-1])

    try:
        executed = papermill.execute_notebook(
            notebook,
            None,
            values,
            progress_bar=False,
            request_save_on_cell_execute=False,
            km=kernel,
            execution_timeout=timeout_s,
            on_cell_start=announce,
        )
    except papermill.PapermillExecutionError as error:
        if error.ename == InputError.__name__:
            raise InputError(error.evalue) from None
        raise MeterbookError(
            f"{path.name}, cell {error.exec_count - is_reused}: {error.ename}: {error.evalue}"
        ) from None
    except CellTimeoutError:
        raise MeterbookError(
            f"{path.name}: a cell after {step} ran for over {timeout_s} s. If it needs longer, raise --timeout."
        ) from None
    except (DeadKernelError, RuntimeError) as error:
        raise MeterbookError(f"{path.name}: the kernel died after {step} ({error}). Is memory short?") from None
    # Papermill takes sys.exit(0) for success.
    for cell in executed.cells:
        if cell.metadata["papermill"]["status"] != "completed":
            raise MeterbookError(f"{path.name} exited after {step}, before its last cell. Remove the exit call.")
    del executed.cells[:is_reused]
    executed.metadata["papermill"]["input_path"] = path.name
    return executed
