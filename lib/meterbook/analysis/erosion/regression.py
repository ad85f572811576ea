"""Bayesian regression of margin on given shapes, under noise that also wanders for weeks at a time."""

from dataclasses import dataclass

import numpy as np

from meterbook.analysis.erosion.medians import median
from meterbook.analysis.erosion.nights import Nights
from meterbook.analysis.erosion.products import inner_products, mix_rows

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
        waves = waves * np.sqrt(power)[:, None] * _wander_scale(nights.noise_sd)
        self._waves = waves * nights.weight
        # One factor per size of wander. An eigendecomposition would serve them all, but starts threads.
        factors = np.linalg.cholesky(
            inner_products(self._waves, waves) + np.eye(count) / WANDER_SIZES[:, None, None] ** 2
        )
        self._whiten = np.linalg.inv(factors)
        self._target_waves = self._whiten @ (self._waves @ self.target)
        half_log_determinant = np.log(factors.diagonal(axis1=1, axis2=2) * WANDER_SIZES[:, None]).sum(axis=1)
        self._baseline = WANDER_LOG_PRIOR + 0.5 * (self._target_waves**2).sum(axis=1) - half_log_determinant

    def wander_term(self, wander: int) -> np.ndarray:
        """The matrix H for which the inverse covariance of the noise is diag(weight) - H.T @ H."""
        return mix_rows(self._whiten[wander], self._waves)

    def fit(self, shapes: np.ndarray, prior_sd: np.ndarray) -> Fit:
        """Fit one coefficient for each row of `shapes`, at every size of wander at once."""
        weighted = shapes * self.nights.weight
        overlap = inner_products(shapes, self._waves) @ self._whiten.mT
        precision = inner_products(weighted, shapes) + np.diag(prior_sd**-2.0) - overlap @ overlap.mT
        pull = weighted @ self.target - (overlap @ self._target_waves[:, :, None])[:, :, 0]
        covariance = np.linalg.inv(precision)
        coefficients = (covariance @ pull[:, :, None])[:, :, 0]
        evidence = self._baseline + 0.5 * ((coefficients * pull).sum(axis=1) - np.linalg.slogdet(precision)[1])
        best = int(evidence.argmax())
        total = float(np.logaddexp.reduce(evidence) - np.log(prior_sd).sum())
        return Fit(coefficients[best], covariance[best], total, best)


def _wander_scale(noise_sd: np.ndarray) -> np.ndarray:
    """Wander follows the noise only part of the way into a wild spell, or it would hide a real decline."""
    return np.minimum(noise_sd, 1.3 * noise_sd**0.4 * median(noise_sd) ** 0.6)
