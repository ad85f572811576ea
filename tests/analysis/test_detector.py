"""The detector's promises, on series whose right answer is known exactly."""

import datetime

import duckdb
import numpy as np
import pandas as pd
import pytest
from support import ROOT

from meterbook.analysis.detector import Episode, detect, plain_rule

FIRST_DAY = datetime.date(2025, 1, 6)
SHARED = ROOT.parent / "shared"
NAN = float("nan")


def series(*stretches):
    return np.concatenate([np.full(days, value, dtype=float) for value, days in stretches])


def found(row, **options):
    return detect(np.array([row], dtype=float), FIRST_DAY, **options)


def outline(episodes: list[Episode]):
    return [(e.kind, e.started, e.detected, e.ended) for e in episodes]


def excess(row, episode):
    return np.nansum(row[episode.started :][: len(episode.expected)] - episode.expected)


def noisy(row, seed, noise=0.06):
    return row * np.exp(np.random.default_rng(seed).normal(0, noise, len(row)))


def test_a_tenfold_step_stays_open_against_the_old_cost():
    row = series((74.88, 60), (748.80, 365))
    [step] = found(row)
    assert outline([step]) == [("step", 60, 60, None)]
    assert step.expected == pytest.approx(np.full(365, 74.88), rel=1e-14)
    assert excess(row, step) == pytest.approx(245_980.80)
    assert 1.2 < step.spread < 1.6


def test_a_step_is_a_spike_until_it_has_lasted():
    assert outline(found(series((74.88, 60), (748.80, 1)))) == [("spike", 60, 60, None)]


def test_a_retry_storm_is_one_night():
    row = series((76.8, 50), (3072, 1), (76.8, 30))
    [storm] = found(row)
    assert outline([storm]) == [("spike", 50, 50, 50)]
    assert excess(row, storm) == pytest.approx(2995.2)


def test_coming_back_ends_the_episode_and_raises_nothing():
    row = series((192, 50), (384, 10), (192, 60))
    [warehouse] = found(row)
    assert outline([warehouse]) == [("step", 50, 50, 59)]
    assert excess(row, warehouse) == pytest.approx(1920)


def test_a_backfill_is_one_episode_however_uneven():
    row = series((50, 50), (400, 1), (900, 1), (250, 1), (50, 30))
    [backfill] = found(row)
    assert outline([backfill]) == [("spike", 50, 50, 52)]
    assert excess(row, backfill) == pytest.approx(1400)


def test_an_incident_on_top_of_a_step_is_judged_against_the_new_level():
    step, storm = found(series((10, 40), (30, 30), (150, 1), (30, 20)))
    assert outline([step, storm]) == [("step", 40, 40, None), ("spike", 70, 70, 70)]
    assert (step.expected[30], storm.expected[0]) == pytest.approx((10, 30))


def test_one_fix_ends_two_stacked_steps():
    episodes = found(series((10, 40), (30, 30), (90, 30), (10, 30)))
    assert outline(episodes) == [("step", 40, 40, 99), ("step", 70, 70, 99)]


def test_a_partial_fix_leaves_the_step_open():
    assert outline(found(series((10, 40), (100, 30), (25, 60)))) == [("step", 40, 40, None)]


@pytest.mark.parametrize("history", [21, 45, 200])
@pytest.mark.parametrize("noise", [0, 0.08])
def test_a_six_week_climb_is_one_ramp_that_stays_open(history, noise):
    row = np.concatenate([np.full(history, 4100), np.linspace(4100, 13900, 43)[1:], np.full(90, 13900)]) / 30
    [ramp] = found(noisy(row, 1, noise))
    assert (ramp.kind, ramp.ended) == ("ramp", None)
    assert ramp.started == pytest.approx(history, abs=4)
    assert ramp.detected <= history + 14
    assert ramp.expected[-1] == pytest.approx(4100 / 30, rel=noise or 1e-12)


def test_a_small_step_is_found_once_it_lasts_and_dated_from_its_first_day():
    [step] = found(series((100, 60), (135, 40)))
    assert (step.kind, step.started, step.ended) == ("step", 60, None)
    assert 60 < step.detected <= 64
    assert step.expected == pytest.approx(np.full(40, 100))


def test_a_series_is_new_only_if_it_was_known_to_be_idle():
    [new] = found(series((0, 50), (40, 30)))
    assert outline([new]) == [("new", 50, 50, None)]
    assert new.expected.tolist() == [0] * 30
    assert outline(found(series((0, 12), (40, 30)))) == [("new", 12, 14, None)]
    assert found(series((NAN, 50), (40, 30))) == []


def test_a_one_off_ends_without_a_drop():
    assert outline(found(series((0, 50), (400, 10), (0, 30)))) == [("new", 50, 50, 59)]


def test_a_stop_is_a_drop_until_the_series_resumes():
    [gap] = found(series((20, 50), (0, 4), (20, 20)))
    assert outline([gap]) == [("drop", 50, 50, 53)]
    assert gap.expected == pytest.approx([20] * 4)
    assert outline(found(series((20, 50), (0, 200)))) == [("drop", 50, 50, None)]


def test_a_stopped_weekly_job_is_missed_only_on_its_day():
    row = np.where((np.arange(91) % 7 == 2) & (np.arange(91) < 70), 35.0, 0)
    [drop] = found(row)
    assert outline([drop]) == [("drop", 72, 72, None)]
    assert drop.expected == pytest.approx(np.where(np.arange(19) % 7 == 0, 35, 0))


def test_a_lasting_halving_is_a_step_down():
    row = series((1e6, 50), (5e5, 20))
    [fall] = found(row)
    assert outline([fall]) == [("step", 50, 52, None)]
    assert excess(row, fall) == pytest.approx(-1e7)


def test_a_lasting_fall_of_a_third_is_raised():
    [fall] = found(noisy(series((1700, 100), (1105, 20)), 3, 0.03))
    assert outline([fall]) == [("step", 100, 102, None)]


def rough(days, seed=5):
    return noisy(np.full(days, 100.0), seed, 0.6)


def test_a_calm_fortnight_restores_sight_after_a_rough_past():
    calm = np.concatenate([rough(90), noisy(series((100, 14), (210, 1), (100, 9)), 1, 0.03)])
    assert ("spike", 104, 104, 104) in outline(found(calm))
    still_rough = rough(114)
    still_rough[104] = 210
    assert 104 not in [e.started for e in found(still_rough)]


def test_runs_that_fail_early_do_not_hide_a_doubling():
    row = noisy(series((100, 150), (220, 1), (100, 9)), 1, 0.03)
    row[np.random.default_rng(2).choice(149, 35, replace=False)] = 30
    assert (150, 150) in [(e.started, e.detected) for e in found(row)]


def test_a_second_storm_in_a_week_is_raised_too():
    assert [e.started for e in found(series((10, 60), (90, 2), (10, 5), (90, 1), (10, 9)))] == [60, 67]


@pytest.mark.parametrize(("cost", "days"), [(1, 1), (1, 5), (2, 10), (500, 1), (500, 3)])
def test_a_launch_is_new_even_after_a_trial_run(cost, days):
    trial, *_, launch = found(series((0, 40), (cost, days), (0, 30 - days), (500, 60)))
    assert outline([trial]) == [("new", 40, 40, 39 + days)]
    assert (launch.kind, launch.started, launch.ended) == ("new", 70, None)
    assert launch.detected <= 76


def test_a_job_of_three_days_a_month_is_new_only_once():
    row = np.concatenate([np.zeros(40), np.tile(series((50, 3), (0, 27)), 6)])
    assert [e.kind for e in found(row)] == ["new"]


def test_a_burst_of_sporadic_spend_closes_when_the_spending_stops():
    row = np.where(np.random.default_rng(4).random(200) < 0.3, 10.0, 0)
    row[120:] = series((400, 4), (0, 76))
    [burst] = [e for e in found(row[:135]) if e.started == 120]
    assert burst.ended == 123


def test_growth_after_a_step_has_settled_is_not_its_excess():
    healthy = 100 * 1.02 ** (np.arange(1200) / 30)
    row = healthy * series((1, 100), (2, 1100))
    [step] = found(row)
    assert step.ended is None
    assert step.expected[-1] == pytest.approx(healthy[-1], rel=0.12)
    assert outline(found(healthy * series((1, 100), (2, 1000), (1, 100)))) == [("step", 100, 100, 1099)]


def test_expected_follows_the_weekly_rhythm():
    healthy = np.where(np.arange(120) % 7 >= 5, 30.0, 100.0)
    [step] = found(healthy * series((1, 80), (3, 40)))
    assert step.expected == pytest.approx(healthy[80:])


def test_runs_are_judged_across_unknown_days():
    row = np.where(np.arange(140) % 7 == 0, series((60, 98), (200, 42)), NAN)
    [step] = found(row)
    assert outline([step]) == [("step", 98, 98, None)]
    assert excess(row, step) == pytest.approx(6 * 140)


@pytest.mark.parametrize(
    "row",
    [
        series((5, 40), (NAN, 9), (5, 40), (NAN, 1)),
        series((5, 40), (5.01, 20), (5.6, 40), (4.5, 40)),
        series((5, 40), (-300, 1), (5, 40)),
        series((0, 60), (1e-15, 1), (0, 9)),
        series((-5, 90)),
        series((NAN, 90)),
        series((0, 90)),
        [1, 50, 3],
        [7],
        [],
    ],
    ids=lambda row: f"{len(row)} days",
)
@pytest.mark.filterwarnings("error")
def test_gaps_credits_trifles_and_short_histories_raise_nothing(row):
    assert found(row) == []


@pytest.mark.parametrize("scale", [1e-7, 1, 1e12])
def test_only_ratios_matter(scale):
    assert outline(found(scale * noisy(series((1, 60), (3, 20)), 2))) == [("step", 60, 60, None)]


def test_sensitivity_moves_the_threshold():
    row = series((100, 60), (135, 1), (100, 20), (180, 1), (100, 9))
    starts = [[e.started for e in found(row, sensitivity=sensitivity)] for sensitivity in (0.5, 1, 2)]
    assert starts == [[], [81], [60, 81]]


def test_bad_arguments_are_named():
    with pytest.raises(ValueError, match="series by days"):
        detect(np.ones(5), FIRST_DAY)
    with pytest.raises(ValueError, match="sensitivity"):
        found([1.0], sensitivity=0)
    with pytest.raises(ValueError, match="ratio above 1"):
        plain_rule("day_over_day", np.ones((1, 5)), FIRST_DAY, threshold=0.4)
    with pytest.raises(ValueError, match="trailing_median"):
        plain_rule("median", np.ones((1, 5)), FIRST_DAY)


def test_day_over_day_merges_consecutive_alerts_and_skips_unknown_days():
    values = np.array([[10, 13, NAN, 20, 30, 30, 10, 15]])
    first, second = plain_rule("day_over_day", values, FIRST_DAY)
    assert outline([first, second]) == [("spike", 3, 3, 4), ("spike", 7, 7, None)]
    assert first.expected.tolist() == [13, 20]
    assert plain_rule("day_over_day", values, FIRST_DAY, threshold=1.6) == []


def test_trailing_median_alerts_both_ways_until_the_median_catches_up():
    values = np.array([series((10, 20), (0, 1), (10, 20), (100, 20))])
    episodes = plain_rule("trailing_median", values, FIRST_DAY)
    assert outline(episodes) == [("drop", 20, 20, 20), ("step", 41, 41, 47)]


needs_shared = pytest.mark.skipif(not SHARED.is_dir(), reason="the shared folder of real exports is absent")


@needs_shared
def test_the_real_glue_step_is_found_after_nine_days():
    daily = duckdb.execute(
        """select sum(line_item_unblended_cost) filter (line_item_product_code = 'AWSGlue') as cost
        from read_parquet(?, union_by_name = true) group by line_item_usage_start_date::date
        order by line_item_usage_start_date::date""",
        [str(SHARED / "data/billing/aws/workshop/*.parquet")],
    ).df()
    step, stop = detect(daily.cost.fillna(0).to_numpy()[None], datetime.date(2018, 10, 1))
    assert outline([step, stop]) == [("step", 9, 9, 50), ("drop", 51, 51, None)]
    assert step.expected[0] == pytest.approx(52.86, abs=0.01)


@needs_shared
def test_a_real_fall_is_dated_when_it_began():
    daily = duckdb.execute(
        """select sum(line_item_unblended_cost) filter (line_item_product_code = 'AWSConfig') as cost
        from read_parquet(?, union_by_name = true) group by line_item_usage_start_date::date
        order by line_item_usage_start_date::date""",
        [str(SHARED / "data/billing/aws/workshop/*.parquet")],
    ).df()
    row, first_day = daily.cost.fillna(0).to_numpy(), datetime.date(2018, 10, 1)
    fell = min(e.started for e in detect(row[None], first_day) if excess(row, e) < 0)
    assert first_day + datetime.timedelta(fell) == datetime.date(2018, 11, 25)


@needs_shared
def test_real_daily_costs_raise_few_incidents_and_the_december_spike():
    costs = pd.read_csv(SHARED / "data/daily-cost/mybinder_by_category.csv", parse_dates=["date"])
    table = costs.pivot(index="date", columns="pipeline", values="cost").fillna(0).asfreq("D").iloc[:-1]
    episodes = detect(table.to_numpy().T, table.index[0].date())
    assert 100 * len(episodes) / (len(costs) / 30.44) <= 30
    raised = {(table.columns[e.series], e.kind, str(table.index[e.detected].date())) for e in episodes}
    assert ("compute-engine", "spike", "2018-12-04") in raised


DAY = np.arange(200)
QUIET_WEEKENDS = np.where(DAY % 7 > 4, 80.0, 800.0)


@pytest.mark.parametrize(("started", "cost"), [(173, 5760), (174, 5040), (152, 10_080), (75, 25_920)])
def test_weekends_that_are_no_longer_quiet_are_one_open_step(started, cost):
    row = np.where(started <= DAY, 800, QUIET_WEEKENDS)
    [step] = found(row)
    assert outline([step]) == [("step", started, started, None)]
    assert excess(row, step) == pytest.approx(cost)


def test_a_weekly_rise_ends_when_the_weekends_are_quiet_again():
    row = noisy(np.where((DAY >= 75) & (DAY < 150), 800, QUIET_WEEKENDS), seed=1, noise=0.04)
    [step] = found(row)
    assert outline([step]) == [("step", 75, 75, 146)]
    assert excess(row, step) == pytest.approx(22 * 720, rel=0.02)


def test_a_spike_during_a_weekly_rise_is_its_own_incident():
    row = np.where(DAY >= 152, 800, QUIET_WEEKENDS) + 4000 * (DAY == 184)
    step, spike = found(row)
    assert outline([step, spike]) == [("step", 152, 152, None), ("spike", 184, 184, 184)]
    assert step.expected[184 - 152] == pytest.approx(spike.expected[0])


@pytest.mark.parametrize("seed", range(4))
def test_a_rise_of_a_quarter_far_beyond_the_noise_is_a_step(seed):
    row = noisy(series((3000, 174), (3750, 26)), seed, noise=0.04)
    [step] = found(row)
    assert (step.kind, step.started, step.ended) == ("step", 174, None)
    assert step.expected == pytest.approx(np.full(26, 3000), rel=0.015)


@pytest.mark.parametrize(("level", "days", "noise"), [(3750, 5, 0.02), (3300, 26, 0.02), (3600, 26, 0.1)])
def test_a_modest_rise_is_not_raised_if_brief_or_slight_or_within_the_noise(level, days, noise):
    assert not found(noisy(series((3000, 174), (level, days), (3000, 26 - days)), seed=0, noise=noise))


WORKING_DAYS = np.where(DAY % 7 > 4, 0.0, 800.0)


@pytest.mark.parametrize("cost", [5, 250, 800, 2400])
@pytest.mark.parametrize("started", [26, 152, 153])
def test_weekends_that_cost_nothing_and_now_do_are_one_open_step(started, cost):
    row = noisy(np.where((started <= DAY) & (WORKING_DAYS == 0), cost, WORKING_DAYS), seed=2, noise=0.04)
    [step] = found(row)
    assert (step.kind, step.started, step.ended) == ("step", started, None) and step.detected < started + 7
    assert excess(row, step) == pytest.approx(row[WORKING_DAYS == 0].sum())


def test_turning_weekends_off_again_ends_the_rise_and_is_no_drop():
    row = np.where(((DAY >= 40) & (DAY < 133)) | (DAY >= 152), 800, WORKING_DAYS)
    assert outline(found(row)) == [("step", 40, 41, 132), ("step", 152, 153, None)]


def test_weekend_runs_leave_an_earlier_step_its_own_excess():
    row = np.where(DAY >= 152, 800, WORKING_DAYS) * np.where(DAY >= 140, 2, 1)
    step, weekends = found(row)
    assert not step.expected[WORKING_DAYS[140:] == 0].any()
    assert excess(row, weekends) == pytest.approx(14 * 1600)


def test_a_weekly_job_that_runs_daily_is_a_rise_but_one_that_moves_or_strays_is_none():
    weekly = 800.0 * (DAY % 7 == 2)
    assert outline(found(np.where(DAY >= 150, 800, weekly))) == [("step", 150, 151, None)]
    assert {episode.kind for episode in found(np.where(DAY >= 147, np.roll(weekly, 1), weekly))} <= {"drop"}
    assert not found(WORKING_DAYS + 800 * (DAY == 152))


def test_a_calm_fortnight_restores_sight_though_a_rough_past_had_days_of_every_size():
    rng = np.random.default_rng(0)
    values = 150 * np.hstack([rng.lognormal(0, 0.8, (50, 170)), rng.normal(1, 0.03, (50, 30))])
    values[:, 190:] *= 2.5
    assert sum(episode.detected == 190 for episode in detect(values, FIRST_DAY)) >= 45


def test_a_launch_after_trial_runs_is_not_also_a_spike():
    row = series((0, 60), (30, 3), (0, 38), (500, 20))
    assert [(episode.kind, episode.started) for episode in found(row)] == [("new", 60), ("new", 101)]


@pytest.mark.parametrize("rhythm", [1, QUIET_WEEKENDS / 800], ids=["even", "quiet weekends"])
@pytest.mark.parametrize("days", [4, 7, 14, 28])
def test_a_slide_is_one_fall_dated_when_it_began(days, rhythm):
    row = noisy(rhythm * np.interp(DAY, [149, 149 + days], [500, 150]), seed=1, noise=0.03)
    [fall] = found(row)
    assert (fall.started, fall.ended) == (pytest.approx(150, abs=2), None)
    assert excess(row, fall) == pytest.approx((row - 500 * rhythm)[150:].sum(), rel=0.04)


def test_two_sudden_falls_stay_two():
    assert [fall.started for fall in found(series((600, 100), (350, 20), (100, 20)))] == [100, 120]


@pytest.mark.parametrize("left", [0, 20])
@pytest.mark.parametrize("started", [75, 152, 153])
def test_weekends_that_stop_costing_are_one_open_step(started, left):
    row = noisy(np.where((started <= DAY) & (WORKING_DAYS == 0), left, 800), seed=2, noise=0.03)
    [step] = found(row)
    assert outline([step]) == [("step", started, started, None)]
    assert excess(row, step) == pytest.approx((left - 800) * (row < 100).sum(), rel=0.03)


def test_a_weekend_stop_ends_when_weekends_run_again_and_one_idle_weekend_is_a_drop():
    row = np.where((DAY >= 75) & (DAY < 150), WORKING_DAYS, 800)
    step, rise = found(row)
    assert outline([step, rise]) == [("step", 75, 75, 146), ("step", 152, 153, None)]
    assert excess(row, step) == pytest.approx(-22 * 800)
    assert outline(found(np.where((DAY >= 75) & (DAY < 80), WORKING_DAYS, 800))) == [("drop", 75, 75, 76)]


def test_idle_weekends_add_nothing_to_an_earlier_step():
    row = np.where(DAY >= 152, WORKING_DAYS, 800) * np.where(DAY >= 140, 2, 1)
    step, weekends = found(row)
    assert step.expected[WORKING_DAYS[140:] == 0][2:] == pytest.approx(1600)
    assert excess(row, weekends) == pytest.approx(-14 * 1600)
