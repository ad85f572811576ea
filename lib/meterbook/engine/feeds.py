"""Grouping bills into feeds, and finding the days that each feed covers."""

from collections.abc import Sequence
from datetime import date, datetime, timedelta
from pathlib import Path
from statistics import median_low

from meterbook.engine.database import Database
from meterbook.engine.scan import Export
from meterbook.model.coverage import Coverage, Feed

# Fees and taxes say nothing of which days were exported. Long usage rows do where they are nearly all of
# the month's cost, as in a bill at monthly grain.
USAGE_DAYS = """
    WITH usage AS (
        SELECT feed, day, last_day, max(ends) AS ends, sum(abs(effective)) AS amount FROM charges
        WHERE coalesce(lower(category), 'usage') = 'usage' AND NOT is_billed_only GROUP BY ALL
    )
    SELECT feed, unnest(generate_series(day, last_day, INTERVAL 1 DAY))::DATE, CASE WHEN day = last_day THEN ends END
    FROM usage WINDOW month AS (PARTITION BY feed, last_day(day))
    QUALIFY day = last_day OR sum(amount) FILTER (day < last_day) OVER month >= 0.9 * sum(amount) OVER month"""


def name_feeds(db: Database, bills: Sequence[Export]) -> list[str]:
    """A feed name for each bill. Files that share a billing account are one feed.

    Plain files are one feed too, unless they run side by side with no pipeline in common.
    """
    keys, spans = [], []
    for bill in bills:
        key = (
            "'', lower(tags ->> 'pipeline')"
            if bill.source.name == "costs"
            else f"coalesce(provider, '{bill.source.title}'), billing_account"
        )
        keys.append(set(db.rows(f"SELECT DISTINCT {key} FROM {bill.sql}")))
        spans.append(db.rows(f"SELECT min(day), max(day) FROM {bill.sql}")[0])
    plain = [i for i, bill in enumerate(bills) if bill.source.name == "costs"]
    for i in plain:
        if not any(i != j and spans[i][0] <= spans[j][1] and spans[j][0] <= spans[i][1] for j in plain):
            keys[i].add(("", "in sequence"))
    feeds: list[set[tuple[str, str | None]]] = []
    for own in keys:
        feeds = [feed for feed in feeds if not feed & own] + [own.union(*(f for f in feeds if f & own))]
    names = []
    for feed in feeds:
        providers = ", ".join(sorted({provider for provider, _ in feed})[:4])
        names.append(
            providers or max(Path(bill.label).name for bill, own in zip(bills, keys, strict=True) if own & feed)
        )
    names = [
        f"{name} {min(str(account) for _, account in feed)}" if names.count(name) > 1 else name
        for name, feed in zip(names, feeds, strict=True)
    ]
    return [next(name for name, feed in zip(names, feeds, strict=True) if feed & own) for own in keys]


def find_coverage(db: Database) -> Coverage:
    """Reads the `charges` table."""
    closing: dict[str, dict[date, datetime | None]] = {}
    for feed, day, ends in db.rows(USAGE_DAYS):
        days = closing.setdefault(feed, {})
        days[day] = ends or days.get(day)
    return Coverage({name: Feed(frozenset(days), _unfinished_day(days)).days for name, days in closing.items()})


def _unfinished_day(closing: dict[date, datetime | None]) -> date | None:
    """The last day, where its charges stop hours earlier than they usually do."""
    hours = {day: ends - datetime(day.year, day.month, day.day) for day, ends in closing.items() if ends}
    last = max(closing)
    if last not in hours or len(hours) < 2:
        return None
    usual = median_low(span for day, span in hours.items() if day != last)
    return last if hours[last] < usual - timedelta(hours=2) else None
