"""What was due and did not happen is an alert, and what is not due yet is no miss."""

from datetime import date

import pandas as pd
import pytest
from support import costs, write

import meterbook
from meterbook.analysis import margin
from meterbook.dataset.loading import load_dataset
from meterbook.model.parameters import Parameters
from meterbook.model.periods import Month


def runs(name, first, last, every="D", minutes=30, **columns):
    took = pd.Timedelta(minutes=minutes)
    starts = pd.date_range(f"2026-{first}", f"2026-{last}", freq=every)
    return [{"pipeline": name, "started_at": start, "finished_at": start + took, **columns} for start in starts]


def snapshots(name, last_seen, last_load):
    return [
        {"table": name, "observed_at": f"{day:%F} 08:00", "updated_at": f"{min(day, pd.Timestamp(last_load)):%F} 02:00"}
        | {"rows": 50}
        for day in pd.bdate_range("2026-05-01", last_seen)
    ]


def health(rows, **parameters):
    answer = meterbook.load(write("rows.csv", rows), latest=True, **parameters).health()
    return answer.tables["health"].set_index(["subject", "signal"]), answer


def alerts(checks):
    return sorted(checks.index[checks.status == "alert"])


def margins(rows, **parameters):
    answer = meterbook.load(write("runs.csv", rows), latest="runs", **{"deadline": "06:00", **parameters}).margin()
    return answer.tables["forecasts"].set_index("pipeline"), answer.findings


def test_a_job_without_a_deadline_is_absent_once_due_and_its_old_readings_are_gone():
    rows = runs("nightly", "05-01 03:00", "06-15 03:00") + runs("weekdays", "05-01 09:00", "06-12 09:00", "B")
    rows += runs("weekly", "04-01 02:00", "06-10 02:00", "7D")
    assert alerts(health(rows, as_of="2026-06-15 08:00")[0]) == []
    checks, answer = health(rows, as_of="2026-06-16 05:00")
    assert alerts(checks) == [("nightly", "absent"), ("weekdays", "absent")]
    assert checks.value.loc[:, "duration"].dropna().to_dict() == {"weekly": 30}
    assert "10 Jun" in answer.html.replace("\xa0", " ")


def test_a_run_that_is_going_is_absent_only_once_it_hangs():
    rows = runs("gold", "06-01 01:00", "06-16 01:00", status="success")
    rows[-1] |= {"finished_at": None, "status": "running"}
    assert [alerts(health(rows, as_of=f"2026-06-16 {at}")[0]) for at in ("02:30", "04:00")] == [
        [],
        [("gold", "absent")],
    ]


def test_a_table_is_judged_by_its_own_loads_and_snapshots():
    rows = snapshots("fine", "2026-06-16", "2026-06-16") + snapshots("stuck", "2026-06-16", "2026-06-15")
    rows += snapshots("unseen", "2026-06-15", "2026-06-15")
    checks, _ = health(rows, as_of="2026-06-16 08:00", tables={"nowhere": {"max_age_hours": 5}})
    assert alerts(checks) == [("stuck", "freshness"), ("unseen", "freshness")]
    assert checks.value["unseen", "freshness"] == 30 and pd.isna(checks.value["unseen", "volume"])
    assert checks.status["nowhere", "freshness"] == "unknown"
    assert alerts(health(rows, as_of="2026-06-15 07:00")[0]) == []


def test_a_quarterly_job_that_missed_its_day_is_absent():
    rows = runs("close", "01-01 02:00", "07-01 02:00", "QS") + runs("other", "09-01 01:00", "10-03 01:00")
    assert alerts(health(rows, as_of="2026-09-30 12:00")[0]) == []
    assert alerts(health(rows, as_of="2026-10-03 08:00")[0]) == [("close", "absent")]
    assert margins(rows)[0].loc["close", ["due", "met"]].tolist() == [1, 0]


def test_a_job_that_keeps_no_timetable_is_never_on_time():
    starts = ["05-01 03:00", "05-03 14:00", "05-12 21:00", "05-13 16:00", "05-29 09:00", "06-04 23:00"]
    rows = [row for start in starts for row in runs("erratic", start, start)]
    found = [health(rows, as_of=f"2026-{day} 08:00")[0].status["erratic", "absent"] for day in ("06-05", "07-05")]
    assert found == ["unknown", "alert"]


@pytest.mark.parametrize("every", ["D", "h"])
def test_what_the_latest_snapshot_leaves_blank_is_unknown(every):
    stated = {"columns": "a,b", "upstream": "x", "value": 0.1}
    rows = [
        {"table": "t", "observed_at": at, "rows": 50, "updated_at": at - pd.Timedelta(minutes=20), **stated}
        for at in pd.date_range(end="2026-06-16 08:00", periods=20, freq=every)
    ]
    rows[-1] |= dict.fromkeys(["updated_at", *stated])
    checks = health(rows, as_of="2026-06-16 08:00")[0].loc["t"]
    assert checks.status[checks.status != "unknown"].to_dict() == {"volume": "ok"}
    assert checks.value.dropna().to_dict() == {"volume": 50}


def test_an_age_from_another_source_stands_with_its_own_day():
    days = pd.date_range("2026-06-01", "2026-06-15")
    rows = [{"table": "t", "observed_at": f"{day:%F} 22:00", "updated_at": "2026-06-01", "rows": None} for day in days]
    rows.append({"table": "t", "observed_at": "2026-06-16 08:00", "updated_at": None, "rows": 50})
    checks, _ = health(rows, as_of="2026-06-16 08:00", tables={"t": {"max_age_hours": 30}})
    assert checks.loc[("t", "freshness"), ["status", "value", "date"]].tolist() == ["alert", 358, date(2026, 6, 15)]


def test_a_deadline_that_has_not_come_is_no_miss():
    rows = runs("early", "05-01 00:10", "06-16 00:10") + runs("later", "05-01 03:00", "06-15 03:00")
    found, findings = margins(rows)
    assert (found.due.to_dict(), findings) == ({"later": 15, "early": 16}, [])


def test_the_margin_follows_the_latest_runs_and_keeps_a_job_that_was_not_due():
    rows = runs("nightly", "03-01 01:00", "06-02 01:00") + runs("weekly", "03-06 01:00", "05-29 01:00", "7D")
    paths = write("runs.csv", rows), write("costs.csv", costs("2026-05-01", "2026-07-03"))
    found = meterbook.load(*paths, latest="runs", deadline="06:00").margin().tables["forecasts"].set_index("pipeline")
    assert found.due.to_dict() == {"nightly": 2, "weekly": 0}
    assert found.margin_minutes["weekly"] == pytest.approx(270)


@pytest.mark.parametrize(("every", "deadline"), [("h", "06:00"), ("10min", "06:00"), ("h", "40m")])
def test_a_job_that_runs_all_day_raises_no_alarm(every, deadline):
    rows = runs("events", "06-01 00:50", "06-20 12:00", every, minutes=25)
    found, findings = margins(rows, deadline=deadline)
    assert (found.due["events"], found.met["events"], findings) == (20, 20, [])
    assert alerts(health(rows, deadline=deadline, month="2026-06")[0]) == []


def test_a_job_that_runs_all_day_misses_a_deadline_if_it_stopped_the_evening_before():
    rows = runs("events", "06-01 00:50", "06-09 18:00", "h") + runs("events", "06-10 09:50", "06-20 12:00", "h")
    assert margins(rows)[0].met["events"] == 19


def test_a_job_that_stopped_long_ago_is_down_since_then():
    rows = runs("gold", "01-01 01:00", "02-10 01:00") + runs("other", "06-01 01:00", "06-30 01:00")
    data = load_dataset(Parameters(inputs=[str(write("runs.csv", rows))], pipelines={"gold": {"deadline": "06:00"}}))
    (found,) = margin.margins(data.runs, data.parameters, Month(2026, 6), data.runs_as_of)
    assert found.down_since == date(2026, 2, 11)


def test_a_duration_follows_a_schedule_that_moved():
    rows = runs("gold", "05-01 01:00", "06-14 01:00") + runs("gold", "06-15 04:00", "06-30 04:00")
    found, _ = margins(rows, deadline="1h")
    assert (found.due["gold"], found.met["gold"]) == (30, 30)
