"""Deliveries compared line by line. A bill's rows have no ids, so a line is known by whose it is, for what and when."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from functools import cached_property
from itertools import combinations_with_replacement

from meterbook.database import Database, Table, trimmed
from meterbook.model.tables.costs import DETAILS
from meterbook.reading.deliveries.delivery import IS_USAGE, Delivery
from meterbook.reading.reductions import cleaned
from meterbook.sources.source import Source

# Lines are compared without any further dimension, so that a version that lacks one still matches one that has it.
LABELS = ("provider", "account", "service", *DETAILS.split())
# The hours of its first day that a line spans, a bit for each.
_END_HOUR = "coalesce(ceil(epoch(ends - date_trunc('day', starts)) / 3600), 24)"
_FIRST_BIT, _END_BIT = "(1 << hour(starts)::INT)", f"(1 << least(greatest({_END_HOUR}, hour(starts) + 1), 24)::INT)"
HOURS = f"({_END_BIT} - {_FIRST_BIT})"
# Version 1 of the history kept only a day's first and last hour, and may have had no cost between them.
STORED_HOURS = f"coalesce(hours, {HOURS})", f"coalesce(hours, {_FIRST_BIT} | ({_END_BIT} >> 1))"
WHOLE_DAY = 2**24 - 1

# A spreadsheet drops an id's leading zeros, or rounds it to 1.23E+11. FOCUS writes Azure's as a path.
ACCOUNT = r"""CASE WHEN NOT regexp_full_match(account, '(?i)[\d.,]+e\+\d+')
    THEN regexp_replace(lower(split_part(account, '/', -1)), '^0+', '') END"""
TAGS = r"""CASE WHEN json_valid(tags) THEN nullif(array_to_string(list_sort(list_filter(
    list_transform(list_zip(json_keys(tags), tags ->> '$.*'),
                   lambda tag: regexp_replace(lower(tag[1]), '\W|_', '', 'g') || '=' || nullif(trim(tag[2]), '')),
    lambda tag: tag IS NOT NULL)), ','), '') END"""
BILL_NAMES = {
    "account": ACCOUNT,
    "payer": "ltrim(lower(billing_account), '0')",
    "provider": "lower(provider)",
    "service": "lower(service)",
    "sku": "lower(sku)",
    "currency": "upper(currency)",
    "resource": f"nullif(lower({trimmed('resource')}), 'null')",
    "tags": TAGS,
    "variant": "lower(variant)",
}
PLAIN_NAMES = BILL_NAMES | {
    "account": "coalesce(lower(trim(tags ->> 'pipeline')), '')",
    "tags": "nullif(lower(trim(tags ->> 'team')), '')",
    "resource": "NULL::VARCHAR",  # It is part of the variant, and does not stand in for the team.
}


@dataclass(frozen=True)
class Side:
    """One side's lines on a day. `uncovered` counts those with money that the other side lacks, wholly or for some
    hours, and `fuller` those of which it has more rows than the other."""

    lines: int
    uncovered: int
    fuller: int
    money: float
    hours: int


@dataclass(frozen=True)
class Day:
    """Two deliveries on one day. Of the `shared` lines, `differing` counts those whose amounts differ, `other_usage`
    those whose quantities do, and `named_alike` those that stay shared if a name that one side never gives is taken
    for a difference. `retagged` ones differ in their amounts and their tags, and `rebilled` ones in their invoice."""

    day: date
    old: Side
    new: Side
    shared: int
    differing: int
    other_usage: int
    named_alike: int
    retagged: int
    rebilled: int


def names_in(source: Source) -> dict[str, str]:
    """SQL for each name of a line."""
    return PLAIN_NAMES if source.name == "costs" else BILL_NAMES


def _line(names: frozenset[str]) -> str:
    """SQL for a line's identity, from the names that both sides give.

    Tags tell lines apart only where no resource does, since vendors fill them in later.
    """

    def first(*choices: str) -> str:
        return f"coalesce({', '.join([*(name for name in choices if name in names), '0::UBIGINT'])})"

    singles = ", ".join(first(name) for name in ("service", "sku", "currency"))
    if any(name.startswith("variant") for name in names):
        singles += ", variant"
    return f"hash({first('account', 'payer', 'provider')}, {first('resource', 'tags')}, category, {singles})"


@dataclass(frozen=True)
class Spend:
    """The lines of one format's deliveries for one month, each under the position of its delivery as `number`.

    `given` has the deliveries in that order, with the names that their lines give.
    """

    db: Database
    lines: Table
    given: dict[Delivery, frozenset[str]]

    @cached_property
    def numbers(self) -> dict[Delivery, int]:
        return {delivery: number for number, delivery in enumerate(self.given)}

    def sharers(self) -> dict[Delivery, set[Delivery]]:
        """For each delivery, the others that hold one of its lines in the same hour."""
        alike: dict[frozenset[str], list[int]] = defaultdict(list)
        for delivery, names in self.given.items():
            alike[names].append(self.numbers[delivery])
        deliveries = list(self.numbers)
        found: dict[Delivery, set[Delivery]] = defaultdict(set)
        for pair in combinations_with_replacement(alike, 2):
            line = _line(pair[0] & pair[1])
            a, b = (f"(SELECT *, {line} AS line FROM {self.lines} WHERE number IN {alike[names]})" for names in pair)
            for first, second in self.db.rows(f"""SELECT DISTINCT a.number, b.number FROM {a} a JOIN {b} b
                    USING (line, day)
                    WHERE a.number <> b.number AND a.hours & b.hours <> 0 AND (a.has_money OR b.has_money)"""):
                if deliveries[first].is_rival_of(deliveries[second]):
                    found[deliveries[first]].add(deliveries[second])
                    found[deliveries[second]].add(deliveries[first])
        return found

    def compare(self, old: Delivery, new: Sequence[Delivery]) -> list[Day]:
        """What still counts of each side, on every day that either has."""
        names = self.given[old] & frozenset().union(*(self.given[each] for each in new))

        def lines(side: Sequence[Delivery]) -> str:
            rows = " OR ".join(f"number = {self.numbers[each]} AND {each.kept}" for each in side)
            return f"""(SELECT day, {_line(names)} AS line, min(starts) AS starts, bit_or(hours) AS hours,
                bit_or(sure_hours) AS sure_hours, sum(line_count) AS line_count,
                sum(billed) AS billed, sum(effective) AS effective,
                sum(quantity) AS quantity, bool_or(has_money) AS has_money,
                list_distinct(list(tags)) AS tags, list_distinct(list(invoice)) AS invoices,
                list(DISTINCT {_line(frozenset(BILL_NAMES) - {"variant"})}) AS full
                FROM {self.lines} WHERE {rows} GROUP BY 1, 2)"""

        def side(own: str, other: str) -> str:
            is_covered = f"coalesce({own}.sure_hours & ~{other}.hours = 0 AND {own}.starts = {other}.starts, false)"
            return f"""count({own}.hours), count(*) FILTER ({own}.has_money AND NOT {is_covered}),
                count(*) FILTER ({own}.line_count > {other}.line_count),
                coalesce(sum(greatest(abs({own}.billed), abs({own}.effective))), 0)::DOUBLE,
                coalesce(bit_or({own}.hours), 0)"""

        def are_other(names: str) -> str:
            return f"len(a.{names}) > 0 AND len(b.{names}) > 0 AND NOT list_has_any(a.{names}, b.{names})"

        is_shared = "a.hours & b.hours <> 0 AND (a.has_money OR b.has_money)"
        differs = "abs(a.billed - b.billed) + abs(a.effective - b.effective) > 1e-9"
        rows = self.db.rows(f"""SELECT day, {side("a", "b")}, {side("b", "a")}, count(*) FILTER ({is_shared}),
                count(*) FILTER ({is_shared} AND {differs}),
                count(*) FILTER ({is_shared} AND abs(a.quantity - b.quantity) > 1e-6 * abs(a.quantity)),
                count(*) FILTER ({is_shared} AND list_has_any(a.full, b.full)),
                count(*) FILTER ({is_shared} AND {differs} AND {are_other("tags")}),
                count(*) FILTER ({is_shared} AND {are_other("invoices")})
            FROM {lines([old])} a FULL JOIN {lines(new)} b USING (day, line) GROUP BY day ORDER BY day""")
        return [Day(row[0], Side(*row[1:6]), Side(*row[6:11]), *row[11:]) for row in rows]


@contextmanager
def spend_of(db: Database, deliveries: Sequence[Delivery]) -> Iterator[Spend]:
    """Reads the deliveries in full, one by one, so that only one is being summed at a time."""
    with db.temporary("lines", _lines(deliveries[0], 0)) as lines:
        for number, delivery in enumerate(deliveries[1:], 1):
            db.run(f"INSERT INTO {lines} {_lines(delivery, number)}")
        counts = ", ".join(f"count({name})" for name in BILL_NAMES)
        rows = db.rows(f"SELECT min(variant_columns), {counts} FROM {lines} GROUP BY number ORDER BY number")
        given = {}
        for delivery, (columns, *row) in zip(deliveries, rows, strict=True):
            names = (name for name, count in zip(BILL_NAMES, row, strict=True) if count)
            given[delivery] = frozenset(name + columns if name == "variant" else name for name in names)
        yield Spend(db, lines, given)


def _lines(delivery: Delivery, number: int) -> str:
    hours, sure_hours = STORED_HOURS if delivery.is_stored else (HOURS, HOURS)
    days = f"""SELECT starts::DATE AS starts, {", ".join(LABELS)}, tags, resource, variant,
            CASE WHEN ends - starts > INTERVAL 25 HOUR
                THEN least((ends - INTERVAL 1 SECOND)::DATE, last_day(starts)) END AS last_day,
            bit_or({hours}) AS hours, bit_or({sure_hours}) AS sure_hours, count(*) AS line_count,
            sum(quantity) AS quantity, sum(billed) AS billed, sum(effective) AS effective
        FROM ({delivery.lines()}) GROUP BY ALL"""
    names = names_in(delivery.source)
    hashed = ", ".join(f"CASE WHEN ({sql}) IS NOT NULL THEN hash({sql}) END AS {name}" for name, sql in names.items())
    return f"""SELECT {number} AS number, starts, {each_day("starts")} AS day, {hashed},
            split_part(variant, ':', 1) AS variant_columns, ltrim(invoice_id, '0') AS invoice,
            hash(coalesce(lower(category), 'usage'), (discounting LIKE '%row' OR billed < 0) IS true) AS category,
            CASE WHEN last_day IS NULL THEN hours ELSE {WHOLE_DAY} END AS hours, sure_hours, line_count, quantity,
            billed, effective, coalesce(billed <> 0 OR effective <> 0, false) AS has_money
        FROM ({cleaned(days, delivery.source, LABELS)})"""


def each_day(day: str) -> str:
    """Usage that is summed over many days meets a daily export on each of them."""
    last = f"CASE WHEN {IS_USAGE} THEN coalesce(last_day, {day}) ELSE {day} END"
    return f"unnest(generate_series({day}, {last}, INTERVAL 1 DAY))::DATE"
