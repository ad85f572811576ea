"""Can we buy less capacity, and what does autoscaling cost?"""

from meterbook.dataset.dataset import Dataset, once
from meterbook.display.blocks import Section
from meterbook.questions.capacity import show
from meterbook.questions.capacity.fetch import Scaling


@once
def _scaling(data: Dataset) -> Scaling:
    return Scaling(data)


@once
def section(data: Dataset) -> Section:
    """The busy hour, and the size to move to."""
    return _scaling(data).answer(lambda study: show.summary_section(study.advice, study.scope), from_timeline=True)


@once
def autoscale(data: Dataset) -> Section:
    """Slot-hours billed against slot-hours used."""
    return _scaling(data).answer(lambda study: study.overhead(), from_timeline=True)


@once
def overview(data: Dataset) -> Section:
    """The first screen of `capacity`."""
    return _scaling(data).overview()


@once
def busy_hours(data: Dataset) -> Section:
    """Slots for each running job, beside utilisation."""
    return _scaling(data).answer(lambda study: study.busy_hours())


@once
def probe(data: Dataset) -> Section:
    """One query, replayed across the day."""
    return _scaling(data).answer(lambda study: study.probe())


@once
def scenarios(data: Dataset) -> Section:
    """Each choice of capacity, with its cost and waiting."""
    return _scaling(data).answer(lambda study: study.scenarios())


@once
def frontier(data: Dataset) -> Section:
    """Cost against waiting, for each size."""
    return _scaling(data).answer(lambda study: study.frontier())


@once
def slot_overhead(data: Dataset) -> Section:
    """Unused slots, with their causes and senders."""
    return _scaling(data).answer(lambda study: study.overhead(with_senders=True))


@once
def auto_suspend(data: Dataset) -> Section:
    """Snowflake's idle time, under each auto-suspend setting."""
    return _scaling(data).suspension()
