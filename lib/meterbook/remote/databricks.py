"""A Databricks SQL warehouse, through the SDK's Statement Execution API and its unified sign-in."""

from collections.abc import Iterator
from typing import Any

from meterbook.model.errors import needs_extra
from meterbook.remote.job import REQUEST_SECONDS, TAG, Job, http_session

OPTIONS = ("profile", "warehouse_id")
WAITING = ("PENDING", "RUNNING")
REFUSALS = ("BAD_REQUEST", "NOT_FOUND", "UNAUTHENTICATED")


def batches(job: Job) -> Iterator[Any]:
    with needs_extra("databricks", job.label):
        from databricks.sdk import core, errors
        from databricks.sdk.service import sql
    try:
        settings = core.Config(profile=job.options.get("profile"), retry_timeout_seconds=REQUEST_SECONDS)
        if not (warehouse := job.options.get("warehouse_id") or settings.warehouse_id):
            raise job.refused("no SQL warehouse is named", "Add ?warehouse_id=ID, or set DATABRICKS_WAREHOUSE_ID.")
        api: Any = sql.StatementExecutionAPI(core.ApiClient(settings))
        statement = api.execute_statement(
            job.sql,
            warehouse,
            disposition=sql.Disposition.EXTERNAL_LINKS,  # An inline result ends at 25 MiB.
            format=sql.Format.ARROW_STREAM,
            query_tags=[sql.QueryTag("app", TAG)],
            wait_timeout="0s",
        ).statement_id
        ended = job.wait(
            lambda: api.get_statement(statement),
            lambda answer: answer.status.state.value not in WAITING,
            lambda: api.cancel_execution(statement),
        )
        for index in range(_chunk_count(job, ended)):
            # A link lasts for minutes, so each is asked for when it is needed.
            for link in api.get_statement_result_chunk_n(statement, index).external_links:
                yield _download(job, link)
    except (ValueError, errors.BadRequest, errors.NotFound, errors.PermissionDenied, errors.Unauthenticated) as error:
        raise job.refused(error) from None
    except OSError as error:
        raise job.failed(error) from None


def _chunk_count(job: Job, answer: Any) -> int:
    """The number of the result's chunks. A statement that fails still answers with status 200."""
    if answer.status.state.value != "SUCCEEDED":
        error = answer.status.error
        if error and error.error_code and error.error_code.value in REFUSALS:
            raise job.refused(error.message)
        raise job.failed(error.message if error else f"the query was {answer.status.state.value.lower()}")
    if answer.manifest.truncated:
        raise job.refused("Databricks cut the result short, at 100 GiB", "Lower warehouse.months.")
    return answer.manifest.total_chunk_count or 0


def _download(job: Job, link: Any) -> Any:
    """One chunk's rows. Its link is itself a secret, and must not be sent the workspace's token."""
    import pyarrow

    try:
        with http_session() as session:
            response = session.get(link.external_link, headers=link.http_headers, timeout=REQUEST_SECONDS)
        response.raise_for_status()
        return pyarrow.ipc.open_stream(response.content).read_all()
    except (OSError, pyarrow.ArrowInvalid) as error:
        raise job.failed(f"a part of the result could not be fetched ({type(error).__name__})") from None
