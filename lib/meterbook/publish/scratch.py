"""Scratch folders. One that a killed run left behind is removed by the next run."""

import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

PREFIX = ".meterbook-"
# The system releases this lock when its holder dies, however it dies.
SIGN_OF_LIFE = "alive.lock"
WORK = "work"
# A folder without both may be one that a live run is making just now.
GRACE_SECONDS = 60


@contextmanager
def scratch_folder(near: Path | None = None) -> Iterator[Path]:
    """An empty private folder within `near`, or within the system's temporary folder."""
    near = near or Path(tempfile.gettempdir())
    tidy(near)
    holder = Path(tempfile.mkdtemp(prefix=PREFIX, dir=near))
    try:
        with FileLock(holder / SIGN_OF_LIFE):
            try:
                (holder / WORK).mkdir()
                yield holder / WORK
            finally:
                shutil.rmtree(holder / WORK, ignore_errors=True)
    finally:
        shutil.rmtree(holder, ignore_errors=True)


def tidy(near: Path) -> None:
    """Remove the scratch folders of runs that are no longer alive."""
    for holder in near.glob(f"{PREFIX}????????"):
        with suppress(OSError):  # Its run holds the lock, it is another user's, or another run got there first.
            names = {path.name for path in holder.iterdir()}
            if names == {SIGN_OF_LIFE, WORK}:
                with FileLock(holder / SIGN_OF_LIFE, timeout=0):
                    shutil.rmtree(holder / WORK)
                shutil.rmtree(holder)
            elif names <= {SIGN_OF_LIFE} and time.time() - holder.stat().st_mtime > GRACE_SECONDS:
                shutil.rmtree(holder)
