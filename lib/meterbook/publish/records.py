"""What the answers of an executed notebook recorded, and the summary and tables that follow from it."""

from dataclasses import dataclass
from itertools import count
from typing import Any

from meterbook.model import handover

# What `Answer.record` gives.
Record = dict[str, Any]
SCOPE_KEYS = ("month", "where")


@dataclass(frozen=True)
class Export:
    """A table as CSV, with the places of the columns that are text however they look."""

    csv: bytes
    text_columns: list[int]


def record_in(output: Any) -> Record | None:
    return output.get("data", {}).get(handover.MIME_TYPE)


def is_addition(record: Record | None) -> bool:
    """Whether it is a user's own finding, table or title."""
    return record is not None and "masthead" in record


def is_overview(record: Record | None) -> bool:
    return record is not None and "title" in record["summary"] and not is_addition(record)


def records_of(notebook: Any) -> list[Record]:
    """The records in order of precedence: the overview, other sections, follow-ups, and then the user's additions."""
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    records = [record for output in outputs if (record := record_in(output))]
    return sorted(records, key=lambda record: (is_addition(record), "is_follow_up" in record, not is_overview(record)))


def summary_of(records: list[Record]) -> dict[str, Any]:
    """The keys and findings of all the answers of the first one's period and filter. The first to state a key holds."""
    summary: dict[str, Any] = {}
    findings: dict[tuple[str, ...], Any] = {}
    for record in records:
        if all(record["summary"][key] == records[0]["summary"][key] for key in SCOPE_KEYS):
            summary |= {key: value for key, value in record["summary"].items() if key not in summary}
            for finding in record["findings"]:
                findings.setdefault((finding["kind"], finding["subject"], finding["headline"]), finding)
    return {**summary, "findings": list(findings.values())}


def table_names(records: list[Record]) -> dict[str, str]:
    """Each file's name, with its table's key. A table is filed once, and another of its name takes a number.

    >>> table_names([{"tables": {"trend": "a"}}, {"tables": {"trend": "b"}}, {"tables": {"trend": "a"}}])
    {'trend': 'a', 'trend-2': 'b'}
    """
    keys: dict[str, str] = {}
    for record in records:
        for name, key in record["tables"].items():
            names = (f"{name}-{number}" if number > 1 else name for number in count(1))
            keys[next(free for free in names if keys.get(free, key) == key)] = key
    return keys
