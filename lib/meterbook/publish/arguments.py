"""A notebook's arguments: validated, and split into what its readers may see and what they may not."""

from dataclasses import dataclass
from typing import Any

from pydantic import TypeAdapter, ValidationError

from meterbook.model.errors import InputError, quoted, suggest
from meterbook.model.loading import merge, no_input, refuse_passwords, validate
from meterbook.model.parameters import Parameters
from meterbook.publish.notebooks import Notebook

# Papermill stores every injected parameter. These say nothing of any other team.
TEAM_VISIBLE = ("month", "since", "timezone", "currency", "by", "team", "deadline")


@dataclass(frozen=True)
class Arguments:
    parameters: Parameters
    injected: dict[str, Any]
    private: dict[str, Any]


def arguments_for(notebook: Notebook, given: dict[str, Any]) -> Arguments:
    known = Parameters.model_fields
    allowed = [*known, *notebook.defaults]
    if unknown := [str(name) for name in given if name not in allowed]:
        raise InputError("\n".join(f"Parameters: {n} is not a parameter. {suggest(n, allowed)}" for n in unknown))
    values = merge(notebook.defaults, given)
    parameters = validate(Parameters, {name: value for name, value in values.items() if name in known})
    if not (parameters.inputs or parameters.history):
        raise no_input()
    refuse_passwords([*parameters.inputs, parameters.history])
    stated = parameters.model_dump(mode="json", exclude_unset=True, by_alias=True, exclude={"mail"})
    visible = {name: value for name, value in stated.items() if not parameters.team or name in TEAM_VISIBLE}
    own = {name: _like(notebook.defaults[name], value, name) for name, value in given.items() if name not in known}
    return Arguments(parameters, visible | own, stated if parameters.team else {})


def _like(default: Any, value: Any, name: str) -> Any:
    """A notebook's own parameter takes the type of its default."""
    if default is None or not isinstance(value, str):
        return value
    try:
        return TypeAdapter(type(default)).validate_python(value)
    except ValidationError:
        raise InputError(f"Parameters: {name} is {quoted(value)}: give a value like {default!r}.") from None
