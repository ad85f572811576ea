"""What can be told from a query's text, without ever keeping a literal."""

import hashlib
import logging
import re
from functools import cache

import sqlglot
from sqlglot import exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import SqlglotError
from sqlglot.tokens import Tokenizer, TokenType

from meterbook.analysis.savings import Shape

# SQLGlot's warnings quote the query.
logging.getLogger("sqlglot").setLevel(logging.CRITICAL)

MAX_PARSED_CHARACTERS = 200_000
LITERALS = {kind for kind in TokenType if kind.name.endswith("STRING") or kind.name in ("NUMBER", "TRUE", "FALSE")}
DATE_NAME = re.compile(r"(?i)date|day|time|partition|(^|_)(at|on|ts|dt|ds)$")
COMPARISONS = (exp.EQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.In)


@cache
def _tokenizer(provider: str) -> Tokenizer:
    return Dialect.get_or_raise(provider.lower()).tokenizer()


def fingerprint(text: str, provider: str) -> str | None:
    """The same for queries that differ only in literals, comments, case or spacing. None if it is not SQL.

    >>> fingerprint("SELECT a FROM t WHERE b IN (1, -2) -- x", "BigQuery") == fingerprint(
    ...     "select a from T where b in ('z');", "BigQuery")
    True
    """
    try:
        tokens = _tokenizer(provider).tokenize(text[:MAX_PARSED_CHARACTERS])
    except SqlglotError:
        return None
    shape = " ".join("?" if token.token_type in LITERALS else token.text.lower() for token in tokens).rstrip("; ")
    shape = re.sub(r"\?( , \?)+", "?", shape.replace("- ?", "?"))
    return hashlib.sha256(re.sub(r"(\( \? \))( , \1)+", r"\1", shape).encode()).hexdigest()[:16]


def shape_of(text: str, provider: str) -> Shape:
    try:
        tree = sqlglot.parse_one(text, read=provider.lower()) if len(text) <= MAX_PARSED_CHARACTERS else None
    except (SqlglotError, RecursionError):
        tree = None
    if tree is None:
        return Shape()
    own_names = {cte.alias.lower() for cte in tree.find_all(exp.CTE)}
    is_write = isinstance(tree, exp.Insert | exp.Create | exp.Merge | exp.Update | exp.Delete | exp.Copy)
    target = tree.this.find(exp.Table) if is_write and tree.this else None
    tables = [table for table in tree.find_all(exp.Table) if table is not target]
    wrapped, computed = set(), set()
    for comparison in (c for where in tree.find_all(exp.Where) for c in where.find_all(*COMPARISONS)):
        sides = list(comparison.iter_expressions())
        for side in sides:
            columns = [] if side.find(exp.Select) else [c for c in side.find_all(exp.Column) if _is_date(c)]
            if columns and not isinstance(side.unnest(), exp.Column):
                wrapped.add(columns[0].name.lower())
            elif columns and any(other is not side and other.find(exp.Select, exp.Column) for other in sides):
                computed.add(columns[0].name.lower())
    stars = (
        s
        for s in tree.find_all(exp.Select)
        if s.is_star and not isinstance(s.parent, exp.CTE | exp.Subquery | exp.Exists)
    )
    reads_table = any(
        table.name.lower() not in own_names
        for s in stars
        for table in s.find_all(exp.Table)
        if table.parent_select is s
    )
    names = [name for name in _names(tables) if name not in own_names]
    return Shape(
        tuple(names),
        tuple(_names([target] if target else [])),
        tuple(sorted(wrapped)),
        tuple(sorted(computed)),
        reads_table,
    )


def _is_date(column: exp.Column) -> bool:
    return isinstance(column.this, exp.Identifier) and bool(
        re.fullmatch(r"\w+", column.name) and DATE_NAME.search(column.name)
    )


def _names(tables: list[exp.Table]) -> list[str]:
    """A quoted path or address can stand where a table does, and is left out."""
    names = {".".join(filter(None, [t.db, t.name])).lower() for t in tables if isinstance(t.this, exp.Identifier)}
    return sorted(name for name in names if re.fullmatch(r"[\w$*.-]+", name))
