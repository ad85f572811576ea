"""The questions about incidents and deadlines hold for periods other than a month."""

from datetime import date

import pandas as pd
from support import costs, write

from meterbook.dataset.loading import load_dataset
from meterbook.model.parameters import Parameters
from meterbook.model.periods import Period
from meterbook.questions import incidents, margin


def test_a_quarter_counts_an_incidents_whole_excess_and_values_its_decision_by_the_month():
    rows = costs("2026-01-01", "2026-07-31", "etl", 100) + costs("2026-08-01", "2026-09-30", "etl", 200)
    quarter = Period(date(2026, 7, 1), date(2026, 9, 30))
    section = incidents.section(load_dataset(Parameters(inputs=[str(write("costs.csv", rows))], period=str(quarter))))

    assert section.tables["incidents"].period_excess_cost.tolist() == [6100]
    assert [(finding.monthly_cost, finding.urgent) for finding in section.findings] == [(3000, True)]


def test_a_week_counts_its_own_deadlines_and_looks_back_by_weeks():
    days = pd.date_range("2026-08-01", "2026-11-30").date
    runs = [{"pipeline": "etl", "finished_at": f"{day} {'07' if day.day in (3, 18) else '04'}:00"} for day in days]
    week = Period(date(2026, 11, 16), date(2026, 11, 22))
    data = load_dataset(Parameters(inputs=[str(write("runs.csv", runs))], deadline="06:00", period=str(week)))

    assert [finding.headline for finding in margin.section(data).findings] == [
        "etl missed its 06:00 deadline on 1 of 7 days"
    ]
    assert margin.erosion(data).tables["forecast_history"].month.iloc[-1] == "2026-11-09..2026-11-15"
