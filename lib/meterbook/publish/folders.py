"""Putting a report in its folder, whole or not at all."""

import hashlib
import json
import os
import re
import shutil
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

from filelock import FileLock

from meterbook.model.errors import InputError
from meterbook.publish.exchange import exchange
from meterbook.publish.scratch import scratch_folder, tidy
from meterbook.reading.cache import cache_folder, digest
from meterbook.reading.paths import OUTPUT_MARKER
from meterbook.remote.buckets import is_bucket, upload

FIXED_NAMES = ("report.html", "report.ipynb", "summary.json")
# What was sent outlasts a rebuild.
RECORDS = ("deliveries.json", ".deliveries.json.lock", "notices.json", ".notices.json.lock")


def variant_suffix(variation: Mapping[str, Any]) -> str:
    """What sets the folder of a team's report, or of an ad-hoc variant, apart from the period's own.

    >>> variant_suffix({}), variant_suffix({"by": "team"}), variant_suffix({"team": "../R&D"})
    ('', '-by-team', '-team-r-d-cd0435')
    """
    text = "-".join(f"{name}-{value}" for name, value in sorted(variation.items()))
    slug = re.sub(r"[^a-z0-9_]+", "-", text.lower())[:48].strip("-")
    # Two names must not meet in one folder, whether case counts there or not. So none may pose as hashed.
    if slug != text or re.search(r"-[0-9a-f]{6}$", text):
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
    """The lock of a report's folder. It holds on this machine only."""
    return FileLock(cache_folder().parent / f"{digest(str(path.resolve()))}.lock")


def replace_file(path: Path, content: bytes) -> None:
    """Write a file whole or not at all, and on the disk before it counts."""
    if is_bucket(path):  # An object appears whole, and needs no folder.
        with scratch_folder() as aside:
            (aside / path.name).write_bytes(content)
            upload(aside / path.name, path)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    with scratch_folder(path.parent) as aside:
        with (aside / path.name).open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        (aside / path.name).replace(path)


def mark(folder: Path, names: Iterable[str] = ()) -> None:
    """Note that the folder is ours, so that no report takes it for an input, and which files a rebuild may remove."""
    replace_file(folder / OUTPUT_MARKER, json.dumps({"files": sorted(names)}).encode())


def add(files: Mapping[str, bytes], folder: Path) -> None:
    """Add files to a report that is in place. Its next build removes them."""
    with lock(folder):
        check_free(folder, tuple(files))
        mark(folder, own_files(folder) | set(files))
        for name, content in files.items():
            replace_file(folder / name, content)


def place(files: Mapping[str, bytes], folder: Path) -> None:
    """Write everything aside first, so that a full disk or a failure leaves the earlier report as it was.

    Whenever the run is killed, the folder holds files of one build only.
    """
    with lock(folder):
        check_free(folder, tuple(files))
        if is_bucket(folder):
            with scratch_folder() as draft:
                _write(files, draft)
                _replace_each(files, folder, lambda name: upload(draft / name, folder / name))
            return
        folder.parent.mkdir(parents=True, exist_ok=True)
        tidy(folder.parent)
        if not folder.exists():
            with scratch_folder(folder.parent) as draft:
                _write(files, draft)
                draft.rename(folder)
            return
        tidy(folder)
        if not _replace_whole(files, folder):
            with scratch_folder(folder) as draft:
                _write(files, draft)
                (folder / "tables").mkdir(exist_ok=True)
                _replace_each(files, folder, lambda name: (draft / name).replace(folder / name))


def _write(files: Mapping[str, bytes], draft: Path) -> None:
    (draft / "tables").mkdir()
    for name, content in files.items():
        (draft / name).write_bytes(content)
    mark(draft, files)


def _replace_whole(files: Mapping[str, bytes], folder: Path) -> bool:
    """Whether the folder could be replaced in one step. One that holds anything else must stay where it is."""
    own = own_files(folder) | {OUTPUT_MARKER, "tables", "mail", *RECORDS}
    is_ours = all(path.relative_to(folder).as_posix() in own and not path.is_symlink() for path in folder.rglob("*"))
    is_in_use = folder.is_symlink() or Path.cwd().is_relative_to(folder.resolve())
    if not is_ours or is_in_use or not os.access(folder.parent, os.W_OK):
        return False
    with scratch_folder(folder.parent) as draft:
        old, new = folder.stat(), draft.stat()
        if (old.st_dev, old.st_uid, old.st_gid) != (new.st_dev, new.st_uid, new.st_gid):
            return False
        try:
            shutil.copystat(folder, draft)
            for name in RECORDS:
                if (folder / name).exists():
                    os.link(folder / name, draft / name)
        except OSError:
            return False
        _write(files, draft)
        return exchange(draft, folder)


def _replace_each(names: Collection[str], folder: Path, put: Callable[[str], object]) -> None:
    """Remove all old files, then put the new. The page goes first and comes last, so it marks a whole report."""

    def order(name: str) -> tuple[bool, bool]:
        return name == "report.html", name != "summary.json"

    earlier = own_files(folder)
    mark(folder, earlier | set(names))
    for name in sorted(earlier, key=order, reverse=True):
        (folder / name).unlink(missing_ok=True)
    for name in sorted(names, key=order):
        put(name)
    mark(folder, names)
