"""Which anomalies happened?"""

from meterbook.dataset.dataset import Dataset, once
from meterbook.display.blocks import Section
from meterbook.questions.incidents.fetch import Anomalies


@once
def _anomalies(data: Dataset) -> Anomalies:
    return Anomalies(data, abs(float((data.ledger and data.ledger.effective(data.scope.period)) or 0)))


@once
def section(data: Dataset) -> Section:
    """Anomalies, each counted once."""
    return _anomalies(data).section()


@once
def overview(data: Dataset) -> Section:
    """The first screen of `anomalies`."""
    return _anomalies(data).overview()


@once
def details(data: Dataset) -> Section:
    """Each incident with its chart, cause and id."""
    return _anomalies(data).details()


@once
def statistics(data: Dataset) -> Section:
    """Incidents by month, kind, team and verdict."""
    return _anomalies(data).statistics()


@once
def can_judge(data: Dataset) -> bool:
    """Whether there is enough history to look for incidents."""
    return bool(_anomalies(data).series)
