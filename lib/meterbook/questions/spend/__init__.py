"""Who spent what?"""

from meterbook.dataset.dataset import Dataset, once
from meterbook.display.blocks import Section
from meterbook.questions.spend.fetch import Spending


@once
def spending(data: Dataset) -> Spending:
    return Spending(data)


@once
def section(data: Dataset) -> Section:
    """Who spent what, against the period before."""
    return spending(data).section()
