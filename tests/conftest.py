import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from programs import PASSWORD, chromium, program, serving
from support import ROOT, command


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    report = yield
    if report.skipped and os.environ.get("METERBOOK_NO_SKIPS"):
        report.outcome = "failed"
    return report


@pytest.fixture(scope="session", autouse=True)
def private_cache(tmp_path_factory):
    os.environ["METERBOOK_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="session")
def samples():
    folder = ROOT.parent / "shared" / "data"
    if not folder.is_dir():
        pytest.skip("the public sample exports are not beside this checkout")
    return folder


@pytest.fixture(scope="session")
def demo(tmp_path_factory, private_cache):
    """The folder that `meterbook demo` wrote, built once for all workers."""
    from filelock import FileLock

    base = tmp_path_factory.getbasetemp()
    folder = (base.parent if os.environ.get("PYTEST_XDIST_WORKER") else base) / "demo"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            done = command("demo", "--out", folder)
            assert done.returncode == 0, done.stderr
    return folder


@pytest.fixture(scope="session")
def executed_notebooks():
    return {}


@pytest.fixture
def quick_command(executed_notebooks, monkeypatch, capsys):
    """Like `command`, in this process, for mail. A notebook runs once for the same parameters and CSV files."""
    from meterbook.cli import main
    from meterbook.publish import report

    execute_all = report._execute_all

    def execute_once(plans, destinations, progress):
        inputs = [path.read_bytes() for path in sorted(Path().rglob("*.csv")) if path.parent.name != "tables"]
        keys = [repr((plan.notebook.name, plan.injected, plan.private, inputs)) for plan in plans]
        if not set(keys) <= set(executed_notebooks):
            executed_notebooks.update(zip(keys, execute_all(plans, destinations, progress), strict=True))
        return [executed_notebooks[key] for key in keys]

    def run(*arguments, **environment):
        with monkeypatch.context() as patch, pytest.raises(SystemExit) as stopped:
            for name, value in environment.items():
                patch.setenv(name, value)
            patch.setattr(report, "_execute_all", execute_once)
            patch.setattr(signal, "signal", lambda *_: None)
            patch.setattr(sys, "argv", ["meterbook", *map(str, arguments)])
            main()
        return subprocess.CompletedProcess(arguments, stopped.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def bucket(tmp_path, monkeypatch):
    folder = tmp_path / "store" / "bills"
    folder.mkdir(parents=True)
    # With no cache time at all, the server spins.
    options = ["--addr=127.0.0.1:{port}", f"--auth-key=reader,{PASSWORD}", "--dir-cache-time=20ms"]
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


@pytest.fixture(scope="session")
def browser():
    from playwright.sync_api import sync_playwright

    found = chromium()

    def inspect(page_path: Path, width: int, script: str, height: int = 900, media: str = "screen"):
        """The script's result, and every request that the page made."""
        with sync_playwright() as playwright:
            launched = playwright.chromium.launch(executable_path=found, args=["--disable-background-networking"])
            page = launched.new_page(viewport={"width": width, "height": height})
            page.emulate_media(media=media)
            requests = []
            page.on("request", lambda request: requests.append(request.url))
            page.goto(page_path.absolute().as_uri())
            return page.evaluate(script), [url for url in requests if not url.startswith("data:")]

    return inspect
