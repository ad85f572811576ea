"""Real programs as servers on this machine."""

import os
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from support import write

PASSWORD = "not-in-any-output"


def program(name):
    return shutil.which(name) or pytest.skip(f"no {name} on PATH")


def chromium():
    found = filter(None, map(shutil.which, ["chromium", "chromium-browser", "google-chrome"]))
    return next(found, None) or pytest.skip("no Chromium or Chrome on PATH")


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


@contextmanager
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
