import json
from datetime import datetime, timedelta
from decimal import Decimal

import numpy as np
import pytest
from support import days, focus, summary, table, write

import meterbook
from meterbook.demo.jobs import write_jobs
from meterbook.questions.queries.cadence import cadences
from meterbook.questions.queries.shapes import shape_of

TIB = 2**40
START = datetime(2026, 6, 1)


def job(name, size=TIB, query="SELECT a FROM d.t", at=0, **columns):
    usual = {"user_email": "bi@p.iam.gserviceaccount.com", "statement_type": "SELECT", "job_type": "QUERY"}
    return {
        "job_id": name,
        "creation_time": f"{START + timedelta(seconds=at)} UTC",
        "query": query,
        "total_bytes_billed": size,
        **usual,
        **columns,
    }


def groups(*paths, **parameters):
    return meterbook.load(*paths, **parameters).queries().tables["query_groups"]


def test_the_demos_dashboard_heads_the_list(demo):
    top, saving = table(demo / "queries", "query_groups")[0], table(demo / "queries", "savings")[0]
    assert (top["origin"], top["executions"], top["cadence_seconds"]) == ("Dashboard store_wallboard", "43200", "60")
    assert (round(Decimal(top["cost"])), round(Decimal(saving["monthly_value"]))) == (9823, 9659)
    assert table(demo / "queries", "realised_savings")[0]["since"] == "2026-10-26"
    total = summary(demo / "queries")["query_cost"]
    for name in ("query_groups", "query_origins", "query_accounts", "query_tables"):
        assert sum(Decimal(row["cost"]) for row in table(demo / "queries", name)) == total


def test_it_does_so_without_tags(tmp_path):
    write_jobs(tmp_path / "jobs.parquet", seed=11, tagged=False)
    answer = meterbook.load("jobs.parquet").queries_overview()
    assert answer.summary["title"] == "A query on gold.fct_sales by dashboards runs every minute and cost $9,823"
    assert round(answer.findings[0].monthly_cost) == 9659


def test_the_monthly_report_counts_the_rise_and_its_remedy_once(demo):
    decisions = [
        f["action"] for f in summary(demo / "monthly")["findings"] if f["action"] and f["subject"] == "bi_dashboards"
    ]
    assert decisions == ["Refresh the store_wallboard dashboard every hour"]


def test_a_saving_that_cannot_be_judged_is_not_shown_as_zero():
    rows = [job(n, 10**10, at=n * 300, labels='{"dashboard": "wall"}') for n in range(900)]
    answer = meterbook.load(write("a.csv", rows)).queries_overview()
    assert answer.summary["title"].startswith("The wall dashboard runs every 5 minutes")
    assert "show no monthly saving" in answer.html and "$0 a year" not in answer.html


def test_no_literal_or_person_reaches_any_output(demo):
    for path in (file for report in ("queries", "monthly") for file in (demo / report).rglob("*.*")):
        assert not any(secret in path.read_text() for secret in ("shopper-", "analyst-0", "'test'"))


def test_a_literal_is_never_taken_for_an_origin_or_table():
    text = """SELECT * FROM d.t WHERE note = '/* {"node_id": "secret"} */' AND DATE(made_at) = "secret" """
    book = meterbook.load(
        write("jobs.csv", [job("a", query=text, labels='[{"key": "dashboard", "value": "kim@example.com"}]')])
    )
    assert "secret" not in book.queries_overview().html + book.query_senders().html
    assert groups("jobs.csv").origin[0] is None


@pytest.mark.parametrize("quoted", ["$$ {} $$", '"""it"s {} """', "'''it's {} '''", "1 # it's\n, ' {} '"])
def test_nor_is_one_in_any_other_quotes(quoted):
    text = "SELECT " + quoted.format('/* {"node_id": "model.shop.secret"} */') + " FROM d.t"
    assert groups(write("jobs.csv", [job("a", query=text)])).origin[0] is None


def test_a_script_counts_once_and_passes_its_comment_on():
    comment = '/* {"dbt_version": "1.9", "app": "dbt", "node_id": "model.shop.orders"} */ BEGIN END'
    rows = [
        job("parent", query=comment, statement_type="SCRIPT"),
        job("child", parent_job_id="parent", statement_type=""),
    ]
    found = groups(write("a.csv", rows), write("b.csv", rows))
    assert found[["origin", "executions", "cost"]].values.tolist() == [["dbt model.shop.orders", 1, Decimal("6.25")]]


def test_each_bigquery_job_is_priced_by_its_model():
    rows = [
        job("slots", query="SELECT 1", reservation_id="a:US.r", total_slot_ms=3_600_000_000),
        job("hidden", "", query="SELECT b FROM secured"),
        job("failed", "", query="SELECT oops", error_result='{"reason": "invalidQuery"}'),
    ]
    found = groups(write("a.csv", rows), prices={"slot_hour": "0.054"})
    assert found[["cost", "unpriced"]].values.tolist() == [[54, 0], [0, 0], [None, 1]]


def test_a_cache_hit_joins_its_group_and_two_tables_share_one_cost():
    tables = json.dumps([{"project_id": "p", "dataset_id": "d", "table_id": name} for name in "ab"])
    rows = [
        job("a", query="SELECT 1", query_hash="abc", referenced_tables=tables),
        job("b", 0, "SELECT 2", cache_hit="true"),
    ]
    book = meterbook.load(write("a.csv", rows))
    assert groups("a.csv")[["fingerprint", "executions"]].values.tolist() == [["abc", 2]]
    assert sum(book.query_senders().tables["query_tables"].cost) == Decimal("6.25")


def test_queries_never_exceed_their_bill_nor_add_to_it():
    bill = write("bill.csv", [focus("2026-06-01", 5, ServiceName="BigQuery", SkuId="Analysis")])
    book = meterbook.load(bill, write("a.csv", [job("a")]))
    assert book.query_reconciliation().tables["query_reconciliation"].iloc[0, 1:4].tolist() == [5, 0, 5]
    assert book.totals["effective_cost"] == 5


@pytest.mark.parametrize(
    ("signature", "origin"),
    [
        ({"labels": "[{'key': 'airflow-dag', 'value': 'nightly'}]"}, "Airflow nightly"),
        ({"labels": '[{"key":"looker_studio_report_id","value":"ab-12"}]'}, "Looker Studio ab-12"),
        (
            {"query": "-- Metabase:: userID: 1 queryType: MBQL dashboardID: 42 cardID: 7\nSELECT 1"},
            "Metabase dashboard 42",
        ),
        ({"query": "-- Looker Query Context '{\"user_id\":1}'\nSELECT 1"}, "Looker"),
        ({"query": 'SELECT 1\n-- {"user":"@kim","url":"https://app.mode.com/o/reports/a1b2/runs/c"}'}, "Mode a1b2"),
        ({"query": 'SELECT 1\n-- Hex query metadata: {"project_id": "p-1"}'}, "Hex p-1"),
        (
            {"query": 'SELECT 1\n-- Sigma Σ {"sourceUrl":"https://app.sigmacomputing.com/o/workbook/Sales-3x?x=1"}'},
            "Sigma Sales-3x",
        ),
        ({"labels": '{"tableau-query-origins": {"dashboard-luid": "d-9"}}'}, "Tableau d-9"),
        ({"query": "SELECT 1 /* dashboard: wall */"}, "Dashboard wall"),
    ],
)
def test_origins_are_read_from_labels_and_comments(signature, origin):
    assert groups(write("a.csv", [job("a", **signature)])).origin[0] == origin


def test_overlapping_savings_count_once():
    sql = "SELECT a FROM d.t WHERE DATE(made_at) = '2026-06-01'"
    rows = [job(f"r{n}", 60 * 10**9, sql, n * 600) for n in range(144 * 30)]
    rows += [job(f"w{n}", 0, "INSERT INTO d.t SELECT 1", n * 86_400, statement_type="INSERT") for n in range(30)]
    book = meterbook.load(write("a.csv", rows))
    savings = book.queries().tables["savings"]
    assert savings.kind.tolist() == ["refresh", "limit", "pruning"]
    assert abs(sum(savings.monthly_value.dropna()) - groups("a.csv").cost[0]) <= Decimal("0.01")
    assert book.byte_limits().tables["byte_limits"].stopped[0] == 4320
    assert "refresh" not in meterbook.load(write("b.csv", rows[:4320])).queries().tables["savings"].kind.tolist()


@pytest.mark.parametrize(
    ("where", "wrapped", "computed"),
    [
        ("sold_date >= '2026-01-01' AND sold_date < CURRENT_DATE()", (), ()),
        ("CAST(sold_date AS STRING) = '2026-01-01'", ("sold_date",), ()),
        ("sold_date = (SELECT MAX(d) FROM u)", (), ("sold_date",)),
        ("LOWER(name) = 'x'", (), ()),
    ],
)
def test_filters_that_can_defeat_pruning_are_suspected(where, wrapped, computed):
    shape = shape_of(f"SELECT COUNT(*) FROM t WHERE {where}", "BigQuery")
    assert (shape.wrapped, shape.computed, shape.selects_all) == (wrapped, computed, False)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("tabs", [1, 2, 3])
@pytest.mark.parametrize("period", [60, 900])
def test_a_schedule_shows_through_jitter_gaps_nights_and_tabs(seed, tabs, period):
    rng = np.random.default_rng(seed)
    offsets = rng.permutation([0, 0.13, 0.41])[:tabs] * period
    seconds = np.concatenate([np.arange(0, 20 * 86_400, period) + offset for offset in offsets])
    seconds = seconds[
        (seconds % 86_400 > 8 * 3600) & (seconds % 86_400 < 18 * 3600) & (rng.random(len(seconds)) > 0.03)
    ]
    seconds = np.sort(seconds + rng.uniform(0, 0.06 * period, len(seconds))).astype(int)
    assert cadences(np.zeros(len(seconds), int), seconds) == {0: period}


def test_random_arrivals_have_no_schedule():
    rng = np.random.default_rng(1)
    sizes = rng.integers(20, 400, 500)
    seconds = np.concatenate([np.sort(rng.integers(0, 30 * 86_400, size)) for size in sizes])
    assert len(cadences(np.repeat(np.arange(500), sizes), seconds)) <= 5


def snowflake(name, starts, seconds, **columns):
    start = datetime.fromisoformat(f"2026-06-01 {starts}")
    times = {"START_TIME": start, "END_TIME": start + timedelta(seconds=seconds), "EXECUTION_TIME": seconds * 1000}
    return {
        "QUERY_ID": name,
        "QUERY_PARAMETERIZED_HASH": name,
        "WAREHOUSE_NAME": "WH",
        "WAREHOUSE_SIZE": "Medium",
        **times,
        **columns,
    }


def metered(rows, *hours, price=1):
    metering = [
        {
            "START_TIME": f"2026-06-01 {hour}:00",
            "WAREHOUSE_NAME": "WH",
            "CREDITS_USED": used,
            "CREDITS_ATTRIBUTED_COMPUTE_QUERIES": attributed,
        }
        for hour, used, attributed in hours
    ]
    book = meterbook.load(write("q.csv", rows), write("m.csv", metering), prices={"snowflake_credit": price})
    found = book.queries().tables["query_groups"]
    return dict(zip(found.fingerprint, found.cost, strict=True)), book.query_reconciliation().tables[
        "query_reconciliation"
    ].remainder[0]


def test_a_duplicated_snowflake_query_counts_once():
    rows = [snowflake(name, "10:00", 60) for name in ("q1", "q1", "q2")] + [
        snowflake("cached", "10:00", 60, WAREHOUSE_SIZE="")
    ]
    assert metered(rows, (10, 1, "")) == ({"q1": Decimal("0.5"), "q2": Decimal("0.5"), "cached": 0}, 0)


def test_idle_credits_are_shown():
    assert metered([snowflake("q", "10:00", 60)], (10, 10, 6), (11, 3, "")) == ({"q": 6}, 7)


def test_a_warehouse_hour_is_shared_by_time_within_it():
    costs, _ = metered(
        [snowflake("a", "09:58", 2400), snowflake("b", "10:10", 1)], ("09", 0, ""), (10, 10, ""), price=2281
    )
    assert costs == {"a": 22_800, "b": 10}


def test_snowflakes_access_history_gives_the_tables():
    access = [
        {
            "QUERY_ID": "q",
            "QUERY_START_TIME": "2026-06-01 10:00",
            "BASE_OBJECTS_ACCESSED": '[{"objectName": "DB.GOLD.SALES"}]',
        }
    ]
    found = groups(
        write("q.csv", [snowflake("q", "10:00", 900)]), write("a.csv", access), prices={"snowflake_credit": 2}
    )
    assert found[["tables", "cost"]].values.tolist() == [["gold.sales", 2]]


def test_the_public_snowflake_files_reconcile_with_their_metering(samples):
    book = meterbook.load(samples / "platform/snowflake", columns={"TOTAL_CREDITS_USED": "credits_used"})
    line = book.query_reconciliation().tables["query_reconciliation"].iloc[0]
    assert line.queries + line.remainder == line.billed == book.totals["effective_cost"]
    assert 0 < line.queries <= line.billed


def test_databricks_queries_share_their_warehouses_usage():
    usage = [
        {
            "sku_name": "SQL",
            "usage_start_time": f"2026-06-01 {h}:00",
            "usage_quantity": 10,
            "usage_metadata": '{"warehouse_id": "w1"}',
        }
        for h in (10, 11)
    ]
    history = [
        {
            "statement_id": n,
            "start_time": "2026-06-01 10:00",
            "end_time": f"2026-06-01 10:0{n}",
            "compute": '{"warehouse_id": "w1"}',
            "statement_text": f"SELECT c{n}",
            "query_source": f'{{"dashboard_id": "d{n}"}}',
        }
        for n in (1, 4)
    ]
    book = meterbook.load(write("u.csv", usage), write("h.csv", history), prices={"databricks": {"SQL": 1}})
    assert book.queries().tables["query_groups"][["origin", "cost"]].values.tolist() == [
        ["Dashboard d4", 8],
        ["Dashboard d1", 2],
    ]
    assert book.query_reconciliation().tables["query_reconciliation"].remainder[0] == 10


def test_a_team_sees_only_its_own_queries():
    rows = [job(name, labels=json.dumps({"dashboard": name}), query=f"SELECT {name}") for name in ("mine", "theirs")]
    costs = write("costs.csv", [{"date": day, "pipeline": "p", "cost": 1} for day in days("2026-06-01", "2026-06-30")])
    report = meterbook.run("queries", write("a.csv", rows), costs, team="ml", queries={"owners": {"*mine": "ml"}})
    assert [row["origin"] for row in table(report.folder, "query_groups")] == ["Dashboard mine"]
    assert not any("theirs" in path.read_text() for path in report.folder.rglob("*.*"))


def test_a_misspelt_team_is_refused_with_queries_alone():
    path = write("a.csv", [job("a", labels='[{"key": "team", "value": "analytics"}]')])
    assert len(groups(path, team="Analytics")) == 1
    with pytest.raises(meterbook.InputError, match="Did you mean analytics"):
        groups(path, team="analytcs")
