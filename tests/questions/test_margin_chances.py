"""What the pages say of the chance that a margin runs out."""

from datetime import datetime, time, timedelta

from support import days, write

import meterbook


def book_of(*slacks, hours=5):
    """A job that starts `hours` before its deadline, and keeps each slack for 50 nights."""
    deadlines = [datetime.combine(day, time(6)) for day in days("2025-01-01", "2026-11-30")[-50 * len(slacks) :]]
    rows = [
        {
            "pipeline": "gold",
            "started_at": deadline - timedelta(hours=hours),
            "finished_at": deadline - timedelta(minutes=slacks[night // 50] + night % 3),
        }
        for night, deadline in enumerate(deadlines)
    ]
    return meterbook.load(write("runs.csv", rows), deadline="06:00")


def test_a_job_that_jumps_about_is_a_finding_without_a_date():
    book = book_of(60, 30, 110, 40, 120, 35, 60)
    (finding,), row = book.margin().findings, book.margin().tables["forecasts"].iloc[0]
    assert row.breach_date is None and 0.25 < row.chance_90_days < row.chance_365_days
    assert finding.headline.startswith("gold may start to miss its 06:00 deadline; the chance that its slack runs out")
    assert "within 90 days" in book.margin().html


def test_a_modest_chance_is_neither_a_finding_nor_an_all_clear():
    section = book_of(46, 46, 46, hours=7).margin()
    assert not section.findings
    assert "gold could run out of slack within a year" in section.html


def test_a_steady_job_with_hours_of_slack_gets_the_all_clear():
    section = book_of(180, 180, 180).margin()
    assert not section.findings
    assert "No pipeline is on course to miss" in section.html


def test_a_conclusion_gives_the_yearly_chance_once():
    opening = book_of(60, 30, 110, 40, 120, 35, 60).margin_overview()
    assert opening.summary["title"] == "gold may start to miss its 06:00 deadline"
    assert "within 90 days" in opening.html
