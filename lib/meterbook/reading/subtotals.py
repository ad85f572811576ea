"""Rows of totals among costs that someone keeps by hand.

Words make a row a suspect, and arithmetic decides: its amount must be the sum of a day, a month, a year or the whole
file, for all rows or for those that share a label with it, or the sum of a block of rows next to it.
"""

import re
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal
from functools import lru_cache
from pathlib import Path

from meterbook.database import Database, literal, literals, read_parquet, trimmed
from meterbook.model.errors import InputError, quoted
from meterbook.model.money import ZERO
from meterbook.reading.accounting import PassedOver
from meterbook.reading.diagnosis import LISTED_FAULTS
from meterbook.reading.typed import Reader
from meterbook.sources.plain import LOOSE_TOTAL_WORDS, TOTAL_WORDS

FILLERS = r"grand|sub|of|for|all|the|costs?|spend|amount|pipelines|teams|net|daily|monthly|month|général|general"
WORDED = f"(^|[^a-z])({TOTAL_WORDS})($|[^a-z_])"
HALF_CENT = Decimal("0.005")
# A day with more rows that merely lack a pipeline, or hint at a total, has line items and no totals in them.
MOST_HINTS_A_DAY = 100
# A key is a period (a day, month or year as the start of an ISO date, or ""), a label or "", and a currency.
Key = tuple[str, str, str]


@dataclass(frozen=True)
class Sum:
    amount: Decimal = ZERO
    rows: int = 0

    def __add__(self, other: "Sum") -> "Sum":
        return Sum(self.amount + other.amount, self.rows + other.rows)

    def __sub__(self, other: "Sum") -> "Sum":
        return Sum(self.amount - other.amount, self.rows - other.rows)


@dataclass(frozen=True)
class Suspect:
    """A row that may be a total. `above` sums the rows before it that are not suspects."""

    number: int
    day: str | None
    amount: Decimal
    currency: str
    pipeline: str | None
    labels: tuple[str, ...]
    above: Sum

    @property
    def alone(self) -> Sum:
        return Sum(self.amount, 1)

    @property
    def keys(self) -> list[Key]:
        names = {"", *map(str.lower, self.labels)}
        return [(period, name, self.currency) for period in _periods(self.day) for name in names]

    @property
    def total_label(self) -> str | None:
        """The label by which the row says that it is a total. A team may be called Total Rewards."""
        for label in self.labels:
            may_say_more = label == self.pipeline or self.pipeline is None or self.day is None
            if _says_total(label) and (may_say_more or not _stem(label)):
                return label
        return None

    @property
    def subjects(self) -> set[str]:
        """The labels of the rows that it may sum, where "" stands for any."""
        stems = {_stem(label) if _hints_at_total(label) else label.lower() for label in self.labels}
        if self.total_label or not stems or (self.pipeline and " " in self.pipeline):
            return stems | {""}
        return stems

    @property
    def hints(self) -> tuple[str, ...]:
        return tuple(filter(_hints_at_total, self.labels))

    @property
    def may_be_total(self) -> bool:
        return self.pipeline is None or self.day is None or bool(self.hints)


def _periods(day: str | None) -> list[str]:
    return [day, day[:7], day[:4], ""] if day else [""]


def _words(label: str) -> list[str]:
    return re.findall(r"[^\W_]+", label.lower())


@lru_cache(maxsize=4096)
def _stem(label: str) -> str:
    """What a total is of.

    >>> _stem("Total for data-eng:"), _stem("Grand total"), _stem("ingest_total")
    ('data-eng', '', 'ingest')
    """
    word = rf"(?:{TOTAL_WORDS}|{LOOSE_TOTAL_WORDS}|{FILLERS})"
    return re.sub(rf"^[\W_]*(?:{word}(?:[\W_]+|$))*|(?:[\W_]+{word})*[\W_]*$", "", label.lower())


@lru_cache(maxsize=4096)
def _says_total(label: str) -> bool:
    """Whether it is a phrase about a total, and not a name such as total_orders."""
    words = _words(label)
    is_total = [bool(re.fullmatch(TOTAL_WORDS, word)) for word in words]
    if not any(is_total):
        return False
    if re.search(r"[\s:(]", label):
        return is_total[0] or is_total[-1] or not _stem(label)
    return all(total or word in ("grand", "sub") for word, total in zip(words, is_total, strict=True))


@lru_cache(maxsize=4096)
def _hints_at_total(label: str) -> bool:
    words = _words(label)
    if _stem(label) and not re.search(r"[\s:(]", label):
        words = words[-1:]
    return label.lower() == "σ" or any(re.fullmatch(f"{TOTAL_WORDS}|{LOOSE_TOTAL_WORDS}", word) for word in words)  # noqa: RUF001


def without_totals(db: Database, reader: Reader) -> tuple[Reader, PassedOver]:
    """A reader of the other rows. A row that calls itself a total and is none is refused."""
    reader = _numbered(db, reader)
    rows = _typed_rows(db, reader)
    months = _monthly_totals(db, rows)
    rows = _without(rows, set(months))
    suspects = _suspects(db, rows)
    totals = _totals(suspects, _sums(db, rows, suspects)) if suspects else set()
    amounts = months | {row.number: row.amount for row in suspects if row.number in totals}
    amounts |= _captioned_totals(db, _without(rows, totals))
    left = [row for row in suspects if row.number not in amounts and row.total_label]
    # A column that says "sum" on every row describes the figures, and doubles nothing.
    if left and len(left) == db.values(f"SELECT count(*) FROM {rows}")[0]:
        left = [row for row in left if row.pipeline in (None, row.total_label)]
    # Beside an unreadable amount no total adds up, and the scan goes on to name that amount.
    unreadable = (
        f"FROM {reader.sheet.scan} WHERE {reader.text('billed')} IS NOT NULL AND {reader.value('billed')} IS NULL"
    )
    if left and not db.any(unreadable):
        raise InputError("\n".join(_unexplained(reader, row) for row in left[:LISTED_FAULTS]))
    kept = _without(reader.sheet.scan, set(amounts))
    reader = replace(reader, sheet=replace(reader.sheet, scan=kept), may_hold_totals=False)
    return reader, PassedOver("rows of totals", len(amounts), amount=sum(amounts.values(), ZERO))


def _without(rows: str, numbers: set[int]) -> str:
    return f"(FROM {rows} WHERE number NOT IN (SELECT unnest({sorted(numbers)}::BIGINT[])))"


def _monthly_totals(db: Database, rows: str) -> dict[int, Decimal]:
    """The amounts, by number, of rows that are dated with a month and sum their pipeline's days in it."""
    found = db.rows(f"""SELECT number, amount FROM {rows} WINDOW own AS (PARTITION BY left(day, 7), currency, pipeline)
        QUALIFY is_monthly AND abs(amount - sum(amount) FILTER (NOT is_monthly) OVER own)
            <= {HALF_CENT} * (2 * sqrt(count(*) OVER own))""")
    return dict(found)


def _captioned_totals(db: Database, rows: str) -> dict[int, Decimal]:
    """The amounts, by number, of a caption whose every row sums the others of its file, month, or month so far.

    The sum must span days, since one pipeline may well cost as much as two others.
    """
    spans = ["", ", left(day, 7)", ", left(day, 7) ORDER BY day"]
    adds_up = " OR ".join(
        f"""abs(amount - sum(amount) OVER (PARTITION BY currency{span})
            + sum(amount) OVER (PARTITION BY currency, pipeline{span})) <= {2 * HALF_CENT}"""
        for span in spans
    )
    found = db.rows(f"""
        WITH days AS (
            SELECT day, currency, CASE WHEN is_captioned THEN pipeline END AS pipeline, sum(amount) AS amount,
                count(*) AS parts, min(number) AS number FROM {rows} GROUP BY ALL),
        sums AS (
            SELECT *, parts = 1 AND amount <> 0 AND ({adds_up}) AS adds_up,
                sum(parts) OVER month - sum(parts) OVER own AS others,
                count(DISTINCT day) OVER month AS month_days
            FROM days WINDOW month AS (PARTITION BY currency, left(day, 7)),
                own AS (PARTITION BY currency, pipeline, left(day, 7)))
        SELECT number, amount FROM sums WHERE pipeline IS NOT NULL AND day IS NOT NULL
        WINDOW caption AS (PARTITION BY pipeline)
        QUALIFY bool_and(adds_up) OVER caption AND bool_or(others > 2 AND month_days > 1) OVER caption""")
    return dict(found)


def _copied(db: Database, rows: str) -> str:
    copy = Path(tempfile.mkdtemp(dir=db.scratch)) / "rows.parquet"
    db.write(rows, copy)
    return read_parquet(copy)


def _numbered(db: Database, reader: Reader) -> Reader:
    db.run("SET preserve_insertion_order = true")
    try:
        rows = _copied(db, f"SELECT *, row_number() OVER () AS number FROM {reader.sheet.scan}")
    finally:
        db.run("SET preserve_insertion_order = false")
    return replace(reader, sheet=replace(reader.sheet, scan=rows, number="number", is_columnar=False))


def _typed_rows(db: Database, reader: Reader) -> str:
    """SQL for the rows that have an amount."""
    labels = [trimmed(column) for column in reader.label_columns]
    labels.append(f"CASE WHEN day IS NULL THEN {reader.text('starts')} END")
    currency = f"upper({reader.text('currency')})" if "currency" in reader.present else "NULL"
    typed = f"""SELECT number, strftime({reader.value("starts")}, '%Y-%m-%d') AS day,
            {reader.value("billed")} AS amount, coalesce({currency}, '') AS currency,
            {reader.text("pipeline")} AS pipeline,
            list_filter([{", ".join(labels)}], lambda label: label IS NOT NULL) AS labels,
            {reader.hints_at_total} AS hints, {reader.is_captioned} AS is_captioned,
            {reader.is_monthly} AS is_monthly FROM {reader.sheet.scan}"""
    rows = _copied(db, f"FROM ({typed}) WHERE amount IS NOT NULL")
    quiet_days = f"SELECT day FROM {rows} WHERE hints GROUP BY day HAVING count(*) <= {MOST_HINTS_A_DAY}"
    return f"""(SELECT *, day IS NULL OR hints AND (coalesce(day IN ({quiet_days}), false)
        OR number = (SELECT max(number) FROM {rows})
        OR regexp_matches(lower(labels::VARCHAR), {literal(WORDED)})) AS is_suspect FROM {rows})"""


def _suspects(db: Database, rows: str) -> list[Suspect]:
    # The other rows are summed in stretches first, each under the suspect that ends it.
    found = db.rows(f"""
        WITH suspects AS (FROM {rows} WHERE is_suspect),
        stretches AS (
            SELECT suspects.number, sum(other.amount) AS stretch, count(*) AS stretch_rows
            FROM {rows} other ASOF JOIN suspects ON other.number < suspects.number
            WHERE NOT other.is_suspect GROUP BY ALL)
        SELECT number, day, amount, currency, pipeline, labels,
            sum(coalesce(stretch, 0)) OVER above, sum(coalesce(stretch_rows, 0)) OVER above
        FROM suspects LEFT JOIN stretches USING (number) WINDOW above AS (ORDER BY number) ORDER BY number""")
    return [
        Suspect(number, day, amount, currency, pipeline, tuple(labels), Sum(above, count))
        for number, day, amount, currency, pipeline, labels, above, count in found
    ]


def _sums(db: Database, rows: str, suspects: Sequence[Suspect]) -> dict[Key, Sum]:
    """The sums of the rows that are not suspects."""
    names = literals({""}.union(*(row.subjects for row in suspects)))
    found = db.rows(f"""
        SELECT left(day, length), name, currency, sum(amount), count(*)
        FROM (SELECT *, unnest(list_distinct(list_append(list_transform(labels, lambda l: lower(l)), ''))) AS name
              FROM {rows} WHERE NOT is_suspect), (VALUES (10), (7), (4), (0)) periods(length)
        WHERE name IN (SELECT unnest([{names}])) GROUP BY ALL""")
    return {(period, name, currency): Sum(amount, count) for period, name, currency, amount, count in found}


def _totals(suspects: Sequence[Suspect], sums: dict[Key, Sum]) -> set[int]:
    """The numbers of the rows that are totals. Suspects that prove to be costs are then parts of others' sums."""
    costs = {row.number for row in suspects if not row.may_be_total}
    totals = _adding_up(suspects, sums, costs)
    costs = {row.number for row in suspects if row.number not in totals and not row.total_label}
    return totals | _adding_up(suspects, sums, costs)


def _adding_up(suspects: Sequence[Suspect], plain_sums: dict[Key, Sum], costs: set[int]) -> set[int]:
    sums = defaultdict(Sum, plain_sums)
    above, edges, extra = {}, [Sum()], Sum()
    for row in suspects:
        above[row.number] = row.above + extra
        if row.number in costs:
            extra += row.alone
            for key in row.keys:
                sums[key] += row.alone
        else:
            edges.append(above[row.number])
    whole = sum((found for key, found in sums.items() if key[:2] == ("", "")), Sum())
    edges.append(whole)
    months = {period for period, _, _ in sums if len(period) == len("2026-06")}
    currencies = {currency for _, _, currency in sums}

    def candidates(row: Suspect, edge: int) -> Iterator[Sum]:
        own = set(row.keys) if row.number in costs else set()
        for period in _periods(row.day) if row.day else ["", *months]:
            for name in row.subjects:
                for currency in [row.currency] if row.currency else currencies:
                    key = (period, name, currency)
                    yield sums.get(key, Sum()) - (row.alone if key in own else Sum())
        here = above[row.number]
        if "" in row.subjects:
            yield here - edges[edge]
        if row.total_label:
            yield from (here - earlier for earlier in reversed(edges[:edge]))
            yield from (later - here for later in edges[edge + 2 :])

    matches, edge = [], 0
    for row in suspects:
        fitting = (parts for parts in candidates(row, edge) if _comes_to(row, parts))
        if row.may_be_total and (first := next(fitting, None)):
            is_sure = row.total_label or not row.day or first.rows > 1 or any(parts.rows > 1 for parts in fitting)
            matches.append((row, is_sure))
        edge += row.number not in costs
    # A group of one row has its subtotal too, where the same words sum several rows elsewhere.
    proven = {row.hints for row, is_sure in matches if is_sure and row.hints}
    found = [row for row, is_sure in matches if is_sure or row.hints in proven]
    # A row without a pipeline equals a day's other rows now and then by chance, which a real total does every time.
    alike, adding_up = Counter(row.labels for row in suspects), Counter(row.labels for row in found)
    return {
        row.number
        for row in found
        if row.total_label
        or row.day is None
        or 2 * adding_up[row.labels] > alike[row.labels]
        or _comes_to(row, whole - (row.alone if row.number in costs else Sum()))
    }


def _comes_to(row: Suspect, parts: Sum) -> bool:
    if not row.total_label and row.day and not (row.hints and row.amount):
        return parts.rows > 1 and row.amount != 0 and abs(row.amount - parts.amount) <= HALF_CENT
    # Each part may have been rounded to a cent after the total was taken.
    allowance = HALF_CENT * min(parts.rows + 1, 2 * int(abs(parts.rows) ** 0.5) + 2)
    return parts.rows > 0 and abs(row.amount - parts.amount) <= allowance


def _unexplained(reader: Reader, row: Suspect) -> str:
    return (
        f"{reader.sheet.row_label(row.number)}: {quoted(row.total_label or '')} "
        f"looks like a total, but its {row.amount.normalize():,f} is not the sum of other rows. "
        "Correct or remove the row. If it is a cost of its own, give it a name without spaces, such as total_orders."
    )
