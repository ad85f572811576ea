"""`monthly` on the demo, beside stock papermill and nbconvert on twelve static charts and no analysis."""

import nbformat
from timing import WORK, measure, meterbook, side_by_side, stock, verb

SETUP = """import altair as alt, pandas as pd
alt.renderers.enable("svg")
frame = pd.DataFrame({"day": pd.date_range("2026-01-01", periods=90), "cost": range(90)})"""
CHART = 'alt.Chart(frame, title="Chart {}").mark_bar().encode(x="day:T", y="cost:Q")'

if __name__ == "__main__":
    demo, notebook = WORK / "demo", WORK / "stock" / "charts.ipynb"
    notebook.parent.mkdir(parents=True, exist_ok=True)
    cells = list(map(nbformat.v4.new_code_cell, [SETUP, *map(CHART.format, range(12))]))
    kernel = {"name": "python3", "display_name": "Python 3", "language": "python"}
    nbformat.write(nbformat.v4.new_notebook(cells=cells, metadata={"kernelspec": kernel}), notebook)
    measure(verb("demo", "--out", demo))
    monthly = meterbook("monthly", "-f", demo / "params.yaml")
    measure(monthly, cache=WORK / "cache")
    costs = side_by_side(
        {
            "stock": lambda: measure(*stock(notebook, "{}")),
            "monthly": lambda: measure(monthly),
            "monthly, cached": lambda: measure(monthly, cache=WORK / "cache"),
            "--help": lambda: measure(verb("--help")),
        }
    )
    for name, cost in costs.items():
        print(f"{name:18}{cost!s:20}{cost.seconds / costs['stock'].seconds:.2f} times stock")
