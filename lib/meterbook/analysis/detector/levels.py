"""What each series usually costs on a day when it runs, and how much that varies. All in logs."""

from dataclasses import dataclass

import numpy as np

from meterbook.analysis.detector.robust import median

WARM_UP_RUNS = 7
LEVEL_RUNS = 7  # the memory of the level, which single days are judged against
BASELINE_RUNS = 40  # the memory of the baseline, which a slow rise cannot drag along
NOISE_RUNS = 50
LEAST_NOISE = 0.02
PRIOR_NOISE = 0.1


@dataclass(frozen=True)
class Footing:
    """One series' level, kept so that it can be restored when an incident passes."""

    level: float
    baseline: float
    steady_runs: float
    since: int


class Levels:
    """Running estimates, one entry per series."""

    def __init__(self, series: int) -> None:
        self.level = np.full(series, np.nan)
        self.baseline = np.full(series, np.nan)
        self.noise = np.full(series, PRIOR_NOISE)
        self.runs = np.zeros(series)
        self.steady_runs = np.zeros(series)  # runs at the present level
        self.since = np.zeros(series, dtype=int)  # the day on which the present level began
        self.pressure = np.zeros(series)  # a cumulative sum of the excess over the baseline
        self._first_runs = np.full((series, WARM_UP_RUNS), np.nan)

    def footing(self, row: int) -> Footing:
        return Footing(self.level[row], self.baseline[row], self.steady_runs[row], self.since[row])

    def stand(self, row: int, footing: Footing) -> None:
        self.level[row], self.baseline[row] = footing.level, footing.baseline
        self.steady_runs[row], self.since[row] = footing.steady_runs, footing.since
        self.pressure[row] = 0

    def doubt(self) -> np.ndarray:
        """The noise, widened while it or the level rests on few runs."""
        # A few scattered runs may hide far more scatter; a few close ones seldom do.
        unsure = (1 + 25 * np.minimum(np.maximum(self.noise - PRIOR_NOISE, 0), 0.3)) / (self.runs + 1)
        return self.noise * (1 + unsure + 0.3 / np.maximum(self.steady_runs, 1))

    def jump(self, row: int, log: float, day: int) -> None:
        """Start afresh from today's value. A series that keeps jumping is noisier than it seemed."""
        self.stand(row, Footing(log, log, 1, day))
        self.runs[row] += 1
        self.noise[row] *= (1 + 4 / min(self.runs[row] + 1, NOISE_RUNS)) ** 0.5

    def warm_up(self, rows: np.ndarray, logs: np.ndarray) -> None:
        """Start from medians, because a series' first days often hold a fee or half a day."""
        count = self.runs[rows] + 1
        self._first_runs[rows, count.astype(int) - 1] = logs
        first = self._first_runs[rows]
        level = median(first)
        scatter = 1.6 * median(np.abs(first - level[:, None]))
        self.level[rows] = self.baseline[rows] = level
        self.noise[rows] = np.sqrt((2 * PRIOR_NOISE**2 + (count - 1) * scatter**2) / (count + 1))
        self.runs[rows] = self.steady_runs[rows] = count

    def learn(self, logs: np.ndarray, usable: np.ndarray, nimble: np.ndarray) -> None:
        """Move towards today's values, by a bounded amount so that an outlier leaves little trace."""
        self.runs += usable
        self.steady_runs += usable
        steady = np.maximum(self.steady_runs, 1)
        reach = 3 * self.noise + 0.05
        departure = np.where(usable, logs - self.level, 0.0)
        bounded = np.minimum(np.maximum(departure, -reach), reach)
        variance = self.noise**2
        variance += usable * (bounded**2 - variance) / np.minimum(self.runs + 1, NOISE_RUNS)
        self.noise = np.maximum(np.sqrt(variance), LEAST_NOISE)
        self.baseline += np.where(usable, self.level + bounded - self.baseline, 0.0) / np.minimum(steady, BASELINE_RUNS)
        self.level += bounded / np.minimum(steady, np.where(nimble, 3, LEVEL_RUNS))
