"""Queries as they are stored: with the same fingerprint and origin, and without literals or comments."""

from functools import cache
from itertools import zip_longest

import pandas as pd
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import SqlglotError
from sqlglot.tokens import Tokenizer, TokenType

from meterbook.analysis.sql_shapes import LITERALS, MAX_PARSED_CHARACTERS, is_sql
from meterbook.database import Database, Table, typed_columns
from meterbook.reading.reductions import QUERY_KIND, table_names
from meterbook.reading.scan import Export
from meterbook.reading.signatures import ALIKE, PLAIN_TAG, SIGNATURE, SIGNED


def without_literals(text: str, tokenizer: Tokenizer, provider: str) -> str | None:
    """The text with blank literals, or None where it is not SQL, since nothing then tells which parts those are."""
    try:
        tokens = tokenizer.tokenize(text[:MAX_PARSED_CHARACTERS])
    except SqlglotError:
        return None
    if not is_sql(tokens, text, provider):
        return None
    words = []
    for token, following in zip_longest(tokens, tokens[1:]):
        is_literal = token.token_type in LITERALS
        if is_literal:
            words.append("0" if token.token_type == TokenType.NUMBER else "''")
        elif token.token_type != TokenType.HINT:
            words.append(text[token.start : token.end + 1])
        if following and (is_literal or following.start > token.end + 1):
            words.append(" ")
    return "".join(words) or None


def stored_queries(db: Database, export: Export) -> str:
    """SQL for the export's rows as they are stored. `signature` keeps what tags and comments said of the sender."""
    # What is slow is done once for each kind of query, and not for each execution.
    distinct = f"SELECT DISTINCT ON (kind) * FROM (SELECT hash({QUERY_KIND}) AS kind, {QUERY_KIND} FROM {export.sql})"
    described = f"""SELECT kind, provider, text, tag, {table_names(export.source)},
        hash(provider, {ALIKE}) AS likeness, {SIGNATURE} AS signed FROM ({distinct})"""
    with db.temporary("kinds", described) as kinds:
        stored = db.table(
            "stored_kinds",
            f"""SELECT kind, tables, written, shapes.text::VARCHAR AS text, summary AS signature
            FROM {kinds} k LEFT JOIN {_shapes(db, kinds)} shapes USING (likeness)
            JOIN {_signatures(db, kinds)} s ON k.signed = s.signed AND tag IS NOT DISTINCT FROM signed_tag""",
        )
    executions = f"SELECT * EXCLUDE (text, tables, written), hash({QUERY_KIND}) AS kind FROM {export.sql}"
    return f"(SELECT {typed_columns('queries')}, signature FROM ({executions}) JOIN {stored} USING (kind))"


def _shapes(db: Database, kinds: Table) -> Table:
    """A text without literals for each `likeness`."""
    tokenizer = cache(lambda provider: Dialect.get_or_raise(provider.lower()).tokenizer())
    examples = db.streamed(f"SELECT likeness, provider, min(text) FROM {kinds} WHERE text <> '' GROUP BY ALL")
    found = [(likeness, without_literals(text, tokenizer(provider), provider)) for likeness, provider, text in examples]
    shapes = Table(f"{kinds}_shapes")
    db.connection.register(shapes, pd.DataFrame(found, columns=["likeness", "text"]).astype({"likeness": "uint64"}))
    return shapes


def _signatures(db: Database, kinds: Table) -> Table:
    """What each signature and tag say of the sender, as JSON."""
    facts = {**SIGNED, "plain": PLAIN_TAG}
    members = ", ".join(f"""'"signed_{fact}":' || to_json({sql})::VARCHAR""" for fact, sql in facts.items())
    summaries = f"""SELECT signature AS signed, tag AS signed_tag,
            '{{' || nullif(concat_ws(',', {members}), '') || '}}' AS summary
        FROM (SELECT DISTINCT signed AS signature, tag FROM {kinds})"""
    return db.table("signatures", summaries)
