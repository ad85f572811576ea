"""A report's earlier periods: what they said, and the index page that lists them."""

import json
from pathlib import Path
from typing import Any

from meterbook.display.stylesheet import stylesheet
from meterbook.model.period_names import is_period_name
from meterbook.model.teams import Teams
from meterbook.publish.folders import replace_file
from meterbook.publish.page import template
from meterbook.reading.paths import OUTPUT_MARKER

REMEMBERED = ("month", "first_day", "where", "currency", "billed_cost", "effective_cost", "outlook", "breach_dates")
SIGNATURE = '<meta name="generator" content="Meterbook">'


def is_period(folder: Path, suffix: str = "") -> bool:
    return folder.name.endswith(suffix) and is_period_name(folder.name.removesuffix(suffix))


def summary_in(folder: Path) -> dict[str, Any]:
    """The summary of the report in this folder. It is empty if Meterbook wrote none there."""
    try:
        found = (folder / OUTPUT_MARKER).exists() and json.loads((folder / "summary.json").read_bytes())
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


def periods(parent: Path, suffix: str = "") -> list[Path]:
    """The folders that are named after a period, and then the suffix."""
    found = parent.iterdir() if parent.is_dir() else ()
    return sorted((folder for folder in found if is_period(folder, suffix)), key=str, reverse=True)


def published(report: str, team: str | None, folders: list[Path]) -> dict[str, dict[str, Any]]:
    """Earlier figures by period. A summary also holds those that it was compared with, and may have replaced."""
    summaries = [s for s in map(summary_in, folders) if s.get("report") == report and Teams().same(s.get("team"), team)]
    both = [*(summary["compared_with"] for summary in summaries if "compared_with" in summary), *summaries]
    return {summary["month"]: {key: summary.get(key) for key in REMEMBERED} for summary in both if "month" in summary}


def write_index(parent: Path, report: str) -> None:
    """Write the page that lists the company's reports, latest first. A user's own index.html is left alone."""
    index = parent / "index.html"
    if index.exists() and SIGNATURE not in index.read_text(encoding="utf-8", errors="replace"):
        return
    summaries = {folder.name: summary_in(folder) for folder in periods(parent)}
    listed = [(name, s) for name, s in summaries.items() if s.get("report") == report and not s.get("team")]
    listed.sort(key=lambda entry: entry[1].get("last_day", entry[0]), reverse=True)
    page = template("index.html.j2").render(report=report, periods=listed, stylesheet=stylesheet())
    replace_file(index, page.encode())
