"""Any slice of a bill, by any dimensions: `book.costs`, `book.sql`, `meterbook costs` and `explore`."""

import csv
import io
import json
import random
from collections import defaultdict
from decimal import Decimal
from fnmatch import fnmatchcase
from pathlib import Path

import duckdb
import pandas as pd
import pytest
from support import ROOT, command, costs, days, focus, summary, table, write

import meterbook
from meterbook.history.collecting import collect
from meterbook.model.errors import InputError
from meterbook.model.money import cents
from meterbook.model.parameters import Parameters

COLUMNS = {
    "account": "SubAccountId",
    "region": "RegionId",
    "service": "ServiceName",
    "sku": "SkuId",
    "resource": "ResourceId",
}
DIMENSIONS = [*COLUMNS, "team", "tag:env"]
SHARED = {
    "rules": [{"service": "Cluster", "pool": "cluster"}, {"resource": "ml-*", "team": "ml"}],
    "shared": {"cluster": {"split": "fixed", "shares": {"ml": 1, "web": 2}}},
}


def line_of(day, cost, **names):
    tags = {key.removeprefix("tag:"): names[key] for key in ("team", "tag:env") if names.get(key)}
    return focus(day, cost, tags, **{column: names.get(name) or "" for name, column in COLUMNS.items()})


def random_lines(rng):
    kinds = [
        {name: rng.choice([None, *(f"{name[-3:]}-{n}" for n in range(3))]) for name in DIMENSIONS} for _ in range(25)
    ]
    return [
        {"day": day, "cost": Decimal(rng.randrange(-3000, 90000)) / 10_000, **kind}
        for day in days("2026-05-01", "2026-06-30")
        for kind in [kinds[0], *rng.choices(kinds, k=12)]
    ]


def is_chosen(line, where):
    def matches(value, pattern):
        return value is None if pattern is None else fnmatchcase(value or "", pattern)

    return all(
        not matches(line[name], pattern[1:]) if pattern and pattern[0] == "!" else matches(line[name], pattern)
        for name, pattern in where.items()
    )


def rows_of(frame, by, amount="current"):
    names = frame[by].astype(object).where(frame[by].notna(), None)
    return dict(zip(names.itertuples(index=False, name=None), map(cents, frame[amount]), strict=True))


@pytest.mark.parametrize("stored_as", ["csv", "parquet", "history"])
def test_any_grouping_and_filter_sums_as_the_lines_do(stored_as):
    rng = random.Random(stored_as)
    lines = random_lines(rng)
    # With a quantity, a negative line corrects usage, and is no discount that would follow it to other teams.
    path = write("bill.csv", [line_of(**line) | {"PricingQuantity": 1} for line in lines])
    if stored_as == "parquet":
        duckdb.execute(f"COPY (FROM read_csv('{path}', all_varchar = true)) TO '{(path := 'bill.parquet')}'")
    if stored_as == "history":
        collect(Parameters(inputs=["bill.csv"]), path := "history")
    book = meterbook.load(path, month="2026-06")
    for name in ("bill.csv", "bill.parquet"):
        Path(name).unlink(missing_ok=True)  # A follow-up reads no input again.

    for _ in range(12):
        by, example = rng.sample(DIMENSIONS, rng.randint(1, 3)), rng.choice(lines)
        where = {
            name: rng.choice([example[name], "!other-*", example[name] and example[name][:-2] + "*"])
            for name in rng.sample(DIMENSIONS, rng.randint(0, 2))
        }
        answer = book.costs(by=by, where=where)
        for amount, month, total in (("current", 6, "effective_cost"), ("previous", 5, "previous_cost")):
            sums = defaultdict(Decimal)
            for line in lines:
                if line["day"].month == month and is_chosen(line, where):
                    sums[tuple(line[name] for name in by)] += line["cost"]
            found = rows_of(answer.frame, by, amount)
            assert sum(found.values()) == cents(sum(sums.values())) == answer.summary[total]
            assert all(abs(found.get(key, 0) - sums[key]) < Decimal("0.01") for key in {*found, *sums})
    [whole] = book.sql("select sum(effective_cost) as cost from costs").cost
    assert whole == pytest.approx(float(sum(line["cost"] for line in lines)))


def shared_bill():
    lines = []
    for day in days("2026-06-01", "2026-06-30"):
        lines += [line_of(day, 9, service="Cluster", resource="zq-node", **{"tag:env": "zq"})]
        lines += [line_of(day, 4, service="Disk", resource="ml-data"), line_of(day, 1, service="Disk", resource="logs")]
        lines += [line_of(day, 5, service="Disk", resource="zq-site", team="web")]
    credit = line_of("2026-06-30", -30, service="Disk") | {"ChargeCategory": "Credit"}
    return write("bill.csv", [*lines, credit])


def test_resources_take_their_owners_from_rules_pools_and_credits():
    book = meterbook.load(shared_bill(), teams={"ML": {"department": "Data", "cost_center": "0410"}}, **SHARED)
    assert rows_of(book.costs(by=["team", "resource"]).frame, ["team", "resource"]) == {
        ("ml", "zq-node"): 90, ("ml", "ml-data"): 120, ("ml", None): -12,
        ("web", "zq-node"): 180, ("web", "zq-site"): 150, ("web", None): -15,
        (None, "logs"): 30, (None, None): -3,
    }  # fmt: skip
    by_centre = book.costs(by="cost_center", where={"department": "data"}).frame
    assert rows_of(by_centre, ["cost_center"]) == {("0410",): 198}


def test_a_team_sees_no_resource_or_tag_of_a_shared_line_or_of_another_team():
    book = meterbook.load(shared_bill(), team="ml", **SHARED)
    assert rows_of(book.costs(by=["resource", "tag:env"]).frame, ["resource"]) == {("ml-data",): 120, (None,): 78}
    assert "zq" not in book.sql("from costs").to_csv()
    assert book.costs(where={"resource": "zq-site"}).summary["effective_cost"] == 0
    with pytest.raises(InputError) as refusal:
        book.costs(where={"resource": "zq-sit"})
    assert "zq-site" not in str(refusal.value)
    assert list(book.sql("show tables").name) == ["costs"]


def test_resources_sum_to_the_bill_in_another_currency_and_across_parts():
    for part in (1, 2):
        rows = [line_of(day, part, resource=f"vm-{part}") for day in days("2026-06-01", "2026-06-30")]
        write(f"in/{part}.csv", [row | {"BillingCurrency": "EUR"} for row in rows])
    answer = meterbook.load("in", currency="USD", rates={"EUR": 1.5}).costs(by="resource")
    assert rows_of(answer.frame, ["resource"]) == {("vm-1",): 45, ("vm-2",): 90}
    assert answer.frame.previous.isna().all() and answer.summary["previous_cost"] is None


def test_over_time_each_part_stands_beside_its_counterpart():
    rows = [{"date": day, "pipeline": "etl", "cost": day.month} for day in days("2025-01-01", "2026-06-30")]
    book = meterbook.load(write("costs.csv", rows))
    by_month = book.costs(by="month", period="2026-Q2", against="year-before").tables["breakdown"]
    assert by_month.values.tolist() == [["2026-04", 120, 120, 0], ["2026-05", 155, 155, 0], ["2026-06", 180, 180, 0]]
    by_day = book.costs(by="day").tables["breakdown"]
    assert by_day.iloc[0].tolist() == ["2026-06-01", 5, 6, 1]
    assert pd.isna(by_day.day.iloc[-1]) and by_day.iloc[-1, 1:].tolist() == [5, 0, -5]
    assert book.costs(by="week", period="2026-W23").frame.values.tolist() == [["2026-W23", 35, 42, 7]]
    assert book.trend(period="2026-Q2").frame.cost.sum() == sum(r["cost"] for r in rows if r["date"].year == 2026)


def test_an_unfinished_month_is_compared_on_the_same_days():
    answer = meterbook.load(write("costs.csv", costs("2026-05-01", "2026-06-10")), month="2026-06").costs()
    assert answer.frame.values.tolist() == [["etl", 100, 100, 0]]
    assert "Provisional" in answer.html


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"where": {"service": "Dsk"}}, r"where.service is 'Dsk', which matches no cost. The nearest values are: Disk"),
        ({"where": {"service": "Cluster", "resource": "logs"}}, "matches all of where"),
        ({"where": {"regoin": "eu"}}, "no such dimension. Did you mean region"),
        ({"where": {"month": "2026-06"}}, "choose the days with period"),
        ({"by": "tag:evn"}, "no such tag. Did you mean env"),
        ({"by": ["day", "week"]}, "only one of day, week and month"),
        ({"where": {"service": "x'); drop table placed; --"}}, "matches no cost"),
    ],
)
def test_a_question_that_cannot_be_meant_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        meterbook.load(shared_bill()).costs(**arguments)


def test_an_account_is_matched_by_its_name_or_its_id():
    rows = [focus("2026-06-01", n, SubAccountId=f"01{n}", SubAccountName=f"prod ({n})") for n in (1, 2)]
    book = meterbook.load(write("bill.csv", rows))
    for pattern, cost in (("011", 1), ("PROD (2)", 2), ("01*", 3), ("!011", 2)):
        assert book.costs(where={"account": pattern}).summary["effective_cost"] == cost


def test_sql_reads_runs_queries_and_the_users_frames():
    book = meterbook.load(file=ROOT / "params/demo.yaml")
    found = book.sql(
        """select (select sum(effective_cost) from costs join mine using (team) where day >= '2026-11-01') as cost,
            (select count(*) from runs where pipeline = 'orders_enrich' and started_at >= '2026-11-01') as runs,
            (select sum(cost) from queries where day >= '2026-11-01') as queried""",
        mine=pd.DataFrame({"team": ["ml"]}),
    ).iloc[0]
    assert found.cost == pytest.approx(float(book.costs(where={"team": "ml"}).summary["effective_cost"]), abs=0.01)
    assert found.runs == sum((book.runs.pipeline == "orders_enrich") & (book.runs.started_at >= "2026-11-01"))
    assert found.queried == pytest.approx(float(book.query_senders().tables["query_tables"].cost.sum()), abs=0.01)
    with pytest.raises(InputError, match="This book has no runs"):
        meterbook.load(shared_bill()).sql("from runs")


def test_the_command_prints_the_breakdown_and_keeps_names_as_text():
    write("costs.csv", costs("2026-05-01", "2026-06-30", "=1+1") + costs("2026-06-01", "2026-06-30", "[red]\x1b[2J", 1))
    as_csv = command("costs", "costs.csv", "--format", "csv").stdout
    assert list(csv.reader(io.StringIO(as_csv)))[:2] == [
        ["pipeline", "previous", "current", "change"],
        ["'=1+1", "310", "300", "-10"],
    ]
    as_json = json.loads(command("costs", "costs.csv", "-p", "where.pipeline==*", "--format", "json").stdout)
    assert as_json == [{"pipeline": "=1+1", "previous": 310, "current": 300, "change": -10}]
    printed = command("costs", "costs.csv").stdout
    assert "[red] [2J" in printed and "$330.00" in printed and "a day cost $11.00 in June" in printed


def test_explore_writes_the_breakdown_under_a_title_that_names_the_filter():
    done = command("run", "explore", "-f", ROOT / "params/one-account.yaml", "--out", "out")
    assert done.returncode == 0, done.stderr
    found, rows = summary("out"), table("out", "breakdown")
    assert "account is data-platform" in found["title"]
    assert list(rows[0]) == ["service", "resource", "previous", "current", "change"]
    assert sum(Decimal(row["current"]) for row in rows) == found["effective_cost"]
    assert sum(Decimal(row["previous"]) for row in rows) == found["previous_cost"]


@pytest.mark.parametrize("name", ["quarter-by-team", "week-by-day"])
def test_the_worked_parameter_files_have_costs_to_compare(name):
    frame = meterbook.load(file=ROOT / f"params/{name}.yaml").costs().frame
    assert len(frame) > 5 and frame.previous.sum() > 0


def test_plain_costs_give_their_own_dimensions():
    names = {"provider": "Acme", "account": "0410", "region": "eu", "sku": "small", "resource": "db-1"}
    book = meterbook.load(write("costs.csv", costs("2026-06-01", "2026-06-30", **names)))
    assert rows_of(book.costs(by=list(names)).frame, list(names)) == {tuple(names.values()): 300}


def unfinished_june():
    fee = {"ChargeCategory": "Purchase", "ServiceName": "Support"}
    rows = [focus(day, 10) for day in days("2026-05-01", "2026-06-18")]
    rows += [focus(f"2026-0{n}-01", 3000, ChargePeriodEnd=f"2026-0{n + 1}-01T00:00:00Z", **fee) for n in (5, 6)]
    tax = {"ChargeCategory": "Tax", "ServiceName": "Tax", "ChargePeriodEnd": "2026-06-01T00:00:00Z"}
    return write("bill.csv", [*rows, focus("2026-05-01", 310, **tax)])


@pytest.mark.parametrize(("period", "usage"), [("2026-06", 180), ("2026-W23", 70)])
def test_tax_and_fees_of_an_unfinished_month_are_neither_a_rise_nor_a_saving(period, usage):
    book = meterbook.load(unfinished_june(), period=period)
    rows = book.costs(by="service").frame.set_index("service")
    assert rows.loc["Compute"].tolist() == [usage, usage, 0]
    assert rows.loc["Support", ["previous", "change"]].isna().all() and "Tax" not in rows.index
    assert book.totals["previous_cost"] == usage and not book.drivers().frame.change.any()
    assert "leave out tax, credits and fees" in book.overview().html


def test_a_month_that_the_other_period_lacks_is_blank_and_not_zero():
    book = meterbook.load(write("costs.csv", costs("2026-02-01", "2026-06-30")), period="2026-Q2")
    rows = book.costs(by="month").frame
    assert rows.iloc[0, 1:].isna().tolist() == [True, False, True] and rows.change.iloc[2] == 0


def test_a_pattern_that_fits_nothing_is_named_though_the_rest_of_the_filter_matches():
    book = meterbook.load(shared_bill(), where={"service": ["Disk", "Clsuter"], "resource": "!lgos"})
    assert (
        "No cost has the service Clsuter, which the filter names. No cost has the resource lgos" in book.overview().html
    )


def test_sql_finds_a_tag_in_any_spelling():
    rows = [focus("2026-06-01", 1, {"env": "prod"}), focus("2026-06-01", 2, {"Env": "prod"})]
    book = meterbook.load(write("bill.csv", rows))
    assert book.sql('select "tag:env", sum(effective_cost) from costs group by 1').values.tolist() == [["prod", 3]]
