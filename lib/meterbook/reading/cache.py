"""A private folder of reduced files, keyed by the input's state and by our own code."""

import hashlib
import json
import os
import shutil
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

from meterbook.model.errors import InputError
from meterbook.version import __version__

UNUSED_DAYS = 45
SHAPING_LAYERS = ("model", "sources", "reading", "remote", "history", "demo")
SIZES = ".sizes"


def cache_folder() -> Path:
    folder = Path(os.environ.get("METERBOOK_CACHE") or user_cache_path("meterbook")).absolute() / "reduced"
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    except PermissionError:
        raise InputError(
            f"The cache cannot be kept in {folder}. Set METERBOOK_CACHE to a folder that you may write."
        ) from None
    return folder


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:20]


@cache
def code_version() -> str:
    """A digest of the code that shapes an entry, since installs from git share a version number."""
    package = Path(__file__).parents[1]
    files = sorted([package / "database.py", *(f for layer in SHAPING_LAYERS for f in (package / layer).rglob("*.py"))])
    return digest(__version__, [file.read_bytes() for file in files])


def file_state(path: Path) -> tuple[int, ...]:
    """What changes with a file. The change time catches an edit that keeps the size and the modification time."""
    stat = path.stat()
    return stat.st_size, stat.st_mtime_ns, stat.st_ctime_ns, stat.st_ino


def _entry(key: object, home: Path | None = None) -> Path:
    return (home or cache_folder()) / digest(code_version(), key)


def is_cached(key: object) -> bool:
    return _is_whole(_entry(key))


def _is_whole(entry: Path) -> bool:
    """Whether each file is as long as when it was built. A crash or a cleaner of old files may leave it otherwise."""
    try:
        sizes = json.loads((entry / SIZES).read_text())
        return all((entry / name).stat().st_size == size_bytes for name, size_bytes in sizes.items())
    except (OSError, ValueError):
        return False


def _discard(entry: Path) -> None:
    with suppress(OSError):  # Another run got there first.
        shutil.rmtree(entry.rename(entry.with_name(f"expired-{os.getpid()}-{entry.name[-20:]}")))


def cached(key: object, build: Callable[[Path], None], home: Path | None = None) -> Path:
    """The folder that `build` fills. It appears whole, so parallel runs need no lock."""
    entry = _entry(key, home)
    if _is_whole(entry):
        entry.touch()
        return entry
    staging = Path(tempfile.mkdtemp(dir=entry.parent, prefix="unfinished-"))
    try:
        build(staging)
        sizes = {str(file.relative_to(staging)): file.stat().st_size for file in staging.rglob("*") if file.is_file()}
        (staging / SIZES).write_text(json.dumps(sizes))
        if entry.exists() and not _is_whole(entry):
            _discard(entry)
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
        with suppress(FileNotFoundError):  # Another run got there first.
            if entry.stat().st_mtime < oldest:
                _discard(entry)
