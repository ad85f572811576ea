"""Direct queries through the vendors' own clients give what the same source's export file gives."""

import json
import signal
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import pytest
from programs import program, serving
from support import command, summary, table, totals, write
from vendor_tables import answer, seeded
from warehouse_servers import PAGE_ROWS, TOKEN, stand_in

import meterbook
from meterbook.database import Database
from meterbook.inputs.exports import scan_exports
from meterbook.model.errors import InputError, MeterbookError
from meterbook.model.parameters import Parameters
from meterbook.model.periods import Month
from meterbook.remote.warehouses import QUERIED
from meterbook.sources.export_queries import export_query

JUNE = {"month": "2026-06", "warehouse": {"months": 0}}
ONE_OF_EACH = ["bigquery_jobs", "athena_cur", "databricks_usage"]
HOURLY = "TIMESTAMPTZ '2026-06-01' + to_hours(n % 100)"
AMOUNT = "((hash(n, {}) % 2000000)::BIGINT - 300000) / 1e6"
# Seeded changes to each table's June row, with n from 0 to 599.
MANY = {
    "gcp_detailed": f"""{HOURLY} AS usage_start_time, {HOURLY} + INTERVAL 1 HOUR AS usage_end_time,
        {AMOUNT.format(1)} * (n % 2) AS cost, {{global_name: 'vm' || n % 2}} AS resource,
        [{{amount: -0.25}}, {{amount: -0.000001}}][:n % 3] AS credits""",
    "athena_cur2": f"""({HOURLY})::TIMESTAMP AS line_item_usage_start_date,
        ({HOURLY})::TIMESTAMP + to_hours(CASE WHEN n % 97 = 0 THEN 70 ELSE 1 END) AS line_item_usage_end_date,
        ['Usage', 'SavingsPlanCoveredUsage', 'RIFee'][1 + n % 3] AS line_item_line_item_type,
        {AMOUNT.format(1)} AS line_item_unblended_cost,
        CASE WHEN n % 5 > 0 THEN {AMOUNT.format(2)} END AS savings_plan_savings_plan_effective_cost,
        CASE WHEN n % 7 > 0 THEN {AMOUNT.format(3)} END AS reservation_unused_recurring_fee""",
    "bigquery_jobs": "'j' || n AS job_id, CASE WHEN n % 4 > 0 THEN 'SELECT c' || n % 4 END AS query",
    "bigquery_timeline": "'j' || n % 5 AS job_id, period_start + to_seconds(n) AS period_start",
    "databricks_queries": "'s' || n AS statement_id, 'SELECT c' || n % 4 AS statement_text",
}


def address(name):
    return f"warehouse://{name}" + "?table=a.b" * (not QUERIED[name].table)


def with_many_rows(name):
    db = seeded(name)
    if name in MANY:
        db.execute(f"""CREATE OR REPLACE TABLE vendor AS SELECT * EXCLUDE (n) REPLACE ({MANY[name]})
            FROM (FROM vendor OFFSET 1), range(600) numbers(n)""")
    return db


def exported(db, name):
    view = QUERIED[name]
    sql = export_query(name, Month(2026, 6), None if view.table else "a.b")
    answer(db, sql, view.dialect.name).write_parquet("export.parquet")
    return "export.parquet"


def rows_of(entry):
    db = Database()
    [export] = scan_exports(db, Parameters(inputs=[entry], **JUNE), lambda _: None, True, True).checked().exports
    uncounted = "EXCLUDE (line_count, line_sample)" * (export.source.table == "charges")
    return export.source.name, db.rows(f"SELECT * {uncounted} FROM {export.sql} ORDER BY ALL")


@pytest.mark.parametrize("name", [name for name in QUERIED if not name.startswith("snowflake")])
def test_a_direct_query_gives_what_the_export_gives(name, monkeypatch):
    db = with_many_rows(name)
    with stand_in(QUERIED[name].dialect.name, db, monkeypatch) as warehouse:
        assert rows_of(address(name)) == rows_of(exported(db, name))
    assert all("meterbook" in json.dumps(request).lower() for request in warehouse.requests)
    sent = warehouse.result
    if name in ("gcp_detailed", "athena_cur2"):
        assert PAGE_ROWS < len(sent) < 100
    if name == "bigquery_jobs":
        assert (len(sent), sorted(sent["query"].drop_null().to_pylist())) == (600, [f"SELECT c{n}" for n in (1, 2, 3)])


def test_athena_gives_net_costs_and_drops_the_rows_that_repeat_a_discount(monkeypatch):
    db = seeded("athena_cur2")
    db.execute("""CREATE OR REPLACE TABLE vendor AS SELECT * EXCLUDE (kind, gross, net) REPLACE (
            kind AS line_item_line_item_type, gross AS line_item_unblended_cost, net AS line_item_net_unblended_cost)
        FROM (FROM vendor OFFSET 1), (VALUES ('Usage', 50, 45), ('Usage', 10, 9), ('EdpDiscount', -6, NULL))
            lines(kind, gross, net)""")
    with stand_in("athena", db, monkeypatch):
        assert totals(address("athena_cur2"), **JUNE) == (54, 54)


def test_a_run_asks_once_with_its_limits_and_collect_keeps_the_answer(monkeypatch):
    db = with_many_rows("gcp_detailed")
    line = [address("gcp_detailed"), "-p", "month=2026-06", "-p", "warehouse.max_gib=5"]
    with stand_in("bigquery", db, monkeypatch) as warehouse:
        done = command("run", "attribution", *line, "--out", "out")
        assert done.returncode == 0, done.stderr
        [settings] = [request["configuration"] for request in warehouse.requests]
        assert command("collect", *line).returncode == 0
        db.execute("UPDATE vendor SET cost = 0, credits = []")
        assert totals(address("gcp_detailed"), **JUNE) == (0, 0)
    assert (settings["labels"], settings["query"]["maximumBytesBilled"]) == ({"app": "meterbook"}, str(5 << 30))
    assert "invoice.month >= '202603'" in settings["query"]["query"]
    expected = totals(exported(with_many_rows("gcp_detailed"), "gcp_detailed"))
    assert totals("history") == (summary("out")["billed_cost"], summary("out")["effective_cost"]) == expected


@pytest.mark.parametrize("name", ONE_OF_EACH)
def test_no_rows_no_permission_and_no_end_are_each_named(name, monkeypatch):
    with stand_in(QUERIED[name].dialect.name, seeded(name), monkeypatch) as warehouse:
        with pytest.raises(InputError, match="no rows"):
            meterbook.load(address(name), month="2026-12")
        warehouse.trouble = "denied"
        with pytest.raises(InputError, match="Access Denied") as refusal:
            meterbook.load(address(name), **JUNE)
        assert QUERIED[name].permission in str(refusal.value) and TOKEN not in str(refusal.value)
        warehouse.trouble = "slow"
        with pytest.raises(MeterbookError, match="no result after 1 s") as failure:
            meterbook.load(address(name), warehouse={"timeout_seconds": 1})
        assert warehouse.cancelled and failure.value.exit_status == 3


@pytest.mark.parametrize(("name", "fix"), [("bigquery_jobs", "Raise warehouse.max_gib"), ("databricks_usage", "short")])
def test_a_result_over_the_limit_is_never_read_in_part(name, fix, monkeypatch):
    with stand_in(QUERIED[name].dialect.name, seeded(name), monkeypatch) as warehouse:
        warehouse.trouble = "limit"
        with pytest.raises(InputError, match=fix):
            meterbook.load(address(name), **JUNE)


def test_ctrl_c_cancels_the_query(monkeypatch):
    with stand_in("bigquery", seeded("gcp"), monkeypatch) as warehouse:
        warehouse.trouble = "slow"
        with subprocess.Popen([sys.executable, "-m", "meterbook", "run", "monthly", address("gcp")]) as run:
            while run.poll() is None and getattr(warehouse, "polls", 0) < 3:
                time.sleep(0.05)
            run.send_signal(signal.SIGINT)
    assert warehouse.cancelled and run.returncode and not Path("outputs").exists()


@pytest.mark.parametrize(
    ("entry", "message"),
    [
        ("warehouse://bigquery_job", "Did you mean bigquery_jobs"),
        ("warehouse://bigquery_jobs?regoin=eu", "Did you mean region"),
        ("warehouse://gcp", r"Add \?table="),
        ("warehouse://gcp?table=a`; DROP", "Use letters"),
        ("warehouse://databricks_usage?token=abc", "holds a password"),
    ],
)
def test_a_wrong_address_is_refused_before_any_query(entry, message):
    with pytest.raises(InputError, match=message):
        meterbook.load(entry)


SNOWFLAKE_VIEWS = """
    CREATE TABLE snowflake.account_usage.warehouse_metering_history (start_time TIMESTAMP_TZ, warehouse_name TEXT,
        credits_used NUMBER(38, 9), credits_used_compute NUMBER(38, 9), credits_used_cloud_services NUMBER(38, 9),
        credits_attributed_compute_queries NUMBER(38, 9));
    INSERT INTO snowflake.account_usage.warehouse_metering_history VALUES
        ('2026-05-31 23:00:00+00:00', 'W', 9, 9, 0, 9), ('2026-05-31 18:00:00-07:00', 'W', 2.5, 2.5, 0, 2);
    CREATE TABLE snowflake.account_usage.query_history AS SELECT column1 AS query_id, column2 AS query_text,
        '2026-06-01 01:00:00+00:00'::TIMESTAMP_TZ AS start_time, '2026-06-01 01:10:00+00:00'::TIMESTAMP_TZ AS end_time,
        600000 AS execution_time, 600000 AS total_elapsed_time, 'SVC' AS user_name, 'SELECT' AS query_type,
        NULL::TEXT AS query_parameterized_hash, '' AS query_tag, 'D' AS database_name,
        'W' AS warehouse_name, 'Small' AS warehouse_size,
        1 AS bytes_scanned FROM VALUES ('a', 'SELECT x FROM t'), ('b', 'SELECT x FROM t'), ('c', 'SELECT y FROM u')"""


def test_snowflakes_connector_reads_fakesnow(monkeypatch):
    from snowflake import connector

    monkeypatch.setenv("SNOWFLAKE_DISABLE_PLATFORM_DETECTION", "true")
    with serving([program("fakesnow"), "--server", "--port", "{port}"]) as port:
        login = {"account": "a", "user": "u", "password": TOKEN, "host": "127.0.0.1", "port": port, "protocol": "http"}
        login |= {"database": "snowflake", "schema": "account_usage"}  # Where the function that fakesnow lacks is put.
        with connector.connect(**login) as connection:
            connection.execute_string(SNOWFLAKE_VIEWS)
            with suppress(connector.ProgrammingError):  # It makes the function, and then fails to describe the result.
                connection.execute_string("CREATE FUNCTION current_account() RETURNS TEXT AS $$AB123$$")
        settings = "[default]\n" + "".join(f"{name} = {json.dumps(value)}\n" for name, value in login.items())
        write("home/connections.toml", settings).chmod(0o600)
        monkeypatch.setenv("SNOWFLAKE_HOME", str(Path("home").absolute()))
        period = ["-p", "month=2026-06", "-p", "warehouse.months=0"]
        done = command(
            "run", "queries", *map(address, ["snowflake_metering", "snowflake_queries"]), *period, "--out", "out"
        )
        refused = command("check", address("snowflake_access"), address("snowflake_queries") + "?connection=other")
        empty = command("check", address("snowflake_metering"), "-p", "month=2026-12")
    assert done.returncode == 0, done.stderr
    assert summary("out")["effective_cost"] == 7.5
    groups = table("out", "query_groups")
    assert [(group["executions"], group["cost"]) for group in groups] == [("2", "4.00"), ("1", "2.00")]
    assert refused.returncode == 2 and "GOVERNANCE_VIEWER" in refused.stderr and "'other'" in refused.stderr
    assert "no rows" in empty.stderr
