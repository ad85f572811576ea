"""The package works away from its checkout. Its dependencies come from this environment."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT, summary


def run(*line, **options):
    done = subprocess.run(list(map(str, line)), capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_an_installed_copy_runs_the_demo(origin, tmp_path):
    for name in ("lib", "reports", "params"):
        shutil.copytree(ROOT / name, tmp_path / "source" / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md"):
        shutil.copy(ROOT / name, "source")
    if origin == "wheel":
        run(sys.executable, "-m", "build", "--no-isolation", "--outdir", "dist", "source")
        target = next(Path("dist").glob("*.whl"))
    else:
        for step in ("init", "add .", "-c user.name=test -c user.email=test@example.com commit -m test"):
            run("git", *step.split(), cwd="source")
        target = f"git+{(tmp_path / 'source').as_uri()}"
    run(
        sys.executable,
        "-m",
        "pip",
        "install",
        "--no-deps",
        "--no-build-isolation",
        "--target",
        "site",
        target,
    )
    shutil.rmtree("source")
    environment = {**os.environ, "PYTHONPATH": str(tmp_path / "site")}
    assert str(tmp_path) in run(sys.executable, "-c", "import meterbook; print(meterbook.__file__)", env=environment)
    shipped = {path.name for folder in ("reports", "params") for path in (ROOT / folder).glob("*.*")}
    assert shipped <= {path.name for path in Path("site/meterbook").glob("*/*")}
    line = ["run", "monthly", "demo:", "--out", "outputs/demo/monthly"]
    assert "report.html" in run("site/bin/meterbook", *line, env=environment)
    assert summary("outputs/demo/monthly")["month"] == "2026-11"
