"""Statistics that skip unknown values."""

import numpy as np


def median(values: np.ndarray) -> np.ndarray:
    """The median along the last axis: NaN, without a warning, where nothing is known.

    On short rows this is many times faster than `np.nanmedian`.

    >>> median(np.array([[1.0, np.nan, 3.0], [np.nan, np.nan, np.nan]])).tolist()
    [2.0, nan]
    """
    width = values.shape[-1]
    ordered = values.copy(order="C").reshape(-1, width)
    ordered.sort()
    middle = (ordered[:, (width - 1) // 2] + ordered[:, width // 2]) / 2
    if len(gappy := np.isnan(ordered[:, -1]).nonzero()[0]):
        known = width - np.isnan(ordered[gappy]).sum(axis=-1)
        middle[gappy] = (ordered[gappy, (known - 1) // 2] + ordered[gappy, known // 2]) / 2
    return middle.reshape(values.shape[:-1])


def mean(values: np.ndarray, axis: int = -1) -> np.ndarray:
    """The mean of the known values, and 0 where there are none."""
    known = ~np.isnan(values)
    return np.where(known, values, 0.0).sum(axis=axis) / np.maximum(known.sum(axis=axis), 1)
