"""DuckDB's SQL as Spark's. SQLGlot does the work, but for the few functions here."""

import re
from functools import cache

import sqlglot
from sqlglot import exp

# At 38 digits, Spark drops a decimal place from every addition.
DECIMAL = "DECIMAL(30, 12)"
FUNCTIONS = {
    "error": "raise_error(:a)",
    "suffix": "endswith(:a, :b)",
    "strlen": "octet_length(:a)",
    "list_sum": f"aggregate(:a, CAST(0 AS {DECIMAL}), (total, part) -> CAST(total + part AS {DECIMAL}))",
    "try_strptime": "CAST(try_to_timestamp(:a, :b) AS TIMESTAMP_NTZ)",
}
# Between slashes, a month or day may have one digit.
TIME_PATTERNS = {"%m/": "M/", "%d/": "d/", "%m": "MM", "%d": "dd", "%Y": "yyyy"}


@cache
def for_spark(sql: str) -> str:
    query = sqlglot.parse_one(sql, "duckdb")
    for node in reversed(list(query.walk())):  # Innermost first.
        if (replacement := _translated(node)) is not None:
            node.replace(replacement)
    return query.sql("spark", unsupported_level=sqlglot.ErrorLevel.RAISE)


def _translated(node: exp.Expr) -> exp.Expr | None:
    if isinstance(node, exp.Anonymous) and (template := FUNCTIONS.get(node.name.lower())):
        arguments = dict(zip("ab", node.expressions, strict=False))
        if node.name.lower() == "try_strptime":
            arguments["b"] = exp.Literal.string(re.sub("%[md]/|%.", lambda m: TIME_PATTERNS[m[0]], arguments["b"].name))
        return exp.replace_placeholders(sqlglot.parse_one(template, "spark"), **arguments)
    if isinstance(node, exp.DataType) and node.is_type("decimal"):
        return exp.DataType.build(DECIMAL)
    if isinstance(node, exp.RegexpFullMatch):
        return exp.RegexpLike(this=node.this, expression=exp.Literal.string(f"^(?:{node.expression.name})$"))
    if isinstance(node, exp.RegexpReplace):
        node.set("replacement", exp.Literal.string(re.sub(r"\\(\d)", r"$\1", node.args["replacement"].name)))
    if isinstance(node, exp.TryCast) and node.to.is_type("json"):  # Spark's JSON is text.
        return node.this
    return None
