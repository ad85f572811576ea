"""Delivery folders as providers write them: which files belong together, and which a manifest supersedes."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from meterbook.model.errors import InputError
from meterbook.reading.cache import digest
from meterbook.reading.paths import is_manifest

PERIOD_FOLDER = re.compile(r"(?i)(\d{6})\d\d-\d{8}|billing_period=(\d{4}-\d\d)")
RUN_FOLDER = re.compile(r"\d{12}|\d{8}T\d{4}|\d{4}-\d\d-\d\dT\d\d")
MAX_MANIFEST_BYTES = 20_000_000


@dataclass(frozen=True)
class Origin:
    """What a file's surroundings say of it. Files with one `name` are the parts of one delivery.

    Deliveries of one `series` are whole versions of the same export and month, wherever they were copied to.
    `version` is the vendor's id of this one, and `written` its time as digits. `kind` is actual or amortized.
    `runs_in` is the month's folder, for a run that has no manifest.
    """

    name: str | None = None
    series: str | None = None
    version: str | None = None
    written: str | None = None
    kind: str | None = None
    runs_in: Path | None = None


UNKNOWN_ORIGIN = Origin()


@dataclass(frozen=True)
class Manifest:
    """A vendor's list of parts. Those of one `folder_series` are for one export and month; the top `rank` holds."""

    path: Path
    keys: list[str]
    folder_series: object
    rank: tuple[int, str]
    origin: Origin


@dataclass
class Current:
    """The files to read, and those that a manifest supersedes."""

    files: list[Path] = field(default_factory=list)
    superseded: list[Path] = field(default_factory=list)
    origins: dict[Path, Origin] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def period_of(path: Path) -> tuple[tuple[Path, str] | None, str]:
    """The export folder and month that a path lies in, and the timestamp of its run folder, if any."""
    parts = path.absolute().parts[:-1]
    for depth in reversed(range(len(parts))):
        if match := PERIOD_FOLDER.fullmatch(parts[depth]):
            run = parts[depth + 1] if depth + 1 < len(parts) and RUN_FOLDER.match(parts[depth + 1]) else ""
            return (Path(*parts[:depth]), match[1] or match[2]), run
    return None, ""


def current_files(files: Sequence[Path], part_patterns: Sequence[str]) -> Current:
    current = Current()
    data: list[Path] = []
    by_name: dict[str, list[Path]] = defaultdict(list)
    versions: dict[object, list[Manifest]] = defaultdict(list)
    for file in files:
        if not is_manifest(file):
            data.append(file)
            by_name[file.name].append(file)
            continue
        try:
            manifest = _read(file)
            versions[manifest.folder_series].append(manifest)
        except InputError as error:
            current.problems.append(str(error))
    outdated = set()
    for manifests in versions.values():
        newest = max(manifest.rank for manifest in manifests)
        for manifest in manifests:
            for key in manifest.keys:
                listed = _locate(key, manifest.path, by_name)
                if manifest.rank < newest:
                    outdated.add(listed)
                elif listed:
                    current.origins[listed] = manifest.origin
                elif data:
                    current.problems.append(f"{manifest.path} lists {key}, which is missing. Copy the whole delivery.")
    governed = {period_of(file)[0] for file in current.origins} - {None}
    for file in data:
        if file not in current.origins and (file in outdated or period_of(file)[0] in governed):
            current.superseded.append(file)
            continue
        current.files.append(file)
        if file not in current.origins and (origin := _unlisted_origin(file, part_patterns)):
            current.origins[file] = origin
    return current


def _unlisted_origin(file: Path, part_patterns: Sequence[str]) -> Origin | None:
    """The origin of a file without a manifest: a vendor's run folder, or the parts that the user names."""
    if run := period_of(file)[1]:
        folder = next(parent for parent in file.absolute().parents if parent.name == run)
        return Origin(str(folder), written=_digits(run), runs_in=folder.parent)
    for pattern in part_patterns:
        if file.absolute().match(pattern):
            return Origin(str(file.parent / PurePosixPath(pattern).name))
    return None


def _digits(time: str) -> str | None:
    """A time to the minute, however the vendor writes it.

    >>> _digits("2026-07-01T09:30:00Z") == _digits("20260701T0930") == "202607010930"
    True
    """
    return re.sub(r"\D", "", time)[:12].ljust(12, "0") if time else None


def _read(path: Path) -> Manifest:
    try:
        if path.stat().st_size > MAX_MANIFEST_BYTES:
            raise ValueError("too large")
        document: dict[str, Any] = json.loads(path.read_text(encoding="utf-8-sig"))
        period, run = period_of(path)
        if "blobs" in document:
            export, info = document.get("exportConfig") or {}, document.get("runInfo") or {}
            kind = {"actualcost": "actual", "amortizedcost": "amortized"}.get(str(export.get("type")).lower())
            month = period or str(info.get("startDate") or "")[:7] or path
            named = (export.get("resourceId") or export.get("exportName"), export.get("type"), month)
            # Two subscriptions' exports can share a name, but not a resource id.
            series = _series(export.get("resourceId"), export.get("type"), info.get("startDate"))
            written = str(info.get("submittedTime") or run)
            origin = Origin(str(path), series, _text(info.get("runId")), _digits(written), kind)
            keys = [str(blob["blobName"]) for blob in document["blobs"]]
            return Manifest(path, keys, named, (0, written), origin)
        keys = [str(key) for key in document.get("reportKeys") or document.get("dataFiles") or []]
        starts = period[1] if period else (document.get("billingPeriod") or {}).get("start")
        series = _series(document.get("exportArn") or document.get("reportId"), starts)
        origin = Origin(
            str(path), series, _text(document.get("executionId") or document.get("assemblyId")), _digits(run)
        )
    except (OSError, ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not a readable manifest ({error}). Copy it again.") from None
    # AWS keeps the current manifest in the month's folder, above those of each version.
    return Manifest(path, keys, (period, path.name) if period else path, (-len(path.absolute().parts), run), origin)


def _text(value: object) -> str | None:
    return str(value) if value else None


def _series(*names: object) -> str | None:
    return digest(*names) if all(names) else None


def _locate(key: str, manifest: Path, by_name: dict[str, list[Path]]) -> Path | None:
    """The local file whose path ends most like the bucket key, and then lies nearest the manifest."""
    wanted, home = PurePosixPath(key).parts, manifest.absolute().parts

    def shared(a: Sequence[str], b: Sequence[str]) -> int:
        return next((i for i, pair in enumerate(zip(a, b, strict=False)) if pair[0] != pair[1]), min(len(a), len(b)))

    def fit(file: Path) -> tuple[int, int]:
        parts = file.absolute().parts
        return shared(parts[::-1], wanted[::-1]), shared(parts, home)

    # A part of the same name in another version's folder is not this one.
    candidates = [
        file
        for file in by_name.get(wanted[-1] if wanted else "", [])
        if file.parent == manifest.parent or fit(file)[0] >= min(2, len(wanted))
    ]
    return max(candidates, key=fit, default=None)
