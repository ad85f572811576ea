from datetime import date
from decimal import Decimal

import numpy as np
import pytest
from support import costs, days, focus, write

import meterbook
from meterbook.model.shipped import EXAMPLE_PARAMETERS


def incidents(*paths, **parameters):
    return meterbook.load(*paths, **parameters).incidents().tables["incidents"]


@pytest.fixture(scope="module")
def year(private_cache):
    book = meterbook.load(file=EXAMPLE_PARAMETERS, since="2026-01-01")
    found = book.incidents().tables["incidents"]
    return book, {row.name: row for row in found[found.signal == "cost"].itertuples()}


@pytest.mark.parametrize(
    ("name", "kind", "excess", "cause"),
    [
        ("orders_enrich", "step", 20217.60, "10× the rows for the same output"),
        ("inventory_sync", "spike", 3072 - 81, "a retry storm, 40 attempts"),
        ("finance_marts", "step", 1920, "WAREHOUSE-LARGE in place of WAREHOUSE-MEDIUM"),
        ("bi_dashboards", "ramp", 28000, "the quantity of BigQuery"),
        ("fraud_features", "new", 5900, "is new"),
        ("clickstream_sessions", "spike", 1400, "the quantity of Amazon EMR"),
    ],
)
def test_the_demos_incidents_are_found_once_with_their_causes(year, name, kind, excess, cause):
    found = year[1][name]
    assert (found.kind, float(found.excess_cost)) == (kind, pytest.approx(excess, rel=0.05))
    assert cause in found.cause and found.owner


def test_one_cause_in_several_signals_is_one_incident(year):
    book, found = year
    assert len(found) == 6
    assert set(found["orders_enrich"].also_in.split()) == {"duration", "rows_in"}
    assert list(book.incidents().tables["incidents"].name).count("orders_enrich") == 1
    assert "Most of it comes from orders-enrich-cluster" in book.incident_details().html


def test_detection_dates_never_change_when_later_data_arrives():
    rng, span = np.random.default_rng(3), days("2026-01-01", "2026-06-30")
    values = 100 * np.exp(rng.normal(0, 0.06, (5, len(span))))
    values[0, 70] *= 5
    values[1, 90:] *= 2
    values[2, 100:] *= np.linspace(1, 4, len(span) - 100)
    values[3, 120:126] = 0
    values[4, :110] = 0
    rows = [
        {"date": d, "pipeline": f"p{p}", "cost": round(values[p, n], 2)} for n, d in enumerate(span) for p in range(5)
    ]

    def raised(last):
        path = write(f"{last}.csv", [row for row in rows if row["date"] <= last])
        found = incidents(path, since="2026-01-01", month=f"{last:%Y-%m}")
        return set(zip(found.id, found.detected_on, strict=True))

    whole = raised(span[-1])
    assert len(whole) == 5
    for last in sorted({day for _, day in whole} | set(span[69:130:10])):
        assert raised(last) == {(id, day) for id, day in whole if day <= last}, last


def test_late_rows_and_month_long_fees_raise_nothing():
    rows = [focus(day, 10, ServiceName=name) for name in "abc" for day in days("2026-04-01", "2026-06-27")]
    rows += [focus(day, 2, ServiceName=name) for name in "ab" for day in days("2026-06-28", "2026-06-30")]
    rows += [
        focus(f"2026-0{m}-01", 300 * m, ServiceName="a", ChargePeriodEnd=f"2026-0{m + 1}-01T00:00:00Z") for m in (5, 6)
    ]
    assert incidents(write("a.csv", rows), since="2026-04-01").empty


STEP = costs("2026-04-01", "2026-05-09") + costs("2026-05-10", "2026-06-30", cost=30)


def test_a_step_stays_open_with_its_excess_and_its_id():
    may, june = (incidents(write("a.csv", STEP), month=month).iloc[0] for month in ("2026-05", "2026-06"))
    assert (may.id, may.excess_cost) == (june.id, 440)
    assert (june.excess_cost, june.period_excess_cost, june.yearly_cost, june.ended_on) == (1040, 600, 7300, None)


@pytest.mark.parametrize(
    ("verdict", "listed", "is_headline"),
    [
        ("verdict: planned", ["planned"], False),
        ("verdict: Not Real", [], False),
        ("verdict: accepted", [], False),
        ("verdict: muted, until: 2026-07-31", ["muted"], False),
        ("verdict: muted, until: 2026-06-15", [None], True),
    ],
)
def test_explained_incidents_leave_the_headline(verdict, listed, is_headline):
    known = incidents(write("a.csv", STEP)).id[0]
    write("conf/verdicts.yaml", f"- {{id: {known}, {verdict}}}")
    overview = meterbook.load("a.csv", file=write("conf/p.yaml", "verdicts: verdicts.yaml")).anomalies_overview()
    assert overview.tables["incidents"].verdict.tolist() == listed
    assert ("$600 in excess" in overview.summary["title"]) == bool(overview.findings) == is_headline


def test_a_verdict_that_is_wrong_or_fits_nothing_is_pointed_out():
    book = meterbook.load(write("a.csv", STEP), verdicts=[{"id": "typo", "verdict": "fixed"}])
    assert "fit no incident up to this month: typo" in book.anomalies_overview().html
    with pytest.raises(meterbook.InputError, match=r"v\.yaml: verdicts\.1\.verdict is 'maybe'"):
        incidents("a.csv", verdicts=str(write("v.yaml", "- {id: a, verdict: maybe}")))


def test_price_is_told_from_quantity():
    rows = [
        focus(d, 10 if d < date(2026, 6, 10) else 30, SkuId="disk", PricingQuantity=100)
        for d in days("2026-05-01", "2026-06-30")
    ]
    assert incidents(write("a.csv", rows)).cause[0] == "the price of Compute, disk went from $0.10 to $0.30"


def test_a_larger_warehouse_shows_in_its_hourly_credits():
    hours = [(d, h) for d in days("2026-05-01", "2026-06-30") for h in range(24)]
    rows = [
        {
            "START_TIME": f"{d} {h:02}:00",
            "WAREHOUSE_NAME": "WH",
            "CREDITS_USED": 8 if d.month == 6 and 10 < d.day <= 20 else 4,
        }
        for d, h in hours
    ]
    found = incidents(write("a.csv", rows), prices={"snowflake_credit": 2}).iloc[0]
    assert (found.excess_cost, found.cause) == (1920, "a larger warehouse, WH went from 4 to 8 credits an hour")


def test_runs_have_incidents_of_their_own_and_a_cheap_job_counts():
    def run(name, day, **columns):
        return {"pipeline": name, "finished_at": f"{day} 03:00", "duration_s": 60, **columns}

    span, change = days("2026-05-01", "2026-06-30"), date(2026, 6, 21)
    rows = [run("thin", d, rows_out=1000 if d < change else 100) for d in span]
    rows += [run("cheap", d, cost="0.10" if d < change else "0.30") for d in span]
    found = incidents(write("runs.csv", rows), write("bill.csv", costs("2026-05-01", "2026-06-30")))
    assert found[["name", "signal", "excess_cost"]].values.tolist() == [
        ["cheap", "cost", Decimal(2)],
        ["thin", "rows_out", None],
    ]


def test_plain_rules_take_a_threshold():
    path = write("a.csv", costs("2026-05-01", "2026-06-09") + costs("2026-06-10", "2026-06-30", cost=13))
    counts = [len(incidents(path, anomalies={"detector": "day_over_day", **more})) for more in ({}, {"threshold": 1.2})]
    assert counts == [0, 1]


def test_the_real_series_raise_few_incidents_and_the_known_spike(samples):
    found = incidents(samples / "daily-cost", since="2017-12-01")
    assert len(found) <= 0.3 * 4 * 21
    assert ("compute-engine", date(2018, 12, 4)) in zip(found.name, found.detected_on, strict=True)
