"""The level of each series on the days when it runs, and its noise. All in logs."""

from dataclasses import dataclass

import numpy as np

from meterbook.analysis.detector.known import median_of_known

WARM_UP_RUNS = 7
LEVEL_RUNS = 7  # the memory of the level, which single days are judged against
SLOW_LEVEL_RUNS = 40  # the memory of the slow level, which a slow rise cannot drag along
NOISE_RUNS = 50
LEAST_NOISE = 0.02
PRIOR_NOISE = 0.1


@dataclass(frozen=True)
class Baseline:
    """One series' levels before an incident, kept so that they can be restored when it passes."""

    level: float
    slow_level: float
    steady_runs: float
    since: int


class Levels:
    """Running estimates of each series' level and noise."""

    def __init__(self, series: int) -> None:
        self.level = np.full(series, np.nan)
        self.slow_level = np.full(series, np.nan)
        self.noise = np.full(series, PRIOR_NOISE)
        self.runs = np.zeros(series)
        self.steady_runs = np.zeros(series)  # runs at the present level
        self.since = np.zeros(series, dtype=int)  # the day on which the present level began
        self.cumulative_excess = np.zeros(series)  # a cumulative sum of the excess over the slow level
        self._first_runs = np.full((series, WARM_UP_RUNS), np.nan)

    def baseline(self, row: int) -> Baseline:
        return Baseline(self.level[row], self.slow_level[row], self.steady_runs[row], self.since[row])

    def reset_to(self, row: int, baseline: Baseline) -> None:
        self.level[row], self.slow_level[row] = baseline.level, baseline.slow_level
        self.steady_runs[row], self.since[row] = baseline.steady_runs, baseline.since
        self.cumulative_excess[row] = 0

    def forget(self, row: int) -> None:
        self.runs[row], self._first_runs[row] = 0, np.nan

    def uncertainty(self) -> np.ndarray:
        """The noise, widened while it or the level rests on few runs."""
        return self.noise * (1 + 1 / (self.runs + 1) + 0.3 / np.maximum(self.steady_runs, 1))

    def jump(self, row: int, log: float, day: int) -> None:
        """Start afresh from today's value. A series that keeps jumping is noisier than it seemed."""
        self.reset_to(row, Baseline(log, log, steady_runs=1, since=day))
        self.runs[row] += 1
        self.noise[row] *= (1 + 4 / min(self.runs[row] + 1, NOISE_RUNS)) ** 0.5

    def warm_up(self, rows: np.ndarray, logs: np.ndarray) -> None:
        """Start from medians, because a series' first days often hold a fee or half a day."""
        count = self.runs[rows] + 1
        self._first_runs[rows, count.astype(int) - 1] = logs
        first = self._first_runs[rows]
        level = median_of_known(first)
        scatter = 1.6 * median_of_known(np.abs(first - level[:, None]))
        self.level[rows] = self.slow_level[rows] = level
        self.noise[rows] = np.sqrt((2 * PRIOR_NOISE**2 + (count - 1) * scatter**2) / (count + 1))
        self.runs[rows] = self.steady_runs[rows] = count

    def learn(self, logs: np.ndarray, usable: np.ndarray, short_memory: np.ndarray) -> None:
        """Move towards today's values, by a bounded amount so that an outlier leaves little trace."""
        self.runs += usable
        self.steady_runs += usable
        steady = np.maximum(self.steady_runs, 1)
        reach = 3 * self.noise + 0.05
        departure = np.where(usable, logs - self.level, 0.0)
        bounded = departure.clip(-reach, reach)
        variance = self.noise**2
        variance += usable * (bounded**2 - variance) / np.minimum(self.runs + 1, NOISE_RUNS)
        self.noise = np.maximum(np.sqrt(variance), LEAST_NOISE)
        slow_departure = np.where(usable, self.level + bounded - self.slow_level, 0.0)
        self.slow_level += slow_departure / np.minimum(steady, SLOW_LEVEL_RUNS)
        self.level += bounded / np.minimum(steady, np.where(short_memory, 3, LEVEL_RUNS))
