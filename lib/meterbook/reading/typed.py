"""A sheet as typed fields, and then as rows of a canonical table."""

from dataclasses import dataclass
from functools import cached_property

from meterbook.database import Database, identifier, literal, trimmed
from meterbook.model.money import SQL_DECIMAL
from meterbook.model.parameters import Parameters
from meterbook.model.tables import TABLES
from meterbook.reading import clock_changes
from meterbook.reading.accounting import PassedOver, RowCount, occurring
from meterbook.reading.recognition import Place
from meterbook.reading.sheets import Sheet
from meterbook.reading.spelling import Spelling, in_utc
from meterbook.sources.plain import LOOSE_TOTAL_WORDS, RUNS, TOTAL_WORDS
from meterbook.sources.source import Source, plain_name

UNREADABLE = "meterbook: unreadable value"
PLAUSIBLE_TIMES = "TIMESTAMP '1970-01-01' AND TIMESTAMP '2200-01-01'"
TIME_KINDS = ("time", "local", "date")
NUMBER_TYPES = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT", "HUGEINT", "UINTEGER", "UBIGINT", "DECIMAL", "DOUBLE")


@dataclass(frozen=True)
class Reader:
    """Builds the SQL that reads one sheet as one source. While it `may_hold_totals`, a hint of one fails the scan."""

    sheet: Sheet
    source: Source
    spelling: Spelling
    timezone: str
    may_hold_totals: bool = False

    @cached_property
    def present(self) -> dict[str, Place]:
        """The fields that the sheet has, with their places."""
        return self.sheet.header.fields_of(self.source)

    @property
    def number_type(self) -> str:
        """Exact decimals are slower, and only tables that hold money need them."""
        return SQL_DECIMAL if SQL_DECIMAL in TABLES[self.source.table].columns.values() else "DOUBLE"

    def heading(self, name: str) -> str:
        place = self.present[name]
        return ".".join([self.sheet.header.names[place.column].strip(), *place.inside])

    def raw(self, name: str) -> tuple[str, str]:
        """SQL for a present field as the file has it, and its type."""
        place = self.present[name]
        column, sql_type = f"c{place.column}", self.sheet.types[place.column]
        if place.inside:
            document = f"TRY_CAST({column} AS JSON)" if sql_type == "VARCHAR" else f"to_json({column})"
            return f"({document} ->> {literal('$.' + '.'.join(place.inside))})", "VARCHAR"
        return column, sql_type

    def text(self, name: str) -> str:
        """SQL for a present field as text, NULL where it is blank."""
        text = f"{self.raw(name)[0]}::VARCHAR"
        return trimmed(text) if self.spelling.learnt else text

    def value(self, name: str) -> str:
        """SQL for a present field as its kind, NULL where it is blank or unreadable."""
        kind = self.source.fields[name].kind
        column, sql_type = self.raw(name)
        if kind == "number":
            if sql_type.startswith(NUMBER_TYPES):
                return f"TRY_CAST({column} AS {self.number_type})"
            spelling = self.spelling if sql_type == "VARCHAR" else Spelling()
            return spelling.number(self.text(name), self.number_type)
        if kind in TIME_KINDS:
            zone = {"time": "UTC", "local": self.timezone, "date": None}[kind]
            if sql_type.startswith(("TIMESTAMP", "DATE")):
                return in_utc(f"{column}::TIMESTAMP", zone if zone and "ZONE" not in sql_type else "UTC")
            return self.spelling.time(self.text(name), zone)
        if kind == "text":
            return f"{column}::VARCHAR"
        return column if kind == "nested" or sql_type == "VARCHAR" else f"to_json({column})::VARCHAR"

    def faulty(self, name: str, value: str) -> str | None:
        """SQL that is true where the field's value is unreadable, or absent though required."""
        field = self.source.fields[name]
        if field.kind not in ("number", *TIME_KINDS):
            return f"coalesce({value}, '') IN ('', ' ')" if field.need == "value" else None
        column, sql_type = self.raw(name)
        written = self.text(name) if sql_type == "VARCHAR" else column
        unread = f"{value} IS NULL" + ("" if field.need == "value" else f" AND {written} IS NOT NULL")
        if field.kind == "number":
            return f"({unread} OR NOT isfinite({value}))" if self.number_type == "DOUBLE" else f"({unread})"
        # DuckDB reads 4/1/25 as the year 4.
        return f"({unread} OR {value} NOT BETWEEN {PLAUSIBLE_TIMES})"

    @property
    def filled(self) -> str:
        """SQL that is false for an empty row."""
        fields = self.source.fields
        needed = [name for name in self.present if fields[name].need or fields[name].kind == "number"]
        cells = [self.text(n) if self.raw(n)[1] == "VARCHAR" else self.raw(n)[0] for n in needed]
        return " OR ".join(f"{cell} IS NOT NULL" for cell in cells)

    @property
    def label_columns(self) -> list[str]:
        """The text columns that hold no amount, date or currency, whether the format knows them or not."""
        fields = self.source.fields
        others = {self.raw(name)[0] for name in self.present if fields[name].kind != "text" or name == "currency"}
        return [f"c{i}" for i, kind in enumerate(self.sheet.types) if kind == "VARCHAR" and f"c{i}" not in others]

    @property
    def hints_at_total(self) -> str:
        """SQL that is true for every row of totals, and for some others."""
        words = f"(^|[^a-z])({TOTAL_WORDS}|{LOOSE_TOTAL_WORDS}|\N{GREEK SMALL LETTER SIGMA})($|[^a-z_])"
        hints = [f"coalesce(regexp_matches(lower({column}), {literal(words)}), false)" for column in self.label_columns]
        return "(" + " OR ".join([f"coalesce(trim({self.raw('pipeline')[0]}::VARCHAR), '') = ''", *hints]) + ")"

    @property
    def is_captioned(self) -> str:
        """SQL that is true where the pipeline is a phrase or a period, and no name such as load_orders."""
        pattern = r"^[^a-z]|\s|^([mqy]td|cumulative|balance|month|.*to.date)$"
        return f"coalesce(regexp_matches({self.text('pipeline')}, {literal(pattern)}), false)"

    @property
    def is_monthly(self) -> str:
        """SQL that is true where the date names a month and no day."""
        pattern = r"\d{4}\D\d\d?|(\d\d?|\pL+)\W+\d{4}"
        return f"coalesce(regexp_full_match({self.text('starts')}, {literal(pattern)}), false)"

    def count_rows(self, db: Database) -> RowCount:
        """The sheet's rows, counted in a pass of their own so that what was read is no sum of what was kept."""
        is_left_out = f"CASE WHEN {self.filled} THEN NOT coalesce({self.source.where}, false) END"
        scanned, blank, left_out = db.rows(f"""SELECT count(*), count(*) FILTER (NOT ({self.filled})),
            count(*) FILTER ({is_left_out}) FROM {self._typed()}""")[0]
        counted = self.sheet.counted or RowCount(scanned)
        unfilled = PassedOver("rows with no date or figure", blank - self.sheet.blanked_rows)
        others = occurring([unfilled, PassedOver(self.source.left_out, left_out)])
        return RowCount(counted.read, counted.passed_over + others)

    def _typed(self) -> str:
        """SQL for the sheet's columns and the source's fields."""
        fields = {name: self._field(name) for name in self.source.fields}
        fields |= {f"has_{name}": str(name in self.present) for name in self.source.fields}
        has_clock_changes = self.source is RUNS and self.timezone != "UTC"
        if has_clock_changes:
            fields |= {f"written_{name}": self._local_time(name) for name in clock_changes.TIMES}
        typed = ", ".join(f"{sql} AS {identifier(name)}" for name, sql in fields.items())
        rows = f"(SELECT *, {typed} FROM {self.sheet.scan})"
        return clock_changes.settled(rows, self.timezone) if has_clock_changes else rows

    def _local_time(self, name: str) -> str:
        if name not in self.present or "ZONE" in self.raw(name)[1]:
            return "NULL::TIMESTAMP"
        column, sql_type = self.raw(name)
        is_time = sql_type.startswith(("TIMESTAMP", "DATE"))
        return f"{column}::TIMESTAMP" if is_time else self.spelling.local_time(self.text(name))

    def canonical(self) -> str:
        """SQL for the canonical rows, with `tags` still as mapped. It fails on a faulty value."""
        source = self.source
        faults = [fault for name in self.present if (fault := self.faulty(name, identifier(name)))]
        if self.may_hold_totals:
            faults += [self.hints_at_total, self.is_captioned, self.is_monthly]
        columns = []
        for name, sql_type in TABLES[source.table].columns.items():
            mapped = source.mapping.get(name, identifier(name) if name in source.fields else "NULL")
            if name == "currency" and (currency := self.spelling.currency or self.sheet.header.currency):
                mapped = f"coalesce({mapped}, {literal(currency)})"
            columns.append(f"({mapped}){'' if name == 'tags' else f'::{sql_type}'} AS {identifier(name)}")
        return f"""SELECT {", ".join(columns)} FROM {self._typed()}
            WHERE CASE WHEN {" OR ".join(faults)}
                       THEN CASE WHEN {self.filled} THEN error('{UNREADABLE}') ELSE false END
                       ELSE {source.where} END"""

    def _field(self, name: str) -> str:
        if name == "tags" and (wide := self._tag_columns()):
            return wide
        if name in self.present:
            return self.value(name)
        kind = self.source.fields[name].kind
        return "NULL::" + (self.number_type if kind == "number" else "TIMESTAMP" if kind in TIME_KINDS else "VARCHAR")

    def _tag_columns(self) -> str | None:
        """One struct of all the one-column-per-tag headers. Keys that differ only in case are merged."""
        columns: dict[str, list[str]] = {}
        for position, heading in enumerate(self.sheet.header.names):
            if self.source.tag_column and (key := self.source.tag_column(heading)):
                key = next((known for known in columns if plain_name(known) == plain_name(key)), key)
                columns.setdefault(key, []).append(f"nullif(c{position}::VARCHAR, '')")
        entries = [f"{literal(key)}: coalesce({', '.join(cells)})" for key, cells in columns.items()]
        return f"{{{', '.join(entries)}}}" if entries else None


def strict_reader(sheet: Sheet, source: Source, parameters: Parameters) -> Reader:
    """The reader for the first scan, which takes only the spelling that the format's vendor writes."""
    is_month_first = source.month_first and parameters.reading.date_order != "day-first"
    spelling = Spelling(date_order="month-first" if is_month_first else None)
    return Reader(sheet, source, spelling, parameters.timezone, source.may_hold_totals)
