"""Streams: daily spend that arrives in deliveries of its own, beside others for the same account.

An account may be exported in a file for each team, region or service. Its other files then say nothing of the days
that one of them lacks. File names are no evidence, so a stream is followed from one delivery to the next by its
kinds of spend: an account's service in one region, under one set of tags.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path

from meterbook.database import Database, literals
from meterbook.model.periods import Month, days_between
from meterbook.reading.deliveries.delivery import IS_USAGE

Arrival = tuple[str, date]  # A delivery, and one of its invoice months.

ONE_DAY = timedelta(1)
RECENT = timedelta(28)
NEARLY_EVERY_DAY = 0.9
LEAST_DAYS = 7
# A shorter stretch that begins within a month is taken for late rows.
LEAST_DAYS_FROM_MID_MONTH = 14


@dataclass(frozen=True)
class Stream:
    """A stream that lacks the days from `stops` until it `resumes`. `label` is what sets its spend apart."""

    label: str
    arrivals: frozenset[Arrival]
    account_keys: frozenset[str]
    stops: date
    resumes: date


@dataclass(eq=False)
class _Piece:
    """An arrival's usage. Its `span` has the quiet days between its `days` too.

    Its own kinds of spend are those that no other delivery has on the same days. `carriers` has, for each of them,
    all the pieces that ever hold it.
    """

    arrival: Arrival
    days: frozenset[date]
    span: frozenset[date]
    account_keys: frozenset[str] = frozenset()
    has_neighbours: bool = False
    is_mostly_own: bool = False
    carriers: list[list["_Piece"]] = field(default_factory=list)

    @property
    def last(self) -> date:
        return max(self.days)

    @property
    def relatives(self) -> set["_Piece"]:
        return {piece for pieces in self.carriers for piece in pieces}

    @property
    def stream(self) -> frozenset[Arrival]:
        """Its relatives, but for those that held all of their accounts' spend."""
        return frozenset(piece.arrival for piece in self.relatives if piece.has_neighbours)


def stopped_streams(db: Database, rows: str, days: Mapping[Arrival, Collection[date]]) -> list[Stream]:
    """Each place where a stream stops. `rows` are charges with an `account_key`; `days` are each arrival's of usage."""
    usage = f"(FROM {rows} WHERE {IS_USAGE} AND NOT is_billed_only)"
    pieces = _pieces(db, usage, days)
    gaps = {piece: gap for piece in pieces if (gap := _gap_after(piece))}
    return [
        Stream(
            label=_label(db, usage, piece),
            arrivals=piece.stream,
            account_keys=piece.account_keys,
            stops=stops,
            resumes=resumes,
        )
        for piece, (stops, resumes) in gaps.items()
        if not _is_renamed(piece, gaps, pieces)
    ]


def is_among(arrivals: Iterable[Arrival]) -> str:
    """SQL that is true on the rows of these arrivals."""
    names = [f"{month} {delivery}" for delivery, month in sorted(arrivals)]
    return f"concat(invoice_month, ' ', delivery) IN ({literals(names)})"


def _pieces(db: Database, usage: str, days: Mapping[Arrival, Collection[date]]) -> list[_Piece]:
    """There are none where no account has two deliveries on one day, which spares most bills the work."""
    pieces = {arrival: _Piece(arrival, frozenset(own), _span(own)) for arrival, own in days.items()}
    accounts = db.rows(f"""
        SELECT delivery, invoice_month, list(DISTINCT account_key), bool_or(deliveries > 1)
        FROM (SELECT *, count(*) OVER (PARTITION BY account_key, invoice_month, day) AS deliveries
              FROM (SELECT DISTINCT delivery, invoice_month, account_key, day FROM {usage}))
        GROUP BY ALL ORDER BY 1, 2""")
    if not any(has_neighbours for *_, has_neighbours in accounts):
        return []
    for delivery, month, keys, has_neighbours in accounts:
        if piece := pieces.get((delivery, month)):
            piece.account_keys, piece.has_neighbours = frozenset(keys), has_neighbours
    daily = f"""SELECT delivery, invoice_month, hash(account_key, service, region, tags) AS kind, day,
        sum(effective) AS cost FROM {usage} GROUP BY ALL"""
    kinds = f"""SELECT delivery, invoice_month, kind, sum(cost) AS cost, avg((deliveries = 1)::INT) > 0.5 AS is_own
        FROM (SELECT *, count(*) OVER (PARTITION BY kind, day) AS deliveries FROM ({daily})) GROUP BY ALL"""
    with db.temporary("kinds", kinds) as table:
        mostly_own = db.rows(f"""SELECT delivery, invoice_month FROM {table}
            GROUP BY ALL HAVING 2 * sum(cost) FILTER (is_own) > sum(abs(cost))""")
        holders = db.values(f"""SELECT DISTINCT list_sort(list((delivery, invoice_month, is_own)))
            FROM {table} GROUP BY kind""")
    for arrival in pieces.keys() & set(mostly_own):
        pieces[arrival].is_mostly_own = True
    for held in holders:
        is_own = {pieces[delivery, month]: own for delivery, month, own in held if (delivery, month) in pieces}
        carriers = list(is_own)
        for piece in filter(is_own.get, carriers):
            piece.carriers.append(carriers)
    return [pieces[arrival] for arrival in sorted(pieces)]


def _span(days: Collection[date]) -> frozenset[date]:
    """Month by month, so that a late row does not vouch for the weeks after it."""
    months: dict[Month, list[date]] = defaultdict(list)
    for day in days:
        months[Month.of(day)].append(day)
    return frozenset(day for own in months.values() for day in days_between(min(own), max(own)))


def _gap_after(piece: _Piece) -> tuple[date, date] | None:
    """Where a daily stream stops with this piece: the first day that it lacks, and the day on which it goes on."""
    if not (piece.has_neighbours and piece.is_mostly_own):
        return None
    last = piece.last
    if any(last + ONE_DAY in other.span for carriers in piece.carriers for other in carriers):
        return None
    relatives = piece.relatives
    recent = frozenset(day for other in relatives for day in other.days if last - RECENT < day <= last)
    if not _is_daily(recent):
        return None
    # A stream that rests at weekends has not stopped on a Friday.
    weekdays = {day.weekday() for day in recent}
    stops = next(day for day in days_between(last + ONE_DAY, last + 7 * ONE_DAY) if day.weekday() in weekdays)
    resumes = min((day for other in relatives for day in other.days if day > last), default=date.max)
    return (stops, resumes) if stops < resumes else None


def _is_daily(days: frozenset[date]) -> bool:
    """Whether there is cost on nearly every day, or nearly every one of the same weekdays."""
    first, weekdays = min(days), {day.weekday() for day in days}
    due = [day for day in days_between(first, max(days)) if day.weekday() in weekdays]
    least = LEAST_DAYS if first.day == 1 else LEAST_DAYS_FROM_MID_MONTH
    return len(days) >= least and len(days) > NEARLY_EVERY_DAY * len(due)


def _is_renamed(piece: _Piece, stopped: Collection[_Piece], pieces: Sequence[_Piece]) -> bool:
    """Whether as many deliveries of new spend begin on the next day as stopped, as they do when tags change."""
    last = piece.last
    ending = [other for other in stopped if other.last == last and other.account_keys & piece.account_keys]
    beginning = [
        other
        for other in pieces
        if other.account_keys & piece.account_keys
        and other.is_mostly_own
        and min(day for relative in other.relatives for day in relative.days) == last + ONE_DAY
    ]
    return len(beginning) >= len(ending)


def _label(db: Database, usage: str, piece: _Piece) -> str:
    """The service, region or tag that most of a piece's cost has and its neighbours lack, or else its file's name."""
    delivery, month = piece.arrival
    tags = """CASE WHEN tags LIKE '%{%' THEN list_transform(list_zip(json_keys(tags), tags ->> '$.*'),
        lambda tag: regexp_replace(tag[1], '^.*[/:]', '') || ' ' || nullif(trim(tag[2]), '')) END"""
    labels = db.values(f"""
        WITH kinds AS (
            SELECT {is_among(piece.stream)} AS is_own, service, region, tags, sum(abs(effective)) AS cost
            FROM {usage} WHERE invoice_month = '{month}' AND account_key IN ({literals(sorted(piece.account_keys))})
            GROUP BY ALL)
        SELECT label FROM (SELECT *, unnest(list_concat([service, region], {tags})) AS label FROM kinds)
        WHERE label IS NOT NULL GROUP BY label
        HAVING bool_and(is_own) AND 2 * sum(cost) > (SELECT sum(cost) FROM kinds WHERE is_own)
        ORDER BY sum(cost) DESC, label ILIKE 'team %' DESC, bool_or(label IN (service, region)) DESC, label LIMIT 1""")
    return labels[0] if labels else Path(delivery).name
