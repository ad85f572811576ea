from pathlib import Path

import altair as alt
import pandas as pd
import pytest
from support import costs, summary, table, write

import meterbook
from meterbook.display.blocks import Chart, Columns
from meterbook.display.charts import specification
from meterbook.display.html import to_html
from meterbook.display.stylesheet import stylesheet
from meterbook.model.shipped import EXAMPLE_PARAMETERS
from meterbook.publish.notebooks import built_in
from meterbook.questions.capacity.show import labelled
from meterbook.questions.incidents.compute import KINDS
from meterbook.questions.incidents.show import counts_table

LAYOUT = """() => ({
    overflowing: [document.documentElement, ...document.querySelectorAll('.mb-scroll, .mb-output')]
        .filter(e => e.scrollWidth > e.clientWidth + 1).map(e => e.innerText.slice(0, 60)),
    charts: [...document.images].map(i => [i.alt.length, i.width / i.naturalWidth]),
    code: document.querySelectorAll('script, pre, code').length,
})"""


@pytest.mark.parametrize("width", [390, 1280])
@pytest.mark.parametrize("report", built_in())
def test_a_page_fits_loads_nothing_and_shows_no_code(demo, browser, report, width):
    page = demo / report / "report.html"
    layout, requests = browser(page, width, LAYOUT)
    assert requests == [page.as_uri()]
    assert (layout["overflowing"], layout["code"]) == ([], 0)
    assert all(described > 20 and 0.85 < scale < 1.3 for described, scale in layout["charts"])


def test_the_demos_first_screen_names_the_regression_and_the_breach(demo, browser):
    script = (
        "() => { const s = document.querySelector('section'); return [s.innerText, s.getBoundingClientRect().bottom] }"
    )
    (text, bottom), _ = browser(demo / "monthly/report.html", 1440, script)
    assert "orders_enrich explains it" in text and "$20,217.60" in text
    assert "gold_daily is on course to miss its 06:00 deadline around" in text
    assert bottom < 900


def test_page_summary_and_tables_agree(demo):
    found = summary(demo / "monthly")
    assert (
        sum(int(row["current"].replace(".", "")) for row in table(demo / "monthly", "attribution"))
        == found["effective_cost"] * 100
    )
    assert f"${found['effective_cost']:,.2f}" in (demo / "monthly/report.html").read_text()
    assert found["findings"][0]["subject"] == "orders_enrich"


def test_names_stay_text(browser):
    names = ["<script>document.title='owned'</script>", "=1+1", "a'\"]}}$x$ \\"]
    rows = [
        row
        for n, name in enumerate(names)
        for row in costs("2026-05-01", "2026-05-31", name) + costs("2026-06-01", "2026-06-30", name, 90 - n)
    ]
    report = meterbook.run("monthly", write("costs.csv", rows))
    script = "() => [document.body.innerText, document.scripts.length, [...document.images].every(i => i.naturalWidth)]"
    (text, scripts, are_drawn), _ = browser(report.page, 1280, script)
    assert all(name in text for name in names) and not scripts and are_drawn
    assert [row["name"] for row in table(report.folder, "attribution")] == [names[0], "'=1+1", names[2]]


def charts_in(blocks):
    for block in blocks:
        if isinstance(block, Columns):
            yield from charts_in([inner for column in block.columns for inner in column])
        elif isinstance(block, Chart):
            yield block


def test_every_chart_is_valid_vega_lite():
    book = meterbook.load(file=Path(EXAMPLE_PARAMETERS))
    questions = [name for name, member in vars(type(book)).items() if hasattr(member, "__wrapped__")]
    charts = [chart for name in questions for chart in charts_in(getattr(book, name)().section.blocks)]
    assert len(charts) >= 4
    for chart in charts:
        alt.Root.validate(specification(chart.draw, 400))


def test_a_table_of_every_kind_of_incident_fits_a_phone(browser):
    counts = pd.DataFrame(
        [{"month": "2026-06", "kind": kind, "incidents": 12, "excess_cost": 4_321.0} for kind in KINDS]
    )
    block = counts_table(
        counts, meterbook.load(write("costs.csv", costs("2026-06-01", "2026-06-30", "etl")))._data.scope
    )
    page = Path("table.html").absolute()
    page.write_text(f"<style>{stylesheet()}</style><main class='mb'>{to_html([block])}</main>")
    assert browser(page, 360, LAYOUT)[0]["overflowing"] == []
    assert browser(page, 360, "document.querySelector('tbody').innerText")[0].split()[:3] == ["Jun", "2026", "60"]


def test_crowded_labels_give_way_to_the_cheapest_size_that_meets_the_aim():
    points = pd.DataFrame({"yearly_cost": [100.0, 480, 500, 520, 1100], "poor_share": [0.5, 0.2, 0.01, 0, 0]})
    assert list(labelled(points, 0.05, 340).yearly_cost) == [100, 500, 1100]
    assert len(labelled(points, 0.05, 2000)) == 5
