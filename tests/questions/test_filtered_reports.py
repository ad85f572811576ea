"""Every figure of a filtered report obeys its filter, or the report refuses it."""

import json

import pytest
from support import days, focus, nightly, write

import meterbook
from meterbook.model.errors import InputError


def bill():
    """From 10 June, one unowned machine in each region costs more. Two teams' costs are steady."""
    rows = []
    for day in days("2026-04-01", "2026-06-30"):
        for region, later in (("eu", 300), ("us", 2000)):
            cost = later if str(day) >= "2026-06-10" else 100
            rows.append(focus(day, cost, RegionId=region, ResourceId=f"{region}-box"))
        for team in ("ml", "secret"):
            tags = {"team": team, "pipeline": f"{team}_job"}
            rows.append(focus(day, 10, tags, RegionId="eu", ServiceName="Storage", ResourceId=f"{team}-disk"))
    return write("bill.csv", rows)


def test_resources_are_those_that_match():
    book = meterbook.load(bill(), where={"region": "eu"})
    assert book.coverage().tables["unowned"][["resource", "amount"]].values.tolist() == [["eu-box", 900 + 21 * 300]]
    assert "Most of it comes from eu-box" in book.incident_details().html


def test_a_filtered_page_asks_for_nothing_that_was_given():
    given = {
        "deadline": "06:00",
        "budgets": {"ml": 5},
        "rules": [{"resource": "us-box", "team": "ml"}],
        "verdicts": [{"name": "Compute (no pipeline)", "started_on": "2026-06-10", "verdict": "planned"}],
    }
    book = meterbook.load(bill(), write("runs.csv", nightly()), where={"service": "Storage"}, **given)
    answers = (book.overview, book.teams, book.allocation, book.commitments, book.anomalies_overview)
    page = "".join(answer().html for answer in answers)
    untrue = ("No runs", "judge deadlines", "Set budgets", "placed nothing", "fit no incident", "No commitments on")
    assert [text for text in untrue if text in page] == []


@pytest.mark.parametrize(
    "first_screen", ["health", "margin_overview", "queries_overview", "capacity_overview", "review_overview"]
)
def test_a_report_that_is_not_about_the_bill_refuses_a_filter(first_screen):
    book = meterbook.load(bill(), write("runs.csv", nightly()), where={"region": "eu"})
    with pytest.raises(InputError, match=f"so {first_screen.removesuffix('_overview')} cannot follow it"):
        getattr(book, first_screen)()


@pytest.mark.parametrize(
    ("where", "clause", "cost"),
    [
        ({"team": ["ml", "secret"]}, "team is ml", 300),
        ({"team": "!secret"}, "team is within ml", 300),
        ({"pipeline": "secret_job"}, "pipeline is outside ml", 0),
        ({"resource": ["*-disk", "!secret-disk"]}, "resource is *-disk", 300),
        ({"tag:team": "secret", "region": "eu"}, "team tag is outside ml and region is eu", 0),
    ],
)
def test_a_teams_report_does_not_word_another_teams_names(where, clause, cost):
    screen = meterbook.load(bill(), team="ml", where=where).overview()
    assert f"where {clause}:" in screen.summary["title"]
    assert screen.summary["effective_cost"] == cost
    assert "secret" not in json.dumps(screen._repr_mimebundle_())


def test_a_team_without_matching_cost_is_told_so_and_asked_for_no_input():
    book = meterbook.load(bill(), write("runs.csv", nightly()), team="ml", where={"region": "us"})
    assert book.overview().summary["title"] == "June, where region is us: nothing was spent"
    answers = (book.attribution, book.bridge, book.allocation, book.incidents, book.incident_details)
    assert [repr(answer()) for answer in answers if "Add " in repr(answer())] == []
