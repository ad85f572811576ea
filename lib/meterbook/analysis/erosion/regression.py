"""Bayesian regression of margin on given shapes, under noise that also wanders for weeks at a time."""

from dataclasses import dataclass

import numpy as np

from meterbook.analysis.erosion.nights import Nights

WANDER_DAYS = 20
WANDER_SIZES = np.array([0.1, 0.2, 0.35, 0.6, 1.0, 1.7])  # as multiples of the nightly noise
WANDER_LOG_PRIOR = np.log([0.2, 0.28, 0.28, 0.17, 0.06, 0.01])
USUAL_WANDER = 2  # an index into WANDER_SIZES
MAX_WAVES = 56


@dataclass(frozen=True)
class Fit:
    coefficients: np.ndarray
    covariance: np.ndarray
    log_evidence: float  # comparable between fits to the same nights
    wander: int  # index of the likeliest of WANDER_SIZES


class Regression:
    """Wander is a sum of a few slow cosines with the spectrum of an AR(1) process.

    The inverse covariance is then a diagonal less a low-rank term, so no runs-by-runs matrix is formed
    and gaps in the history need no special care.
    """

    def __init__(self, nights: Nights) -> None:
        self.nights = nights
        self.span_days = float(nights.day[-1] - nights.day[0])
        self.time = (nights.day - nights.day[0]) / self.span_days  # 0 at the first run, 1 at the last
        self.origin = float(np.average(nights.margin, weights=nights.weight))
        self.target = nights.margin - self.origin

        count = int(max(2, min(self.span_days / 12, len(nights.day) / 3, MAX_WAVES)))
        frequency = np.pi * np.arange(count)
        power = 4 * WANDER_DAYS / self.span_days / (1 + (frequency * WANDER_DAYS / self.span_days) ** 2)
        power[0] /= 2
        waves = np.cos(np.outer(frequency, self.time).astype(np.float32))  # far quicker in single precision
        waves = waves * np.sqrt(power)[:, None] * nights.noise_sd
        weighted = waves * nights.weight
        strength, rotation = np.linalg.eigh(weighted @ waves.T)
        self.waves = rotation.T @ weighted
        variance = WANDER_SIZES[:, None] ** 2
        self.damping = variance / (1 + variance * strength)
        self._target_waves = self.waves @ self.target
        self._baseline = WANDER_LOG_PRIOR + 0.5 * (
            self.damping @ self._target_waves**2 - np.log1p(variance * strength).sum(axis=1)
        )

    def weigh(self, values: np.ndarray, wander: int) -> np.ndarray:
        """Multiply by the inverse covariance of the noise."""
        return self.nights.weight * values - (self.damping[wander] * (self.waves @ values)) @ self.waves

    def fit(self, shapes: np.ndarray, prior_sd: np.ndarray) -> Fit:
        """Fit one coefficient for each row of `shapes`, at every size of wander at once."""
        weighted = shapes * self.nights.weight
        overlap = shapes @ self.waves.T
        damped = overlap * self.damping[:, None, :]
        precision = weighted @ shapes.T + np.diag(prior_sd**-2.0) - damped @ overlap.T
        pull = weighted @ self.target - damped @ self._target_waves
        covariance = np.linalg.inv(precision)
        coefficients = (covariance @ pull[:, :, None])[:, :, 0]
        evidence = self._baseline + 0.5 * (
            (coefficients * pull).sum(axis=1) - np.linalg.slogdet(precision)[1]
        )
        best = int(evidence.argmax())
        total = float(np.logaddexp.reduce(evidence) - np.log(prior_sd).sum())
        return Fit(coefficients[best], covariance[best], total, best)
