"""The words that the questions about spend share."""

from meterbook.analysis.attribution import Line
from meterbook.display.blocks import Section, absent
from meterbook.model.scope import Scope


def no_bill(scope: Scope) -> Section:
    return absent(f"No costs for this {scope.period.noun}. Add a cloud bill, or a table with date, pipeline and cost.")


def last_period(scope: Scope) -> str:
    """What is compared with: "last month", or its name where it is not the one just before."""
    return f"last {scope.period.noun}" if scope.against == scope.period.previous else scope.against.title


def dimension(by: str) -> str:
    """A dimension as a noun.

    >>> dimension("cost_center"), dimension("tag:env")
    ('cost center', 'env tag')
    """
    return f"{by.removeprefix('tag:')} tag" if by.startswith("tag:") else by.replace("_", " ")


def name_of(line: Line, by: str) -> str:
    unassigned = "(unowned)" if by == "team" else f"(no {dimension(by)})"
    return line.name or " ".join(filter(None, [line.service, unassigned]))
