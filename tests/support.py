"""Small files and commands for tests."""

import csv
import json
import os
import subprocess
import sys
from datetime import date, timedelta
from decimal import Decimal
from pathlib import Path

import meterbook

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
