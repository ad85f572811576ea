"""A history in object storage: changed in a copy on this machine, and then put back."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from pathlib import Path

from meterbook.history.index import Index, read_index
from meterbook.model.errors import InputError, MeterbookError
from meterbook.reading.paths import HISTORY_INDEX, HISTORY_PART
from meterbook.remote.buckets import StoredObject, listing, located, reaching, replace_if_unchanged, text_of, upload


@contextmanager
def working_copy(address: str) -> Iterator[Path]:
    """A local folder with the history. Parts go back up before their index, so a failure leaves the old one whole."""
    home = located(address)
    stored = [found for found in listing(address, may_be_empty=True) if found.address.rpartition("/")[0] == address]
    with tempfile.TemporaryDirectory(prefix="meterbook-") as scratch:
        folder = Path(scratch)
        for found in stored:
            if (name := found.file_name) == HISTORY_INDEX:
                shutil.copy(found.copy(), folder / name)
            elif HISTORY_PART.fullmatch(name):
                (folder / name).symlink_to(found.copy())
        before = text_of(folder / HISTORY_INDEX)
        try:
            retired = read_index(folder).retired if before else []
            yield folder
        except InputError as error:
            raise InputError(str(error).replace(scratch, address)) from None
        if (after := text_of(folder / HISTORY_INDEX)) != before:
            with reaching(address, "written"):
                index = read_index(folder)
                _put_back(index, home, before, after)
                _sweep(index, retired, stored)


def _put_back(index: Index, home: Path, before: str, after: str) -> None:
    def swap(old: str, new: str) -> None:
        if not replace_if_unchanged(home / HISTORY_INDEX, old, new):
            raise MeterbookError(f"Another collect changed {home} meanwhile. Nothing is lost: collect again.")

    if not before:  # Parts without an index would pass for a history that lost it.
        before = Index(home).text()
        swap("", before)
    for file in (index.folder / part.file for part in index.parts):
        if not file.is_symlink():
            upload(file, home / file.name)
    swap(before, after)


def _sweep(index: Index, retired: list[str], stored: list[StoredObject]) -> None:
    """Deletes unneeded parts. One that no index listed is a failed upload's or, if new, another collect's."""
    for found in stored:
        name = found.file_name
        is_abandoned = found.modified and datetime.now(UTC) - found.modified > timedelta(days=1)
        if HISTORY_PART.fullmatch(name) and name not in index.needed and (name in retired or is_abandoned):
            found.store.rm_file(found.name)
