"""Extra runs hide no miss and invent none, and a table's alert names what is really missing."""

import pandas as pd
import pytest
from support import write

import meterbook


def runs(frequency, last, extra):
    starts = [*pd.date_range("2026-06-01 02:00", f"{last} 02:00", freq=frequency), pd.Timestamp(extra)]
    rows = [{"pipeline": "a", "started_at": at, "finished_at": at + pd.Timedelta("20min")} for at in starts]
    return write("runs.csv", [row | {"status": "success"} for row in rows])


def snapshots(ages):
    seen = pd.date_range("2026-09-01 07:00", periods=len(ages))
    updated = seen - pd.to_timedelta(ages, "h")
    rows = [{"table": "t", "observed_at": at, "updated_at": new} for at, new in zip(seen, updated, strict=True)]
    return write("tables.csv", rows)


def alerts(path, **parameters):
    return meterbook.load(path, month="latest", as_of="2026-09-16 12:00", **parameters).health().findings


@pytest.mark.parametrize("deadline", [None, "06:00"])
@pytest.mark.parametrize("case", [("D", "2026-09-15", "2026-09-15 19:12"), ("W-TUE", "2026-09-08", "2026-09-10 15:12")])
def test_a_rerun_does_not_hide_the_next_miss(case, deadline):
    found = [finding.headline for finding in alerts(runs(*case), deadline=deadline) if finding.kind == "absent"]
    assert found in (["a has finished no run for 16.8 h"], ["a has finished no run since 10 September"])


@pytest.mark.parametrize("extra", ["2026-08-08 14:00", "2026-08-08 21:00"])
def test_an_extra_saturday_run_has_no_deadline(extra):
    book = meterbook.load(runs("B", "2026-08-31", extra), deadline="06:00", month="2026-08")
    assert book.margin_overview().tables["forecasts"][["met", "due"]].to_numpy().tolist() == [[21, 21]]


@pytest.mark.parametrize(("age", "kinds"), [(0.9, []), (11, ["freshness"]), (24, ["freshness"])])
def test_a_table_that_was_always_fresh_alerts_when_it_is_old(age, kinds):
    assert [finding.kind for finding in alerts(snapshots([0.2, 0.5, 0.1] * 5 + [age]))] == kinds


def test_a_missing_snapshot_is_not_blamed_on_the_load():
    (finding,) = alerts(snapshots([5] * 15))
    assert finding.headline == "t's snapshot is overdue; its last known update was 34 h ago"
    assert finding.action == "Check the job that takes its snapshots"
