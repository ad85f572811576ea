"""Whether two rows are one record, and which of them counts. Files and the history both ask here."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

from meterbook.database import Database, identifier
from meterbook.model.errors import InputError
from meterbook.model.tables import TABLES
from meterbook.reading.scan import Export

# Exports round differently, so amounts that differ by less than this share are equal.
TOLERANCE = 1e-6
EVERY_LINE = "_line"


@dataclass(frozen=True)
class Record:
    """How one table's rows are told apart. All but `remedy` is SQL, and helper columns begin with `_`.

    Rows with one `identity` are one record, taken from the file that is furthest by `progress`, else the later one.
    Within a file, rows that differ in `apart` are parts of the record, and all count.
    Different `amounts` are refused, unless `has_grown` holds for the rows `kept` and `other`.
    `prepare` adds helper columns to `{rows}`. A table of millions has a `bulk_key`, without which no rows are one.
    """

    identity: str
    progress: tuple[str, ...] = ()
    apart: str = "0"
    amounts: tuple[str, ...] = ()
    has_grown: str = "false"
    prepare: str = "FROM {rows}"
    bulk_key: str | None = None
    title: str = "''"
    remedy: str = ""


def _fullness(table: str) -> str:
    return " + ".join(f"({identifier(column)} IS NOT NULL)::INT" for column in TABLES[table])


# An extract that names no account is another account's if any settled hour of it matches no named one.
METERING = """WITH hours AS (
        SELECT *, max(account) OVER hour AS _named, max(account) FILTER (is_open) OVER hour AS _growing,
            max(account) OVER (PARTITION BY warehouse, starts, round(compute_credits, 6)) AS _twin
        FROM {rows} WINDOW hour AS (PARTITION BY warehouse, starts))
    SELECT * REPLACE (coalesce(account, CASE WHEN NOT bool_or(
            _twin IS NULL AND _named IS NOT NULL AND _growing IS NULL AND NOT is_open) OVER (PARTITION BY file)
        THEN coalesce(_twin, _growing, _named) END) AS account) FROM hours"""

# Records of one run id are one attempt where their times overlap, since two tools never quite agree on them.
RUNS = """WITH timed AS (
        SELECT *, lower(pipeline) AS _name,
            coalesce(finished_at, CASE WHEN status <> 'running' THEN started_at END) AS _ends FROM {rows}),
    latest AS (
        FROM timed QUALIFY _ends IS NOT NULL OR NOT coalesce(
            run_id IS NOT NULL AND max(_ends) OVER (PARTITION BY _name, run_id) > coalesce(started_at, '-infinity')
            OR started_at IS NOT NULL AND count(_ends) OVER (PARTITION BY _name, started_at, run_id) > 0
            OR started_at IS NOT NULL AND run_id IS NULL AND count(_ends) OVER (PARTITION BY _name, started_at) > 0,
            false)),
    placed AS (
        SELECT *, (_ends, CASE WHEN _ends IS NULL OR status = 'failed' THEN coalesce(started_at, scheduled_at) END)
            AS _moment FROM latest),
    named AS (
        SELECT * REPLACE (coalesce(run_id, max(run_id) OVER (PARTITION BY _name, _moment, started_at, cost),
            max(run_id) OVER (PARTITION BY _name, _moment)) AS run_id) FROM placed),
    ordered AS (
        SELECT *, max(_ends) OVER (PARTITION BY _name, run_id ORDER BY coalesce(started_at, _ends), _ends
            ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS _before FROM named)
    SELECT *, CASE WHEN _ends IS NOT NULL THEN
        count(*) FILTER (coalesce(started_at, _ends) >= _before AND _ends > _before + INTERVAL 1 SECOND)
            OVER (PARTITION BY _name, run_id ORDER BY coalesce(started_at, _ends), _ends) END AS _attempt
    FROM ordered"""

# A BigQuery job's id is unique only in its project and region, and an extract may name neither.
QUERIES = """WITH jobs AS (
        SELECT *, CASE WHEN provider = 'BigQuery' THEN date_trunc('minute', created_at) END AS _minute FROM {rows})
    SELECT *, coalesce(region, max(region) OVER (PARTITION BY id, _minute, _project, bytes),
        max(region) OVER (PARTITION BY id, _minute, _project)) AS _region
    FROM (SELECT *, coalesce(project, max(project) OVER (PARTITION BY id, _minute, bytes),
        max(project) OVER (PARTITION BY id, _minute)) AS _project FROM jobs)"""

# `reservation` is the name that the source gives where an extract has no such column.
SLOT_USAGE = """SELECT *, coalesce(nullif(reservation, 'reservation'),
        max(nullif(reservation, 'reservation')) OVER (PARTITION BY _bulk_key)) AS _place,
    count(*) OVER (PARTITION BY job, file ORDER BY second
        RANGE BETWEEN INTERVAL 1 SECOND FOLLOWING AND INTERVAL 1 SECOND FOLLOWING) = 0 AS _is_last FROM {rows}"""

RECORDS = {
    "metering": Record(
        identity="account, warehouse, starts",
        progress=("round(compute_credits, 6)", "NOT is_open", "cloud_credits", "attributed_credits"),
        # A warehouse that was replaced within the hour has two rows.
        apart="compute_credits",
        amounts=("compute_credits",),
        # An extract with only the total of credits has the cloud services among its compute.
        has_grown="""other.is_open OR abs(kept.compute_credits + coalesce(kept.cloud_credits, 0)
            - other.compute_credits - coalesce(other.cloud_credits, 0)) < 1e-6""",
        prepare=METERING,
        title="concat('the warehouse ', warehouse, ' at ', starts, ' UTC')",
        remedy="If these are two accounts, add an ACCOUNT_LOCATOR column, as `meterbook sql` does.",
    ),
    "dbu_usage": Record(
        identity="record, CASE WHEN record IS NULL THEN (account, sku, starts, resource, tags, quantity) END",
        apart=f"CASE WHEN record IS NULL THEN {EVERY_LINE} END, account, sku, starts, resource, tags, quantity",
        amounts=("quantity",),
        has_grown="kept.record IS NULL",
        bulk_key="record, CASE WHEN record IS NULL THEN (account, sku, starts, resource, tags, quantity) END",
        title="concat('the usage record ', rtrim(record, ':'))",
        remedy="Databricks corrects a record with further rows, so export record_type too.",
    ),
    "dbu_prices": Record(
        identity="sku, cloud, unit, currency, starts",
        progress=("ends",),
        amounts=("price",),
        title="concat(sku, ' from ', starts, ' UTC')",
        remedy="Export the whole pricing column each time.",
    ),
    "runs": Record(
        identity="_name, run_id, CASE WHEN run_id IS NULL THEN _moment END, "
        "CASE WHEN run_id IS NOT NULL THEN _attempt END",
        progress=("cost IS NOT NULL", "finished_at", "started_at", _fullness("runs"), "cost", "node_hours"),
        apart="CASE WHEN run_id IS NULL AND _ends IS NOT NULL THEN (started_at, status, cost, node_hours) END",
        amounts=("cost", "node_hours"),
        has_grown="other._ends IS NULL",
        prepare=RUNS,
        title="concat('the run ', run_id || ' ', 'of ', pipeline, ' that ended at ', _ends, ' UTC')",
        remedy="If these are two runs, give each a run_id of its own.",
    ),
    "tasks": Record(
        identity="lower(pipeline), run_id, task, "
        "CASE WHEN status IS NOT NULL THEN coalesce(attempt, epoch(started_at), 0) END",
        progress=("finished_at", _fullness("tasks")),
        amounts=("bytes_billed", "slot_ms"),
        has_grown="other.finished_at IS DISTINCT FROM kept.finished_at",
        # A task that ran loses its records from before it did.
        prepare="""FROM {rows}
            QUALIFY status IS NOT NULL OR count(status) OVER (PARTITION BY lower(pipeline), run_id, task) = 0""",
        title="concat('the task ', task, ' in the run ', run_id, ' of ', pipeline)",
    ),
    "queries": Record(
        identity="id, _minute, _project, _region",
        progress=("finished_at", "bytes", "slot_ms", "project IS NOT NULL", "region IS NOT NULL"),
        amounts=("bytes", "slot_ms"),
        has_grown="other.provider <> 'BigQuery' AND other.finished_at IS DISTINCT FROM kept.finished_at",
        prepare=QUERIES,
        bulk_key="id",
        title="concat('the query that was created at ', created_at, ' UTC', ' in ' || project)",
        remedy="If these are two jobs with one id, add the columns project_id and region.",
    ),
    "slot_usage": Record(
        identity="_bulk_key, _place",
        progress=("slot_ms", "nullif(reservation, 'reservation') IS NOT NULL"),
        amounts=("slot_ms",),
        has_grown="other._is_last AND other.file <> kept.file",
        prepare=SLOT_USAGE,
        bulk_key="project, job, second",
        title="concat('a job at ', second, ' UTC')",
        remedy="If these are two jobs with one id, add the columns project_id and reservation_id.",
    ),
    "reservations": Record(
        identity="reservation, minute",
        progress=("autoscaled_slot_seconds",),
        amounts=("baseline", "autoscaled_slot_seconds"),
        has_grown="other._is_last AND other.file <> kept.file",
        prepare="""SELECT *, lead(minute) OVER (PARTITION BY reservation, file ORDER BY minute)
            IS DISTINCT FROM minute + INTERVAL 1 MINUTE AS _is_last FROM {rows}""",
        title="concat('the reservation ', reservation, ' at ', minute, ' UTC')",
        remedy="If these are two reservations, export reservation_id, which names the project and region.",
    ),
    "accesses": Record("id", bulk_key="id", progress=("tables", "written")),
    # Counts and observations can be restated, so the later file holds.
    "units": Record("day, lower(unit), lower(team), lower(pipeline)", apart=EVERY_LINE),
    "reads": Record("table_name, read_at", apart=EVERY_LINE),
    "alerts": Record("rule, fired_at", apart=EVERY_LINE),
    "snapshots": Record(
        "table_name, metric, observed_at, row_count IS NULL", apart=", ".join(map(identifier, TABLES["snapshots"]))
    ),
    "models": Record("node, observed_at"),
    "freshness": Record("node, observed_at"),
    "dag_runs": Record("pipeline, run_id, logical_at", progress=("finished_at", "started_at", _fullness("dag_runs"))),
    "job_slices": Record("workspace, job, run_id, starts", progress=("ends", "status IS NOT NULL"), apart="ends"),
    "job_names": Record("workspace, job, changed_at"),
    "run_events": Record("run, seen_at, status, is_start", apart=EVERY_LINE),
    "run_datasets": Record("run, table_name, seen_at, is_output", apart=EVERY_LINE),
}


def each_once(db: Database, exports: Sequence[Export], where: str = "true") -> str:
    """SQL for the records of one table's exports that meet `where`, each with its export's position as `file`.

    Where two jobs share an id, `id` and `parent` are changed so that they differ.
    """
    table, rows = exports[0].source.table, f"(FROM {stacked([export.sql for export in exports])} WHERE {where})"
    distinct = without_repeats(db, table, rows, [export.label for export in exports])
    if distinct == rows:
        return rows
    name = _table(db, f"FROM {distinct}")
    if table == "queries" and db.repeats(f"SELECT id FROM {name}"):
        _separate_jobs(db, name)
    return f"(FROM {name})"


def repeats(db: Database, exports: Sequence[Export]) -> dict[str, int]:
    """For each label, the rows that count in no figure because another row is the same record. Bills have none."""
    found: dict[str, int] = {}
    for table in RECORDS:
        if own := [export for export in exports if export.source.table == table and not export.is_empty]:
            kept = dict(db.rows(f"SELECT file, count(*) FROM {each_once(db, own)} GROUP BY file"))
            for file, export in enumerate(own):
                if count := db.values(f"SELECT count(*) FROM {export.sql}")[0] - kept.get(file, 0):
                    found[export.label] = found.get(export.label, 0) + count
    return found


def stacked(extracts: Sequence[str]) -> str:
    """SQL for the rows of all, with each one's position as `file`."""
    return "(" + " UNION ALL BY NAME ".join(f"SELECT *, {i} AS file FROM {sql}" for i, sql in enumerate(extracts)) + ")"


def without_repeats(db: Database, table: str, rows: str, labels: Sequence[str]) -> str:
    """SQL for `rows` with each record once. Their column `file` is a position among `labels`.

    The SQL may name tables of `db`, unless the record has neither amounts nor a bulk key.
    """
    record, columns = RECORDS[table], db.values(f"DESCRIBE FROM {rows}")
    if not record.bulk_key:
        return _resolved(db, record, rows, columns, labels)
    # Millions are too many to sort. Keys are compared first, and only repeats that differ get a closer look.
    # A reduced timeline has the project within `job`.
    key = f"hash({record.bulk_key if 'project' in columns else record.bulk_key.removeprefix('project, ')})"
    if not db.repeats(f"SELECT {key} FROM {rows}"):
        return rows
    facts = ", ".join(identifier(name) for name in columns if name not in ("file", "text"))
    repeated = _table(
        db,
        f"""SELECT _bulk_key, max(file) AS _file, max(copies) = 1 AND min(facts) = max(facts) AS _is_copy
        FROM (SELECT {key} AS _bulk_key, file, count(*) AS copies, min(hash({facts})) AS facts FROM {rows} GROUP BY ALL)
        GROUP BY _bulk_key HAVING sum(copies) > 1""",
    )
    joined = f"{rows} LEFT JOIN {repeated} ON _bulk_key = {key}"
    plain = f"SELECT {_listed(columns)} FROM {joined} WHERE _file IS NULL OR _is_copy AND file = _file"
    if not db.rows(f"FROM {repeated} WHERE NOT _is_copy LIMIT 1"):
        return f"({plain})"
    return f"({plain} UNION ALL {_resolved(db, record, f'(FROM {joined} WHERE NOT _is_copy)', columns, labels)})"


def _resolved(db: Database, record: Record, rows: str, columns: Sequence[str], labels: Sequence[str]) -> str:
    order = ", ".join(f"({sql}) DESC NULLS LAST" for sql in (*record.progress, "file"))
    totals = [f"sum({a}) FILTER (_is_best) OVER (PARTITION BY _key, file) AS _total_{a}" for a in record.amounts]
    prepared = record.prepare.format(rows=rows)
    judged = f"""WITH lines AS (SELECT *, row_number() OVER () AS {EVERY_LINE} FROM ({prepared})),
        keyed AS (SELECT *, hash({record.identity}) AS _key, hash({record.apart}) AS _part FROM lines),
        ranked AS (SELECT *, row_number() OVER (PARTITION BY _key, file, _part ORDER BY {order}) = 1 AS _is_best,
            first(file) OVER (PARTITION BY _key ORDER BY {order}) AS _best_file FROM keyed)
        SELECT {", ".join(["*", *totals])}, _is_best AND file = _best_file AS _is_kept FROM ranked"""
    judged = _table(db, judged) if record.amounts else f"({judged})"
    for amount in record.amounts:
        _refuse_conflicts(db, record, judged, amount, labels)
    return f"(SELECT {_listed(columns)} FROM {judged} WHERE _is_kept)"


def _refuse_conflicts(db: Database, record: Record, judged: str, amount: str, labels: Sequence[str]) -> None:
    ours, theirs = (
        f"(CASE WHEN kept.file = other.file THEN {row}.{amount} ELSE {row}._total_{amount} END)::DOUBLE"
        for row in ("kept", "other")
    )
    conflicts = db.rows(f"""SELECT _title, kept.file, {ours} AS ours, other.file, {theirs} AS theirs
        FROM (SELECT *, {record.title} AS _title FROM {judged} WHERE _is_kept) kept JOIN {judged} other USING (_key)
        WHERE NOT other._is_kept AND (kept.file <> other.file OR kept._part = other._part)
            AND abs(ours - theirs) > {TOLERANCE} * greatest(abs(ours), 1) AND NOT coalesce({record.has_grown}, false)
        ORDER BY ALL LIMIT 1""")
    for title, file, value, other_file, other_value in conflicts:
        raise conflict(record, title, amount, (labels[file], value), (labels[other_file], other_value))


def conflict(record: Record, title: str, amount: str, *sides: tuple[str, float]) -> InputError:
    """The refusal of one record with two amounts. Each side is a file's label and its amount."""
    stated = " and ".join(f"{value:,.15g} in {label}" for label, value in sorted(sides))
    first_way = f"{record.remedy} Otherwise correct" if record.remedy else "Correct"
    return InputError(
        f"One record has two amounts: for {title}, {amount} is {stated}. {first_way} the wrong one or leave it out. "
        "If a history holds the wrong one, take it back with `meterbook collect --undo`."
    )


def _separate_jobs(db: Database, queries: str) -> None:
    """A child's script is the latest job of that id in its project and region that was created before it."""
    shared = _table(
        db,
        f"""SELECT id, hash(project, region) AS place, created_at, hash(id, project, region, created_at) AS own
        FROM {queries}
        WHERE id IN (SELECT id FROM {queries} GROUP BY id HAVING count(*) > 1)""",
    )
    db.run(f"""CREATE OR REPLACE TABLE {queries} AS SELECT q.* REPLACE (
            CASE WHEN q.id IN (SELECT id FROM {shared}) THEN hash(q.id, q.project, q.region, q.created_at)
                ELSE q.id END AS id,
            coalesce(script.own, q.parent) AS parent)
        FROM {queries} q ASOF LEFT JOIN {shared} script ON script.id = q.parent
            AND script.place = hash(q.project, q.region) AND q.created_at >= script.created_at""")


def _table(db: Database, rows: str) -> str:
    name = f"records_{secrets.token_hex(8)}"
    db.run(f"CREATE TABLE {name} AS {rows}")
    return name


def _listed(columns: Sequence[str]) -> str:
    return ", ".join(map(identifier, columns))
