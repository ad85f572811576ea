"""Telling an address from a path."""

import os
from pathlib import Path


def scheme_of(entry: object) -> str | None:
    """What stands before an address's ://, without any driver. A path has none.

    >>> scheme_of("s3://bills"), scheme_of("postgresql+psycopg://host"), scheme_of("bills/june.csv")
    ('s3', 'postgresql', None)
    """
    scheme, separator, _ = str(entry).partition("://")
    return scheme.partition("+")[0] if separator else None


def local_path(entry: object) -> Path:
    """A path as a shell reads it: a leading ~ is a home folder, unless it names no user.

    >>> local_path("~/bills") == Path.home() / "bills", local_path("~$bill.xlsx").name
    (True, '~$bill.xlsx')
    """
    return Path(os.path.expanduser(str(entry)))  # noqa: PTH111 Path's own method raises for an unknown user.
