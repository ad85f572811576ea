"""Asking BigQuery how much a query would read. A dry run is free, and runs nothing."""

import os
from pathlib import Path

from meterbook.model.errors import InputError, MeterbookError

TIMEOUT_SECONDS = 60


def bytes_to_read(sql_file: Path) -> int:
    try:
        from google.api_core.exceptions import BadRequest, GoogleAPIError, NotFound
        from google.auth.credentials import AnonymousCredentials
        from google.auth.exceptions import GoogleAuthError
        from google.cloud import bigquery
    except ImportError:
        raise InputError('A dry run needs the bigquery extra. In a clone: pip install ".[bigquery]"') from None
    try:
        sql = sql_file.read_text(encoding="utf-8-sig")
    except (OSError, UnicodeError) as error:
        raise InputError(f"{sql_file} cannot be read ({error}). Give a file of compiled SQL, in UTF-8.") from None
    try:
        credentials = AnonymousCredentials() if os.environ.get("BIGQUERY_EMULATOR_HOST") else None
        client = bigquery.Client(os.environ.get("GOOGLE_CLOUD_PROJECT"), credentials)
        settings = bigquery.QueryJobConfig(dry_run=True, use_query_cache=False, labels={"app": "meterbook"})
        retry = bigquery.DEFAULT_RETRY.with_timeout(TIMEOUT_SECONDS)
        read = client.query(sql, settings, retry=retry, timeout=TIMEOUT_SECONDS, job_retry=None).total_bytes_processed
    except (BadRequest, NotFound) as error:
        raise InputError(f"{sql_file}: BigQuery refused it: {error.message}") from None
    except (GoogleAPIError, GoogleAuthError, OSError) as error:
        raise MeterbookError(
            f"The dry run failed: {error}. It needs bigquery.jobs.create, and to read the tables."
        ) from None
    if read is None:
        raise MeterbookError(f"{sql_file}: BigQuery gave no estimate. State one with --bytes.")
    return read
