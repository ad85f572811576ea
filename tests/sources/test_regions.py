"""A bill's region: from every format, through a history, and beside versions that lack it."""

import shutil
from pathlib import Path

import duckdb
import pytest
from support import ROOT, cur, current, days, focus, totals, write

import meterbook
from meterbook.history import collecting
from meterbook.history.index import Index, Part
from meterbook.model.parameters import Parameters
from meterbook.model.tables import STORED_TABLES

DAY = "2026-06-01"
UNKNOWN = "(no region)"


def google(cost, **columns):
    return {"usage_start_time": DAY, "cost": cost, "service.description": "Run", **columns}


FORMATS = {
    "focus": lambda cost, region: focus(DAY, cost, RegionId=region),
    "aws_legacy": lambda cost, region: cur(cost, **{"product/region": region}),
    "aws_2": lambda cost, region: cur(cost, product_region_code=region),
    "aws_2_map": lambda cost, region: cur(cost, product=f'{{"region": "{region}"}}'),
    "azure": lambda cost, region: {
        "Date": DAY,
        "Cost": cost,
        "MeterCategory": "VM",
        "ResourceLocation": region.upper(),
    },
    "google": lambda cost, region: google(cost, **{"location.region": region}),
    "google_multi_region": lambda cost, region: google(cost, **{"location.location": region.upper()}),
    "plain": lambda cost, region: {"date": DAY, "pipeline": "etl", "cost": cost, "region": region},
}


def by_region(*paths):
    return current(meterbook.load(*paths, month="2026-06", by="region"))


def collect(path, **options):
    return collecting.collect(Parameters(inputs=[str(path)]), "history", **options)


def week(name, **columns):
    return write(name, [cur(10, day=day, **columns) for day in days(DAY, "2026-06-07")])


@pytest.mark.parametrize("line", FORMATS.values(), ids=FORMATS)
def test_regions_sum_to_the_total_from_a_file_and_from_a_history(line):
    bill = write("bill.csv", [line(1, "eu"), line(2, "eu"), line(4, "us"), line(8, "")])
    collect(bill)
    assert by_region(bill) == by_region("history") == {"eu": 3, "us": 4, UNKNOWN: 8}


def test_metering_of_an_organisation_has_its_region():
    hour = {"start_time": f"{DAY} 05:00", "warehouse_name": "W", "credits_used": 2, "region": "AWS_US_WEST_2"}
    assert by_region(write("metering.csv", [hour])) == {"AWS_US_WEST_2": 6}


def test_a_history_from_before_regions_reads_them_as_unknown():
    shutil.copytree(ROOT / "tests" / "history_v1", "history")
    assert by_region("history") == {UNKNOWN: 30}


def test_a_version_without_regions_is_the_same_spend_as_one_with_them():
    without, regional = week("a.csv"), week("b.csv", product_region_code="eu")
    assert totals(without, regional, month="2026-06") == (70, 70)
    collect(without)
    assert totals("history", regional, month="2026-06") == (70, 70)
    collect(regional, force=True)
    assert by_region("history") == {"eu": 70}


@pytest.mark.parametrize("table", STORED_TABLES)
def test_a_part_that_lacks_columns_reads_them_as_unknown(table):
    first, *others = STORED_TABLES[table].columns
    db = duckdb.connect()
    db.execute(f"COPY (SELECT NULL::{STORED_TABLES[table].columns[first]} AS \"{first}\") TO 'old.parquet'")
    rows = Index(Path()).rows([Part("any", table, "2026-06", "old.parquet", rows=1, size=0)])
    listed = ", ".join(f'"{name}"' for name in others)
    assert db.execute(f"SELECT {listed} FROM {rows}").fetchall() == [(None,) * len(others)]
