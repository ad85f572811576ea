"""How each canonical table shrinks before it is cached."""

from collections.abc import Callable

from meterbook.engine.database import identifier
from meterbook.model.tables import CHARGE_LABELS, TABLES
from meterbook.sources.source import Source

LABELS = CHARGE_LABELS.split()


def clean(column: str) -> str:
    return f"nullif(trim({identifier(column)}), '') AS {identifier(column)}"


def daily_charges(rows: str, source: Source) -> str:
    """A row for each day and kind of charge. `last_day` is later than `day` for a charge that spans days.

    Text is cleaned and tags are parsed after grouping, when there are far fewer rows.
    """
    grouped = f"""
        SELECT starts::DATE AS day, invoice_month::DATE AS invoice_month, {", ".join(LABELS)}, tags,
            -- A day with a clock change has 25 hours.
            CASE WHEN epoch(ends) - epoch(starts) > 25 * 3600 THEN (ends - INTERVAL 1 SECOND)::DATE END AS last_day,
            coalesce(sum(billed), 0) AS billed, coalesce(sum(effective), 0) AS effective,
            sum(quantity) AS quantity, count(*) AS line_count, min(starts) AS starts, max(ends) AS ends,
            min(CASE WHEN resource <> '' THEN hash(resource) END) AS resource_sample
        FROM ({rows}) GROUP BY ALL"""
    return f"""
        SELECT * REPLACE ({", ".join(map(clean, LABELS))}, {source.tags_json} AS tags,
            date_trunc('month', coalesce(invoice_month, day))::DATE AS invoice_month,
            least(coalesce(last_day, day), last_day(day)) AS last_day)
        FROM (SELECT * REPLACE (
            CASE WHEN typeof(tags) IN ('VARCHAR', 'JSON') THEN tags::VARCHAR ELSE to_json(tags)::VARCHAR END AS tags)
            FROM ({grouped}))"""


def whole_rows(rows: str, source: Source) -> str:
    texts = [name for name, sql_type in TABLES[source.table].items() if sql_type == "VARCHAR"]
    return f"SELECT * REPLACE ({', '.join(map(clean, texts))}) FROM ({rows})"


REDUCTIONS: dict[str, Callable[[str, Source], str]] = {"charges": daily_charges}


def reduction(rows: str, source: Source) -> str:
    return REDUCTIONS.get(source.table, whole_rows)(rows, source)
