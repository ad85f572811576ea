"""The first screens, which gather the findings of the other questions."""

from meterbook.dataset.dataset import Dataset, once
from meterbook.display.blocks import Section
from meterbook.questions import bridges, capacity, hidden_work, incidents, margin, outlook, queries, spend
from meterbook.questions.overview import compute
from meterbook.questions.overview.follow_up import LastReport
from meterbook.questions.owners import owners


@once
def _last_report(data: Dataset) -> LastReport:
    return LastReport(data)


@once
def monthly(data: Dataset) -> Section:
    """The first screen of `monthly`."""
    return compute.monthly(
        [
            ask(data)
            for ask in (
                incidents.section,
                margin.section,
                queries.section,
                capacity.section,
                hidden_work.section,
                capacity.autoscale,
                spend.section,
                bridges.change,
            )
        ],
        owners(data),
        _last_report(data),
    )


@once
def attribution(data: Dataset) -> Section:
    """The first screen of `attribution`."""
    return compute.attribution([spend.section(data), bridges.change(data)], owners(data))


@once
def since_last_report(data: Dataset) -> Section:
    """This month against what the report before it said."""
    return _last_report(data).section(outlook.section(data))
