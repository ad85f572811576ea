"""What a user adds to a notebook reaches every output, and what is only a follow-up reaches none of the figures."""

import email
import email.policy
from pathlib import Path

import nbformat
import pandas as pd
import pytest
from python_calamine import CalamineWorkbook
from support import command, costs, own_notebook, summary, table, write

import meterbook

TITLE, HEADLINE = "June <b>for</b> the board", "Idle GPUs cost <i>too</i> much"
ADDITIONS = f"""import pandas as pd
book.set_title("A draft")
book.set_title({TITLE!r})
for _ in range(2):
    book.add_finding({HEADLINE!r}, action="Stop them at night", owner="ML", monthly_cost=1200.5)
prices = pd.DataFrame({{"sku": ["007", "=1+1"], "=price": [0.00002, None], "day": pd.to_datetime(["2026-06-01"] * 2)}})
book.add_table("../Unit prices", prices);"""
FIRST_SCREEN = "() => [document.querySelector('main > *').innerText, document.body.innerText, document.title]"


@pytest.fixture
def bill():
    may_and_june = ("2026-05-01", "2026-06-30")
    return write("costs.csv", costs(*may_and_june, team="ml") + costs(*may_and_june, "ledger", 777, team="finance"))


def sheets(folder):
    workbook = CalamineWorkbook.from_path(Path(folder) / "report.xlsx")
    return {
        name: workbook.get_sheet_by_name(name, load_merged_cells=False).to_python() for name in workbook.sheet_names
    }


def draft(folder):
    message = email.message_from_bytes((Path(folder) / "mail/draft.eml").read_bytes(), policy=email.policy.default)
    return message["Subject"], message.get_body(["plain"]).get_content()


def send(notebook, *arguments):
    mail = ["-p", "mail.to=cfo@example.com", "-p", "mail.attach=[xlsx]"]
    done = command("send", notebook, *arguments, *mail, "--out", "out")
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize(
    "cells",
    [(ADDITIONS, "book.overview()"), ("book.overview()", "book.attribution()", ADDITIONS), ("book.costs()", ADDITIONS)],
    ids=["before the overview", "after it", "without one"],
)
def test_a_title_a_finding_and_a_table_reach_every_output(bill, browser, cells):
    send(own_notebook(*cells), bill)
    (screen, page, title), _ = browser(Path("out/report.html"), 1280, FIRST_SCREEN)
    subject, body = draft("out")
    for text in (screen, body):
        assert all(part in text for part in (TITLE, HEADLINE, "Stop them at night. Owner: ml.", "$1,201/month", "007"))
        assert ("June: $23,610" in text) == ("book.overview()" in cells)
    assert (page.count(HEADLINE), page.count("007"), "A draft" in page) == (1, 1, False)

    found = summary("out")
    assert (title, subject, found["title"], found["effective_cost"]) == (TITLE, TITLE, TITLE, 23610)
    (own,) = (finding for finding in found["findings"] if finding["kind"] == "custom")
    assert (own["headline"], own["owner"], own["monthly_cost"]) == (HEADLINE, "ml", 1200.5)
    assert "unit_prices" in found["tables"]
    assert table("out", "unit_prices") == [
        {"sku": "007", "'=price": "0.00002", "day": "2026-06-01"},
        {"sku": "'=1+1", "'=price": "", "day": "2026-06-01"},
    ]
    workbook = sheets("out")
    assert [row[:2] for row in workbook["unit_prices"]] == [["sku", "=price"], ["007", 0.00002], ["=1+1", ""]]
    assert ["title", TITLE] in workbook["summary"] and ["finding", HEADLINE] in workbook["summary"]


def test_a_finding_titles_a_notebook_that_has_no_title_and_trips_a_gate(bill):
    notebook = own_notebook("book.add_finding('The ledger is dear')")
    done = command("run", notebook, bill, "--fail-on", "custom")
    assert (done.returncode, done.stderr.splitlines()[-1]) == (1, "Gate tripped: The ledger is dear")
    assert summary("outputs/mine/2026-06")["title"] == "The ledger is dear"


def test_each_team_gets_its_own_additions(bill):
    notebook = own_notebook(
        "book.overview()",
        "book.add_table('pipelines', book.costs().frame)",
        "book.add_finding('The ledger is dear', owner='Finance')",
        "book.add_finding('Tags are in order')",
    )
    send(notebook, bill, "-p", "mail.teams={ml: [ml@example.com], finance: [finance@example.com]}")
    own = {
        team: [(f["headline"], f["owner"]) for f in summary(f"out/teams/{team}")["findings"] if f["kind"] == "custom"]
        for team in ("ml", "finance")
    }
    assert own["ml"] == [("Tags are in order", "ml")]
    assert own["finance"] == [("The ledger is dear", "finance"), ("Tags are in order", "finance")]
    assert [row["pipeline"] for row in table("out/teams/ml", "pipelines")] == ["etl"]
    assert [path for path in Path("out/teams/ml").rglob("*.*") if b"ledger" in path.read_bytes()] == []


def test_follow_ups_keep_their_own_files_and_stay_out_of_the_summary(bill):
    long_name = "a name that is too long for a sheet"
    notebook = own_notebook(
        f"book.add_table('breakdown', book.costs(by='team').frame[['team']])\n"
        f"for name in ('summary', '{long_name} 1', '{long_name} 2'): book.add_table(name, book.costs().frame)",
        "book.costs(period='2026-05')",
        "book.costs(where={'team': 'ml'})",
        "book.costs()",
        "book.costs()",
    )
    report = meterbook.run(notebook, bill, also=["xlsx"])
    assert (report.folder.name, report.summary["effective_cost"]) == ("2026-06", 23610)
    names = ["breakdown", "breakdown-2", "breakdown-3"]
    assert [sum(float(row["current"]) for row in table(report.folder, name)) for name in names] == [23610, 24397, 300]
    assert table(report.folder, "breakdown-4") == [{"team": "finance"}, {"team": "ml"}]
    assert len(sheets(report.folder)) == 1 + len(report.summary["tables"]) == 8


def test_a_second_book_of_another_period_or_filter_adds_no_figures(bill):
    others = (
        "meterbook.load(*inputs, month='2026-05').attribution()",
        "meterbook.load(*inputs, where={'team': 'ml'}).incidents()",
    )
    found = meterbook.run(own_notebook(*others, "book.explore_overview()"), bill).summary
    assert (found["month"], found["effective_cost"], "incident_excess" in found) == ("2026-06", 23610, False)


def test_a_notebook_of_only_a_follow_up_has_its_books_totals(bill):
    found = meterbook.run(own_notebook("book.costs(period='2026-05', where={'team': 'ml'})"), bill).summary
    assert (found["month"], found["effective_cost"]) == ("2026-06", 23610)


def test_cells_for_the_notebook_only_are_not_kept_and_follow_ups_are_not_run(bill):
    sources = ["book.overview()", "open('ran', 'w'); book.add_finding('Private')", "1 / 0"]
    notebook = nbformat.read(own_notebook(*sources, markdown="Private"), 4)
    notebook.cells[-2].outputs = [nbformat.v4.new_output("stream", text="Private")]
    for cell in (notebook.cells[1], *notebook.cells[-3:]):
        cell.metadata.tags = [*cell.metadata.get("tags", []), "notebook-only"]
    notebook.cells[-2].metadata.tags.append("follow-up")
    nbformat.write(notebook, "mine.ipynb")
    send("mine.ipynb", bill)
    assert [path for path in Path("out").rglob("*.*") if b"Private" in path.read_bytes()] == []
    assert Path("ran").exists()


def test_a_users_frames_and_charts_are_in_the_house_style_on_the_page(bill, browser):
    notebook = nbformat.read(
        own_notebook(
            "pd.DataFrame({'name': ['<script>$1 and $2</script>'], 'cost': [1234.5]})",
            "many = alt.Chart(pd.DataFrame({'n': range(6000)}))\nmany.mark_bar().encode(x='sum(n)')",
            "many.mark_point().encode(x='n', y='n')",
            "book.trend().chart",
        ),
        4,
    )
    notebook.cells[2].source = "import altair as alt, meterbook, pandas as pd\nbook = meterbook.load(*inputs)"
    nbformat.write(notebook, "mine.ipynb")
    page = meterbook.run("mine.ipynb", bill).page
    script = """() => [
        [...document.querySelectorAll('.mb-table td')].map(cell => [cell.innerText, cell.className]),
        [...document.querySelectorAll('figure > *')].map(chart => [chart.tagName, chart.clientWidth < 700]),
        document.querySelector('svg .mark-rect path').getAttribute('fill')]"""
    (cells, charts, colour), requests = browser(page, 1280, script)
    assert cells == [["<script>$1 and $2</script>", "mb-words"], ["1,234.50", "mb-number"]]
    assert (charts, colour, requests) == (
        [["svg", True], ["IMG", True], ["svg", True]],
        "#0072b2",
        [page.absolute().as_uri()],
    )


@pytest.mark.parametrize(
    ("add", "message"),
    [
        (lambda book: book.add_table("../..", pd.DataFrame({"a": [1]})), "needs a letter or digit"),
        (lambda book: book.add_table("costs", book.costs()), r"pass `answer\.frame`"),
        (lambda book: book.add_table("runs", book.runs), "has no columns"),
        (lambda book: book.add_finding("Dear", monthly_cost="$5"), "give a bare number"),
        (lambda book: book.set_title(" "), "must be some text"),
    ],
)
def test_a_bad_addition_is_refused_with_the_fix(bill, add, message):
    with pytest.raises(meterbook.InputError, match=message):
        add(meterbook.load(bill))
