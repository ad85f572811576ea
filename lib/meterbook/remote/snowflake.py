"""Snowflake, through its connector and a connection in the user's connections.toml."""

from collections.abc import Iterator
from typing import Any

from meterbook.model.errors import needs_extra
from meterbook.remote.job import TAG, Job

OPTIONS = ("connection",)
# Cancelled by the connector's timer, and by the warehouse's own.
TIMED_OUT = (604, 630)
# The connector's other errors are the network's or the service's.
REFUSALS = ("Error", "DatabaseError", "ProgrammingError", "ForbiddenError", "ConfigSourceError", "ConfigManagerError")


def batches(job: Job) -> Iterator[Any]:
    with needs_extra("snowflake", job.label):
        from snowflake import connector
        from snowflake.connector.config_manager import CONFIG_MANAGER
    session = {"QUERY_TAG": TAG, "TIMEZONE": "UTC", "STATEMENT_TIMEOUT_IN_SECONDS": job.limits.timeout_seconds}
    try:
        with connector.connect(
            connection_name=job.options.get("connection") or CONFIG_MANAGER["default_connection_name"],
            session_parameters=session,
            arrow_number_to_decimal=True,
            # Otherwise each login asks the clouds' metadata services where it runs.
            platform_detection_timeout_seconds=0.0,
        ) as connection:
            cursor = connection.cursor()
            # The connector itself cancels the query on Ctrl-C.
            cursor.execute(job.sql, timeout=job.limits.timeout_seconds)
            yield from cursor.fetch_arrow_batches()
    except connector.Error as error:
        if error.errno in TIMED_OUT:
            raise job.timed_out() from None
        raise (job.refused if type(error).__name__ in REFUSALS else job.failed)(error.msg) from None
    except OSError as error:
        raise job.failed(error) from None
