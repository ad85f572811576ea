"""Are commitments used?"""

from meterbook.dataset.dataset import Dataset, once
from meterbook.display.blocks import Section


@once
def section(data: Dataset) -> Section:
    """Commitment coverage, and what went unused."""
    from meterbook.questions.bridges import explanation

    return explanation(data).commitment_section()
