"""Bayesian regression of margin on given shapes, under noise that also swells for weeks at a time."""

import numpy as np
import scipy

from meterbook.analysis.erosion.history import History

SWELL_DAYS = 20
SWELL_SIZE = 0.35  # as a multiple of the nightly noise
MAX_WAVES = 56


class Regression:
    """A regression on one history, whose swell is a sum of slow cosines with the spectrum of an AR(1) process.

    The inverse covariance of the noise is then diag(weight) - swell.T @ swell, so no runs-by-runs matrix is formed
    and gaps in the history need no special care.
    """

    def __init__(self, history: History) -> None:
        self.history = history
        self.span_days = float(history.day[-1] - history.day[0])
        self.time = (history.day - history.day[0]) / self.span_days  # 0 at the first run, 1 at the last
        self.origin = float(np.average(history.margin, weights=history.weight))
        self.target = history.margin - self.origin

        frequency = np.pi * np.arange(int(max(2, min(self.span_days / 12, len(history.day) / 3, MAX_WAVES))))
        power = 4 * SWELL_DAYS / self.span_days / (1 + (frequency * SWELL_DAYS / self.span_days) ** 2)
        waves = np.cos(np.outer(frequency, self.time).astype(np.float32))  # far quicker in single precision
        waves = waves * np.sqrt(power)[:, None] * SWELL_SIZE * history.noise_sd
        weighted = waves * history.weight
        self.swell = scipy.linalg.inv(np.linalg.cholesky(weighted @ waves.T + np.eye(len(waves)))) @ weighted

    def weigh(self, values: np.ndarray) -> np.ndarray:
        """`values` times the inverse covariance of the noise."""
        return self.history.weight * values - (values @ self.swell.T) @ self.swell

    def fit(self, shapes: np.ndarray, prior_sd: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
        """A coefficient for each row of `shapes`, their covariance, and the log evidence for the shapes."""
        weighted = self.weigh(shapes)
        precision, projection = weighted @ shapes.T + np.diag(prior_sd**-2.0), weighted @ self.target
        covariance = scipy.linalg.inv(precision)
        coefficients = covariance @ projection
        evidence = 0.5 * (coefficients @ projection - np.linalg.slogdet(precision).logabsdet) - np.log(prior_sd).sum()
        return coefficients, covariance, float(evidence)
