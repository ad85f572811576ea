import json
from decimal import Decimal
from pathlib import Path

import numpy as np
import pytest
import yaml
from jsonschema import Draft202012Validator
from support import command, costs, current, days, focus, write

import meterbook
from meterbook.model.shipped import EXAMPLE_PARAMETERS


def steps(answer, name):
    return {row.step: row.amount for row in answer.tables[name].itertuples() if row.amount}


def sku(name, first, last, quantity, price):
    return [focus(day, quantity * price, SkuId=name, PricingQuantity=quantity) for day in days(first, last)]


def test_the_bridge_tells_days_volume_price_new_and_gone_apart():
    rows = sku("a", "2026-05-01", "2026-05-31", 10, 1) + sku("a", "2026-06-01", "2026-06-30", 20, 3)
    rows += sku("old", "2026-05-01", "2026-05-31", 1, 1) + sku("new", "2026-06-01", "2026-06-30", 1, 2)
    assert steps(meterbook.load(write("a.csv", rows)).bridge(), "bridge") == {
        "previous": 341, "day count": -10, "volume": 300, "price": 1200, "new": 60, "gone": -31, "current": 1860,
    }  # fmt: skip


def test_without_quantities_the_bridge_claims_neither_volume_nor_price():
    rows = costs("2026-07-01", "2026-07-31") + costs("2026-08-01", "2026-08-31", cost=11)
    assert steps(meterbook.load(write("a.csv", rows)).bridge(), "bridge")["volume or price"] == 31


def test_the_invoice_is_reached_from_effective_cost():
    june = {"BillingPeriodStart": "2026-06-01"}
    rows = [
        focus("2026-06-01", 0, BilledCost=365, ChargeCategory="Purchase", **june),
        focus("2026-06-02", 24, BilledCost=0, CommitmentDiscountStatus="Used", **june),
        focus("2026-06-02", 6, BilledCost=0, CommitmentDiscountStatus="Unused", **june),
        focus("2026-06-02", 8, **june),
        focus("2026-06-02", 0, BilledCost=3, ChargeCategory="Tax", **june),
        focus("2026-06-30", 7, BillingPeriodStart="2026-07-01", ServiceName="Late"),
        focus("2026-05-31", 2, **june),
    ]
    book = meterbook.load(write("a.csv", rows), month="2026-06")
    assert list(steps(book.invoice(), "invoice_bridge").values()) == [45, -7, 2, -30, 365, 3, 378]
    assert book.commitments().summary["commitments"] == {"used": 24, "unused": 6, "coverage": 0.75}


def test_a_part_month_is_forecast_and_set_against_its_budget():
    book = meterbook.load(
        write("a.csv", costs("2026-01-01", "2026-06-10", team="ml")), month="2026-06", budgets={"ML": 250}
    )
    outlook = book.outlook().summary["outlook"]
    assert (outlook["month_end"]["forecast"], outlook["year_end"]["forecast"]) == (300, 3650)
    assert outlook["month_end"]["low"] < 300 < outlook["month_end"]["high"]
    assert repr(book.teams()) == "ML is on course to be $50.00 over its budget of $250."


def test_the_forecasts_range_holds_about_four_times_in_five():
    held = []
    for seed in range(6):
        rng, span = np.random.default_rng(seed), days("2024-01-01", "2026-06-30")
        level = 1000 * np.exp(rng.normal(0.0005, 0.01, len(span)).cumsum() + rng.normal(0, 0.1, len(span)))
        path = write(
            f"{seed}.csv", [{"date": d, "pipeline": "a", "cost": round(c, 2)} for d, c in zip(span, level, strict=True)]
        )
        held += meterbook.load(path).outlook().tables["outlook_record"].within_range.tolist()
    assert len(held) == 72 and 0.65 < np.mean(held) < 0.92


def test_cost_per_run_and_per_unit():
    write("a.csv", costs("2026-05-01", "2026-05-31", team="ml") + costs("2026-06-01", "2026-06-30", cost=20, team="ml"))
    write("runs.csv", [{"pipeline": "etl", "finished_at": f"{day} 03:00"} for day in days("2026-05-01", "2026-06-30")])
    write("units.csv", "month;unit;quantity\n2026-05;order;3100\n2026-06;order;12000\n")
    found = meterbook.load(".").unit_costs().tables["unit_costs"]
    assert found[["unit", "previous_unit_cost", "unit_cost"]].values.tolist() == [["order", 0.1, 0.05], ["run", 10, 20]]


def test_check_describes_each_file_and_lists_every_problem():
    write("x/good.csv", costs("2026-06-01", "2026-06-30", currency="EUR"))
    assert "plain costs; 30 rows; 2026-06-01 to 2026-06-30; EUR: billed €300.00" in command("check", "x").stdout
    write("x/empty.csv", "")
    write("x/odd.csv", "date,pipeline,cost\n2026-06-01,a,ten\n")
    write("x/twice.csv", costs("2026-06-01", "2026-06-30", cost=11, currency="EUR"))
    done = command("check", "x", "absent.csv", "-p", "mnth=1")
    assert done.returncode == 2
    for problem in ("5 to fix", "Did you mean month", "absent.csv: no such", "is empty", "cost is 'ten'", "same spend"):
        assert problem in done.stderr


def test_init_proposes_keys_and_rules_that_work_once_uncommented():
    rows = [
        focus("2026-06-01", 60, {"Squad": "ml", "env": "p"}),
        focus("2026-06-01", 40, ResourceId='lake "1"\nb', ServiceName="S3"),
    ]
    assert command("init", write("data/bill.csv", rows), "--out", "conf/p.yaml").returncode == 0
    text = Path("conf/p.yaml").read_text()
    assert '"Squad": 60%' in text
    assert meterbook.load(file="conf/p.yaml").totals["effective_cost"] == 100
    wanted = ("# spellings", "#   keys", "#     team", "# rules", "#   - {resource")
    write("conf/p.yaml", "\n".join(line[2:] if line.startswith(wanted) else line for line in text.splitlines()))
    with pytest.raises(meterbook.InputError, match="in place of TEAM"):
        meterbook.load(file="conf/p.yaml")
    write("conf/p.yaml", Path("conf/p.yaml").read_text().replace("TEAM", "lake"))
    assert current(meterbook.load(file="conf/p.yaml", by="team")) == {"ml": 60, "lake": Decimal(40)}
    assert command("init", "data", "--out", "conf/p.yaml").returncode == 2


@pytest.mark.parametrize(("change", "is_valid"), [({}, True), ({"mnth": "2026-01"}, False)])
def test_the_schema_checks_a_parameter_file(change, is_valid):
    validator = Draft202012Validator(json.loads(command("schema").stdout))
    assert (
        validator.is_valid(json.loads(json.dumps(yaml.safe_load(EXAMPLE_PARAMETERS.read_text()), default=str)) | change)
        is is_valid
    )
