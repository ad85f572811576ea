"""A copied notebook in a real JupyterLab, with no network."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from programs import chromium, serving
from support import command, costs, write

TOKEN = "only-for-this-test"
WAIT_MS = 60_000


@pytest.fixture
def lab(tmp_path):
    """The address of a JupyterLab that knows none of this user's settings."""
    pytest.importorskip("jupyterlab")
    folders = ("JUPYTER_CONFIG_DIR", "JUPYTER_DATA_DIR", "JUPYTER_RUNTIME_DIR", "IPYTHONDIR")
    options = [
        *("--no-browser", "--allow-root", "--ip=127.0.0.1", "--port={port}", "--ServerApp.port_retries=0"),
        f"--IdentityProvider.token={TOKEN}",
        # JupyterLab's own server would otherwise ask the internet for news, updates and extensions.
        "--LabApp.news_url=",
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    environment = os.environ | {name: str(tmp_path / ".jupyter" / name) for name in folders}
    with serving([sys.executable, "-m", "jupyterlab", *options], env=environment, stdout=subprocess.DEVNULL) as port:
        yield f"127.0.0.1:{port}"


def test_a_copied_notebook_shows_tables_and_charts_with_no_network(lab):
    from playwright.sync_api import expect, sync_playwright

    rows = costs("2026-05-01", "2026-06-30", service="Storage") + costs(
        "2026-06-10", "2026-06-30", "ml", 77, service="GPUs"
    )
    write("costs.csv", rows)
    write("meterbook.yaml", "inputs: costs.csv")
    assert command("new", "mine").returncode == 0
    write("mine.ipynb", Path("mine.ipynb").read_text().replace("file = None", "file = 'meterbook.yaml'"))
    outside = []

    def is_outside(url):
        return not url.startswith((f"http://{lab}/", f"ws://{lab}/"))

    with sync_playwright() as playwright:
        # The resolver's rule also stops what is no request of the page.
        rules = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
        browser = playwright.chromium.launch(executable_path=chromium(), args=rules)
        # JupyterLab draws only the cells that are in view.
        page = browser.new_page(viewport={"width": 1280, "height": 5000})
        page.set_default_timeout(WAIT_MS)
        page.route(is_outside, lambda route: (outside.append(route.request.url), route.abort()))
        page.on("websocket", lambda socket: outside.extend(filter(is_outside, [socket.url])))
        page.goto(f"http://{lab}/lab/tree/mine.ipynb?token={TOKEN}")
        page.get_by_text("| Idle").wait_for()
        page.get_by_role("menuitem", name="Run", exact=True).click()
        page.locator(".lm-Menu [data-command='runmenu:run-all']").click()

        cells = page.locator(".jp-CodeCell")
        own_chart = cells.last.locator(".jp-OutputArea-output img")
        own_chart.or_(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).first.wait_for()
        page.screenshot(path="jupyterlab.png")  # Pytest keeps the folder, for a look after a failure.
        expect(page.locator("[data-mime-type='application/vnd.jupyter.stderr']")).to_have_count(0)
        expect(page.locator("h1.mb-title")).to_contain_text("June: $1,917, up $1,607")
        expect(cells.nth(-2).locator(".mb-table tbody tr:first-child td")).to_have_text(["GPUs", "0", "1,617", "1,617"])
        expect(page.locator("td.mb-words").last).to_have_css("text-align", "left")
        for chart in (page.locator(".mb-chart img").first, own_chart):
            assert chart.evaluate("async image => { await image.decode(); return image.naturalWidth }") > 300
    assert outside == []
