"""Answers give ordinary frames and Altair charts, and any frame can be shown as a table."""

from datetime import date
from decimal import Decimal

import altair as alt
import pandas as pd
import pytest
from support import costs, write

import meterbook
from meterbook.display import charts
from meterbook.display.frames import blocks_of_frame, ordinary
from meterbook.model.shipped import EXAMPLE_PARAMETERS


@pytest.fixture
def book():
    rows = costs("2026-05-01", "2026-06-30", "etl", "9.10") + costs("2026-06-01", "2026-06-30", "0123", 100)
    return meterbook.load(write("costs.csv", rows))


def shown(frame, most_rows=60):
    table, *notes = blocks_of_frame(frame, most_rows)
    return [[column.label for column in table.columns], *map(list, table.rows), *(note.text for note in notes)]


def test_a_frame_sorts_by_amount_and_changing_it_leaves_the_exact_table_alone(book):
    answer = book.attribution()
    frame = answer.frame
    assert frame.nlargest(2, "current")[["name", "current"]].values.tolist() == [["0123", 3000], ["etl", 273]]
    frame.loc[0, "current"] = 0
    assert answer.frame.current.sum() == 3273
    assert answer.tables["attribution"].previous.tolist() == [Decimal(0), Decimal("282.10")]


def test_days_and_months_are_datetimes(book):
    by_day = book.costs(by="day").frame
    assert by_day[by_day.day.dt.day_name() == "Monday"].current.tolist() == [109.1] * 5
    assert book.costs(by="month").frame.month.dropna().tolist() == [pd.Timestamp("2026-06-01")]


def test_what_is_unknown_stays_unknown_in_a_column_of_the_right_type():
    known = {"cost": [Decimal("1.5"), None], "runs": [2, None], "since": [date(2026, 6, 1), None]}
    unknown = {name: [None, None] for name in ("ended_on", "yearly_cost", "owner")}
    frame = ordinary(pd.DataFrame(known | unknown, dtype=object))
    assert [dtype.kind for dtype in frame.dtypes] == ["f", "f", "M", "M", "f", "O"]
    assert frame.iloc[1].isna().all() and frame.iloc[0, :3].tolist() == [1.5, 2, pd.Timestamp("2026-06-01")]


def test_every_answer_of_the_example_has_ordinary_frames_and_valid_charts():
    book = meterbook.load(file=EXAMPLE_PARAMETERS)
    questions = [name for name, member in vars(type(book)).items() if hasattr(member, "__wrapped__")]
    answers = [getattr(book, name)() for name in [*questions, "costs", "trend"]]
    frames = {name: frame for answer in answers for name, frame in answer.frames.items()}
    assert [(name, column) for name, frame in frames.items() for column in frame if frame[column].dtype == object] == []
    specifications = [chart.to_dict() for answer in answers for chart in answer.charts]
    assert len(frames) > 30 and len(specifications) > 15
    assert all(found["title"] and found["config"]["font"] == charts.CONFIG["font"] for found in specifications)


def test_a_chart_can_be_changed_and_combined(book):
    both = book.trend().chart.properties(title="Ours") & book.costs().chart
    assert [part["title"] for part in both.to_dict()["vconcat"]] == ["Ours", ["Cost by pipeline in June"]]


def test_an_answer_without_a_table_or_chart_says_why(book):
    with pytest.raises(meterbook.MeterbookError, match=r"no table\. For rows, ask book\.costs"):
        _ = book.margin_overview().frame
    with pytest.raises(meterbook.MeterbookError, match=r"no chart\. Draw one with altair"):
        _ = book.bridge().chart
    with pytest.raises(meterbook.MeterbookError) as error:
        _ = book.margin().frame
    assert str(error.value) == f"This answer has no table. {book.margin()!r}"
    assert (book.margin().frames, book.margin().charts) == ({}, [])


def test_a_chart_of_many_rows_takes_the_house_style_after_load(book):
    chart = alt.Chart(pd.DataFrame({"cost": range(6000)})).mark_bar().encode(x="sum(cost)")
    assert chart.to_dict()["config"]["mark"] == {"color": charts.BLUE}


def test_a_frame_is_written_for_a_reader_and_its_text_is_left_alone():
    frame = pd.DataFrame(
        {
            "account": ["0123", None],
            "year": [2026, 2027],
            "runs": [12000, -3],
            "cost": [Decimal("1234.5"), None],
            "price": [0.000125, float("inf")],
            "day": pd.to_datetime(["2026-06-01", None]),
            "tables": [["a", "b"], []],
        }
    )
    assert shown(frame)[1:] == [
        ["0123", "2026", "12,000", "1,234.50", "0.000125", "2026-06-01", "['a', 'b']"],
        ["–", "2027", "−3", "–", "inf", "–", "[]"],
    ]


def test_an_index_that_means_something_is_shown_and_a_cut_is_stated():
    frame = pd.DataFrame({"team": ["ml", "web", "web"], "cost": [1.5, 2, 3]})
    assert shown(frame.groupby("team").agg({"cost": ["sum"]})) == [
        ["team", "cost sum"],
        ["ml", "1.50"],
        ["web", "5.00"],
    ]
    assert shown(frame.cost[::-1], most_rows=1) == [["cost"], ["3"], "These are the first 1 of 3 rows."]
    assert shown(frame[:0]) == [["team", "cost"], "There are no rows."]
