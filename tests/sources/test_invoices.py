"""AWS's discounts, and the evidence that a month's billed cost is its invoice."""

import pytest
from support import command, costs, cur, current, days, focus, totals, write

import meterbook

JUNE = days("2026-06-01", "2026-06-30")
NET = "lineItem/NetUnblendedCost"


@pytest.mark.parametrize(
    "columns",
    [{NET: 45}, {"discount/TotalDiscount": -5}, {"discount": '{"edp_discount": -3.0, "private_rate_discount": -2}'}],
)
def test_a_discount_in_columns_counts_once_whether_or_not_it_is_a_row_too(columns):
    assert totals(write("a.csv", [cur(50, **columns)])) == (45, 45)
    write("parts/cur-1.csv", [cur(50, **columns)])
    write("parts/cur-2.csv", [cur(-5, "EdpDiscount", **dict.fromkeys(columns, ""))])
    assert totals("parts") == (45, 45)


def test_a_discount_that_is_only_a_row_counts_beside_blank_net_columns():
    assert totals(write("a.csv", [cur(50, **{NET: ""}), cur(-5, "BundledDiscount")])) == (45, 45)


def test_commitments_are_amortised_at_their_net_cost():
    plan = {"savingsPlan/SavingsPlanEffectiveCost": 60, "savingsPlan/NetSavingsPlanEffectiveCost": 54}
    fee = {"savingsPlan/TotalCommitmentToDate": 80, "savingsPlan/UsedCommitment": 60}
    unused = {"reservation/UnusedRecurringFee": 10, "reservation/NetUnusedRecurringFee": 9}
    rows = [
        cur(100, "SavingsPlanCoveredUsage", **plan, **{NET: 100}),
        cur(-100, "SavingsPlanNegation", **{NET: -100}),
        cur(80, "SavingsPlanRecurringFee", **fee, **{NET: 72}),
        cur(0, "DiscountedUsage", **{"reservation/EffectiveCost": 30, "reservation/NetEffectiveCost": 27, NET: 0}),
        cur(40, "RIFee", **unused, **{NET: 36}),
        cur(-12, "EdpDiscount", **{NET: 0}),
    ]
    assert totals(write("a.csv", rows)) == (108, 108)


def test_a_tags_header_may_have_spaces():
    bill = write("a.csv", [cur(4, **{"Resource Tags/User:Team": "risk"})])
    assert current(meterbook.load(bill, by="team")) == {"risk": 4}


def aws(invoice, name="a.csv"):
    return write(name, [cur(2, day=day, **{"bill/InvoiceId": invoice, "resourceTags/user:team": "ml"}) for day in JUNE])


def test_a_closed_month_is_invoiced_and_complete_but_not_to_a_team():
    page = meterbook.load(aws("881")).overview().html
    assert "Invoiced" in page
    assert "the month is complete" in page
    assert "Invoiced" not in meterbook.load(aws("881"), team="ml").overview().html


def test_blank_invoice_ids_make_a_month_provisional_in_the_history_too():
    assert command("collect", aws(""), "--history", "kept").returncode == 0
    for book in meterbook.load("a.csv"), meterbook.load(history="kept"):
        assert (book.totals["provisional"], book.totals["billed_cost"]) == (True, 60)
        assert "AWS has not closed June" in book.overview().html
        assert "Invoiced" not in book.overview().html
    assert not meterbook.load(aws("881", "final.csv"), history="kept").totals["provisional"]


AZURE = {"MeterCategory": "VM", "CostInBillingCurrency": 1, "invoiceId": "G1"}


@pytest.mark.parametrize(
    ("rows", "lack"),
    [
        (costs("2026-06-01", "2026-06-30"), "not an invoice"),
        ([{"START_TIME": day, "WAREHOUSE_NAME": "W", "CREDITS_USED": 1} for day in JUNE], "warehouses only"),
        ([{"Date": day, **AZURE} for day in JUNE], "leaves out tax"),
        ([cur(1, day=day) for day in JUNE], "does not show whether June is closed"),
        ([focus(day, 1, InvoiceId="", x_BillingAccountAgreement="EA") for day in JUNE], "does not show whether"),
    ],
)
def test_an_export_that_can_never_be_the_invoice_says_so_and_is_not_held(rows, lack):
    book = meterbook.load(write("a.csv", rows))
    page = book.overview().html
    assert lack in page
    assert not book.totals["provisional"]
    assert "Invoiced" not in page
    assert "complete" not in page


@pytest.mark.parametrize("kind", ["Edp", "PrivateRate", "Bundled", "Spp"])
def test_a_discounts_own_column_counts_once_without_a_total(kind):
    line = cur(50, **{f"discount/{kind}Discount": -5})
    assert totals(write("a.csv", [line])) == totals(write("b.csv", [line, cur(-5, f"{kind}Discount")])) == (45, 45)


@pytest.mark.parametrize("columns", [{}, {"discount/BundledDiscount": -1}])
def test_one_lines_discount_leaves_an_unrelated_row_standing(columns):
    rows = [cur(290, **{NET: 290}), cur(10, **{NET: 9}, **columns), cur(-30, "EdpDiscount", **{NET: -30})]
    assert totals(write("a.csv", rows)) == (269, 269)


def test_one_accounts_net_costs_leave_another_accounts_discount_standing():
    other = {"lineItem/UsageAccountId": "002"}
    rows = [cur(600, **other), cur(-60, "EdpDiscount", **other)]
    assert totals(write("a.csv", [cur(300, **{NET: 270})]), write("b.csv", rows)) == (810, 810)
