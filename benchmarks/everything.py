"""Every report through each interface, and every command, at each size. Usage: everything.py [SIZE or WORK ...]"""

import json
import shutil
import sys
from pathlib import Path

import generators
from timing import HERE, WORK, Command, measure, meterbook, stock, verb

# Rows of a bill, jobs, rows of a slot timeline, and pipelines, tables or alert rules with two years each.
SIZES = {
    "small": (5_000, 5_000, 20_000, 10),
    "usual": (500_000, 500_000, 2_000_000, 100),
    "tenfold": (5_000_000, 5_000_000, 20_000_000, 1_000),
}
SHAPES = ("wide", "varied")
REPORTS = HERE.parent / "reports"
ASK = """import sys, meterbook
book = meterbook.load(*sys.argv[2:], deadline="06:00", month="2026-11")
for question in sys.argv[1].split():
    getattr(book, question)().html"""


def inputs_of(size: str) -> dict[str, list[Path]]:
    """What each report reads. `wide` and `varied` are of the usual size, but for `varied`'s 10,000 series."""
    if size in SHAPES:
        bills = [generators.bill(SIZES["usual"][0], "csv", size)]
        found = {"monthly": bills, "attribution": bills}
        if size == "varied":
            found["queries"] = [generators.jobs(SIZES["usual"][1], texts=SIZES["usual"][1])]
            found["anomalies"] = [generators.series("costs", 10_000)]
        return found
    rows, jobs, seconds, count = SIZES[size]
    bill, runs = generators.bill(rows, "csv"), generators.series("runs", count)
    return {
        "monthly": [bill, runs],
        "attribution": [bill],
        "anomalies": [generators.series("costs", count), runs],
        "margin": [runs],
        "health": [runs, generators.series("snapshots", count)],
        "review": [runs, generators.series("alerts", count)],
        "queries": [generators.jobs(jobs)],
        "capacity": [generators.timeline(seconds)],
    }


def interfaces(report: str, paths: list[Path]) -> dict[str, list[Command]]:
    notebook = REPORTS / f"{report}.ipynb"
    cells = ["".join(cell["source"]) for cell in json.loads(notebook.read_text())["cells"]]
    questions = " ".join(cell[5:-2] for cell in cells if cell.startswith("book."))
    parameters = json.dumps({"inputs": list(map(str, paths)), "deadline": "06:00", "month": "2026-11"})
    return {
        "command": [meterbook(report, *paths, "-p", "deadline=06:00", "-p", "month=2026-11")],
        "notebook": list(stock(notebook, parameters)),
        "Python": [[sys.executable, "-c", ASK, questions, *paths]],
    }


def commands(size: str) -> dict[str, Command]:
    """In order: the second `collect` finds the first one's history."""
    inputs, scratch = inputs_of(size), WORK / "commands"
    shutil.rmtree(scratch, ignore_errors=True)
    scratch.mkdir()
    bill, every = (
        inputs["monthly"],
        sorted({*inputs["monthly"], *inputs.get("queries", []), *inputs.get("capacity", [])}),
    )
    collect = verb("collect", *every, "--history", scratch / "history")
    found = {
        "check": verb("check", *bill),
        "init": verb("init", *bill, "--out", scratch / "meterbook.yaml"),
        "send": verb("send", "monthly", *bill, "--out", scratch / "send", "-p", "mail.to=cfo@example.com"),
        "collect": collect,
        "collect again": collect,
        "monthly from history": meterbook("monthly", scratch / "history"),
    }
    if size in SIZES:
        found["impact"] = verb("impact", *inputs["margin"], "--pipeline", "p1", "--seconds", "4000")
    if size == "small":  # These read no input.
        found |= {
            "demo": verb("demo", "--out", scratch / "demo"),
            "new": verb("new", scratch / "own"),
            "record": verb("record", "--pipeline", "p", "--to", scratch / "runs.jsonl", "--", "true"),
            "schema": verb("schema"),
            "sql": verb("sql", "bigquery_jobs"),
        }
    return found


if __name__ == "__main__":
    sizes = [size for size in (*SIZES, *SHAPES) if size in sys.argv] or [*SIZES, *SHAPES]
    wanted = set(sys.argv[1:]) - set(sizes)
    for size in sizes:
        for report, paths in inputs_of(size).items():
            if report in wanted or not wanted:
                costs = [f"{name} {measure(*lines)!s:18}" for name, lines in interfaces(report, paths).items()]
                print(f"{size:9}{report:22}", *costs, flush=True)
        for name, line in commands(size).items():
            if name in wanted or not wanted:
                print(f"{size:9}{name:22}", measure(line), flush=True)
