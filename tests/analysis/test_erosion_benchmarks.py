"""The margin forecast's scores on part of the real and the generated benchmark."""

import runpy

import numpy as np
import pandas as pd
import pytest
from support import ROOT

from meterbook.analysis.erosion import forecast

BENCH = ROOT.parent / "shared/bench"

pytestmark = pytest.mark.skipif(not BENCH.exists(), reason="the shared folder of benchmarks is absent")


def test_chances_and_ranges_hold_on_real_jobs():
    bench = runpy.run_path(BENCH / "real_bench.py")
    jobs = [bench["read_runs"](path) for path in sorted(bench["REAL"].glob("runs/*.csv"))]
    scores = bench["breaches"](jobs)
    assert scores["before_earliest"] <= 0.15
    assert 0.72 <= scores["in_range"] <= 0.90
    assert scores["brier_90"] <= 0.16
    assert scores["brier_365"] <= 0.22


def test_ranges_hold_on_two_calm_jobs_that_later_jumped():
    jobs = []
    for path in sorted((BENCH.parent / "data/platform/nightly").glob("*.csv")):
        runs = pd.read_csv(path)
        jobs.append(runs.groupby(pd.to_datetime(runs.scheduled_at.str[:10])).seconds_after_schedule.min() / 60)
    scores = runpy.run_path(BENCH / "real_bench.py")["breaches"](jobs)
    assert scores["before_earliest"] <= 0.15
    assert 0.72 <= scores["in_range"] <= 0.90


def test_dates_and_ranges_hold_on_generated_jobs(tmp_path):
    bench = runpy.run_path(BENCH / "margin_bench.py")
    rng, truths, answers = np.random.default_rng(11), [], []
    for name, family in enumerate(bench["FAMILIES"] * 30):
        runs, truth = bench["make_pipeline"](rng, family)
        deadline = (runs.started_at - pd.Timedelta(hours=6)).dt.ceil("D") + pd.Timedelta(hours=6)
        margin, window = ((deadline - runs[end]).dt.total_seconds() / 60 for end in ("finished_at", "started_at"))
        outlook = forecast(deadline.to_numpy(), margin, bench["AS_OF"].date(), window_minutes=window.median())
        truths.append({"pipeline": name, **truth})
        answers.append((name, outlook.breach_date, outlook.earliest, outlook.latest))
    pd.DataFrame(truths).to_csv(tmp_path / "truth.csv")
    pd.DataFrame(answers, columns=["pipeline", "breach_date", "earliest", "latest"]).to_csv(tmp_path / "answers.csv")
    scores = bench["score"](tmp_path / "truth.csv", tmp_path / "answers.csv")
    assert scores["mean_error_days"] <= 16
    assert scores["false_warning_rate"] <= 0.08
    assert scores["miss_rate"] <= 0.12
    assert 0.75 <= scores["coverage_breaching"] <= 0.95
