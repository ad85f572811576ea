from datetime import date, datetime, timedelta

import pytest
from support import days, write

import meterbook


def nightly(first, last, starts="01:00", finishes="05:00", **columns):
    return [
        {"pipeline": "gold", "started_at": f"{d} {starts}Z", "finished_at": f"{d} {finishes}Z", **columns}
        for d in days(first, last)
    ]


def forecast(rows, **parameters):
    book = meterbook.load(write("runs.csv", rows), **{"deadline": "06:00", **parameters})
    return book.margin().tables["forecasts"].iloc[0]


def test_steady_erosion_gives_a_date_and_names_who_is_hurt():
    nights = days("2024-12-31", "2026-11-30")
    rows = [
        {
            "pipeline": "gold",
            "finished_at": datetime(d.year, d.month, d.day, 6) - timedelta(minutes=281 - 240 * n / 699),
        }
        for n, d in enumerate(nights)
    ]
    pipelines = {"gold": {"deadline": "06:00", "consequence": "Sales opens empty"}}
    book = meterbook.load(write("runs.csv", rows), pipelines=pipelines)
    found = book.margin().tables["forecasts"].iloc[0]
    assert (found.margin_minutes, found.slope_minutes_per_month) == pytest.approx((41, -10.4), abs=0.2)
    assert found.earliest <= found.breach_date <= found.latest
    assert abs(found.breach_date - date(2027, 3, 30)).days <= 3
    assert "Sales opens empty" in book.overview().html


def test_a_run_that_starts_after_its_deadline_is_late_not_a_day_early():
    found = forecast(nightly("2026-06-01", "2026-06-29") + nightly("2026-06-30", "2026-06-30", "06:10", "07:00"))
    assert (found.due, found.met) == (30, 29)


def test_a_job_that_starts_before_midnight_serves_the_next_morning():
    rows = [
        {"pipeline": "gold", "started_at": f"{d} 23:30", "finished_at": f"{d + timedelta(1)} 04:00"}
        for d in days("2026-05-31", "2026-06-29")
    ]
    found = forecast(rows)
    assert (found.margin_minutes, found.met) == (pytest.approx(120), 30)


def test_failed_and_absent_runs_are_misses_and_a_retry_is_not():
    rows = nightly("2026-06-01", "2026-06-10") + nightly("2026-06-13", "2026-06-30")
    rows += nightly("2026-06-10", "2026-06-11", "00:30", "00:50", status="FAILED")
    found = forecast(rows)
    assert (found.due, found.met) == (30, 28)


def test_the_deadline_follows_the_local_clock():
    rows = nightly("2026-01-01", "2026-07-31", finishes="03:00")
    winter, summer = (forecast(rows, timezone="Europe/Berlin", month=month) for month in ("2026-02", "2026-07"))
    assert (winter.margin_minutes, summer.margin_minutes) == pytest.approx((120, 60), abs=0.01)


def test_six_runs_give_no_date():
    found = forecast(
        [row for n in range(1, 7) for row in nightly(f"2026-06-0{n}", f"2026-06-0{n}", finishes=f"05:{n}0")][:5]
    )
    assert (found.status, found.breach_date) == ("too little history", None)


def test_a_pipeline_that_stopped_running_is_not_shown_as_healthy():
    rows = nightly("2026-04-01", "2026-05-31") + nightly("2026-04-01", "2026-06-30", pipeline="other")
    found = forecast(rows)
    assert (found.pipeline, found.status, found.met) == ("gold", "no successful run", 0)


def test_a_missing_section_names_what_would_fill_it():
    book = meterbook.load(write("runs.csv", nightly("2026-06-01", "2026-06-30")))
    assert "deadline" in repr(book.margin())
    assert "JOBS_TIMELINE" in repr(book.autoscale())
    assert book.totals["effective_cost"] is None


def test_manual_runs_and_backfills_do_not_bend_the_margin():
    rows = [{**row, "scheduled_at": row["started_at"]} for row in nightly("2026-06-01", "2026-06-30")]
    rows[9] |= {"trigger": "backfill", "started_at": "2026-06-20 10:00Z", "finished_at": "2026-06-20 11:00Z"}
    rows[19] |= {"status": "failed"}
    found = forecast(rows + nightly("2026-06-20", "2026-06-22", "14:00", "15:00", trigger="manual"))
    assert (found.due, found.met, found.margin_minutes) == (29, 28, pytest.approx(60))


def test_a_deadline_can_hold_on_given_days_only():
    found = forecast(nightly("2026-06-01", "2026-06-30"), pipelines={"gold": {"days": ["Mon", "Tuesday"]}})
    assert (found.due, found.met) == (10, 10)


def test_an_hourly_job_is_judged_run_by_run():
    rows = [row for hour in range(24) for row in nightly("2026-06-01", "2026-06-30", f"{hour:02}:00", f"{hour:02}:20")]
    assert forecast(rows, deadline="30m").margin_minutes == pytest.approx(10)


def test_a_pipeline_that_is_down_asks_for_repair():
    rows = nightly("2026-05-01", "2026-06-20") + nightly("2026-06-21", "2026-06-30", status="failed")
    (finding,) = meterbook.load(write("runs.csv", rows), deadline="06:00").margin().findings
    assert (finding.headline, finding.action) == (
        "gold has had no successful run from 21 June on",
        "Repair or retire gold",
    )


def test_a_pipeline_that_is_down_shows_no_old_slack():
    rows = nightly("2026-05-01", "2026-06-20", finishes="05:43") + nightly("2026-05-01", "2026-06-30", pipeline="other")
    page = meterbook.load(write("runs.csv", rows), deadline="06:00").margin_overview().html
    assert "Not running" in page and "17\N{NO-BREAK SPACE}min" not in page


def test_manual_runs_alone_are_not_blamed_on_a_missing_deadline():
    book = meterbook.load(write("runs.csv", nightly("2026-06-01", "2026-06-30", trigger="manual")), deadline="06:00")
    assert "Manual runs and backfills serve none" in repr(book.margin())
