"""Whether two rows are one record, and which of them counts. Files and the history both ask here."""

from collections import Counter
from collections.abc import Sequence

from meterbook.database import Database, Table, identifier
from meterbook.model.errors import InputError, quoted
from meterbook.model.tables import TABLES
from meterbook.model.tables.spec import EVERY_LINE, Identity
from meterbook.reading.scan import Export, union

# Exports round differently, so amounts that differ by less than this share are equal.
TOLERANCE = 1e-6


def each_once(db: Database, exports: Sequence[Export], where: str = "true") -> str:
    """SQL for the records of one table's exports that meet `where`, each with its export's position as `file`.

    Where two jobs share an id, `id` and `parent` are changed so that they differ.
    """
    table, rows = exports[0].source.table, f"(FROM {union(exports)} WHERE {where})"
    distinct = without_repeats(db, table, rows, [export.label for export in exports])
    if distinct == rows:
        return rows
    records = db.table("records", f"FROM {distinct}")
    if table == "queries" and db.repeats(f"SELECT id FROM {records}"):
        records = _with_jobs_apart(db, records)
    return f"(FROM {records})"


def repeats(db: Database, exports: Sequence[Export]) -> dict[str, int]:
    """For each label, the rows that count in no figure because another row is the same record. Bills have none."""
    found: Counter[str] = Counter()
    for table, spec in TABLES.items():
        own = [export for export in exports if export.source.table == table and not export.is_empty]
        if own and spec.identity:
            kept = dict(db.rows(f"SELECT file, count(*) FROM {each_once(db, own)} GROUP BY file"))
            for file, count in db.rows(f"SELECT file, count(*) FROM {union(own)} GROUP BY file"):
                found[own[file].label] += count - kept.get(file, 0)
    return +found


def refuse_backwards_runs(db: Database, exports: Sequence[Export]) -> None:
    backwards = f"SELECT file, pipeline, started_at FROM {union(exports)} WHERE finished_at < started_at LIMIT 1"
    for file, pipeline, started_at in db.rows(backwards):
        raise InputError(
            f"{exports[file].label}: finished_at is before started_at for the run of {quoted(pipeline)} "
            f"that started at {started_at} UTC. Check the dates and their time zones."
        )


def identity_of(table: str) -> Identity:
    identity = TABLES[table].identity
    assert identity, "Bills are settled as deliveries."
    return identity


def without_repeats(db: Database, table: str, rows: str, labels: Sequence[str]) -> str:
    """SQL for `rows` with each record once. Their column `file` is a position among `labels`.

    The SQL may name tables of `db`, unless the record has neither amounts nor a bulk key.
    """
    identity, columns = identity_of(table), db.values(f"DESCRIBE FROM {rows}")
    if not identity.bulk_key:
        return _resolved(db, identity, rows, columns, labels)
    # Millions are too many to sort. Keys are compared first, and only repeats that differ get a closer look.
    # A reduced timeline has the project within `job`.
    key = f"hash({identity.bulk_key if 'project' in columns else identity.bulk_key.removeprefix('project, ')})"
    if not db.repeats(f"SELECT {key} FROM {rows}"):
        return rows
    facts = ", ".join(identifier(name) for name in columns if name not in ("file", "text"))
    repeated = db.table(
        "repeated",
        f"""SELECT _bulk_key, max(file) AS _file, max(copies) = 1 AND min(facts) = max(facts) AS _is_copy
        FROM (SELECT {key} AS _bulk_key, file, count(*) AS copies, min(hash({facts})) AS facts FROM {rows} GROUP BY ALL)
        GROUP BY _bulk_key HAVING sum(copies) > 1""",
    )
    joined = f"{rows} LEFT JOIN {repeated} ON _bulk_key = {key}"
    plain = f"SELECT {_listed(columns)} FROM {joined} WHERE _file IS NULL OR _is_copy AND file = _file"
    if not db.any(f"FROM {repeated} WHERE NOT _is_copy"):
        return f"({plain})"
    return f"({plain} UNION ALL {_resolved(db, identity, f'(FROM {joined} WHERE NOT _is_copy)', columns, labels)})"


def _resolved(db: Database, identity: Identity, rows: str, columns: Sequence[str], labels: Sequence[str]) -> str:
    order = ", ".join(f"({sql}) DESC NULLS LAST" for sql in (*identity.progress, "file"))
    totals = [f"sum({a}) FILTER (_is_best) OVER (PARTITION BY _key, file) AS _total_{a}" for a in identity.amounts]
    prepared = identity.prepare.format(rows=rows)
    judged = f"""WITH lines AS (SELECT *, row_number() OVER () AS {EVERY_LINE} FROM ({prepared})),
        keyed AS (SELECT *, hash({identity.key}) AS _key, hash({identity.apart}) AS _part FROM lines),
        ranked AS (SELECT *, row_number() OVER (PARTITION BY _key, file, _part ORDER BY {order}) = 1 AS _is_best,
            first(file) OVER (PARTITION BY _key ORDER BY {order}) AS _best_file FROM keyed)
        SELECT {", ".join(["*", *totals])}, _is_best AND file = _best_file AS _is_kept FROM ranked"""
    judged = db.table("judged", judged) if identity.amounts else f"({judged})"
    for amount in identity.amounts:
        _refuse_conflicts(db, identity, judged, amount, labels)
    return f"(SELECT {_listed(columns)} FROM {judged} WHERE _is_kept)"


def _refuse_conflicts(db: Database, identity: Identity, judged: str, amount: str, labels: Sequence[str]) -> None:
    ours, theirs = (
        f"(CASE WHEN kept.file = other.file THEN {row}.{amount} ELSE {row}._total_{amount} END)::DOUBLE"
        for row in ("kept", "other")
    )
    conflicts = db.rows(f"""SELECT _title, kept.file, {ours} AS ours, other.file, {theirs} AS theirs
        FROM (SELECT *, {identity.title} AS _title FROM {judged} WHERE _is_kept) kept JOIN {judged} other USING (_key)
        WHERE NOT other._is_kept AND (kept.file <> other.file OR kept._part = other._part)
            AND abs(ours - theirs) > {TOLERANCE} * greatest(abs(ours), 1) AND NOT coalesce({identity.has_grown}, false)
        ORDER BY ALL LIMIT 1""")
    for title, file, value, other_file, other_value in conflicts:
        raise conflict(identity, title, amount, (labels[file], value), (labels[other_file], other_value))


def conflict(identity: Identity, title: str, amount: str, *sides: tuple[str, float]) -> InputError:
    """The refusal of one record with two amounts. Each side is a file's label and its amount."""
    stated = " and ".join(f"{value:,.15g} in {label}" for label, value in sorted(sides))
    first_way = f"{identity.remedy} Otherwise correct" if identity.remedy else "Correct"
    return InputError(
        f"One record has two amounts: for {title}, {amount} is {stated}. {first_way} the wrong one or leave it out. "
        "If a history holds the wrong one, take it back with `meterbook collect --undo`."
    )


def _with_jobs_apart(db: Database, queries: Table) -> Table:
    """The queries with an id of its own for each job that shares one.

    A child's script is the latest job of that id in its project and region that was created before it.
    """
    shared = db.table(
        "shared_ids",
        f"""SELECT id, hash(project, region) AS place, created_at, hash(id, project, region, created_at) AS own
        FROM {queries}
        WHERE id IN (SELECT id FROM {queries} GROUP BY id HAVING count(*) > 1)""",
    )
    apart = f"""SELECT q.* REPLACE (
            CASE WHEN q.id IN (SELECT id FROM {shared}) THEN hash(q.id, q.project, q.region, q.created_at)
                ELSE q.id END AS id,
            coalesce(script.own, q.parent) AS parent)
        FROM {queries} q ASOF LEFT JOIN {shared} script ON script.id = q.parent
            AND script.place = hash(q.project, q.region) AND q.created_at >= script.created_at"""
    return db.table("records", apart)


def _listed(columns: Sequence[str]) -> str:
    return ", ".join(map(identifier, columns))
