"""Excursions: departures from the usual level, which are opened, raised or excused, and closed on recovery."""

import math
from dataclasses import dataclass, field, replace

import numpy as np

from meterbook.analysis.detector.levels import Baseline, Levels

RECOVERY_RUNS = 3
RECOVERY_EVIDENCE = 3.0  # the most log likelihood that one run can lend to a recovery
RECOVERED_WITHIN = 0.22  # within about 25% of the old level is back
COLLAPSE = math.log(10)
BRIEF_DAYS = 15
SETTLED_DAYS = 91  # what a series gains after so long at its new level is ordinary growth
NEVER = np.inf


@dataclass
class Excursion:
    """One series' departure from its baseline, upwards if `sign` is 1 and downwards if it is -1."""

    row: int
    sign: int
    started: int
    baseline: Baseline
    noise: float
    size: float  # the furthest from the baseline that it has been seen, in logs
    moved: int  # the last day on which it reached a new level
    usual: float  # the healthy log value to report
    first_run: float = 0  # the series' count of runs when it jumped
    gradual: bool = False
    is_ramp: bool = False
    review_run: float = NEVER  # the count of runs at which an unraised excursion is looked at again
    detected: int | None = None  # None until it is raised
    ended: int | None = None
    settled_level: float | None = None
    growth: dict[int, float] = field(default_factory=dict)  # by day, the gain over `settled_level`, in logs


class Excursions:
    """Each series' stack of open excursions. The arrays repeat the top ones, for daily checks in bulk."""

    def __init__(self, levels: Levels) -> None:
        series = len(levels.level)
        self._levels = levels
        self.open: list[list[Excursion]] = [[] for _ in range(series)]
        self.closed: list[list[Excursion]] = [[] for _ in range(series)]
        self.sign = np.zeros(series)
        self.baseline_level = np.zeros(series)
        self.size = np.zeros(series)
        self.review_run = np.full(series, NEVER)
        self.climbing_until = np.full(series, -1)
        self.evidence = np.zeros(series)  # that the series has recovered
        self.last_away = np.zeros(series, dtype=int)
        self._runs_away = np.zeros(series)

    def top(self, row: int) -> Excursion | None:
        return self.open[row][-1] if self.open[row] else None

    def push(self, excursion: Excursion, day: int) -> None:
        self.open[excursion.row].append(excursion)
        self.sync_arrays(excursion.row, day)

    def pop(self, row: int, day: int, ended: int | None) -> Excursion:
        """Close the top excursion or, given no last day, forget it."""
        excursion = self.open[row].pop()
        if ended is not None:
            excursion.ended = max(ended, excursion.detected or excursion.started)
            self.closed[row].append(excursion)
        self.sync_arrays(row, day)
        return excursion

    def sync_arrays(self, row: int, day: int) -> None:
        """Copy the row's top excursion into the arrays."""
        top = self.top(row)
        self.evidence[row], self.last_away[row] = 0, day
        if top is None:
            self.sign[row], self.review_run[row], self.climbing_until[row] = 0, NEVER, -1
            return
        self.sign[row], self.baseline_level[row], self.review_run[row] = top.sign, top.baseline.level, top.review_run
        self.size[row] = top.size
        self.climbing_until[row] = top.moved + 21 if top.gradual else -1
        self._runs_away[row] = RECOVERY_RUNS if top.gradual or top.started < day else 1

    def follow_growth(self, day: int) -> None:
        """Lift the baseline of each settled rise by what the series has grown since, so that growth is no excess."""
        levels = self._levels
        for row in (self.sign > 0).nonzero()[0].tolist():
            top = self.open[row][-1]
            if day - top.moved < SETTLED_DAYS or self.evidence[row]:
                continue
            if top.settled_level is None:
                top.settled_level = max(levels.level[row], levels.slow_level[row])
            before = next(reversed(top.growth.values()), 0.0)
            top.growth[day] = max(levels.slow_level[row] - top.settled_level, 0.0)
            self.baseline_level[row] = level = top.baseline.level + top.growth[day] - before
            top.baseline = replace(top.baseline, level=level, slow_level=level)

    def weigh_recovery(self, day: int, logs: np.ndarray, ran: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which series look recovered today, and which have done so for long enough to be believed."""
        noise = self._levels.noise
        watched = ran & (self.sign != 0)
        gap = np.maximum(self.sign * (self._levels.level - self.baseline_level), RECOVERED_WITHIN)
        gap = np.maximum(gap, self.size / 2)  # what little is left of a burst is not the burst going on
        border = np.minimum(gap * 0.5, np.maximum(RECOVERED_WITHIN, 2.5 * noise))
        support = np.where(watched, (border - self.sign * (logs - self.baseline_level)) * gap / noise**2, 0.0)
        self.evidence = np.maximum(self.evidence + np.minimum(support, RECOVERY_EVIDENCE), 0)
        recovering = support > 0
        away = watched & (self.evidence == 0)
        self._runs_away += away
        # A lasting change may waver for a day or two. A spike is over at once, and so is what swings far the other way.
        overshoots = self.sign * (self._levels.level - logs) > np.maximum(COLLAPSE, 2 * gap)
        enough = np.where((self._runs_away < RECOVERY_RUNS) | overshoots, 0, RECOVERY_RUNS * RECOVERY_EVIDENCE)
        self.last_away[away] = day
        return recovering, recovering & (self.evidence >= enough)
