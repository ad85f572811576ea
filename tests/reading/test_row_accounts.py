"""Every row of a file is counted, or passed over for a reason that `check` gives."""

import gzip
import json
import zipfile
from datetime import datetime
from pathlib import Path

import pytest
import xlsxwriter
from support import write

import meterbook
from meterbook.database import Database
from meterbook.model.parameters import Parameters
from meterbook.reading.cache import cached
from meterbook.reading.scan import Scan, scan_file
from meterbook.starting.inspection import inspect

HEADER = "date,pipeline,cost,team\n"
PARTS = "2026-05-01,load,70,data\n2026-05-01,train,20,ml\n2026-05-02,load,5,data\n"
db = Database()


def scanned(path, columns, **parameters):
    exports = scan_file(db, path, str(path), Scan(Parameters(**parameters)))
    return [row for export in exports for row in db.rows(f"SELECT {columns} FROM {export.sql} ORDER BY ALL")]


def total(path, **parameters):
    return float(sum(row[0] for row in scanned(path, "billed", **parameters)))


def checked(*paths):
    found = inspect(Parameters(inputs=list(map(str, paths))), lambda _: None)
    assert not found.problems
    return "\n".join(found.lines)


def workbook(**sheets):
    with xlsxwriter.Workbook("book.xlsx") as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 0, row)
    return Path("book.xlsx")


@pytest.mark.parametrize(
    "rows",
    [
        PARTS + "2026-05-02,Total costs,95,\n",
        PARTS + "Grand total,,95,\n",
        PARTS + ",,95,\n",
        PARTS + "2026-05-31,,95,\n",
        PARTS + "2026-05-31,All pipelines,95,\n",
        PARTS + "2026-05-31,,95,Gesamt\n",
        PARTS + "2026-05-01,合計,90,\n2026-05-02,合計,5,\n",
        PARTS + "2026-05-31,load total,75,\n2026-05-31,Sum,20,ml\n2026-05-31,TOTAL:,95.01,\n",
        PARTS + "2026-05-31,load_total,75,\n",
        "2026-05-31,Total,95,\n" + PARTS,
        PARTS.replace("ml\n", "ml\n2026-05-09,First subtotal,90,\n") + "2026-05-09,Second subtotal,5,\n",
        PARTS.replace("train", "") + "2026-05-31,,95,\n",
        PARTS.replace("train", "total_orders") + "2026-05-31,Total,95,\n",
    ],
    ids=lambda rows: rows.replace(PARTS, "")[-40:],
)
def test_a_row_that_sums_others_is_passed_over_however_it_is_worded(rows):
    assert total(write("costs.csv", HEADER + rows)) == 95


@pytest.mark.parametrize("labels", ["total_orders,95,", "totals_etl,95,", "orders_total,95,", "pay,95,Total Rewards"])
def test_a_name_with_total_in_it_is_a_cost_even_where_it_equals_the_others(labels):
    assert total(write("costs.csv", f"{HEADER}{PARTS}2026-05-02,{labels}\n")) == 190


def test_a_pipeline_named_daily_totals_is_a_cost():
    assert total(write("costs.csv", f"{HEADER}{PARTS}2026-05-02,daily_totals,3,\n")) == 98


def test_a_total_is_found_under_many_rows_without_a_pipeline():
    assert total(write("costs.csv", HEADER + "2026-05-01,,2,\n" * 150 + "2026-05-01,,300,\n")) == 300


def test_a_total_of_runs_is_no_run():
    runs = "pipeline,finished_at,cost\nload,13/05/2026 04:00,7\n"
    text = checked(write("runs.csv", runs + "Total,,7\n"))
    assert "cost $7.00\n    2 rows read = 1 counted + 0 repeats + 1 passed over\n      1 row with no time" in text
    with pytest.raises(meterbook.InputError, match=r"pipeline is 'Total'. Remove"):
        meterbook.load(write("runs.csv", runs + "Total,13/05/2026 05:00,7\n"))


def test_an_unowned_cost_that_once_equals_its_day_is_kept():
    days = [f"2026-05-0{day},{name},{cost},\n" for day in (1, 2, 3) for name, cost in (("a", 1), ("b", 1), ("", day))]
    assert total(write("costs.csv", HEADER + "".join(days))) == 12


def test_a_total_that_does_not_add_up_is_refused():
    with pytest.raises(meterbook.InputError, match="row 5: 'load total' looks like a total, but its 80 is not"):
        total(write("costs.csv", HEADER + PARTS + "2026-05-31,load total,80,\n"))


def test_check_shows_an_equation_that_closes_also_from_the_cache():
    path = write("costs.csv", f"May\n\n{HEADER}{PARTS}{HEADER},,,\n,Total,95,\n")
    text = checked(path)
    assert "8 rows read = 3 counted + 0 repeats + 5 passed over" in text
    for line in ("1 title row", "2 blank rows", "1 row repeating the header", "1 row of totals ($95.00)"):
        assert f"      {line}\n" in text
    assert "$190.00 read = $95.00 counted + $95.00 in rows of totals" in text
    assert checked(path) == text


def test_check_accounts_for_each_member_of_an_archive_and_prices_usage():
    jobs = "job_id,creation_time,state,statement_type,total_bytes_billed\n" + "".join(
        f"{job},2026-05-01 10:00:00,{state},{kind},5\n"
        for job, state, kind in [*[("a", "DONE", "SELECT")] * 2, ("b", "RUNNING", "SELECT"), ("c", "DONE", "SCRIPT")]
    )
    with zipfile.ZipFile("both.zip", "w") as archive:
        archive.writestr("jobs.csv", jobs)
        archive.writestr("metering.csv", "START_TIME,WAREHOUSE_NAME,CREDITS_USED\n\n2026-05-01 10:00:00,BI,4\n")
    text = checked("both.zip")
    assert "4 rows read = 1 counted + 1 repeat + 2 passed over" in text and "1 row of scripts" in text
    assert "USD: priced at $12.00\n    2 rows read = 1 counted + 0 repeats + 1 passed over" in text


SHEET = [["date", "pipeline", "cost"], ["2026-05-01", "load", 1.234], ["2026-05-02", "load", 2], ["2026-05-03", "a", 3]]


def test_a_sheet_with_the_currency_in_its_heading_is_read_and_notes_are_listed():
    other = [["Date", "Pipeline", "Cost (USD)"], ["2026-05-01", "train", 10]]
    text = checked(workbook(Data=SHEET, ML=other, Help=[["Ask finance"]], Pivot1=[["load", 3.234], ["rest", 13]]))
    assert "(sheet ML)\n    plain costs; 1 row; 2026-05-01 to 2026-05-01; USD: billed $10.00" in text
    assert "6 rows read = 3 counted + 0 repeats + 3 passed over" in text
    assert "2 rows of notes or summaries in the sheet 'Pivot1'" in text


@pytest.mark.parametrize(
    "rows", [[["day", "job", "spend"], ["2026-05-01", "b", 9]], [["2026-05-01", "b", 9]], [["b", 9], ["c", 8]]]
)
def test_a_sheet_of_figures_that_cannot_be_read_is_refused(rows):
    with pytest.raises(meterbook.InputError, match=r"\(sheet ML\) holds figures"):
        meterbook.load(workbook(Data=SHEET, ML=rows))


def test_sheets_that_each_pass_for_a_summary_of_the_others_are_refused():
    sheets = {f"Totals {day}": [["date", "pipeline", "cost"], [f"2026-05-0{day}", "load", 10]] for day in (1, 2, 3)}
    with pytest.raises(meterbook.InputError, match="each sheet looks like a summary of the others"):
        meterbook.load(workbook(**sheets))


def test_data_above_the_header_is_not_taken_for_a_title():
    with pytest.raises(meterbook.InputError, match="rows above the header in row 4 hold data"):
        total(write("costs.csv", PARTS + HEADER + PARTS))


@pytest.mark.parametrize("separator", ",\t|;")
def test_a_stated_decimal_mark_holds_whatever_the_separator(separator):
    path = write("costs.csv", "date,pipeline,cost\n2026-05-01,a,2.500\n2026-05-02,a,7\n".replace(",", separator))
    assert total(path, reading={"decimal_mark": "comma"}) == 2507
    assert total(path, reading={"decimal_mark": "point"}) == 9.5


def test_a_stated_mark_leaves_true_numbers_alone():
    rows = [{"date": "2026-05-01", "pipeline": "a", "cost": cost} for cost in (1.234, "1.000")]
    assert total(write("a.json", json.dumps(rows)), reading={"decimal_mark": "comma"}) == 1001.234
    assert total(workbook(Data=SHEET), reading={"decimal_mark": "comma"}) == 6.234


@pytest.mark.parametrize("reading", [{"decimal_mark": "comma"}, {"date_order": "day-first"}])
def test_a_value_that_contradicts_a_stated_spelling_is_refused(reading):
    with pytest.raises(meterbook.InputError, match=f"row 2: .* but reading.{next(iter(reading))} is"):
        total(write("costs.csv", "date,pipeline,cost\n05/13/2026,a,2.5\n"), reading=reading)


@pytest.mark.parametrize(
    ("zone", "day", "times"),
    [
        ("Europe/Berlin", "2026-10-25", ["02:45 02:15", "01:50 02:20", "02:40 03:10", "02:10 02:40", "02:10 02:40"]),
        ("Europe/Berlin", "2026-03-29", ["02:40 03:10", "01:45 03:15", "01:50 02:20"]),
        ("America/New_York", "2026-11-01", ["01:45 01:15", "00:45 01:15"]),
    ],
)
def test_a_run_across_a_clock_change_keeps_its_length(zone, day, times):
    rows = "".join(f"p,{day} {pair[:5]},{day} {pair[6:]}\n" for pair in times)
    path = write("runs.csv", "pipeline,started_at,finished_at\n" + rows)
    runs = scanned(path, "started_at, epoch(finished_at - started_at) / 60", timezone=zone)
    assert [minutes for _, minutes in set(runs)] == [30] * len(times)


def test_an_offset_or_a_duration_settles_the_repeated_hour():
    rows = "p,2026-10-25 02:10,2026-10-25 02:40,5400\nq,2026-10-25 02:10+02:00,2026-10-25 02:40+01:00,\n"
    path = write("runs.csv", "pipeline,started_at,finished_at,duration_s\n" + rows)
    expected = (datetime(2026, 10, 25, 0, 10), datetime(2026, 10, 25, 1, 40))
    assert scanned(path, "started_at, finished_at", timezone="Europe/Berlin") == [expected] * 2


def test_an_accent_stored_in_two_ways_names_one_pipeline():
    path = write("costs.csv", HEADER + "2026-05-01,caf\u00e9,2,\n2026-05-02,cafe\u0301,1,\n")
    assert set(meterbook.load(path).charges.pipeline) == {"caf\u00e9"}


def test_a_huge_last_row_of_a_packed_file_is_refused():
    text = HEADER + PARTS * 30 + f"2026-05-03,a,1,{'x' * 40_000_000}\n"
    with pytest.raises(meterbook.InputError, match="over 2 MB"):
        total(write("costs.csv.gz", gzip.compress(text.encode(), 1)))


@pytest.mark.parametrize("left", ["", "who", None])
def test_a_damaged_cache_entry_is_rebuilt(left):
    def entry():
        return cached(("damaged", left), lambda folder: write(folder / "file", "whole")) / "file"

    entry().unlink() if left is None else entry().write_text(left)
    assert entry().read_text() == "whole"


@pytest.mark.parametrize(
    "rows",
    [
        "2026-05-02,Month to date,95,\n",
        "2026-05-01,MTD,90,\n2026-05-02,MTD,95,\n",
        "2026-05-31,May 2026,95,\n",
        "2026-05,load,75,\n2026-05,train,20,\n",
        "2026-05-01,All,90,\n2026-05-02,All,5,\n",
        "2026-05-01,All pipelines,90.01,\n",
    ],
)
def test_captioned_monthly_rounded_and_one_row_subtotals_are_passed_over(rows):
    assert total(write("costs.csv", HEADER + PARTS + rows)) == 95


@pytest.mark.parametrize("dates", [["2026-05-01"], ["2026-05-01", "2026-05-02"], ["2026-05"]])
def test_a_pipeline_that_costs_as_much_as_two_others_is_a_cost(dates):
    rows = [f"{date},Load {cost},{cost},\n" for date in dates for cost in (10, 20, 30)]
    assert total(write("costs.csv", HEADER + "".join(rows))) == 60 * len(dates)
