"""Why it moved: bills with a known cause, and what is said of them."""

import json
import runpy
from datetime import date
from decimal import Decimal

import numpy as np
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import costs, days, focus, write

import meterbook
from meterbook.model.money import cents

BOTH = days("2026-10-01", "2026-11-30")
NINTH = date(2026, 11, 9)


def thing(resource, cost, service="Compute", tags=None, quantity=None, **columns):
    """A resource's lines. `cost` and `quantity` are figures or functions of the day. The price is 1 by default."""

    def on(day, amount):
        return amount(day) if callable(amount) else amount

    labels = {"ResourceId": resource, "ServiceName": service, "SkuId": f"{service} hours", "RegionId": "us"} | columns
    return [
        focus(day, on(day, cost), tags, PricingQuantity=on(day, quantity or cost), **labels)
        for day in BOTH
        if on(day, cost)
    ]


def step(before, after, start=NINTH):
    return lambda day: after if day >= start else before


def steady():
    """$600 a day in three services, two accounts and two regions."""
    places = [(s, a, r) for s in ("Compute", "Amazon S3", "Database") for a in ("001", "002") for r in ("us", "eu")]
    return [row for n, (s, a, r) in enumerate(places) for row in thing(f"r{n}", 50, s, SubAccountId=a, RegionId=r)]


def load(rows, **parameters):
    return meterbook.load(write("bill.csv", rows), **parameters)


def named(book, **arguments):
    table = book.drivers(**arguments).tables["drivers"]
    return list(table[table.slice != ""].itertuples())


def slices(book, **arguments):
    return [json.loads(row.slice) for row in named(book, **arguments)]


def closing(book, **arguments):
    """The day count and the remainder."""
    return book.drivers(**arguments).tables["drivers"].change.tolist()[-2:]


def test_four_buckets_that_rose_together_are_one_cause():
    rows = steady()
    for n in range(40):
        cost = step(1, 30 + n) if n < 4 else 1
        rows += thing(f"arn:aws:s3:::b{n}", cost, "Amazon S3", SkuId="Requests", SubAccountId="002", RegionId="eu")
    rows += thing("other", 40, "Amazon S3", SkuId="Requests", SubAccountId="002")
    rows += thing("another", 40, "Amazon S3", SkuId="Requests", RegionId="eu")
    [driver] = named(load(rows))
    assert json.loads(driver.slice) == {"account": "002", "region": "eu", "sku": "Requests"}
    assert (driver.previous, driver.current, driver.change, driver.started_on) == (1240, 3884, 2644, NINTH)
    assert driver.name == "Amazon S3 Requests in account 002, eu"
    assert driver.explanation == (
        "Since 9 November it has cost $162 a day instead of $40.00. Usage rose, at much the same prices. "
        "The change is in 4 buckets, led by “b3”."
    )


def test_a_pipeline_is_named_rather_than_its_resource_and_has_its_owner():
    book = load(steady() + thing("cluster", step(10, 100), "EMR", {"pipeline": "enrich", "team": "data"}))
    assert slices(book) == [{"pipeline": "enrich"}]
    screen = book.overview()
    assert screen.summary["title"] == "November: $20,280, up $1,370; enrich explains it, partly offset elsewhere"
    assert "The change is in one resource, “cluster”. It belongs to data." in screen.html
    assert [(f.subject, f.owner, f.since, f.monthly_cost) for f in screen.findings if f.kind == "change"] == [
        ("enrich", "data", NINTH, 1970)
    ]
    assert screen.tables["drivers"].change.tolist() == [1970, -600, 0]


def test_one_resource_among_its_like_is_named_with_its_own_days():
    [driver] = named(load(steady() + thing("big", step(20, 80))))
    assert json.loads(driver.slice) == {"resource": "big"}
    assert driver.explanation.startswith("Since 9 November it has cost $80.00 a day instead of $20.00.")


def test_a_rise_hidden_by_a_fall_in_the_same_service_is_found():
    rows = thing("a", step(100, 150), "Queue", RegionId="eu") + thing("b", step(100, 50), "Queue", SubAccountId="002")
    book = load(steady() + rows)
    assert sorted(row.change for row in named(book)) == [-1200, 1000]
    assert " rose while " in book.overview().summary["title"]


def test_a_new_service_and_a_vanished_one():
    rows = thing("a", step(0, 30), "Search") + thing("b", step(40, 0, date(2026, 10, 21)), "Cache")
    gone, new = named(load(steady() + rows))
    assert (gone.name, gone.change, new.name, new.change) == ("Cache", -800, "Search", 660)
    assert gone.explanation.startswith("It stopped on 21 October, and had cost $40.00 a day.")
    assert new.explanation.startswith("It began on 9 November, and costs $30.00 a day.")


@pytest.mark.parametrize(
    ("cost", "quantity", "moved", "said"),
    [
        (step(100, 130, date(2026, 11, 1)), 100, "price", "Prices rose by 30%, on much the same usage."),
        (step(100, 300, date(2026, 11, 1)), step(10, 20, date(2026, 11, 1)), "usage and price", "prices rose by 50%"),
        (lambda day: 900 if day == NINTH else 100, None, "usage", "because of a spike on 9 November"),
        (lambda day: 100 + 5 * max((day - NINTH).days + 1, 0), None, "usage", "has been climbing since 9 November"),
    ],
)
def test_the_kind_of_change_is_said(cost, quantity, moved, said):
    [driver] = named(load(steady() + thing("a", cost, "Queue", quantity=quantity)))
    assert (driver.name, driver.moved) == ("Queue", moved)
    assert said in driver.explanation


def test_quantities_of_different_skus_are_not_compared():
    cheap = thing("a", 50, "Queue", quantity=1_000_000, SkuId="Requests")
    dear = thing("a", step(50, 200), "Queue", quantity=step(1, 4), SkuId="Hours")
    assert [driver.moved for driver in named(load(steady() + cheap + dear))] == ["usage"]


def test_a_tag_that_cuts_across_the_rest_is_named():
    rows = steady()
    for n, service in enumerate(["Compute", "Amazon S3", "Database"] * 2):
        tags = {"env": "dev", "created_by": "ann"}
        rows += thing(f"dev{n}", step(10, 30), service, tags, SubAccountId=f"00{1 + n % 2}")
    assert slices(load(rows)) == [{"tag:env": "dev"}]


def tax(october, november):
    months = [("2026-10-01", "2026-11-01", october), ("2026-11-01", "2026-12-01", november)]
    labels = {"ChargeCategory": "Tax", "ServiceName": "Tax"}
    return [focus(day, cost, ChargePeriodEnd=f"{end}T00:00:00Z", **labels) for day, end, cost in months]


def test_monthly_fees_are_not_scaled_by_the_day_count_and_nor_is_the_tax_on_them():
    fees = [focus(day, 9000, ServiceName="Licence") for day in ("2026-10-01", "2026-11-01")]
    book = load(steady() + fees + tax(27_600 / 4, 27_000 / 4))
    assert (slices(book), closing(book)) == ([], [-750, 0])


def test_tax_that_followed_a_rise_is_no_cause():
    book = load(steady() + thing("a", step(0, 300), "Queue") + tax(18_600 / 5, 24_600 / 5))
    assert (slices(book), closing(book)) == ([{"service": "Queue"}], [-720, 1320])


@pytest.mark.parametrize("october", [0, 1860])
def test_new_tax_or_tax_at_another_rate_is_a_cause(october):
    assert [(row.name, row.change) for row in named(load(steady() + tax(october, 3600)))] == [("Tax", 3600 - october)]


def mondays(october, november):
    rows = [row for row in costs("2026-10-01", "2026-10-31", "rollup", october) if row["date"].weekday() == 0]
    rows += [row for row in costs("2026-11-01", "2026-11-30", "rollup", november) if row["date"].weekday() == 0]
    return rows + costs("2026-10-01", "2026-11-30", "ingest", 100)


def test_a_fifth_monday_belongs_with_the_number_of_days():
    book = load(mondays(900, 910))
    assert (slices(book), closing(book)) == ([], [800, 50])
    assert book.overview().summary["title"].endswith("the mix of weekdays explains it")
    assert "November has more of the weekdays on which some work costs most." in book.drivers().html


def test_a_weekly_job_that_got_dearer_is_named_without_its_fifth_monday():
    assert [(row.name, row.day_count, row.change) for row in named(load(mondays(900, 1200)))] == [("rollup", 900, 1500)]


def test_a_late_price_rise_is_found_beside_a_far_larger_cause_and_has_its_whole_size():
    rows = steady() + thing("a", step(100, 400, date(2026, 11, 1)), "Queue")
    rows += thing("b", step(200, 240, date(2026, 11, 23)), "Search", quantity=200)
    _, late = named(load(rows))
    assert (late.name, late.started_on) == ("Search", date(2026, 11, 23))
    assert "$240 a day instead of $200." in late.explanation
    assert "Prices rose by 20%, on much the same usage." in late.explanation


def noisy(seed):
    random = np.random.default_rng(seed)
    return [
        {"date": day, "pipeline": f"p{n}", "cost": round(100 * random.lognormal(0, 0.3), 2)}
        for n in range(8)
        for day in days("2026-07-01", "2026-08-31")
    ]


@pytest.mark.parametrize("period", ["2026-W33", "2026-W34", "2026-08-05..2026-08-08", "2026-07-05..2026-07-08"])
def test_a_few_noisy_days_name_nothing(period):
    assert slices(load(noisy(2)), period=period) == []


def test_last_months_fee_is_no_scatter_that_hides_this_months():
    fees = [{"date": date(2026, month, 15), "pipeline": "licence", "cost": 300} for month in (7, 8)]
    assert slices(load(noisy(2) + fees), period="2026-W33") == [{"pipeline": "licence"}]


def test_a_step_stands_out_of_a_noisy_week():
    rows = noisy(2) + costs("2026-07-01", "2026-08-11", "etl", 50) + costs("2026-08-12", "2026-08-31", "etl", 150)
    assert slices(load(rows), period="2026-W33") == [{"pipeline": "etl"}]


def test_a_credit_is_named_apart_from_the_usage_that_it_hides():
    credit = focus(NINTH, -2000, ServiceName="Queue", ChargeCategory="Credit")
    found = named(load([*steady(), *thing("a", step(100, 200), "Queue"), credit]))
    assert [(row.name, row.change) for row in found] == [("Queue hours", 2100), ("Credits", -2000)]


def test_a_new_tag_owner_or_resource_name_is_no_cause():
    retagged = thing("a", step(100, 0)) + thing("a", step(0, 100), tags={"pipeline": "etl", "env": "prod"})
    nightly = [row for day in BOTH for row in thing(f"c{day}", lambda on, day=day: 300 * (on == day), "EMR")]
    assert slices(load(steady() + retagged + nightly)) == []


def test_a_job_with_a_new_cluster_each_night_is_named_as_a_whole():
    rows = [
        focus(day, 90 if day >= NINTH else 60, {"pipeline": "etl"}, ResourceId=f"c{day}", RegionId="us") for day in BOTH
    ]
    assert slices(load(steady() + rows)) == [{"pipeline": "etl"}]


def test_noise_and_the_mix_of_weekdays_name_nothing():
    rows = noisy(1)
    rows += [row for row in costs("2026-07-01", "2026-08-31", "office", 400) if row["date"].weekday() < 5]
    book = load(rows)
    assert slices(book) == []
    assert "change" not in [finding.kind for finding in book.overview().findings]


def test_growth_that_is_everywhere_is_not_blamed_on_the_largest():
    rows = [row for n in range(5) for row in costs("2026-07-01", "2026-07-31", f"p{n}", 100 + n)]
    rows += [row for n in range(5) for row in costs("2026-08-01", "2026-08-31", f"p{n}", 1.2 * (100 + n))]
    book = load(rows)
    assert slices(book) == []
    assert "It rose by 20%, and no part stands out." in book.overview().html


def test_a_service_whose_resources_rose_unevenly_is_one_cause():
    rows = [row for n in range(12) for row in thing(f"q{n}", step(10, 18 + n), "Queue", SkuId=f"size {n}")]
    assert slices(load(steady() + rows + thing("q", step(10, 50), "Queue"))) == [{"service": "Queue"}]


def test_a_driver_has_the_same_cents_as_its_line_of_who_spent_what():
    book = load("date,pipeline,cost\n2026-01-01,a,100\n2026-02-01,a,100.004\n2026-01-01,b,9\n2026-02-01,b,50.0045")
    assert named(book)[0].change == book.attribution().tables["attribution"].change[0] == Decimal("41.01")


def test_plain_costs_say_nothing_of_usage_or_price():
    rows = costs("2026-05-01", "2026-06-30", "a") + costs("2026-05-01", "2026-06-10", "b")
    [driver] = named(load(rows + costs("2026-06-11", "2026-06-30", "b", 40)))
    assert driver.explanation == "Since 11 June it has cost $40.00 a day instead of $10.00."


def test_monthly_figures_have_no_start_and_no_day_count():
    book = load("date,pipeline,cost\n2026-01-01,a,100\n2026-02-01,a,100\n2026-01-01,b,100\n2026-02-01,b,150")
    assert [(row.name, row.change, row.started_on) for row in named(book)] == [("b", 50, None)]
    assert closing(book) == [0, 0]


def test_a_week_is_set_against_a_month_by_the_day():
    book = load(steady() + thing("a", step(100, 200), "Queue"))
    [driver] = named(book, period="2026-W47", against="2026-10")
    assert (driver.previous, driver.current, driver.change) == (3100, 1400, 700)
    assert closing(book, period="2026-W47", against="2026-10") == [-24 * 700, 0]


def test_a_month_against_a_week_leaves_the_longer_time_out_of_even_a_large_rise():
    book = load(steady() + thing("a", step(10, 500, date(2026, 11, 1)), "Queue"))
    assert [row.change for row in named(book, against="2026-W42")] == [30 * 490]


def test_an_unfinished_month_is_set_against_the_same_days():
    rows = [row for row in steady() + thing("a", step(100, 200), "Queue") if row["ChargePeriodStart"] < "2026-11-16"]
    book = load(rows, month="2026-11")
    assert [(row.previous, row.current, row.started_on) for row in named(book)] == [(1500, 2200, NINTH)]
    assert closing(book) == [0, 0]


def test_a_team_sees_its_own_causes_alone():
    rows = thing("ours", step(10, 50), tags={"team": "ml"}) + thing("calm", 100, "Queue", {"team": "ml"})
    rows += thing("secret-cluster", step(10, 900), tags={"team": "secret", "pipeline": "secret-job"})
    answer = load(rows, team="ml").drivers()
    assert answer.tables["drivers"].change.tolist() == [870, -100, 0]
    assert "secret" not in answer.html + answer.tables["drivers"].to_csv()


def test_a_filter_narrows_the_search():
    book = load(steady() + thing("a", step(100, 200), "Queue") + thing("b", step(10, 40), SubAccountId="002"))
    assert slices(book, where={"account": "002"}) == [{"resource": "b"}]
    assert slices(book, where={"resource": ["b", "r1", "r2"]}) == [{"resource": "b"}]


def test_without_an_earlier_period_nothing_is_said_to_have_moved():
    answer = load(costs("2026-06-01", "2026-06-30")).drivers()
    assert not answer.tables and "nothing to compare" in answer.html


LINES = st.tuples(
    st.sampled_from(BOTH),
    st.sampled_from(["", "a", "b", "it's"]),
    st.sampled_from(["Compute", "Queue"]),
    st.sampled_from([None, {"pipeline": "etl", "team": "x"}, {"env": "dev"}]),
    st.sampled_from(["Usage", "Usage", "Tax", "Credit"]),
    st.decimals(-500, 2000, places=5),
)


@given(st.lists(LINES, min_size=1, max_size=12), st.sampled_from(["2026-11", "2026-11-03..2026-11-17"]))
@settings(derandomize=True, deadline=None, max_examples=20, suppress_health_check=list(HealthCheck))
def test_the_drivers_sum_to_the_change(lines, period):
    rows = [focus(day, "1.00301", ResourceId="base") for day in BOTH]
    rows += [
        focus(day, cost, tags, ResourceId=resource, ServiceName=service, ChargeCategory=category)
        for day, resource, service, tags, category, cost in lines
    ]
    table = load(rows, period=period, against="2026-10").drivers().tables["drivers"]

    def total(first, last):
        return cents(sum(Decimal(r["EffectiveCost"]) for r in rows if first <= r["ChargePeriodStart"][:10] <= last))

    previous = total("2026-10-01", "2026-10-31")
    current = total("2026-11-03", "2026-11-17") if ".." in period else total("2026-11-01", "2026-11-30")
    assert (sum(table.previous), sum(table.current), sum(table.change)) == (previous, current, current - previous)
    assert (table.previous + table.day_count + table.change == table.current).all()


def test_planted_changes_are_found_on_the_benchmark(samples):
    bench = runpy.run_path(samples.parent / "bench" / "driver_bench.py")
    assert bench["score"](bench["meterbook_drivers"], range(201, 207))["f1"] >= 0.9


def test_the_workshop_bills_december_is_glue_rds_and_ec2(samples):
    found = named(meterbook.load(samples / "billing/aws/workshop"))
    assert [(list(json.loads(row.slice)), round(row.change), row.started_on.day) for row in found] == [
        (["service"], -2005, 21),
        (["service"], -715, 25),
        (["service"], -366, 25),
    ]
