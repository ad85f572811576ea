import json
from decimal import Decimal

import duckdb
import pytest
from support import cur, current, days, focus, summary, totals, write

import meterbook


def azure(cost, day="06/01/2026", **columns):
    return {"Date": day, "MeterCategory": "VM", "SubscriptionId": "S1", "CostInBillingCurrency": cost, **columns}


RESERVED = {"PricingModel": "Reservation"}
ACTUAL = [azure(365, ChargeType="Purchase", **RESERVED), azure(0, ChargeType="Usage", **RESERVED), azure(5)]
AMORTIZED = [azure("0.75", ChargeType="Usage", **RESERVED), azure("0.25", ChargeType="UnusedReservation"), azure(5)]


def test_azure_dates_are_month_first():
    charges = meterbook.load(write("a.csv", [azure(3, "05/02/2021")])).charges
    assert (str(charges.day[0].date()), charges.effective_cost[0]) == ("2021-05-02", 3)


def test_azures_two_exports_each_give_one_measure():
    assert totals(write("a.csv", ACTUAL), write("b.csv", AMORTIZED)) == (370, 6)


def test_azures_two_exports_without_commitments_count_once():
    assert totals(write("x/actual/a.csv", [azure(5)]), write("x/amortized/a.csv", [azure(5)])) == (5, 5)
    assert totals(write("a.csv", [azure(5)]), write("b.csv", [azure(5)])) == (5, 5)


def test_a_lone_azure_export_says_which_measure_it_lacks():
    assert "Add its amortized export" in meterbook.load(write("a.csv", ACTUAL)).overview().html


def test_azure_tags_need_no_braces():
    assert current(meterbook.load(write("a.csv", [azure(1, Tags='"Pipeline": "etl","x": ""')]))) == {"etl": 1}


@pytest.mark.parametrize("ending", ["parquet", "jsonl", "csv"])
def test_gcp_credits_are_summed_within_their_row(ending):
    flat = "SELECT * REPLACE (to_json(credits) AS credits, to_json(labels) AS labels, to_json(service) AS service,"
    flat += " to_json(invoice) AS invoice) FROM"
    duckdb.execute(f"""COPY ({flat if ending == "csv" else "FROM"} (VALUES
        (10, [{{'amount': -1.0, 'type': 'A'}}, {{'amount': -2.0, 'type': 'B'}}],
            [{{'key': 'pipeline', 'value': 'etl'}}]),
        (5, [], [])) t(cost, credits, labels),
        (SELECT '2026-06-01 08:00:00 UTC' AS usage_start_time, {{'description': 'BigQuery'}} AS service,
                {{'month': '202606'}} AS invoice)) TO 'gcp.{ending}'""")
    assert totals(f"gcp.{ending}") == (12, 12)
    assert current(meterbook.load(f"gcp.{ending}")) == {"etl": 7, "(no pipeline)": 5}
    assert current(meterbook.load(f"gcp.{ending}", by="service")) == {"BigQuery": 12}


def gcp(cost, **columns):
    return {"usage_start_time": "2026-08-01T03:00:00Z", "service.description": "BigQuery", "cost": cost, **columns}


def test_gcp_bills_by_invoice_month_and_uses_by_day():
    path = write("a.csv", [gcp(4, **{"invoice.month": "202607"}), gcp(6, **{"invoice.month": "202608"})])
    assert (totals(path, month="2026-07"), totals(path, month="2026-08")) == ((4, None), (6, 10))


def test_a_gcp_resources_label_wins_over_its_projects():
    labels = {name: f"[{{'key': 'team', 'value': '{name[0]}'}}]" for name in ("labels", "project.labels")}
    path = write("a.csv", [gcp(1, **labels), gcp(2, **{**labels, "labels": "[]"})])
    assert current(meterbook.load(path, by="team")) == {"l": 1, "p": 2}


def test_gcp_extracts_never_count_twice():
    with pytest.raises(meterbook.InputError, match="expanded into rows"):
        totals(write("a.csv", [gcp(10, **{"credits.amount": -n, "credits.type": "A"}) for n in (1, 2)]))
    assert totals(write("standard.csv", [gcp(1)]), write("detailed.csv", [gcp(1, **{"resource.name": "vm"})]))[0] == 1


def metering(compute, cloud, day="2026-06-01", warehouse="WH"):
    credits = {"CREDITS_USED": compute + cloud, "CREDITS_USED_COMPUTE": compute, "CREDITS_USED_CLOUD_SERVICES": cloud}
    return {"START_TIME": f"{day} 02:00:00.000 -0700", "WAREHOUSE_NAME": warehouse, **credits}


@pytest.mark.parametrize(("compute", "cloud", "billed"), [(100, 20, 110), (120, 10, 120), (100, 13, 103)])
def test_snowflakes_cloud_services_are_free_up_to_a_tenth_of_the_accounts_day(compute, cloud, billed):
    rows = [metering(compute - 1, 0), metering(1, cloud, warehouse="OTHER")]
    paths = write("a.csv", rows), write("b.csv", rows[:1])
    assert totals(*paths, prices={"snowflake_credit": 2}) == (2 * billed, 2 * billed)


def test_the_page_says_which_prices_were_used():
    path = write("a.csv", [metering(10, 0)])
    for prices, total, text in (
        ({}, 30, "list price ($3.00 a credit)"),
        ({"discounts": {"snowflake": "20%"}}, 24, "list price less 20%"),
        ({"snowflake_credit": "2.10", "discounts": {"snowflake": 20}}, 21, "your contract price ($2.10 a credit)"),
    ):
        book = meterbook.load(path, prices=prices)
        assert (book.totals["effective_cost"], text in book.overview().html) == (total, True)


def test_a_users_own_column_names_are_mapped(samples):
    path = samples / "platform/snowflake/synthetic_metering_demo_seed.csv"
    book = meterbook.load(path, columns={"TOTAL_CREDITS_USED": "credits_used"}, prices={"snowflake_credit": 1})
    assert book.charges.effective_cost.sum() == pytest.approx(29725.783)


def dbus(quantity, kind="ORIGINAL", sku="JOBS", at="2026-06-01 10:00:00"):
    tags = json.dumps({"pipeline": sku.lower()})
    return {
        "sku_name": sku,
        "usage_start_time": at,
        "usage_quantity": quantity,
        "record_type": kind,
        "custom_tags": tags,
    }


def price(amount, starts="2020-01-01", ends="", currency="USD"):
    pricing = json.dumps({"default": 99, "effective_list": {"default": amount}})
    return {
        "sku_name": "JOBS",
        "price_start_time": starts,
        "price_end_time": ends,
        "currency_code": currency,
        "pricing": pricing,
    }


def test_databricks_corrections_net_out():
    usage = [dbus(10), dbus(-10, "RETRACTION"), dbus(8, "RESTATEMENT")]
    assert totals(write("u.csv", usage), write("again.csv", usage), write("p.csv", [price(1)])) == (8, 8)


def test_databricks_usage_takes_the_one_price_of_its_hour():
    change = "2026-06-01 11:00:00"
    prices = write("p.csv", [price(1, ends=change), price(2, starts=change), price(7, currency="EUR")])
    usage = write("u.csv", [dbus(1), dbus(10, at=change)])
    assert totals(usage, prices)[1] == 21
    assert totals(usage, prices, prices={"discounts": {"databricks": 10}})[1] == Decimal("18.90")
    assert totals(usage, prices={"databricks": {"jobs": "0.5"}})[1] == Decimal("5.50")


def test_unpriced_usage_is_shown_as_unpriced_everywhere():
    usage = write("u.csv", [dbus(1), dbus(100, sku="NEW")])
    report = meterbook.run("attribution", usage, write("p.csv", [price(1)]))
    assert "100 DBU of NEW is unpriced" in report.page.read_text()
    assert summary(report.folder)["unpriced"][0]["quantity"] == 100
    assert "new" not in (report.folder / "tables/attribution.csv").read_text()
    alone = meterbook.load(usage)
    assert alone.totals["effective_cost"] is None and "unpriced" in alone.overview().html


def test_several_providers_and_currencies_make_one_report_at_the_users_rate():
    write("aws.csv", [cur(100)])
    write("gcp.csv", [gcp(10_000, currency="JPY", usage_start_time="2026-06-01")])
    with pytest.raises(meterbook.InputError, match=r"-p rates\.JPY="):
        totals(".")
    book = meterbook.load(".", by="provider", rates={"jpy": "0.0067"})
    assert current(book) == {"AWS": 100, "Google Cloud": 67}
    assert "1 JPY = 0.0067 USD" in book.overview().html


def test_native_and_focus_exports_of_one_subscription_are_refused():
    same = focus("2026-06-01", 5, ProviderName="Microsoft", SubAccountId="/subscriptions/s1")
    with pytest.raises(meterbook.InputError, match="cover the same spend"):
        totals(write("a.csv", [azure(5)]), write("b.csv", [same]))


def june(last):
    return [cur(10, day=day) for day in days("2026-06-01", f"2026-06-{last}")]


def test_the_legacy_manifest_in_the_months_folder_names_the_current_version():
    month = "copy/report/20260601-20260701"
    for version, last in (("zzz", "09"), ("aaa", "15")):
        write(f"{month}/{version}/report-1.csv", june(last))
        manifest = json.dumps({"reportKeys": [f"prefix/report/20260601-20260701/{version}/report-1.csv"]})
        write(f"{month}/{version}/report-Manifest.json", manifest)
    assert totals("copy") == (150, 150)
    write(f"{month}/zzz/report-1.csv", june("20"))
    write(f"{month}/report-Manifest.json", manifest)
    assert totals("copy") == (150, 150)
    write(f"{month}/report-Manifest.json", manifest.replace("aaa", "new"))
    with pytest.raises(meterbook.InputError, match=r"lists .*new/report-1\.csv, which is missing"):
        totals("copy")


def test_a_cur_2_run_counts_once_its_manifest_is_written():
    for run, last in (
        ("2026-06-10T01:00:00Z-a", "09"),
        ("2026-06-16T01:00:00Z-b", "15"),
        ("2026-06-20T01:00:00Z-c", "02"),
    ):
        path = write(f"cur/data/BILLING_PERIOD=2026-06/{run}/cur-00001.csv", june(last))
        if last != "02":
            write(
                f"cur/metadata/BILLING_PERIOD=2026-06/{run}/cur-Manifest.json",
                json.dumps({"dataFiles": [f"s3://b/{path}"]}),
            )
    assert totals("cur") == (150, 150)


def azure_run(folder, parts, submitted, kind="ActualCost"):
    paths = [write(f"{folder}/part_{n}_0001.csv", [azure(cost)]) for n, cost in enumerate(parts)]
    manifest = {
        "exportConfig": {"exportName": kind, "type": kind},
        "runInfo": {"submittedTime": submitted, "startDate": "2026-06-01T00:00:00"},
        "blobs": [{"blobName": f"container/{path}"} for path in paths],
    }
    write(f"{folder}/_manifest.json", json.dumps(manifest))


def test_azures_latest_run_is_taken_with_all_of_its_parts():
    azure_run("x/20260601-20260630/run-b", [1], "2026-06-02")
    azure_run("x/20260601-20260630/run-a", [3, 4, 4], "2026-06-03")
    assert totals("x") == (11, 11)
    azure_run("y/20260601-20260630/run-c", [9], "2026-06-03", "AmortizedCost")
    assert totals("x", "y") == (11, 9)


def test_timestamped_run_folders_need_no_manifest():
    write("x/20260601-20260630/202606100100/a/part_0.csv", june("09"))
    write("x/20260601-20260630/202606160100/b/part_0.csv", june("15"))
    assert totals("x") == (150, 150)


def test_public_delivery_folders_are_followed(samples):
    assert totals(samples / "billing/aws/koku_bucket")[0] == Decimal("29684.78")
    assert totals(samples / "billing/aws/keboola_cur2")[0] == Decimal("0.11")
    pair = [samples / f"billing/azure/toolkit_EA_{kind}Cost_Small.csv" for kind in ("Actual", "Amortized")]
    assert totals(*pair) == (Decimal("8.55"), Decimal("16.30"))


def test_two_accounts_add_up_and_an_hour_without_its_account_counts_once():
    hours = [metering(10, 0), metering(4, 0, day="2026-06-02")]
    named = [write(f"{name}.csv", [row | {"ACCOUNT_LOCATOR": name} for row in hours]) for name in ("prod", "dev")]
    earlier = write("earlier.csv", [hours[0], metering(1, 0, day="2026-06-02")])
    assert totals(*named) == (84, 84)
    assert totals(earlier, named[0]) == (42, 42)
