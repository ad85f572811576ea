"""Object storage, through fsspec. An object is fetched when it is needed, and again only when it changes."""

import glob
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from importlib import import_module
from pathlib import Path, PurePosixPath
from typing import Any

from meterbook.model.addresses import local_path, scheme_of
from meterbook.model.errors import InputError, MeterbookError, needs_extra
from meterbook.model.loading import refuse_passwords
from meterbook.reading.cache import cached
from meterbook.reading.paths import HISTORY_INDEX, HISTORY_PART, MAX_FILES, OUTPUT_MARKER, is_data

EXTRAS = {"s3": "s3", "gs": "gcs", "gcs": "gcs", "az": "azure", "abfs": "azure", "abfss": "azure"}
# What S3, GCS and Azure say of an object's content.
TIME_KEYS = ("LastModified", "mtime", "last_modified")
STATE_KEYS = ("size", "ETag", "generation", "etag", *TIME_KEYS)
# A listing that was remembered could hide a restated file.
FRESH: dict[str, Any] = {"use_listings_cache": False, "skip_instance_cache": True}
# These say what other files are, so they are fetched at once.
GUIDES = rf"(?i:.*manifest\.json)|{re.escape(HISTORY_INDEX)}|{HISTORY_PART.pattern}"


@dataclass(frozen=True)
class StoredObject:
    """An object. `name` is its bucket and key."""

    store: Any
    name: str
    address: str
    about: dict[str, Any]

    @property
    def file_name(self) -> str:
        return PurePosixPath(self.name).name

    @property
    def state(self) -> object:
        return self.address, [self.about.get(key) for key in STATE_KEYS]

    @property
    def modified(self) -> datetime | None:
        return next(filter(None, map(self.about.get, TIME_KEYS)), None)

    def copy(self) -> Path:
        with reaching(self.address):
            entry = cached(self.state, lambda folder: self.store.get_file(self.name, str(folder / self.file_name)))
        return entry / self.file_name


@dataclass(frozen=True)
class Mirror:
    """A `folder` in which objects stand under their scheme, bucket and key, so that manifests find their files.

    All but the guides are empty files there.
    """

    folder: Path | None
    objects: dict[Path, StoredObject]

    def with_addresses(self, text: str) -> str:
        return re.sub(rf"{re.escape(str(self.folder))}/(\w+)/", r"\1://", text) if self.folder else text

    def path_of(self, address: str) -> Path:
        assert self.folder
        return self.folder / _relative(address)


def is_bucket(entry: object) -> bool:
    return scheme_of(entry) in EXTRAS


def located(folder: object) -> Path:
    """A folder that a user named. One in object storage is a UPath, which reads and writes as a Path does."""
    if not is_bucket(folder):
        if scheme := re.match(r"(\w{2,}):/", str(folder)):
            raise InputError(f"Nothing can be kept at {scheme[1]}:. Give a folder, or an s3, gs or az address.")
        return local_path(folder)
    with reaching(str(folder)):
        from upath import UPath

        path: Any = UPath(str(folder), **FRESH)
        path.exists()  # Wrong credentials show now, and not after the work.
        return path


def upload(file: Path, target: Any) -> None:
    """Stores a file. Its ending gives the object its content type, so that a browser shows a page."""
    with reaching(str(target), "written"):
        target.fs.put_file(str(file), target.path)


def replace_if_unchanged(target: Any, before: str, after: str) -> bool:
    """Writes `after` only if the object still holds `before`, or is absent where that is empty. Says whether it did."""
    # The version is asked for first: if the text that is read next is newer, the store refuses the write.
    about = target.fs.info(target.path) if before and target.exists() else None
    if text_of(target) != before:
        return False
    try:
        _put_if(target.fs, target.protocol, target.path, after.encode(), about)
    except Exception:  # Each vendor's client has errors of its own.
        if text_of(target) == before:
            raise
        return text_of(target) == after
    return True


def _put_if(store: Any, scheme: str, name: str, data: bytes, about: dict[str, Any] | None) -> None:
    """Each store's own conditional write: over the version in `about`, or only where there is no object."""
    if EXTRAS[scheme] == "s3":
        store.pipe_file(name, data, **({"IfMatch": about["ETag"]} if about else {"IfNoneMatch": "*"}))
    elif EXTRAS[scheme] == "gcs":
        # Most releases of gcsfs ignore a generation that is given to pipe_file.
        bucket, _, key = name.partition("/")
        url = store.base.replace("/storage/v1/", "/upload/storage/v1/") + "b/{}/o"
        generation = about["generation"] if about else "0"
        store.call("POST", url, bucket, uploadType="media", name=key, ifGenerationMatch=generation, data=data)
    elif about:
        conditions = import_module("azure.core").MatchConditions
        store.pipe_file(name, data, etag=about["etag"], match_condition=conditions.IfNotModified)
    else:
        store.pipe_file(name, data, overwrite=False)


def text_of(path: Path) -> str:
    """A file's text, which is empty where there is no such file."""
    return path.read_text(encoding="utf-8") if path.exists() else ""


@contextmanager
def reaching(address: str, verb: str = "read") -> Iterator[None]:
    refuse_passwords([address])
    if re.search(r"\?.*=", address):  # It may be a signature.
        raise InputError(f"{address.split('?')[0]}: leave out the ? and all after it. Sign in through the environment.")
    try:
        with needs_extra(EXTRAS[str(scheme_of(address))], address):
            yield
    except MeterbookError:
        raise
    except Exception as error:  # Each vendor's client has errors of its own.
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(f"{address} cannot be {verb} ({cause}). Check the address and your credentials.") from None


def mirror(addresses: Sequence[str], may_be_empty: bool = False) -> Mirror:
    if not addresses:
        return Mirror(None, {})

    def listed() -> dict[Path, StoredObject]:
        return {_relative(found.address): found for address in addresses for found in listing(address, may_be_empty)}

    def indexes(objects: dict[Path, StoredObject]) -> list[object]:
        return [found.state for path, found in objects.items() if path.name == HISTORY_INDEX]

    objects = listed()
    guides = {path: found.copy() for path, found in objects.items() if re.fullmatch(GUIDES, path.name)}
    # A collect that ended meanwhile leaves an index of parts that were not listed.
    if indexes(objects) and indexes(objects) != indexes(listed()):
        return mirror(addresses, may_be_empty)

    def lay_out(folder: Path) -> None:
        for path in objects:
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            if path in guides:
                (folder / path).symlink_to(guides[path])
            else:
                (folder / path).touch()

    folder = cached(("mirror", sorted(objects), sorted(guides.items())), lay_out)
    return Mirror(folder, {folder / path: found for path, found in objects.items()})


def _relative(address: str) -> Path:
    return Path(address.replace("://", "/", 1))


def listing(address: str, may_be_empty: bool = False) -> list[StoredObject]:
    found: dict[str, dict[str, Any]] = {}
    with reaching(address):
        import fsspec

        store, path = fsspec.url_to_fs(address, **FRESH)
        for match in store.glob(path) if glob.has_magic(path) else [path]:
            found |= {match: store.info(match)} if store.isfile(match) else store.find(match, detail=True)
    found = {name: about for name, about in found.items() if about["type"] == "file" and _is_wanted(name)}
    if not found and not may_be_empty:
        raise InputError(f"{address}: no export there. Check the address, and that you may list it.")
    if len(found) > MAX_FILES:
        raise InputError(f"{address}: more than {MAX_FILES:,} files. Name the folders that you need.")
    bucket = "/".join(address.split("/")[:3])
    return [StoredObject(store, name, f"{bucket}/{name.partition('/')[2]}", about) for name, about in found.items()]


def _is_wanted(name: str) -> bool:
    """Whether to list it. `..` would lead out of the cache; the marker keeps a report's own files from being read."""
    path = PurePosixPath(name)
    is_known = is_data(path.name) or HISTORY_PART.fullmatch(path.name) or path.name == OUTPUT_MARKER
    return bool(is_known) and ".." not in path.parts
