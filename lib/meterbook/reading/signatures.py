"""SQL over a query's `text` and `tag`: who signed it, and what it is without its literals."""

from meterbook.database import literal
from meterbook.sources.origins import LETTER, keyed, named_origin, unnamed_origin

STRING = "|".join([r"\$\$.*?\$\$", "'''.*?'''", '""".*?"""', r"'(?:[^'\\]|\\.)*'"])
COMMENT = r"(?:--|#)[^\n]*|/\*.*?\*/"
QUOTED = r'`[^`]*`|"(?:[^"\\]|\\.)*"'
LITERALS = rf"(?s){STRING}|({QUOTED})|{COMMENT}|\b\d+"
# Strings are matched too, so that nothing inside one is taken for a comment.
_COMMENTS = f"array_to_string(regexp_extract_all(text, {literal(f'(?s)({COMMENT})|{STRING}|{QUOTED}')}, 1), ' ')"
SIGNATURE = f"concat_ws(' ', tag, CASE WHEN contains(text, '--') OR contains(text, '/*') THEN {_COMMENTS} END)"
# SQLGlot is slow, so it sees one text of all that a pattern shows to be alike.
ALIKE = f"regexp_replace(text, {literal(LITERALS)}, '\\1', 'g')"
_NAME = f"[{LETTER}.:/-]+|[{LETTER}][{LETTER}./&+()'' -]*"
PLAIN_TAG = f"CASE WHEN length(tag) <= 64 AND regexp_full_match(tag, '{_NAME}') THEN 'Tag ' || tag END"
SIGNED = {
    "named": named_origin("signature"),
    "tool": unnamed_origin("signature"),
    "team": keyed("signature", "team"),
    "pipeline": f"coalesce({keyed('signature', 'pipeline')}, {keyed('signature', 'airflow-dag')})",
}
