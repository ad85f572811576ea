"""Each distinct query with its fingerprint, origin, account and owner. Executions refer to these by `kind`."""

from collections.abc import Sequence
from itertools import compress

import pandas as pd

from meterbook.database import Database, Table, like, literal
from meterbook.dataset.names import Names
from meterbook.model.parameters import Parameters
from meterbook.reading.scan import Export
from meterbook.reading.signatures import ALIKE, PLAIN_TAG, SIGNATURE, SIGNED
from meterbook.sources.origins import IN_QUOTES, ORIGIN_KEYS, named_origin, unescaped

PEOPLE = "(individuals)"
_TOOL = "svc|srv|service|bot|system|etl|elt|dbt|airflow|looker|tableau|metabase|powerbi|fivetran|airbyte|loader"
_ROLE = "user|account|sa|app|cloud|prod|production|dev|staging|test|ci|data|bi|runner|reader|writer|admin"
# A person can be called Looker or Loader, and `dbt_anna` is Anna. So a tool's name counts only among such words.
SERVICE = (
    r"[@.]gserviceaccount\.com$|^[0-9a-f]{8}-[0-9a-f-]{27}$|^(svc|srv)[_-]|^[^@]*[_-](svc|srv)(@|$)"
    rf"|^(({_ROLE})[_.-])*({_TOOL})([_.-]({_TOOL}|{_ROLE}))*[_.-]?\d*(@|$)"
)
WRITES = "regexp_matches(statement, 'INSERT|MERGE|UPDATE|DELETE|CREATE|TRUNCATE|LOAD|COPY|REPLACE')"


def origin_among(db: Database, table: str, column: str) -> str:
    """SQL for the origin that a column names, fitted to the texts that this table holds."""
    held = ", ".join(f"bool_or(contains({column}, {literal(key)}))" for key in ORIGIN_KEYS)
    [found] = db.rows(f"SELECT {held} FROM (SELECT DISTINCT {column} FROM {table})")
    return named_origin(column, list(compress(ORIGIN_KEYS, found)))


def _stored(fact: str) -> str:
    """The history drops comments, and states what they said instead."""
    return unescaped(f"""regexp_extract(signature, '"signed_{fact}":"({IN_QUOTES})', 1)""")


def plain_names(tables: str) -> str:
    """SQL for a list of tables, in lower case and without quotes."""
    names = f"string_split(lower(translate({tables}, ' `\"[]\\''', '')), ',')"
    return f"nullif(list_sort(list_distinct(list_filter({names}, lambda name: name <> ''))), [])"


def shown_account(parameters: Parameters, name_people: bool = True) -> str:
    """SQL for `account` as a report may show it. People are named only where the parameters allow it too."""
    patterns = [like("lower(account)", pattern) for pattern in parameters.queries.service_accounts]
    is_named = " OR ".join([f"regexp_matches(lower(account), {literal(SERVICE)})", *patterns])
    return f"""CASE WHEN coalesce(account, '') = '' THEN '(unknown)'
        WHEN {is_named} OR {name_people and parameters.queries.name_people} THEN account ELSE '{PEOPLE}' END"""


def load_texts(db: Database, exports: Sequence[Export]) -> Table:
    """Each kind of query with its text, tag and account, once for each export that has it."""
    return db.view("query_texts", " UNION ALL ".join(f"({export.lines})" for export in exports))


def load_kinds(db: Database, texts: Table, executions: Table, parameters: Parameters) -> Table:
    """A row, without its text, for each kind of query among the executions.

    `team` is from `queries.owners` where `is_assigned`, and else as labelled. A fingerprint `is_borrowed` if
    it is the vendor's hash of another query.
    """
    rows = f"""
        SELECT DISTINCT ON (kind) * EXCLUDE (text, tag), {SIGNATURE} AS signature,
            CASE WHEN text <> '' THEN hash(provider, {ALIKE}) END AS likeness,
            {shown_account(parameters)} AS shown_account,
            -- A person's own tag may be their name.
            CASE WHEN shown_account <> '{PEOPLE}'
                THEN coalesce({_stored("plain")}, {PLAIN_TAG}) END AS plain_tag
        -- With a bare IN, DuckDB hands all the texts to one thread.
        FROM {texts} WHERE coalesce(kind IN (SELECT DISTINCT kind FROM {executions}), false)"""
    signed = db.table("signed", rows)
    facts = SIGNED | {"named": origin_among(db, signed, "signature")}
    owners = " ".join(
        f"WHEN {like('lower(origin)', pattern)} OR {like('lower(account)', pattern)} THEN {literal(team)}"
        for pattern, team in parameters.queries.owners.items()
    )
    assigned = f"CASE {owners} END" if owners else "NULL"
    rows = f"""
        WITH signatures AS (
            SELECT signature, {", ".join(f"coalesce({_stored(fact)}, {sql}) AS {fact}" for fact, sql in facts.items())}
            FROM (SELECT DISTINCT signature FROM {signed})
        ), lists AS (
            SELECT list, {plain_names("list")} AS names
            FROM (SELECT tables AS list FROM {signed} UNION SELECT written FROM {signed})
        ), described AS (
            SELECT signed.*, signatures.* EXCLUDE (signature), fingerprint, is_borrowed,
                read.names AS read, wrote.names AS wrote,
                coalesce(named, plain_tag, tool) AS origin, coalesce(named, plain_tag) IS NOT NULL AS is_tagged
            FROM {signed} signed JOIN signatures USING (signature)
                LEFT JOIN {_fingerprints(db, signed, texts)} USING (likeness)
                LEFT JOIN lists read ON read.list = tables LEFT JOIN lists wrote ON wrote.list = written)
        SELECT kind, provider, statement, origin, is_tagged, pipeline, shown_account AS account,
            coalesce({assigned}, team) AS team, {assigned} IS NOT NULL AS is_assigned,
            coalesce(is_borrowed AND coalesce(vendor_hash, '') = '', false) AS is_borrowed,
            read AS tables, wrote AS written, coalesce({WRITES}, false) AS is_write,
            -- Without text or hash, the best that is known is who ran what kind of statement, and on what.
            coalesce(nullif(vendor_hash, ''), fingerprint, 'untold-' || left(md5(
                concat_ws('|', provider, statement, origin, shown_account, tables)), 9)) AS fingerprint
        FROM described"""
    kinds = db.table("kinds", rows)
    db.run(f"DROP TABLE {signed}")
    return kinds


def learn_labelled_teams(db: Database, exports: Sequence[Export], names: Names) -> None:
    """Makes known every team that labels a query, in whatever month."""
    labels = f"""SELECT coalesce({_stored("team")}, {SIGNED["team"]}) AS team
        FROM (SELECT DISTINCT {SIGNATURE} AS signature FROM {load_texts(db, exports)})"""
    names.unify(db.table("labelled_teams", labels), "team")


def _fingerprints(db: Database, signed: Table, texts: Table) -> Table:
    """The fingerprint of each likeness. A cache hit has no vendor hash, and takes that of a query like it."""
    from meterbook.analysis.sql_shapes import fingerprint  # SQLGlot loads only where there are queries.

    rows = f"""SELECT likeness, min(nullif(vendor_hash, '')) AS fingerprint, min(kind) AS example,
        bool_or(vendor_hash <> '') AS is_borrowed FROM {signed} WHERE likeness IS NOT NULL GROUP BY likeness"""
    known = db.table("fingerprints", rows)
    examples = db.streamed(f"""SELECT DISTINCT ON (kind) likeness, text, provider
        FROM {known} JOIN {texts} ON kind = example WHERE fingerprint IS NULL""")
    found = [(likeness, fingerprint(text, provider) or f"{likeness:016x}") for likeness, text, provider in examples]
    tokenised = pd.DataFrame(found, columns=["likeness", "fingerprint"]).astype({"likeness": "uint64"})
    db.connection.register("tokenised", tokenised)
    db.run(f"UPDATE {known} f SET fingerprint = t.fingerprint FROM tokenised t WHERE f.likeness = t.likeness")
    return known
