"""A report's earlier months: what they said, and the index page that lists them."""

import json
import re
from pathlib import Path
from typing import Any

from meterbook.display.stylesheet import stylesheet
from meterbook.model.teams import Teams
from meterbook.publish.folders import replace_file
from meterbook.publish.page import template
from meterbook.reading.paths import OUTPUT_MARKER

REMEMBERED = ("month", "currency", "billed_cost", "effective_cost", "outlook", "breach_dates")
SIGNATURE = '<meta name="generator" content="Meterbook">'


def is_month(folder: Path) -> bool:
    return bool(re.fullmatch(r"\d{4}-\d\d", folder.name))


def summary_in(folder: Path) -> dict[str, Any]:
    """The summary of the report in this folder. It is empty if Meterbook wrote none there."""
    try:
        found = (folder / OUTPUT_MARKER).exists() and json.loads((folder / "summary.json").read_bytes())
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


def months(parent: Path) -> list[Path]:
    """The folders that are named after a month, latest first."""
    found = parent.iterdir() if parent.is_dir() else ()
    return sorted((folder for folder in found if is_month(folder)), key=str, reverse=True)


def published(report: str, team: str | None, folders: list[Path]) -> dict[str, dict[str, Any]]:
    """Earlier figures by month. A summary also holds those that it was compared with, and may have replaced."""
    summaries = [s for s in map(summary_in, folders) if s.get("report") == report and Teams().same(s.get("team"), team)]
    both = [*(summary["compared_with"] for summary in summaries if "compared_with" in summary), *summaries]
    return {summary["month"]: {key: summary.get(key) for key in REMEMBERED} for summary in both if "month" in summary}


def write_index(parent: Path, report: str) -> None:
    """Write the page that lists the company's reports. A user's own index.html is left alone."""
    index = parent / "index.html"
    if index.exists() and SIGNATURE not in index.read_text(encoding="utf-8", errors="replace"):
        return
    summaries = {folder.name: summary_in(folder) for folder in months(parent)}
    listed = [(name, s) for name, s in summaries.items() if s.get("report") == report and not s.get("team")]
    page = template("index.html.j2").render(report=report, months=listed, stylesheet=stylesheet())
    replace_file(index, page.encode())
