"""For each file, the rows read as the rows counted, plus repeats, plus those passed over and why."""

import re
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass

from meterbook.database import Database
from meterbook.display import words
from meterbook.reading.accounting import PassedOver, RowCount, occurring
from meterbook.reading.records import each_once, repeats
from meterbook.reading.scan import Export


@dataclass(frozen=True)
class RowAccount:
    """`read` is None for rows that come from no file, such as a history's."""

    read: int | None
    counted: int
    passed_over: tuple[PassedOver, ...]

    @property
    def unexplained(self) -> int:
        return 0 if self.read is None else self.read - self.counted - sum(entry.rows for entry in self.passed_over)

    def lines(self, money: words.Money | None) -> list[str]:
        """The equation, then each reason. Amounts are shown where the file has one currency."""
        repeated = sum(entry.rows for entry in self.passed_over if entry.is_repeat)
        others = sum(entry.rows for entry in self.passed_over) - repeated
        equation = f"{self.counted:,} counted + {words.count(repeated, 'repeat')} + {others:,} passed over"
        lines = [] if self.read is None else [f"{words.count(self.read, 'row')} read = {equation}"]
        for entry in self.passed_over:
            reason = entry.reason if re.match(r"(\w+ )?rows\b", entry.reason) else f"rows {entry.reason}"
            amount = f" ({money.exact(entry.amount)})" if money and entry.amount is not None else ""
            lines.append(f"  {entry.rows:,} {reason.replace('rows', 'row', 1) if entry.rows == 1 else reason}{amount}")
        return lines


def rows_in(db: Database, export: Export) -> int:
    counted = "coalesce(sum(line_count), 0)" if export.source.table == "charges" else "count(*)"
    return int(db.values(f"SELECT {counted} FROM {export.sql}")[0])


def among_records(db: Database, exports: Sequence[Export]) -> list[tuple[PassedOver, ...]]:
    """For each export, the rows that it holds and that count in no figure. One record with two amounts is refused."""
    found: list[tuple[PassedOver, ...]] = [() for _ in exports]
    for table in {export.source.table for export in exports}:
        own = {i: export for i, export in enumerate(exports) if export.source.table == table and not export.is_empty}
        repeated, scripts = repeats(db, list(own.values())), {}
        if own and table == "queries":
            distinct = each_once(db, list(own.values()))
            scripts = dict(db.rows(f"SELECT file, count(*) FROM {distinct} WHERE is_script GROUP BY file"))
        for file, (position, export) in enumerate(own.items()):
            same = PassedOver("rows of a record that another row holds", repeated.pop(export.label, 0), is_repeat=True)
            parents = PassedOver("rows of scripts, whose statements count instead", scripts.get(file, 0))
            found[position] = occurring([same, parents])
    return found


def accounts_of(db: Database, exports: Sequence[Export], held: Sequence[tuple[PassedOver, ...]]) -> list[RowAccount]:
    """`held` is what `among_records` gave. Each file that the scan left uncounted gets one more pass."""
    counts: dict[str, dict[str, RowCount]] = {}
    accounts = []
    for export, within in zip(exports, held, strict=True):
        read, passed_over = export.rows_read, export.passed_over
        if read is None and export.count_rows:
            if export.file not in counts:
                with closing(Database()) as own:  # Unpacked copies go with it.
                    counts[export.file] = export.count_rows(own)
            count = counts[export.file][export.label]
            read, passed_over = count.read, count.passed_over + passed_over
        counted = rows_in(db, export) - sum(entry.rows for entry in within)
        accounts.append(RowAccount(read, counted, passed_over + within))
    return accounts
