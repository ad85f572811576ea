"""A report's earlier months: what they said, and the index page that lists them."""

import json
import re
from pathlib import Path
from typing import Any

import jinja2

from meterbook.display.stylesheet import stylesheet
from meterbook.model.teams import Teams
from meterbook.publish.folders import replace_file
from meterbook.reading.paths import OUTPUT_MARKER

MONTH_FOLDER = re.compile(r"\d{4}-\d\d")
REMEMBERED = ("month", "currency", "billed_cost", "effective_cost", "outlook", "breach_dates")
SIGNATURE = '<meta name="generator" content="Meterbook">'


def summary_in(folder: Path) -> dict[str, Any]:
    try:
        found = (
            json.loads((folder / "summary.json").read_text(encoding="utf-8"))
            if (folder / OUTPUT_MARKER).exists()
            else {}
        )
    except (OSError, ValueError):
        return {}
    return found if isinstance(found, dict) else {}


def months(shelf: Path) -> list[Path]:
    """Its folders that are named after a month, latest first."""
    found = shelf.iterdir() if shelf.is_dir() else ()
    return sorted((folder for folder in found if MONTH_FOLDER.fullmatch(folder.name)), key=str, reverse=True)


def published(report: str, team: str | None, folders: list[Path]) -> dict[str, dict[str, Any]]:
    """By month. A summary also remembers the one that it was compared with, which it may since have replaced."""
    summaries = [s for s in map(summary_in, folders) if s.get("report") == report and Teams().same(s.get("team"), team)]
    both = [*(summary["compared_with"] for summary in summaries if "compared_with" in summary), *summaries]
    return {summary["month"]: {key: summary.get(key) for key in REMEMBERED} for summary in both if "month" in summary}


def write_index(shelf: Path, report: str) -> None:
    """Of the company's reports. A user's own index.html is left alone."""
    index = shelf / "index.html"
    if index.exists() and SIGNATURE not in index.read_text(encoding="utf-8", errors="replace"):
        return
    summaries = {folder.name: summary_in(folder) for folder in months(shelf)}
    listed = [(name, s) for name, s in summaries.items() if s.get("report") == report and not s.get("team")]
    loader = jinja2.FileSystemLoader(Path(__file__).parent / "template")
    template = jinja2.Environment(loader=loader, autoescape=True).get_template("index.html.j2")
    replace_file(index, template.render(report=report, months=listed, stylesheet=stylesheet()).encode())
