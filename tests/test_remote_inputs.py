"""Inputs on a real S3 server and in a real PostgreSQL."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import closing, contextmanager
from pathlib import Path

import psycopg2
import pytest
from support import command, costs, summary, totals, write

import meterbook
from meterbook.engine.cache import cache_folder
from meterbook.model.errors import InputError

PASSWORD = "not-in-any-output"


def program(name):
    return shutil.which(name) or pytest.skip(f"no {name} on PATH")


@contextmanager
def serving(line, **options):
    """The port of a server, once it listens."""
    with socket.create_server(("127.0.0.1", 0)) as spare:
        port = spare.getsockname()[1]
    with subprocess.Popen([part.format(port=port) for part in line], stderr=subprocess.DEVNULL, **options) as server:
        try:
            while server.poll() is None:
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.05)
            yield port
        finally:
            server.terminate()


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    folder = tmp_path / "store" / "bills"
    folder.mkdir(parents=True)
    options = ["--addr=127.0.0.1:{port}", f"--auth-key=reader,{PASSWORD}", "--dir-cache-time=0s"]
    with serving([program("rclone"), "serve", "s3", str(folder.parent), *options]) as port:
        settings = {
            "ENDPOINT_URL": f"http://127.0.0.1:{port}",
            "ACCESS_KEY_ID": "reader",
            "SECRET_ACCESS_KEY": PASSWORD,
            "DEFAULT_REGION": "us-east-1",
            "EC2_METADATA_DISABLED": "true",
        }
        for name, value in settings.items():
            monkeypatch.setenv(f"AWS_{name}", value)
        yield folder


def test_a_bucket_reads_as_a_folder_does_and_is_never_stale(bucket):
    write(bucket / "costs/may.csv", costs("2026-05-01", "2026-05-31"))
    write(bucket / "costs/june.csv", costs("2026-06-01", "2026-06-30"))
    write(bucket / "costs/notes.txt", "No export")
    done = command("run", "monthly", "s3://bills/costs", "--out", "out")
    assert done.returncode == 0, done.stderr
    assert summary("out")["effective_cost"] == 300
    assert not any(PASSWORD in path.read_text() for path in Path("out").rglob("*.*"))
    entries = set(cache_folder().iterdir())
    assert totals("s3://bills/costs") == (300, 300)
    assert set(cache_folder().iterdir()) == entries
    assert totals("s3://bills/costs/*.csv", "s3://bills/costs/june.csv") == (300, 300)
    write(bucket / "costs/june.csv", costs("2026-06-01", "2026-06-30", cost=20))
    assert totals("s3://bills/costs/") == (600, 600)


def test_problems_in_a_bucket_name_the_address(bucket, monkeypatch):
    write(bucket / "bad.csv", costs("2026-06-01", "2026-06-02", cost="lots"))
    for address, message in [("s3://bills", r"^s3://bills/bad\.csv.*lots"), ("s3://bills/none", "no export there")]:
        with pytest.raises(InputError, match=message):
            meterbook.load(address)
    with pytest.raises(InputError, match="must be a folder on this machine"):
        meterbook.run("monthly", "s3://bills", out="s3://bills/out")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(InputError, match="your credentials"):
        meterbook.load("s3://bills")


@pytest.fixture
def postgres():
    # PostgreSQL refuses to run as root.
    user = {"user": "nobody"} if os.geteuid() == 0 else {}
    with tempfile.TemporaryDirectory() as folder:
        Path(folder).chmod(0o777)
        secret, data = write(f"{folder}/secret", PASSWORD), f"{folder}/data"
        setup = [program("initdb"), data, "-U", "airflow", "--auth=scram-sha-256", f"--pwfile={secret}", "--no-sync"]
        subprocess.run(setup, check=True, capture_output=True, cwd=folder, **user)
        line = [program("postgres"), "-D", data, "-p", "{port}", "-h", "127.0.0.1", "-k", "", "--timezone=Asia/Tokyo"]
        with serving(line, cwd=folder, **user) as port:
            for _ in range(100):  # It listens before it takes logins.
                if not subprocess.run([program("pg_isready"), "-q", "-h", "127.0.0.1", "-p", str(port)]).returncode:
                    break
                time.sleep(0.1)
            yield port


def test_airflows_runs_come_from_postgresql_in_utc(postgres, monkeypatch):
    login = {"host": "127.0.0.1", "port": postgres, "user": "airflow", "password": PASSWORD, "dbname": "postgres"}
    with closing(psycopg2.connect(**login)) as connection, connection:
        connection.cursor().execute("""CREATE TABLE dag_run AS
            SELECT 'etl' AS dag_id, 'r' || t AS run_id, 'success' AS state, 'scheduled' AS run_type, t AS logical_date,
                t AS run_after, t AS start_date, t + INTERVAL '90 minutes' AS end_date, '{}'::jsonb AS conf
            FROM generate_series('2026-06-01 02:00Z'::timestamptz, '2026-06-30 02:00Z', '1 day') t""")
    address = f"postgresql+psycopg2://airflow@127.0.0.1:{postgres}/postgres"
    monkeypatch.setenv("METERBOOK_DATABASE_PASSWORD", PASSWORD)
    runs = meterbook.load(address).runs
    assert (len(runs), str(runs.finished_at.iloc[-1])) == (30, "2026-06-30 03:30:00")
    monkeypatch.setenv("METERBOOK_DATABASE_PASSWORD", "wrong")
    with pytest.raises(InputError, match="password authentication failed"):
        meterbook.load(address)
