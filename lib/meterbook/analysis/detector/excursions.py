"""The life of a departure from the usual level: opened, raised or excused, and closed on return."""

from dataclasses import dataclass

import numpy as np

from meterbook.analysis.detector.levels import Footing, Levels

RETURN_RUNS = 3
RETURN_EVIDENCE = 3.0  # the most log likelihood that one run can lend to a return
NEAR_HOME = 0.22  # within about 25% of the old level is back
BRIEF_DAYS = 15
NEVER = np.inf


@dataclass
class Excursion:
    row: int
    sign: int
    started: int
    home: Footing
    noise: float
    size: float  # the furthest from home that it has been seen, in logs
    first_run: float  # the series' count of runs when it opened
    moved: int  # the last day on which it reached a new level
    usual: float = 0.0  # the healthy log value to report
    gradual: bool = False
    is_ramp: bool = False
    review_run: float = NEVER  # the count of runs at which a quiet excursion is looked at again
    detected: int | None = None  # None while it is quiet
    ended: int | None = None


class Excursions:
    """Each series' stack of open excursions. The arrays mirror the top ones, for daily checks in bulk."""

    def __init__(self, levels: Levels) -> None:
        series = len(levels.level)
        self._levels = levels
        self.open: list[list[Excursion]] = [[] for _ in range(series)]
        self.closed: list[list[Excursion]] = [[] for _ in range(series)]
        self.sign = np.zeros(series)
        self.home = np.zeros(series)
        self.first_run = np.zeros(series)
        self.review_run = np.full(series, NEVER)
        self.climbing_until = np.full(series, -1)
        self.evidence = np.zeros(series)  # that the series is back home
        self.last_away = np.zeros(series, dtype=int)
        self._runs_away = np.zeros(series)

    def top(self, row: int) -> Excursion | None:
        return self.open[row][-1] if self.open[row] else None

    def push(self, excursion: Excursion, day: int) -> None:
        self.open[excursion.row].append(excursion)
        self.mirror(excursion.row, day)

    def pop(self, row: int, day: int, ended: int | None) -> Excursion:
        """Close the top excursion or, given no last day, forget it."""
        excursion = self.open[row].pop()
        if ended is not None:
            excursion.ended = max(ended, excursion.detected or excursion.started)
            self.closed[row].append(excursion)
        self.mirror(row, day)
        return excursion

    def mirror(self, row: int, day: int) -> None:
        top = self.top(row)
        self.evidence[row], self.last_away[row] = 0, day
        if top is None:
            self.sign[row], self.review_run[row], self.climbing_until[row] = 0, NEVER, -1
            return
        self.sign[row], self.home[row], self.review_run[row] = top.sign, top.home.level, top.review_run
        self.climbing_until[row] = top.moved + 21 if top.gradual else -1
        self._runs_away[row] = RETURN_RUNS if top.gradual or top.started < day else 1

    def weigh_return(self, day: int, logs: np.ndarray, ran: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Which series look back home today, and which have done so for long enough to be believed."""
        noise = self._levels.noise
        watched = ran & (self.sign != 0)
        gap = np.maximum(self.sign * (self._levels.level - self.home), NEAR_HOME)
        border = np.minimum(gap * 0.5, np.maximum(NEAR_HOME, 2.5 * noise))
        lean = np.where(watched, (border - self.sign * (logs - self.home)) * gap / noise**2, 0.0)
        self.evidence = np.maximum(self.evidence + np.minimum(lean, RETURN_EVIDENCE), 0)
        homeward = lean > 0
        away = watched & (self.evidence == 0)
        self._runs_away += away
        # A spike is over at once, but a lasting change may waver for a day or two.
        enough = np.where(self._runs_away < RETURN_RUNS, 0, RETURN_RUNS * RETURN_EVIDENCE)
        overdue = (day - self.last_away >= 14) & (self.evidence >= 2 * RETURN_EVIDENCE)
        self.last_away[away] = day
        return homeward, homeward & ((self.evidence >= enough) | overdue)
