"""What in a query's text can make it scan more than it needs."""

import re

from sqlglot import exp

from meterbook.analysis.sql_shapes import parsed, table_names, target_of
from meterbook.questions.queries.savings import Shape

DATE_NAME = re.compile(r"(?i)date|day|time|partition|(^|_)(at|on|ts|dt|ds)$")
COMPARISONS = (exp.EQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.In)


def shape_of(text: str, provider: str) -> Shape:
    """The tables that a query reads, and how it filters and selects from them."""
    if (tree := parsed(text, provider)) is None:
        return Shape()
    own_names, target = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}, target_of(tree)
    tables = table_names([table for table in tree.find_all(exp.Table) if table is not target])
    wrapped, computed = set(), set()
    for comparison in (c for where in tree.find_all(exp.Where) for c in where.find_all(*COMPARISONS)):
        sides = list(comparison.iter_expressions())
        for side in sides:
            columns = [] if side.find(exp.Select) else [c for c in side.find_all(exp.Column) if _is_date(c)]
            if columns and not isinstance(side.unnest(), exp.Column):
                wrapped.add(columns[0].name.lower())
            elif columns and any(other is not side and other.find(exp.Select, exp.Column) for other in sides):
                computed.add(columns[0].name.lower())
    selects_all = any(
        table.name.lower() not in own_names and table.parent_select is select
        for select in tree.find_all(exp.Select)
        if select.is_star and not isinstance(select.parent, exp.CTE | exp.Subquery | exp.Exists)
        for table in select.find_all(exp.Table)
    )
    read = tuple(name for name in tables if name not in own_names)
    return Shape(read, wrapped=tuple(sorted(wrapped)), computed=tuple(sorted(computed)), selects_all=selects_all)


def _is_date(column: exp.Column) -> bool:
    is_plain = isinstance(column.this, exp.Identifier) and re.fullmatch(r"\w+", column.name)
    return bool(is_plain and DATE_NAME.search(column.name))
