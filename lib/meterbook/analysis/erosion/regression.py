"""Bayesian regression of margin on given shapes, under noise that also wanders for weeks at a time."""

from dataclasses import dataclass

import numpy as np
import scipy

from meterbook.analysis.erosion.history import History

WANDER_DAYS = 20
WANDER_SIZES = np.array([0.1, 0.2, 0.35, 0.6, 1.0, 1.7])  # as multiples of the nightly noise
WANDER_LOG_PRIOR = np.log([0.2, 0.28, 0.28, 0.17, 0.06, 0.01])
USUAL_WANDER = 2  # an index into WANDER_SIZES
MAX_WAVES = 56


@dataclass(frozen=True)
class Fit:
    """The coefficients of some shapes, and how well they explain the history."""

    coefficients: np.ndarray
    covariance: np.ndarray
    log_evidence: float  # comparable between fits to the same history
    wander: int  # index of the likeliest of WANDER_SIZES


class Regression:
    """A regression on one history, whose wander is a sum of slow cosines with the spectrum of an AR(1) process.

    The inverse covariance is then a diagonal less a low-rank term, so no runs-by-runs matrix is formed
    and gaps in the history need no special care.
    """

    def __init__(self, history: History) -> None:
        self.history = history
        self.span_days = float(history.day[-1] - history.day[0])
        self.time = (history.day - history.day[0]) / self.span_days  # 0 at the first run, 1 at the last
        self.origin = float(np.average(history.margin, weights=history.weight))
        self.target = history.margin - self.origin

        count = int(max(2, min(self.span_days / 12, len(history.day) / 3, MAX_WAVES)))
        frequency = np.pi * np.arange(count)
        power = 4 * WANDER_DAYS / self.span_days / (1 + (frequency * WANDER_DAYS / self.span_days) ** 2)
        power[0] /= 2
        waves = np.cos(np.outer(frequency, self.time).astype(np.float32))  # far quicker in single precision
        waves = waves * np.sqrt(power)[:, None] * _wander_scale(history.noise_sd)
        # Rotated to be independent of each other, the same waves serve every size of wander.
        strength, rotation = scipy.linalg.eigh((waves * history.weight) @ waves.T, driver="evd")
        self._waves = rotation.T @ waves * history.weight
        self._wave_sd = (strength + WANDER_SIZES[:, None] ** -2) ** -0.5  # by [size of wander, wave]
        self._target_waves = self._wave_sd * (self._waves @ self.target)
        evidence = 0.5 * self._target_waves**2 + np.log(self._wave_sd / WANDER_SIZES[:, None])
        self._evidence_without_shapes = WANDER_LOG_PRIOR + evidence.sum(axis=1)

    def wander_term(self, wander: int) -> np.ndarray:
        """The matrix H for which the inverse covariance of the noise is diag(weight) - H.T @ H."""
        return self._wave_sd[wander, :, None] * self._waves

    def fit(self, shapes: np.ndarray, prior_sd: np.ndarray) -> Fit:
        """The fit of one coefficient for each row of `shapes`, at the likeliest size of wander."""
        weighted = shapes * self.history.weight
        overlap = shapes @ self._waves.T * self._wave_sd[:, None, :]
        precision = weighted @ shapes.T + np.diag(prior_sd**-2.0) - overlap @ overlap.mT
        projection = weighted @ self.target - np.vecdot(overlap, self._target_waves[:, None, :])
        covariance = scipy.linalg.inv(precision)
        coefficients = np.vecdot(covariance, projection[:, None, :])
        log_determinant = np.linalg.slogdet(precision).logabsdet
        evidence = self._evidence_without_shapes + 0.5 * (np.vecdot(coefficients, projection) - log_determinant)
        best = int(evidence.argmax())
        total = float(np.logaddexp.reduce(evidence) - np.log(prior_sd).sum())
        return Fit(coefficients[best], covariance[best], total, best)


def _wander_scale(noise_sd: np.ndarray) -> np.ndarray:
    """The size of wander at each run. It only partly follows a wild spell of noise, or it would hide a decline."""
    return np.minimum(noise_sd, 1.3 * noise_sd**0.4 * np.median(noise_sd) ** 0.6)
