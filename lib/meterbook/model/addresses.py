"""Telling an address from a path."""


def scheme_of(entry: object) -> str | None:
    """What stands before an address's ://, without any driver. A path has none.

    >>> scheme_of("s3://bills"), scheme_of("postgresql+psycopg://host"), scheme_of("bills/june.csv")
    ('s3', 'postgresql', None)
    """
    scheme, separator, _ = str(entry).partition("://")
    return scheme.partition("+")[0] if separator else None
