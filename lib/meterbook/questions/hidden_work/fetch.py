"""Hidden work, from the runs."""

import pandas as pd

from meterbook.dataset.dataset import Dataset
from meterbook.display import basis
from meterbook.display.blocks import Section, absent
from meterbook.model.deadlines import Deadline
from meterbook.questions.hidden_work.compute import find_hidden_work
from meterbook.questions.hidden_work.show import hidden_work_section


def hidden_work(data: Dataset) -> Section:
    runs, parameters, month = data.runs, data.parameters, data.scope.period
    if not runs.empty:
        runs = runs[runs.nodes.notna() & (runs.happened_at < pd.Timestamp((month + 1).first_day))]
    if runs.empty or runs.happened_at.max() < pd.Timestamp(month.first_day):
        return absent("No node counts. To see work that autoscaling hid, add runs with started_at and nodes.")
    cases = find_hidden_work(runs, data.runs_as_of, parameters.timezone)
    written = {case.pipeline: parameters.pipeline(case.pipeline).deadline or parameters.deadline for case in cases}
    deadlines = {name: Deadline.parse(text) for name, text in written.items() if text}
    return hidden_work_section(cases, data.scope, deadlines, basis.run_costs(data.trust))
