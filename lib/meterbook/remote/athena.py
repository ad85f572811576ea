"""Athena, through AWS's own client and its usual credentials."""

from collections.abc import Iterator
from typing import Any

from meterbook.model.errors import needs_extra
from meterbook.remote.job import Job

OPTIONS = ("output", "region", "table", "workgroup")
WAITING = ("QUEUED", "RUNNING")
USER_ERROR = 2
PASSING_ERRORS = ("InternalServerException", "TooManyRequestsException", "ThrottlingException")


def batches(job: Job) -> Iterator[Any]:
    """The result in one batch or more, so that an empty one still names its columns. Only a comment tags the query."""
    with needs_extra("athena", job.label):
        from botocore import config, exceptions, session
    try:
        retries = config.Config(retries={"mode": "standard", "max_attempts": 8})
        client = session.get_session().create_client("athena", job.options.get("region"), config=retries)
        output = {"ResultConfiguration": {"OutputLocation": job.options["output"]}} if "output" in job.options else {}
        workgroup = job.options.get("workgroup", "primary")
        started = client.start_query_execution(QueryString=job.sql, WorkGroup=workgroup, **output)
        query = {"QueryExecutionId": started["QueryExecutionId"]}
        ended = job.wait(
            lambda: client.get_query_execution(**query)["QueryExecution"]["Status"],
            lambda status: status["State"] not in WAITING,
            lambda: client.stop_query_execution(**query),
        )
        if ended["State"] != "SUCCEEDED":
            cause = ended.get("StateChangeReason") or f"the query was {ended['State'].lower()}"
            is_refusal = ended.get("AthenaError", {}).get("ErrorCategory") == USER_ERROR
            raise job.refused(cause) if is_refusal else job.failed(cause)
        for number, page in enumerate(client.get_paginator("get_query_results").paginate(**query)):
            yield _table(page["ResultSet"], has_header=number == 0)
    except exceptions.ClientError as error:
        raise (job.failed if error.response["Error"]["Code"] in PASSING_ERRORS else job.refused)(error) from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError) as error:
        raise job.failed(error) from None
    except exceptions.BotoCoreError as error:
        raise job.refused(error) from None


def _table(page: dict[str, Any], has_header: bool) -> Any:
    import pyarrow

    names = [column["Name"] for column in page["ResultSetMetadata"]["ColumnInfo"]]
    rows = [row["Data"] for row in page["Rows"][has_header:]]
    return pyarrow.table([[row[n].get("VarCharValue") for row in rows] for n in range(len(names))], names)
