from decimal import Decimal

import duckdb
import pytest
from support import costs, cur, current, days, focus, totals, write

import meterbook
from meterbook.sources.source import Source, field

PLAN = {"lineItem/ProductCode": "ComputeSavingsPlans"}


def described(text):
    return {**PLAN, "lineItem/LineItemDescription": text}


@pytest.mark.parametrize(
    ("rows", "billed", "effective"),
    [
        (
            [cur(100), cur(1000, "SavingsPlanUpfrontFee", **PLAN), cur(-1000, "Refund", **described("one-time fee"))],
            100,
            100,
        ),
        ([cur(100), cur(-8, "Refund", **described("Enterprise Program Discount"))], 92, 92),
        ([cur(100), cur(-20, "EdpDiscount")], 80, 80),
        ([cur(5, **{"lineItem/ProductCode": "Red Hat, with HA"}), cur(7)], 12, 12),
        ([cur(7), cur(7)], 14, 14),
        (
            [
                cur(365, "Fee", **{"reservation/ReservationARN": "arn"}),
                cur(0, "DiscountedUsage", **{"reservation/EffectiveCost": 1}),
            ],
            365,
            1,
        ),
        (
            [
                cur(10, "SavingsPlanCoveredUsage", **{"savingsPlan/SavingsPlanEffectiveCost": 6}),
                cur(-10, "SavingsPlanNegation"),
                cur(
                    8,
                    "SavingsPlanRecurringFee",
                    **{"savingsPlan/TotalCommitmentToDate": 8, "savingsPlan/UsedCommitment": 6},
                ),
            ],
            8,
            8,
        ),
        (
            [cur(10, "SavingsPlanCoveredUsage"), cur(-10, "SavingsPlanNegation"), cur(8, "SavingsPlanRecurringFee")],
            8,
            8,
        ),
    ],
)
def test_aws_costs_are_amortised_by_line_type(rows, billed, effective):
    assert totals(write("cur.csv", rows)) == (billed, effective)


@pytest.mark.parametrize("ending", ["parquet", "csv", "jsonl"])
def test_cur_2_keeps_its_tags_and_product_in_maps(ending):
    as_map = "to_json" if ending == "csv" else ""
    duckdb.execute(f"""COPY (SELECT TIMESTAMP '2026-06-01' AS line_item_usage_start_date,
        2.675::DOUBLE AS line_item_unblended_cost,
        {as_map}(MAP {{'user_pipeline': 'etl', 'user_cost_center': '007'}}) AS resource_tags,
        {as_map}(MAP {{'product_name': 'Glue'}}) AS product) TO 'cur.{ending}'""")
    for by, name in (("pipeline", "etl"), ("service", "Glue"), ("tag:CostCenter", "007")):
        assert current(meterbook.load(f"cur.{ending}", by=by)) == {name: Decimal("2.68")}


def june(last, **columns):
    return [focus(day, 10, **columns) for day in days("2026-06-01", f"2026-06-{last}")]


@pytest.mark.parametrize(
    "files",
    [
        {"cur-00001.csv": [cur(3)], "cur-00002.csv": [cur(4)]},
        {"bill.csv": june("09"), "restated.csv": june("09", BilledCost=11, EffectiveCost=11)},
        {"focus.csv": june("09"), "cur.csv": [cur(10)]},
        {"bill.csv": june("09", tags={"pipeline": "etl"}), "sheet.csv": costs("2026-06-01", "2026-06-02", cost=3)},
        {"bill.csv": june("09"), "sheet.csv": costs("2026-06-01", "2026-06-09")},
    ],
)
def test_the_same_spend_is_never_added_twice(files):
    with pytest.raises(meterbook.InputError, match="cover the same spend") as refusal:
        totals(*(write(name, rows) for name, rows in files.items()))
    assert all(name in str(refusal.value) for name in files)


@pytest.mark.parametrize(
    ("files", "total"),
    [
        ({"bill-1.csv": june("09"), "bill-2.csv": june("15")}, 150),
        ({"a.csv": costs("2026-06-01", "2026-06-09"), "b.csv": costs("2026-06-09", "2026-06-15", team="ml")}, 150),
        ({"a.csv": june("09"), "b.csv": june("09", SubAccountId="002")}, 180),
        ({"a.csv": june("09", ResourceId="x"), "b.csv": june("09", ResourceId="y")}, 180),
        ({"a.csv": costs("2026-06-01", "2026-06-09"), "b.csv": costs("2026-06-01", "2026-06-09", "ml")}, 180),
        ({"bill.csv": june("09"), "saas.csv": costs("2026-06-01", "2026-06-09", "fivetran", 1)}, 99),
    ],
)
def test_spend_on_the_same_days_counts_once_and_in_full(files, total):
    assert totals(*(write(name, rows) for name, rows in files.items()))[1] == total


def test_a_format_that_would_cost_nothing_cannot_be_declared():
    with pytest.raises(ValueError, match="gives no effective"):
        Source("saas", "SaaS bill", "charges", {"starts": field("date", "day"), "billed": field("number", "due")})


def test_a_file_named_twice_is_read_once():
    path = write("exports/bill.csv", june("09"))
    assert totals(path, "exports", "exports/*.csv")[1] == 90


def test_currencies_are_never_added():
    path = write(
        "a.csv", [focus("2026-06-01", 100, BillingCurrency="USD"), focus("2026-06-01", 10_000, BillingCurrency="JPY")]
    )
    with pytest.raises(meterbook.InputError, match=r"JPY \(a.csv\) and USD"):
        totals(path)


def test_a_month_without_data_names_those_with_some():
    with pytest.raises(meterbook.InputError, match=r"2026-07, but there is no data.*2026-06"):
        totals(write("a.csv", june("09")), month="2026-07")
