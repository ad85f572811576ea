"""When does a deadline stop being met?"""

from dataclasses import replace
from datetime import date

from meterbook.analysis.margin import Margin, margins
from meterbook.analysis.nights import deadline_of
from meterbook.dataset.dataset import Dataset, once
from meterbook.display.blocks import Section, absent
from meterbook.model.scope import Scope
from meterbook.questions.margin import compute, fetch, show, show_report


@once
def section(data: Dataset) -> Section:
    """Each pipeline's slack, and the day on which it runs out."""
    return show.section(_margins(data), gaps(data), _scope(data)) if can_judge(data) else absent(_lack(data))


def overview(data: Dataset) -> Section:
    """The first screen of `margin`."""
    if not can_judge(data):
        return show_report.unknown(_lack(data), data.scope)
    opening = show_report.opening(_margins(data), gaps(data), _scope(data))
    if data.parameters.asked_period or data.trust.is_complete:
        return opening
    # Without a period, the report is about the latest runs, and its mail need not wait for the month to end.
    return replace(opening, summary={**opening.summary, "as_of": data.runs_as_of})


def erosion(data: Dataset) -> Section:
    """What took each margin, and how its date has moved."""
    if not can_judge(data):
        return absent(_lack(data))
    erosions = compute.erosions(_margins(data), fetch.task_times(data), data.parameters.changes, data.scope.period)
    return show_report.erosion_section(erosions, _scope(data))


def can_judge(data: Dataset) -> bool:
    """Whether any pipeline has a margin."""
    return bool(_margins(data))


def gaps(data: Dataset) -> list[str]:
    """Sentences on runs that are missing."""
    if data.runs.empty:
        return []
    expected = [name for name, pipeline in data.parameters.pipelines.items() if pipeline.deadline]
    return show.gaps(data.runs_as_of, expected, set(data.runs.pipeline), data.scope)


def what_breaks(data: Dataset) -> list[tuple[str, str]]:
    """A title and a sentence for each margin that runs out, soonest first."""
    return show.conclusions(_margins(data), data.scope) if can_judge(data) else [("Not known", _lack(data))]


def breach_dates(data: Dataset) -> dict[str, date | None]:
    """The day on which each pipeline's margin runs out."""
    return {margin.pipeline: margin.breach_date for margin in _margins(data) if margin.outlook}


@once
def _margins(data: Dataset) -> list[Margin]:
    if data.runs.empty:
        return []
    return margins(data.runs, data.parameters, data.scope.period, data.runs_as_of, data.last_observed)


def _lack(data: Dataset) -> str:
    has_deadline = not data.runs.empty and any(deadline_of(name, data.parameters) for name in set(data.runs.pipeline))
    return show.lack(data.runs, data.runs_as_of if data.has_runs else None, has_deadline, data.scope)


def _scope(data: Dataset) -> Scope:
    """The scope as of the last run, which may be before the bill's last day."""
    return replace(data.scope, as_of=data.runs_as_of)
