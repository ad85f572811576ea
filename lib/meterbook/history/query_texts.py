"""Queries as they are stored: with the same fingerprint and origin, and without literals or comments."""

from itertools import pairwise

import pandas as pd
from sqlglot.dialects.dialect import Dialect
from sqlglot.errors import SqlglotError
from sqlglot.tokens import Tokenizer, TokenType

from meterbook.analysis.sql_shapes import LITERALS, MAX_PARSED_CHARACTERS, is_sql
from meterbook.database import Database, typed_columns
from meterbook.dataset.queries.kinds import ALIKE, PLAIN_TAG, SIGNATURE, SIGNED
from meterbook.reading.reductions import QUERY_KIND, table_names
from meterbook.reading.scan import Export


def without_literals(text: str, tokenizer: Tokenizer, provider: str) -> str | None:
    """None where the text is not SQL, since nothing then tells which parts are literals."""
    try:
        tokens = tokenizer.tokenize(text[:MAX_PARSED_CHARACTERS])
    except SqlglotError:
        return None
    if not is_sql(tokens, text, provider):
        return None
    words = [
        ("0" if token.token_type == TokenType.NUMBER else "''")
        if token.token_type in LITERALS
        else text[token.start : token.end + 1] * (token.token_type != TokenType.HINT)
        for token in tokens
    ]
    gaps = [" " * (b.start > a.end + 1 or a.token_type in LITERALS) for a, b in pairwise(tokens)]
    return "".join(word + gap for word, gap in zip(words, [*gaps, ""], strict=False)) or None


def stored_queries(db: Database, export: Export, name: str) -> str:
    """Builds tables whose names begin with `name`. `signature` keeps what tags and comments said of the sender."""
    # What is slow is done once for each kind of query, and not for each execution.
    kinds = f"SELECT DISTINCT ON (kind) * FROM (SELECT hash({QUERY_KIND}) AS kind, {QUERY_KIND} FROM {export.sql})"
    db.run(f"""CREATE TABLE {name} AS SELECT kind, provider, text, tag, {table_names(export.source)},
        hash(provider, {ALIKE}) AS likeness, {SIGNATURE} AS signed FROM ({kinds})""")
    examples = db.streamed(f"SELECT likeness, provider, min(text) FROM {name} WHERE text <> '' GROUP BY ALL")
    tokenizers: dict[str, Tokenizer] = {}
    found = []
    for likeness, provider, text in examples:
        if provider not in tokenizers:
            tokenizers[provider] = Dialect.get_or_raise(provider.lower()).tokenizer()
        found.append((likeness, without_literals(text, tokenizers[provider], provider)))
    shapes = pd.DataFrame(found, columns=["likeness", "text"]).astype({"likeness": "uint64"})
    db.connection.register(f"{name}_shapes", shapes)
    facts = {**SIGNED, "plain": PLAIN_TAG}
    members = ", ".join(f"""'"signed_{fact}":' || to_json({sql})::VARCHAR""" for fact, sql in facts.items())
    db.run(f"""CREATE TABLE {name}_signatures AS SELECT signature AS signed, tag AS signed_tag,
            '{{' || nullif(concat_ws(',', {members}), '') || '}}' AS summary
        FROM (SELECT DISTINCT signed AS signature, tag FROM {name})""")
    db.run(f"""CREATE OR REPLACE TABLE {name} AS
        SELECT kind, tables, written, shapes.text::VARCHAR AS text, summary AS signature
        FROM {name} k LEFT JOIN {name}_shapes shapes USING (likeness)
        JOIN {name}_signatures s ON k.signed = s.signed AND tag IS NOT DISTINCT FROM signed_tag""")
    executions = f"SELECT * EXCLUDE (text, tables, written), hash({QUERY_KIND}) AS kind FROM {export.sql}"
    return f"(SELECT {typed_columns('queries')}, signature FROM ({executions}) JOIN {name} USING (kind))"
