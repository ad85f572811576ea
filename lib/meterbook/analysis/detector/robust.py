"""Statistics that skip unknown values."""

import numpy as np


def median(values: np.ndarray) -> np.ndarray:
    """The median along the last axis: NaN, without a warning, where nothing is known.

    On short rows this is many times faster than `np.nanmedian`.

    >>> median(np.array([[1.0, np.nan, 3.0], [np.nan, np.nan, np.nan]])).tolist()
    [2.0, nan]
    """
    width = values.shape[-1]
    ordered = np.sort(values, axis=-1).reshape(-1, width)
    known = width - np.isnan(ordered).sum(axis=-1)
    rows = np.arange(len(ordered))
    return ((ordered[rows, (known - 1) // 2] + ordered[rows, known // 2]) / 2).reshape(values.shape[:-1])


def mean(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """The mean of the known values, and 0 where there are none."""
    known = ~np.isnan(values)
    return np.where(known, values, 0.0).sum(axis=axis) / np.maximum(known.sum(axis=axis), 1)
