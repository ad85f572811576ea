import bz2
import gzip
import json
import os
import signal
import zipfile
from datetime import datetime
from decimal import Decimal
from pathlib import Path
from threading import Timer

import duckdb
import pytest
import xlsxwriter
from support import costs, cur, current, focus, totals, write

import meterbook
from meterbook.database import Database

CLEAN = "date,pipeline,cost\n2026-06-01,etl,1234.5\n2026-06-13,NA,-2\n"
EXPECTED = {"etl": Decimal("1234.50"), "NA": Decimal("-2.00")}


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("2026-06-01", "46174").replace("2026-06-13", "46186"),
        CLEAN.replace("\n", "\r\n", 2) + "\n  \n,,\n",
        "Costs for June\n\n" + CLEAN,
        CLEAN.replace("-2\n", "-2\ndate,pipeline,cost\n"),
        " Date , PIPELINE ,Cost\n2026-06-01, etl , 1234.50\n2026-06-13,NA,-2",
        "date;pipeline;cost\n01.06.2026;etl;1.234,50\n13.06.2026;NA;-2\n",
        'date,pipeline,cost\n6/1/26,etl,"$1,234.50"\n6/13/26,NA,($2.00)\n',
        "date,pipeline,cost\n01/06/2026 00:00,etl,1234.5\n13/06/2026 00:00,NA,−2\n",
        'date,pipeline,cost\n1-Jun-26,etl,1.2345E3\n"June 13, 2026",NA,2-\n',
        "date,pipeline,cost\n2026-06-01T00:30:00+02:00,etl,1234.5\n20260613,NA,-2\n",
    ],
)
def test_a_file_as_people_save_it_reads_like_a_clean_one(text):
    book = meterbook.load(write("costs.csv", text))
    assert current(book) == EXPECTED
    assert [str(day.date()) for day in book.charges.day] == ["2026-06-01", "2026-06-13"]


def test_every_container_gives_the_same_result():
    plain = write("costs.csv", CLEAN)
    write("a.csv.gz", gzip.compress(CLEAN.encode()))
    write("a.csv.bz2", bz2.compress(CLEAN.encode()))
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.write(plain)
    for name in ("a.parquet", "a.jsonl", "a.csv.zst"):
        duckdb.execute(f"COPY (FROM 'costs.csv') TO '{name}'")
    with xlsxwriter.Workbook("a.xlsx", {"default_date_format": "dd/mm/yy"}) as workbook:
        workbook.add_worksheet("Notes").write(0, 0, "Ask finance")
        sheet = workbook.add_worksheet("Costs")
        rows = [["June"], ["Date", "Pipeline", "Cost"], [datetime(2026, 6, 1), "etl", 1234.5]]
        for number, row in enumerate([*rows, [datetime(2026, 6, 13), "NA", -2]]):
            sheet.write_row(number, 1, row)
    for name in ("a.csv.gz", "a.csv.bz2", "a.zip", "a.parquet", "a.jsonl", "a.csv.zst", "a.xlsx"):
        assert current(meterbook.load(name)) == EXPECTED, name


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "bad.csv is empty"),
        ("date,pipeline,cost\n", "a header but no rows"),
        ("a,b\n1,2\n", "bad.csv: not a format.*'a', 'b'"),
        ("date,pipeline,costs\n2026-06-01,etl,1\n", r"needs cost \(is it 'costs'"),
        (CLEAN + "2026-06-14,et", "bad.csv, row 4: 2 values under 3 columns"),
        (CLEAN + '2026-06-14,etl,"1', "bad.csv, line 4.*cut short"),
        (CLEAN + "\n2026-06-14,etl,ten\n", "bad.csv, row 5: cost is 'ten'"),
        (CLEAN + "2026-06-14,etl,\n", "row 4: cost is blank"),
        (CLEAN + "2026-06-31,etl,1\n", "row 4: date is '2026-06-31'"),
        (CLEAN + "Total,,1200\n", "row 4: 'Total' looks like a total, but its 1,200 is not the sum"),
        (CLEAN + "\n2026-06-13,Total,1200\n", "row 5: 'Total' looks like a total"),
        ("date,pipeline,cost\n01/02/2026,etl,1\n", "reading.date_order"),
        ("date;pipeline;cost\n2026-06-01;etl;1.234\n", "reading.decimal_mark"),
        ("date,pipeline,cost,Cost\n2026-06-01,etl,1,2\n", "two columns are named"),
        ("date,pipeline,cost\n2026-06-01,a,$1\n2026-06-01,b,€1\n", "Add a currency column"),
        ("date,pipeline,cost\n2026-06-01,Müller,1\n".encode("cp1252"), "not UTF-8.*reading.encoding"),
        (CLEAN + "2026-06-14," + "x" * 3_000_000 + ",1\n", "over 2 MB"),
        ("pipeline,finished_at,status\netl,2026-06-01 05:00,great\n", "status is 'great'"),
        ("pipeline,started_at,finished_at\netl,2026-06-02,2026-06-01\n", "finished_at is before started_at"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_bad_file_is_named_with_its_cause(content, message):
    with pytest.raises(meterbook.InputError, match=message):
        meterbook.load(write("bad.csv", content))


@pytest.mark.parametrize("name", ["cut.csv.gz", "cut.parquet", "cut.jsonl", "cut.zip", "cut.xlsx"])
def test_a_truncated_file_is_refused(name):
    write("costs.csv", costs("2020-01-01", "2026-06-30"))
    if name.endswith((".zip", ".xlsx")):
        with zipfile.ZipFile(name, "w") as archive:
            archive.write("costs.csv")
    else:
        duckdb.execute(f"COPY (FROM 'costs.csv') TO '{name}'")
    os.truncate(name, os.stat(name).st_size - 25)  # noqa: PTH116
    with pytest.raises(meterbook.InputError, match=f"{name} is damaged or cut short"):
        meterbook.load(name)


@pytest.mark.parametrize("name", ["cut.csv.zst", "cut.csv.gz"])
def test_a_large_packed_file_that_is_cut_short_loses_no_rows_in_silence(name):
    rows = "SELECT '2026-06-01' AS date, 'etl' AS pipeline, 1 AS cost, sha256(n::VARCHAR) AS id FROM range(100000) t(n)"
    duckdb.execute(f"COPY ({rows}) TO '{name}'")
    assert totals(name)[0] == 100_000
    os.truncate(name, 2_000_000)
    with pytest.raises(meterbook.InputError, match=f"{name} is damaged or cut short"):
        meterbook.load(name)


@pytest.mark.parametrize("ending", ["gz", "zst", "bz2", "xz", "zip"])
def test_a_file_that_is_not_packed_as_its_name_says_is_refused(ending):
    with pytest.raises(meterbook.InputError, match=f"a.csv.{ending} is damaged or cut short"):
        meterbook.load(write(f"a.csv.{ending}", CLEAN))


def test_a_zip_of_a_method_that_python_lacks_is_refused():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.writestr("a.csv", CLEAN)
        archive.getinfo("a.csv").compress_type = 9  # Windows packs large files so.
    with pytest.raises(meterbook.InputError, match=r"a\.csv is packed by a rare method"):
        meterbook.load("a.zip")


def test_a_zipped_folder_that_is_named_like_a_file_is_no_export():
    with zipfile.ZipFile("a.zip", "w") as archive:
        archive.mkdir("costs.csv")
        archive.writestr("costs.csv/part-0.csv", CLEAN)
    assert current(meterbook.load("a.zip")) == EXPECTED


def test_json_keys_that_differ_only_in_case_are_refused():
    row = {"date": "2026-06-01", "pipeline": "etl", "cost": 1, "note": "a", "Note": "b"}
    with pytest.raises(meterbook.InputError, match="'note' is spelt in two cases"):
        meterbook.load(write("a.jsonl", json.dumps(row)))


def test_a_manifest_that_cannot_be_opened_is_named():
    folder = write("bills/a.csv", CLEAN).parent
    (folder / "a-Manifest.json").symlink_to("gone")
    with pytest.raises(meterbook.InputError, match=r"a-Manifest\.json is not a readable manifest"):
        meterbook.load(folder)


def test_options_settle_what_a_file_leaves_open():
    path = write("costs.csv", "date;pipeline;cost\n01/02/2026;Müller;1.234\n".encode("cp1252"))
    book = meterbook.load(path, reading={"date_order": "day-first", "decimal_mark": "comma", "encoding": "cp1252"})
    assert (book.totals["month"], current(book)) == ("2026-02", {"Müller": 1234})


def test_a_currency_symbol_is_believed():
    assert meterbook.load(write("a.csv", "date;pipeline;cost\n2026-06-01;etl;12,50 €\n")).totals["currency"] == "EUR"


def test_a_json_key_that_first_appears_on_the_last_line_is_read():
    rows = [{"date": "2026-06-01", "pipeline": "etl", "cost": 1}] * 30_000
    path = write("a.jsonl", "\n".join(map(json.dumps, [*rows, {**rows[0], "team": "ml"}])))
    assert current(meterbook.load(path, by="team")) == {"(unowned)": 30_000, "ml": 1}


def test_an_offset_moves_a_charge_into_its_utc_month():
    path = write("a.csv", [focus("2026-07-01", 5, ChargePeriodStart="2026-07-01T01:00:00+02:00", ChargePeriodEnd="")])
    assert meterbook.load(path).totals["month"] == "2026-06"


def test_a_header_only_file_adds_nothing():
    assert totals(write("a.csv", CLEAN), write("b.csv", "date,pipeline,cost\n"))[1] == Decimal("1232.50")


def test_a_changed_input_is_never_served_stale():
    path = write("it's [a] *.csv", CLEAN)
    write("it's a b.csv", CLEAN)
    stat = path.stat()
    assert totals(path)[1] == Decimal("1232.50")
    write(path, CLEAN.replace("-2", "-3"))
    os.utime(path, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert totals(path)[1] == Decimal("1231.50")


def test_an_archive_that_expands_absurdly_is_refused():
    with zipfile.ZipFile("a.zip", "w", zipfile.ZIP_DEFLATED) as archive, archive.open("a.csv", "w") as member:
        for _ in range(210):
            member.write(bytes(1_000_000))
    with pytest.raises(meterbook.InputError, match="expands more than 500 times"):
        meterbook.load("a.zip")


def test_a_gzip_that_expands_absurdly_is_refused():
    write("bill.csv.gz", gzip.compress(CLEAN.encode()) + gzip.compress(b"\n" * 10**7) * 30)
    with pytest.raises(meterbook.InputError, match="expands more than 500 times"):
        meterbook.load("bill.csv.gz")


def test_a_huge_last_row_is_never_dropped():
    with pytest.raises(meterbook.InputError, match="over 2 MB"):
        meterbook.load(write("bill.csv", CLEAN + "2026-06-14,a,1\n" * 60 + f"2026-06-15,{'x' * 40_000_000},1\n"))


def test_ctrl_c_in_a_query_is_an_interrupt():
    db, usual = Database(), signal.signal(signal.SIGINT, signal.default_int_handler)
    db.run("CREATE TABLE numbers AS FROM range(2_000_000) numbers(n)")
    Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
    with pytest.raises(KeyboardInterrupt):
        db.run("SELECT max(md5(repeat(n::VARCHAR, 100))) FROM numbers")
    signal.signal(signal.SIGINT, usual)


def test_every_faulty_row_is_listed():
    with pytest.raises(meterbook.InputError, match=r"(?s)row 2: date.*row 3: cost is 'n/a'.*row 4: cost is blank"):
        meterbook.load(write("a.csv", "date,pipeline,cost\n2026-11-31,a,1\n2026-11-01,a,n/a\n2026-11-02,a,\n"))


def test_a_sheet_by_month_is_told_how_to_map_its_columns_and_says_that_it_is_sparse():
    path = write("a.csv", "Month,Project,Amount\nOct 2026,a,1\nNovember 2026,a,2\n")
    with pytest.raises(meterbook.InputError, match=r"-p columns\.Amount=cost"):
        meterbook.load(path)
    book = meterbook.load(path, columns={"Month": "date", "Project": "pipeline", "Amount": "cost"})
    assert book.totals["effective_cost"] == 2 and "Costs fall on only 1 day" in book.overview().html


def test_spaces_after_commas_and_a_period_in_another_zone_change_no_amount():
    row = cur(10, "SavingsPlanUpfrontFee", **{"bill/BillingPeriodStartDate": "2026-05-31T20:00:00-04:00"})
    path = write("a.csv", "\n".join(", ".join(map(str, cells)) for cells in (row, row.values())))
    assert totals(path, month="2026-06") == (10, 0)


def test_amounts_too_large_to_sum_and_a_parquet_file_damaged_within_are_refused_by_name():
    write("big.csv", "date,pipeline,cost\n" + "2026-06-29,a,9e25\n" * 3)
    duckdb.execute("COPY (SELECT DATE '2026-06-01' AS date, 'a' AS pipeline, 1 AS cost) TO 'whole.parquet'")
    whole = Path("whole.parquet").read_bytes()
    write("bad.parquet", whole[:6] + b"\xff" * 30 + whole[36:])
    for name, cause in (("big.csv", "too large to sum"), ("bad.parquet", "is damaged")):
        with pytest.raises(meterbook.InputError, match=f"{name}.*{cause}"):
            meterbook.load(name)
