"""Discounts, credits, tax and commitments follow the usage that they arose from."""

import json
import random
from decimal import Decimal

import pytest
from support import cur, days, focus, totals, write

import meterbook
from meterbook.model.money import cents

ML, RISK = {"team": "ml"}, {"team": "risk"}
FIRST, SECOND = "2026-06-01", "2026-06-02"


def paid(rows, **parameters):
    """Billed and effective cost by team."""
    charges = meterbook.load(write("bill.csv", rows), month="2026-06", **parameters).charges
    sums = charges.groupby(charges.team.fillna("nobody"))[["billed_cost", "effective_cost"]].sum().round(2)
    return {team: (billed, effective) for team, billed, effective in sums.itertuples() if billed or effective}


def both(**amounts):
    return {team: (amount, amount) for team, amount in amounts.items()}


def aws(cost, kind="Usage", team=None, sku="BoxUsage", service="AmazonEC2", **columns):
    named = {"lineItem/UsageType": sku, "lineItem/ProductCode": service, "resourceTags/user:team": team}
    return cur(cost, kind, **{"lineItem/UsageAmount": 1, **named, **columns})


def covered(list_cost, cost, team):
    return aws(list_cost, "SavingsPlanCoveredUsage", team, **{"savingsPlan/SavingsPlanEffectiveCost": cost})


def plan_fee(cost, used):
    columns = {"savingsPlan/TotalCommitmentToDate": cost, "savingsPlan/UsedCommitment": used}
    return aws(cost, "SavingsPlanRecurringFee", sku="ComputeSP", service="ComputeSavingsPlans", **columns)


def credit(cost, day=FIRST, **columns):
    return focus(day, cost, ChargeCategory="Credit", **columns)


DISCOUNTED = [aws(800, team="ml"), aws(200), aws(-200, "EdpDiscount", sku="")]


def test_a_discount_does_not_net_unowned_usage_away():
    assert paid(DISCOUNTED) == both(ml=640, nobody=160)
    book = meterbook.load("bill.csv")
    assert book.coverage().tables["coverage"].owned_share.tolist() == [pytest.approx(0.8)]
    assert book.coverage().tables["unowned"].amount.tolist() == [200, -40]
    reasons = meterbook.load("bill.csv", team="ml").allocation().tables["allocation"]
    assert reasons[["rule", "amount"]].values.tolist() == [
        ["Tag: team", 800],
        ["Follows usage: a discount on the same service", -160],
    ]


def test_a_discount_is_told_from_unowned_usage_of_its_own_sku_and_day():
    assert paid([aws(800, team="ml"), aws(200), aws(-100, "EdpDiscount")]) == both(ml=720, nobody=180)


def test_where_discounts_carry_tags_the_untagged_one_is_for_untagged_usage():
    rows = [aws(800, team="ml"), aws(-80, "EdpDiscount", "ml"), aws(200), aws(-20, "EdpDiscount")]
    assert paid(rows) == both(ml=720, nobody=180)


USAGE = [
    focus(FIRST, 100, {"team": "a"}, SkuId="small", ResourceId="one"),
    focus(FIRST, 100, {"team": "b"}, SkuId="small", ResourceId="two"),
    focus(FIRST, 200, {"team": "c"}, SkuId="large"),
    focus(FIRST, 400, {"team": "d"}, ServiceName="Storage"),
    focus(FIRST, 800, {"team": "e"}, SubAccountId="002"),
    focus(FIRST, 1600, {"team": "f"}, ProviderName="Other"),
]


@pytest.mark.parametrize(
    ("columns", "parts"),
    [
        ({"SkuId": "small", "ResourceId": "TWO"}, {"b": 16}),
        ({"SkuId": "small", "ResourceId": "gone"}, {"a": 8, "b": 8}),
        ({}, {"a": 4, "b": 4, "c": 8}),
        ({"ServiceName": "Other"}, {"a": 2, "b": 2, "c": 4, "d": 8}),
        ({"ServiceName": "Other", "SubAccountId": ""}, {"a": 1, "b": 1, "c": 2, "d": 4, "e": 8}),
    ],
)
@pytest.mark.parametrize(("category", "sign"), [("Credit", -1), ("Tax", 1)])
def test_a_charge_is_matched_as_narrowly_as_its_row_allows(columns, parts, category, sign):
    found = paid([*USAGE, focus(FIRST, 16 * sign, ChargeCategory=category, **columns)])
    usage = {json.loads(row["Tags"])["team"]: row["BilledCost"] for row in USAGE}
    assert found == both(**{team: cost + sign * parts.get(team, 0) for team, cost in usage.items()})


@pytest.mark.parametrize("sku", ["small", ""])
@pytest.mark.parametrize(("category", "cost"), [("Credit", -30), ("Usage", -30), ("Tax", 30)])
def test_a_charge_for_a_resource_that_is_no_longer_used_goes_to_its_last_owner(category, cost, sku):
    def used(day, cost, team, resource="old"):
        return focus(day, cost, {"team": team}, SkuId="small", ResourceId=resource)

    rows = [used("2026-04-01", 900, "first"), used("2026-04-20", 10, "ml"), used("2026-07-01", 500, "next")]
    rows += [
        used(FIRST, 100, "risk", "other"),
        focus(SECOND, cost, ChargeCategory=category, SkuId=sku, ResourceId="OLD"),
    ]
    charges = meterbook.load(write("bill.csv", rows), month="2026-06").charges
    june = charges[charges.day.dt.month == 6]
    assert june.groupby("team").effective_cost.sum().to_dict() == {"ml": cost, "risk": 100}


def test_a_credit_for_a_resource_that_nobody_owned_stays_unowned():
    rows = [focus("2026-05-31", 100, ResourceId="old"), focus(FIRST, 100, RISK), credit(-30, ResourceId="old")]
    assert paid(rows) == both(nobody=70, risk=100)


def test_a_credit_follows_its_day_unless_it_is_larger_and_tax_follows_the_month():
    rows = [focus(FIRST, 100, ML), focus(SECOND, 300, RISK)]
    assert paid([*rows, credit(-40)]) == both(ml=60, risk=300)
    assert paid([*rows, credit(-200)]) == both(ml=50, risk=150)
    assert paid([*rows, focus(FIRST, 40, ChargeCategory="Tax")]) == both(ml=110, risk=330)


def test_a_correction_of_unowned_usage_stays_unowned():
    rows = [focus(FIRST, 100, ML), focus(FIRST, 50, PricingQuantity=5), focus(SECOND, -20, PricingQuantity=-2)]
    assert paid(rows) == both(ml=100, nobody=30)


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ({"charge": ["discount"]}, both(ml=800, nobody=200, central=-200)),
        ({"untagged": True}, both(ml=640, central=160)),
        ({"untagged": True, "service": "AmazonEC2"}, both(ml=640, central=160)),
    ],
)
def test_a_rule_takes_a_charge_that_it_names_and_not_one_that_it_sweeps_up(rule, expected):
    assert paid(DISCOUNTED, rules=[{**rule, "team": "central"}]) == expected


def test_a_discount_on_pooled_usage_is_shared_with_it():
    shared = {"rest": {"split": "fixed", "shares": {"a": 1, "b": 3}}}
    assert paid(DISCOUNTED, rules=[{"untagged": True, "pool": "rest"}], shared=shared) == both(ml=640, a=40, b=120)


PLAN = [covered(100, 60, "ml"), aws(-100, "SavingsPlanNegation"), aws(50, team="risk", sku="EBS:VolumeUsage.gp3")]


def test_a_team_is_billed_for_the_plan_that_it_used_and_nobody_for_the_rest():
    assert paid([*PLAN, plan_fee(80, used=60)]) == both(ml=60, risk=50, nobody=20)
    assert totals("bill.csv", team="ml") == (60, 60)
    assert "unused" not in meterbook.load("bill.csv", team="ml").commitments().html
    rule = {"service": "ComputeSavingsPlans", "team": "finance"}
    assert paid([*PLAN, plan_fee(80, used=60)], rules=[rule]) == {"ml": (0, 60), "risk": (50, 50), "finance": (80, 20)}


def test_a_plan_without_amortisation_columns_still_follows_its_usage():
    fee = aws(60, "SavingsPlanRecurringFee", service="ComputeSavingsPlans")
    assert paid([aws(100, "SavingsPlanCoveredUsage", "ml"), aws(-100, "SavingsPlanNegation"), fee]) == both(ml=60)


def test_a_reservation_and_a_plan_each_follow_their_own_usage():
    reserved = aws(0, "DiscountedUsage", "risk", service="AmazonRDS", **{"reservation/EffectiveCost": 90})
    fee = aws(40, "RIFee", service="AmazonRDS", **{"reservation/UnusedRecurringFee": 30})
    assert paid([*PLAN[:2], plan_fee(60, used=60), reserved, fee]) == {
        "ml": (60, 60),
        "risk": (30, 90),
        "nobody": (10, 30),
    }


def test_coverage_counts_only_what_a_commitment_can_cover():
    rows = [*PLAN, plan_fee(60, used=60), aws(20, sku="BoxUsage:c5.large"), aws(9, sku="SpotUsage:c5.large")]
    assert meterbook.load(write("bill.csv", rows)).commitments().summary["commitments"]["coverage"] == 0.75


def test_a_focus_purchase_follows_covered_usage_in_any_account():
    rows = [
        focus(FIRST, 1000, ChargeCategory="Purchase", ServiceName="Plans", EffectiveCost=0),
        focus(SECOND, 0, ML, EffectiveCost=75, CommitmentDiscountStatus="Used", SubAccountId="002"),
        focus(SECOND, 0, EffectiveCost=25, CommitmentDiscountStatus="Unused", ServiceName="Plans"),
        focus(SECOND, 10, RISK),
    ]
    assert paid(rows) == {"ml": (750, 75), "nobody": (250, 25), "risk": (10, 10)}


def test_azures_purchase_follows_the_usage_in_the_amortized_export():
    def azure(cost, kind, model="Reservation", tags="", service="Virtual Machines"):
        labels = {"ChargeType": kind, "PricingModel": model, "Tags": tags, "MeterCategory": service}
        return {"Date": "06/01/2026", "CostInBillingCurrency": cost, "SubscriptionId": "s", **labels}

    ml, licence = json.dumps(ML), azure(7, "Purchase", "OnDemand", service="Licence")
    write("azure/actual.csv", [azure(400, "Purchase"), azure(0, "Usage", tags=ml), licence])
    write("azure/amortized.csv", [azure(30, "Usage", tags=ml), azure(10, "UnusedReservation"), licence])
    assert totals("azure", team="ml") == (300, 30)


def test_googles_tax_follows_its_project():
    def google(cost, project, team=None, kind="regular"):
        labels = json.dumps([{"key": "team", "value": team}] if team else [])
        names = {"project.id": project, "service.description": "Run" if team else "Invoice", "labels": labels}
        return {"usage_start_time": FIRST, "cost": cost, "cost_type": kind, "currency": "USD", **names}

    rows = [google(100, "p", "ml"), google(300, "q", "risk"), google(10, "p", kind="tax")]
    assert paid([*rows, google(-40, "", kind="adjustment")]) == both(ml=100, risk=270)


def random_bill(chance):
    rows = [focus(FIRST, 1, {"team": team}) for team in "abc"]
    for _ in range(40):
        cost, day = Decimal(chance.randint(1, 10**7)) / 10**4, chance.choice(days(FIRST, "2026-06-04"))
        kind = chance.choice(
            [
                *[{}] * 4,
                {"BilledCost": 0, "CommitmentDiscountStatus": chance.choice(["Used", "Used", "Unused"])},
                {"ChargeCategory": "Purchase", "EffectiveCost": 0},
                {"ChargeCategory": "Tax", "ChargePeriodEnd": "2026-07-01T00:00:00Z"},
                {"ChargeCategory": chance.choice(["Usage", "Credit"]), "BilledCost": -cost, "EffectiveCost": -cost},
            ]
        )
        tags = chance.choice([None, None, None, {"team": chance.choice("abc")}, {"pipeline": "etl"}])
        labels = {name: chance.choice(["x", "y", ""]) for name in ("ServiceName", "SkuId", "ResourceId")}
        rows.append(focus(day, cost, tags, **{"SubAccountId": chance.choice("12"), **labels, **kind}))
    return rows


@pytest.mark.parametrize("seed", range(4))
def test_teams_sum_to_the_bill_and_each_report_is_its_line_of_the_companys(seed):
    chance = random.Random(seed)
    rows = random_bill(chance)
    rules = [
        {"service": "x", "untagged": True, "pool": "even"},
        {"sku": "y", "pool": "direct"},
        {"resource": "x", "team": "a"},
        {"charge": ["tax"], "account": "1", "team": "b"},
        {"account": "2", "until": SECOND, "team": "c"},
    ]
    shared = {"even": {"split": "even"}, "direct": {"split": "direct"}}
    parameters = {"rules": chance.sample(rules, 3), "shared": shared, "month": "2026-06"}
    company = meterbook.load(write("bill.csv", rows), **parameters)
    exact = tuple(sum(Decimal(row[column]) for row in rows) for column in ("BilledCost", "EffectiveCost"))
    data = company._data
    assert data.db.rows(f"SELECT sum(billed), sum(effective) FROM {data.ledger.rows}") == [exact]

    lines = dict(company.teams().tables["teams"][["team", "total"]].values)
    assert sum(lines.values()) == cents(exact[1])
    reports = {team: totals("bill.csv", team=team, **parameters) for team in "abc"}
    assert {team: effective for team, (_, effective) in reports.items()} == {team: lines[team] for team in "abc"}
    billed = company.charges.groupby(company.charges.team.fillna("nobody")).billed_cost.sum()
    rest = cents(exact[0]) - sum(amount for amount, _ in reports.values())
    assert float(rest) == pytest.approx(billed.get("nobody", 0), abs=0.01)
    assert all(float(reports[team][0]) == pytest.approx(billed[team], abs=0.01) for team in "abc")
