"""A series is followed through a rename, and an incident's pace is that of its latest level and its own rhythm."""

from datetime import date

import pytest
from support import days, write

import meterbook


def rows(name, levels, on=None, **columns):
    """A cost that takes each level from a month and day on. It is charged daily, or `on` one day of each month."""
    found = []
    for day in days("2026-06-01", "2026-11-30"):
        cost = [0, *(level for start, level in levels.items() if day >= date(2026, *start))][-1]
        if cost and on in (None, day.day):
            found.append({"date": day, "pipeline": name, "cost": cost, "team": "ml", "service": "GPU", **columns})
    return found


def answer(lines, **parameters):
    steady = rows("steady", {(6, 1): 1000}, team="web", service="S3")
    return meterbook.load(write("costs.csv", steady + lines), **parameters).incidents()


@pytest.mark.parametrize(("rose", "excess"), [((10, 12), 18_000), ((11, 3), 16_800), ((11, 9), 13_200)])
@pytest.mark.parametrize("old_stops", [(11, 12), (11, 15)])
def test_a_rise_stays_open_through_a_rename(rose, excess, old_stops):
    found = answer(rows("old", {(6, 1): 300, rose: 900, old_stops: 0}) + rows("new", {(11, 12): 900}))
    (rise,) = found.findings
    assert (found.summary["incident_excess"], rise.yearly_cost) == (excess, 219_000)
    assert rise.action == "Fix or accept the rise in new" and rise.headline.startswith("old (now new) rose")


def test_a_rise_keeps_its_id_and_verdict_through_two_renames():
    lines = rows("a", {(6, 1): 300, (10, 12): 900, (11, 5): 0})
    lines += rows("b", {(11, 5): 900, (11, 20): 0}) + rows("c", {(11, 20): 900})
    (key,) = answer(lines, month="2026-10").tables["incidents"].id
    table = answer(lines, verdicts=[{"id": key, "verdict": "planned"}]).tables["incidents"]
    assert dict(table[["name", "status"]].values) == {"a": "explained", "b": "move", "c": "move"}


@pytest.mark.parametrize("team", ["ml", "sales"])
def test_a_rise_after_a_move_does_not_make_the_move_a_saving(team):
    found = answer(rows("old", {(6, 1): 300, (11, 3): 0}) + rows("new", {(11, 3): 300, (11, 18): 600}, team=team))
    assert [(rise.subject, rise.yearly_cost) for rise in found.findings] == [("new", 109_500)]
    assert "Cost moved from old to new" in found.html


def test_a_series_is_not_followed_into_another_teams_report():
    lines = rows("secret", {(6, 1): 300, (11, 3): 900, (11, 12): 0}) + rows("new", {(11, 12): 900}, team="sales")
    found = answer(lines, team="sales")
    assert "secret" not in found.html + found.tables["incidents"].to_csv()


def test_a_renamed_fee_is_no_excess_and_a_cancelled_one_saves_twelve_payments():
    fee = rows("old", {(6, 1): 5000, (11, 1): 0}, on=5)
    renamed = answer(fee + rows("new", {(11, 1): 5000}, on=5))
    assert (renamed.summary["incident_excess"], list(renamed.findings)) == (0, [])
    assert list(answer(fee).tables["incidents"].yearly_cost) == [-60_000]


def test_a_second_fee_of_the_same_size_is_no_rename():
    found = answer(rows("old", {(6, 1): 5000}, on=5) + rows("new", {(11, 1): 5000}, on=20))
    assert found.summary["incident_excess"] == 5000


def test_two_steps_are_told_at_the_latest_level():
    (rise,) = answer(rows("train", {(6, 1): 300, (10, 20): 600, (11, 12): 850})).findings
    assert rise.monthly_cost == 16_500 and "2.8×" in rise.headline


@pytest.mark.parametrize(("team", "excess"), [("ml", 0), ("sales", 12_600)])
def test_a_fall_some_days_apart_offsets_a_rise_only_with_something_in_common(team, excess):
    fall = rows("a", {(6, 1): 1000, (11, 13): 300}, service="", team=team)
    rise = rows("b", {(6, 1): 300, (11, 10): 900}, service="")
    assert answer(fall + rise).summary["incident_excess"] == excess


def test_a_dearer_successor_is_no_mere_rename():
    found = answer(rows("old", {(6, 1): 3000, (11, 11): 0}) + rows("new", {(11, 11): 3250, (11, 14): 3600}))
    assert float(found.summary["incident_excess"]) == pytest.approx(10_950, rel=0.1)
