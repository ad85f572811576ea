import json
from datetime import date, datetime, timedelta

import pytest
from support import command, write

import meterbook

START, DAY, HOUR = datetime(2026, 6, 1), 86_400, 3600
SPAN = 4 * DAY


def at(second):
    return START + timedelta(seconds=second)


def job(name, second, query, seconds=10, **columns):
    times = {"creation_time": at(second), "start_time": at(second), "end_time": at(second + seconds)}
    statement = {"query": query, "statement_type": query.split()[0], "total_bytes_billed": 10**10}
    return {"job_id": f"{name}{second}", **times, **statement, **columns}


def query(name, second, seconds, text, **columns):
    times = {"START_TIME": at(second), "END_TIME": at(second + seconds), "EXECUTION_TIME": seconds * 1000}
    place = {"WAREHOUSE_NAME": "BI", "WAREHOUSE_SIZE": "X-Small"}
    return {
        "QUERY_ID": f"{name}{second}",
        **times,
        "QUERY_TEXT": text,
        "QUERY_TYPE": text.split()[0],
        **place,
    } | columns


def advice(*paths, **parameters):
    tables = meterbook.load(*paths, **parameters).queries().tables
    return tables["savings"].monthly_value.astype(float).tolist(), " ".join(tables["unclaimed_savings"].reason)


def table_in(project):
    return {"project_id": project, "dataset_id": "shop", "table_id": "stock"}


@pytest.mark.parametrize(
    ("written", "saves"),
    [
        ({"destination_table": json.dumps(table_in("live"))}, True),
        ({"destination_table": json.dumps(table_in("test"))}, False),
        ({"project_id": "test"}, False),
    ],
)
def test_a_namesake_in_another_project_says_nothing_of_a_tables_changes(written, saves):
    listed = json.dumps([table_in("live")])
    rows = [job("r", n, "SELECT a FROM shop.stock", referenced_tables=listed) for n in range(0, SPAN, 900)]
    rows += [job("w", n, "INSERT INTO shop.stock SELECT 1", **written) for n in range(0, SPAN, DAY)]
    savings, reason = advice(write("jobs.csv", rows))
    assert (bool(savings), "would settle it" in reason) == (saves, not saves)


def dashboard(loaded="LIVE", **columns):
    rows = [query("r", n, 30, "SELECT a FROM shop.stock", DATABASE_NAME="LIVE", **columns) for n in range(0, SPAN, 900)]
    load = "INSERT INTO shop.stock SELECT 1"
    return rows + [query("w", n, 1, load, DATABASE_NAME=loaded) for n in range(0, SPAN, DAY)]


def metering(credits):
    hours = [{"START_TIME": at(n), "WAREHOUSE_NAME": "BI", "CREDITS_USED": credits} for n in range(0, SPAN, HOUR)]
    return write("metering.csv", hours)


def test_nor_does_one_in_another_database():
    assert advice(write("q.csv", dashboard(loaded="TEST")))[0] == []


def test_namesakes_are_listed_apart():
    rows = [job(project, 0, f"SELECT a FROM {project}.shop.stock") for project in ("live", "test")]
    tables = meterbook.load(write("jobs.csv", rows)).query_senders().tables["query_tables"]
    assert set(tables.table) == {"live.shop.stock", "test.shop.stock"}


def test_a_columns_source_was_not_written():
    copies = [query("c", n, 1, "INSERT INTO shop.copy SELECT 1", WAREHOUSE_NAME="ETL") for n in range(0, SPAN, HOUR)]
    sources = [{"objectName": "LIVE.SHOP.STOCK"}]
    modified = [{"columns": [{"baseSources": sources, "directSources": sources}], "objectName": "LIVE.SHOP.COPY"}]
    accesses = [
        {"QUERY_ID": row["QUERY_ID"], "QUERY_START_TIME": row["START_TIME"], "OBJECTS_MODIFIED": json.dumps(modified)}
        for row in copies
    ]
    [saving] = meterbook.load(write("q.csv", dashboard() + copies), write("a.csv", accesses)).queries().findings
    assert "changes every day" in saving.headline and "WAREHOUSE_METERING_HISTORY" in saving.tradeoff


@pytest.mark.parametrize(("suspend", "monthly"), [(60, 3 * 90 * 0.6), (300, 3 * 330 * 0.6)])
def test_a_warehouse_saves_the_time_that_it_would_sleep(suspend, monthly):
    # Three of an hour's four wakings go, and a second an hour costs 60 cents a month.
    savings, _ = advice(write("q.csv", dashboard()), metering(4 * (30 + suspend) / HOUR))
    assert savings == [pytest.approx(monthly, rel=0.01)]


def test_a_warehouse_that_another_team_keeps_awake_saves_nothing():
    monitor = [query("m", n, 1, "SELECT 1", QUERY_TAG='{"team": "ops"}') for n in range(0, SPAN, 300)]
    paths = write("q.csv", dashboard(QUERY_TAG='{"team": "bi"}') + monitor), metering(1)
    for savings, reason in (advice(*paths), advice(*paths, team="bi")):
        assert savings == [] and "stay awake" in reason


def test_nor_does_one_that_never_suspends():
    working_hours = [row for row in dashboard() if row["QUERY_TYPE"] == "INSERT" or 8 <= row["START_TIME"].hour < 18]
    savings, reason = advice(write("q.csv", working_hours), metering(1))
    assert savings == [] and "stay awake" in reason


def test_a_databricks_warehouse_that_a_monitor_keeps_awake_saves_nothing():
    def history(rows):
        names = {"statement_id": "QUERY_ID", "start_time": "START_TIME", "end_time": "END_TIME"}
        names |= {"statement_text": "QUERY_TEXT", "statement_type": "QUERY_TYPE", "warehouse_id": "WAREHOUSE_NAME"}
        return write(f"h{len(rows)}.csv", [{name: row[column] for name, column in names.items()} for row in rows])

    line = {"sku_name": "SQL", "usage_quantity": 1, "usage_metadata": '{"warehouse_id": "BI"}'}
    usage = write("usage.csv", [{"usage_start_time": at(n), **line} for n in range(0, SPAN, HOUR)])
    monitor, prices = [query("m", n, 1, "SELECT 1") for n in range(0, SPAN, 300)], {"databricks": {"SQL": 1}}
    assert advice(usage, history(dashboard()), prices=prices)[0] != []
    assert advice(usage, history(dashboard() + monitor), prices=prices)[0] == []


def test_slots_are_saved_only_above_the_baseline():
    reserved = {"reservation_id": "admin:US.bi", "total_slot_ms": 100 * 60_000, "seconds": 60}
    rows = [job("r", n, "SELECT a FROM shop.stock", **reserved) for n in range(0, SPAN, 900)]
    rows += [job("w", n, "INSERT INTO shop.stock SELECT 1", total_bytes_billed=0) for n in range(0, SPAN, DAY)]
    jobs = write("jobs.csv", rows)

    def timeline(baseline):
        paid = {"slots_assigned": baseline, "period_autoscale_slot_seconds": (100 - baseline) * 60}
        minutes = [{"period_start": at(n), "reservation_name": "bi", **paid} for n in range(0, SPAN, 900)]
        return write(f"reservations-{baseline}.csv", minutes)

    savings, reason = advice(jobs)
    assert savings == [] and "RESERVATIONS_TIMELINE" in reason
    savings, reason = advice(jobs, timeline(100))
    assert savings == [] and "would be paid for anyway" in reason
    assert advice(jobs, timeline(50), prices={"slot_hour": "0.06"})[0] == [pytest.approx(3 * 720 * 50 / 60 * 0.06)]


def test_a_smaller_share_of_a_reservation_is_no_realised_saving():
    rows = [
        job("r", day * DAY, "SELECT 1", reservation_id="admin:US.bi", total_slot_ms=10**9 if day < 15 else 10**7)
        for day in range(30)
    ]
    fallen = meterbook.load(write("jobs.csv", rows)).realised_savings()
    assert fallen.tables["realised_savings"].saved.tolist() == [None] and "have saved" not in fallen.html


def test_metered_usage_is_not_called_a_bill():
    answer = meterbook.load(write("q.csv", dashboard()), metering(1)).query_reconciliation()
    assert answer.tables["query_reconciliation"].basis.tolist() == ["metered usage"]
    assert "an estimated $288" in answer.html and "billed" not in answer.html


def test_any_name_is_an_origin_and_the_history_keeps_it():
    names = ["Costs & Fees (APAC)", "Größe", "売上 📈", 'Ann\'s "best", v2', "Live @ HQ"]
    tags = [json.dumps({"dashboard": name}) for name in names] + ["Übersicht", "Stock (daily)"]
    rows = [query("q", n, 1, f"SELECT c{n}", QUERY_TAG=tag, USER_NAME="SVC_BI") for n, tag in enumerate(tags)]
    rows.append(query("q", 99, 1, "SELECT z /* dashboard: Top 10 (EU) */"))
    expected = {f"Dashboard {name}" for name in [*names, "Top 10 (EU)"]} | {"Tag Übersicht", "Tag Stock (daily)"}
    assert set(meterbook.load(write("q.csv", rows)).queries().tables["query_groups"].origin) == expected
    assert command("collect", "q.csv", "-p", "history=kept").returncode == 0
    assert set(meterbook.load(history="kept").queries().tables["query_groups"].origin) == expected


@pytest.mark.parametrize(
    ("written_at", "age", "saves"),
    [(0, 6, False), (0, HOUR // 2, False), (0, 7 * HOUR, True), (7 * HOUR - 16, 6, True)],
    ids=["streamed", "loaded hourly", "loaded nightly", "snapshot follows the load"],
)
def test_snapshots_that_find_a_table_just_updated_outweigh_its_daily_write(written_at, age, saves):
    rows = [job("r", n, "SELECT a FROM shop.stock") for n in range(0, SPAN, 900)]
    rows += [job("w", n, "DELETE FROM shop.stock WHERE old") for n in range(written_at, SPAN, DAY)]
    snapshots = [
        {"table": "shop.stock", "observed_at": at(n), "updated_at": at(n - age), "rows": n}
        for n in range(7 * HOUR, SPAN, DAY)
    ]
    savings, reason = advice(write("jobs.csv", rows), write("snapshots.csv", snapshots))
    assert (bool(savings), "just updated" in reason) == (saves, not saves)


def month_of_refreshes(billed):
    """A dashboard that is due every 15 minutes from 1 to 28 June. `billed` gives its bytes, or None for no run."""
    rows = [job("w", n * DAY, "INSERT INTO shop.stock SELECT 1", total_bytes_billed=0) for n in range(28)]
    sizes = {n: size for n in range(0, 28 * DAY, 900) if (size := billed(n)) is not None}
    rows += [job("r", n, "SELECT a FROM shop.stock", total_bytes_billed=size) for n, size in sizes.items()]
    return write("jobs.csv", rows)


@pytest.mark.parametrize("days", [5, 16, 24, 26])
def test_a_dashboard_that_stopped_saves_nothing_more_and_fell_when_it_stopped(days):
    path = month_of_refreshes(lambda second: 2**35 if second < days * DAY else None)
    assert advice(path) == ([], "")
    (fall,) = meterbook.load(path).realised_savings().tables["realised_savings"].itertuples()
    assert (fall.since, fall.daily_before, fall.daily_after) == (date(2026, 6, days + 1), 18.75, 0)


def test_a_dashboard_that_rests_at_the_weekend_has_not_stopped():
    path = month_of_refreshes(lambda second: 2**35 if at(second).weekday() < 5 else None)
    assert advice(path)[0] == [pytest.approx(0.75 * 18.75 * 5 / 7 * 30, abs=0.01)]
    assert not meterbook.load(path).realised_savings().tables


@pytest.mark.parametrize(("paid_every", "saved_runs"), [(DAY, 0), (HOUR, 0), (HOUR // 2, 24), (900, 72)])
def test_fewer_refreshes_save_only_runs_that_cost_money(paid_every, saved_runs):
    savings, _ = advice(month_of_refreshes(lambda second: 0 if second % paid_every else 2**35))
    assert sum(savings) == pytest.approx(saved_runs * 30 * 6.25 / 32, abs=0.01)


@pytest.mark.parametrize(
    ("on_days", "recurs"),
    [([29], False), ([28, 29], False), ([7, 8, 9], False), ([2, 9], False), ([18, 25], True), ([27, 28, 29], True)],
)
def test_only_what_recurs_has_a_yearly_value(on_days, recurs):
    rows = [job("r", n * DAY, "SELECT a FROM shop.stock") for n in range(30)]
    rows += [job("big", n * DAY, "SELECT b FROM shop.sales", total_bytes_billed=16 * 2**40) for n in on_days]
    section = meterbook.load(write("jobs.csv", rows)).queries()
    (saving,), cost = section.tables["savings"].itertuples(), 100 * len(on_days)
    if recurs:
        assert (saving.monthly_value, saving.one_off_value) == (cost, None)
    else:
        assert (saving.monthly_value, saving.yearly_value, saving.one_off_value) == (None, None, cost)
        assert f"${cost} once" in section.html


def test_an_export_that_ends_before_anothers_is_no_saving():
    rows = [job("r", n, "SELECT a FROM shop.stock", project_id="bi") for n in range(0, 18 * DAY, HOUR)]
    rows += [job("e", n * DAY, "SELECT b FROM shop.sales", project_id="etl") for n in range(30)]
    assert not meterbook.load(write("jobs.csv", rows)).realised_savings().tables
