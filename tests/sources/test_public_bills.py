import json
from decimal import Decimal

import pytest
from support import command, summary, table, totals

import meterbook
from meterbook.model.money import cents


@pytest.mark.parametrize("provider", ["aws", "azure", "focus", "gcp"])
def test_each_public_bill_read_alone_has_its_expected_totals(samples, provider):
    expected = json.loads((samples / "expected.json").read_text())
    bills = {name: facts for name, facts in expected.items() if name.startswith(f"billing/{provider}/")}
    assert bills
    for name, facts in bills.items():
        if not facts["rows"]:
            with pytest.raises(meterbook.InputError, match="no rows"):
                totals(samples / name)
        for month, amounts in facts["by_usage_month"].items():
            assert totals(samples / name, month=month)[1] == cents(Decimal(amounts["effective"])), name
        for month, amounts in facts["by_billing_month"].items():
            month = facts["usage_months"][0] if month == "(none)" else month
            assert totals(samples / name, month=month)[0] == cents(Decimal(amounts["billed"])), name


def test_october_of_the_real_bill_lists_the_doubling_of_glue(samples):
    done = command("run", "monthly", samples / "billing/aws/workshop", "-p", "month=2018-10")
    assert done.returncode == 0, done.stderr
    found = summary("outputs/monthly/2018-10")
    assert (found["billed_cost"], found["effective_cost"]) == (Decimal("4064.48"), Decimal("4195.96"))
    assert found["findings"][0]["headline"].startswith("AWSGlue doubled on 10 October")
    first = table("outputs/monthly/2018-10", "incidents")[0]
    assert (first["name"], first["kind"], first["started_on"]) == ("AWSGlue", "step", "2018-10-10")


def test_december_is_the_default_and_glue_explains_the_fall(samples):
    title = meterbook.load(samples / "billing/aws/workshop").overview().summary["title"]
    assert title == "December: $540, down $3,093; the disappearance of AWSGlue explains most of the fall"


def test_two_versions_of_a_real_month_are_refused(samples):
    with pytest.raises(meterbook.InputError, match=r"not-final\.csv and .*06-01\.csv cover the same spend"):
        totals(samples / "billing/aws/koku_2023-06-01-not-final.csv", samples / "billing/aws/koku_2023-06-01.csv")
