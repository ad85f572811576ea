"""When does a deadline stop being met?"""

from datetime import date

from meterbook.dataset.dataset import Dataset, once
from meterbook.display.blocks import Section
from meterbook.questions.margin import show
from meterbook.questions.margin.fetch import Deadlines


@once
def _deadlines(data: Dataset) -> Deadlines:
    return Deadlines(data)


@once
def section(data: Dataset) -> Section:
    """Each pipeline's slack, and the day on which it runs out."""
    return _deadlines(data).section()


@once
def overview(data: Dataset) -> Section:
    """The first screen of `margin`."""
    return _deadlines(data).overview()


@once
def erosion(data: Dataset) -> Section:
    """What took each margin, and how its date has moved."""
    return _deadlines(data).erosion()


@once
def can_judge(data: Dataset) -> bool:
    """Whether any pipeline has a margin."""
    return not isinstance(_deadlines(data).margins, str)


@once
def gaps(data: Dataset) -> list[str]:
    """Sentences on runs that are missing."""
    return _deadlines(data).gaps


@once
def what_breaks(data: Dataset) -> list[tuple[str, str]]:
    """A title and a sentence for each margin that runs out, soonest first."""
    return (
        [("Not known", found)]
        if isinstance(found := _deadlines(data).margins, str)
        else show.conclusions(found, data.scope)
    )


@once
def breach_dates(data: Dataset) -> dict[str, date | None]:
    """By pipeline."""
    return (
        {}
        if isinstance(found := _deadlines(data).margins, str)
        else {m.pipeline: m.breach_date for m in found if m.outlook}
    )
