"""Is everything well today?"""

from meterbook.dataset.dataset import Dataset, once
from meterbook.display.blocks import Section
from meterbook.questions.health.fetch import health_section


@once
def section(data: Dataset) -> Section:
    """Today's state of each pipeline and table."""
    return health_section(data)
