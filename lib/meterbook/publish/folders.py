"""Putting a report in its folder, whole or not at all."""

import hashlib
import json
import os
import re
import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock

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


def _lock(folder: Path) -> FileLock:
    return FileLock(cache_folder().parent / f"{digest(str(folder.resolve()))}.lock")


def replace_file(path: Path, content: bytes) -> None:
    """Whole or not at all, and on the disk before it counts."""
    unfinished = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        with unfinished.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        unfinished.replace(path)
    finally:
        unfinished.unlink(missing_ok=True)


def add(files: Mapping[str, bytes], folder: Path) -> None:
    """More files for a report that is in place. Its next build removes them."""
    with _lock(folder):
        check_free(folder, tuple(files))
        replace_file(folder / OUTPUT_MARKER, json.dumps({"files": sorted(own_files(folder) | set(files))}).encode())
        for name, content in files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            replace_file(folder / name, content)


def place(files: Mapping[str, bytes], folder: Path) -> None:
    """Write everything aside first, so that a full disk or a failure leaves the earlier report as it was."""
    with _lock(folder):
        check_free(folder, tuple(files))
        folder.parent.mkdir(parents=True, exist_ok=True)
        earlier = own_files(folder)
        staging = Path(tempfile.mkdtemp(prefix=".meterbook-", dir=folder if folder.exists() else folder.parent))
        try:
            draft = staging / "report"
            (draft / "tables").mkdir(parents=True)
            for name, content in files.items():
                (draft / name).write_bytes(content)
            (draft / OUTPUT_MARKER).write_text(json.dumps({"files": sorted(files)}))
            if not folder.exists():
                draft.rename(folder)
                return
            replace_file(folder / OUTPUT_MARKER, json.dumps({"files": sorted(earlier | set(files))}).encode())
            (folder / "tables").mkdir(exist_ok=True)
            for name in sorted(files, key=lambda name: name == "report.html"):
                (draft / name).replace(folder / name)
            for name in earlier - set(files):
                (folder / name).unlink(missing_ok=True)
            (draft / OUTPUT_MARKER).replace(folder / OUTPUT_MARKER)
        finally:
            shutil.rmtree(staging, ignore_errors=True)
