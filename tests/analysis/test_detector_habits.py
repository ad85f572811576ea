"""The detector on noisy series with habits of their own: quiet when healthy, alert when not, and causal."""

import numpy as np
import pandas as pd
import pytest

from meterbook.analysis.detector import detect, scan

DATES = pd.date_range("2024-02-12", periods=420)
FIRST_DAY = DATES[0].date()
DAY, WEEKDAY, DATE = np.arange(len(DATES)), DATES.day_of_week.to_numpy(), DATES.day.to_numpy()
MONTH_DAYS = DATES.days_in_month.to_numpy()
FIRST_WORKING_DAY = ((DATE == 1) & (WEEKDAY < 5)) | ((DATE <= 3) & (WEEKDAY == 0))
HOLIDAY = DATES.strftime("%m-%d").isin(["01-01", "05-01", "07-04", "11-11", "12-25"])
LEARNT_BY = 62
COPIES = 4
HABITS = {
    "quiet weekends and holidays": np.where((WEEKDAY >= 5) | HOLIDAY, 0.3, 1),
    "working days only": (WEEKDAY < 5) & ~HOLIDAY,
    "Monday, Wednesday and Friday": np.isin(WEEKDAY, [0, 2, 4]),
    "fortnightly": DAY % 14 == 3,
    "every fifth day": DAY % 5 == 0,
    "dearer every tenth day": 1 + 2 * (DAY % 10 == 4),
    "first working day": FIRST_WORKING_DAY,
    "dearer on the first Monday": 1 + 3 * ((WEEKDAY == 0) & (DATE <= 7)),
    "a fee on the 1st": 1 + 9 * (DATE == 1),
    "month end": 1 + 2 * (MONTH_DAYS - DATE < 3),
    "quarter end": 1 + 3 * ((DATES.month % 3 == 0) & (MONTH_DAYS - DATE < 2)),
    "a free tier": 8 + DATES.month.to_numpy() % 4 < DATE,
    "growing storage": 1 + DAY / 50,
    "storage cleared monthly": 1 + DATE / 15,
    "a monthly price spread over its days": 30 / MONTH_DAYS,
}


def healthy(seed):
    shapes = np.repeat(np.array(list(HABITS.values()), dtype=float), COPIES, axis=0)
    return 100 * shapes * np.exp(np.random.default_rng(seed).normal(0, 0.06, shapes.shape))


def eventful(seed):
    """Habits, stacked incidents of every kind, heavy noise, gaps and credits, all at once."""
    rng = np.random.default_rng(seed)
    values = healthy(seed)[:, :240]
    for row in values:
        row *= np.exp(rng.normal(0, rng.choice([0, 0.1, 0.5]), 240))
        for start in rng.integers(5, 240, 4):
            row[start : start + rng.choice([1, 3, 10, 240])] *= rng.choice([0, 0.02, 0.3, 1.4, 2, 10])
        row *= 1 + rng.choice([0, 2]) * np.clip((DAY[:240] - rng.integers(200)) / 42, 0, 1)
        row[: rng.choice([0, 10, 50])] = rng.choice([0, np.nan])
        row[rng.integers(0, 240, 6)] = rng.choice([np.nan, -5])
    return values


def test_habits_raise_nothing_once_learnt():
    late = [e for e in detect(healthy(1), FIRST_DAY) if e.detected >= LEARNT_BY]
    assert [(list(HABITS)[e.series // COPIES], e.kind, e.detected) for e in late] == []


@pytest.mark.parametrize(("factor", "days", "delay"), [(8, 1, 0), (3, 220, 7)])
def test_habits_do_not_hide_an_incident(factor, days, delay):
    values = healthy(2)
    starts = 207 + (values[:, 207:] > 0).argmax(axis=1)
    for row, start in zip(values, starts, strict=True):
        row[start : start + days] *= factor
    on_time = {e.series for e in detect(values, FIRST_DAY) if 0 <= e.detected - starts[e.series] <= delay}
    assert on_time == set(range(len(values)))


def test_bursts_become_a_habit_but_a_larger_or_longer_one_is_raised():
    row = np.full(200, 10.0)
    row[[20, 33, 41, 64, 75, 97, 116]] = 25
    row[130], row[160:] = 200, 25
    episodes = detect(row[None], FIRST_DAY)
    assert [(e.started, e.detected) for e in episodes] == [(20, 20), (33, 33), (130, 130), (160, 163)]


def test_sporadic_spend_seldom_raises_anything():
    rng = np.random.default_rng(3)
    values = (rng.random((40, 365)) < 0.25) * rng.lognormal(3, 1, (40, 365))
    assert 100 * len(detect(values, FIRST_DAY)) / (40 * 12) < 5


def test_later_days_never_change_what_was_raised():
    values = eventful(4)
    final = [(e.series, e.started, e.detected) for e in detect(values, FIRST_DAY)]
    assert len(final) > 100
    for days in range(4, 240, 11):
        so_far = [(e.series, e.started, e.detected) for e in detect(values[:, :days], FIRST_DAY)]
        assert so_far == [episode for episode in final if episode[2] < days]


@pytest.mark.filterwarnings("error")
def test_episodes_are_well_formed_and_named_by_series_and_start():
    episodes = detect(eventful(5), FIRST_DAY)
    assert len({(e.series, e.started) for e in episodes}) == len(episodes)
    for episode in episodes:
        last = 239 if episode.ended is None else episode.ended
        assert episode.started <= min(episode.detected, last)
        assert len(episode.expected) == last - episode.started + 1
        assert np.isfinite(episode.expected).all()


def test_a_series_is_judged_alike_whatever_shares_its_chunk(monkeypatch):
    values = eventful(6)
    together = [(e.series, e.kind, e.started, e.detected, e.ended) for e in detect(values, FIRST_DAY)]
    monkeypatch.setattr(scan, "CHUNK_CELLS", 240 * 13)
    assert [(e.series, e.kind, e.started, e.detected, e.ended) for e in detect(values, FIRST_DAY)] == together
