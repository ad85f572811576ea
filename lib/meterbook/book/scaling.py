"""Autoscaling, from slot usage and from runs."""

import pandas as pd

from meterbook.analysis.autoscale import overhead
from meterbook.analysis.hidden_work import find_hidden_work
from meterbook.book.data import Data
from meterbook.engine.activity import slot_demand
from meterbook.model.deadlines import Deadline
from meterbook.views import autoscale
from meterbook.views.blocks import Section, absent


def slot_overhead(data: Data) -> Section:
    exports, capacity, month = data.inputs.of("slot_usage"), data.parameters.capacity, data.scope.month
    if data.parameters.team:
        return absent("Slots are shared among teams, so their overhead is in the company's report.")
    demand = slot_demand(data.db, exports, month) if exports else pd.DataFrame()
    if demand.empty:
        return absent(f"No slot usage for {month.title}. Add an export of BigQuery's JOBS_TIMELINE.")
    result = overhead(demand, capacity.baseline, capacity.slots)
    if result is None:
        return absent("No job used a reservation's slots, so nothing was autoscaled.")
    price, is_list = data.parameters.price("slot_hour", data.currency)
    return autoscale.overhead_section(result, data.scope, price, is_list, capacity.baseline)


def hidden_work(data: Data) -> Section:
    runs, parameters, month = data.runs, data.parameters, data.scope.month
    if not runs.empty:
        runs = runs[runs.nodes.notna() & (runs.happened_at < pd.Timestamp((month + 1).first_day))]
    if runs.empty or runs.happened_at.max() < pd.Timestamp(month.first_day):
        return absent("No node counts. To see work that autoscaling hid, add runs with started_at and nodes.")
    cases = find_hidden_work(runs, data.runs_as_of, parameters.timezone)
    written = {case.pipeline: parameters.pipeline(case.pipeline).deadline or parameters.deadline for case in cases}
    deadlines = {name: Deadline.parse(text) for name, text in written.items() if text}
    return autoscale.hidden_work_section(cases, data.scope, deadlines, data.run_cost_basis)
