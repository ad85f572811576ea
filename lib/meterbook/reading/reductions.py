"""How each canonical table shrinks before it is cached."""

from collections.abc import Sequence

from meterbook.database import identifier, like, trimmed
from meterbook.model.money import SQL_DECIMAL
from meterbook.model.tables import LABELS, TABLES
from meterbook.sources.source import Source

MAX_QUERY_HOURS = 168
# One file holds its tags as a struct, and another as text.
TAGS_AS_TEXT = "CASE WHEN typeof(tags) IN ('VARCHAR', 'JSON') THEN tags::VARCHAR ELSE to_json(tags)::VARCHAR END"
AMOUNTS = ("billed", "effective", "quantity")
# A day with a clock change has 25 hours.
LAST_DAY = "CASE WHEN epoch(ends) - epoch(starts) > 25 * 3600 THEN (ends - INTERVAL 1 SECOND)::DATE END"
QUERY_KIND = "provider, account, statement, text, vendor_hash, tag, tables, written"


def clean(column: str) -> str:
    return f"nullif({trimmed(identifier(column))}, 'NULL') AS {identifier(column)}"


def daily_charges(
    rows: str, source: Source, patterns: Sequence[str] = (), counted: str = "count(*)", apart: Sequence[str] = ()
) -> str:
    """A row for each day and kind of charge. `last_day` is later than `day` for a charge that spans days.

    Resources are too many to keep, so `matches` lists the positions of the patterns that theirs matched.
    Text is cleaned and tags are parsed after grouping, when there are far fewer rows.
    `apart` names further columns whose values stay apart. So do negative lines, or a discount would hide usage.
    `line_key` finds a row's lines in `resource_lines`, and `line_sums` keeps their sums while the amounts are adjusted.
    """
    grouped = f"""
        SELECT starts::DATE AS day, invoice_month::DATE AS invoice_month, {", ".join([*LABELS, *apart])}, tags,
            matches, line.billed < 0 AS is_negative, {LAST_DAY} AS last_day,
            coalesce(sum(billed), 0) AS billed, coalesce(sum(effective), 0) AS effective,
            sum(quantity) AS quantity, {counted} AS line_count, min(starts) AS starts, max(ends) AS ends,
            min(CASE WHEN resource <> '' THEN hash(resource) END) AS resource_sample,
            min(hash(resource, starts)) AS line_sample
        FROM ({with_matches(rows, patterns)}) line GROUP BY ALL"""
    sums = ", ".join(f"{amount} := {amount}::DOUBLE" for amount in AMOUNTS)
    key = _line_key("day", "is_negative", "last_day")
    keyed = f"SELECT *, {key} AS line_key, struct_pack({sums}) AS line_sums FROM ({grouped})"
    return f"""
        SELECT * EXCLUDE (is_negative)
            REPLACE (date_trunc('month', coalesce(invoice_month, day))::DATE AS invoice_month,
                     least(coalesce(last_day, day), last_day(day)) AS last_day)
        FROM ({cleaned(keyed, source)})"""


def resource_lines(rows: str, patterns: Sequence[str]) -> str:
    """SQL for each line's resource and amounts, under the `line_key` of its row in `daily_charges`."""
    key = _line_key("starts::DATE", "billed < 0", LAST_DAY)
    amounts = ", ".join(f"{amount}::DOUBLE AS {amount}" for amount in AMOUNTS)
    return f"SELECT {key} AS line_key, resource, {amounts} FROM ({with_matches(rows, patterns)})"


def _line_key(day: str, is_negative: str, last_day: str) -> str:
    return f"hash({day}, invoice_month::DATE, {', '.join(LABELS)}, tags, matches, {is_negative}, {last_day})"


def day_keys(starts: str, ends: str) -> list[str]:
    """What a day's lines are grouped by. A charge that runs past midnight keeps its own times."""
    midnight = f"date_trunc('day', {starts})"
    is_long = f"{ends} > {midnight} + INTERVAL 1 DAY"
    return [midnight, *(f"CASE WHEN {is_long} THEN {time} END" for time in (starts, ends))]


def daily_lines(lines: str, by_resource: bool = True, also: Sequence[str] = (), apart: Sequence[str] = ()) -> str:
    """Canonical charges summed by day, which every report takes as it takes the lines themselves.

    `also` holds further aggregates, and `apart` further columns to group by.
    """
    labels = ", ".join(["invoice_month", *LABELS, "tags", *apart])
    # Floats would add up differently from one run to the next.
    sums = [f"sum(TRY_CAST({c} AS {SQL_DECIMAL}))::{SQL_DECIMAL} AS {c}" for c in ("billed", "effective", "quantity")]
    return f"""SELECT min(line.starts) AS starts, max(line.ends) AS ends, {labels}, {", ".join([*sums, *also])},
            {"resource" if by_resource else "min(nullif(resource, '')) AS resource"}, count(*) AS line_count
        FROM ({lines}) line
        GROUP BY {", ".join(day_keys("line.starts", "line.ends"))}, TRY_CAST(line.billed AS DOUBLE) < 0,
            {labels}{", resource" if by_resource else ""}"""


def cleaned(rows: str, source: Source, labels: Sequence[str] = LABELS) -> str:
    """SQL for charges with their labels trimmed, and their tags as a JSON object."""
    return f"""SELECT * REPLACE ({", ".join(map(clean, labels))}, {source.tags_json} AS tags)
        FROM (SELECT * REPLACE ({TAGS_AS_TEXT} AS tags) FROM ({rows}))"""


def matches(patterns: Sequence[str]) -> str:
    """SQL such as ',3,17,' for the patterns that a lower-case `name` matches."""
    hits = [f"CASE WHEN {like('name', pattern)} THEN '{position},' END" for position, pattern in enumerate(patterns)]
    return f"concat(',', {', '.join(hits)})" if hits else "NULL::VARCHAR"


def with_matches(rows: str, patterns: Sequence[str]) -> str:
    """Patterns are tried once for each resource, not for each row."""
    if not patterns:
        return f"SELECT *, NULL::VARCHAR AS matches FROM ({rows})"
    resources = (
        f"SELECT hash(resource) AS id, lower(trim(resource)) AS name FROM (SELECT DISTINCT resource FROM ({rows}))"
    )
    matched = f"SELECT id, {matches(patterns)} AS matches FROM ({resources})"
    return f"SELECT * EXCLUDE (id) FROM ({rows}) LEFT JOIN ({matched}) ON id = hash(resource)"


def executions(rows: str) -> str:
    """Queries without their text, which `query_texts` holds once for each `kind`.

    The `summed_` columns are NULL except in the history's summaries, where a row stands for many.
    """
    places = "provider, project, region, priority, reservation, warehouse, size"
    facts = f"{places}, created_at, started_at, finished_at, bytes, slot_ms"
    return f"""SELECT hash(id) AS id, CASE WHEN parent <> '' THEN hash(parent) END AS parent,
        hash({QUERY_KIND}) AS kind,
        coalesce(statement = 'SCRIPT', false) AS is_script, {facts},
        NULL::BIGINT AS summed_executions, NULL::BIGINT AS summed_ms, NULL::BIGINT AS most_bytes FROM ({rows})"""


def table_names(source: Source) -> str:
    lists = source.table_names or {"tables": "tables", "written": "written"}
    return ", ".join(f"{sql} AS {name}" for name, sql in lists.items())


def one_of_each_kind(rows: str, reduced: str) -> str:
    """Picking executions by number is far quicker than comparing their texts."""
    # With a bare IN, DuckDB takes a CSV file for the smaller side and holds all of it.
    return f"FROM ({rows}) WHERE coalesce(hash(id) IN (SELECT any_value(id) FROM {reduced} GROUP BY kind), false)"


def query_texts(rows: str, source: Source) -> str:
    return f"""SELECT * REPLACE ({table_names(source)})
        FROM (SELECT hash({QUERY_KIND}) AS kind, * FROM (SELECT DISTINCT {QUERY_KIND} FROM ({rows})))"""


def slot_jobs(rows: str, source: Source) -> str:
    """What a timeline repeats in every second of a job, once. Its bytes are the whole job's."""
    labels = ", ".join(
        f"any_value({name}) AS {name}" for name in ("project", "account", "tag", "priority", "statement")
    )
    return (
        f"SELECT hash(project, job) AS job, {labels}, min(created_at) AS created_at, max(bytes) AS bytes "
        f"FROM ({rows}) GROUP BY 1"
    )


# Tables whose reduction leaves its long text to a second, smaller file.
COMPANIONS = {"queries": query_texts, "slot_usage": slot_jobs}


def reduction(rows: str, source: Source, patterns: Sequence[str] = ()) -> str:
    if source.table == "charges":
        return daily_charges(rows, source, patterns)
    if source.table == "slot_usage":
        return f"""SELECT hash(project, job) AS job, reservation, second, slot_ms, runnable, running,
            NULL::BIGINT AS summed_jobs FROM ({rows})"""
    if source.table == "queries":
        return executions(rows)
    texts = TABLES[source.table].columns_of("VARCHAR")
    rows = f"SELECT * REPLACE ({', '.join(map(clean, texts))}) FROM ({rows})"
    if source.table == "metering":
        return "FROM " + with_open_hours(f"(SELECT *, NULL::BOOLEAN AS is_open FROM ({rows}))")
    return rows


def with_open_hours(metering: str) -> str:
    """Fills in `is_open` where it is unknown: whether the hour was among an extract's last, and may have grown since.

    Snowflake's view lags by up to three hours. In less than a day's extract, so much grace would hide a second account.
    """
    return f"""(SELECT * REPLACE (coalesce(is_open, starts >= max(starts) OVER account - to_hours(
            CASE WHEN min(starts) OVER account + INTERVAL 23 HOUR <= max(starts) OVER account THEN 3 ELSE 0 END))
            AS is_open)
        FROM {metering} WINDOW account AS (PARTITION BY account))"""
