"""The input and output of every rule: a table of daily readings, and episodes."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

Kind = Literal["spike", "step", "ramp", "drop", "new"]

SPIKE_RUNS = 3  # a rise that lasts for more runs than this is a step
ROUNDING_ERROR = 1e-12  # what float arithmetic leaves of a charge and its refund


@dataclass(frozen=True)
class Episode:
    """One incident in one series. Days are column indexes.

    `ended` is the last affected day, or None while the incident is open. `expected` holds the healthy
    value of each day from `started` to `ended`, or to the last day; it is 0 where nothing was due or the
    reading is unknown. The normal band runs from `expected / spread` to `expected * spread`.
    """

    series: int
    kind: Kind
    started: int
    detected: int
    ended: int | None
    expected: np.ndarray
    spread: float


def as_table(values: np.ndarray) -> np.ndarray:
    table = np.asarray(values, dtype=float)
    if table.ndim != 2:
        raise ValueError(f"values must be a table of series by days, but its shape is {table.shape}")
    return table


def readings(table: np.ndarray) -> np.ndarray:
    """A copy that holds only spend, zero and NaN. A net credit hides the day's usage, so it is unknown."""
    usable = np.isfinite(table) & (table >= -ROUNDING_ERROR)
    return np.where(usable, np.where(table > ROUNDING_ERROR, table, 0.0), np.nan)
