import json
import shutil
import subprocess
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from threading import Thread

import pytest
from support import ROOT, command, days, write

from meterbook.model.errors import InputError
from meterbook.questions.impact.show import as_text
from meterbook.remote.bigquery import bytes_to_read


@pytest.fixture
def impact():
    rows = [
        {"pipeline": "etl", "started_at": f"{d} 01:00", "finished_at": f"{d} 02:18", "nodes": 24, "bytes": 34e9}
        for d in days("2026-09-01", "2026-10-31")
    ]
    usual = (
        "impact",
        write("runs.csv", rows),
        "--pipeline",
        "etl",
        "-p",
        "prices.node_hour=2.40",
        "-p",
        "deadline=06:00",
    )
    return lambda *arguments, **environment: command(*usual, *arguments, **environment)


def test_ten_times_the_input_is_held_until_it_is_reviewed(impact):
    done = impact("--bytes", "340GB")
    assert done.returncode == 1, done.stderr
    for row in (
        "| Bytes read | 34 GB | 340 GB | +306 GB |",
        "| Node-hours | 31.2 | 312 | +280.8 |",
        "| Cost per run | $74.88 | $748.80 | +$673.92 |",
        "| Cost per year | $27,331.20 | $273,312.00 | +$245,980.80 |",
        "| Margin | 222 min | −480 min | −702 min |",
        "| Margin runs out | No trend | Already breaching |",
    ):
        assert row in done.stdout
    assert impact("--bytes", "340GB", "--label", "docs,cost-reviewed").returncode == 0


def test_a_trial_run_is_priced_as_its_pipeline_is(impact):
    trial = write("trial.csv", "pipeline,finished_at,duration_s,nodes\netl,2026-11-01 12:00,17550,64\n")
    done = impact("--run", trial)
    assert "| $748.80 |" in done.stdout and "| Margin | 222 min | 8 min |" in done.stdout


def test_half_as_much_again_passes_and_nothing_stated_is_an_error(impact):
    assert [
        impact(*more).returncode for more in (["--node-hours", 46.8], ["--seconds", 7100], [], ["--bytes", "lots"])
    ] == [0, 1, 2, 2]


def test_a_slower_run_brings_the_breach_date_forward(demo):
    done = command("impact", "-f", demo / "params.yaml", "--pipeline", "gold_daily", "--seconds", 16_800)
    assert "days sooner" in done.stdout


def test_a_name_cannot_add_markup():
    assert as_text("a`b\n@all") == "`` a`b @all ``"


def test_changed_sql_is_sized_by_a_dry_run(impact, monkeypatch):
    requests = []

    class BigQuery(BaseHTTPRequestHandler):
        def do_POST(self):
            job = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            requests.append(job["configuration"])
            answers = {"old": (4e9, "PRECISE"), "new": (310e9, "UPPER_BOUND")}
            answers |= {"external": (1, "LOWER_BOUND"), "federated": (1, "UNKNOWN")}
            size, accuracy = answers.get(job["configuration"]["query"]["query"], (0, None))
            reply = job | {
                "status": {"state": "DONE"},
                "statistics": {
                    "query": {"totalBytesProcessed": f"{size:.0f}", "totalBytesProcessedAccuracy": accuracy}
                },
            }
            self.send_response(200 if size else 400)
            self.end_headers()
            self.wfile.write(json.dumps(reply if size else {"error": {"message": "Syntax error"}}).encode())

    with HTTPServer(("127.0.0.1", 0), BigQuery) as server:
        Thread(target=server.serve_forever, daemon=True).start()
        local = {"BIGQUERY_EMULATOR_HOST": f"http://127.0.0.1:{server.server_port}", "GOOGLE_CLOUD_PROJECT": "p"}
        done = impact("--sql", write("new.sql", "new"), "--base-sql", write("old.sql", "old"), **local)
        refused = impact("--sql", write("bad.sql", "bad"), **local)
        for name, value in local.items():
            monkeypatch.setenv(name, value)
        for sql in ("external", "federated"):
            with pytest.raises(InputError, match=r"may read far more.*--bytes"):
                bytes_to_read(Path(write("open.sql", sql)))
        server.shutdown()
    assert "| Bytes read | 34 GB | 340 GB |" in done.stdout, done.stderr
    assert all(request["dryRun"] for request in requests)
    assert (refused.returncode, "Syntax error" in refused.stderr) == (2, True)


def test_the_workflows_pass_actionlint():
    if not shutil.which("actionlint"):
        pytest.skip("actionlint is not on PATH")
    done = subprocess.run(["actionlint", *ROOT.glob("examples/*.yml")], capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_bytes_are_never_set_against_a_cost_of_machines():
    rows = [
        {"pipeline": "etl", "finished_at": f"{d} 02:00", "node_hours": 300} for d in days("2026-10-01", "2026-10-31")
    ]
    done = command("impact", write("runs.csv", rows), "--pipeline", "etl", "--bytes", "340GB")
    assert (done.returncode, done.stdout) == (2, "") and "--before-bytes" in done.stderr
