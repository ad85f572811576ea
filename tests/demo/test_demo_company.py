"""The example company's exports, read back as any consumer would read them."""

from datetime import date, datetime
from decimal import Decimal

import duckdb
import pandas as pd
import pytest

from meterbook.demo import write_exports
from meterbook.demo.reservation import billed_slot_hours


@pytest.fixture(scope="module")
def exports(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    write_exports(folder)
    return folder


@pytest.fixture(scope="module")
def ask(exports):
    db = duckdb.connect()
    db.execute(f"""
        set timezone = 'UTC';
        create table focus as from '{exports}/billing/*.parquet';
        insert into focus by name from read_csv('{exports}/billing/*.csv.gz', all_varchar = true);
        create view bill as
            select *, Tags ->> 'pipeline' as pipeline, Tags ->> 'team' as team,
                ChargePeriodStart::date as day, strftime(ChargePeriodStart, '%Y-%m') as month
            from focus;
        create table runs as
            select *, scheduled_at::date as day,
                epoch(scheduled_at::date + interval 6 hours - finished_at::timestamp) / 60 as margin_minutes
            from '{exports}/runs.csv';
        create view timeline as from '{exports}/jobs_timeline.parquet';
        create view work as from timeline where statement_type != 'SCRIPT';
    """)
    yield lambda sql: db.sql(sql).fetchall()
    db.close()


def cost(ask, where):
    return ask(f"select sum(EffectiveCost) from bill where {where}")[0][0]


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*.*")}


def test_a_seed_fixes_every_byte(exports, tmp_path):
    first = contents(exports)
    write_exports(tmp_path, seed=8)
    assert contents(tmp_path)["runs.csv"] != first["runs.csv"]
    write_exports(tmp_path, seed=7)
    assert contents(tmp_path) == first


def test_the_bill_covers_two_years_of_a_mostly_tagged_company(ask):
    assert ask("select min(day), max(day), count(distinct day), count(distinct team) from bill") == [
        (date(2024, 12, 1), date(2026, 11, 30), 730, 4)
    ]
    october = cost(ask, "month = '2026-10'")
    assert 45_000 < october < 55_000
    assert 0.06 < cost(ask, "month = '2026-10' and Tags is null") / october < 0.09


def test_costs_are_price_times_quantity(ask):
    assert ask("""
        select count(*) from bill
        where ListCost != ListUnitPrice::decimal(38, 9) * PricingQuantity
            or ContractedCost != ContractedUnitPrice::decimal(38, 9) * PricingQuantity
    """) == [(0,)]


def test_only_the_data_lake_changes_price(ask):
    assert ask("""
        select ResourceId, arg_min(ContractedUnitPrice, day), arg_max(ContractedUnitPrice, day) from bill
        group by ResourceId, SkuId having count(distinct ContractedUnitPrice) > 1
    """) == [("retail-data-lake", Decimal("0.022"), Decimal("0.023"))]


def test_the_prepaid_commitment_is_amortised_in_full(ask):
    assert cost(ask, "CommitmentDiscountId is not null and ChargeCategory = 'Purchase'") == 0
    assert cost(ask, "CommitmentDiscountStatus in ('Used', 'Unused')") == 21_900
    assert ask("select sum(BilledCost) - sum(EffectiveCost) from bill") == [(0,)]


def test_runs_agree_with_the_bill_at_the_node_hour_price(ask):
    assert ask("""
        select count(distinct pipeline), max(abs(EffectiveCost - 2.40 * node_hours)) < 1e-6
        from (select pipeline, day, sum(node_hours) as node_hours from runs group by all)
        join bill using (pipeline, day)
    """) == [(7, True)]


def test_the_regression_costs_exactly_ten_times_as_much(ask):
    assert ask("""
        select EffectiveCost, min(day), count(*) from bill where pipeline = 'orders_enrich'
        group by all order by 1
    """) == [(Decimal("74.88"), date(2024, 12, 1), 700), (Decimal("748.80"), date(2026, 11, 1), 30)]
    before, after = ask("""
        select nodes, node_hours, margin_minutes, median(rows_in), median(rows_out) from runs
        where pipeline = 'orders_enrich' and day >= '2026-10-01' group by all order by nodes
    """)
    assert (before[:3], after[:3]) == ((24, 31.2, 222), (64, 312, 7.5))
    assert after[3:] == pytest.approx((10 * before[3], before[4]), rel=0.03)


@pytest.mark.parametrize(
    ("pipeline", "usd"),
    [
        ("inventory_sync", 2419.2),
        ("clickstream_sessions", 5184),
        ("demand_forecast", 3456),
        ("churn_scoring", 384),
        ("product_recs", 5184),
    ],
)
def test_five_other_lines_stay_flat(ask, pipeline, usd):
    assert float(cost(ask, f"pipeline = '{pipeline}' and month = '2026-11'")) == pytest.approx(usd, rel=0.04)


def test_the_smaller_incidents_have_their_stated_sizes(ask):
    storm = "pipeline = 'inventory_sync' and day = '2026-03-12'"
    assert cost(ask, storm) == 3072
    assert dict(ask(f"select status, count(*) from runs where {storm} group by 1")) == {
        "failed": 39,
        "success": 1,
    }
    assert (
        cost(ask, "SkuId = 'WAREHOUSE-LARGE'") - 10 * cost(ask, "ResourceId = 'FINANCE_WH' and day = '2026-05-10'")
        == 1920
    )
    assert ask("select min(day) from bill where pipeline = 'fraud_features'") == [(date(2026, 6, 15),)]
    assert ask("select day from bill where pipeline = 'clickstream_sessions' and BilledCost > 400 order by 1") == [
        (date(2026, 7, day),) for day in (14, 15, 16)
    ]


def test_the_dashboard_bill_climbs_and_stays(ask):
    assert float(cost(ask, "pipeline = 'bi_dashboards' and month = '2026-07'")) == pytest.approx(4_100, rel=0.05)
    assert float(cost(ask, "pipeline = 'bi_dashboards' and month = '2026-11'")) == pytest.approx(13_900, rel=0.02)


def test_gold_daily_loses_its_margin_but_no_run_is_late(ask):
    margins = dict(
        ask("""
            select strftime(day, '%Y-%m'), median(margin_minutes) from runs
            where pipeline = 'gold_daily' group by 1
        """)
    )
    between_steps = ["2024-12", "2025-04", "2025-08", "2025-12", "2026-03", "2026-07", "2026-11"]
    assert [margins[month] for month in between_steps] == pytest.approx([281, 246, 206, 161, 131, 81, 41], abs=2)
    assert ask("select min(margin_minutes) from runs") == [(7.5,)]


def test_every_scheduled_run_succeeds_once(ask):
    assert ask("select distinct count_if(status = 'success') from runs group by pipeline, day") == [(1,)]


def test_one_pipeline_nears_its_memory_limit(ask):
    assert ask("select distinct pipeline from runs where peak_rss_mb > 0.6 * memory_limit_mb") == [("demand_forecast",)]


def test_dashboard_tiles_are_most_of_the_jobs_and_little_of_the_work(ask):
    totals = "select count(distinct job_id), round(sum(period_slot_ms) / 3.6e6, 1) from work"
    assert ask(totals) == [(1117, 859.8)]
    assert ask(f"{totals} where labels[1].key = 'dashboard'") == [(744, 154.0)]
    assert ask("select distinct date_trunc('day', period_start)::timestamp from work") == [(datetime(2026, 11, 10),)]


def test_the_reservation_is_full_at_night_and_crowded_mid_morning(ask):
    hours = {
        hour: (jobs, slots)
        for hour, jobs, slots in ask("""
            select hour(period_start), median(jobs), median(slots) from (
                select period_start, count(*) as jobs, sum(period_slot_ms) / 1000 as slots
                from work group by 1
            ) group by 1
        """)
    }
    assert hours[2] == (pytest.approx(8, abs=1), 100)
    assert hours[10] == (pytest.approx(47, abs=5), 100)
    assert min(hours, key=lambda hour: hours[hour][1] / hours[hour][0]) == 10


def test_a_job_is_held_back_only_to_the_largest_share_of_a_full_reservation(ask):
    assert ask("""
        select max(total_ms), min(total_ms) filter (held_back),
            max(largest_ms - period_slot_ms) filter (held_back)
        from (
            select period_slot_ms, period_estimated_runnable_units > 0 as held_back,
                sum(period_slot_ms) over same_second as total_ms,
                max(period_slot_ms) over same_second as largest_ms
            from work window same_second as (partition by period_start)
        )
    """) == [(100_000, 100_000, 1)]


def test_a_script_parent_repeats_its_children(ask):
    parent = ask("select job_id, sum(period_slot_ms) from timeline where statement_type = 'SCRIPT' group by 1")
    children = ask("select parent_job_id, sum(period_slot_ms) from work where parent_job_id is not null group by 1")
    assert len(parent) == 1
    assert parent == children


@pytest.mark.parametrize(
    ("slots_by_second", "slot_seconds"),
    [
        (dict.fromkeys(range(5), 10), 3_000),
        (dict.fromkeys(range(120), 100), 12_000),
        ({0: 100, 30: 200}, 15_000),
    ],
)
def test_autoscaling_rounds_up_and_holds_for_a_minute(slots_by_second, slot_seconds):
    usage = pd.DataFrame(
        [(second, 1000 * slots) for second, slots in slots_by_second.items()], columns=["second", "slot_ms"]
    )
    assert billed_slot_hours(usage) * 3600 == pytest.approx(slot_seconds)


def test_the_reservation_line_bills_the_recorded_day(ask):
    seconds = ask("select epoch(period_start)::bigint % 86400, sum(period_slot_ms) from work group by 1")
    slot_hours = billed_slot_hours(pd.DataFrame(seconds, columns=["second", "slot_ms"]))
    line = "ResourceId = 'reservations/analytics' and day = '2026-11-10' and pipeline is null"
    assert float(cost(ask, line)) == pytest.approx(0.054 * slot_hours)
    assert slot_hours == pytest.approx(1115, rel=0.01)
