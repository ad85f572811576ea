"""A real Airflow 3 on PostgreSQL, read through its database and through its API."""

import json
import os
import subprocess
from contextlib import closing
from pathlib import Path

import psycopg2
import pytest
from programs import PASSWORD, postgres, program, serving
from support import command, write

import meterbook
from meterbook.database import Database
from meterbook.dataset.inputs import scan_inputs
from meterbook.model.errors import InputError
from meterbook.model.parameters import Parameters

DAG = """
from datetime import timedelta
from airflow.sdk import DAG, task

with DAG("etl", schedule=None):
    @task(retries=1, retry_delay=timedelta(0))
    def load(ti=None):
        assert ti.try_number > 1

    load()
"""
# The one real run, with its two tries, is moved to June, and eleven others follow it. The last was cleared.
JUNE = """
    UPDATE task_instance SET start_date = '2026-06-30 02:10Z', end_date = '2026-06-30 03:30Z' WHERE try_number = 2;
    UPDATE task_instance SET start_date = '2026-06-30 02:00Z', end_date = '2026-06-30 02:05Z' WHERE try_number = 1;
    UPDATE dag_run SET run_type = 'scheduled', run_after = '2026-06-30 02:00Z', logical_date = '2026-06-30 02:00Z',
        start_date = '2026-06-30 02:09Z', end_date = '2026-06-30 03:30Z', clear_number = 1, conf = '{"key": "hidden"}';
    INSERT INTO dag_run SELECT copy.* FROM dag_run, generate_series(1, 11) n, jsonb_populate_record(dag_run,
        jsonb_build_object('id', 100 + n, 'run_id', 'scheduled__' || n, 'clear_number', 0,
            'run_after', run_after - n * INTERVAL '1 day', 'logical_date', run_after - n * INTERVAL '1 day',
            'start_date', start_date - n * INTERVAL '1 day', 'end_date', end_date - n * INTERVAL '1 day')) copy"""


@pytest.fixture
def airflow():
    """The addresses of its database and its API."""
    users, home = write("users", json.dumps({"reader": PASSWORD})).absolute(), Path("airflow").absolute()
    write(home / "dags/etl.py", DAG)
    with postgres() as database:
        settings = {
            "DATABASE__SQL_ALCHEMY_CONN": f"postgresql+psycopg2://airflow:{PASSWORD}@127.0.0.1:{database}/postgres",
            "CORE__LOAD_EXAMPLES": "false",
            "CORE__SIMPLE_AUTH_MANAGER_USERS": "reader:viewer",
            "CORE__SIMPLE_AUTH_MANAGER_PASSWORDS_FILE": str(users),
            "API__MAXIMUM_PAGE_LIMIT": "5",
            "API__FALLBACK_PAGE_LIMIT": "5",
        }
        own = {f"AIRFLOW__{name}": value for name, value in settings.items()}
        environment = {
            **os.environ,
            **own,
            "AIRFLOW_HOME": str(home),
        }
        for verb in (["db", "migrate"], ["dags", "test", "etl", "2026-06-30"]):
            done = subprocess.run([program("airflow"), *verb], env=environment, capture_output=True, text=True)
            assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        login = {"host": "127.0.0.1", "port": database, "user": "airflow", "password": PASSWORD, "dbname": "postgres"}
        with closing(psycopg2.connect(**login)) as connection, connection:
            connection.cursor().execute(JUNE)
        server = [program("airflow"), "api-server", "--apps", "core", "--host", "127.0.0.1", "--port", "{port}"]
        with serving(server, env=environment, stdout=subprocess.DEVNULL) as api:
            yield (
                f"postgresql+psycopg2://airflow@127.0.0.1:{database}/postgres",
                f"airflow+http://reader@127.0.0.1:{api}",
            )


def tries(address):
    db = Database()
    exports = scan_inputs(db, Parameters(inputs=[address], month="2026-06")).checked().of("tasks")
    return sorted(row for e in exports for row in db.rows(f"SELECT task, attempt, status, started_at FROM {e.sql}"))


def test_the_database_and_the_api_tell_the_same_runs(airflow, monkeypatch):
    database, api = airflow
    for variable in ("METERBOOK_DATABASE_PASSWORD", "METERBOOK_AIRFLOW_PASSWORD"):
        monkeypatch.setenv(variable, PASSWORD)
    runs = meterbook.load(database).runs
    assert (len(runs), str(runs.finished_at.iloc[-1])) == (12, "2026-06-30 03:30:00")
    assert list(runs.trigger) == ["scheduled"] * 11 + ["backfill"]
    assert meterbook.load(api, month="2026-06").runs.equals(runs)
    assert [attempt[:3] for attempt in tries(database)] == [("load", 1, "failed"), ("load", 2, "success")]
    assert tries(api) == tries(database)
    done = command("run", "health", api, database, "-p", "month=2026-06", "--out", "out")
    assert done.returncode == 0, done.stderr
    assert not any(secret in path.read_text() for path in Path("out").rglob("*.*") for secret in (PASSWORD, 'hidden"'))
    for variable in ("METERBOOK_DATABASE_PASSWORD", "METERBOOK_AIRFLOW_PASSWORD"):
        monkeypatch.setenv(variable, "wrong")
    for address, message in [(database, "password authentication failed"), (api, "METERBOOK_AIRFLOW_TOKEN")]:
        with pytest.raises(InputError, match=message):
            meterbook.load(address)
