"""Parameters from a YAML file and NAME=VALUE overrides, validated before any work starts."""

import glob
import json
import os
import re
from collections.abc import Callable, Iterable, Mapping
from os import PathLike
from pathlib import Path
from typing import Any, ClassVar, TypeVar

import yaml
from pydantic import BaseModel, ValidationError

from meterbook.model import handover
from meterbook.model.addresses import local_path
from meterbook.model.errors import InputError, quoted
from meterbook.model.group import as_list
from meterbook.model.parameters import EXAMPLE_INPUT, Parameters
from meterbook.model.period_names import displaced
from meterbook.model.secrets import AIRFLOW_PASSWORD, DATABASE_PASSWORD

MAX_YAML_BYTES = 5_000_000
MAX_YAML_VALUES = 500_000
URL_WITH_PASSWORD = re.compile(r"(?is)://(?:[^:/]*:.*@|.*[?&;][\w.-]*(?:password|passwd|pwd|secret|token)\w*=)")
# The parameters that say whose cost, run, table or query is whose.
OWNERSHIP = ("pipelines", "rules", "shared", "spellings", "teams", "tables", "queries")
Model = TypeVar("Model", bound=BaseModel)


class TextLoader(yaml.SafeLoader):
    """Leaves scalars as text for the schema to type: plain YAML reads 6:00 as 360 and 0123 as 83."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, pattern) for tag, pattern in resolvers if tag.endswith((":null", ":merge"))]
        for first, resolvers in yaml.SafeLoader.yaml_implicit_resolvers.items()
    }

    def compose_mapping_node(self, anchor: Any) -> yaml.MappingNode:
        node = super().compose_mapping_node(anchor)
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(problem=f"{key.value} is given twice", problem_mark=key.start_mark)
            seen.add(str(key.value))
        return node


def parse_yaml(text: str, where: str) -> Any:
    try:
        document = yaml.load(text, TextLoader)
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        line = f", line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", "it cannot be parsed")
        raise InputError(f"{where}{line}: {problem}. Correct the YAML there.") from None
    pending = [document]
    for _ in range(MAX_YAML_VALUES):  # aliases can repeat a small file without end
        if not pending:
            return document
        value = pending.pop()
        pending += value.values() if isinstance(value, dict) else value if isinstance(value, list) else []
    raise InputError(f"{where} holds more than {MAX_YAML_VALUES:,} values. Remove nested aliases.")


def read_yaml(path: Path) -> Any:
    try:
        if path.stat().st_size > MAX_YAML_BYTES:
            raise InputError(f"{path} is over {MAX_YAML_BYTES // 10**6} MB. Is it the right file?")
        return parse_yaml(path.read_text(encoding="utf-8-sig"), str(path))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Check the path.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None


def read_parameter_file(path: Path) -> dict[str, Any]:
    """The file's values, with its paths made relative to the working directory."""
    values = read_yaml(path) or {}
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold `name: value` lines, such as `month: 2026-11`.")
    if "team" in values:
        refuse_blank_team(values["team"] or "", str(path))
    if values.get("inputs"):
        values["inputs"] = [_beside(path, entry) for entry in as_list(values["inputs"])]
    return with_paths_moved(values, lambda entry: str(path.parent / local_path(entry)))


def with_paths_moved(values: Mapping[str, Any], move: Callable[[str], str]) -> dict[str, Any]:
    """The values with `move` applied to each path that is relative to a parameter file, except for the inputs."""

    def moved(group: Mapping[str, Any], *names: str) -> dict[str, Any]:
        return {name: move(value) if name in names and is_path(value) else value for name, value in group.items()}

    found = moved(values, "verdicts", "history")
    if isinstance(found.get("mail"), dict):
        found["mail"] = moved(found["mail"], "ca_file")
    return found


def is_path(entry: Any) -> bool:
    return isinstance(entry, str) and entry != EXAMPLE_INPUT and "://" not in entry


def gather(
    paths: Iterable[str | PathLike[str]], file: str | PathLike[str] | None, overrides: Mapping[str, Any]
) -> dict[str, Any]:
    """A file's values under the overrides. Paths take the place of its inputs."""
    values = overridden(read_parameter_file(Path(file)) if file else {}, overrides)
    inputs = list(paths) or as_list(values.get("inputs") or [])
    refuse_passwords(inputs)
    refuse_blank_team(values.get("team"))
    return {**values, "inputs": [str(p) if isinstance(p, PathLike) else p for p in inputs]} if inputs else values


def refuse_blank_team(team: Any, where: str = "Parameters") -> None:
    """A variable that was not set must not turn a team's report into the company's."""
    if isinstance(team, str) and not team.strip():
        raise InputError(f"{where}: team is empty. Name a team, or leave team out for the whole company's report.")


def handed_over() -> dict[str, Any]:
    """The parameters of the team's report that this process is building for the runner, if it is."""
    folder = os.environ.get(handover.FOLDER_VARIABLE)
    return json.loads((Path(folder) / handover.PRIVATE_PARAMETERS).read_text()) if folder else {}


def confined(parameters: Parameters) -> Parameters:
    """In a team's report, every book is that team's, and the report's parameters say what the team owns."""
    values = handed_over()
    if not values.get("team"):
        return parameters
    report = validate(Parameters, values)
    return parameters.model_copy(
        update={name: getattr(report, name) for name in ("team", *OWNERSHIP) if name in values}
    )


def no_input() -> InputError:
    other = "add -f meterbook.yaml" if Path("meterbook.yaml").is_file() else "try `meterbook demo`"
    return InputError(f"No input. Give a file or folder of exports, or {other}.")


def refuse_passwords(inputs: Iterable[Any]) -> None:
    """Inputs are stored in the notebook and shown in messages, so a URL must not hold a secret."""
    for entry in filter(URL_WITH_PASSWORD.search, map(str, inputs)):
        variable = AIRFLOW_PASSWORD if entry.startswith("airflow+") else DATABASE_PASSWORD
        raise InputError(f"An input's URL holds a password. Take it out, and set {variable} instead.")


def _beside(file: Path, entry: Any) -> Any:
    if not is_path(entry):
        return entry
    path = file.parent / local_path(entry)
    return str(path if path.exists() else Path(glob.escape(str(file.parent))) / local_path(entry))


def parse_overrides(assignments: Iterable[str]) -> dict[str, Any]:
    """Nest dotted names. A value is text unless it opens a YAML list or mapping.

    >>> parse_overrides(["prices.slot_hour=0.05", "team=a: b"])
    {'prices': {'slot_hour': '0.05'}, 'team': 'a: b'}
    """
    values: dict[str, Any] = {}
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        if not equals or not name.strip():
            raise InputError(f"-p {quoted(assignment)}: write NAME=VALUE, such as -p month=2026-11.")
        value = parse_yaml(text, f"-p {name}") if text.startswith(("[", "{", '"')) else text or None
        if name.strip() == "team":
            refuse_blank_team(value or "", "-p team")
        for part in reversed(name.strip().split(".")):
            value = {part: value}
        values = merge(values, value)  # type: ignore[arg-type]
    return values


def merge(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for name, value in over.items():
        both_nested = isinstance(value, Mapping) and isinstance(merged.get(name), Mapping)
        merged[name] = merge(merged[name], value) if both_nested else value
    return merged


def overridden(base: Mapping[str, Any], over: Mapping[str, Any]) -> dict[str, Any]:
    """One place's parameters under another's.

    >>> overridden({"month": "2026-11", "team": "ml"}, {"period": "2026-Q3"})
    {'month': None, 'team': 'ml', 'period': '2026-Q3'}
    """
    return merge(base, over) | {name: None for name in displaced(over) if name in base}


def validate(model: type[Model], values: Any, where: str = "Parameters") -> Model:
    """Build the model, or list every problem at once."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        raise InputError("\n".join(f"{where}: {_describe(problem)}" for problem in error.errors())) from None


def _describe(problem: Any) -> str:
    name = ".".join(
        str(part + 1 if isinstance(part, int) else part) for part in problem["loc"] if part not in ("list", "[key]")
    )
    fix = problem["msg"].removeprefix("Value error, ")
    if problem["type"] in ("model_type", "dict_type"):
        fix = "expected `name: value` pairs"
    if problem["type"] in ("decimal_parsing", "float_parsing"):
        fix = "write a bare number, such as 50000 or 2.4"
    value = "" if isinstance(problem["input"], dict) else f" is {quoted(problem['input'])}"
    return (f"{name}{value}: {fix}" if name else fix) + ("" if fix.endswith((".", "?")) else ".")
