"""The headline is what changed lately: not old growth, not cost that moved, and not small change."""

from datetime import date

import numpy as np
import pytest
from support import costs, days, write

import meterbook

SPAN = days("2026-04-01", "2026-06-30")


def changing(name, before, after, on=10, noise=0.02, **columns):
    """Rows of a cost that changes on a day of June."""
    wobble = np.random.default_rng(list(f"{name}{columns}".encode())).normal(1, noise, len(SPAN))
    amounts = np.where(np.array(SPAN) < date(2026, 6, on), before, after) * wobble
    rows = zip(SPAN, amounts.round(2), strict=True)
    return [{"date": day, "pipeline": name, "cost": cost, "service": "EC2", **columns} for day, cost in rows if cost]


def answer(rows, **parameters):
    return meterbook.load(write("costs.csv", rows), **parameters).incidents()


def statuses(found):
    return dict(found.tables["incidents"][["name", "status"]].values)


@pytest.mark.parametrize(
    "rows",
    [
        changing("old", 600, 0) + changing("new", 0, 600),
        changing("old", 600, 0, on=14) + changing("new", 0, 600),
        changing("old", 600, 0, noise=0.12) + changing("new", 0, 600, noise=0.12),
        changing("old", 600, 0) + changing("a", 0, 300) + changing("b", 0, 200) + changing("c", 100, 200),
        changing("a", 300, 0) + changing("b", 300, 0) + changing("new", 400, 1000),
        changing("untagged", 5000, 4400) + changing("new", 0, 600),
        changing("old", 600, 0) + changing("new", 0, 600, service="Renamed"),
    ],
    ids=["rename", "overlap", "noisy", "one to many", "many to one", "retagging", "renamed service"],
)
def test_cost_that_only_moved_is_no_incident(rows):
    found = answer(rows)
    assert (found.summary["incident_excess"], list(found.findings)) == (0, [])
    assert set(statuses(found).values()) == {"move"} and "Cost moved from" in found.html


@pytest.mark.parametrize(
    ("rows", "daily_excess"),
    [
        (changing("old", 600, 0) + changing("new", 0, 900), 300),
        (changing("old", 600, 0) + changing("new", 0, 400), 0),
        (changing("old", 600, 0, on=24) + changing("new", 600, 1200), 600),
        (changing("old", 600, 0, service="S3") + changing("new", 600, 1200), 600),
        (changing("old", 6000, 0) + changing("new", 600, 1200), 600),
    ],
    ids=["dearer", "cheaper", "other days", "other service", "other size"],
)
def test_a_rise_is_net_of_what_it_replaced_and_of_nothing_else(rows, daily_excess):
    assert float(answer(rows).summary["incident_excess"]) == pytest.approx(21 * daily_excess, rel=0.05)


@pytest.mark.parametrize("is_migration", [True, False])
def test_a_ramp_is_a_move_only_where_the_fall_keeps_pace(is_migration):
    span = days("2026-02-01", "2026-06-30")
    moved = np.clip(np.arange(len(span)) - 80, 0, 60) * 10
    fallen = moved if is_migration else np.where(moved > 200, 400, 0)
    amounts = {"new": 300 + moved, "old": 700 - fallen}
    rows = [{"date": d, "pipeline": name, "cost": amounts[name][n]} for name in amounts for n, d in enumerate(span)]
    assert statuses(answer(rows, since="2026-04-01"))["new"] == ("move" if is_migration else "news")


def test_a_team_learns_that_cost_moved_to_it_but_not_from_whom():
    rows = changing("", 500, 100, team="growth") + changing("", 500, 900, team="sales")
    company, own = answer(rows), answer(rows, team="sales")
    assert "Cost moved from EC2 (growth) to EC2 (sales)" in company.html
    assert statuses(own) == {"EC2 (sales)": "move"}
    assert "growth" not in own.html + own.tables["incidents"].to_csv()


def test_a_rise_that_has_held_for_a_quarter_is_the_new_level():
    rows = costs("2026-01-01", "2026-03-09", cost=100) + costs("2026-03-10", "2026-06-30", cost=200)
    may, june = (answer(rows, month=month) for month in ("2026-05", "2026-06"))
    assert (may.summary["incident_excess"], len(may.findings)) == (3100, 1)
    assert (june.summary["incident_excess"], list(june.findings), statuses(june)) == (0, [], {"etl": "lasting"})
    assert "$36,500/year" in june.html


def test_an_old_ramp_that_still_climbs_counts_for_its_last_quarter():
    span = days("2025-11-01", "2026-06-30")
    rows = [{"date": day, "pipeline": "etl", "cost": 100 + 3 * max(n - 70, 0)} for n, day in enumerate(span)]
    assert float(answer(rows).summary["incident_excess"]) == pytest.approx(30 * 3 * 75, rel=0.1)


def test_a_small_incident_is_no_news_unless_there_are_many():
    bill = changing("large", 10_000, 10_000, noise=0)
    one = answer(bill + changing("cheap", 10, 40))
    assert (one.summary["incident_excess"], list(one.findings), statuses(one)) == (0, [], {"cheap": "small"})
    many = answer(bill + [row for n in range(30) for row in changing(f"cheap{n}", 10, 40)])
    assert many.summary["incident_excess"] > 12_000


def test_a_fall_shows_its_saving_and_is_no_credit_against_a_rise():
    found = answer(changing("fixed", 1000, 400, on=3, noise=0) + changing("worse", 100, 200, on=21, noise=0))
    assert found.summary["incident_excess"] == 1000
    assert "It saves about $600 a day" in found.html


def test_a_third_of_an_hourly_jobs_runs_slowing_down_is_an_incident():
    runs = [
        {"pipeline": "sync", "finished_at": f"{day} {hour:02}:50", "duration_s": 1800 if is_slow else 300}
        for day in SPAN
        for hour in range(24)
        for is_slow in [day >= date(2026, 6, 20) and 9 <= hour < 17]
    ]
    assert [(found.subject, found.since) for found in answer(runs).findings] == [("sync", date(2026, 6, 20))]


def test_the_figures_of_the_real_bills_december_agree(samples):
    found = meterbook.load(samples / "billing/aws/workshop").incidents()
    table = found.tables["incidents"]
    rises = table[(table.status == "news") & (table.period_excess_cost > 0)]
    assert rises.period_excess_cost.sum() == found.summary["incident_excess"]
    assert "22×" not in found.html and "AWSBudgets" not in set(table.name)


CROWD = [row for n in range(25) for row in changing(f"job{n}", 100, 100)]


@pytest.mark.parametrize(
    "rows",
    [
        CROWD + changing("old", 750, 0) + changing("new", 600, 1200),
        CROWD + changing("old", 600, 0, on=13) + changing("new", 600, 1200),
        changing("old", 1000, 300, team="ml") + changing("new", 600, 1200, team="web"),
        changing("old", 1500, 0, team="ml") + changing("new", 600, 1200, team="web"),
    ],
    ids=["unlike amounts in a crowd", "days apart in a crowd", "another team's saving", "another team's stop"],
)
def test_a_rise_does_not_vanish_because_a_stranger_fell(rows):
    assert float(answer(rows).summary["incident_excess"]) == pytest.approx(21 * 600, rel=0.05)


@pytest.mark.parametrize(
    "rows",
    [
        changing("old", 1000, 400) + changing("new", 600, 1200),
        changing("orders_v1", 750, 0, on=13) + changing("orders_v2", 600, 1300),
        changing("old", 750, 0, team="ml") + changing("new", 600, 1200, team="ml"),
    ],
    ids=["the same amount on the same day", "a name in common", "a team in common"],
)
def test_a_move_is_found_in_a_crowd(rows):
    assert answer(CROWD + rows).summary["incident_excess"] == 0


def test_a_cluster_left_on_at_weekends_is_told_as_that():
    rows = [row for row in changing("dev", 800, 800, noise=0) if row["date"].weekday() < 5 or row["date"].month == 6]
    (rise,) = answer(rows + changing("steady", 100, 100)).findings
    assert rise.headline.startswith("dev began to spend on Saturdays and Sundays too, starting on 6 June: $6,400.00")
    assert float(rise.yearly_cost) == pytest.approx(104 * 800, rel=0.01)


def test_a_series_wound_down_in_stages_is_no_saving_where_another_took_over():
    left = {day: int(np.clip(900 - 60 * (day - date(2026, 6, 5)).days, 0, 900)) for day in SPAN}
    rows = [{"date": day, "pipeline": "m5", "cost": cost} for day, cost in left.items()]
    rows += [{"date": day, "pipeline": "m7", "cost": 1.3 * (900 - cost)} for day, cost in left.items()]
    assert [found.subject for found in answer(rows).findings] == ["m7"]


def test_a_charge_after_a_year_of_nothing_is_raised_but_has_no_yearly_cost():
    fees = [{"date": day, "pipeline": "audit", "cost": 5000} for day in ("2025-06-29", "2026-06-29")]
    (fee,) = answer(costs("2025-06-01", "2026-06-30", cost=100) + fees).findings
    assert (fee.subject, fee.yearly_cost, fee.action) == ("audit", None, None)
