"""The Spark session that the user's environment gives: one that is open, Spark Connect, Databricks, or a new one."""

import secrets
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import Any

from meterbook.model.errors import MeterbookError, needs_extra

TIME_ZONE = "spark.sql.session.timeZone"


@dataclass(frozen=True)
class Cluster:
    """A Spark session. `tag` marks our jobs, so that Ctrl-C stops them and no others."""

    session: Any
    tag: str


@contextmanager
def cluster() -> Iterator[Cluster]:
    """The session, in UTC. It is left open and as it was found, since it may be the user's."""
    session = _session()
    found, zone = Cluster(session, f"meterbook-{secrets.token_hex(4)}"), session.conf.get(TIME_ZONE)
    session.conf.set(TIME_ZONE, "UTC")
    try:
        yield found
    finally:
        with suppress(Exception):  # The session may be what failed.
            session.interruptTag(found.tag)
            session.conf.set(TIME_ZONE, zone)


def _session() -> Any:
    # Results come as Arrow, and never as pandas.
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    with needs_extra("spark", "engine: spark"):
        from pyspark.sql import SparkSession
    try:
        if active := SparkSession.getActiveSession():
            return active
        with suppress(ImportError):
            from databricks.connect import DatabricksSession

            return DatabricksSession.builder.getOrCreate()
        return SparkSession.builder.appName("Meterbook").config("spark.ui.showConsoleProgress", "false").getOrCreate()
    except Exception as error:  # Java's, gRPC's and Databricks' errors have no base in common.
        raise MeterbookError(
            f"Spark did not start ({first_line(error)}). It needs Java 17 or later, or SPARK_REMOTE."
        ) from None


def first_line(error: BaseException) -> str:
    cause = getattr(error, "java_exception", None) or error
    return str(cause).strip().partition("\n")[0][:300].rstrip(".") or type(error).__name__
