import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from reference import fair_shares, tick_by_tick

from meterbook.analysis.capacity.simulator import Load, Rules, simulate

JOBS = st.lists(
    st.tuples(st.integers(0, 20), st.integers(1, 300), st.integers(1, 80), st.integers(0, 2)), min_size=1, max_size=12
)
SEEDED = settings(derandomize=True, deadline=None, max_examples=40)


def replay(jobs, seconds=600, **rules):
    columns = np.array(sorted(jobs), float).T
    return columns, simulate(Load.of(*columns), Rules(**rules), seconds)


@given(JOBS, st.sampled_from([50, 100]), st.sampled_from([0, 3]), st.sampled_from([None, 2]))
@SEEDED
def test_work_is_conserved_and_capacity_never_exceeded(jobs, slots, lag, concurrency):
    (arrival, work, limit, _), result = replay(jobs, 4000, most=slots, lag_seconds=lag, concurrency=concurrency)
    assert result.used.sum() == pytest.approx(work.sum())
    assert result.used.max() <= slots + 1e-6
    assert (result.finish - arrival >= work / np.minimum(limit, slots) - 1e-6).all()


@given(st.lists(st.tuples(st.integers(1, 80), st.integers(0, 3)), min_size=1, max_size=12))
@SEEDED
def test_shares_are_max_min_fair_among_projects_and_then_jobs(jobs):
    limit, project = np.array(jobs).T
    fair = np.zeros(len(jobs))
    for name, granted in enumerate(fair_shares(np.bincount(project, limit), 100)):
        fair[project == name] = fair_shares(limit[project == name].astype(float), granted + 1e-12)
    # With work in proportion to its fair share, every job ends at once, and only then.
    result = simulate(Load.of(np.zeros(len(jobs)), 10 * fair, limit, project), Rules(100), 20)
    assert result.finish == pytest.approx(10)


@given(JOBS, st.sampled_from([None, 3]))
@SEEDED
def test_it_agrees_with_the_reference(jobs, concurrency):
    (arrival, work, limit, project), result = replay(jobs, most=60, concurrency=concurrency)
    assert result.finish == pytest.approx(
        tick_by_tick(arrival, work, limit, project.astype(int), 60, 0.125, concurrency), abs=1
    )


def test_it_agrees_second_by_second_over_a_busy_hour():
    rng = np.random.default_rng(1)
    jobs = (
        np.sort(rng.integers(0, 3600, 300)),
        rng.exponential(1000, 300),
        rng.integers(5, 200, 300),
        rng.integers(0, 3, 300),
    )
    gaps = simulate(Load.of(*jobs), Rules(100), 9000).finish - tick_by_tick(*jobs, 100)
    assert np.abs(gaps).mean() < 1.5


@pytest.mark.parametrize(("limit", "share"), [(10_000, 500), (100, 100)])
def test_googles_examples_of_sharing(limit, share):
    _, result = replay([(0, 1000, limit, 0)] + [(0, 1e6, 10_000, 1)] * 20, most=1000)
    assert (1000 / result.finish[0], result.used[0]) == pytest.approx((share, 1000))


@pytest.mark.parametrize(("slots", "others", "seconds"), [(1000, 0, 2), (100, 0, 4), (100, 47, 192)])
def test_a_query_alone_and_in_a_crowd(slots, others, seconds):
    assert replay([(0, 400, 200, 0)] + [(0, 1e6, 200, 0)] * others, most=slots)[1].finish[0] == pytest.approx(seconds)


def test_autoscaling_with_a_lag_starts_late_but_holds_its_slots():
    _, result = replay([(0, 100, 100, 0), (30, 100, 100, 0), (200, 100, 100, 0)], most=100, lag_seconds=5)
    assert result.finish == pytest.approx([6, 31, 206])


def test_real_bursty_arrivals_replay_sensibly(samples):
    trace = np.loadtxt(samples / "platform/traces/FB-2010_samples_24_times_1hr_0.tsv", usecols=(1, 3))
    arrival, work = trace[:, 0], np.maximum(trace[:, 1] / 1e8, 1)
    load = Load.of(arrival, work, np.clip(np.ceil(work / 10), 1, 2000), np.zeros(len(work)))
    mean = work.sum() / 86_400
    replays = [simulate(load, Rules(size * mean), 400_000) for size in (0.5, 1.5, 3, 1000)]
    slowest = [np.quantile(result.finish - arrival, 0.95) for result in replays]
    assert slowest == sorted(slowest, reverse=True) and slowest[0] > 5 * slowest[-1]
    assert all(result.used.sum() == pytest.approx(work.sum()) for result in replays)
    assert replays[0].finish.max() >= 2 * 86_400 * 0.999
