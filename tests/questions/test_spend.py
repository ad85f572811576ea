from decimal import Decimal

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from support import costs, current, days, focus, totals, write

import meterbook
from meterbook.model.money import apportion, cents

AMOUNTS = st.decimals(-1000, 1000, places=5)
SEEDED = settings(derandomize=True, deadline=None, max_examples=20, suppress_health_check=list(HealthCheck))


@given(st.lists(AMOUNTS, max_size=30))
@settings(derandomize=True)
def test_rounded_parts_sum_to_the_rounded_whole_and_stay_within_a_cent(parts):
    rounded = apportion(parts)
    assert sum(rounded) == cents(sum(parts))
    assert all(abs(a - b) < Decimal("0.01") for a, b in zip(rounded, parts, strict=True))


@given(
    st.lists(
        st.tuples(st.integers(1, 30), st.sampled_from("abc"), st.sampled_from("xy"), AMOUNTS, st.booleans()),
        min_size=1,
        max_size=15,
    )
)
@SEEDED
def test_every_grouping_and_all_team_reports_sum_to_the_total(lines):
    rows = [
        focus(
            f"2026-06-{day:02}",
            cost,
            {"pipeline": pipeline, "team": team},
            **({"ChargePeriodEnd": "2026-09-01T00:00:00Z"} if long else {}),
        )
        for day, pipeline, team, cost, long in lines
    ]
    path, whole = write("bill.csv", rows), cents(sum(line[3] for line in lines))
    for by in ("pipeline", "service"):
        assert sum(current(meterbook.load(path, by=by)).values()) == whole
    by_team = current(meterbook.load(path, by="team"))
    assert {team: totals(path, team=team)[1] for team in by_team} == by_team
    assert sum(by_team.values()) == whole


def test_lines_are_ranked_by_change_and_the_unowned_stay_in_view():
    rows = [focus(day, 100) for day in days("2026-07-01", "2026-08-31")]
    rows += [focus(day, 1 if day.month == 7 else 2, {"Pipeline": "small"}) for day in days("2026-07-01", "2026-08-31")]
    answer = meterbook.load(write("bill.csv", rows)).attribution()
    assert answer.tables["attribution"].iloc[:, :4].values.tolist() == [
        ["small", 31, 62, 31],
        ["(no pipeline)", 3100, 3100, 0],
    ]
    assert "Spend without an owner: 98%" in repr(answer)


def test_the_default_month_is_the_last_complete_one():
    found = meterbook.load(write("a.csv", costs("2026-05-01", "2026-06-15"))).totals
    assert (found["month"], found["provisional"]) == ("2026-05", False)


def test_a_part_month_is_set_against_the_same_days():
    overview = meterbook.load(write("a.csv", costs("2026-05-01", "2026-06-15")), month="2026-06").overview()
    assert overview.summary["title"] == "June: $150 so far, the same as May on the same days"
    assert "no full data for 16–30 June" in overview.html


def test_missing_days_are_not_a_saving():
    rows = costs("2026-07-01", "2026-08-09") + costs("2026-08-13", "2026-08-31")
    book = meterbook.load(write("a.csv", rows))
    assert book.totals["provisional"]
    assert book.attribution().tables["attribution"].change.tolist() == [0]
    assert book.incidents().tables["incidents"].empty


def test_a_missing_provider_is_not_a_saving():
    write("aws.csv", [focus(day, 10) for day in days("2026-07-01", "2026-08-31")])
    write(
        "gcp.csv", [focus(day, 50, ProviderName="Google", SubAccountId="p") for day in days("2026-07-01", "2026-07-31")]
    )
    overview = meterbook.load(".").overview()
    assert "all of August (Google)" in overview.html
    assert "change" not in [finding.kind for finding in overview.findings]


def test_a_last_day_that_stops_at_noon_leaves_the_month_unfinished():
    rows = [focus(day, 10) for day in days("2026-05-01", "2026-06-29")]
    path = write("a.csv", [*rows, focus("2026-06-30", 5, ChargePeriodEnd="2026-06-30T12:00:00Z")])
    assert meterbook.load(path).totals["month"] == "2026-05"


def test_a_job_that_rests_at_weekends_leaves_no_gap():
    rows = [row for row in costs("2026-04-01", "2026-05-31") if row["date"].weekday() < 5]
    found = meterbook.load(write("a.csv", rows)).totals
    assert (found["month"], found["provisional"]) == ("2026-05", False)


def test_february_is_no_saving():
    title = meterbook.load(write("a.csv", costs("2026-01-01", "2026-02-28"))).overview().summary["title"]
    assert title == "February: $280, down $30.00; the shorter month explains it"


@pytest.mark.parametrize(
    ("cost", "ending"),
    [
        (1030, "down $2,160 in a shorter month, but each day cost 3% more"),
        (1005, "down $2,860; the shorter month explains it"),
    ],
)
def test_growth_is_the_news_where_a_shorter_month_hides_it(cost, ending):
    rows = costs("2026-01-01", "2026-01-31", cost=1000) + costs("2026-02-01", "2026-02-28", cost=cost)
    assert meterbook.load(write("a.csv", rows)).overview().summary["title"].endswith(ending)


def test_without_last_month_there_is_no_change_rather_than_a_rise_from_zero():
    line = meterbook.load(write("a.csv", costs("2026-06-01", "2026-06-30"))).attribution().tables["attribution"].iloc[0]
    assert (line.previous, line.current, line.change) == (None, 300, None)


def test_a_second_sheet_that_stops_early_is_not_a_saving():
    write("a.csv", costs("2026-05-01", "2026-06-30"))
    write("b.csv", costs("2026-05-01", "2026-06-09", "other"))
    overview = meterbook.load(".", month="2026-06").overview()
    assert "10–30 June (other in b.csv)" in overview.html
    assert "the same as May" in overview.summary["title"]


def test_a_team_that_stopped_spending_still_gets_its_report():
    rows = costs("2026-04-01", "2026-06-30", team="x") + costs("2026-04-01", "2026-05-31", "old", team="Y")
    assert meterbook.load(write("a.csv", rows), team="y").overview().summary["title"].startswith("June: $0, down $310")


def test_a_row_for_each_month_gives_no_daily_figures():
    overview = meterbook.load(
        write("a.csv", "date,pipeline,cost\n2026-04-01,a,100\n2026-05-01,a,100\n2026-06-01,a,200")
    ).overview()
    assert overview.summary["title"] == "June: $200, up $100; a explains it"
    assert "a day" not in overview.html.lower()


def test_a_pipelines_units_under_two_teams_divide_its_cost_once():
    units = [
        {"date": day, "unit": "order", "quantity": 5, "pipeline": "etl", "team": "a" if day.day <= 15 else "b"}
        for day in days("2026-06-01", "2026-06-30")
    ]
    book = meterbook.load(write("costs.csv", costs("2026-06-01", "2026-06-30")), write("units.csv", units))
    found = book.unit_costs().tables["unit_costs"]
    assert found[found.subject == "etl"][["cost", "quantity", "unit_cost"]].values.tolist() == [[300, 150, 2]]
