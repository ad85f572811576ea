"""Opening a Book from Python or from a notebook's parameters."""

import ast
import os
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import altair as alt

from meterbook.book import Book
from meterbook.display import charts
from meterbook.display.renderer import renderer
from meterbook.model.errors import InputError, suggest
from meterbook.model.loading import gather, handed_over, merge, read_parameter_file, validate
from meterbook.model.parameters import Parameters
from meterbook.model.shipped import EXAMPLE_PARAMETERS


def load(
    *paths: str | os.PathLike[str], file: str | os.PathLike[str] | None = None, latest: bool = False, **parameters: Any
) -> Book:
    """Read exports. `file` is a parameter file; paths and keywords override it."""
    if team := handed_over().get("team"):
        parameters["team"] = team
    return Book(validate(Parameters, gather(paths, file, parameters)), latest)


def from_notebook(namespace: Mapping[str, Any], latest: bool = False) -> Book:
    """Open the Book that a notebook's parameters describe. Pass `globals()`.

    With no inputs, and no parameters injected by papermill, it is the example company's.
    With `latest`, the default month is the last with any data, complete or not.
    """
    renderer()  # It starts while the inputs are read.
    injected = _check_injected(namespace.get("In", []))
    values = {name: namespace[name] for name in Parameters.model_fields if namespace.get(name) not in (None, [], {})}
    values = merge(values, handed_over())
    if not {"inputs", "history"} & set(values) and not injected:
        values = merge(read_parameter_file(EXAMPLE_PARAMETERS), values)
    # A user's own charts get the report's look, and load nothing from the network.
    alt.theme.register("meterbook", enable=True)(lambda: {"config": charts.CONFIG})  # type: ignore[typeddict-item]
    alt.renderers.enable("svg")
    return Book(validate(Parameters, values), latest, is_shown=True)


def _check_injected(cells: list[str]) -> bool:
    """Papermill only warns of a misspelt parameter, and would then report on the default month."""
    declared = set(Parameters.model_fields)
    for position, cell in enumerate(cells):
        names = set()
        with suppress(SyntaxError):
            nodes = ast.walk(ast.parse(cell))
            names = {node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)}
        if cell.startswith("# Parameters\n") and position > 1:
            for name in sorted(names - declared):
                raise InputError(f"Parameters: {name} is not a parameter. {suggest(name, declared)}")
            return True
        declared |= names
    return False
