from decimal import Decimal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import costs, current, days, focus, write

import meterbook
from meterbook.dataset import names
from meterbook.model.money import cents


def by_team(rows, *paths, **parameters):
    return current(meterbook.load(write("bill.csv", rows), *paths, by="team", **parameters))


def test_the_first_matching_rule_wins_and_is_shown():
    rows = [
        focus("2026-06-01", 1, {"app": "ETL-7", "team": "tagged"}),
        focus("2026-06-01", 2, ResourceId="arn:Lake_1%"),
        focus("2026-06-01", 4, ResourceId="arn:lakeX1%"),
        focus("2026-06-01", 8, {"team": "tagged"}),
    ]
    rules = [
        {"tags": {"App": "etl-?"}, "pipeline": "etl"},
        {"name": "The lake", "resource": "*lake_1%", "team": "lake"},
        {"account": "001", "service": "comp*", "untagged": True, "team": "rest"},
        {"service": "Glue", "team": "nobody"},
    ]
    answer = meterbook.load(write("bill.csv", rows), rules=rules, pipelines={"etl": {"team": "data"}}).allocation()
    assert answer.tables["allocation"][["team", "rule", "amount"]].values.tolist() == [
        ["tagged", "Tag: team", 8],
        ["rest", "Rule 3: account 001, service comp*, untagged", 4],
        ["lake", "Rule 2: The lake", 2],
        ["data", "Rule 1: tag App etl-?", 1],
    ]
    assert "placed nothing this month: Rule 4" in answer.html


def test_a_dated_rule_holds_on_its_days_only():
    rows = [focus(day, 1, ResourceId="db") for day in days("2026-06-01", "2026-06-30")]
    rules = [
        {"resource": "db", "until": "2026-06-10", "team": "old"},
        {"resource": "db", "from": "2026-06-16", "team": "new"},
    ]
    assert by_team(rows, rules=rules) == {"old": 10, "new": 15, "(unowned)": 5}
    unowned = meterbook.load("bill.csv", rules=rules).coverage().tables["unowned"]
    assert unowned[["resource", "amount"]].values.tolist() == [["db", 5]]


def test_spellings_of_keys_and_values_merge():
    tags = [{"team": "Analytics"}, {" Team": "analytics "}, {"squad": "BI"}]
    spellings = {"keys": {"team": ["squad"]}, "values": {"analytics": ["bi"]}}
    assert by_team([focus("2026-06-01", 1, each) for each in tags], spellings=spellings) == {"analytics": 3}


DIRECT = [focus("2026-06-01", 30, {"team": "a"}), focus("2026-06-01", 10, {"team": "b"})]
POOLED = {"rules": [{"service": "Network", "pool": "net"}]}


@pytest.mark.parametrize(
    ("pool", "shares"),
    [
        ({"split": "even"}, {"a": 50, "b": 50}),
        ({"split": "even", "among": list("abcd")}, dict.fromkeys("abcd", 25)),
        ({"split": "fixed", "shares": {"a": 1, "b": 4}}, {"a": 20, "b": 80}),
        ({"split": "direct"}, {"a": 75, "b": 25}),
        ({"split": "usage", "unit": "GB"}, {"a": 10, "b": 90}),
    ],
)
def test_shared_cost_is_split_and_stays_apart_from_direct_cost(pool, shares):
    units = write("units.csv", "date,unit,quantity,team\n2026-06-01,gb,1,a\n2026-06-01,gb,9,b\n")
    bill = write("bill.csv", [*DIRECT, focus("2026-06-01", 100, ServiceName="Network")])
    teams = meterbook.load(bill, units, **POOLED, shared={"net": pool}).teams().tables["teams"]
    assert dict(zip(teams.team, teams.shared, strict=True)) == shares
    assert sum(teams.direct) == 40


def test_a_cluster_splits_by_node_hours_with_idle_time_as_its_own_line():
    bill = write(
        "bill.csv", [focus("2026-06-01", 240, ServiceName="Network", PricingQuantity=100, PricingUnit="Hours")]
    )
    runs = write(
        "runs.csv",
        "pipeline,finished_at,node_hours\nx,2026-06-01 03:00,50\ny,2026-06-01 04:00,25\nz,2026-06-01 04:00,9",
    )
    book = meterbook.load(bill, runs, **POOLED, shared={"net": {"split": "runs", "among": ["x", "y"]}})
    assert current(book) == {"x": 120, "y": 60, "net (idle)": 60}
    assert book.coverage().tables["coverage"].owned_share.tolist() == [0.75]


def test_a_pool_without_receivers_stays_unowned():
    rows = [focus("2026-06-01", 100, ServiceName="Network")]
    assert by_team(rows, **POOLED, shared={"net": {"split": "direct"}}) == {"(unowned)": 100}


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"rules": [{"service": "x"}]}, "rules.1: give a rule either"),
        ({"rules": [{"servce": "x", "team": "a"}]}, "Did you mean service"),
        ({**POOLED, "shared": {"nett": {"split": "even"}}}, "Did you mean nett"),
        ({**POOLED, "shared": {"net": {"split": "fixed"}}}, "needs shares"),
        ({**POOLED, "shared": {"net": {"split": "usage", "unit": "GB"}}}, "no input counts that"),
        ({**POOLED, "shared": {"net": {"split": "direct", "among": ["aa"]}}}, "Did you mean a"),
    ],
)
def test_a_rule_or_pool_that_cannot_work_is_named(parameters, message):
    with pytest.raises(meterbook.InputError, match=message):
        by_team(DIRECT, **parameters)


def test_a_tag_of_identifiers_is_called_out_and_folded(monkeypatch):
    monkeypatch.setattr(names, "MAX_NAMES", 50)
    book = meterbook.load(
        write("bill.csv", [focus("2026-06-01", 1, {"run": str(n)}) for n in range(1200)]), by="tag:run"
    )
    assert (len(current(book)), current(book)["(other values)"]) == (51, 1150)
    assert "run (1,200 values)" in book.coverage().html


TEAMS, DAYS = st.sampled_from("abc"), st.sampled_from(["2026-05-20", "2026-06-01", "2026-06-17"])
CHARGES = st.tuples(DAYS, st.decimals(-50, 500, places=4), st.sampled_from("xyz"), st.none() | TEAMS, st.integers(0, 9))
CONDITIONS = st.fixed_dictionaries(
    {},
    optional={
        "service": st.sampled_from("xy*"),
        "resource": st.sampled_from(["r-x", "*y"]),
        "from": DAYS,
        "untagged": st.booleans(),
    },
)
TARGETS = st.one_of(
    st.fixed_dictionaries({kind: names})
    for kind, names in (("team", TEAMS), ("pipeline", TEAMS), ("pool", st.sampled_from("pqr")))
)
POOLS = {
    "p": {"split": "direct"},
    "q": {"split": "fixed", "shares": {"a": 1, "b": 2, "d": 4}},
    "r": {"split": "even", "to": "pipeline"},
}


@given(st.lists(CHARGES, max_size=12), st.lists(st.tuples(CONDITIONS, TARGETS), max_size=5))
@settings(derandomize=True, deadline=None, max_examples=25, suppress_health_check=list(HealthCheck))
def test_no_set_of_rules_creates_or_loses_a_cent(charges, rules):
    charges = [("2026-05-01", Decimal(1), "x", None, 1), ("2026-06-30", Decimal("0.005"), "x", "a", 1), *charges]
    rows = [
        focus(
            day, cost, team and {"team": team}, ServiceName=service, ResourceId=f"r-{service}", PricingQuantity=quantity
        )
        for day, cost, service, team, quantity in charges
    ]
    whole = cents(sum(cost for day, cost, *_ in charges if day >= "2026-06"))
    book = meterbook.load(write("bill.csv", rows), month="2026-06", rules=[a | b for a, b in rules], shared=POOLS)
    assert book.totals["effective_cost"] == book.totals["billed_cost"] == whole
    assert sum(current(book).values()) == sum(book.allocation().tables["allocation"].amount) == whole
    for teams in book.teams().tables.values():
        assert sum(teams.direct) + sum(teams.shared) == whole
    for bridge in (*book.bridge().tables.values(), book.invoice().tables["invoice_bridge"]):
        assert sum(bridge.amount[:-1]) == bridge.amount.iloc[-1]


def test_a_pipelines_share_of_a_pool_goes_to_the_team_that_paid_most_for_it():
    rows = costs("2026-06-01", "2026-06-01", cost=50, team="brief") + costs("2026-06-02", "2026-06-30", team="long")
    rows += costs("2026-06-01", "2026-06-30", "", cost=1, service="Support")
    pool = {"rules": [{"service": "Support", "pool": "p"}], "shared": {"p": {"split": "direct", "to": "pipeline"}}}
    assert current(meterbook.load(write("costs.csv", rows), by="team", **pool)) == {"brief": 50, "long": 320}


def test_a_share_of_a_pool_does_not_make_a_pipeline_that_was_handed_over_look_shared():
    rows = costs("2026-06-01", "2026-06-20", team="old") + costs("2026-06-21", "2026-06-30", team="new")
    rows += costs("2026-06-01", "2026-06-30", "", cost=1, service="Support")
    pool = {"rules": [{"service": "Support", "pool": "p"}], "shared": {"p": {"split": "direct", "to": "pipeline"}}}
    lines = meterbook.load(write("costs.csv", rows), **pool).attribution().tables["attribution"]
    assert lines[["name", "owner"]].values.tolist() == [["etl", "new"]]
