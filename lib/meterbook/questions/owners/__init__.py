"""Whose is the cost, and why?"""

from meterbook.dataset.dataset import Dataset, once
from meterbook.display.blocks import Section
from meterbook.questions.bridges import explanation
from meterbook.questions.owners.fetch import Owners


@once
def owners(data: Dataset) -> Owners:
    return Owners(explanation(data))


@once
def teams(data: Dataset) -> Section:
    """Each team's direct and shared cost, against its budget."""
    return owners(data).teams_section()


@once
def allocation(data: Dataset) -> Section:
    """The rule or tag that placed each amount."""
    return owners(data).rules_section()


@once
def coverage(data: Dataset) -> Section:
    """The share of cost that has an owner, and the largest items without."""
    return owners(data).coverage_section()
