"""Exports in object storage, copied into the cache. An object is fetched again only when it changes."""

import glob
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Any

from meterbook.engine.cache import cached
from meterbook.engine.paths import MAX_FILES, is_data
from meterbook.model.errors import InputError
from meterbook.model.loading import refuse_passwords

EXTRAS = {"s3": "s3", "gs": "gcs", "gcs": "gcs", "az": "azure", "abfs": "azure", "abfss": "azure"}
# What S3, GCS and Azure say of an object's content.
STATE_KEYS = ("size", "ETag", "LastModified", "generation", "etag", "last_modified")


@dataclass(frozen=True)
class Mirror:
    """Objects lie in `folder` under their scheme, bucket and key, so that manifests find their files."""

    folder: Path

    def with_addresses(self, text: str) -> str:
        return re.sub(rf"{re.escape(str(self.folder))}/(\w+)/", r"\1://", text)


def is_bucket(entry: str) -> bool:
    return "://" in entry and entry.split("://")[0] in EXTRAS


def mirror(addresses: Sequence[str]) -> Mirror:
    refuse_passwords(addresses)
    copies = {name: copy for address in addresses for name, copy in _copies(address).items()}

    def link(folder: Path) -> None:
        for name, copy in copies.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).symlink_to(copy)

    return Mirror(cached(sorted(copies.items()), link))


def _copies(address: str) -> dict[str, Path]:
    scheme = address.split("://")[0]
    if "?" in address:  # It may be a signature.
        raise InputError(f"{address.split('?')[0]}: leave out the ? and all after it. Sign in through the environment.")
    try:
        import fsspec

        # A listing that was remembered could hide a restated file.
        store, path = fsspec.url_to_fs(address, use_listings_cache=False, skip_instance_cache=True)
        listing = _listing(store, path, address)
        return {f"{scheme}/{name}": _fetch(store, name, about) for name, about in listing.items()}
    except ImportError:
        raise InputError(f"{address}: reading it needs an extra. Install 'meterbook[{EXTRAS[scheme]}]'.") from None
    except InputError:
        raise
    except Exception as error:  # Each vendor's client has errors of its own.
        cause = str(error).partition("\n")[0] or type(error).__name__
        raise InputError(f"{address} cannot be read ({cause}). Check the address and your credentials.") from None


def _listing(store: Any, path: str, address: str) -> dict[str, dict[str, Any]]:
    found: dict[str, dict[str, Any]] = {}
    for match in store.glob(path) if glob.has_magic(path) else [path]:
        found |= {match: store.info(match)} if store.isfile(match) else store.find(match, detail=True)
    found = {name: about for name, about in found.items() if about["type"] == "file" and _is_export(name)}
    if not found:
        raise InputError(f"{address}: no export there. Check the address, and that you may list it.")
    if len(found) > MAX_FILES:
        raise InputError(f"{address}: more than {MAX_FILES:,} files. Name the folders that you need.")
    return found


def _is_export(name: str) -> bool:
    """A name with `..` in it would lead out of the cache."""
    path = PurePosixPath(name)
    return is_data(path.name) and ".." not in path.parts


def _fetch(store: Any, name: str, about: dict[str, Any]) -> Path:
    file = PurePosixPath(name).name
    key = (store.unstrip_protocol(name), [about.get(key) for key in STATE_KEYS])
    return cached(key, lambda folder: store.get_file(name, str(folder / file))) / file
