"""The fixed rules that most teams start with, for comparison and for those who want them."""

import datetime
from typing import Literal

import numpy as np
import scipy
from numpy.lib.stride_tricks import sliding_window_view

from meterbook.analysis.detector.episode import SPIKE_RUNS, Episode, Kind, as_table, readings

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
    episodes = []
    for series, row in enumerate(as_table(values)):
        row = readings(row)
        days = np.flatnonzero(~np.isnan(row))
        if len(days) <= window:
            continue
        usual = np.median(sliding_window_view(row[days[:-1]], window), axis=1)
        days = days[window:]
        actual = row[days]
        alerts = (usual > 0) & (actual > usual * ratio)
        if name == "trailing_median":
            alerts |= actual < usual / ratio
        for (span,) in scipy.ndimage.find_objects(scipy.ndimage.label(alerts)[0]):
            started = int(days[span.start])
            ended = None if span.stop == len(days) else int(days[span.stop - 1])
            expected = np.zeros((len(row) if ended is None else ended + 1) - started)
            expected[days[span] - started] = usual[span]
            kind = _kind(actual[span.start], usual[span.start], alerts=span.stop - span.start)
            episodes.append(Episode(series, kind, started, started, ended, expected, spread=ratio))
    return episodes


def _kind(actual: float, usual: float, alerts: int) -> Kind:
    if actual == 0:
        return "drop"
    if alerts > SPIKE_RUNS:
        return "step"
    return "spike" if actual > usual else "drop"
