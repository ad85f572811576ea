"""Delivery folders as providers write them: which version of each month is the current one."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import Any

from meterbook.engine.paths import is_manifest
from meterbook.model.errors import InputError

PERIOD_FOLDER = re.compile(r"(?i)(\d{6})\d\d-\d{8}|billing_period=(\d{4}-\d\d)")
RUN_FOLDER = re.compile(r"\d{12}|\d{8}T\d{4}|\d{4}-\d\d-\d\dT\d\d")
MAX_MANIFEST_BYTES = 20_000_000


@dataclass(frozen=True)
class Manifest:
    """Manifests of one `series` are versions of the same export and month. The highest `rank` is current."""

    path: Path
    keys: list[str]
    series: object
    rank: tuple[int, str]
    kind: str | None


@dataclass
class Current:
    files: list[Path] = field(default_factory=list)
    superseded: list[Path] = field(default_factory=list)
    listed_by: dict[Path, str] = field(default_factory=dict)
    kinds: dict[Path, str] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def period_of(path: Path) -> tuple[tuple[Path, str] | None, str]:
    """The export folder and month that a path lies in, and the timestamp of its run folder, if any."""
    parts = path.absolute().parts[:-1]
    for depth in reversed(range(len(parts))):
        if match := PERIOD_FOLDER.fullmatch(parts[depth]):
            run = parts[depth + 1] if depth + 1 < len(parts) and RUN_FOLDER.match(parts[depth + 1]) else ""
            return (Path(*parts[:depth]), match[1] or match[2]), run
    return None, ""


def current_files(files: Sequence[Path]) -> Current:
    current = Current()
    data = [file for file in files if not is_manifest(file)]
    by_name: dict[str, list[Path]] = {}
    for file in data:
        by_name.setdefault(file.name, []).append(file)
    versions: dict[object, list[Manifest]] = {}
    for path in filter(is_manifest, files):
        try:
            manifest = _read(path)
            versions.setdefault(manifest.series, []).append(manifest)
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
                    current.listed_by[listed] = str(manifest.path)
                    current.kinds |= {listed: manifest.kind} if manifest.kind else {}
                elif data:
                    current.problems.append(f"{manifest.path} lists {key}, which is missing. Copy the whole delivery.")
    governed = {period_of(file)[0] for file in current.listed_by} - {None}
    latest_run: dict[object, str] = {}
    for period, run in map(period_of, data):
        latest_run[period] = max(run, latest_run.get(period, ""))
    for file in data:
        period, run = period_of(file)
        is_old = file in outdated or period in governed or "" < run < latest_run[period]
        (current.superseded if is_old and file not in current.listed_by else current.files).append(file)
    return current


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
            series = (export.get("resourceId") or export.get("exportName"), export.get("type"), month)
            keys = [str(blob["blobName"]) for blob in document["blobs"]]
            return Manifest(path, keys, series, (0, str(info.get("submittedTime") or run)), kind)
        keys = [str(key) for key in document.get("reportKeys") or document.get("dataFiles") or []]
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f"{path} is not a readable manifest ({error}). Copy it again.") from None
    # AWS keeps the current manifest in the month's folder, above those of each version.
    return Manifest(path, keys, (period, path.name) if period else path, (-len(path.absolute().parts), run), None)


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
