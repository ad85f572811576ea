"""Daily spend that arrives in files of its own is unknown where those files stop."""

import pytest
from support import costs, days, focus, write

import meterbook
from meterbook.history import collecting
from meterbook.model.parameters import Parameters


def spend(team, first="06-01", last="06-30", cost=100, **columns):
    """A team's usage, on a resource of its own."""
    tags, names = {"team": team} if team else None, {"ResourceId": f"vm-{team}", **columns}
    return [focus(day, cost, tags, **names) for day in days(f"2026-{first}", f"2026-{last}")]


def weekdays(team, last):
    return [row for day in days("2026-05-01", f"2026-{last}") if day.weekday() < 5 for row in on(day, team)]


def on(day, team, cost=30):
    return spend(team, f"{day:%m-%d}", f"{day:%m-%d}", cost)


def book(files, **parameters):
    paths = [write(f"in/{number}.csv", rows) for number, rows in enumerate(files)]
    return meterbook.load(*paths, month="2026-06", **parameters)


ML, ML_MAY = spend("ml"), spend("ml", "05-01", "05-31")
BI, BI_MAY = spend("bi", cost=30), spend("bi", "05-01", "05-31", 30)
NETWORK = spend(None, cost=5, ServiceName="Network")
BI_LACKS = "21–30 June (AWS account 001, team bi)"
ABSENT = "all of June (AWS account 001, team bi)"

LACKING = {
    "a team's file stops": ([ML, BI[:20]], BI_LACKS),
    "it lacks one day": ([ML, BI[:29]], "30 June (AWS account 001, team bi)"),
    "it stops early after a whole month": ([ML_MAY, BI_MAY, ML, BI[:2]], "3–30 June (AWS account 001, team bi)"),
    "it is absent": ([ML_MAY + ML, BI_MAY], ABSENT),
    "it is absent between two months": ([ML_MAY, BI_MAY, ML, spend("bi", "07-01", "07-31", 30)], ABSENT),
    "it was once in the company's file": (
        [spend("ml", "04-01", "04-30") + spend("bi", "04-01", "04-30", 30), ML_MAY, BI_MAY, ML],
        ABSENT,
    ),
    "both files hold a shared line": (
        [ML + NETWORK, BI[:20] + spend(None, last="06-20", cost=5, ServiceName="Network", ResourceId="gate")],
        BI_LACKS,
    ),
    "its tax is dated later": ([ML, [*BI[:20], focus("2026-06-30", 9, ChargeCategory="Tax")]], BI_LACKS),
    "each day is a file": ([ML, *([row] for row in BI[:8])], "9–30 June (AWS account 001, team bi)"),
    "a region's file stops": (
        [spend(None, RegionId="us"), spend(None, last="06-10", cost=30, RegionId="eu", ResourceId="far")],
        "11–30 June (AWS account 001, eu)",
    ),
    "a team's plain costs stop": (
        [costs("2026-06-01", "2026-06-30", cost=100, team="ml"), costs("2026-06-01", "2026-06-20", team="bi")],
        "21–30 June (etl, team bi)",
    ),
}
COMPLETE = {
    "every file is whole": [ML_MAY, BI_MAY, ML, BI],
    "a team ends inside the one file": [ML + BI[:20]],
    "a team ends inside a file that goes on": [ML, BI[:20] + spend("ops", cost=3)],
    "a team ends with a month, and its file goes on": [
        ML_MAY,
        BI_MAY + spend("ops", "05-01", "05-31", 3),
        ML,
        spend("ops", cost=3),
    ],
    "parts are cut by days": [ML[:20] + BI[:20], ML[20:]],
    "parts are cut anywhere": [ML[::2] + BI[:20], ML[1::2]],
    "the files become one": [ML_MAY, BI_MAY, ML + BI],
    "a team is renamed": [ML_MAY, BI_MAY, ML, spend("insight", cost=30)],
    "a team begins": [ML_MAY, ML, BI[10:]],
    "a team has a quiet day": [ML, BI[:9] + BI[10:]],
    "a team rests at weekends": [ML_MAY + ML, weekdays("bi", "05-31"), weekdays("bi", "06-30")[21:]],
    "a team spends now and then": [ML, BI[:25:3]],
    "late rows of a team": [ML, spend("ml", last="06-12", cost=7, ResourceId="late")],
    "late rows of another team": [ML, BI[9:19]],
    "daily fees": [ML, spend("bi", last="06-20", cost=7, ChargeCategory="Purchase")],
}


@pytest.mark.parametrize("case", LACKING)
def test_a_stream_that_stops_makes_the_month_provisional_and_is_named(case):
    files, lacking = LACKING[case]
    found = book(files)
    assert found.totals["provisional"]
    assert f"no full data for {lacking}." in found.overview().html


@pytest.mark.parametrize("case", COMPLETE)
def test_ordinary_files_leave_the_month_complete(case):
    assert not book(COMPLETE[case]).totals["provisional"]


def test_an_absent_file_is_no_saving():
    changes = book([ML_MAY, BI_MAY, ML]).attribution().tables["attribution"]
    assert changes.change.abs().sum() == 0


def test_a_teams_report_gives_the_days_and_not_the_other_team():
    page = book([ML, spend("zebra", last="06-20", cost=30)], team="ml").overview().html
    assert "no full data for 21–30 June." in page
    assert "zebra" not in page


def test_the_history_knows_the_stream_too():
    for number, rows in enumerate([ML_MAY, BI_MAY, ML, BI[:20]]):
        collecting.collect(Parameters(inputs=[str(write(f"{number}.csv", rows))]), "history")
    assert BI_LACKS in meterbook.load(history="history", month="2026-06").overview().html
