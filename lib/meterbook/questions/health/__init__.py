"""Is everything well today?"""

from datetime import UTC, datetime

from meterbook.dataset.dataset import Dataset
from meterbook.display.blocks import Section
from meterbook.model.errors import InputError
from meterbook.model.periods import Month
from meterbook.questions.health import compute, fetch, show


def section(data: Dataset) -> Section:
    """Today's state of each pipeline and table."""
    parameters, now, period = data.parameters, datetime.now(UTC).replace(tzinfo=None), data.scope.period
    if not isinstance(period, Month):
        raise InputError(
            f"period is {period}, but health judges one moment. Leave period out and set as_of, as in "
            f"-p period= -p as_of={data.scope.as_of}, or run anomalies or margin for that period."
        )
    if "against" in parameters.variation:
        raise InputError("against is set, but health judges one moment. Leave it out with -p against=, or run explore.")
    state = compute.state_of(data.runs, fetch.snapshots(data), parameters, period, data.last_observed, now)
    return show.section(state, parameters.health.runbook, data.scope)
