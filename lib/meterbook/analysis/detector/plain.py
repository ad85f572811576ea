"""The fixed rules that most teams start with, for comparison and for those who want them."""

import datetime
from typing import Literal

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from meterbook.analysis.detector.episode import SPIKE_RUNS, Episode, Kind, as_table, readings
from meterbook.analysis.detector.robust import median

DEFAULT_RATIOS = {"day_over_day": 1.4, "trailing_median": 2.0}
TRAILING_DAYS = 14


def plain_rule(
    name: Literal["day_over_day", "trailing_median"],
    values: np.ndarray,
    first_day: datetime.date,
    *,
    threshold: float | None = None,
) -> list[Episode]:
    """Apply a fixed rule to the known days, and merge consecutive alerts into one episode.

    `threshold` is a ratio. `day_over_day` alerts above 1.4 times the day before. `trailing_median` alerts
    beyond 2 times, or half, the median of the previous 14 days. Neither looks at the calendar.
    """
    if name not in DEFAULT_RATIOS:
        raise ValueError(f"unknown rule {name!r}: choose {' or '.join(DEFAULT_RATIOS)}")
    ratio = DEFAULT_RATIOS[name] if threshold is None else threshold
    if not ratio > 1:
        raise ValueError(f"threshold is a ratio above 1, such as 1.4 for a rise of 40%, but it is {ratio}")
    window = 1 if name == "day_over_day" else TRAILING_DAYS
    table = as_table(values)
    episodes = []
    for series, row in enumerate(table):
        row = readings(row)
        days = np.flatnonzero(~np.isnan(row))
        if len(days) <= window:
            continue
        usual = median(sliding_window_view(row[days[:-1]], window))
        days = days[window:]
        actual = row[days]
        alerts = (usual > 0) & (actual > usual * ratio)
        if name == "trailing_median":
            alerts |= actual < usual / ratio
        edges = np.flatnonzero(np.diff(alerts, prepend=False, append=False)).tolist()
        for first, after in zip(edges[::2], edges[1::2], strict=True):
            started = int(days[first])
            ended = None if after == len(days) else int(days[after - 1])
            expected = np.zeros((len(row) if ended is None else ended + 1) - started)
            expected[days[first:after] - started] = usual[first:after]
            kind = _kind(actual[first], usual[first], after - first)
            episodes.append(Episode(series, kind, started, started, ended, expected, ratio))
    return episodes


def _kind(actual: float, usual: float, alerts: int) -> Kind:
    if actual == 0:
        return "drop"
    if alerts > SPIKE_RUNS:
        return "step"
    return "spike" if actual > usual else "drop"
