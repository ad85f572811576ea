"""What became of each row of a file: how many were read, and why some count in no figure."""

from collections.abc import Iterable
from dataclasses import dataclass
from decimal import Decimal


@dataclass(frozen=True)
class PassedOver:
    """Rows of a file that count in no figure. `reason` follows their number, as in "3 rows of totals"."""

    reason: str
    rows: int
    is_repeat: bool = False
    amount: Decimal | None = None


@dataclass(frozen=True)
class RowCount:
    """A table's rows as counted in the file itself, without its header."""

    read: int
    passed_over: tuple[PassedOver, ...] = ()


def occurring(entries: Iterable[PassedOver]) -> tuple[PassedOver, ...]:
    return tuple(entry for entry in entries if entry.rows)
