"""Margins, from the runs."""

from dataclasses import replace
from functools import cached_property

from meterbook.analysis.margin import Margin, margins
from meterbook.analysis.nights import lacks_times
from meterbook.dataset.dataset import Dataset
from meterbook.display import words
from meterbook.display.blocks import Section, Text, absent
from meterbook.model.errors import suggest
from meterbook.model.scope import Scope
from meterbook.questions.margin import show as margin
from meterbook.questions.margin import show_report as margin_report
from meterbook.questions.margin.causes import earlier_forecasts, explain


class Deadlines:
    def __init__(self, data: Dataset) -> None:
        self.data = data

    @cached_property
    def margins(self) -> list[Margin] | str:
        """Or, where there are none, a sentence that says what would give some."""
        data, month = self.data, self.data.scope.period
        if not data.has_runs:
            return "No runs. Add an orchestrator's export or a table with pipeline and finished_at, and set a deadline."
        if data.runs.empty and data.team and data.runs_as_of >= month.first_day:
            return f"None of the pipelines that ran belongs to {data.team}."
        if data.runs.empty or data.runs_as_of < month.first_day:
            return f"No runs in {month.title}. Add a newer export of runs."
        if lacks_times(data.runs, data.parameters.timezone):
            return "finished_at holds days without times. Add the time at which each run finished."
        found = margins(data.runs, data.parameters, month, data.runs_as_of)
        return found or 'No pipeline that ran has a deadline. Set one, such as -p deadline="06:00".'

    def section(self) -> Section:
        if isinstance(self.margins, str):
            return absent(self.margins)
        section = margin.section(self.margins, self._scope)
        return replace(section, blocks=[*section.blocks, *(Text(gap, "warning") for gap in self.gaps)])

    def overview(self) -> Section:
        return margin_report.opening(self.margins, self.gaps, self._scope)

    def erosion(self) -> Section:
        if isinstance(self.margins, str):
            return absent(self.margins)
        data, known = self.data, [m for m in self.margins if m.outlook and len(m.outlook.typical) > 1]
        tasks = {}
        if data.db.has("tasks"):
            # Mapped tasks and retries overlap or follow each other, so a task lasts from first start to last finish.
            spans = data.db.frame("""SELECT pipeline, split_part(task, '[', 1) AS task, max(finished_at) AS finished_at,
                epoch(max(finished_at) - min(started_at)) / 60 AS minutes FROM own_tasks
                GROUP BY 1, 2, coalesce(run_id, started_at::VARCHAR) HAVING minutes IS NOT NULL""")
            tasks = dict(list(spans.groupby("pipeline")))
        erosions = {m.pipeline: explain(m, tasks.get(m.pipeline), data.parameters.changes) for m in known}
        notable = [m for m in known if m.breach_date or m.is_tight or erosions[m.pipeline].steps] or known[:1]
        histories = {m.pipeline: earlier_forecasts(m, data.scope.period) for m in notable[: margin_report.DETAILED]}
        return margin_report.erosion_section(known, erosions, histories, self._scope)

    @property
    def _scope(self) -> Scope:
        return self.data.scope if self.data.runs.empty else replace(self.data.scope, as_of=self.data.runs_as_of)

    @cached_property
    def gaps(self) -> list[str]:
        if self.data.runs.empty:
            return []
        data, ran = self.data, set(self.data.runs.pipeline)
        gaps = [f"Runs are known only through {words.day(data.runs_as_of)}."] * (data.runs_as_of < data.scope.as_of)
        for name, pipeline in data.parameters.pipelines.items():
            if pipeline.deadline and name not in ran:
                hint = suggest(name, ran)
                gaps.append(f"{name} has a deadline but no runs. {hint if hint.endswith('?') else ''}")
        return gaps[:3]
