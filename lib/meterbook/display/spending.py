"""The words that the questions about spend share."""

import re
from collections.abc import Sequence
from dataclasses import replace

from meterbook.analysis.attribution import Line
from meterbook.display import words
from meterbook.display.blocks import Block, Section, Text, absent
from meterbook.model.dimensions import Filter
from meterbook.model.scope import Scope

SHOWN_PATTERNS = 3


def no_bill(scope: Scope) -> Section:
    if scope.where:
        return absent(f"No cost {scope.period.during} matches the filter.")
    return absent(f"No costs for this {scope.period.noun}. Add a cloud bill, or a table with date, pipeline and cost.")


def last_period(scope: Scope) -> str:
    """What is compared with: "last month", or its name where it is not the one just before."""
    is_just_before = scope.against == scope.period.previous and scope.noun != "period"
    return f"last {scope.noun}" if is_just_before else scope.against.title


def dimension(by: str) -> str:
    """A dimension as a noun.

    >>> dimension("cost_center"), dimension("tag:env")
    ('cost center', 'env tag')
    """
    return f"{by.removeprefix('tag:')} tag" if by.startswith("tag:") else by.replace("_", " ").replace("sku", "SKU")


def heading(by: str) -> str:
    """A dimension as a column's heading."""
    noun = dimension(by)
    return noun[0].upper() + noun[1:]


def plural(by: str) -> str:
    """A dimension as a plural noun.

    >>> plural("category"), plural("day"), plural("sku")
    ('categories', 'days', 'SKUs')
    """
    return re.sub("(?<![aeiou])y$", "ie", dimension(by)) + "s"


def unassigned(by: str) -> str:
    """What stands for cost that has no value of the dimension."""
    return "(unowned)" if by == "team" else f"(no {dimension(by)})"


def name_of(line: Line, by: str) -> str:
    return line.name or unassigned(by)


def with_filter(section: Section, scope: Scope, is_follow_up: bool) -> Section:
    """The section, with the scope's filters named in its title, or in the opening sentence of a follow-up."""
    if not scope.where:
        return section
    clauses = filter_words(scope)

    def titled(title: str) -> str:
        period, colon, finding = title.partition(": ")
        return f"{period}, where {clauses}: {finding}" if colon else f"Where {clauses}: {title}"

    def marked(block: Block) -> Block:
        if isinstance(block, Text) and block.style == "title":
            return replace(block, text=titled(block.text))
        if isinstance(block, Text) and block.style == "lead" and is_follow_up:
            return replace(block, text=f"{block.text} This counts only costs where {clauses}.")
        return block

    title = {"title": titled(section.summary["title"])} if "title" in section.summary else {}
    return replace(section, blocks=list(map(marked, section.blocks)), summary={**section.summary, **title})


def filter_words(scope: Scope) -> str:
    """The scope's filters, to follow "where"."""
    return conditions(scope.where)


def conditions(filters: Sequence[Filter]) -> str:
    """What the filters ask for, to follow the word "where"."""
    return words.listed([clause for where in filters for pair in where.items() for clause in _clauses(*pair)])


def _clauses(by: str, patterns: Sequence[str | None]) -> list[str]:
    """What a dimension must be, and what it must not.

    >>> _clauses("region", ["eu-*", None, "!eu-west-1"])
    ['region is eu-* or blank', 'region is not eu-west-1']
    """
    barred = [pattern for pattern in patterns if pattern and pattern.startswith("!")]
    sides: dict[str, list[str | None]] = {
        "is": [p for p in patterns if p not in barred],
        "is not": [pattern[1:] for pattern in barred],
    }
    return [f"{dimension(by)} {verb} {_either(listed)}" for verb, listed in sides.items() if listed]


def _either(patterns: Sequence[str | None]) -> str:
    rest = [f"{len(patterns) - SHOWN_PATTERNS:,} others"] if len(patterns) > SHOWN_PATTERNS + 1 else []
    return " or ".join([*(pattern or "blank" for pattern in patterns[: SHOWN_PATTERNS if rest else None]), *rest])
