"""Feeds: the accounts whose costs arrive together, and the days that their exports cover.

An account without rows on a day cost nothing if an export that it arrives in has rows on that day. If its
exports stop, its cost is unknown. So is that of a part of it whose own exports stop, which `streams` finds.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from pathlib import Path
from statistics import median_low

from meterbook.database import Database, literal
from meterbook.model.coverage import Coverage, Feed
from meterbook.reading.deliveries.delivery import IS_USAGE
from meterbook.reading.deliveries.streams import Arrival, Stream, is_among, stopped_streams
from meterbook.reading.scan import Export

# Fees and taxes say nothing of which days were exported. Long usage rows do where they are nearly all of
# the month's cost, as in a bill at monthly grain.
USAGE_DAYS = f"""
    WITH usage AS (
        SELECT delivery, invoice_month, day, last_day, max(ends) AS ends, sum(abs(effective)) AS amount FROM {{rows}}
        WHERE {IS_USAGE} AND NOT is_billed_only GROUP BY ALL
    )
    SELECT delivery, invoice_month, unnest(generate_series(day, last_day, INTERVAL 1 DAY))::DATE,
        CASE WHEN day = last_day THEN ends END
    FROM usage WINDOW month AS (PARTITION BY delivery, last_day(day))
    QUALIFY day = last_day OR sum(amount) FILTER (day < last_day) OVER month >= 0.9 * sum(amount) OVER month"""

Closing = dict[date, datetime | None]  # When each day's charges stop.


@dataclass(frozen=True)
class Account:
    """An account, or in plain costs a pipeline. The payer's own rows, such as tax, are one without a `name`."""

    key: str
    provider: str | None
    name: str | None


@dataclass(frozen=True)
class Feeds:
    """The days that each feed covers. `of_row` is SQL for a row's feed, over the columns of `account_columns`."""

    coverage: Coverage
    of_row: str


def delivery_column(bill: Export, name: str) -> str:
    """SQL for the delivery of a bill's row.

    Snowflake's accounts are exported one by one, but priced together. One that was busy nearly every day and then
    stops is taken for an export that stopped.
    """
    if bill.source.table != "metering":
        return literal(name)
    stopped = f"""SELECT account FROM {bill.sql} GROUP BY account
        QUALIFY max(day) < max(max(day)) OVER () - 2 AND count(DISTINCT day) > 0.9 * (max(day) - min(day))"""
    return f"concat({literal(name)}, CASE WHEN account IN ({stopped}) THEN account END)"


def account_columns(bill: Export) -> str:
    """SQL for whose a bill's row is."""
    if bill.source.name == "costs":
        return "NULL::VARCHAR AS vendor, NULL::VARCHAR AS payer, coalesce(lower(tags ->> 'pipeline'), '') AS holder"
    vendor = f"coalesce(provider, {literal(bill.source.title.removeprefix('history of '))})"
    return f"{vendor} AS vendor, billing_account AS payer, account AS holder"


KEY = "concat(vendor, '|', lower(coalesce(holder, 'payer ' || payer)))"


def find_feeds(db: Database, rows: str) -> Feeds:
    """The feeds in `rows`, which are all charges, with their `delivery`, `is_billed_only` and `account_columns`."""
    closing: dict[Arrival, Closing] = defaultdict(dict)
    for delivery, month, day, ends in db.rows(USAGE_DAYS.format(rows=rows)):
        closing[delivery, month][day] = ends or closing[delivery, month].get(day)
    keyed = f"(SELECT *, {KEY} AS account_key FROM {rows})"
    arrivals: dict[Account, set[Arrival]] = defaultdict(set)
    held = f"""SELECT account_key, vendor, min(min(holder)) OVER (PARTITION BY account_key), delivery, invoice_month
        FROM {keyed} GROUP BY account_key, vendor, delivery, invoice_month ORDER BY ALL"""
    for key, vendor, name, delivery, month in db.rows(held):
        arrivals[Account(key, vendor, name)].add((delivery, month))
    covering = _covering_arrivals(arrivals, closing)
    days = {own: _known_days([closing[arrival] for arrival in own]) for own in set(covering.values())}
    known = {account: days[own] for account, own in covering.items()}
    has_rivals = len({month for _, month in closing}) < len(closing)
    streams = stopped_streams(db, keyed, closing) if has_rivals else []
    return _with_streams(_named(known, arrivals), streams, known)


def _with_streams(feeds: Feeds, streams: Sequence[Stream], known: Mapping[Account, frozenset[date]]) -> Feeds:
    """Each stream that lacks days which its accounts have becomes a feed of its own."""
    coverage, cases = dict(feeds.coverage.days), []
    for stream in streams:
        accounts = [account for account in known if account.key in stream.account_keys]
        days = frozenset().union(*(known[account] for account in accounts))
        if lacking := {day for day in days if stream.stops <= day < stream.resumes}:
            name = f"{_title(accounts)}, {stream.label}"
            coverage[name] = coverage.get(name, days) - lacking
            cases.append(f"WHEN {is_among(stream.arrivals)} THEN {literal(name)}")
    return Feeds(Coverage(coverage), f"CASE {' '.join(cases)} ELSE {feeds.of_row} END") if cases else feeds


def _title(accounts: Sequence[Account]) -> str:
    """The first of one provider's accounts, or of some pipelines, and how many more there are."""
    whose = sorted(account.name or account.key.partition("|")[2] or "unnamed" for account in accounts)
    listed = f"{whose[0]} and {len(whose) - 1} more" if len(whose) > 1 else whose[0]
    return f"{accounts[0].provider} account {listed}" if accounts[0].provider else listed


def _groups(links: Iterable[Iterable[Hashable]]) -> dict[Hashable, frozenset]:
    """Each thing with all that a chain of links joins it to."""
    found: dict[Hashable, frozenset] = {}
    for link in set(map(frozenset, links)):
        group = link.union(*{found[member] for member in link if member in found})
        found |= dict.fromkeys(group, group)
    return found


def _covering_arrivals(
    arrivals: Mapping[Account, set[Arrival]], closing: Mapping[Arrival, Closing]
) -> dict[Account, frozenset[Arrival]]:
    """The deliveries whose days are known for each account. In a month in which it has rows, those that hold it or its
    companions in that month. In any other, those of the companions that it has ever arrived with."""
    singles = [[arrival] for own in arrivals.values() for arrival in own]
    links = [own for account, own in arrivals.items() if account.name is not None]
    in_month = _groups(singles + [[a for a in own if a[1] == month] for own in links for month in {a[1] for a in own}])
    plain = {arrival for account, own in arrivals.items() if account.provider is None for arrival in own}
    ever = _groups(singles + links)
    ever = _groups([*ever.values(), _in_sequence({ever[arrival] for arrival in plain}, closing)])
    found = {}
    for own in set(map(frozenset, arrivals.values())):
        months = {month for _, month in own}
        elsewhen = {other for group in {ever[a] for a in own} for other in group if other[1] not in months}
        found[own] = frozenset(elsewhen.union(*(in_month[arrival] for arrival in own)))
    return {account: found[frozenset(own)] for account, own in arrivals.items()}


def _in_sequence(groups: Iterable[frozenset[Arrival]], closing: Mapping[Arrival, Closing]) -> list[Arrival]:
    """The plain files that follow each other. They are one feed, even where all their pipelines differ."""
    days = {group: [day for arrival in group for day in closing[arrival]] for group in groups}
    spans = {group: (min(own), max(own)) for group, own in days.items() if own}
    return [
        arrival
        for group, (first, last) in spans.items()
        if sum(first <= end and start <= last for start, end in spans.values()) == 1
        for arrival in group
    ]


def _known_days(closings: Sequence[Closing]) -> frozenset[date]:
    closing: Closing = {}
    for day, ends in (item for each in closings for item in each.items()):
        closing[day] = max(filter(None, [ends, closing.get(day)]), default=None)
    return Feed(frozenset(closing), _unfinished_day(closing)).days if closing else frozenset()


def _unfinished_day(closing: Closing) -> date | None:
    """The last day, where its charges stop hours earlier than they usually do."""
    hours = {day: ends - datetime(day.year, day.month, day.day) for day, ends in closing.items() if ends}
    last = max(closing)
    if last not in hours or len(hours) < 2:
        return None
    usual = median_low(span for day, span in hours.items() if day != last)
    return last if hours[last] < usual - timedelta(hours=2) else None


def _named(known: Mapping[Account, frozenset[date]], arrivals: Mapping[Account, set[Arrival]]) -> Feeds:
    """The feeds: each provider's accounts with the same `known` days. Accounts are named only where it has others."""
    feeds: dict[tuple[str | None, frozenset[date]], list[Account]] = defaultdict(list)
    for account, days in known.items():
        feeds[account.provider, days].append(account)
    providers = [provider for provider, days in feeds if days]
    coverage: dict[str, frozenset[date]] = {}
    names: dict[str, str] = {}
    for (provider, days), accounts in feeds.items():
        files = sorted({Path(delivery).name for account in accounts for delivery, _ in arrivals[account]})
        name = provider or files[-1]
        if providers.count(provider) > 1 or not days:
            name = _title(accounts) if provider else f"{_title(accounts)} in {files[-1]}"
        names |= {account.key: name for account in accounts}
        if days:
            coverage[name] = days
    if len(set(names.values())) == 1:
        return Feeds(Coverage(coverage), literal(next(iter(names.values()))))
    pairs = ", ".join(f"{literal(key)}: {literal(name)}" for key, name in names.items())
    return Feeds(Coverage(coverage), f"MAP {{{pairs}}}[{KEY}]")
