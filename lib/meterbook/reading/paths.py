"""From the paths that a user gives to the list of files to read."""

import glob
import os
import re
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import IO

from meterbook.model.addresses import local_path, scheme_of
from meterbook.model.errors import InputError
from meterbook.model.loading import no_input
from meterbook.sources import dbt

DATA_ENDINGS = (".csv", ".tsv", ".parquet", ".pq", ".json", ".jsonl", ".ndjson", ".xlsx", ".xls", ".ods")
PACKED_ENDINGS = (".gz", ".zip", ".bz2", ".xz", ".zst")
OUTPUT_MARKER = ".meterbook.json"
OWN_RECORDS = ("summary.json", "deliveries.json", "notices.json", "report.xlsx")
HISTORY_INDEX = "meterbook-history.json"
HISTORY_PART = re.compile(r"\w+\.\w+\.[\w-]+\.[0-9a-f]{16}\.history\.parquet")
MAX_FILES = 20_000
HEAD_BYTES = 1 << 17


def head_of(stream: IO[bytes]) -> bytes:
    """A file's first bytes, after any byte order mark and spaces."""
    return stream.read(HEAD_BYTES).removeprefix(b"\xef\xbb\xbf").lstrip()


def is_manifest(path: Path | zipfile.Path) -> bool:
    """Whether a file lists a bill's parts. dbt's manifest has the same name, and is an input."""
    if not path.name.lower().endswith("manifest.json"):
        return False
    with suppress(OSError, RuntimeError), path.open("rb") as stream:  # Unreadable or encrypted: reported later.
        return not dbt.is_artifact(head_of(stream))
    return True


def is_data(name: str) -> bool:
    """Whether a file in a folder or archive looks like an export, rather than a note or a lock file."""
    is_hidden = name.startswith((".", "~$")) or HISTORY_PART.fullmatch(name)
    return name.lower().endswith(DATA_ENDINGS + PACKED_ENDINGS) and not is_hidden


def find_files(inputs: Sequence[str]) -> tuple[list[Path], list[str]]:
    """Each file once, however many paths lead to it, and the problems with any path."""
    if not inputs:
        raise no_input()
    files: dict[Path, Path] = {}
    problems = []
    for entry in inputs:
        try:
            found = list(islice(_expand(entry), MAX_FILES + 1))
        except InputError as error:
            problems.append(str(error))
            continue
        files |= {file.resolve(): file for file in found if file.resolve() not in files}
        if len(files) > MAX_FILES:
            raise InputError(f"{entry}: more than {MAX_FILES:,} files. Name the folders that you need.")
        if not found:
            problems.append(f"{entry}: no export there. Files must end in {', '.join(DATA_ENDINGS)}.")
    return list(files.values()), problems


def _expand(entry: str) -> Iterator[Path]:
    if scheme := scheme_of(entry):
        raise InputError(
            f"{scheme}:// addresses cannot be read. Give a path, or an s3, gs, az or warehouse "
            "address. For Airflow, give an airflow+https, sqlite, postgresql or mysql URL."
        )
    path = local_path(entry)
    if path.is_file():
        yield path
        return
    matches = [path] if path.is_dir() else sorted(map(Path, glob.glob(str(path), recursive=True)))  # noqa: PTH207
    if not matches:
        raise InputError(f"{entry}: no such file or folder. Check the path.")
    for match in matches:
        if match.is_dir():
            yield from _walk(match)
        elif is_data(match.name):
            yield match


def _walk(folder: Path) -> Iterator[Path]:
    def refuse(error: OSError) -> None:
        raise InputError(f"{error.filename}: {error.strerror}. Make the folder readable.")

    seen = set()
    for parent, folders, names in os.walk(folder, onerror=refuse, followlinks=True):
        here = Path(parent)
        if here.resolve() in seen:
            folders.clear()
            continue
        seen.add(here.resolve())
        # A report's own files are not input. A record that lies above the reports' folders is known by its lock.
        is_report = OUTPUT_MARKER in names
        own = {name for name in OWN_RECORDS if is_report or f".{name}.lock" in names}
        folders[:] = sorted(name for name in folders if not (name.startswith(".") or (is_report and name == "tables")))
        yield from (here / name for name in sorted(names) if is_data(name) and name not in own)
