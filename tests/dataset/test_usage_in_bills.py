"""Snowflake's and Databricks' usage beside a bill that already holds it."""

import json

import pytest
from support import cur, current, days, focus, totals, write

import meterbook

JUNE = days("2026-06-01", "2026-06-30")
PRICES = {"databricks": {"PREMIUM_JOBS_COMPUTE": "0.5"}}


def dbus(day, quantity, job, cloud="AZURE", workspace="7", **tags):
    return {
        "workspace_id": workspace,
        "sku_name": "PREMIUM_JOBS_COMPUTE",
        "cloud": cloud,
        "usage_start_time": f"{day}T02:00:00Z",
        "usage_quantity": quantity,
        "usage_metadata": json.dumps({"job_name": job}),
        "custom_tags": json.dumps(tags),
    }


def meter(day, cost, quantity, name="Premium Jobs Compute DBU", **tags):
    return {
        "SubscriptionId": "s",
        "Date": day,
        "MeterCategory": "Azure Databricks",
        "MeterName": name,
        "ResourceId": "/workspaces/w",
        "Quantity": quantity,
        "CostInBillingCurrency": cost,
        "Tags": json.dumps(tags),
    }


def two_jobs(span=JUNE, cloud="AZURE"):
    jobs = [("load", 30), ("train", 10)]
    return write("usage.csv", [dbus(d, n, job, cloud, pipeline=job) for d in span for job, n in jobs])


def placed(book, column):
    costs = book.charges.fillna({column: "none"}).groupby(column, observed=True).effective_cost.sum()
    return {name: round(float(cost), 2) for name, cost in costs.items() if cost}


def metering(span=JUNE):
    hours = [(day, name, credits) for day in span for name, credits in [("ETL", 3), ("BI", 1)]]
    rows = [
        {"START_TIME": f"{day} 02:00:00", "WAREHOUSE_NAME": name, "CREDITS_USED": credits, "ACCOUNT_LOCATOR": "XY1"}
        for day, name, credits in hours
    ]
    return write("metering.csv", rows)


def snowflakes_bill(account="XY1"):
    own = {"ProviderName": "", "InvoiceIssuerName": "Snowflake", "SubAccountId": account}
    lines = [("WAREHOUSE_METERING", 16), ("STORAGE", 4)]
    return write("bill.csv", [focus(day, cost, ServiceName=name, **own) for day in JUNE for name, cost in lines])


def query(name, statement, minutes=(0, 60), user="SVC_ETL"):
    return {
        "QUERY_ID": name,
        "START_TIME": f"2026-06-03 02:{minutes[0]:02}:00",
        "TOTAL_ELAPSED_TIME": (minutes[1] - minutes[0]) * 60_000,
        "USER_NAME": user,
        "QUERY_TYPE": statement,
        "QUERY_TEXT": f"{statement} {name}",
        "QUERY_PARAMETERIZED_HASH": name,
        "WAREHOUSE_NAME": "ETL",
    }


def query_costs(*paths):
    table = meterbook.load(*paths, month="2026-06").queries().tables["query_groups"]
    return {row.fingerprint: round(float(row.cost), 2) for row in table.itertuples() if row.cost}


@pytest.mark.parametrize("prices", [PRICES, {}])
def test_databricks_usage_priced_or_not_only_splits_azures_matching_meter(prices):
    bill = [meter(day, 10, 40) for day in JUNE] + [meter(day, 1, 40, "Enhanced Security DBU") for day in JUNE]
    book = meterbook.load(write("azure.csv", bill), two_jobs(), prices=prices)
    assert (book.totals["billed_cost"], book.totals["effective_cost"]) == (330, 330)
    assert placed(book, "pipeline") == {"load": 225, "train": 75, "none": 30}
    assert "unpriced" not in book.totals


def test_a_workspace_that_the_usage_lacks_is_not_charged_to_the_others():
    book = meterbook.load(write("azure.csv", [meter(day, 20, 80) for day in JUNE]), two_jobs(), prices=PRICES)
    assert placed(book, "pipeline") == {"load": 225, "train": 75, "none": 300}


def test_split_lines_keep_their_workspaces_tags_and_can_be_owned_by_job():
    bill = write("azure.csv", [meter(day, 10, 40, team="data") for day in JUNE])
    assert placed(meterbook.load(bill, two_jobs()), "team") == {"data": 300}
    rules = [{"resource": "train", "team": "ml"}]
    untagged = write("plain.csv", [meter(day, 10, 40) for day in JUNE])
    assert placed(meterbook.load(untagged, two_jobs(), rules=rules), "team") == {"ml": 75, "none": 225}


def test_usage_splits_both_of_azures_views():
    bill = [meter(day, 10, 40) for day in JUNE]
    book = meterbook.load(write("actual/a.csv", bill), write("amortized/a.csv", bill), two_jobs())
    assert (book.totals["billed_cost"], placed(book, "pipeline")) == (300, {"load": 225, "train": 75})


def test_days_that_the_bill_lacks_are_estimates_and_are_called_so():
    book = meterbook.load(write("azure.csv", [meter(day, 10, 40) for day in JUNE[:20]]), two_jobs(), prices=PRICES)
    assert book.totals["effective_cost"] == 20 * 10 + 10 * 20
    assert "is an estimate from its usage" in book.overview().html
    assert "Billed or estimated" in book.overview().html


def test_estimates_of_an_earlier_month_do_not_make_a_billed_month_provisional():
    usage = two_jobs(days("2026-05-01", "2026-06-30"))
    found = meterbook.load(write("azure.csv", [meter(day, 10, 40) for day in JUNE]), usage, prices=PRICES).totals
    assert (found["month"], found["effective_cost"], found["provisional"]) == ("2026-06", 300, False)


def test_usage_on_another_cloud_is_not_in_azures_bill():
    bill = write("azure.csv", [meter(day, 10, 40) for day in JUNE])
    assert totals(bill, two_jobs(cloud="AWS"), prices=PRICES) == (900, 900)


def marketplace(cost, kind, ends):
    line = {"lineItem/ProductCode": "4x9k2m", "lineItem/LegalEntity": "Databricks Inc.", "lineItem/UsageEndDate": ends}
    return write("cur.csv", [cur(cost, kind, **line), *(cur(1, day=day) for day in JUNE)])


def test_a_marketplaces_monthly_line_is_split_by_the_months_usage():
    book = meterbook.load(marketplace(480, "Usage", "2026-07-01T00:00:00Z"), two_jobs(cloud="AWS"), prices=PRICES)
    assert placed(book, "pipeline") == {"load": 360, "train": 120, "none": 30}


@pytest.mark.parametrize("ends", ["2027-06-01T00:00:00Z", ""])
def test_a_prepayment_is_billed_once_and_drawn_down_at_the_usages_price(ends):
    inputs = marketplace(9000, "Fee", ends), two_jobs(days("2026-06-01", "2026-07-31"), "AWS")
    assert totals(*inputs, prices=PRICES, month="2026-06") == (9030, 9030 - 620)
    assert totals(*inputs, prices=PRICES, month="2026-07") == (0, 620)


@pytest.mark.parametrize("account", ["XY1", "90210"])
def test_metering_splits_snowflakes_own_bill_whatever_it_calls_the_account(account):
    book = meterbook.load(snowflakes_bill(account), metering())
    assert book.totals["billed_cost"] == 600
    assert current(book) == {"Snowflake ETL": 360, "Snowflake BI": 120, "STORAGE": 120}


def test_queries_share_what_the_bill_charged_for_their_warehouse():
    queries = write("queries.csv", [query("a", "SELECT"), query("b", "SELECT", (0, 20))])
    assert query_costs(snowflakes_bill(), metering(), queries) == {"a": 9, "b": 3}


def test_a_procedure_pays_only_for_the_time_that_its_children_leave():
    rows = [query("outer", "CALL"), query("inner", "CALL", (0, 40)), query("child", "INSERT", (0, 40))]
    rows += [query("other", "SELECT", (0, 30), user="SVC_BI")]
    costs = query_costs(metering(), write("queries.csv", rows))
    assert (costs["child"], costs["other"], costs["outer"] + costs["inner"]) == (4, 3, 2)


def test_a_procedure_without_children_pays_for_itself():
    rows = [query("python", "CALL", (0, 30)), query("later", "SELECT", (30, 60))]
    assert query_costs(metering(), write("queries.csv", rows)) == {"python": 4.5, "later": 4.5}
