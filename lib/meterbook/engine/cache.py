"""A private folder of reduced files, keyed by the input's state and by our own code."""

import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from meterbook.model.errors import InputError
from meterbook.version import __version__

UNUSED_DAYS = 45


def cache_folder() -> Path:
    folder = Path(os.environ.get("METERBOOK_CACHE") or user_cache_path("meterbook")).absolute() / "reduced"
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    return folder


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


@cache
def code_version() -> str:
    """Installs from git share a version number, so the code that shapes an entry is part of its key."""
    package = Path(__file__).parents[1]
    files = sorted(f for layer in ("model", "sources", "engine", "demo") for f in (package / layer).rglob("*.py"))
    return digest(__version__, [file.read_bytes() for file in files])


def file_state(path: Path) -> tuple[int, ...]:
    """The change time catches an edit that keeps the size and restores the modification time."""
    stat = path.stat()
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino


def _entry(key: object, home: Path | None = None) -> Path:
    return (home or cache_folder()) / digest(code_version(), key)


def is_cached(key: object) -> bool:
    return _entry(key).is_dir()


def cached(key: object, build: Callable[[Path], None], home: Path | None = None) -> Path:
    """The folder that `build` fills. It appears whole, so parallel runs need no lock."""
    entry = _entry(key, home)
    if entry.is_dir():
        entry.touch()
        return entry
    staging = Path(tempfile.mkdtemp(dir=entry.parent, prefix="unfinished-"))
    try:
        build(staging)
        try:
            staging.rename(entry)
        except OSError:
            if not entry.is_dir():
                raise
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    return entry


def cached_from(path: Path, key: object, build: Callable[[Path], None]) -> Path:
    """An entry that holds for as long as the file stays as it is."""
    state = file_state(path)

    def build_from_still_file(folder: Path) -> None:
        build(folder)
        if file_state(path) != state:
            raise InputError(f"{path} changed while it was read. Run again once it is written.")

    return cached((str(path.resolve()), state, key), build_from_still_file)


def prune() -> None:
    oldest = time.time() - UNUSED_DAYS * 86_400
    for entry in cache_folder().iterdir():
        try:
            if entry.stat().st_mtime < oldest:
                shutil.rmtree(entry.rename(entry.with_name(f"expired-{entry.name[-20:]}")))
        except OSError:
            continue  # Another run got there first.
