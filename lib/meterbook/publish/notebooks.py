"""Finding, reading and copying report notebooks."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from meterbook.model.addresses import local_path
from meterbook.model.errors import InputError, quoted, suggest
from meterbook.model.notebook_cells import FILE, is_parameter_file, literals, names_given
from meterbook.model.shipped import REPORTS


@dataclass(frozen=True)
class Notebook:
    """A report's notebook. `defaults` holds what its `parameters` cell assigns, and `given` names those that are set.

    `needs_lines` lets the runner keep line items in its one scan, for questions about resources.
    """

    path: Path
    defaults: dict[str, Any]
    given: set[str]
    needs_lines: bool

    @property
    def parameter_file(self) -> Path | None:
        """The one that its cell names. JupyterLab works in the notebook's folder, so that is looked in first."""
        if not is_parameter_file(self.defaults.get(FILE)):
            return None
        file = local_path(self.defaults[FILE])
        return self.path.parent / file if (self.path.parent / file).exists() else Path(file)

    @property
    def is_built_in(self) -> bool:
        return any(self.path.samefile(ours) for ours in built_in().values())

    @property
    def name(self) -> str:
        """Its folder under `outputs`. A user's own monthly.ipynb must not replace ours."""
        ours = built_in().get(self.path.stem, self.path)
        return self.path.stem if ours.samefile(self.path) else f"own-{self.path.stem}"


def built_in() -> dict[str, Path]:
    return {path.stem: path for path in sorted(REPORTS.glob("*.ipynb"))}


def find_notebook(report: str) -> Notebook:
    candidates = [built_in().get(report), Path(report), Path(f"{report}.ipynb")]
    path = next((path for path in candidates if path and path.suffix == ".ipynb" and path.is_file()), None)
    if path is None:
        hint = "Check the path." if report.endswith(".ipynb") else suggest(report, built_in())
        raise InputError(f"{quoted(report)} is neither a report nor a notebook. {hint}")
    try:
        document = json.loads(path.read_text(encoding="utf-8"))
        cells, needs_lines = document["cells"], document["metadata"].get("meterbook", {}).get("line_items", False)
        sources = ["".join(c["source"]) for c in cells if "parameters" in c["metadata"].get("tags", [])]
        defaults = literals(sources[0]) if sources else None
    except SyntaxError as error:
        raise InputError(f"{path}: line {error.lineno} of the parameters cell is not plain Python.") from None
    except (ValueError, KeyError, TypeError):
        raise InputError(f"{path} is not a valid notebook. Open and save it in JupyterLab.") from None
    if defaults is None:
        raise InputError(f"{path} has no cell tagged `parameters`. Start from `meterbook new NAME`.")
    return Notebook(path, defaults, names_given(sources[0]), needs_lines)


def copy_notebook(report: str, name: str) -> Path:
    target = Path(name if name.endswith(".ipynb") else f"{name}.ipynb")
    content = find_notebook(report).path.read_bytes()
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        with target.open("xb") as file:
            file.write(content)
    except FileExistsError:
        raise InputError(f"{target} exists. Choose another name.") from None
    return target
