"""What readers of nested JSON share. They give rows directly, where a tabular format gives a SQL mapping."""

from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from meterbook.sources.source import Source

Row = dict[str, Any]


@dataclass(frozen=True)
class Part:
    """A document's rows for one table. `why_empty` says why a valid document has none."""

    source: Source
    rows: list[Row]
    why_empty: str | None = None


def at(value: Any, *path: str) -> Any:
    """The value down a path of keys, or None where the path ends early."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def utc(text: str | None) -> datetime | None:
    """An ISO time, which is UTC unless it states an offset.

    >>> str(utc("2026-03-01T01:00:00+02:00"))
    '2026-02-28 23:00:00'
    """
    if not text:
        return None
    time = datetime.fromisoformat(text)
    return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time


def required_utc(text: str) -> datetime:
    time = utc(text)
    if time is None:
        raise ValueError("a time is blank")
    return time


def count(value: Any) -> float | None:
    """A count, or None. Producers write an unknown one as -1, as text or not at all.

    >>> count("12"), count("-1"), count(None)
    (12.0, None, None)
    """
    try:
        number = float(value)
    except (TypeError, ValueError):
        return None
    return number if 0 <= number < float("inf") else None
