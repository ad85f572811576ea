"""Scores `anomalies`, through the command line, on the public generator. Usage: detection.py SEED ..."""

import csv
import json
import subprocess
import sys

from timing import HERE, WORK, measure, meterbook

SCORER = [sys.executable, HERE.parents[1] / "shared" / "bench" / "cost_bench.py"]


def score(seed: str) -> dict:
    folder = WORK / f"costs-{seed}"
    subprocess.run([*SCORER, "make", "--seed", seed, "--out", folder], check=True)
    measure(meterbook("anomalies", folder / "costs.csv", "-p", "month=2025-08", "-p", "since=2025-01-01"))
    with (WORK / "anomalies/tables/incidents.csv").open() as file:
        alerts = [f"{row['name']},{row['detected_on']}\n" for row in csv.DictReader(file)]
    (folder / "alerts.csv").write_text("pipeline,date\n" + "".join(alerts))
    return json.loads(subprocess.check_output([*SCORER, "score", folder / "labels.csv", folder / "alerts.csv"]))


if __name__ == "__main__":
    for seed in sys.argv[1:]:
        found = score(seed)
        ramps = found["recall_by_kind"]["ramp"], found["median_days_to_detect"]["ramp"]
        print(f"seed {seed}: F1 {found['f1']}, false alerts {found['false_per_100_pipeline_months']}, ramps {ramps}")
