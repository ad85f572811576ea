"""What can be told from a query's text, without ever keeping a literal."""

import hashlib
import logging
import re
from collections.abc import Sequence
from functools import cache

import sqlglot
from sqlglot import exp
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import SqlglotError
from sqlglot.tokens import Token, Tokenizer, TokenType

from meterbook.questions.queries.savings import Shape

# SQLGlot's warnings quote the query.
logging.getLogger("sqlglot").setLevel(logging.CRITICAL)

MAX_PARSED_CHARACTERS = 200_000
LITERALS = {kind for kind in TokenType if kind.name.endswith("STRING") or kind.name in ("NUMBER", "TRUE", "FALSE")}
DATE_NAME = re.compile(r"(?i)date|day|time|partition|(^|_)(at|on|ts|dt|ds)$")
COMPARISONS = (exp.EQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Between, exp.In)
STATEMENT = re.compile(
    r"(?i)\(|select|with|from|insert|merge|update|delete|create|replace|alter|drop|truncate|copy|load|export|call"
    r"|declare|begin|set|execute|explain|optimize|refresh"
)
SYMBOLS = {TokenType.L_PAREN, TokenType.EQ, TokenType.STAR, TokenType.GT, TokenType.GTE, TokenType.LT, TokenType.LTE}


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


def is_sql(tokens: Sequence[Token], text: str, provider: str) -> bool:
    """Whether a text is a statement. Prose has no quotes around what is private, and may begin as SQL does.

    >>> [is_sql(_tokenizer("BigQuery").tokenize(text), text, "BigQuery")
    ...  for text in ("select a from t", "Select the salary of Ann Lee", "Ann Lee")]
    [True, False, False]
    """
    if not tokens or not STATEMENT.fullmatch(tokens[0].text):
        return False
    # Parsing is slow. SQL has symbols, and seldom three bare words in a row.
    kinds = [token.token_type for token in tokens]
    bare_words = "".join("w" if kind == TokenType.VAR else " " for kind in kinds)
    if "www" not in bare_words and TokenType.FROM in kinds and not SYMBOLS.isdisjoint(kinds):
        return True
    try:
        trees = Dialect.get_or_raise(provider.lower()).parser().parse(list(tokens), text)
    except (SqlglotError, RecursionError):
        return False
    # SQLGlot takes whatever it cannot parse for a command, and a verb with a word or two for an alias.
    unparsed = exp.Command | exp.Alias | exp.Column | exp.Paren
    return not any(
        isinstance(tree, unparsed) or (isinstance(tree, exp.Update) and not tree.expressions) for tree in trees
    )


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
