"""The one stylesheet, for notebook cells and pages alike."""

from functools import cache
from pathlib import Path


@cache
def stylesheet() -> str:
    return (Path(__file__).parent / "templates" / "style.css").read_text(encoding="utf-8")
