"""Airflow's REST API, version 2 (Airflow 3) or 1 (Airflow 2). Only names, states and times are kept."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from meterbook.model.errors import InputError, MeterbookError
from meterbook.model.parameters import Parameters
from meterbook.model.progress import Progress
from meterbook.model.secrets import AIRFLOW_PASSWORD, AIRFLOW_TOKEN
from meterbook.reading.documents import write_texts
from meterbook.remote.job import REQUEST_SECONDS, http_session

PARALLEL_REQUESTS = 4
PAGE_ROWS = 100
CLOCK_SKEW = timedelta(minutes=1)
SHARED_COLUMNS = ["dag_id", "dag_run_id", "state", "start_date", "end_date"]
RUN_COLUMNS = [*SHARED_COLUMNS, "run_type", "clear_number", "logical_date", "run_after", "data_interval_end"]
TASK_COLUMNS = [*SHARED_COLUMNS, "task_id", "map_index", "try_number"]
Record = dict[str, Any]


def fetch(address: str, parameters: Parameters, folder: Path, progress: Progress) -> dict[str, str]:
    api, since = connect(address), parameters.fetched_from
    progress(f"Listing the runs of {address}, from {since.title} on")
    listed = api.pages("dags/~/dagRuns", "dag_runs", order_by="id", start_date_gte=f"{since.first_day}T00:00:00Z")
    runs = [{name: run.get(name) for name in RUN_COLUMNS} for run in listed]

    def tasks() -> Iterator[Record]:
        pool = ThreadPoolExecutor(PARALLEL_REQUESTS)
        try:
            for number, (run, tries) in enumerate(zip(runs, pool.map(api.tries, runs), strict=True)):
                if number % 200 == 0:
                    progress(f"Reading the tasks of run {number + 1:,} of {len(runs):,}")
                run["clear_number"] = int(_was_cleared(run, tries))
                yield from tries
        finally:
            pool.shutdown(cancel_futures=True)

    write_texts(folder / "tasks.parquet", TASK_COLUMNS, tasks())
    write_texts(folder / "runs.parquet", RUN_COLUMNS, runs)
    return {"runs.parquet": f"{address} (runs)", "tasks.parquet": f"{address} (tasks)"}


def _was_cleared(run: Record, tries: list[Record]) -> bool:
    """Whether a task began before its run, which shows that clearing reset the run's start. The API does not say."""
    starts = [datetime.fromisoformat(attempt["start_date"]) for attempt in tries if attempt["start_date"]]
    return bool(starts and run["start_date"]) and min(starts) + CLOCK_SKEW < datetime.fromisoformat(run["start_date"])


def connect(address: str) -> "Api":
    """The API at the address, in its own version and signed in."""
    url = urlsplit(address.removeprefix("airflow+"))
    if url.scheme not in ("http", "https") or url.query:
        raise InputError(f"{address.split('?')[0]}: write Airflow's address as airflow+https://USER@HOST.")
    api = Api(address, f"{url.scheme}://{url.netloc.rpartition('@')[2]}{url.path.rstrip('/')}", http_session())
    token, password = os.environ.get(AIRFLOW_TOKEN), os.environ.get(AIRFLOW_PASSWORD, "")
    if token:
        api.use_token(token)
    # Airflow 3 answers the old API's addresses with 404.
    if api.request("GET", "api/v1/version").status_code == 404:
        api = replace(api, version=2)
    if url.username and not token:
        if api.version == 1:
            api.session.auth = (unquote(url.username), password)
        else:
            login = {"username": unquote(url.username), "password": password}
            [issued] = api.values(api.request("POST", "auth/token", json=login), "access_token")
            api.use_token(issued)
    return api


@dataclass(frozen=True)
class Api:
    """One Airflow's API. `address` is its name in messages."""

    address: str
    root: str
    session: Any
    version: int = 1

    def use_token(self, token: str) -> None:
        self.session.headers["Authorization"] = f"Bearer {token.strip()}"

    def request(self, method: str, path: str, **options: Any) -> Any:
        try:
            # A redirect could take the password elsewhere.
            return self.session.request(
                method, f"{self.root}/{path}", timeout=REQUEST_SECONDS, allow_redirects=False, **options
            )
        except OSError as error:
            raise MeterbookError(
                f"{self.address} gave no answer ({type(error).__name__}). Check the address and the connection."
            ) from None

    def values(self, response: Any, *keys: str) -> list[Any]:
        """The values of these keys in the response's JSON."""
        said = f"{self.address} answered {response.status_code} {response.reason}"
        if response.status_code in (401, 403):
            raise InputError(
                f"{said}. Set {AIRFLOW_TOKEN}, or put a user in the address and set {AIRFLOW_PASSWORD}. "
                "The user needs the Viewer role."
            )
        if response.status_code == 429 or response.status_code >= 500:
            raise MeterbookError(f"{said}. Run again later.")
        try:
            document = response.json()
            return [document[key] for key in keys]
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{said}, and not as Airflow's API does. Give its base URL.") from None

    def pages(self, path: str, key: str, may_be_absent: bool = False, **query: str) -> Iterator[Record]:
        """The records of every page. A server may give fewer than were asked for, so the offset counts what came."""
        offset = 0
        while True:
            page = query | {"limit": str(PAGE_ROWS), "offset": str(offset)}
            response = self.request("GET", f"api/v{self.version}/{path}", params=page)
            if may_be_absent and response.status_code == 404:
                return
            records, total = self.values(response, key, "total_entries")
            yield from records
            offset += len(records)
            if not records or offset >= total:
                return

    def tries(self, run: Record) -> list[Record]:
        """Every try of one run's tasks. The list of all runs' tasks has no order that holds while they run."""
        path = f"dags/{quote(run['dag_id'], '')}/dagRuns/{quote(run['dag_run_id'], '')}/taskInstances"
        order = {"order_by": "id"} if self.version == 2 else {}
        latest = list(self.pages(path, "task_instances", may_be_absent=True, **order))
        earlier = []
        for task in (task for task in latest if (task.get("try_number") or 0) > 1):
            index = f"/{task['map_index']}" if task.get("map_index", -1) >= 0 else ""
            # Airflow keeps earlier tries only since 2.10.
            own = f"{path}/{quote(task['task_id'], '')}{index}/tries"
            tries = self.pages(own, "task_instances", may_be_absent=True)
            earlier += [attempt for attempt in tries if attempt["try_number"] < task["try_number"]]
        return [{name: task.get(name) for name in TASK_COLUMNS} for task in latest + earlier]
