import json
import sys
from concurrent.futures import ThreadPoolExecutor
from datetime import date
from pathlib import Path

import pytest
from support import command, days, nightly, summary, table, write

import meterbook


def checks(rows, *paths, status="alert", **parameters):
    book = meterbook.load(write("runs.csv", rows), *paths, **{"deadline": "06:00", "month": "2026-06", **parameters})
    found = book.health().tables["health"]
    return [(row.subject, row.signal) for row in found[found.status == status].itertuples()]


@pytest.mark.parametrize(
    ("final", "signals"),
    [
        ({}, []),
        ({"finished_at": "2026-06-30 05:16"}, ["slack"]),
        ({"duration_s": 7300}, ["duration"]),
        ({"rows_out": 510}, []),
        ({"rows_out": 490}, ["rows"]),
        ({"cost": "0.30"}, ["cost"]),
        ({"peak_rss_mb": 600}, ["memory"]),
        ({"status": "failed"}, ["failed"]),
    ],
)
def test_the_latest_run_is_set_against_those_before(final, signals):
    assert checks(nightly(**final)) == [("gold", signal) for signal in signals]


def test_a_run_that_never_came_is_an_alert_and_its_old_figures_are_not_green():
    rows = nightly(last="2026-06-29") + nightly("other", finished_at="2026-06-30 06:30", started_at="2026-06-30 05:30")
    assert checks(rows) == [("gold", "absent"), ("other", "slack")]
    assert ("gold", "duration") in checks(rows, status="unknown")
    assert checks(rows, as_of="2026-06-30 02:30") == []


def test_a_pipeline_that_was_handed_over_does_not_alarm_its_old_team():
    rows = [row | {"team": "old" if row["finished_at"] < "2026-06-20" else "new"} for row in nightly()]
    rows += [row | {"team": "old"} for row in nightly("other")]
    assert checks(rows, team="old") == []
    assert {subject for subject, _ in checks(rows, team="new", status="ok")} == {"gold"}


def test_data_that_stopped_is_an_alert():
    rows = [{**row, "finished_at": row["finished_at"].replace("2026", "2020")} for row in nightly()]
    assert checks(rows, month=None) == [("all", "stale")]


def test_a_mute_keeps_its_check_in_sight_and_lapses():
    mute = {"subject": "GOLD", "signal": "memory", "since": "2026-06-01"}
    rows = nightly(peak_rss_mb=900)
    assert checks(rows, status="muted", health={"mutes": [mute]}) == [("gold", "memory")]
    assert checks(rows, health={"mutes": [{**mute, "until": "2026-06-29"}]}) == [("gold", "memory")]


@pytest.mark.parametrize(
    ("final", "signal"),
    [
        ({"rows": 10}, "volume"),
        ({"value": 0.5}, "distribution"),
        ({"columns": "b, c"}, "schema"),
        ({"upstream": "y"}, "lineage"),
        ({"observed_at": "2026-06-30"}, "freshness"),
    ],
)
def test_tables_have_signals_of_their_own(final, signal):
    usual = {"table": "t", "rows": 100, "columns": "a,b", "upstream": "x", "metric": "nulls", "value": 0.1}
    rows = [
        {**usual, "observed_at": day, "updated_at": day}
        for day in days("2026-06-01", "2026-06-27" if signal == "freshness" else "2026-06-30")
    ]
    rows[-1] |= final
    assert checks(nightly(), write("tables.csv", rows)) == [("t", signal)]


def test_fail_on_gives_a_scheduler_an_exit_status():
    write("runs.csv", nightly(peak_rss_mb=700))
    line = (
        "run",
        "health",
        "runs.csv",
        "-p",
        "as_of=2026-06-30",
        "-p",
        "health.runbook=https://wiki.example/{signal}",
        "--out",
        "out",
    )
    assert [command(*line, "--fail-on", gate).returncode for gate in ("slack,failed", "alert", "memry")] == [0, 1, 2]
    assert table("out", "health")[0]["runbook"] == "https://wiki.example/memory"


def test_the_demos_health_fits_one_screen(demo, browser):
    (height, text), _ = browser(
        demo / "health/report.html", 1440, "[document.documentElement.scrollHeight, document.body.innerText]"
    )
    assert height <= 900
    for part in (
        "demand_forecast uses",
        "full around",
        "raw.supplier_prices is",
        "−segment",
        "−49%",
        "Quarantined",
        "Runbook",
    ):
        assert part in text


def test_a_crowded_screen_still_fits(browser):
    rows = [row for n in range(40) for row in nightly(f"a_pipeline_with_a_long_name_{n}", peak_rss_mb=900, rows_out=1)]
    report = meterbook.run("health", write("runs.csv", rows), month="2026-06")
    assert browser(report.page, 1440, "document.documentElement.scrollHeight")[0] <= 900


def test_the_demos_review_proposes_and_asks(demo):
    rules = {row["rule"]: row["proposal"] for row in table(demo / "review", "alert_rules")}
    assert (rules["task_retried"], rules["row_count_changed"], rules["run_failed"]) == ("remove", "demote", "keep")
    assert (
        "412 alerts fired; 89% led to no action; 36% were never acknowledged"
        in (demo / "review/report.html").read_text()
    )
    models = {row["table"]: row for row in table(demo / "review", "models")}
    unread = {name for name, row in models.items() if row["is_unread"] == "True"}
    assert unread == {"gold.legacy_funnel", "gold.legacy_funnel_weekly"}
    assert set(models) - unread == {"gold.board_pack", "gold.tax_return_lines", "gold.basket_affinity"}
    assert models["gold.basket_affinity"]["doubt"] == "too young"
    assert float(models["gold.basket_affinity"]["minutes"]) == pytest.approx(50, abs=2)


def test_a_short_log_of_reads_cannot_tell(demo):
    reads = write("reads.csv", "table,read_at\nproject.gold.fct_sales,2026-09-01\nfct_sales,2026-11-30\n")
    answer = meterbook.load(demo / "exports/dbt", reads).unread_models()
    assert "too short to tell: 8 models" in repr(answer) and not answer.findings


def test_the_demos_margin_names_the_task_behind_each_step(demo):
    steps = [row for row in table(demo / "margin", "steps") if row["pipeline"] == "gold_daily"]
    assert [row["task"] for row in steps] == [
        "fct_sales",
        "returns_by_store",
        "",
        "dim_customers",
        "basket_affinity",
        "fct_sales",
    ]
    assert (float(steps[2]["by_start"]), steps[2]["note"]) == (
        pytest.approx(-45, abs=2),
        "Now waits for the supplier feeds",
    )
    assert summary(demo / "margin")["findings"][0]["subject"] == "gold_daily"


def test_the_real_nightly_job_is_warned_of_in_time_and_not_before(samples):
    def breach(month):
        book = meterbook.load(samples / "platform/nightly/dotgov_domains.csv", deadline="08:05", month=month)
        return book.margin_overview().tables["forecasts"].breach_date[0]

    assert breach("2024-12") is None
    assert date(2026, 6, 1) <= breach("2026-05") <= date(2026, 9, 30)


def test_parallel_jobs_are_recorded_whole_and_keep_their_exit_status():
    job = (
        "import os, sys; memory = b'x' * 200 * 2**20; print('rows_out=7', "
        "file=open(os.environ['METERBOOK_COUNTS'], 'w')); sys.exit({})"
    )
    with ThreadPoolExecutor() as pool:
        done = pool.map(
            lambda n: command("record", "--pipeline", f"p{n}", "--", sys.executable, "-c", job.format(n)), range(6)
        )
        assert [result.returncode for result in done] == list(range(6))
    assert command("record", "--pipeline", "p6", "--", "no-such-program").returncode == 127
    runs = meterbook.load("runs.jsonl").runs.sort_values("pipeline")
    assert runs.status.tolist() == ["success"] + ["failed"] * 6
    assert (runs.rows_out[:6] == 7).all() and runs.peak_rss_mb[:6].between(200, 300).all()


def test_the_context_manager_records_a_failure_and_lets_it_through():
    with pytest.raises(KeyError), meterbook.record("gold") as run:
        run.rows_out = 5
        raise KeyError
    line = json.loads(Path("runs.jsonl").read_text())
    assert (line["status"], line["rows_out"], line["peak_rss_mb"] > 10) == ("failed", 5, True)


def test_a_record_that_cannot_be_written_does_not_fail_the_job():
    done = command(
        "record", "--pipeline", "a", "--to", write("file", "") / "runs.jsonl", "--", sys.executable, "-c", ""
    )
    assert (done.returncode, "was not recorded" in done.stderr) == (0, True)


def test_a_moment_after_the_books_month_makes_no_job_absent():
    assert checks(nightly(last="2026-07-16"), as_of="2026-07-16 12:00") == []
