"""Which queries cost most, and what would save it?"""

from meterbook.dataset.dataset import Dataset, once
from meterbook.display.blocks import Section
from meterbook.questions.queries.fetch import Queries


@once
def _queries(data: Dataset) -> Queries:
    return Queries(data)


@once
def section(data: Dataset) -> Section:
    """The dearest query, and the largest savings."""
    return _queries(data).answer(_queries(data).summary)


@once
def overview(data: Dataset) -> Section:
    """The first screen of `queries`."""
    return _queries(data).overview()


@once
def groups(data: Dataset) -> Section:
    """Queries by fingerprint, with their schedules."""
    return _queries(data).answer(_queries(data).groups)


@once
def senders(data: Dataset) -> Section:
    """Query cost by origin, account and table."""
    return _queries(data).answer(_queries(data).senders)


@once
def byte_limits(data: Dataset) -> Section:
    """What a limit on each query's bytes would have stopped."""
    return _queries(data).answer(_queries(data).limits)


@once
def realised_savings(data: Dataset) -> Section:
    """Costly queries that have since fallen."""
    return _queries(data).answer(_queries(data).falls)


@once
def reconciliation(data: Dataset) -> Section:
    """Query costs against the bill."""
    return _queries(data).answer(_queries(data).reconciliation)
