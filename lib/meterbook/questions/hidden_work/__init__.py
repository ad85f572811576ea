"""Where did more machines hide more work?"""

from meterbook.dataset.dataset import Dataset, once
from meterbook.display.blocks import Section
from meterbook.questions.hidden_work.fetch import hidden_work


@once
def section(data: Dataset) -> Section:
    """Jobs that absorbed more work by taking more machines."""
    return hidden_work(data)
