"""Each shipped notebook ends with a follow-up that works on whatever the user has."""

import ast

import altair as alt
import nbformat
import pandas as pd
import pytest
from support import costs, nightly, write

import meterbook
from meterbook.display.answer import Answer
from meterbook.model.shipped import EXAMPLE_PARAMETERS
from meterbook.publish.notebooks import built_in


def follow_up(report):
    cells = nbformat.read(built_in()[report], 4).cells
    assert cells[-1].cell_type == "code" and cells[-1].metadata.tags == ["notebook-only", "follow-up"]
    return [
        cell.source for cell in cells if cell.cell_type == "code" and "notebook-only" in cell.metadata.get("tags", [])
    ]


def shown_by(report, book):
    """What the follow-up's cells display."""
    shown = []
    for source in follow_up(report):
        cell = ast.parse(source)
        if isinstance(last := cell.body[-1], ast.Expr):  # A notebook displays a cell's last value.
            last.value = ast.Call(ast.Name("display", ast.Load()), [last.value], [])
        exec(ast.unparse(cell), {"book": book, "display": shown.append})
    return shown


def has_data(shown):
    return bool(shown.tables) if isinstance(shown, Answer) else not isinstance(shown, str)


@pytest.fixture(scope="module")
def example():
    return meterbook.load(file=EXAMPLE_PARAMETERS)


@pytest.mark.parametrize("report", built_in())
def test_a_follow_up_shows_rows_or_a_chart_of_the_example(example, report):
    shown = shown_by(report, example)
    assert shown
    for one in shown:
        if isinstance(one, alt.Chart):
            assert one.to_dict()["title"]
        else:
            rows = one.frame if isinstance(one, Answer) else one
            assert isinstance(rows, pd.DataFrame | pd.Series) and len(rows) and rows.notna().any(axis=None)


@pytest.mark.parametrize(
    ("rows", "shows_data"),
    [
        (costs("2026-06-01", "2026-06-03"), {"anomalies", "attribution", "explore", "monthly"}),
        (costs("2026-05-01", "2026-06-30", cost=0), {"anomalies", "attribution", "monthly"}),
        ([{"pipeline": "etl", "finished_at": "2026-06-01"}], {"anomalies", "health", "margin"}),
        (nightly(), {"anomalies", "attribution", "explore", "monthly", "health", "margin"}),
    ],
    ids=["three days of costs", "nothing spent", "one run", "priced runs"],
)
def test_the_follow_ups_use_what_little_data_there_is(rows, shows_data):
    book = meterbook.load(write("export.csv", rows))
    assert {report for report in built_in() if any(map(has_data, shown_by(report, book)))} == shows_data
