"""Compressed files and archives."""

import bz2
import gzip
import lzma
import tempfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any

from meterbook.model.errors import InputError
from meterbook.reading.paths import is_data, is_manifest

MAX_EXPANSION = 500
SMALL_BYTES = 200_000_000
DAMAGE = (EOFError, zlib.error, lzma.LZMAError, zipfile.BadZipFile, gzip.BadGzipFile)
ZIP_METHODS = (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED, zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA)


def _open_zstd(file: Any) -> Any:
    import pyarrow

    return pyarrow.input_stream(file, compression="zstd", buffer_size=1 << 16)


# Each takes a path or an open file.
OPENERS: dict[str, Callable[[Any], Any]] = {
    ".gz": gzip.open,
    ".zst": _open_zstd,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
DUCKDB_COMPRESSION = {".gz": "gzip", ".zst": "zstd"}


def open_bytes(path: Path) -> IO[bytes]:
    opener = OPENERS.get(path.suffix.lower())
    return opener(path) if opener else path.open("rb")


def unpack(path: Path, label: str, scratch: Path) -> Iterator[tuple[Path, str]]:
    """Files that DuckDB can read, each with the name to use in messages."""
    ending = path.suffix.lower()
    if ending == ".zip":
        check_archive(path, label)
        with zipfile.ZipFile(path) as archive:
            members = {member.filename: member for member in archive.infolist() if _is_export(archive, member)}
            if not members:
                raise InputError(f"{label}: the archive holds no export. Check what was zipped.")
            for name, member in members.items():
                if name.lower().endswith(".zip") or member.flag_bits & 1:
                    raise InputError(f"{label}: {name} is zipped again or encrypted. Unpack it first.")
                if member.compress_type not in ZIP_METHODS:
                    raise InputError(f"{label}: {name} is packed by a rare method, such as Deflate64. Unpack it first.")
                with archive.open(member) as stream:
                    copy = _extract(stream, Path(name).name, path, label, scratch)
                yield from unpack(copy, label if len(members) == 1 else f"{label} ({name})", scratch)
    elif ending in OPENERS and ending not in DUCKDB_COMPRESSION:
        with open_bytes(path) as stream:
            yield _extract(stream, path.stem, path, label, scratch), label
    else:
        if ending in OPENERS:
            _check_stream(path, label)
        yield path, label


def _is_export(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> bool:
    entry = zipfile.Path(archive, member.filename)
    return not member.is_dir() and is_data(entry.name) and not is_manifest(entry)


def _check_stream(path: Path, label: str) -> None:
    """Tries a file that DuckDB will unpack itself.

    DuckDB refuses a gzip that is cut short, so its start is enough. But it reads such a zstd without a word.
    """
    ending, size_bytes = path.suffix.lower(), 0
    with path.open("rb") as packed, OPENERS[ending](packed) as stream:
        for block in _blocks(stream):
            size_bytes += len(block)
            _check_expansion(size_bytes, packed.tell(), label)
            if ending == ".gz" and packed.tell() * MAX_EXPANSION > SMALL_BYTES:
                return


def _blocks(stream: IO[bytes]) -> Iterator[bytes]:
    try:
        while block := stream.read(1 << 20):
            yield block
    except OSError as error:
        if error.errno:
            raise
        raise EOFError(error) from None  # For bzip2 and zstd, damage is an OSError without a number.


def check_archive(path: Path, label: str) -> None:
    with zipfile.ZipFile(path) as archive:
        _check_expansion(sum(member.file_size for member in archive.infolist()), path.stat().st_size, label)


def _extract(stream: IO[bytes], name: str, packed: Path, label: str, scratch: Path) -> Path:
    target = Path(tempfile.mkdtemp(dir=scratch)) / name
    with target.open("wb") as copy:
        for block in _blocks(stream):
            copy.write(block)
            _check_expansion(copy.tell(), packed.stat().st_size, label)
    return target


def _check_expansion(size_bytes: int, packed_bytes: int, label: str) -> None:
    if size_bytes > max(SMALL_BYTES, MAX_EXPANSION * packed_bytes):
        raise InputError(f"{label} expands more than {MAX_EXPANSION} times. If it is an export, unpack it first.")
