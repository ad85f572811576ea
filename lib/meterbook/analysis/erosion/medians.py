"""Quick medians for short series."""

import numpy as np

MEDIAN_TO_SD = 1.4826  # from the median absolute deviation of a normal distribution


def median(values: np.ndarray) -> float:
    """As np.median, whose overhead is several times the work on arrays this small."""
    ordered = np.sort(values)
    return float(ordered[(len(ordered) - 1) // 2] + ordered[len(ordered) // 2]) / 2


def running_median(values: np.ndarray, reach: int) -> np.ndarray:
    """The median of up to `reach` runs on either side. It keeps steps sharp and ignores short spikes."""
    count = len(values)
    reach = min(reach, max(1, count // 6))
    start = np.clip(np.arange(count) - reach, 0, count - 2 * reach - 1)
    return np.sort(values[start[:, None] + np.arange(2 * reach + 1)], axis=1)[:, reach]
