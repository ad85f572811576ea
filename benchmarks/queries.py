"""Times `queries` on 5 million BigQuery jobs with 50,000 distinct texts, beside a tuned pandas notebook."""

import sys
from pathlib import Path

import generators
from timing import HERE, measure, meterbook, side_by_side, stock


def compare(path: Path) -> None:
    costs = side_by_side(
        {
            "pandas notebook": lambda: measure(*stock(HERE / "pandas_queries.ipynb", f"{{inputs: ['{path}']}}")),
            "command": lambda: measure(meterbook("queries", path)),
        }
    )
    for name, cost in costs.items():
        print(f"{path.name:28}{name:18}{cost}", flush=True)


if __name__ == "__main__":
    for ending in sys.argv[1:] or ("parquet", "csv"):
        compare(generators.jobs(5_000_000, ending))
