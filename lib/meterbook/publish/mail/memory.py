"""The stored form of what has been sent."""

import json
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from meterbook.model.errors import InputError
from meterbook.publish.folders import lock, replace_file
from meterbook.remote.buckets import is_bucket

FORMAT_VERSION = 2
DELIVERIES, NOTICES = "deliveries.json", "notices.json"
REQUIRED = {
    DELIVERIES: {"report", "month", "team", "recipient", "sent_at"},
    NOTICES: {"scope", "to", "key", "sent_at", "seen_at"},
}
Entry = dict[str, Any]


@dataclass
class Memory:
    """`salt` goes into each Message-ID, so that it is the same on a retry and differs between installations."""

    path: Path
    salt: str
    entries: list[Entry]
    version: int = FORMAT_VERSION

    def save(self) -> None:
        document = {"format_version": FORMAT_VERSION, "salt": self.salt, "entries": self.entries}
        replace_file(self.path, json.dumps(document, indent=1).encode())


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def recall(path: Path) -> Memory:
    """A file that is not there remembers nothing."""
    if not path.exists():
        return Memory(path, secrets.token_hex(8), [])
    try:
        document = json.loads(path.read_text(encoding="utf-8"))
        if document["format_version"] > FORMAT_VERSION:
            raise InputError(f"{path} was written by a newer Meterbook. Upgrade this one.")
        if all(REQUIRED[path.name] <= set(entry) for entry in document["entries"]):
            return Memory(path, document["salt"], document["entries"], document["format_version"])
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError(f"{path} is damaged, so what was sent is unknown. Restore it, or delete it to send again.")


@contextmanager
def remembered(*paths: Path) -> Iterator[list[Memory]]:
    """Locked throughout, so that a second sender waits and then finds nothing left to do."""
    with ExitStack() as stack:
        for path in sorted({path.resolve() for path in paths}, key=str):
            stack.enter_context(lock(path.parent))  # No rebuild replaces the folder meanwhile.
            if not is_bucket(path):
                stack.enter_context(FileLock(path.with_name(f".{path.name}.lock")))
        yield [recall(path) for path in paths]
