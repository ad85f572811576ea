"""Putting a report in its folder, whole or not at all."""

import hashlib
import json
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock

from meterbook.engine.buckets import is_bucket, upload
from meterbook.engine.cache import cache_folder, digest
from meterbook.engine.paths import OUTPUT_MARKER
from meterbook.model.errors import InputError

FIXED_NAMES = ("report.html", "report.ipynb", "summary.json")


def variant_suffix(variation: Mapping[str, Any]) -> str:
    """What sets the folder of a team's report, or of an ad-hoc variant, apart from the month's own.

    >>> variant_suffix({}), variant_suffix({"by": "team"}), variant_suffix({"team": "../R&D"})
    ('', '-by-team', '-team-r-d-cd0435')
    """
    text = "-".join(f"{name}-{value}" for name, value in sorted(variation.items()))
    slug = re.sub(r"[^a-z0-9_]+", "-", text.lower())[:48].strip("-")
    if slug != text:
        slug += "-" + hashlib.sha256(text.encode()).hexdigest()[:6]
    return f"-{slug}" if text else ""


def own_files(folder: Path) -> set[str]:
    try:
        names = json.loads((folder / OUTPUT_MARKER).read_text(encoding="utf-8"))["files"]
    except (OSError, ValueError, KeyError, TypeError):
        return set()
    return {name for name in names if re.fullmatch(r"(tables/|mail/)?\w[\w.-]*", name)}


def check_free(folder: Path, names: tuple[str, ...] = FIXED_NAMES) -> None:
    if blocker := next((p for p in (folder / "tables", folder, *folder.parents) if p.is_file()), None):
        raise InputError(f"{blocker} is a file, so the report cannot go there. Choose another --out.")
    own = own_files(folder)
    for name in names:
        if (folder / name).exists() and name not in own:
            raise InputError(f"{folder / name} was not written by Meterbook. Move it, or choose another --out.")


def lock(path: Path) -> FileLock:
    """It holds on this machine only."""
    return FileLock(cache_folder().parent / f"{digest(str(path.resolve()))}.lock")


def replace_file(path: Path, content: bytes) -> None:
    """Whole or not at all, and on the disk before it counts."""
    if is_bucket(path):  # An object appears whole, and needs no folder.
        with tempfile.TemporaryDirectory(prefix="meterbook-") as aside:
            Path(aside, path.name).write_bytes(content)
            upload(Path(aside, path.name), path)
        return
    path.parent.mkdir(exist_ok=True)
    unfinished = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with unfinished.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def _mark(folder: Path, names: Iterable[str]) -> None:
    replace_file(folder / OUTPUT_MARKER, json.dumps({"files": sorted(names)}).encode())


def add(files: Mapping[str, bytes], folder: Path) -> None:
    """More files for a report that is in place. Its next build removes them."""
    with lock(folder):
        check_free(folder, tuple(files))
        _mark(folder, own_files(folder) | set(files))
        for name, content in files.items():
            replace_file(folder / name, content)


def place(files: Mapping[str, bytes], folder: Path) -> None:
    """Write everything aside first, so that a full disk or a failure leaves the earlier report as it was."""
    with lock(folder):
        check_free(folder, tuple(files))
        near = None  # On the same disk, a file moves in one step.
        if not is_bucket(folder):
            folder.parent.mkdir(parents=True, exist_ok=True)
            near = folder if folder.exists() else folder.parent
        with tempfile.TemporaryDirectory(prefix=".meterbook-", dir=near) as aside:
            draft = Path(aside, "report")
            (draft / "tables").mkdir(parents=True)
            for name, content in files.items():
                (draft / name).write_bytes(content)
            if is_bucket(folder):
                _swap_in(files, folder, lambda name: upload(draft / name, folder / name))
            elif folder.exists():
                (folder / "tables").mkdir(exist_ok=True)
                _swap_in(files, folder, lambda name: (draft / name).replace(folder / name))
            else:
                _mark(draft, files)
                draft.rename(folder)


def _swap_in(names: Iterable[str], folder: Path, put: Callable[[str], object]) -> None:
    """The page comes last, so that it never speaks of tables that are not there."""
    earlier = own_files(folder)
    _mark(folder, earlier | set(names))
    for name in sorted(names, key=lambda name: name == "report.html"):
        put(name)
    for name in earlier - set(names):
        (folder / name).unlink(missing_ok=True)
    _mark(folder, names)
