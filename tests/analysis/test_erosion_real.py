"""The margin forecast on a real nightly job, scheduled at 06:05 UTC, against an 08:05 deadline."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest
from support import ROOT

from meterbook.analysis.erosion import forecast

RUNS = ROOT.parent / "shared/data/platform/nightly/dotgov_domains.csv"

pytestmark = pytest.mark.skipif(not RUNS.exists(), reason="the shared folder of real run histories is absent")


def outlook_on(as_of, window=120):
    runs = pd.read_csv(RUNS)
    seconds = runs.groupby(runs.scheduled_at.str[:10]).seconds_after_schedule.min().loc[:as_of]
    days = np.array(list(seconds.index), dtype="datetime64[D]")
    return forecast(days, 120 - seconds.to_numpy() / 60, dt.date.fromisoformat(as_of), window_minutes=window)


@pytest.mark.parametrize("window", [120, None])
def test_may_2026_warns_of_the_summer_breach(window):
    outlook = outlook_on("2026-05-31", window)
    assert outlook.status == "eroding"
    assert dt.date(2026, 6, 15) <= outlook.breach_date <= dt.date(2026, 9, 30)


@pytest.mark.parametrize("as_of", ["2022-10-31", "2023-12-31", "2024-12-31", "2025-12-31"])
def test_the_calm_years_warn_of_nothing(as_of):
    assert outlook_on(as_of).breach_date is None


def test_july_2026_is_already_breaching():
    assert outlook_on("2026-07-31").status == "already breaching"
