"""Refusing the same spend in two formats. Their names for a line differ, so neither can replace the other."""

from collections.abc import Sequence

from meterbook.database import Database
from meterbook.model.errors import InputError
from meterbook.reading.deliveries.spend import ACCOUNT
from meterbook.reading.scan import Export


def _clash(rows: str, names: str, same: str) -> str:
    """SQL for two files and a day on which `formats` has rows of different sources with the `same` names."""
    return f"""WITH spend AS (
            SELECT source, day, {names}, min(file) AS file, min(starts) AS starts, max(ends) AS ends
            FROM (SELECT *, TRY_CAST(lower(tags) AS JSON) AS tag FROM formats) WHERE {rows} GROUP BY ALL)
        SELECT a.file, b.file, a.day FROM spend a JOIN spend b
            ON a.day = b.day AND a.source <> b.source AND a.starts < b.ends AND b.starts < a.ends AND {same} LIMIT 1"""


SAME_ACCOUNT = _clash(
    "source <> 'costs'",
    f"provider, {ACCOUNT} AS account",
    "coalesce(a.account = b.account, a.provider = b.provider, true)",
)
SAME_PIPELINE = _clash(
    "true",
    "service, tag ->> 'pipeline' AS pipeline, tag ->> 'team' AS team",
    """a.source = 'costs' AND a.pipeline IS NOT DISTINCT FROM b.pipeline
        AND (a.pipeline IS NOT NULL OR a.service = b.service)
        AND coalesce(a.service = b.service, true) AND coalesce(a.team = b.team, true)""",
)
# A plain summary of a vendor's bill shares no label with it, but its days add up to the same.
SAME_TOTALS = """
    WITH days AS (SELECT source, day, min(file) AS file, round(sum(effective), 2) AS total FROM formats GROUP BY ALL)
    SELECT min(a.file), min(b.file), min(day) FROM days a JOIN days b USING (day)
    WHERE a.source = 'costs' AND b.source <> 'costs' GROUP BY b.source
    HAVING count(*) >= 3 AND avg((a.total = b.total AND a.total <> 0)::INT) > 0.5"""


def refuse_other_formats(db: Database, bills: Sequence[Export]) -> None:
    sources = {bill.source.name for bill in bills}
    if len(sources) < 2:
        return
    rows = " UNION ALL ".join(
        f"""SELECT {number} AS file, '{bill.source.name}' AS source, day, provider, account, service, tags, effective,
            starts, coalesce(ends, starts + INTERVAL 1 DAY) AS ends FROM {bill.sql}"""
        for number, bill in enumerate(bills)
    )
    clashes = [SAME_ACCOUNT] if len(sources - {"costs"}) > 1 else []
    if "costs" in sources:
        clashes += [SAME_PIPELINE, SAME_TOTALS]
    for clash in clashes:
        for *files, day in db.rows(f"WITH formats AS NOT MATERIALIZED ({rows}) FROM ({clash})"):
            raise InputError(
                f"{bills[min(files)].label} and {bills[max(files)].label} cover the same spend (on {day}, for one) in "
                "two formats, so adding them would count it twice. Keep only one of them for those days."
            )
