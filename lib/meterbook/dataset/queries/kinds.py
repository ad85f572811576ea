"""Each distinct query with its fingerprint, origin, account and owner. Executions refer to these by `kind`."""

from collections.abc import Sequence
from itertools import compress

import pandas as pd

from meterbook.analysis.sql_shapes import fingerprint
from meterbook.database import Database, like, literal
from meterbook.dataset.names import Names
from meterbook.model.parameters import Parameters
from meterbook.reading.scan import Export
from meterbook.sources.origins import ORIGIN_KEYS, keyed, named_origin, unnamed_origin

PEOPLE = "(individuals)"
STRING = "|".join([r"\$\$.*?\$\$", "'''.*?'''", '""".*?"""', r"'(?:[^'\\]|\\.)*'"])
COMMENT = r"(?:--|#)[^\n]*|/\*.*?\*/"
QUOTED = r'`[^`]*`|"(?:[^"\\]|\\.)*"'
LITERALS = rf"(?s){STRING}|({QUOTED})|{COMMENT}|\b\d+"
_TOOL = "svc|srv|service|bot|system|etl|elt|dbt|airflow|looker|tableau|metabase|powerbi|fivetran|airbyte|loader"
_ROLE = "user|account|sa|app|cloud|prod|production|dev|staging|test|ci|data|bi|runner|reader|writer|admin"
# A person can be called Looker or Loader, and `dbt_anna` is Anna. So a tool's name counts only among such words.
SERVICE = (
    r"[@.]gserviceaccount\.com$|^[0-9a-f]{8}-[0-9a-f-]{27}$|^(svc|srv)[_-]|^[^@]*[_-](svc|srv)(@|$)"
    rf"|^(({_ROLE})[_.-])*({_TOOL})([_.-]({_TOOL}|{_ROLE}))*[_.-]?\d*(@|$)"
)
# Strings are matched too, so that nothing inside one is taken for a comment.
_COMMENTS = f"array_to_string(regexp_extract_all(text, {literal(f'(?s)({COMMENT})|{STRING}|{QUOTED}')}, 1), ' ')"
SIGNATURE = f"concat_ws(' ', tag, CASE WHEN contains(text, '--') OR contains(text, '/*') THEN {_COMMENTS} END)"
# SQLGlot is slow, so it sees one text of all that a pattern shows to be alike.
ALIKE = f"regexp_replace(text, {literal(LITERALS)}, '\\1', 'g')"
PLAIN_TAG = "CASE WHEN regexp_full_match(tag, '[\\w.:/-]{1,64}') THEN 'Tag ' || tag END"
SIGNED = {
    "named": named_origin("signature"),
    "tool": unnamed_origin("signature"),
    "team": keyed("signature", "team"),
    "pipeline": f"coalesce({keyed('signature', 'pipeline')}, {keyed('signature', 'airflow-dag')})",
}


def origin_among(db: Database, table: str, column: str) -> str:
    """SQL for the origin that a column names, fitted to the texts that this table holds."""
    held = ", ".join(f"bool_or(contains({column}, {literal(key)}))" for key in ORIGIN_KEYS)
    [found] = db.rows(f"SELECT {held} FROM (SELECT DISTINCT {column} FROM {table})")
    return named_origin(column, list(compress(ORIGIN_KEYS, found)))


def _stored(fact: str) -> str:
    """The history drops comments, and states what they said instead."""
    return f"""nullif(regexp_extract(signature, '"signed_{fact}":"([^"]*)', 1), '')"""


def short_names(tables: str) -> str:
    """SQL for a list of tables as schema.table, whatever project or database they are in."""
    names = f"string_split(lower(translate({tables}, ' `\"[]''', '')), ',')"
    short = f"list_transform({names}, lambda name: regexp_extract(name, '([^.]+\\.)?[^.]+$'))"
    return f"nullif(list_sort(list_distinct(list_filter({short}, lambda name: name <> ''))), [])"


def shown_account(parameters: Parameters, name_people: bool = True) -> str:
    """SQL for `account` as a report may show it. People are named only where the parameters allow it too."""
    patterns = [like("lower(account)", pattern) for pattern in parameters.queries.service_accounts]
    is_named = " OR ".join([f"regexp_matches(lower(account), {literal(SERVICE)})", *patterns])
    return f"""CASE WHEN coalesce(account, '') = '' THEN '(unknown)'
        WHEN {is_named} OR {name_people and parameters.queries.name_people} THEN account ELSE '{PEOPLE}' END"""


def load_kinds(db: Database, exports: Sequence[Export], parameters: Parameters) -> None:
    """Builds `kinds` for the executions in `executions`. Only `kind_texts` holds query text.

    `team` is from `queries.owners` where `is_assigned`, and else as labelled. A fingerprint `is_borrowed` if
    it is the vendor's hash of another query.
    """
    texts = " UNION ALL ".join(f"({export.lines})" for export in exports)
    db.run(f"CREATE VIEW kind_texts AS {texts}")
    settings = parameters.queries
    db.run(f"""CREATE TABLE signed AS
        SELECT DISTINCT ON (kind) * EXCLUDE (text, tag), {SIGNATURE} AS signature,
            CASE WHEN text <> '' THEN hash(provider, {ALIKE}) END AS likeness,
            {shown_account(parameters)} AS shown_account,
            -- A person's own tag may be their name.
            CASE WHEN shown_account <> '{PEOPLE}'
                THEN coalesce({_stored("plain")}, {PLAIN_TAG}) END AS plain_tag
        -- With a bare IN, DuckDB hands all the texts to one thread.
        FROM kind_texts WHERE coalesce(kind IN (SELECT DISTINCT kind FROM executions), false)""")
    _fingerprints(db)
    signed = SIGNED | {"named": origin_among(db, "signed", "signature")}
    owners = " ".join(
        f"WHEN {like('lower(origin)', pattern)} OR {like('lower(account)', pattern)} THEN {literal(team)}"
        for pattern, team in settings.owners.items()
    )
    assigned = f"CASE {owners} END" if owners else "NULL"
    db.run(f"""CREATE TABLE kinds AS
        WITH signatures AS (
            SELECT signature, {", ".join(f"coalesce({_stored(fact)}, {sql}) AS {fact}" for fact, sql in signed.items())}
            FROM (SELECT DISTINCT signature FROM signed)
        ), lists AS (
            SELECT list, {short_names("list")} AS names
            FROM (SELECT tables AS list FROM signed UNION SELECT written FROM signed)
        ), described AS (
            SELECT signed.*, signatures.* EXCLUDE (signature), fingerprint, is_borrowed,
                read.names AS read, wrote.names AS wrote,
                coalesce(named, plain_tag, tool) AS origin, coalesce(named, plain_tag) IS NOT NULL AS is_tagged
            FROM signed JOIN signatures USING (signature) LEFT JOIN fingerprints USING (likeness)
                LEFT JOIN lists read ON read.list = tables LEFT JOIN lists wrote ON wrote.list = written)
        SELECT kind, provider, statement, origin, is_tagged, pipeline, shown_account AS account,
            coalesce({assigned}, team) AS team, {assigned} IS NOT NULL AS is_assigned,
            coalesce(is_borrowed AND coalesce(vendor_hash, '') = '', false) AS is_borrowed,
            read AS tables, wrote AS written,
            -- Without text or hash, the best that is known is who ran what kind of statement, and on what.
            coalesce(nullif(vendor_hash, ''), fingerprint, 'untold-' || left(md5(
                concat_ws('|', provider, statement, origin, shown_account, tables)), 9)) AS fingerprint
        FROM described;
        DROP TABLE signed""")


def learn_labelled_teams(db: Database, exports: Sequence[Export], names: Names) -> None:
    """Makes known every team that labels a query, in whatever month."""
    texts = " UNION ALL ".join(f"({export.lines})" for export in exports)
    db.run(f"""CREATE TABLE labelled_teams AS SELECT coalesce({_stored("team")}, {SIGNED["team"]}) AS team
        FROM (SELECT DISTINCT {SIGNATURE} AS signature FROM ({texts}))""")
    names.unify("labelled_teams", "team")


def _fingerprints(db: Database) -> None:
    """A cache hit has no vendor hash, and takes that of a query like it."""
    db.run("""CREATE TABLE fingerprints AS
        SELECT likeness, min(nullif(vendor_hash, '')) AS fingerprint, min(kind) AS example,
            bool_or(vendor_hash <> '') AS is_borrowed
        FROM signed WHERE likeness IS NOT NULL GROUP BY likeness""")
    examples = db.streamed("""SELECT DISTINCT ON (kind) likeness, text, provider
        FROM fingerprints JOIN kind_texts ON kind = example WHERE fingerprint IS NULL""")
    found = [(likeness, fingerprint(text, provider) or f"{likeness:016x}") for likeness, text, provider in examples]
    db.connection.register(
        "tokenised", pd.DataFrame(found, columns=["likeness", "fingerprint"]).astype({"likeness": "uint64"})
    )
    db.run("""UPDATE fingerprints f SET fingerprint = t.fingerprint FROM tokenised t WHERE f.likeness = t.likeness;
        ALTER TABLE fingerprints DROP example""")
