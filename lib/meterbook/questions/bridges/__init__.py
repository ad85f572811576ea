"""Why is spend not what it was, and not the invoice?"""

from meterbook.dataset.dataset import Dataset, once
from meterbook.display.blocks import Section
from meterbook.questions.bridges.fetch import Explanation
from meterbook.questions.spend import spending


@once
def explanation(data: Dataset) -> Explanation:
    return Explanation(spending(data))


@once
def invoice(data: Dataset) -> Section:
    """From effective cost to the invoice."""
    return explanation(data).invoice_section()


@once
def change(data: Dataset) -> Section:
    """From the period before to this one: day count, volume, price, new and gone."""
    return explanation(data).change_section()
