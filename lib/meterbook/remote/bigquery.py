"""BigQuery, through Google's client: a query's rows, and a dry run."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from meterbook.model.errors import InputError, MeterbookError, needs_extra
from meterbook.remote.job import REQUEST_SECONDS, TAG, Job

OPTIONS = ("project", "region", "table")
LABELS = {"app": TAG}
RETRIED = ("rateLimitExceeded", "quotaExceeded", "backendError", "internalError")


def _connect(project: str | None = None) -> tuple[Any, dict[str, Any]]:
    """The client, and the settings for each of its requests."""
    from google.auth.credentials import AnonymousCredentials
    from google.cloud import bigquery

    credentials = AnonymousCredentials() if os.environ.get("BIGQUERY_EMULATOR_HOST") else None
    client = bigquery.Client(project or os.environ.get("GOOGLE_CLOUD_PROJECT"), credentials)
    return client, {"retry": bigquery.DEFAULT_RETRY.with_timeout(REQUEST_SECONDS), "timeout": REQUEST_SECONDS}


def batches(job: Job) -> Iterator[Any]:
    with needs_extra("bigquery", job.label):
        from google.api_core.exceptions import ClientError, GoogleAPIError
        from google.auth.exceptions import GoogleAuthError, TransportError
        from google.cloud import bigquery
    settings = bigquery.QueryJobConfig(
        labels=LABELS,
        maximum_bytes_billed=job.limits.max_gib << 30,
        # Should this process die, BigQuery stops the job itself.
        job_timeout_ms=(job.limits.timeout_seconds + REQUEST_SECONDS) * 1000,
    )
    try:
        client, request = _connect(job.options.get("project"))
        query = client.query(job.sql, settings, job_retry=None, **request)
        job.wait(lambda: query.done(**request), bool, lambda: query.cancel(**request))
        yield from query.result(job_retry=None, **request).to_arrow_iterable()
    except (GoogleAPIError, OSError) as error:
        reasons = {entry.get("reason") for entry in getattr(error, "errors", ())}
        cause = str(getattr(error, "message", error)).partition("\n")[0]
        if "bytesBilledLimitExceeded" in reasons:
            raise job.refused(cause, "Raise warehouse.max_gib, or lower warehouse.months.") from None
        # A bare OSError says that no project is named.
        is_refusal = type(error) is OSError or (isinstance(error, ClientError) and not reasons & set(RETRIED))
        raise (job.refused(cause) if is_refusal else job.failed(cause)) from None
    except GoogleAuthError as error:
        raise (job.failed if isinstance(error, TransportError) else job.refused)(error) from None


def bytes_to_read(sql_file: Path) -> int:
    """What a dry run says that the query would read. It is free, and runs nothing."""
    with needs_extra("bigquery", "A dry run"):
        from google.api_core.exceptions import BadRequest, GoogleAPIError, NotFound
        from google.auth.exceptions import GoogleAuthError
        from google.cloud import bigquery
    try:
        sql = sql_file.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"{sql_file} cannot be read ({error}). Give a file of compiled SQL, in UTF-8.") from None
    try:
        client, request = _connect()
        settings = bigquery.QueryJobConfig(dry_run=True, use_query_cache=False, labels=LABELS)
        job = client.query(sql, settings, job_retry=None, **request)
    except (BadRequest, NotFound) as error:
        raise InputError(f"{sql_file}: BigQuery refused it: {error.message}") from None
    except (GoogleAPIError, GoogleAuthError, OSError) as error:
        raise MeterbookError(
            f"The dry run failed: {error}. It needs bigquery.jobs.create, and to read the tables."
        ) from None
    if job.total_bytes_processed is None:
        raise MeterbookError(f"{sql_file}: BigQuery gave no estimate. State one with --bytes.")
    # The client has no property for this field, and `to_api_repr` leaves the statistics out.
    accuracy = job._properties["statistics"]["query"].get("totalBytesProcessedAccuracy")
    if accuracy in ("LOWER_BOUND", "UNKNOWN"):
        raise InputError(
            f"{sql_file}: the dry run's accuracy is {accuracy}, so the query may read far more than its estimate of "
            f"{job.total_bytes_processed:,} bytes. Run it once, and state its total_bytes_billed with --bytes."
        )
    return job.total_bytes_processed
