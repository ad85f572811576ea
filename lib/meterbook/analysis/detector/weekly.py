"""Weekly rises: a jump that comes back on the same weekdays, as when machines are no longer turned off at weekends."""

from dataclasses import dataclass

import numpy as np

from meterbook.analysis.detector.known import median_of_known
from meterbook.analysis.detector.precedents import ALIKE

LONGEST_DAYS = 5
WEEKS_BEFORE = 3  # in a shorter history, the jump may be a rhythm that the series always had


@dataclass(frozen=True)
class WeeklyRise:
    """A lasting rise on `length` days of each week. `ended` is the last of them, or None while it goes on."""

    started: int
    anchor: int  # the first of those days in the first week, which may have passed before the rise began
    length: int
    ended: int | None

    def falls_on(self, days: np.ndarray) -> np.ndarray:
        return (days - self.anchor) % 7 < self.length


def weekly_rise(excess: np.ndarray, started: int, ended: int) -> WeeklyRise | None:
    """What a brief jump began, if it came back a week later. `excess` is in logs, over the usual of that time."""
    is_up = excess[ended + 1 : started + 7] > ALIKE * excess[started]
    anchor = started - int(np.cumprod(is_up[::-1]).sum())  # what began on a Sunday takes in the next Saturday
    length = ended + 1 - anchor
    if length > LONGEST_DAYS or anchor < 7 * WEEKS_BEFORE:
        return None
    weeks = np.pad(excess[anchor - 7 * WEEKS_BEFORE :], (0, (anchor - len(excess)) % 7), constant_values=np.nan)
    weeks = weeks.reshape(-1, 7)
    # The rest of the week is the yardstick, so that neither growth nor a step passes for the jump.
    rest = median_of_known(weeks[:, length:])
    rest[-1] = rest[-2] if np.isnan(rest[-1]) else rest[-1]
    rises = median_of_known(weeks[:, started - anchor : length]) - rest
    before, size, after = rises[:WEEKS_BEFORE], rises[WEEKS_BEFORE], rises[WEEKS_BEFORE + 1 :]
    if not (len(after) and ALIKE * size < after[0] < size / ALIKE and (before < size / 2).all()):
        return None
    is_over = ~(after > size / 2)
    is_over[-1] = after[-1] <= size / 2  # the last week may not be known yet
    return WeeklyRise(started, anchor, length, ended + 7 * int(is_over.argmax()) if is_over.any() else None)
