"""The stored form of what has been sent: deliveries.json and notices.json."""

import json
import secrets
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import ClassVar, Generic, TypeVar

from filelock import FileLock
from pydantic import BaseModel

from meterbook.model.errors import InputError
from meterbook.publish.folders import lock, replace_file
from meterbook.publish.mail.figures import Figures
from meterbook.remote.buckets import is_bucket

FORMAT_VERSION = 2


class Entry(BaseModel, extra="allow"):
    """Something that was sent. `origin` names the files that it was sent from."""

    file_name: ClassVar[str]
    sent_at: str
    series: str | None = None
    origin: dict[str, str] | None = None


class Delivery(Entry):
    """One mail to one recipient. With `is_inferred`, its figures are those of the report that lay beside it.

    `month` names any period. A `variant` is a filtered or differently compared report.
    """

    file_name = "deliveries.json"
    report: str
    month: str
    team: str | None
    recipient: str
    variant: str | None = None
    message_id: str = ""
    figures: Figures = {}
    is_inferred: bool = False


class Notice(Entry):
    """One finding told to one address or webhook. `scope` is the report and its team."""

    file_name = "notices.json"
    scope: tuple[str, str | None]
    to: str
    key: str
    seen_at: str


Kind = TypeVar("Kind", bound=Entry)


@dataclass
class SentFile(Generic[Kind]):
    """A file of entries. `salt` makes a Message-ID the same on a retry, and different between installations."""

    path: Path
    salt: str
    entries: list[Kind]
    version: int = FORMAT_VERSION

    def save(self, for_team: bool = False) -> None:
        hidden = {"origin"} if for_team else None  # A file's name is not for a team to see.
        entries = [entry.model_dump(exclude_unset=True, exclude=hidden) for entry in self.entries]
        document = {"format_version": FORMAT_VERSION, "salt": self.salt, "entries": entries}
        replace_file(self.path, json.dumps(document, indent=1).encode())


def now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def read_sent(kind: type[Kind], folder: Path) -> SentFile[Kind]:
    """The folder's file of this kind of entry. It has none if it is not there."""
    path = folder / kind.file_name
    if not path.exists():
        return SentFile(path, secrets.token_hex(8), [])
    try:
        document = json.loads(path.read_text(encoding="utf-8"))
        if document["format_version"] <= FORMAT_VERSION:
            entries = [kind.model_validate(entry) for entry in document["entries"]]
            return SentFile(path, document["salt"], entries, document["format_version"])
    except (ValueError, KeyError, TypeError):
        problem = "is damaged, so what was sent is unknown. Restore it, or delete it to send again."
        raise InputError(f"{path} {problem}") from None
    raise InputError(f"{path} was written by a newer Meterbook. Upgrade this one.")


@contextmanager
def locked(kind: type[Kind], *folders: Path) -> Iterator[list[SentFile[Kind]]]:
    """The record's file and then its copies, locked so that a second sender waits and finds nothing left to do."""
    with ExitStack() as stack:
        for folder in sorted({folder.resolve() for folder in folders}, key=str):
            stack.enter_context(lock(folder))  # No rebuild replaces the folder meanwhile.
            if not is_bucket(folder):
                stack.enter_context(FileLock(folder / f".{kind.file_name}.lock"))
        files = [read_sent(kind, folder) for folder in folders]
        if not files[0].path.exists():  # A record that was lost goes on with its copy's Message-IDs.
            files[0].salt = files[-1].salt
        yield files
