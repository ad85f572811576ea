from datetime import datetime, timedelta
from pathlib import Path

import numpy as np
import pytest
from support import write
from test_autoscale import timeline

import meterbook
from meterbook.analysis.capacity.simulator import Load, Rules, simulate
from meterbook.history.collecting import collect
from meterbook.model.parameters import Parameters

NO_COMMITMENT = {"commitment": {"slots": 0}}


def steady(project, slots, reservation="admin:US.main"):
    return timeline(dict.fromkeys(range(120), slots), project, project_id=project, reservation_id=reservation)


def settings(baseline, autoscaled=0, charged_slots=0):
    row = {"reservation_id": "admin:US.main", "slots_assigned": baseline, "autoscale_max_slots": autoscaled}
    row["period_autoscale_slot_seconds"] = 60 * charged_slots
    return write("reservations.csv", [{"period_start": f"2026-06-01 12:0{m}:00", **row} for m in range(2)])


def bill(cost, sku="Enterprise Edition slots"):
    row = {"ChargePeriodStart": "2026-06-01", "ChargePeriodEnd": "2026-06-02", "BillingCurrency": "USD"}
    return write(
        "bill.csv", [{**row, "ServiceName": "BigQuery", "SkuId": sku, "BilledCost": cost, "EffectiveCost": cost}]
    )


def advice(*paths, **capacity):
    return meterbook.load(*paths, month="2026-06", capacity=capacity).capacity().findings[0]


def two_projects():
    return write("all.csv", steady("web", 30) + steady("loads", 60))


def whole_advice(*paths, **capacity):
    """The advice where two projects are all that use a baseline of 400 slots."""
    return advice(two_projects(), settings(400), *paths, all_projects=True, **capacity)


@pytest.mark.parametrize("slots", [30, 330])
def test_one_projects_jobs_show_neither_a_saving_nor_an_overhead(slots):
    book = meterbook.load(write("t.csv", steady("web", slots)), settings(400), capacity=NO_COMMITMENT)
    [found] = book.capacity().findings
    assert (found.action, found.yearly_cost) == (None, None) and "JOBS_TIMELINE_BY_ORGANIZATION" in found.tradeoff
    assert book.autoscale().summary["autoscale"]["overhead"] is None and not book.autoscale().findings
    assert "cheapest size" not in book.frontier().html and "costs least" not in book.scenarios().html


def test_projects_that_fill_the_baseline_between_them_have_an_overhead():
    book = meterbook.load(write("a.csv", steady("web", 30)), write("b.csv", steady("loads", 350)), settings(400))
    assert book.autoscale().summary["autoscale"]["overhead"] == pytest.approx(20 / 380)


def test_charges_that_the_jobs_do_not_explain_are_no_overhead():
    jobs = write("t.csv", steady("web", 30))
    for charges in (settings(0, 400, charged_slots=400), bill(400 * 24 * 0.06)):
        book = meterbook.load(jobs, charges, month="2026-06")
        assert not book.autoscale().findings and "far more slots" in book.capacity().findings[0].tradeoff


def test_a_cut_is_advised_once_every_project_is_there_and_nothing_is_committed():
    assert whole_advice(**NO_COMMITMENT).yearly_cost > 200_000
    assert advice(write("t.csv", steady("web", 90)), settings(400), all_projects=True, **NO_COMMITMENT).action


def test_several_projects_in_one_export_need_not_be_all():
    found = advice(two_projects(), settings(400), **NO_COMMITMENT)
    assert (found.action, found.yearly_cost) == (None, None) and "JOBS_TIMELINE_BY_ORGANIZATION" in found.tradeoff


def test_a_history_does_not_make_two_projects_exports_the_organisations():
    exports = write("a.csv", steady("web", 30)), write("b.csv", steady("loads", 60))
    collect(Parameters(inputs=list(map(str, exports))), Path("kept"))
    assert "BY_ORGANIZATION" in advice("kept", settings(400), **NO_COMMITMENT).tradeoff


def test_a_baseline_may_be_committed_until_the_parameters_or_the_bill_say_not():
    found = whole_advice()
    assert (found.action, found.yearly_cost) == (None, None) and "capacity.commitment" in found.tradeoff
    assert whole_advice(bill(400 * 24 * 0.06)).action
    assert not whole_advice(bill(400 * 24 * 0.048)).action
    assert "The bill shows" in whole_advice(bill(576, "Enterprise Edition 1 Year")).tradeoff


def test_committed_slots_save_nothing_until_their_term_ends():
    def under(slots, ends):
        return whole_advice(commitment={"slots": slots, "ends": ends})

    running = under(400, "2027-03-01")
    assert (running.action, running.yearly_cost) == (None, None) and "1 March 2027" in running.tradeoff
    assert under(300, "2027-03-01").yearly_cost == 100 * 8760 * 6 / 100
    assert under(400, "2026-06-15").yearly_cost > 200_000


def test_a_baseline_that_another_reservation_borrows_is_not_cut():
    jobs = write("all.csv", steady("web", 90) + steady("loads", 80, "admin:US.night"))
    found = advice(jobs, settings(400), all_projects=True, **NO_COMMITMENT)
    assert not found.action and "admin:US.night" in found.tradeoff


def bursts():
    rows = timeline({0: 100, 60: 100, 119: 100}, project_id="web", reservation_id="admin:US.main")
    return write("t.csv", [{**row, "job_id": n} for n, row in enumerate(rows)])


def test_fluid_scaling_is_no_saving_where_other_projects_may_use_the_hold():
    assert advice(bursts(), max_slots=50, all_projects=True).yearly_cost > 0
    found = advice(bursts(), max_slots=50)
    assert (found.action, found.yearly_cost) == (None, None) and "JOBS_TIMELINE_BY_ORGANIZATION" in found.tradeoff


def test_fluid_scaling_is_no_saving_where_the_charges_show_no_hold():
    held, fluid = (advice(bursts(), settings(0, 100, charged), all_projects=True) for charged in (100, 3))
    assert "fluid scaling" in held.action and held.yearly_cost > 0
    assert not fluid.action and "capacity.fluid" in fluid.tradeoff


def test_on_demand_each_project_has_its_own_slots():
    rows = steady("web", 1800, "") + steady("loads", 1800, "")
    book = meterbook.load(write("t.csv", rows))
    today = book.scenarios().tables["scenarios"].iloc[0]
    assert (today.max_slots, today.p95_seconds) == (4000, 120) and book.capacity_overview().summary["replay_fit"] == 1


def test_a_project_cannot_take_the_slots_that_another_leaves():
    load = Load.of(np.zeros(3), np.array([3000, 3000, 300]), np.array([3000, 3000, 100]), np.array([0, 0, 1]))
    replay = simulate(load, Rules(4000, project_most=2000), 5)
    assert replay.finish.tolist() == pytest.approx([3, 3, 3]) and replay.used[0] == 2100


def test_jobs_that_a_cap_keeps_waiting_are_short_of_slots():
    load = Load.of(np.zeros(40), np.full(40, 500), np.full(40, 50), np.zeros(40))
    assert simulate(load, Rules(100, concurrency=2, poor_slots=10), 300).poor.sum() == pytest.approx(150)


def snowflake(size, credits, days=range(1, 6), metered_days=range(1, 6)):
    """Twenty minutes of work on each day, which keep the warehouse up for half an hour."""
    starts = [datetime(2026, 6, day, 3) for day in days]
    queries = [{"QUERY_ID": t.day, "START_TIME": t, "END_TIME": t + timedelta(minutes=20)} for t in starts]
    hours = [{"START_TIME": datetime(2026, 6, day, 3), "CREDITS_USED_COMPUTE": credits} for day in metered_days]
    return meterbook.load(
        write("q.csv", [{**row, "WAREHOUSE_NAME": "WH", "WAREHOUSE_SIZE": size} for row in queries]),
        write("m.csv", [{**row, "WAREHOUSE_NAME": "WH", "CREDITS_USED": credits} for row in hours]),
    ).auto_suspend()


@pytest.mark.parametrize("metered_days", [range(1, 6), range(2, 4)])
def test_a_warehouse_is_replayed_at_its_metered_rate(metered_days):
    answer = snowflake("Small", 1.25, metered_days=metered_days)
    credits = answer.tables["auto_suspend"].set_index("auto_suspend_seconds").credits
    assert (
        credits[[600, 300]].tolist() == pytest.approx([6.25, 6.25 * 25 / 30]) and "33%" in answer.findings[0].headline
    )


@pytest.mark.parametrize(
    ("size", "credits", "days", "reason"),
    [
        ("ADAPTIVE", 1, range(1, 6), "no auto-suspend setting"),
        ("Small", 0.7, range(1, 6), "capacity.auto_suspend_seconds"),
        ("Small", 2, range(1, 6), "several clusters"),
        ("Small", 1, [1, 2, 4, 5], "Export every user"),
    ],
)
def test_no_idle_time_is_claimed_where_the_replay_cannot_be_the_bill(size, credits, days, reason):
    answer = snowflake(size, credits, days)
    assert not answer.findings and "idle for" not in answer.html and reason in answer.html
