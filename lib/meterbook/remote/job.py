"""What every warehouse's client is given, and how it waits and fails."""

import re
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from meterbook.model.errors import InputError, MeterbookError
from meterbook.model.warehouse import Warehouse

TAG = "meterbook"
# For one request, not for the query that it starts or asks after.
REQUEST_SECONDS = 60
LONGEST_PAUSE_SECONDS = 3
Status = TypeVar("Status")


def http_session() -> Any:
    """A session that repeats a request for data that meets throttling or an outage."""
    import requests
    from requests.adapters import HTTPAdapter, Retry

    session = requests.Session()
    session.headers["User-Agent"] = TAG
    session.auth = lambda request: request  # With none, a .netrc entry would be sent.
    retry = Retry(4, backoff_factor=0.5, status_forcelist=(429, 500, 502, 503, 504), raise_on_status=False)
    for scheme in ("http://", "https://"):
        session.mount(scheme, HTTPAdapter(max_retries=retry))
    return session


@dataclass(frozen=True)
class Job:
    """A query for one of a run's inputs. `options` come from that input's address."""

    label: str
    sql: str
    options: Mapping[str, str]
    limits: Warehouse
    permission: str

    def refused(self, cause: object, fix: str | None = None) -> InputError:
        """The error for a failure that trying again will not mend."""
        fix = fix or f"Check the address and your credentials. The query needs {self.permission}."
        return InputError(f"{self.label}: {_one_line(cause)}. {fix}")

    def failed(self, cause: object) -> MeterbookError:
        return MeterbookError(f"{self.label}: {_one_line(cause)}. Check the connection, and run again.")

    def timed_out(self) -> MeterbookError:
        return MeterbookError(
            f"{self.label}: no result after {self.limits.timeout_seconds} s, so the query was cancelled. "
            "Raise warehouse.timeout_seconds, or lower warehouse.months."
        )

    def wait(
        self, ask: Callable[[], Status], is_final: Callable[[Status], bool], cancel: Callable[[], object]
    ) -> Status:
        """The last status. A query that is given up on, by Ctrl-C too, is cancelled so that it costs no more."""
        deadline, pause = time.monotonic() + self.limits.timeout_seconds, 0.1
        try:
            while not is_final(status := ask()):
                if time.monotonic() > deadline:
                    raise self.timed_out()
                time.sleep(pause)
                pause = min(pause * 1.5, LONGEST_PAUSE_SECONDS)
        except BaseException:
            with suppress(Exception):
                cancel()
            raise
        return status


def _one_line(cause: object) -> str:
    """The cause on one line, without the signature that a link to a result holds after the ?."""
    return " ".join(re.sub(r"\?\S*=\S*", "", str(cause)).split())[:400].rstrip(".")
