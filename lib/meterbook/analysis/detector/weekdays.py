"""Weekday effects: how much dearer or cheaper each weekday is than the rest of its week."""

import math

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from meterbook.analysis.detector.known import mean_of_known, median_of_known

WEEKS = 8
BLOCK_SERIES = 16  # few enough that the sliding windows stay in the processor's cache


def weekday_effects(logs: np.ndarray) -> np.ndarray:
    """Log effects by [series, day], to the end of the last week, each from the weeks before its own.

    Medians keep incidents out, and an effect counts only as far as it stands out from its own noise.
    """
    blocks = range(0, len(logs), BLOCK_SERIES)
    return np.concatenate([_effects(logs[first : first + BLOCK_SERIES]) for first in blocks])


def _effects(logs: np.ndarray) -> np.ndarray:
    series, days = logs.shape
    weeks = math.ceil(days / 7)
    by_week = np.pad(logs, [(0, 0), (0, weeks * 7 - days)], constant_values=np.nan).reshape(series, weeks, 7)
    departures = np.full((series, WEEKS + weeks, 7), np.nan)
    departures[:, WEEKS:] = by_week - median_of_known(by_week)[..., None]
    earlier = sliding_window_view(departures[:, :-1], WEEKS, axis=1)
    seen = np.count_nonzero(~np.isnan(earlier), axis=-1)
    effects = np.where(seen >= 2, median_of_known(earlier), np.nan)

    # A weekday's change from one week to the next is noise, whatever its effect.
    changes = np.full((series, WEEKS + weeks), np.nan)
    changes[:, 1:] = median_of_known(np.abs(np.diff(departures, axis=1)))
    noise = 1.2 * median_of_known(sliding_window_view(changes[:, :-1], WEEKS, axis=1))
    error = 1.5 * noise[..., None] ** 2 / np.maximum(seen, 1)
    with np.errstate(invalid="ignore", divide="ignore"):
        whole_week = 1 - 2 * mean_of_known(error + 0 * effects) / mean_of_known(effects**2)
        trust = np.fmax(whole_week[..., None], 1 - 9 * error / effects**2)
    # Two weeks cannot outvote an incident, so they must agree.
    trust[(seen == 2) & (np.abs(effects) < 2 * np.abs(earlier[..., -1] - effects))] = 0
    return np.nan_to_num(effects * np.clip(trust, 0, 1)).reshape(series, -1)
