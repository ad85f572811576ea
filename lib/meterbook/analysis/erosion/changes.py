"""The search for the runs at which the margin stepped, or its slope bent."""

from dataclasses import dataclass

import numpy as np
import scipy

from meterbook.analysis.erosion.regression import Regression

STEP_SD = 0.2  # prior sizes, as shares of the scale
DRIFT_SD = 0.6  # of all the drift since a slope began
LEVEL_SD = 3.0
STEP_COST = 4.5  # log evidence that a change must earn to be tried
BEND_COST = 5.5
MAX_CHANGES = 40
RUNS_TO_CONFIRM_STEP = 4
RUNS_TO_CONFIRM_BEND = 10


@dataclass(frozen=True)
class Changes:
    """Indices of the first run after each change, in order."""

    steps: tuple[int, ...] = ()
    bends: tuple[int, ...] = ()


class ChangeSearch:
    """Greedy search that scores every possible change at once, by cumulative sums.

    With n runs, shape k < n is a step at run k and shape n + k is a slope that starts there.
    So shape 0 is the level and shape n is the overall slope.
    """

    def __init__(self, regression: Regression) -> None:
        self._regression = regression
        history, time = regression.history, regression.time
        self._runs = runs = len(time)
        self._gaps = np.diff(time, append=1.0)
        self._overlaps: dict[int, np.ndarray] = {}
        self._projection = self._inner_products(regression.weigh(regression.target))

        prior_sd = np.concatenate([np.full(runs, STEP_SD), slope_sd(time)]) * history.scale
        prior_sd[0] = LEVEL_SD * history.scale
        self._prior_precision = prior_sd**-2.0
        mass, first, second = (_sum_onwards(history.weight * time**power) for power in range(3))
        self._precision = (
            np.concatenate([mass, second - 2 * time * first + time**2 * mass])
            - (self._inner_products(regression.swell) ** 2).sum(axis=0)
            + self._prior_precision
        )

        after = _sum_onwards(history.ordinary)
        support = np.minimum(after, after[0] - after) * history.ordinary
        self._step_cost = np.where(support >= min(RUNS_TO_CONFIRM_STEP, runs // 4), STEP_COST, np.inf)
        self._bend_cost = np.where(support >= RUNS_TO_CONFIRM_BEND, BEND_COST, np.inf)

    def steps_alone(self, start: tuple[int, ...]) -> Changes:
        """The best account of the history as flat stretches between steps."""
        cost = np.concatenate([self._step_cost, np.full(self._runs, np.inf)])
        return self._search([0], list(start), cost)

    def with_drift(self) -> Changes:
        """The best account of the history as a slope with steps and bends."""
        cost = np.concatenate([self._step_cost, self._bend_cost])
        return self._search([0, self._runs], [], cost)

    def _search(self, fixed: list[int], chosen: list[int], cost: np.ndarray) -> Changes:
        while len(chosen) < MAX_CHANGES and (found := self._best_addition(fixed + chosen, cost)) is not None:
            chosen.append(found)
        # Early picks were made without the later ones, so each may now move or go.
        for shape in list(chosen):
            chosen.remove(shape)
            if (found := self._best_addition(fixed + chosen, cost)) is not None:
                chosen.append(found)
        chosen.sort()
        return Changes(
            tuple(shape for shape in chosen if shape < self._runs),
            tuple(shape - self._runs for shape in chosen if shape >= self._runs),
        )

    def _best_addition(self, shapes: list[int], cost: np.ndarray) -> int | None:
        """The shape that adds most evidence to `shapes`, if any earns its cost."""
        overlaps = np.array([self._overlap(shape) for shape in shapes])
        explained = scipy.linalg.inv(overlaps[:, shapes]) @ overlaps
        precision = self._precision - np.einsum("ij,ij->j", explained, overlaps)
        precision = np.maximum(precision, self._prior_precision)
        projection = self._projection - self._projection[shapes] @ explained
        gain = 0.5 * (projection**2 / precision - np.log(precision / self._prior_precision)) - cost
        for shape in shapes:  # a level held for fewer runs is a spell of bad nights
            gain[max(shape - RUNS_TO_CONFIRM_STEP + 1, 0) : shape + RUNS_TO_CONFIRM_STEP] = -np.inf
        best = int(gain.argmax())
        return best if gain[best] > 0 else None

    def _overlap(self, shape: int) -> np.ndarray:
        """The weighted inner products of one shape with every shape."""
        if shape not in self._overlaps:
            time = self._regression.time
            since = time - time[shape % self._runs]
            values = (since >= 0).astype(float) if shape < self._runs else np.maximum(since, 0)
            overlap = self._inner_products(self._regression.weigh(values))
            overlap[shape] += self._prior_precision[shape]
            self._overlaps[shape] = overlap
        return self._overlaps[shape]

    def _inner_products(self, values: np.ndarray) -> np.ndarray:
        """Inner products of `values` with every shape."""
        steps = _sum_onwards(values)
        return np.concatenate([steps, _sum_onwards((steps - values) * self._gaps)], axis=-1)


def slope_sd(start: np.ndarray) -> np.ndarray:
    """Prior size of slopes that start at the given times. A recent one may well be steep."""
    return DRIFT_SD / np.maximum(1 - start, 0.05)


def _sum_onwards(values: np.ndarray) -> np.ndarray:
    return values[..., ::-1].cumsum(axis=-1)[..., ::-1]
