"""What has been sent, kept so that a rerun sends only what is outstanding."""

import json
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from meterbook.engine.buckets import is_bucket
from meterbook.model.errors import InputError
from meterbook.publish.folders import lock, replace_file

FORMAT_VERSION = 1


@dataclass
class Memory:
    """`salt` goes into each Message-ID, so that it is the same on a retry and differs between installations."""

    path: Path
    salt: str
    entries: list[dict[str, Any]]

    def save(self) -> None:
        document = {"format_version": FORMAT_VERSION, "salt": self.salt, "entries": self.entries}
        replace_file(self.path, json.dumps(document, indent=1).encode())


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


@contextmanager
def remembered(path: Path) -> Iterator[Memory]:
    """Locked throughout, so that a second sender waits and then finds nothing left to do."""
    with lock(path) if is_bucket(path) else FileLock(path.with_name(f".{path.name}.lock")):
        memory = Memory(path, secrets.token_hex(8), [])
        if path.exists():
            try:
                document = json.loads(path.read_text(encoding="utf-8"))
                version, memory = document["format_version"], Memory(path, document["salt"], document["entries"])
            except (ValueError, KeyError, TypeError):
                raise InputError(
                    f"{path} is damaged, so what was sent is unknown. Restore it, or delete it to send again."
                ) from None
            if version != FORMAT_VERSION:
                raise InputError(f"{path} was written by a newer Meterbook. Upgrade this one.")
        yield memory
