"""The running median of a series, and the scale that turns a median deviation into a standard one."""

import numpy as np
import scipy  # Its submodules load on first use, so a report without runs never pays for them.

MEDIAN_TO_SD = 1.4826  # from the median absolute deviation of a normal distribution


def running_median(values: np.ndarray, reach: int) -> np.ndarray:
    """The median of up to `reach` runs on either side. It keeps steps sharp and ignores short spikes."""
    reach = min(reach, max(1, len(values) // 6))
    medians = scipy.ndimage.median_filter(values, size=2 * reach + 1)
    # Runs near either end take the nearest full window.
    return medians[np.arange(len(values)).clip(reach, len(values) - reach - 1)]
