"""Where the notebooks and the example's parameters are: in the wheel, or at the top of a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).parents[1]
ROOT = PACKAGE if (PACKAGE / "reports").is_dir() else PACKAGE.parents[1]
REPORTS = ROOT / "reports"
EXAMPLE_PARAMETERS = ROOT / "params" / "demo.yaml"
