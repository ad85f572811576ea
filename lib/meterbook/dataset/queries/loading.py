"""A warehouse's executions, priced, owned and narrowed to the report's team."""

from dataclasses import dataclass
from datetime import date

from meterbook.database import Table, literal
from meterbook.dataset.dataset import Dataset, once
from meterbook.dataset.queries.costs import MODEL, price_queries
from meterbook.dataset.queries.kinds import load_kinds, load_texts, plain_names
from meterbook.dataset.queries.owners import own_queries
from meterbook.dataset.queries.places import Places, load_places
from meterbook.reading.records import each_once

# Parsing is slow, so only the most frequent writes are parsed for their target.
PARSED_WRITES = 500


@dataclass(frozen=True)
class QueryHistory:
    """The team's queries in the period, and in the two before it.

    An execution has its model, day and cost. It refers to `kinds` and `texts` by `kind`, to `signers` by `signer_id`,
    and to its fingerprint by `group_id`. `arrivals` are the same rows without cost or signer, and are quicker to read.
    `accesses` has the tables that each group read, and `handovers` the pipelines that changed teams.

    `changes` has the second at which each table changed, whoever changed it. `days` are those that the company's
    history covers. `bills` and `scales` are as in `PricedQueries`; a team sees no bill.
    """

    executions: Table
    arrivals: Table
    kinds: Table
    texts: Table
    signers: Table
    accesses: Table
    handovers: Table
    changes: Table
    places: Places
    days: list[date]
    bills: dict[str, Table]
    scales: dict[str, float]


@once
def query_history(data: Dataset) -> QueryHistory | None:
    """The history, or None if it has no query that the report counts."""
    db, scope = data.db, data.scope
    if not (exports := data.inputs.of("queries")):
        return None
    first = min(scope.since, scope.period.previous.previous.first_day)
    unique = each_once(db, exports, f"created_at >= '{first}' AND created_at < '{scope.period.next_day}'")
    executions = db.view("executions", f"SELECT *, created_at::DATE AS day, {MODEL} AS model FROM {unique}")
    texts = load_texts(db, exports)
    labelled = load_kinds(db, texts, executions, data.parameters)
    priced = price_queries(data, executions, labelled, texts)
    if not priced.days or priced.days[-1] < scope.since:
        return None
    owned = own_queries(data, executions, priced.executions, labelled)
    own, kinds, signers = owned.executions, owned.kinds, owned.signers
    accesses = _accesses(data)
    changes = _changes(data, executions, kinds, texts, accesses)
    arrivals = db.view("arrivals", f"FROM {executions} JOIN {kinds} USING (kind) WHERE NOT is_script")
    if scope.team:
        signers = db.view("signers", f"FROM {signers} WHERE team = {literal(scope.team)}")
        own = arrivals = db.view("own_queries", f"FROM {own} WHERE signer_id IN (SELECT signer_id FROM {signers})")
        # A borrowed fingerprint is the vendor's hash of what may be another team's query.
        rows = f"""SELECT * REPLACE (CASE WHEN bool_and(is_borrowed) OVER (PARTITION BY group_id)
                THEN left(md5(fingerprint), 16) ELSE fingerprint END AS fingerprint)
            FROM {kinds} WHERE kind IN (SELECT DISTINCT kind FROM {own})"""
        kinds = db.table("own_kinds", rows)
        texts = db.view("own_texts", f"FROM {texts} WHERE kind IN (SELECT kind FROM {kinds})")
    handovers = f"""SELECT pipeline, team, former, since FROM {data.pipeline_owners}
        WHERE since IS NOT NULL AND pipeline IN (SELECT pipeline FROM {signers})"""
    return QueryHistory(
        executions=own,
        arrivals=arrivals,
        kinds=kinds,
        texts=texts,
        signers=signers,
        accesses=db.view("accesses", f"SELECT group_id, a.tables FROM {own} JOIN {accesses} a USING (id)"),
        handovers=db.view("handovers", handovers),
        changes=changes,
        places=load_places(data, owned.executions, priced.warehouse_hours),
        days=priced.days,
        bills={} if scope.team else priced.bills,
        scales=priced.scales,
    )


def billed_bytes_by_day(data: Dataset, pipeline: str) -> dict[date, float]:
    """The bytes billed for a pipeline's queries, on each day for which the history states any."""
    if not (history := query_history(data)):
        return {}
    sums = f"""SELECT day, sum(bytes)::DOUBLE FROM {history.executions} JOIN {history.signers} s USING (signer_id)
        WHERE lower(s.pipeline) = lower({literal(pipeline)}) GROUP BY day HAVING count(bytes) > 0"""
    return dict(data.db.rows(sums))


def _accesses(data: Dataset) -> Table:
    """The tables that each execution read and wrote, where an access history states them."""
    exports = data.inputs.of("accesses")
    known = each_once(data.db, exports) if exports else "(SELECT '' AS id, '' AS tables, '' AS written WHERE false)"
    lists = f"{plain_names('tables')} AS tables, {plain_names('written')} AS written"
    return data.db.view("accesses", f"SELECT hash(id) AS id, {lists} FROM {known}")


def _changes(data: Dataset, executions: Table, kinds: Table, texts: Table, accesses: Table) -> Table:
    """When each table changed, by each `source`: the history's writes, and snapshots, taken at `seen`."""
    from meterbook.analysis.sql_shapes import written_table  # SQLGlot loads only where there are queries.

    rows = f"""SELECT kind, project, unnest(coalesce(k.written, a.written, [NULL])) AS table_name,
            epoch(coalesce(finished_at, created_at))::BIGINT AS second
        FROM {executions} JOIN (FROM {kinds} WHERE is_write) k USING (kind) LEFT JOIN {accesses} a USING (id)
        WHERE summed_executions IS NULL"""
    writes = data.db.table("writes", rows)
    untold = data.db.rows(f"""SELECT DISTINCT ON (kind) kind, text, provider FROM {texts} WHERE text <> ''
        AND kind IN (SELECT kind FROM {writes} WHERE coalesce(table_name NOT LIKE '%.%.%', true)
            GROUP BY 1 ORDER BY count(*) DESC, 1 LIMIT {PARSED_WRITES})""")
    targets = [f"({kind}::UBIGINT, {literal(written_table(text, provider))})" for kind, text, provider in untold]
    # A statement that names no project or database writes in its own. An older history lists no project at all.
    rows = f"""SELECT 'writes' AS source, second, NULL::BIGINT AS seen, CASE
            WHEN table_name IS NOT NULL THEN if(ends_with(target, '.' || table_name), target, table_name)
            WHEN len(string_split(target, '.')) = 2 THEN concat_ws('.', lower(nullif(project, '')), target)
            ELSE target END AS table_name
        FROM {writes} LEFT JOIN (VALUES {", ".join(targets) or "(NULL, NULL)"}) targets(kind, target) USING (kind)"""
    if data.company_snapshots:
        rows += f""" UNION ALL SELECT 'snapshots', epoch(updated_at)::BIGINT, epoch(observed_at)::BIGINT,
            {plain_names("table_name")}[1] FROM {data.company_snapshots} WHERE updated_at IS NOT NULL"""
    return data.db.view("table_changes", rows)
