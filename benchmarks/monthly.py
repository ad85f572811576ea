"""Times `monthly` beside a tuned pandas notebook. Usage: monthly.py [ROWS ...]"""

import sys
from pathlib import Path

import generators
from timing import HERE, measure, meterbook, side_by_side, stock


def compare(bill: Path) -> None:
    inputs = f"{{inputs: ['{bill}']}}"
    costs = side_by_side(
        {
            "pandas notebook": lambda: measure(*stock(HERE / "pandas_monthly.ipynb", inputs)),
            "command": lambda: measure(meterbook("monthly", bill)),
            "bare papermill": lambda: measure(*stock(HERE.parent / "reports" / "monthly.ipynb", inputs)),
            "Python": lambda: measure(
                [sys.executable, "-c", f"import meterbook as m; m.load('{bill}').overview().html"]
            ),
        }
    )
    rival = costs["pandas notebook"]
    for name, cost in costs.items():
        ratios = f"{rival.seconds / cost.seconds:.1f}x faster, {rival.megabytes / cost.megabytes:.1f}x less memory"
        print(f"{bill.name:24}{name:18}{cost!s:22}{ratios if cost is not rival else ''}", flush=True)


if __name__ == "__main__":
    for rows in map(int, sys.argv[1:] or [50_000, 5_000_000]):
        for ending in ("parquet", "csv"):
            compare(generators.bill(rows, ending))
