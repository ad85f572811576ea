"""Each line, incident and finding has one answer to whose it is."""

import pytest
from support import costs, days, write

import meterbook
from meterbook.model.parameters import Parameters
from meterbook.starting.starter import write_starter

MAY, JUNE = ("2026-05-01", "2026-05-31"), ("2026-06-01", "2026-06-30")


def incidents(**parameters):
    found = meterbook.load("costs.csv", **parameters).incidents().tables["incidents"]
    return found[["name", "kind", "excess_cost", "owner", "id"]].values.tolist()


def test_a_line_that_teams_share_has_no_single_owner():
    rows = costs("2026-05-01", JUNE[1], "etl", 5, team="a", service="Glue")
    for team, cost in (("a", 50), ("b", 10), ("c", 10)):
        rows += costs(*MAY, "", cost, team=team, service="EC2") + costs(*JUNE, "", cost * 2, team=team, service="EC2")
    book = meterbook.load(write("costs.csv", rows))
    assert book.attribution().tables["attribution"].owner.tolist() == [None, "a"]
    assert "3 teams" in book.attribution().html
    assert "It is shared by a, b and c." in book.attribution_overview().html
    assert "No team" not in book.attribution_overview().html


def test_a_pipeline_without_a_team_is_unowned_where_teams_are_used(tmp_path):
    rows = costs(*JUNE, "etl", 30, team="data") + costs(*JUNE, "stray", 10, team="")
    coverage = meterbook.load(write("costs.csv", rows)).coverage()
    assert coverage.tables["coverage"].owned_share.tolist() == [0.75]
    assert coverage.tables["unowned"][["pipeline", "amount"]].values.tolist() == [["stray", 300]]
    write_starter(Parameters(inputs=["costs.csv"]), tmp_path / "params.yaml")
    assert '{tags: {pipeline: "stray"}, team: TEAM}  # $300' in (tmp_path / "params.yaml").read_text()
    ruled = meterbook.load("costs.csv", rules=[{"tags": {"pipeline": "stray"}, "team": "data"}])
    assert "Every amount has an owner" in ruled.coverage().html


def test_a_pipeline_is_an_owner_only_while_nothing_names_a_team():
    write("costs.csv", costs(*JUNE, "etl") + costs(*JUNE, "stray"))
    for parameters, share in (({}, 1), ({"pipelines": {"etl": {"team": "data"}}}, 0.5)):
        assert meterbook.load("costs.csv", **parameters).coverage().tables["coverage"].owned_share.tolist() == [share]


@pytest.mark.parametrize(("last_old", "first_new"), [("2026-05-31", "2026-06-01"), ("2026-06-09", "2026-06-10")])
def test_a_pipeline_that_was_handed_over_is_the_new_teams(last_old, first_new):
    rows = costs("2026-03-01", last_old, cost=100, team="old") + costs(first_new, "2026-06-19", cost=100, team="new")
    rows += costs("2026-06-20", JUNE[1], cost=200, team="new") + costs("2026-03-01", JUNE[1], "other", team="old")
    book = meterbook.load(write("costs.csv", rows))
    found = [*book.drivers().findings, *book.incidents().findings]
    assert [finding.owner for finding in found if finding.subject == "etl"] == ["new", "new"]
    assert book.drivers().frame[["slice", "change"]].values.tolist()[0] == ['{"pipeline": "etl"}', 1000]
    assert incidents(team="new") == incidents()
    assert incidents(team="old") == []


@pytest.mark.parametrize(("pipeline", "name"), [("clicks", "clicks"), ("", "EC2 (data)")])
def test_grouping_and_team_do_not_change_an_incident(pipeline, name):
    whole, data = ("2026-03-01", JUNE[1]), {"team": "data", "service": "EC2"}
    rows = costs("2026-03-01", "2026-06-10", pipeline, 40, **data) + costs("2026-06-11", JUNE[1], pipeline, 80, **data)
    write("costs.csv", rows + costs(*whole, "orders", 4000, **data) + costs(*whole, "", 900, team="ml", service="EC2"))
    company = incidents()
    assert [row[:4] for row in company] == [[name, "step", 800, "data"]]
    assert incidents(by="team") == incidents(by="team", team="data") == incidents(by="service") == company
    assert incidents(team="ml") == []


def test_a_teams_report_speaks_of_that_team():
    write("costs.csv", costs(*JUNE, "etl", team="data") + costs(*JUNE, "train", team="ml"))
    page = meterbook.load("costs.csv", team="data", budgets={"data": 500, "ml": 100}).teams().html
    assert "data spent $300.00, and is within its budget of $500" in page
    assert "spent the most" not in meterbook.load("costs.csv", team="data").teams().html


@pytest.mark.parametrize(
    ("last_dear", "company", "old", "new"),
    [("2026-06-08", [100, "old"], [[100, "old"]], []), (JUNE[1], [2300, "new"], [[800, "old"]], [[1500, "new"]])],
)
def test_each_team_has_the_excess_that_it_paid_around_a_handover(last_dear, company, old, new):
    rows = costs("2026-04-01", "2026-06-15", cost=50, team="old") + costs("2026-06-16", JUNE[1], cost=50, team="new")
    dear = days("2026-06-08", last_dear)
    dates = days("2026-04-01", JUNE[1])
    write("costs.csv", [row | {"cost": 150} if day in dear else row for day, row in zip(dates, rows, strict=True)])
    found = [[row[2:4] for row in incidents(team=team)] for team in (None, "old", "new")]
    assert found == [[company], old, new]


@pytest.mark.parametrize(("split", "later", "excess"), [("even", 500, [[2250, "a"]]), ("direct", 50, [])])
def test_a_pools_payer_sees_its_share_of_a_rise_but_no_move_of_the_split(split, later, excess):
    rows = costs("2026-04-01", JUNE[1], "etl", 100, team="a", service="EC2")
    for span, other, pooled in ((("2026-04-01", "2026-06-20"), 100, 50), (("2026-06-21", JUNE[1]), 900, later)):
        rows += costs(*span, "ml", other, team="b", service="EC2") + costs(*span, "", pooled, team="", service="VPC")
    write("costs.csv", rows)
    pool = {"rules": [{"service": "VPC", "pool": "net"}], "shared": {"net": {"split": split}}}
    assert [row[2:4] for row in incidents(team="a", **pool)] == excess
    assert ("2 teams share it" in meterbook.load("costs.csv", **pool).incidents().html) == bool(excess)
