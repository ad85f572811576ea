"""Opening a Book from Python or from a notebook's parameters."""

import os
from collections.abc import Mapping
from typing import Any

from meterbook.book import Book
from meterbook.dataset.scoping import Latest
from meterbook.display.house_style import use_house_style
from meterbook.display.renderer import renderer
from meterbook.model.errors import InputError, quoted
from meterbook.model.loading import gather, handed_over, overridden, validate
from meterbook.model.notebook_cells import FILE, is_parameter_file, notebook_parameters
from meterbook.model.parameters import Parameters
from meterbook.model.shipped import EXAMPLE_PARAMETERS


def load(
    *paths: str | os.PathLike[str],
    file: str | os.PathLike[str] | None = None,
    latest: Latest = False,
    **parameters: Any,
) -> Book:
    """Read exports. `file` is a parameter file; paths and keywords override it."""
    if team := handed_over().get("team"):
        parameters["team"] = team
    use_house_style()
    return Book(validate(Parameters, gather(paths, file, parameters)), latest)


def from_notebook(namespace: Mapping[str, Any], latest: Latest = False) -> Book:
    """Open the Book that a notebook's parameters describe. Pass `globals()`.

    `file` among them names a parameter file, which the others override.
    With no file or inputs, and no parameters injected by papermill, it is the example company's.
    With `latest`, the default month is the last with any data, complete or not; with "runs", the last with runs.
    """
    renderer()  # It starts while the inputs are read.
    values, is_injected = notebook_parameters(namespace)
    file = values.pop(FILE, None)
    values = overridden(values, handed_over())
    lacks_inputs = not {"inputs", "history"} & set(values)
    if file and not is_parameter_file(file):
        if lacks_inputs:
            raise InputError(
                f"file is {quoted(file)}, but a parameter file's name ends in .yaml. Exports go in inputs."
            )
        file = None
    if lacks_inputs and not (file or is_injected):
        file = EXAMPLE_PARAMETERS
    values = gather([], file, values)
    values.pop("mail", None)  # An error about it would put addresses in the cell's output.
    use_house_style()
    return Book(validate(Parameters, values), latest, is_shown=True)
