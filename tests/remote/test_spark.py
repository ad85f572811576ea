"""A real Spark with two executors gives DuckDB's figures, to the cent."""

import json
import socket
from pathlib import Path

import pytest
from programs import program
from support import command, costs, cur, focus, summary, totals, write
from vendor_tables import seeded

import meterbook
from meterbook.database import Database
from meterbook.inputs.exports import scan_exports
from meterbook.model.errors import InputError
from meterbook.model.parameters import Parameters

# One worker runs them all, so that one cluster serves them.
pytestmark = pytest.mark.xdist_group("spark")


@pytest.fixture(scope="module")
def spark(tmp_path_factory):
    program("java")
    import pyspark
    from pyspark.sql import SparkSession

    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    folder = tmp_path_factory.mktemp("spark")
    quick_start = "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"
    settings = {
        "spark.master": "local-cluster[2,1,1024]",
        "spark.plugins": "org.apache.spark.sql.connect.SparkConnectPlugin",
        "spark.connect.grpc.binding.address": "127.0.0.1",
        "spark.connect.grpc.binding.port": port,
        "spark.driver.extraJavaOptions": quick_start,
        "spark.executor.extraJavaOptions": quick_start,
        "spark.sql.session.timeZone": "Asia/Tokyo",
        "spark.sql.shuffle.partitions": 2,
        "spark.sql.warehouse.dir": folder,
        "spark.ui.enabled": "false",
        # Spark comes without its S3 client, so the bucket's own folder stands in for it.
        "spark.hadoop.fs.s3a.impl": "org.apache.hadoop.fs.viewfs.ViewFileSystemOverloadScheme",
        "spark.hadoop.fs.viewfs.mounttable.bills.linkFallback": (folder / "bills").as_uri(),
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("SPARK_SCALA_VERSION", "2.13")
        # Workers write under Spark's home.
        for name in ("jars", "bin"):
            (folder / name).symlink_to(Path(pyspark.__file__).parent / name)
        patch.setenv("SPARK_HOME", str(folder))
        session = SparkSession.builder.config(map={name: str(value) for name, value in settings.items()}).getOrCreate()
    yield session, f"sc://127.0.0.1:{port}", folder / "bills"
    session.stop()


def reductions(paths, engine):
    """Each bill's daily rows by its name, and the names of those that Spark summed."""
    db, steps = Database(), []
    inputs = scan_exports(db, Parameters(inputs=list(map(str, paths)), engine=engine), steps.append, True)
    assert inputs.problems == []
    same = """SELECT * EXCLUDE (line_sample, line_key, line_sums) REPLACE (round(quantity, 6) AS quantity,
        json_merge_patch('{}', TRY_CAST(tags AS JSON)) AS tags)"""
    rows = {bill.label: db.rows(f"{same} FROM {bill.sql} ORDER BY ALL") for bill in inputs.of("charges")}
    return rows, {name for name in rows if any(step.startswith(f"Spark summed {name} ") for step in steps)}


def test_the_demo_is_the_same_to_the_cent(spark, demo):
    session = spark[0]
    bills, summed = reductions([demo / "exports"], "spark")
    assert bills == reductions([demo / "exports"], "duckdb")[0] and summed == set(bills) != set()
    line = ["run", "monthly", "-f", demo / "params.yaml", "-p", "engine=spark", "--out", "out"]
    done = command(*line, SPARK_REMOTE=spark[1])
    assert done.returncode == 0, done.stderr
    assert summary("out")["findings"] == summary(demo / "monthly")["findings"]
    assert Path("out/tables/attribution.csv").read_text() == (demo / "monthly/tables/attribution.csv").read_text()
    assert "Starting Spark" not in command(*line, "-p", "by=team").stderr
    assert session.sparkContext._jsc.sc().getExecutorIds().size() == 2
    assert (session.conf.get("spark.sql.session.timeZone"), session.catalog.listTables()) == ("Asia/Tokyo", [])


def test_every_public_bill_is_the_same_to_the_cent(spark, samples):
    paths = [samples / name for name in json.loads((samples / "expected.json").read_text()) if "billing/" in name]
    bills, summed = reductions(paths, "spark")
    expected = reductions(paths, "duckdb")[0]
    assert [name for name in expected if bills[name] != expected[name]] == []
    # One is an archive, and one writes its dates as 4/1/25.
    left_to_duckdb = {Path(name).name for name in bills.keys() - summed}
    assert left_to_duckdb == {"keboola_cur1.csv.zip", "spec_virtual_currency_a2.csv"}


def test_nested_and_offset_values_are_the_same(spark):
    for name, ending in [("gcp_detailed", "parquet"), ("gcp_detailed", "json"), ("athena_cur2", "parquet")]:
        seeded(name).execute(f"COPY vendor TO '{name}.{ending}'")
    late = ["2026-06-30 20:00:00 -0700", "2026-06-30T20:00:00+09:00", "2026-06-30 20:00:00 UTC", "2026-06-30"]
    write("offsets [1].csv", [focus("2026-06-30", 1, {"team": 'a "b"'}, ChargePeriodStart=time) for time in late])
    fee = {"savingsPlan/TotalCommitmentToDate": 80, "savingsPlan/UsedCommitment": 60}
    discounted = [cur(80, "SavingsPlanRecurringFee", discount='{"edp_discount": -8}', **fee), cur(-8, "EdpDiscount")]
    write("discounted.csv", discounted)
    bills, summed = reductions([Path.cwd()], "spark")
    assert bills == reductions([Path.cwd()], "duckdb")[0] and len(summed) == 5
    assert totals("discounted.csv", engine="spark") == (72, 18)


def test_a_file_that_spark_cannot_take_gets_duckdbs_reading_or_its_message(spark):
    write("typed.csv", costs("2026-06-01", "2026-06-30", cost="$1,000.50"))
    assert totals("typed.csv", engine="spark") == (30015, 30015)
    for content, message in [
        (b"date,pipeline,cost\n2026-06-01,a,lots\n", "row 2: cost is 'lots'"),
        (b"date,pipeline,cost,team\n2026-06-01,a,1,b\n2026-06-02,a,1", "cut short"),
        (b"date,pipeline,cost\n2026-06-01,caf\xe9,1\n", "not UTF-8"),
    ]:
        with pytest.raises(InputError, match=message):
            meterbook.load(write("bad.csv", content), engine="spark")


def test_no_line_of_json_is_lost(spark):
    line = '{"date": "2026-06-01", "pipeline": "a", "cost": 1}'
    assert totals(write("2026-07-01T03:15.jsonl", line), engine="spark") == (1, 1)
    assert totals(write("joined.jsonl", f"{line}\n{line} {line}"), engine="spark") == (3, 3)
    with pytest.raises(InputError, match="cut short"):
        totals(write("cut.jsonl", f"{line}\n{line[:-5]}"), engine="spark")


def test_spark_connect_sums_a_bucket_that_is_never_fetched(spark, bucket):
    _, remote, seen_by_spark = spark
    seen_by_spark.symlink_to(bucket)
    write(bucket / "june.csv", [focus("2026-06-01", 0.5, ResourceId=f"{n % 3}" * 600) for n in range(9000)])
    line = ["s3://bills", "-p", "engine=spark", "--out", "out"]
    for report in ("margin", "attribution"):  # Only the second asks for resources.
        done = command("run", report, *line, SPARK_REMOTE=remote, METERBOOK_CACHE="cache")
        assert done.returncode == 0 and "Spark summed s3://bills/june.csv" in done.stderr, done.stderr
        assert summary("out")["effective_cost"] == 4500
    assert not any(copy.stat().st_size for copy in Path("cache").rglob("june.csv"))
