"""Refusing bills that cover the same spend. Their rows have no identity, so they cannot be merged."""

import re
from collections.abc import Sequence
from typing import NoReturn

from meterbook.engine.database import Database, literal
from meterbook.engine.scan import Export
from meterbook.model.errors import InputError

PART_NUMBER = re.compile(r"(?i)(part[-_]?\d.*|[-_](\d{1,6}|0\d{6,11})(?=\.[a-z]))")
SAME_TIME = "a.day = b.day AND a.delivery <> b.delivery AND a.starts < b.ends AND b.starts < a.ends"


def _agree(column: str) -> str:
    return f"coalesce(a.{column} = b.{column}, true)"


# Each entry: the rows to compare, what identifies their spend, and when two of them are the same spend.
CLASHES = (
    (
        "source <> 'costs'",
        "source, invoice_month, account, service, sku, category, resource_sample, tags, billed",
        """a.source = b.source AND a.invoice_month = b.invoice_month
            AND hash(a.service, a.sku, a.category) = hash(b.service, b.sku, b.category)
            AND CASE WHEN a.account IS NOT DISTINCT FROM b.account
                     THEN coalesce(a.resource_sample = b.resource_sample, a.tags = b.tags, true)
                     ELSE a.resource_sample = b.resource_sample AND a.billed = b.billed AND a.billed <> 0 END""",
    ),
    (
        "source <> 'costs'",
        "source, provider, lower(split_part(account, '/', -1)) AS account",
        "a.source <> b.source AND coalesce(a.account = b.account, a.provider = b.provider, true)",
    ),
    (
        "true",
        "source, service, tag ->> 'pipeline' AS pipeline, tag ->> 'team' AS team",
        f"""'costs' IN (a.source, b.source) AND a.pipeline IS NOT DISTINCT FROM b.pipeline
            AND (a.source = b.source OR a.pipeline IS NOT NULL OR a.service = b.service)
            AND {_agree("service")} AND {_agree("team")}""",
    ),
)


# Parts of a delivery share labels, but only a copy repeats most of another's amounts as well.
COPIES = """
    WITH repeats AS (
        SELECT min(file) AS first, max(file) AS second, day, max(abs(billed) + abs(effective)) AS amount
        FROM suspect_lines WHERE NOT is_listed
        GROUP BY delivery, day, hash(account, service, sku, tags, resource_sample, invoice_month),
                 billed, effective, starts, ends, line_count
        HAVING min(file) <> max(file)
    ), sizes AS (SELECT file, sum(abs(billed) + abs(effective)) AS amount FROM suspect_lines GROUP BY file)
    SELECT first, second, min(day) FROM repeats, sizes a, sizes b WHERE a.file = first AND b.file = second
    GROUP BY first, second HAVING 2 * sum(repeats.amount) > least(min(a.amount), min(b.amount)) LIMIT 1"""

# A plain summary of a vendor's bill shares no label with it, but its days add up to the same.
SAME_TOTALS = """
    WITH days AS (SELECT source, day, min(file) AS file, round(sum(effective), 2) AS total
                  FROM suspect_lines GROUP BY ALL)
    SELECT min(a.file), min(b.file), min(day) FROM days a JOIN days b USING (day)
    WHERE a.source = 'costs' AND b.source <> 'costs' GROUP BY b.source
    HAVING count(*) >= 3 AND avg((a.total = b.total AND a.total <> 0)::INT) > 0.5"""


def delivery(export: Export) -> str:
    """The files of one manifest, or numbered files in one folder, are parts of one delivery."""
    if export.delivery or export.source.name == "costs":
        return export.delivery or export.label
    name = export.label[export.label.rfind(export.path.name) :]
    return f"{export.source.name}:{export.path.parent}:{PART_NUMBER.sub('#', name)}"


def refuse_overlaps(db: Database, bills: Sequence[Export]) -> None:
    spans = [db.rows(f"SELECT min(day), max(day) FROM {bill.sql}")[0] for bill in bills]
    suspects = [
        i
        for i, (first, last) in enumerate(spans)
        if any(i != j and first <= other[1] and other[0] <= last for j, other in enumerate(spans))
    ]
    if not suspects:
        return
    lines = " UNION ALL ".join(
        f"""SELECT {i} AS file, {literal(delivery(bills[i]))} AS delivery, '{bills[i].source.name}' AS source,
            {bills[i].delivery is not None} AS is_listed,
            * REPLACE (coalesce(ends, starts + INTERVAL 1 DAY) AS ends) FROM {bills[i].sql}"""
        for i in suspects
    )
    db.run(f"CREATE OR REPLACE VIEW suspect_lines AS {lines}")
    for first, second, day in db.rows(COPIES):
        _refuse(bills[first], bills[second], day)
    if len({delivery(bills[i]) for i in suspects}) == 1:
        return
    sources = {bills[i].source.name for i in suspects}
    needed = (sources != {"costs"}, len(sources - {"costs"}) > 1, "costs" in sources)
    for (rows, identity, same), is_needed in zip(CLASHES, needed, strict=True):
        spend = f"""
            SELECT delivery, day, {identity}, min(file) AS file, min(starts) AS starts, max(ends) AS ends
            FROM (SELECT *, TRY_CAST(lower(tags) AS JSON) AS tag FROM suspect_lines) WHERE {rows} GROUP BY ALL"""
        clash = f"SELECT a.file, b.file, a.day FROM spend a JOIN spend b ON {SAME_TIME} AND {same}"
        for *files, day in db.rows(f"WITH spend AS ({spend}) {clash} LIMIT 1") if is_needed else ():
            _refuse(bills[min(files)], bills[max(files)], day)
    if "costs" in sources:
        for first, second, day in db.rows(SAME_TOTALS):
            _refuse(bills[first], bills[second], day)


def _refuse(first: Export, second: Export, day: object) -> NoReturn:
    fix = "Keep only the current one. Parts of one export belong in one folder, as NAME-1, NAME-2 and so on."
    if first.source.name == second.source.name == "costs":
        fix = "Take the shared days out of one, or `meterbook collect` the files one at a time, the current one last."
    raise InputError(
        f"{first.label} and {second.label} cover the same spend (on {day}, for one), so adding them would "
        f"count it twice. {fix}"
    )
