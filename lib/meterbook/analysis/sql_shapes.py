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

# SQLGlot's warnings quote the query.
logging.getLogger("sqlglot").setLevel(logging.CRITICAL)

MAX_PARSED_CHARACTERS = 200_000
LITERALS = {kind for kind in TokenType if kind.name.endswith("STRING") or kind.name in ("NUMBER", "TRUE", "FALSE")}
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


def parsed(text: str, provider: str) -> exp.Expr | None:
    """The query's syntax tree, or None if it is too long or cannot be parsed."""
    try:
        return sqlglot.parse_one(text, read=provider.lower()) if len(text) <= MAX_PARSED_CHARACTERS else None
    except (SqlglotError, RecursionError):
        return None


def target_of(tree: exp.Expr | None) -> exp.Table | None:
    """The table that a statement writes."""
    if isinstance(tree, exp.Insert | exp.Create | exp.Merge | exp.Update | exp.Delete | exp.Copy) and tree.this:
        return tree.this.find(exp.Table)
    return None


def written_table(text: str, provider: str) -> str | None:
    target = target_of(parsed(text, provider))
    return next(iter(table_names([target])), None) if target else None


def table_names(tables: list[exp.Table]) -> list[str]:
    """The tables' names as written. A quoted path or address can stand where a table does, and is left out."""
    parts = [(table.catalog, table.db, table.name) for table in tables if isinstance(table.this, exp.Identifier)]
    names = {".".join(filter(None, own)).lower() for own in parts}
    return sorted(name for name in names if re.fullmatch(r"[\w$*.-]+", name))
