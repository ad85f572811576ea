"""What will be spent?"""

from meterbook.dataset.dataset import Dataset, once
from meterbook.display.blocks import Section


@once
def section(data: Dataset) -> Section:
    """Spend to the end of the month and the year, and the record of such forecasts."""
    from meterbook.questions.bridges import explanation

    return explanation(data).outlook_section()
