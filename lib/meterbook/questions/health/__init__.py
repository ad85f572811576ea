"""Is everything well today?"""

from datetime import UTC, datetime

from meterbook.dataset.dataset import Dataset
from meterbook.display.blocks import Section
from meterbook.questions.health import compute, fetch, show


def section(data: Dataset) -> Section:
    """Today's state of each pipeline and table."""
    parameters, now = data.parameters, datetime.now(UTC).replace(tzinfo=None)
    state = compute.state_of(data.runs, fetch.snapshots(data), parameters, data.scope.period, data.last_observed, now)
    return show.section(state, parameters.health.runbook, data.scope)
