"""Small files and commands for tests."""

import csv
import json
import os
import subprocess
import sys
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import nbformat

import meterbook
from meterbook.publish.notebooks import copy_notebook

ROOT = Path(__file__).parents[1]


def command(*arguments, **environment):
    line = [sys.executable, "-m", "meterbook", *map(str, arguments)]
    return subprocess.run(line, capture_output=True, text=True, env={**os.environ, **environment}, timeout=300)


def write(name, content):
    """Text as it is, or dicts as CSV."""
    path = Path(name)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str | bytes):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in content for key in row)))
        writer.writeheader()
        writer.writerows(content)
    return path


def days(first, last):
    first, last = date.fromisoformat(first), date.fromisoformat(last)
    return [first + timedelta(n) for n in range((last - first).days + 1)]


def costs(first, last, pipeline="etl", cost=10, **columns):
    return [{"date": day, "pipeline": pipeline, "cost": cost, **columns} for day in days(first, last)]


def focus(day, cost, tags=None, **columns):
    return {
        "ChargePeriodStart": f"{day}T00:00:00Z",
        "ChargePeriodEnd": f"{date.fromisoformat(str(day)) + timedelta(1)}T00:00:00Z",
        "BilledCost": cost,
        "EffectiveCost": cost,
        "ProviderName": "AWS",
        "SubAccountId": "001",
        "ServiceName": "Compute",
        "Tags": json.dumps(tags) if tags else "",
        **columns,
    }


def cur(cost, kind="Usage", day="2026-06-01", **columns):
    return {
        "lineItem/UsageStartDate": f"{day}T00:00:00Z",
        "lineItem/LineItemType": kind,
        "lineItem/UsageAccountId": "001",
        "lineItem/ProductCode": "AmazonEC2",
        "lineItem/UnblendedCost": cost,
        **columns,
    }


def totals(*paths, **parameters):
    """Billed and effective cost."""
    found = meterbook.load(*paths, **parameters).totals
    return found["billed_cost"], found["effective_cost"]


def current(book):
    return {row.name: row.current for row in book.attribution().tables["attribution"].itertuples()}


def table(folder, name):
    with (Path(folder) / "tables" / f"{name}.csv").open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def summary(folder):
    return json.loads((Path(folder) / "summary.json").read_text(), parse_float=Decimal)


def nightly(name="gold", last="2026-06-30", **final):
    usual = {"duration_s": 3600, "rows_out": 1000, "cost": "0.10", "peak_rss_mb": 100, "memory_limit_mb": 1000}
    rows = [{"pipeline": name, "finished_at": f"{day} 03:00", **usual} for day in days("2026-05-01", last)]
    rows[-1] |= final
    return rows


def own_notebook(*sources, parameters="", markdown=None):
    copy_notebook("monthly", "mine")
    notebook = nbformat.read("mine.ipynb", 4)
    notebook.cells[1].source += f"\n{parameters}"
    notebook.cells[3:] = map(nbformat.v4.new_code_cell, sources)
    notebook.cells += [nbformat.v4.new_markdown_cell(markdown)] if markdown else []
    nbformat.write(notebook, "mine.ipynb")
    return "mine.ipynb"
