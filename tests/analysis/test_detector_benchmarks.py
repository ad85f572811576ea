"""The detector's scores on the real and the generated benchmark."""

import runpy

import pandas as pd
import pytest
from support import ROOT

from meterbook.analysis.detector import detect

BENCH = ROOT.parent / "shared/bench"

pytestmark = pytest.mark.skipif(not BENCH.is_dir(), reason="the shared folder of benchmarks is absent")


def test_real_series_have_their_obvious_rises_raised_and_few_alarms():
    bench = runpy.run_path(BENCH / "real_bench.py")
    jobs = [bench["read_runs"](path) for path in sorted(bench["REAL"].glob("runs/*.csv"))]
    scores = bench["incidents"](bench["read_costs"](bench["REAL"] / "vm_demand.csv"), jobs)
    assert scores["obvious_found"] >= 0.85
    assert scores["per_100_months"] <= 25
    assert bench["labelled"]()["nab_f1"] >= 0.40


def test_generated_incidents_are_found_with_few_false_alarms(tmp_path):
    bench = runpy.run_path(BENCH / "cost_bench.py")
    bench["make"](101, tmp_path)
    costs = pd.read_csv(tmp_path / "costs.csv", parse_dates=["date"])
    table = costs.pivot(index="date", columns="pipeline", values="cost").fillna(0)
    episodes = detect(table.to_numpy().T, table.index[0].date())
    alerts = [(table.columns[episode.series], table.index[episode.detected]) for episode in episodes]
    pd.DataFrame(alerts, columns=["pipeline", "date"]).to_csv(tmp_path / "alerts.csv", index=False)
    assert bench["score"](tmp_path / "labels.csv", tmp_path / "alerts.csv")["f1"] >= 0.93
