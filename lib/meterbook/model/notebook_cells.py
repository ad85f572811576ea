"""Which of a running notebook's variables are parameters.

A kernel sees no cell's tags, only the code that it has run. Papermill's cell is known by its heading, and the
parameters cell by coming just before that one or by setting `inputs`.
"""

import ast
import symtable
from collections.abc import Mapping
from typing import Any

from meterbook.model.errors import InputError, suggest
from meterbook.model.parameters import Parameters
from meterbook.model.period_names import displaced

INJECTED_HEADING = "# Parameters\n"
# Names a parameter file. It is a parameter of notebooks alone.
FILE = "file"
NAMES = (FILE, *Parameters.model_fields)
UNSET: tuple[Any, ...] = (None, [], {})


def notebook_parameters(namespace: Mapping[str, Any]) -> tuple[dict[str, Any], bool]:
    """The parameters that are set, and whether papermill injected any. Other cells' variables are the user's own."""
    cells = namespace.get("In", [])  # IPython's list of the cells that it ran. They count from 1.
    names = [_names_set(cell) for cell in cells]
    injected_at = max((n for n, cell in enumerate(cells) if n > 1 and cell.startswith(INJECTED_HEADING)), default=None)
    declared = set().union(*(found for found in names[:injected_at] if "inputs" in found))
    values = dict(namespace)
    if injected_at:
        _refuse_unknown(names[injected_at], known=set(NAMES).union(*names[:injected_at]))
        declared |= names[injected_at - 1]
        # A later cell may compute a parameter that is declared. It can only hide one that is not.
        hidden = set().union(*names[injected_at + 1 :]) - declared
        values |= {name: value for name, value in literals(cells[injected_at]).items() if name in hidden}
        declared |= names[injected_at]
        values |= dict.fromkeys(displaced(literals(cells[injected_at])))
    own = set().union(*names) - declared if declared else set()
    given = [name for name in NAMES if name not in own and values.get(name) not in UNSET]
    return {name: values[name] for name in given}, bool(injected_at)


def is_parameter_file(file: Any) -> bool:
    """Whether a notebook's `file` is one. With any other ending, it is a parameter of the user's own."""
    return str(file).lower().endswith((".yaml", ".yml"))


def literals(source: str) -> dict[str, Any]:
    """What a cell assigns to plain names. A value that is no literal is None."""
    return {name: _literal(value, otherwise=None) for name, value in _assignments(source).items()}


def names_given(source: str) -> set[str]:
    """The names to which a cell gives a value, be it literal or computed.

    >>> sorted(names_given("inputs = []; team = None; budget = 0; month = last_month()"))
    ['budget', 'month']
    """
    return {name for name, value in _assignments(source).items() if _literal(value, otherwise=value) not in UNSET}


def _assignments(source: str) -> dict[str, ast.expr]:
    values: dict[str, ast.expr] = {}
    for statement in ast.parse(source).body:
        if isinstance(statement, ast.Assign | ast.AnnAssign) and statement.value:
            targets = statement.targets if isinstance(statement, ast.Assign) else [statement.target]
            values |= {target.id: statement.value for target in targets if isinstance(target, ast.Name)}
    return values


def _literal(value: ast.expr, otherwise: Any) -> Any:
    try:
        return ast.literal_eval(value)
    except ValueError:
        return otherwise


def _names_set(source: str) -> set[str]:
    try:
        symbols = symtable.symtable(source, "cell", "exec").get_symbols()
    except SyntaxError:
        return set()
    return {symbol.get_name() for symbol in symbols if symbol.is_assigned() or symbol.is_imported()}


def _refuse_unknown(injected: set[str], known: set[str]) -> None:
    """Stop at a misspelt parameter. Papermill only warns of it, and would then report on the default month."""
    for name in sorted(injected - known):
        raise InputError(f"Parameters: {name} is not a parameter. {suggest(name, known)}")
