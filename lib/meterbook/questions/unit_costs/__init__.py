"""Is the growth healthy?"""

from meterbook.dataset.dataset import Dataset, once
from meterbook.display.blocks import Section
from meterbook.questions.unit_costs.fetch import unit_cost_section


@once
def section(data: Dataset) -> Section:
    """Cost for each run and each business unit."""
    return unit_cost_section(data)
