"""Scores `margin`, through the command line, on the public generator. Usage: forecasts.py SEED ..."""

import json
import subprocess
import sys

from timing import HERE, WORK, measure, meterbook

SCORER = [sys.executable, HERE.parents[1] / "shared" / "bench" / "margin_bench.py"]
FIGURES = ("mean_error_days", "false_warning_rate", "miss_rate", "coverage_breaching", "step_f1")


def score(seed: str) -> dict:
    folder, tables = WORK / f"runs-{seed}", WORK / "margin" / "tables"
    subprocess.run([*SCORER, "make", "--seed", seed, "--out", folder], check=True)
    measure(meterbook("margin", folder / "runs.csv", "-p", "deadline=06:00"))
    answers = [folder / "truth.csv", tables / "forecasts.csv", "--steps", tables / "steps.csv"]
    return json.loads(subprocess.check_output([*SCORER, "score", *answers]))


if __name__ == "__main__":
    scores = {f"seed {seed}": score(seed) for seed in sys.argv[1:]}
    scores["mean"] = {name: sum(found[name] for found in scores.values()) / len(scores) for name in FIGURES}
    for label, found in scores.items():
        print(label, *(f"{name} {found[name]:.3g}" for name in FIGURES), sep="  ")
