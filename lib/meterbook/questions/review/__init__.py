"""Which alerts and models can go?"""

from meterbook.dataset.dataset import Dataset, once
from meterbook.display.blocks import Section
from meterbook.questions.review import fetch, show


@once
def alert_rules(data: Dataset) -> Section:
    """The quarter's alerts by rule, with a proposal for each."""
    return fetch.alerts_section(data)


@once
def unread_models(data: Dataset) -> Section:
    """Models that nobody reads."""
    return fetch.models_section(data)


@once
def overview(data: Dataset) -> Section:
    """The title of `review`."""
    return show.opening(
        fetch.quarter_name(data.scope.period.last_month), [alert_rules(data), unread_models(data)], data.scope
    )
